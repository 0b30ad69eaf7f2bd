//! The tree behind the flame summary: a run's folded stacks, merged by name. It has only the branches that are large enough to
//! be shown, so its size does not grow with the number of distinct stacks.

use super::folded_stack::{ShortenedStackEntry, TextFlameNodeKind, fold_stack};
use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::ranked;
use crate::analysis::stacks::ClassifiedStacks;
use crate::recording::SourceLocation;
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// Deeper frames are summed up in their caller.
const DEPTH_LIMIT: usize = 200;
/// A branch with a smaller share of the run is left out.
pub const SMALLEST_BRANCH: f64 = 0.015;
/// A callee with this share of its caller's time is shown on the same line.
pub const NEARLY_ALL: f64 = 0.9;

pub struct TextFlameNode<'r> {
    pub kind: TextFlameNodeKind,
    name: Cow<'r, str>,
    pub seconds: f64,
    /// The largest first.
    pub children: Vec<TextFlameNode<'r>>,
    /// How many frames the node most often stands for.
    frames: usize,
    /// The line and the cost that have most of the node's time.
    pub source: Option<&'r SourceLocation>,
    pub cost: Option<Cost>,
}

/// An entry of the ledger, with its folded stack as indexes into the distinct entries of all folded stacks.
type EntryWithFoldedStack<'a> = (&'a LedgerEntry, Box<[u32]>);

impl<'r> TextFlameNode<'r> {
    /// The root has no name, and all of the run's active time.
    pub fn root(ledger: &RunLedger, stacks: &ClassifiedStacks<'r>) -> Self {
        let (mut distinct, mut indexes) = (Vec::new(), FxHashMap::default());
        let mut index_of = |frame: ShortenedStackEntry<'r>| {
            *indexes.entry(frame).or_insert_with_key(|frame| {
                distinct.push(frame.clone());
                distinct.len() as u32 - 1
            })
        };
        let entries = ledger.entries.iter().filter(|entry| !entry.cost.is_set_aside()).filter_map(|entry| {
            Some((entry, fold_stack(entry.stack?, stacks).into_iter().take(DEPTH_LIMIT).map(&mut index_of).collect()))
        });
        let (entries, seconds): (Vec<EntryWithFoldedStack>, _) = (entries.collect(), ledger.active());
        let builder = TextFlameTreeBuilder { distinct: &distinct, smallest: NEARLY_ALL * SMALLEST_BRANCH * seconds };
        let children = builder.nodes_at(0, &entries.iter().collect::<Vec<_>>());
        Self {
            kind: TextFlameNodeKind::Function,
            name: "".into(),
            seconds,
            children,
            frames: 1,
            source: None,
            cost: None,
        }
    }

    pub fn label(&self) -> String {
        match self.kind {
            TextFlameNodeKind::FoldedModule | TextFlameNodeKind::FoldedFramework if self.frames > 1 => {
                format!("{} ({} frames)", self.name, self.frames)
            }
            _ => self.name.to_string(),
        }
    }
}

struct TextFlameTreeBuilder<'a, 'r> {
    distinct: &'a [ShortenedStackEntry<'r>],
    smallest: f64,
}

impl<'r> TextFlameTreeBuilder<'_, 'r> {
    /// The entries' stacks must be alike above `depth`.
    fn nodes_at(&self, depth: usize, entries: &[&EntryWithFoldedStack]) -> Vec<TextFlameNode<'r>> {
        let (mut groups, mut group_by_name) = (Vec::<Vec<_>>::new(), FxHashMap::default());
        for &entry in entries.iter().filter(|(_, stack)| stack.len() > depth) {
            let frame = &self.distinct[entry.1[depth] as usize];
            let group = *group_by_name.entry((frame.kind, &*frame.name)).or_insert(groups.len());
            groups.resize_with(groups.len().max(group + 1), Vec::new);
            groups[group].push(entry);
        }
        let mut nodes: Vec<_> = groups.iter().filter_map(|group| self.node(depth, group)).collect();
        nodes.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        nodes
    }

    fn node(&self, depth: usize, entries: &[&EntryWithFoldedStack]) -> Option<TextFlameNode<'r>> {
        let seconds = Some(entries.iter().map(|(entry, _)| entry.seconds).sum()).filter(|&sum| sum >= self.smallest)?;
        let frames = || entries.iter().map(|(entry, stack)| (&self.distinct[stack[depth] as usize], entry.seconds));
        let (first, _) = frames().next()?;
        Some(TextFlameNode {
            kind: first.kind,
            name: first.name.clone(),
            seconds,
            frames: ranked(frames().map(|(frame, seconds)| (frame.frames, seconds)))[0].0,
            source: majority(frames().filter_map(|(frame, seconds)| Some((frame.source?, seconds))), seconds),
            cost: majority(entries.iter().map(|(entry, _)| (entry.cost, entry.seconds)), seconds),
            children: self.nodes_at(depth + 1, entries),
        })
    }
}

fn majority<K: Ord>(parts: impl Iterator<Item = (K, f64)>, whole: f64) -> Option<K> {
    ranked(parts).into_iter().next().filter(|(_, seconds)| *seconds > whole / 2.0).map(|(key, _)| key)
}
