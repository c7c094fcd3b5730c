//! Counts an input as done only when its results have been delivered.

use std::collections::VecDeque;

/// Undelivered results, and the inputs that are done once they have gone.
struct Mark {
    results: u64,
    inputs: u64,
}

#[derive(Default)]
pub(super) struct Tally {
    pub done: u64,
    marks: VecDeque<Mark>,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, results: u64, inputs: u64) {
        let one_to_one = |mark: &Mark| mark.results == mark.inputs && results == inputs;
        match self.marks.back_mut() {
            Some(last) if results == 0 || one_to_one(last) => {
                last.results += results;
                last.inputs += inputs;
            }
            None if results == 0 => self.done += inputs,
            _ => self.marks.push_back(Mark { results, inputs }),
        }
    }

    #[inline]
    pub fn deliver(&mut self, mut results: u64) {
        while let Some(first) = self.marks.front_mut().filter(|_| results > 0) {
            let delivered = results.min(first.results);
            results -= delivered;
            first.results -= delivered;
            // Each result that is left can stand for at most one input.
            let done = first.inputs.saturating_sub(first.results);
            first.inputs -= done;
            self.done += done;
            if first.results == 0 {
                self.marks.pop_front();
            }
        }
    }
}
