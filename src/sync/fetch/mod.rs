//! Fetching an account, and deciding what becomes of one whose call has failed.

mod health;

use self::health::{Blame, Health};
use super::{Fault, Notes, Service, SyncOptions, account::Account, locked};
use crate::{RateLimit, Retry, RetryAfter, schedule::DailyWindow};
use anyhow::{Error, Result, anyhow};
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio_util::sync::CancellationToken;

/// A service that says it is busy has found no fault with the account, so that costs it only this
/// part of an attempt.
const STRIKES_PER_ATTEMPT: u32 = 8;

pub(super) struct Fetcher<S> {
    pub service: S,
    pub stop: CancellationToken,
    options: SyncOptions,
    health: Health,
    rate: Option<RateLimit>,
    downtime: Option<DailyWindow>,
    notes: Notes,
    /// Why it has stopped the run.
    fatal: Mutex<Option<Error>>,
}

impl<S: Service> Fetcher<S> {
    pub fn new(
        service: S,
        options: &SyncOptions,
        stop: &CancellationToken,
        notes: Notes,
    ) -> Result<Self> {
        let downtime = options
            .pause
            .as_ref()
            .map(|hours| DailyWindow::new(hours, options.time_zone.as_deref()));
        Ok(Self {
            service,
            stop: stop.child_token(),
            options: options.clone(),
            health: Health::new(options.max_outage(), notes.clone()),
            rate: options.rate.map(|rate| RateLimit::new(1, Duration::from_secs_f64(1.0 / rate))),
            downtime: downtime.transpose()?,
            notes,
            fatal: Mutex::default(),
        })
    }

    /// Names accounts with which to test the service: one that an earlier run has fetched, and any.
    pub fn probe_with(&self, known_good: Option<String>, sample: Vec<String>) {
        self.health.learn(known_good, sample);
    }

    pub fn take_fatal_error(&self) -> Option<Error> {
        locked(&self.fatal).take()
    }

    fn stop_for(&self, error: Error) {
        locked(&self.fatal).get_or_insert(error);
        self.stop.cancel();
    }

    /// Gives `None` once the run is stopping, and an error only with the time for another attempt.
    pub async fn fetch(&self, account: Account) -> Result<Option<Account>> {
        let Some(fetched) = self.stop.run_until_cancelled(self.fetch_pages(&account)).await else {
            return Ok(None);
        };
        let Err(error) = fetched else { return Ok(Some(account)) };
        match error.downcast_ref() {
            None => Ok(Some(account.failed_by(&error))),
            Some(Fault::Fatal) => {
                self.stop_for(error);
                Ok(None)
            }
            Some(_) => match self.reconsider(&account, &error) {
                Ok(delay) => Err(anyhow!(RetryAfter(delay)).context(format!(
                    "account {:?}: {}",
                    account.id,
                    reason(&error)
                ))),
                Err(problem) => Ok(Some(account.given_up(problem))),
            },
        }
    }

    async fn fetch_pages(&self, account: &Account) -> Result<()> {
        loop {
            self.health.wait_until_up(&account.id, |other| self.probe(other)).await?;
            self.wait_for_turn().await;
            let name = account.pages().next.clone();
            let page = self.service.fetch(&account.id, name.as_deref()).await?;
            self.health.note_proof(Some(&account.id));
            if !account.add(page, self.options.max_size())? {
                return Ok(());
            }
        }
    }

    async fn probe(&self, account: Arc<str>) -> Result<()> {
        self.wait_for_turn().await;
        self.service.fetch(&account, None).await.map(drop)
    }

    async fn wait_for_turn(&self) {
        loop {
            if let Some(rate) = &self.rate {
                rate.turn().await;
            }
            let Some(downtime) =
                self.downtime.as_ref().filter(|window| window.contains(jiff::Timestamp::now()))
            else {
                return;
            };
            if self.health.begin_downtime() {
                (self.notes)(&format!("pausing for the hours {downtime}"));
            }
            downtime.sit_out().await;
            self.health.end_downtime();
        }
    }

    /// Gives the wait before another attempt, or the problem for which there is none.
    fn reconsider(&self, account: &Account, error: &Error) -> Result<Duration, String> {
        let (mut pages, attempts) = (account.pages(), self.options.attempts());
        let history = pages.history_of_this_page();
        let cost = if error.downcast_ref() == Some(&Fault::Busy) { 1 } else { STRIKES_PER_ATTEMPT };
        let is_last = history.strikes + cost >= attempts.saturating_mul(STRIKES_PER_ATTEMPT);
        if self.health.blame(&account.id, history, is_last, error) == Blame::Account {
            (history.failures, history.strikes) = (history.failures + 1, history.strikes + cost);
            if is_last {
                return Err(format!("{}, at each of {} attempts", reason(error), history.failures));
            }
        }
        let delay = backoff(history.failures, error);
        if is_too_long(delay, self.options.max_outage()) {
            return Err(format!(
                "{}, with a wait of {delay:?} before another attempt",
                reason(error)
            ));
        }
        Ok(delay)
    }
}

const LONGEST_BACKOFF: Duration = Duration::from_secs(15);

/// The wait after so many failures, or the one that the service has asked for.
fn backoff(failures: u32, error: &Error) -> Duration {
    let retry = Retry::attempts(u32::MAX).backoff(Duration::from_millis(100), LONGEST_BACKOFF);
    retry.delay_after(failures, error).unwrap_or_default()
}

/// Only a wait that the service has asked for can be.
fn is_too_long(delay: Duration, patience: Duration) -> bool {
    delay > patience.max(LONGEST_BACKOFF)
}

/// What happened, without the markers that only say what to do about it.
fn reason(error: &Error) -> String {
    error.root_cause().to_string()
}

fn fatal(problem: impl Into<crate::Problem>) -> Error {
    anyhow!(problem.into()).context(Fault::Fatal)
}
