//! What a failure or a cancellation means for each block.
//!
//! Every block is marked under the graph's lock, which a block also needs to settle its outcome.
//! So none can take the end of a failed input for completion.

use super::{Phase, Registry, State, topology::Neighbours};
use crate::{
    Error,
    engine::{
        actor,
        assembly::Member,
        inbox::Control,
        node::{NodeId, Position},
        runtime::watchdog,
    },
};

/// How many results beyond what the graph held a block may go on making for nobody.
const SPARE_RESULTS: u64 = 1 << 16;

impl Registry {
    /// Fails the graph. `origin` finishes its items before `position`, the blocks downstream of it
    /// drain, and all others halt.
    pub fn fail(&self, origin: NodeId, position: Position, error: Error) {
        let mut state = self.state.lock();
        if state.phase == Phase::Finished {
            return;
        }
        let is_first = state.error.is_none();
        if is_first {
            tracing::info!(parent: &self.span, "{error:#}");
            state.held_at_failure = state.held();
        } else {
            tracing::debug!(parent: &self.span, "after the graph had stopped, {error:#}");
        }
        let error = state.error.get_or_insert(error).clone();
        if is_first {
            let downstream = Neighbours::downstream(state.ordinary_edges()).reach(origin);
            for (id, member) in state.members.iter().filter(|(id, _)| **id != origin) {
                if downstream.contains(id) && !member.node.signals.paused() {
                    member.drain(&error);
                } else {
                    member.halt(&error, 0);
                }
            }
        }
        state.halt_with_upstream(origin, position, &error);
    }

    pub fn cancel(&self) {
        let mut state = self.state.lock();
        if state.phase == Phase::Finished || std::mem::replace(&mut state.cancelled, true) {
            return;
        }
        let error = state.error.get_or_insert(Error::Cancelled).clone();
        state.members.values().for_each(|member| member.cancel(&error));
        let was_started = state.phase == Phase::Running;
        self.finish_if_done(&mut state);
        if !was_started {
            drop(state);
            self.lane.drop_jobs();
        }
    }

    /// Halts a draining block that has made far more results than anyone had room for.
    /// Without this, an endless iterator would keep a failed graph alive.
    pub fn halt_if_endless(&self, node: NodeId, unwanted: u64) {
        if unwanted > SPARE_RESULTS {
            let state = self.state.lock();
            if let Some(error) =
                state.error.as_ref().filter(|_| unwanted - SPARE_RESULTS > state.held_at_failure)
            {
                state.halt_with_upstream(node, 0, error);
            }
        }
    }

    /// Pauses or resumes a block. Nobody would resume one in a failed graph, so there it halts.
    pub fn set_paused(&self, member: &Member, paused: bool) {
        let state = self.state.lock();
        match &state.error {
            Some(error) if paused => member.halt(error, 0),
            _ => {
                member.inboxes.iter().for_each(|inbox| inbox.control(Control::Pause(paused)));
                member.node.signals.set_paused(paused);
                watchdog::interrupt_runs();
                member.node.actor.do_send(actor::Pause(paused));
            }
        }
    }
}

impl State {
    /// Fails a running graph for a mistake in its wiring.
    pub(super) fn halt_all(&mut self, error: Error) {
        let error = self.error.get_or_insert(error).clone();
        self.members.values().for_each(|member| member.halt(&error, 0));
    }

    fn halt_with_upstream(&self, origin: NodeId, position: Position, error: &Error) {
        for id in Neighbours::upstream(self.ordinary_edges()).reach(origin) {
            if let Some(member) = self.members.get(&id) {
                member.halt(error, if id == origin { position } else { 0 });
            }
        }
    }

    fn held(&self) -> u64 {
        let inboxes = self.members.values().flat_map(|member| &member.inboxes);
        inboxes.map(|inbox| inbox.status().held).sum()
    }
}

impl Member {
    fn drain(&self, error: &Error) {
        self.stop(Position::MAX, false, "draining", || Control::Drain(error.clone()));
    }

    pub(super) fn halt(&self, error: &Error, position: Position) {
        self.stop(position, false, "halting", || Control::Halt(error.clone(), position));
    }

    pub(super) fn cancel(&self, error: &Error) {
        self.stop(0, true, "cancelling", || Control::Halt(error.clone(), 0));
    }

    fn stop(
        &self,
        position: Position,
        cancelled: bool,
        state: &'static str,
        control: impl Fn() -> Control,
    ) {
        // The signal comes first, so that a worker which the inbox ends knows why.
        self.node.signals.stop(position, cancelled);
        self.inboxes.iter().for_each(|inbox| inbox.control(control()));
        watchdog::interrupt_runs();
        self.node.actor.do_send(actor::Stop(state));
    }
}
