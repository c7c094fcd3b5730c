//! Saying in words what a block is waiting for.

use super::{Snapshot, snapshot::Subject};
use crate::engine::graph::{Edge, Registry};
use std::sync::Arc;

pub(super) fn waiting_for(subject: &Subject<'_>) -> String {
    let Subject { member, reading, incoming, outgoing } = subject;
    let mut waits = Vec::new();
    if member.node.signals.paused() {
        waits.push("is paused".to_owned());
    }
    let calls: usize =
        reading.inboxes.iter().map(|inbox| inbox.running.saturating_sub(inbox.stalled)).sum();
    if calls > 0 && reading.inboxes.len() == 1 {
        waits.push(format!("waits for {} to return", count(calls as u64, "call")));
    }
    for (index, outbox) in
        reading.outboxes.iter().enumerate().filter(|(_, outbox)| outbox.waiting > 0)
    {
        let results = count(outbox.waiting, if index == 0 { "result" } else { "dead letter" });
        let targets =
            outgoing.iter().filter(|edge| edge.output == index).map(|edge| match &edge.target {
                Some(target) => format!("room in {:?}", target.node.name),
                None => "a receiver to read".to_owned(),
            });
        waits.push(format!(
            "has {results} and waits for {}",
            either(targets).unwrap_or("a link".to_owned())
        ));
    }
    if waits.is_empty() {
        let is_open = |edge: &&&Edge| !edge.has_ended();
        let links = incoming
            .iter()
            .filter(is_open)
            .map(|edge| format!("input from {:?}", edge.source.name));
        let awaits_senders = reading.inboxes.iter().any(|inbox| inbox.awaits_senders);
        let senders = awaits_senders.then(|| "`send` or `complete()`".to_owned());
        let input = either(links.chain(senders))
            .map_or("is ending".to_owned(), |input| format!("waits for {input}"));
        waits.push(match subject.queued() {
            0 => input,
            queued => format!("holds {} and {input}", count(queued, "item")),
        });
    }
    waits.join(", and ")
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn either(choices: impl Iterator<Item = String>) -> Option<String> {
    choices.reduce(|choices, choice| format!("{choices} or {choice}"))
}

impl Registry {
    /// Called when nothing has moved for the graph's patience. Waiting for input is not being stuck.
    pub(crate) fn log_if_stuck(self: &Arc<Self>) {
        let snapshot = Snapshot::of(self);
        let members = self.roster().members;
        let is_held_up = |block: &super::BlockSnapshot| {
            block.undelivered > 0 || (block.running > 0 && block.report.kind != "source")
        };
        if snapshot.blocks.iter().any(is_held_up)
            && !members.iter().any(|member| member.node.signals.paused())
        {
            let warn = || tracing::warn!(parent: &self.span, "graph {:?} is stuck:\n{}", self.name, snapshot.waits());
            // This is the watchdog's thread, which has no subscriber but the global one.
            if self
                .span
                .with_subscriber(|(_, logs)| tracing::dispatcher::with_default(logs, warn))
                .is_none()
            {
                warn();
            }
        }
    }
}
