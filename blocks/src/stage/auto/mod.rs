//! Finding the parallelism at which a block gets the most done.
//!
//! Calls are measured in [windows](window), each at one setting. A [search](search) compares the
//! windows and picks the next setting, and the block's actor applies it.

mod search;
mod window;

use self::{search::Search, window::Window};
use crate::engine::{actor, lock::Lock, node::Node};

pub(super) struct AutoParallelism(Lock<State>);

struct State {
    window: Window,
    search: Search,
    in_flight: usize,
    changes: u64,
}

/// When an attempt began.
pub(super) struct Attempt {
    /// How many were in flight, itself included.
    level: usize,
    changes: u64,
}

impl AutoParallelism {
    pub const FIRST: usize = 1;

    pub fn new(maximum: usize) -> Self {
        let search = Search::new(Self::FIRST, maximum);
        Self(Lock::new(State {
            window: Window::after_change(0, Self::FIRST),
            search,
            in_flight: 0,
            changes: 0,
        }))
    }

    pub fn begin(&self) -> Attempt {
        let mut state = self.0.lock();
        state.in_flight += 1;
        Attempt { level: state.in_flight, changes: state.changes }
    }

    pub fn end(&self, attempt: Attempt, succeeded: bool, node: &Node) {
        let state = &mut *self.0.lock();
        state.in_flight -= 1;
        if attempt.changes == state.changes {
            state.window.failures.count((!succeeded).then_some(attempt.level));
        }
        let rate = state.window.record(succeeded);
        let failures = state.window.failures;
        let next = match rate {
            _ if !succeeded && state.search.is_refusal(failures) => state.search.retreat(failures),
            Some(rate) => state.search.next(rate, failures),
            None => return,
        };
        let before = state.window.parallelism;
        state.window = Window::after_change(before, next);
        if next != before {
            state.changes += 1;
            node.actor.do_send(actor::Resize(next));
        }
    }
}
