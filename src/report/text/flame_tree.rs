//! The tree behind the flame summary: a run's folded stacks, merged by name.

use super::folded_stack::{TextFlameNodeKind, fold_stack};
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::ranked;
use crate::analysis::stacks::ClassifiedStacks;
use crate::recording::SourceLocation;
use std::borrow::Cow;

/// Deeper frames are summed up in their caller.
const DEPTH_LIMIT: usize = 200;

pub struct TextFlameNode<'r> {
    pub kind: TextFlameNodeKind,
    name: Cow<'r, str>,
    pub seconds: f64,
    /// The largest first.
    pub children: Vec<TextFlameNode<'r>>,
    frames: Vec<(usize, f64)>,
    sources: Vec<(&'r SourceLocation, f64)>,
    costs: Vec<(Cost, f64)>,
}

impl<'r> TextFlameNode<'r> {
    fn new(kind: TextFlameNodeKind, name: Cow<'r, str>) -> Self {
        Self {
            kind,
            name,
            seconds: 0.0,
            children: Vec::new(),
            frames: Vec::new(),
            sources: Vec::new(),
            costs: Vec::new(),
        }
    }

    /// The root has no name, and all of the run's active time.
    pub fn root(ledger: &RunLedger, stacks: &ClassifiedStacks<'r>) -> Self {
        let mut root = Self::new(TextFlameNodeKind::Function, "".into());
        root.seconds = ledger.active();
        for entry in ledger.entries.iter().filter(|entry| !entry.cost.is_set_aside()) {
            let mut node = &mut root;
            for frame in
                entry.stack.map(|stack| fold_stack(stack, stacks)).unwrap_or_default().into_iter().take(DEPTH_LIMIT)
            {
                let known = node.children.iter().position(|child| child.kind == frame.kind && child.name == frame.name);
                let index = known.unwrap_or_else(|| {
                    node.children.push(Self::new(frame.kind, frame.name));
                    node.children.len() - 1
                });
                node = &mut node.children[index];
                node.seconds += entry.seconds;
                tally(&mut node.frames, frame.frames, entry.seconds);
                tally(&mut node.costs, entry.cost, entry.seconds);
                frame.source.into_iter().for_each(|source| tally(&mut node.sources, source, entry.seconds));
            }
        }
        root.sort();
        root
    }

    fn sort(&mut self) {
        self.children.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        self.children.iter_mut().for_each(Self::sort);
    }

    pub fn label(&self) -> String {
        match ranked(self.frames.iter().copied()).first() {
            Some(&(frames, _))
                if matches!(self.kind, TextFlameNodeKind::FoldedModule | TextFlameNodeKind::FoldedFramework)
                    && frames > 1 =>
            {
                format!("{} ({frames} frames)", self.name)
            }
            _ => self.name.to_string(),
        }
    }

    /// The line that has most of the node's time.
    pub fn source(&self) -> Option<&'r SourceLocation> {
        self.majority(&self.sources)
    }

    pub fn cost(&self) -> Option<Cost> {
        self.majority(&self.costs)
    }

    fn majority<K: Copy>(&self, tallies: &[(K, f64)]) -> Option<K> {
        tallies.iter().find(|(_, seconds)| *seconds > self.seconds / 2.0).map(|&(key, _)| key)
    }
}

fn tally<K: PartialEq>(tallies: &mut Vec<(K, f64)>, key: K, seconds: f64) {
    match tallies.iter_mut().find(|(known, _)| *known == key) {
        Some((_, sum)) => *sum += seconds,
        None => tallies.push((key, seconds)),
    }
}
