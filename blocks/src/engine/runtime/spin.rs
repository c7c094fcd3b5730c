//! A short busy wait at a graph's edge, where putting a thread to sleep costs more than the wait.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// About what it costs to park a thread and wake it again.
const LONGEST: Duration = Duration::from_micros(40);
const MOST_MISSES: u32 = 8;

static SEVERAL_CORES: LazyLock<bool> =
    LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));

/// Lets `time` pass without touching shared memory, if another core can make use of it.
pub(super) fn pause_for(time: Duration) {
    let start = Instant::now();
    while *SEVERAL_CORES && start.elapsed() < time {
        std::hint::spin_loop();
    }
}

/// Spins while that pays, and ever more rarely while it does not.
#[derive(Default)]
pub(super) struct Spinner {
    misses: AtomicU32,
    turns_to_skip: AtomicU32,
}

impl Spinner {
    /// Whether `ready` came true in time.
    pub fn until(&self, ready: impl Fn() -> bool) -> bool {
        if !*SEVERAL_CORES {
            return false;
        }
        if let Some(left) = self.turns_to_skip.load(Relaxed).checked_sub(1) {
            self.turns_to_skip.store(left, Relaxed);
            return false;
        }
        let start = Instant::now();
        while start.elapsed() < LONGEST {
            std::hint::spin_loop();
            if ready() {
                self.misses.store(0, Relaxed);
                return true;
            }
        }
        let misses = self.misses.load(Relaxed);
        self.misses.store((misses + 1).min(MOST_MISSES), Relaxed);
        self.turns_to_skip.store((1 << misses) - 1, Relaxed);
        false
    }
}
