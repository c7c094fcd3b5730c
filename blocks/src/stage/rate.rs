//! Spacing calls evenly in time.

use crate::engine::lock::Lock;
use std::time::Duration;
use tokio::time::Instant;

/// Timers fire up to about this late. Without an allowance for it, high rates would not be reached.
const TIMER_SLACK: Duration = Duration::from_millis(2);

pub(super) struct RateLimit {
    spacing: Duration,
    next_turn: Lock<Option<Instant>>,
}

impl RateLimit {
    pub fn new(calls: u32, per: Duration) -> Self {
        Self { spacing: per / calls.max(1), next_turn: Lock::new(None) }
    }

    /// Books the next free turn, and gives its time unless that is now.
    pub fn book_turn(&self) -> Option<Instant> {
        let now = Instant::now();
        let mut next_turn = self.next_turn.lock();
        let turn = next_turn.filter(|&turn| turn + TIMER_SLACK >= now).unwrap_or(now);
        *next_turn = Some(turn + self.spacing);
        (turn > now).then_some(turn)
    }
}
