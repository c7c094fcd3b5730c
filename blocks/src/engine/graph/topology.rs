//! Questions about the shape of a graph.

use super::Edge;
use crate::engine::node::NodeId;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// Each block's neighbours in one direction, along links that are still open.
pub(super) struct Neighbours(BTreeMap<NodeId, Vec<NodeId>>);

impl Neighbours {
    pub fn downstream<'a>(edges: impl IntoIterator<Item = &'a Arc<Edge>>) -> Self {
        Self::from_pairs(ends(edges))
    }

    pub fn upstream<'a>(edges: impl IntoIterator<Item = &'a Arc<Edge>>) -> Self {
        Self::from_pairs(ends(edges).map(|(source, target)| (target, source)))
    }

    fn from_pairs(pairs: impl Iterator<Item = (NodeId, NodeId)>) -> Self {
        let mut neighbours = BTreeMap::<_, Vec<_>>::new();
        pairs.for_each(|(from, to)| neighbours.entry(from).or_default().push(to));
        Self(neighbours)
    }

    fn of(&self, node: NodeId) -> &[NodeId] {
        self.0.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The blocks that can be reached from `start`, which is among them.
    pub fn reach(&self, start: NodeId) -> BTreeSet<NodeId> {
        let mut reached = BTreeSet::from([start]);
        let mut frontier = vec![start];
        while let Some(node) = frontier.pop() {
            frontier.extend(self.of(node).iter().filter(|&&next| reached.insert(next)));
        }
        reached
    }

    /// One block of each cycle.
    pub fn cycles(&self) -> BTreeSet<NodeId> {
        let (mut found, mut visited, mut on_path) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for &root in self.0.keys() {
            let mut path = Vec::new();
            if visited.insert(root) {
                on_path.insert(root);
                path.push((root, self.of(root).iter()));
            }
            while let Some((node, rest)) = path.last_mut() {
                match rest.next() {
                    Some(next) if on_path.contains(next) => _ = found.insert(*next),
                    Some(&next) if visited.insert(next) => {
                        on_path.insert(next);
                        path.push((next, self.of(next).iter()));
                    }
                    Some(_) => {}
                    None => {
                        on_path.remove(node);
                        path.pop();
                    }
                }
            }
        }
        found
    }
}

fn ends<'a>(
    edges: impl IntoIterator<Item = &'a Arc<Edge>>,
) -> impl Iterator<Item = (NodeId, NodeId)> {
    let open = edges.into_iter().filter(|edge| !edge.has_ended());
    open.filter_map(|edge| Some((edge.source.id, edge.target.as_ref()?.node.id)))
}
