//! The item that flows through a sync.

use super::{Page, locked};
use crate::{
    Problem, Remedy,
    mapping::Unfit,
    record::{Run, Scope},
};
use anyhow::{Result, ensure};
use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard},
};

/// The key under which each record gets its account's id. No service has one like it.
pub(super) const ID_KEY: &str = "millpond:account";

const MOST_PAGES: usize = 100_000;

/// An account on its way from the list to the table. Clones share what has been fetched and what has
/// failed, so that another attempt carries on at that page.
#[derive(Clone)]
pub(super) struct Account {
    pub id: Arc<str>,
    /// Why it has been given up.
    pub problem: Option<Problem>,
    /// Called once its rows or its problem are committed.
    pub on_commit: Option<Arc<dyn Fn() + Send + Sync>>,
    pages: Arc<Mutex<Pages>>,
}

/// The attempts that have failed.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    pub failures: u32,
    /// How many of its attempts are used up, in parts of one.
    pub strikes: u32,
    /// How often the service had been seen to work when it first failed. Once it has again, the fault
    /// is known to be this account's.
    pub proofs_before: Option<u64>,
    pub has_failed_in_an_earlier_run: bool,
    /// The page that the failures were at, counted from 0.
    page: usize,
}

#[derive(Default)]
pub(super) struct Pages {
    /// The records, one after another, each with [`ID_KEY`] added.
    pub json: String,
    pub rows: u64,
    pub next: Option<String>,
    history: History,
    bytes: usize,
    /// Hashes of the names of the pages so far.
    seen: HashSet<u64>,
}

impl Pages {
    /// Each page has attempts of its own, or no long account would get past a flaky service.
    pub fn history_of_this_page(&mut self) -> &mut History {
        let page = self.seen.len();
        if page != self.history.page {
            (self.history.page, self.history.failures, self.history.strikes) = (page, 0, 0);
        }
        &mut self.history
    }
}

impl Account {
    pub fn new(id: &str, run: &Run) -> Self {
        let history = History {
            has_failed_in_an_earlier_run: run.scope == Scope::Failed,
            ..History::default()
        };
        let pages = Arc::new(Mutex::new(Pages { history, ..Pages::default() }));
        Self { id: id.into(), problem: None, on_commit: None, pages }
    }

    pub fn pages(&self) -> MutexGuard<'_, Pages> {
        locked(&self.pages)
    }

    pub fn bytes(&self) -> usize {
        self.pages().json.len()
    }

    pub fn given_up(self, problem: impl Into<Problem>) -> Self {
        Self { problem: Some(problem.into()), pages: Arc::default(), ..self }
    }

    pub fn failed_by(self, error: &anyhow::Error) -> Self {
        let problem = error.downcast_ref().or(error.downcast_ref().map(|Unfit(problem)| problem));
        let remedies = problem.map_or_default(|problem| problem.remedies.clone());
        self.given_up(Problem { text: format!("{error:#}"), remedies })
    }

    /// Gives whether another page follows.
    pub fn add(&self, page: Page, most_bytes: usize) -> Result<bool> {
        let pages = &mut *self.pages();
        pages.bytes += page.records.iter().map(|record| record.get().len()).sum::<usize>();
        ensure!(
            pages.bytes <= most_bytes,
            Remedy::MaxSize.helps(format!("its pages have more than {most_bytes} bytes"))
        );
        let opening = format!("{{\"{ID_KEY}\":{}", serde_json::to_string(&*self.id)?);
        for record in &page.records {
            let rest = record.get()[1..].trim_start();
            pages.json.extend([
                opening.as_str(),
                if rest.starts_with('}') { "" } else { "," },
                rest,
                "\n",
            ]);
        }
        pages.rows += page.records.len() as u64;
        if let Some(next) = &page.next {
            ensure!(
                pages.seen.insert(xxhash_rust::xxh3::xxh3_64(next.as_bytes())),
                "its pages go round in a circle"
            );
            ensure!(pages.seen.len() < MOST_PAGES, "it has more than {MOST_PAGES} pages");
        }
        pages.next = page.next;
        Ok(pages.next.is_some())
    }
}
