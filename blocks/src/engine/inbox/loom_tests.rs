//! Every interleaving of the inbox's wake-ups. A lost one shows as a deadlock, which loom reports.

use super::{AnyInbox, Control, Inbox, InboxOptions, Request, Seat, Settlement, Task};
use crate::{
    Error, Refusal,
    engine::{
        graph::{Edge, EdgeTarget},
        inbox::Offer,
        load::Limit,
        node::Node,
        run::Run,
        runtime::Lane,
    },
};
use loom::{future::block_on, thread};
use std::{
    future::poll_fn,
    sync::{Arc, Weak},
    task::{Poll, Waker},
};

fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(test);
}

fn inbox(capacity: u64, parallelism: usize) -> Arc<Inbox<u32>> {
    let lane = Lane::new(Weak::new());
    // The watchdog's thread is not part of the model.
    lane.hide_from_watchdog();
    let (node, _mailbox) = Node::new(0, "block".to_owned(), tracing::Span::none(), lane);
    let inbox = Inbox::new(
        node,
        InboxOptions { parallelism, ..InboxOptions::serial(Limit::items(capacity)) },
    );
    inbox.control(Control::Start);
    inbox
}

fn send(inbox: &Inbox<u32>, item: u32) -> Result<(), Refusal> {
    let Err(item) = inbox.send_express(item) else { return Ok(()) };
    let mut ticket = None;
    block_on(poll_fn(|cx| match inbox.send(item, &mut ticket, Some(cx.waker())) {
        Err(refused) if refused.is_full() => Poll::Pending,
        result => Poll::Ready(result.map_err(|refused| refused.reason)),
    }))
}

/// Takes items one at a time until the end, resting after each, and gives them.
fn work(inbox: &Inbox<u32>, seat: usize) -> Vec<u32> {
    let (mut seat, mut run, mut taken) = (Seat::new(seat), Run::default(), Vec::new());
    let mut owes = None;
    block_on(poll_fn(|cx| {
        loop {
            if let Some(owes) = owes.take() {
                inbox.rest(&seat, &owes, cx);
                return Poll::Pending;
            }
            match std::task::ready!(inbox.poll_task(
                &mut seat,
                &mut run,
                Request { most: 1, overdue: None },
                cx
            )) {
                Task::End => return Poll::Ready(()),
                Task::Run { .. } | Task::Flush(_) => {
                    owes = Some(Settlement { released: run.load(), ..Settlement::default() });
                    taken.extend(run.split_off_front(run.len()));
                }
            }
        }
    }));
    taken
}

fn spawn<R: 'static>(
    inbox: &Arc<Inbox<u32>>,
    job: impl FnOnce(&Arc<Inbox<u32>>) -> R + 'static,
) -> thread::JoinHandle<R> {
    let inbox = inbox.clone();
    thread::spawn(move || job(&inbox))
}

#[test]
fn a_sender_and_a_worker_wake_each_other() {
    for capacity in [1, 2] {
        model(move || {
            let inbox = inbox(capacity, 1);
            let worker = spawn(&inbox, |inbox| work(inbox, 0));
            (1..=3).for_each(|item| send(&inbox, item).unwrap());
            inbox.control(Control::Complete);
            assert_eq!(worker.join().unwrap(), [1, 2, 3]);
        });
    }
}

#[test]
fn two_waiting_senders_both_get_a_turn() {
    model(|| {
        let inbox = inbox(1, 1);
        let worker = spawn(&inbox, |inbox| work(inbox, 0));
        let other = spawn(&inbox, |inbox| send(inbox, 1).unwrap());
        send(&inbox, 2).unwrap();
        other.join().unwrap();
        inbox.control(Control::Complete);
        assert_eq!(worker.join().unwrap().iter().sum::<u32>(), 3);
    });
}

#[test]
fn a_sender_that_gives_up_passes_on_its_turn() {
    model(|| {
        let inbox = inbox(1, 1);
        send(&inbox, 1).unwrap();
        let mut ticket = None;
        assert!(inbox.send(2, &mut ticket, Some(Waker::noop())).unwrap_err().is_full());
        let worker = spawn(&inbox, |inbox| work(inbox, 0));
        let quitter = spawn(&inbox, move |inbox| inbox.leave_line(&mut ticket));
        send(&inbox, 3).unwrap();
        quitter.join().unwrap();
        inbox.control(Control::Complete);
        assert_eq!(worker.join().unwrap(), [1, 3]);
    });
}

#[test]
fn an_item_that_races_completion_is_handled_or_handed_back() {
    model(|| {
        let inbox = inbox(1, 1);
        let worker = spawn(&inbox, |inbox| work(inbox, 0));
        let sender = spawn(&inbox, |inbox| {
            (1..=2).filter(|&item| send(inbox, item).is_ok()).collect::<Vec<_>>()
        });
        inbox.control(Control::Complete);
        assert_eq!(worker.join().unwrap(), sender.join().unwrap());
    });
}

#[test]
fn a_halt_wakes_waiting_senders_and_idle_workers() {
    model(|| {
        let inbox = inbox(1, 1);
        inbox.control(Control::Pause(true));
        send(&inbox, 1).unwrap();
        let worker = spawn(&inbox, |inbox| work(inbox, 0));
        let sender = spawn(&inbox, |inbox| send(inbox, 2));
        inbox.control(Control::Halt(Error::Cancelled, 0));
        assert!(matches!(sender.join().unwrap(), Err(Refusal::Stopped(Error::Cancelled))));
        assert_eq!(worker.join().unwrap(), [0; 0]);
    });
}

#[test]
fn every_worker_hears_of_the_end() {
    model(|| {
        let inbox = inbox(2, 2);
        (1..=2).for_each(|item| send(&inbox, item).unwrap());
        let workers = [0, 1].map(|seat| spawn(&inbox, move |inbox| work(inbox, seat)));
        inbox.control(Control::Complete);
        assert_eq!(workers.into_iter().flat_map(|worker| worker.join().unwrap()).sum::<u32>(), 3);
    });
}

#[test]
fn nothing_crosses_a_link_after_it_has_ended() {
    model(|| {
        let inbox = inbox(1, 1);
        let target = EdgeTarget { node: inbox.node.clone(), inbox: inbox.clone() };
        let edge = Arc::new(Edge::new(inbox.node.clone(), 0, Some(target)));
        assert!(inbox.open_link(false));
        let worker = spawn(&inbox, |inbox| work(inbox, 0));
        let link = edge.clone();
        let courier = spawn(&inbox, move |inbox| {
            let mut items = Run::default();
            items.push_plain(1);
            matches!(
                inbox.offer(&mut items, &link, &mut None, Some(Waker::noop())),
                Offer::Taken(_)
            )
        });
        edge.complete();
        let accepted = inbox.status().accepted;
        assert_eq!(u64::from(courier.join().unwrap()), accepted);
        assert_eq!(worker.join().unwrap().len() as u64, accepted);
    });
}
