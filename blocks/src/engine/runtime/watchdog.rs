//! One thread for the process, which ticks while any graph is at work and sleeps otherwise.
//!
//! Reading the clock costs more than moving an item. So hot loops compare the [`epoch`] instead,
//! which changes at each tick, and whenever a block is stopped or paused.
//!
//! 1. A tick follows every [`stir`], so a run that turns slow ends after its current call.
//! 2. A graph that has not been stirred for its patience is asked, once, whether it is stuck.

use super::Lane;
use crate::engine::lock::Apart;
use crossbeam_channel::{Receiver, Sender};
use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, LazyLock, Weak,
        atomic::{
            AtomicU64,
            Ordering::{Acquire, Relaxed, SeqCst},
        },
    },
    task::Waker,
    thread,
    time::{Duration, Instant},
};

pub(crate) const TICK: Duration = Duration::from_millis(2);

/// The shortest time between two searches for stuck graphs.
const SEARCH_INTERVAL: Duration = Duration::from_millis(50);

static EPOCH: Apart<AtomicU64> = Apart(AtomicU64::new(1));
static TICKS: AtomicU64 = AtomicU64::new(0);

/// What is to be done at the next tick.
enum Errand {
    Visit(Weak<Lane>),
    Wake(Waker),
}

static ERRANDS: LazyLock<Sender<Errand>> = LazyLock::new(|| {
    let (errands, inbox) = crossbeam_channel::unbounded();
    let builder = thread::Builder::new().name("millpond-watchdog".to_owned());
    builder.spawn(move || watch(&inbox)).expect("the system can start a thread");
    errands
});

#[inline]
pub(crate) fn epoch() -> u64 {
    EPOCH.0.load(Acquire)
}

#[inline]
pub(crate) fn ticks() -> u64 {
    TICKS.load(Relaxed)
}

/// Makes every worker leave its run and look at its block's signals.
pub(crate) fn interrupt_runs() {
    EPOCH.0.fetch_add(1, SeqCst);
}

/// Notes that a graph is at work. The epoch changes soon after.
#[inline]
pub(crate) fn stir(lane: &Arc<Lane>) {
    if !lane.stirred.load(SeqCst) && !lane.stirred.swap(true, SeqCst) {
        _ = ERRANDS.send(Errand::Visit(Arc::downgrade(lane)));
    }
}

pub(crate) fn wake_at_next_tick(waker: Waker) {
    _ = ERRANDS.send(Errand::Wake(waker));
}

fn watch(errands: &Receiver<Errand>) {
    let mut suspects = Suspects::default();
    loop {
        let first = match suspects.next_search {
            Some(time) => errands.recv_deadline(time).ok(),
            None => errands.recv().ok(),
        };
        if let Some(first) = first {
            thread::sleep(TICK);
            tick(
                std::iter::once(first).chain(errands.try_iter().take(errands.len())),
                &mut suspects,
            );
        }
        suspects.search();
    }
}

fn tick(errands: impl Iterator<Item = Errand>, suspects: &mut Suspects) {
    let mut lanes = Vec::new();
    for errand in errands {
        match errand {
            Errand::Visit(lane) => lanes.extend(lane.upgrade()),
            Errand::Wake(waker) => survive(|| waker.wake()),
        }
    }
    lanes.iter().for_each(|lane| lane.stirred.store(false, SeqCst));
    TICKS.fetch_add(1, Relaxed);
    interrupt_runs();
    for lane in lanes {
        survive(|| {
            if lane.rescue() {
                stir(&lane);
            }
            suspects.note(&lane);
            drop(lane);
        });
    }
}

/// Every graph depends on this thread, and wakers, subscribers and destructors are foreign code.
fn survive(work: impl FnOnce()) {
    _ = catch_unwind(AssertUnwindSafe(work));
}

/// Unfinished graphs, each with the time from which it counts as stuck.
#[derive(Default)]
struct Suspects {
    by_address: HashMap<usize, (Weak<Lane>, Instant)>,
    next_search: Option<Instant>,
}

impl Suspects {
    fn note(&mut self, lane: &Arc<Lane>) {
        let address = Arc::as_ptr(lane).addr();
        let patience = lane.graph.upgrade().and_then(|graph| graph.patience());
        let Some(due) = patience.and_then(|patience| Instant::now().checked_add(patience)) else {
            self.by_address.remove(&address);
            return;
        };
        self.by_address.insert(address, (Arc::downgrade(lane), due));
        self.next_search = Some(self.next_search.map_or(due, |time| time.min(due)));
    }

    fn search(&mut self) {
        let now = Instant::now();
        if self.next_search.is_none_or(|time| now < time) {
            return;
        }
        for (_, (lane, _)) in self.by_address.extract_if(|_, (_, due)| *due <= now) {
            if let Some(graph) = lane.upgrade().and_then(|lane| lane.graph.upgrade()) {
                survive(move || graph.log_if_stuck());
            }
        }
        let earliest = self.by_address.values().map(|(_, due)| *due).min();
        self.next_search = earliest.map(|time| time.max(now + SEARCH_INTERVAL));
    }
}
