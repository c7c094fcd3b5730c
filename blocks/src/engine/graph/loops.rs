//! Completing a loop, whose blocks would otherwise wait for each other for ever.

use super::{Edge, Registry, State, topology::Neighbours};
use crate::engine::{
    assembly::{Counting, Member},
    inbox::{Control, InboxStatus},
};
use std::{collections::BTreeSet, sync::Arc};

/// Blocks that can all reach each other, by way of feedback links.
pub(super) struct Loop {
    members: Vec<Arc<Member>>,
    feedback: Vec<Arc<Edge>>,
    /// Links from outside the loop.
    entrances: Vec<Arc<Edge>>,
}

impl Registry {
    /// Completes each loop whose inputs have completed and in which nothing is in flight.
    pub fn review_loops(&self) {
        self.state.lock().review_loops();
    }
}

impl State {
    /// Finds the loops anew, after the links have changed.
    pub(super) fn find_loops(&mut self) {
        self.loops.clear();
        if !self.edges.iter().any(|edge| edge.feedback) {
            return;
        }
        let (downstream, upstream) =
            (Neighbours::downstream(&self.edges), Neighbours::upstream(&self.edges));
        let mut seen = BTreeSet::new();
        for edge in self.edges.iter().filter(|edge| edge.feedback && !edge.has_ended()) {
            let source = edge.source.id;
            if seen.contains(&source) {
                continue;
            }
            let ids = &downstream.reach(source) & &upstream.reach(source);
            let incoming = self.edges.iter().filter(|edge| {
                edge.target.as_ref().is_some_and(|target| ids.contains(&target.node.id))
            });
            let (inner, entrances): (Vec<_>, _) =
                incoming.cloned().partition(|edge| ids.contains(&edge.source.id));
            let feedback: Vec<_> = inner.into_iter().filter(|edge| edge.feedback).collect();
            if !feedback.is_empty() {
                let members: Vec<_> = ids.iter().map(|id| self.members[id].clone()).collect();
                let inboxes = members.iter().flat_map(|member| &member.inboxes);
                inboxes.for_each(|inbox| inbox.control(Control::ReportQuiet));
                self.loops.push(Loop { members, feedback, entrances });
            }
            seen.extend(ids);
        }
        self.review_loops();
    }

    fn review_loops(&mut self) {
        if self.error.is_none() {
            self.loops.retain(|candidate| !candidate.complete_if_quiet());
        }
    }
}

impl Loop {
    fn complete_if_quiet(&self) -> bool {
        if !self.entrances.iter().all(|edge| edge.has_ended()) {
            return false;
        }
        let inboxes = || self.members.iter().flat_map(|member| &member.inboxes);
        let quiet = |status: &InboxStatus| status.held == status.kept;
        let first_look = inboxes().map(|inbox| Some(inbox.status()).filter(quiet));
        let Some(first_look) = first_look.collect::<Option<Vec<_>>>() else { return false };
        // A loop that no link enters is fed from outside, until one of its blocks is completed.
        if self.entrances.is_empty() && !first_look.iter().any(|status| status.is_closed) {
            return false;
        }
        // An item that moved during the first look may have been missed, but shows in a count.
        if inboxes()
            .zip(&first_look)
            .any(|(inbox, status)| inbox.status().accepted != status.accepted)
        {
            return false;
        }
        // A batch in the loop would wait for items that only it can bring about. What a join
        // keeps is waiting for partners, and has none coming.
        let mut looks = first_look.iter();
        for member in &self.members {
            let kept: u64 =
                looks.by_ref().take(member.inboxes.len()).map(|status| status.kept).sum();
            if kept > 0 && member.counting != Counting::Tuples {
                member.inboxes.iter().for_each(|inbox| inbox.control(Control::Flush));
                return false;
            }
        }
        inboxes().for_each(|inbox| inbox.control(Control::Complete));
        self.feedback.iter().for_each(|edge| edge.complete());
        true
    }
}
