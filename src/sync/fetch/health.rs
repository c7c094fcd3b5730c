//! Telling an outage from accounts that fail by themselves.
//!
//! 1. The service counts as down when it cannot be reached, or when several accounts have failed
//!    with no good page in between.
//! 2. While it is down, failures cost accounts nothing, and a circuit breaker lets through only
//!    probes, for each in turn of some accounts from all over the list.
//! 3. A good page ends that. So do several probes in a row that are plainly refused, as by a 404.
//! 4. An account that has failed while others got pages is no evidence of an outage. So a list that
//!    ends in bad accounts is not waited for.

use super::{backoff, fatal, reason};
use crate::sync::{Fault, Notes, account::History, locked};
use crate::{CircuitBreaker, Permit, Remedy, RetryAfter};
use anyhow::{Error, Result};
use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::time::Instant;

/// How many accounts in a row show that the service is down, or that it is up.
const QUORUM: usize = 3;
/// A service that has never answered is more likely mistyped than down.
const PATIENCE_WITH_A_STRANGER: Duration = Duration::from_secs(60);
/// Shorter outages are not worth a note.
const NOTEWORTHY: Duration = Duration::from_secs(1);

pub(super) struct Health {
    state: Mutex<State>,
    /// Open while the state has an outage. It is changed only under the state's lock.
    breaker: CircuitBreaker,
    patience: Duration,
    notes: Notes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blame {
    Service,
    Account,
}

#[derive(Default)]
struct State {
    /// How often the service has been seen to work.
    proofs: u64,
    /// The last account that has had a good page, in this run or an earlier one.
    known_good: Option<Arc<str>>,
    sample: Vec<Arc<str>>,
    /// The accounts that have failed since the last proof.
    witnesses: HashSet<Arc<str>>,
    outage: Option<Outage>,
    is_in_downtime: bool,
}

struct Outage {
    since: Instant,
    probes: usize,
    refusals_in_a_row: usize,
    /// The wait before the next probe.
    delay: Duration,
    reason: String,
    is_noted: bool,
}

impl State {
    fn suffer(&mut self, error: &Error) -> &mut Outage {
        let outage = self.outage.get_or_insert_with(|| Outage {
            since: Instant::now(),
            probes: 0,
            refusals_in_a_row: 0,
            delay: Duration::ZERO,
            reason: String::new(),
            is_noted: false,
        });
        // The first probes come quickly, since they may only have picked bad accounts.
        (outage.delay, outage.reason) =
            (backoff(1 + outage.probes as u32 / 2, error), reason(error));
        outage
    }
}

impl Health {
    pub fn new(patience: Duration, notes: Notes) -> Self {
        Self {
            state: Mutex::default(),
            breaker: CircuitBreaker::new(1, Duration::ZERO),
            patience,
            notes,
        }
    }

    /// Gives it accounts to probe with.
    pub fn learn(&self, known_good: Option<String>, sample: Vec<String>) {
        let mut state = locked(&self.state);
        state.known_good = state.known_good.take().or(known_good.map(Arc::from));
        state.sample = sample.into_iter().map(Arc::from).collect();
    }

    /// The service works, and has given a page for `account` if there is one.
    pub fn note_proof(&self, account: Option<&Arc<str>>) {
        let mut state = locked(&self.state);
        state.proofs += 1;
        state.known_good = account.cloned().or(state.known_good.take());
        state.witnesses.clear();
        if let Some(outage) = state.outage.take() {
            self.breaker.close();
            if outage.is_noted {
                (self.notes)("the service answers again");
            }
        }
    }

