//! One thread for the process, which ticks while any graph is at work and sleeps otherwise.
//!
//! Reading the clock costs more than moving an item. So hot loops compare the [`epoch`] instead,
//! which changes at each tick, and whenever a block is stopped or paused.
//!
//! 1. A tick follows every [`stir`], so a run that turns slow ends after its current call.
//! 2. A graph that has not been stirred for its patience is asked, once, whether it is stuck.

use super::Lane;
use parking_lot::{Condvar, Mutex};
use std::{
    collections::HashMap,
    sync::{
        Arc, Once, Weak,
        atomic::{
            AtomicU64,
            Ordering::{Acquire, Relaxed, SeqCst},
        },
    },
    thread,
    time::{Duration, Instant},
};

const TICK: Duration = Duration::from_millis(2);

/// The shortest time between two searches for stuck graphs.
const SEARCH_INTERVAL: Duration = Duration::from_millis(50);

/// Alone in its cache line, since every core reads it for every item.
#[repr(align(128))]
struct Epoch(AtomicU64);

static EPOCH: Epoch = Epoch(AtomicU64::new(1));
static STIRRED: Mutex<Vec<Weak<Lane>>> = Mutex::new(Vec::new());
static WAKE: Condvar = Condvar::new();

#[inline]
pub(crate) fn epoch() -> u64 {
    EPOCH.0.load(Acquire)
}

/// Makes every worker leave its run and look at its block's signals.
pub(crate) fn interrupt_runs() {
    EPOCH.0.fetch_add(1, SeqCst);
}

/// Notes that a graph is at work. The epoch changes soon after.
#[inline]
pub(crate) fn stir(lane: &Arc<Lane>) {
    if !lane.stirred.load(SeqCst) && !lane.stirred.swap(true, SeqCst) {
        enlist(lane);
    }
}

fn enlist(lane: &Arc<Lane>) {
    static THREAD: Once = Once::new();
    THREAD.call_once(|| {
        let builder = thread::Builder::new().name("millpond-watchdog".to_owned());
        builder.spawn(watch).expect("the system can start a thread");
    });
    STIRRED.lock().push(Arc::downgrade(lane));
    WAKE.notify_one();
}

fn watch() {
    let mut suspects = Suspects::default();
    loop {
        let mut stirred = STIRRED.lock();
        if stirred.is_empty() {
            match suspects.next_search {
                Some(time) => _ = WAKE.wait_until(&mut stirred, time),
                None => WAKE.wait(&mut stirred),
            }
        }
        let at_work = !stirred.is_empty();
        drop(stirred);
        if at_work {
            thread::sleep(TICK);
            tick(&mut suspects);
        }
        suspects.search();
    }
}

fn tick(suspects: &mut Suspects) {
    let stirred = std::mem::take(&mut *STIRRED.lock());
    let lanes: Vec<_> = stirred.iter().filter_map(Weak::upgrade).collect();
    lanes.iter().for_each(|lane| lane.stirred.store(false, Relaxed));
    interrupt_runs();
    for lane in &lanes {
        if lane.rescue_if_held_up() {
            stir(lane);
        }
        suspects.note(lane);
    }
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
                graph.log_if_stuck();
            }
        }
        let earliest = self.by_address.values().map(|(_, due)| *due).min();
        self.next_search = earliest.map(|time| time.max(now + SEARCH_INTERVAL));
    }
}