    /// Takes a failed call.
    pub fn blame(
        &self,
        account: &Arc<str>,
        history: &mut History,
        is_last_attempt: bool,
        error: &Error,
    ) -> Blame {
        let mut state = locked(&self.state);
        let proofs_before = *history.proofs_before.get_or_insert(state.proofs);
        let is_witness = proofs_before == state.proofs && !history.has_failed_in_an_earlier_run;
        if is_witness && state.outage.is_none() {
            state.witnesses.insert(account.clone());
        }
        // With too few accounts left to be witnesses, another that has worked can decide.
        let needs_a_probe = is_witness
            && is_last_attempt
            && state.known_good.as_ref().is_some_and(|good| good != account);
        let is_unreachable = error.downcast_ref() == Some(&Fault::Unreachable);
        if state.outage.is_none()
            && !is_unreachable
            && !needs_a_probe
            && state.witnesses.len() < QUORUM
        {
            return Blame::Account;
        }
        self.breaker.open_for(state.suffer(error).delay);
        Blame::Service
    }

    /// Gives whether it has not begun already.
    pub fn begin_downtime(&self) -> bool {
        !std::mem::replace(&mut locked(&self.state).is_in_downtime, true)
    }

    /// Announced downtime uses up no patience.
    pub fn end_downtime(&self) {
        let mut state = locked(&self.state);
        state.is_in_downtime = false;
        state.outage.iter_mut().for_each(|outage| outage.since = Instant::now());
    }

    /// Returns once the service is up. One of the callers that wait makes the probes.
    pub async fn wait_until_up<F: Future<Output = Result<()>>>(
        &self,
        own_account: &Arc<str>,
        probe: impl Fn(Arc<str>) -> F,
    ) -> Result<()> {
        loop {
            self.check_patience()?;
            let permit = self.breaker.permit().await?;
            if !permit.is_probe() {
                return Ok(());
            }
            let Some(account) = self.next_probe(own_account) else { return Ok(()) };
            match probe(account.clone()).await {
                Ok(()) => self.note_proof(Some(&account)),
                Err(error) if error.downcast_ref() == Some(&Fault::Fatal) => return Err(error),
                Err(error) => self.note_failed_probe(&error, permit),
            }
        }
    }

    fn note_failed_probe(&self, error: &Error, permit: Permit<'_>) {
        let mut state = locked(&self.state);
        let outage = state.suffer(error);
        outage.refusals_in_a_row =
            if error.is::<Fault>() { 0 } else { outage.refusals_in_a_row + 1 };
        if outage.refusals_in_a_row < QUORUM {
            return permit.record::<()>(&Err(RetryAfter(outage.delay).into()));
        }
        drop(state);
        self.note_proof(None);
    }

    /// Stops the run if the service will not be back in time, and says so if it is only waited for.
    fn check_patience(&self) -> Result<()> {
        let state = &mut *locked(&self.state);
        let Some(outage) = &mut state.outage else { return Ok(()) };
        let (patience, advice) = match state.proofs == 0 && state.known_good.is_none() {
            true => (self.patience.min(PATIENCE_WITH_A_STRANGER), Remedy::Url),
            false => (self.patience, Remedy::MaxOutage),
        };
        let (lasted, reason) = (outage.since.elapsed(), &outage.reason);
        if lasted > patience || super::is_too_long(outage.delay, self.patience) {
            return Err(fatal(
                advice.helps(format!("the service is not back within {patience:?}: {reason}")),
            ));
        }
        if lasted + outage.delay >= NOTEWORTHY && !std::mem::replace(&mut outage.is_noted, true) {
            (self.notes)(&format!(
                "the service is down ({reason}): waiting for up to {patience:?}"
            ));
        }
        Ok(())
    }

    /// The account to probe with, unless the service has just come back.
    fn next_probe(&self, own_account: &Arc<str>) -> Option<Arc<str>> {
        let state = &mut *locked(&self.state);
        let outage = state.outage.as_mut()?;
        // Every other probe is for the account that is likeliest to work.
        let likeliest = state.known_good.as_ref().filter(|_| outage.probes.is_multiple_of(2));
        let turn = if state.known_good.is_some() { outage.probes / 2 } else { outage.probes };
        // Refusals in a row must not all be that one account's.
        let others = state.sample.iter().filter(|id| Some(*id) != state.known_good.as_ref());
        let other = others.clone().nth(turn % others.count().max(1));
        let account = likeliest.or(other).unwrap_or(own_account);
        outage.probes += 1;
        Some(account.clone())
    }
}
