//! The flame summary: the heaviest branches of the flame tree, in a given number of lines.

use super::flame_tree::{FlameNodeId, FlameTree};
use crate::analysis::Analysis;
use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger, RunPart};
use crate::report::phrases::NO_STACK;
use crate::report::words;
use schemars::JsonSchema;
use serde::Serialize;

const LINE_LIMIT: usize = 24;
/// These are shares of all the time in the tree. A smaller branch gets no line.
const SMALLEST_BRANCH: f64 = 0.02;
/// What the callees on the lines below leave of a line's time gets a line too if it is this large,
const SMALLEST_REST: f64 = 0.05;
/// and smaller rests get one until no more than this is left out.
const MOST_LEFT_OUT: f64 = 0.15;
/// A callee whose time is within this share of its caller's is shown on the same line.
const SAME_LINE_TOLERANCE: f64 = 0.1;
/// A call of a library is a place in itself. It is divided further only if one callee has this share of it.
const SMALLEST_PART_OF_A_CALL: f64 = 0.4;

#[derive(Serialize, JsonSchema)]
pub struct FlameSummary<'a> {
    pub title: String,
    /// Whether the seconds are the debugged run's less those alone. Otherwise they are all the time of one run.
    pub is_added_time: bool,
    /// The seconds that the lines divide.
    pub seconds: f64,
    /// A line is followed by those of its callees.
    pub lines: Vec<FlameLine>,
    #[serde(skip)]
    tree: FlameTree<'a>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct FlameLine {
    /// It is zero for the outermost lines, and one more for a callee than for its caller.
    pub depth: usize,
    /// A chain of calls in which each has nearly all of its caller's time. It is empty in a line for the rest.
    pub frames: Vec<String>,
    /// In a line for what the lines above it leave of their caller's time, the words for that.
    pub rest: Option<String>,
    /// The file and the line from which the last of the frames is called.
    pub source: Option<String>,
    pub seconds: f64,
}

/// The nodes on one line.
struct Branch {
    chain: Vec<FlameNodeId>,
    /// An index into the list of branches. The first of those is the root, which is not shown.
    parent: Option<usize>,
}

impl<'a> FlameSummary<'a> {
    /// It is about the part of the run that the headline is about. Where the debugger did not slow that noticeably, the added time
    /// is noise, and all the time is shown.
    pub(super) fn of(analysis: &'a Analysis<'a>, ledger: &RunLedger) -> Option<Self> {
        let comparison = analysis.comparison();
        let part = analysis.diagnosis.added.as_ref().and_then(|added| added.parts.first());
        let is_slower = part.is_some_and(|part| part.is_noticeable) && ledger.id == comparison.subject.id;
        let alone = comparison.baseline.filter(|_| is_slower);
        let is_of_loop = part.is_some_and(|part| part.part == RunPart::Loop)
            && ledger.entries.iter().any(|entry| entry.part == RunPart::Loop);
        let counts = |entry: &&LedgerEntry| {
            !entry.cost.is_set_aside() && entry.cost != Cost::Unsampled && (!is_of_loop || entry.part == RunPart::Loop)
        };
        let mut tree = FlameTree::new();
        ledger.entries.iter().filter(counts).for_each(|entry| tree.add(entry, 1.0, analysis));
        if let Some(alone) = alone {
            alone.ledger.entries.iter().filter(counts).for_each(|entry| tree.add(entry, -alone.scale, analysis));
        }
        let run = match (analysis.ledgers().len(), ledger.is_debugged) {
            (1, _) => String::new(),
            _ if let Some(rank) = ledger.run.start.rank => format!(", rank {rank}"),
            (_, true) => ", debugged".into(),
            (_, false) => ", alone".into(),
        };
        let title = match (alone.is_some(), is_of_loop) {
            (true, true) => "Flame summary of the loop's added time".into(),
            (true, false) => "Flame summary of the time added while the program ran".into(),
            (false, true) => format!("Flame summary of all the loop's time{run}"),
            (false, false) => format!("Flame summary of all the time{run}"),
        };
        let seconds = tree.node(FlameTree::ROOT).seconds;
        let mut flame = Self { title, is_added_time: alone.is_some(), seconds, lines: Vec::new(), tree };
        flame.lines = flame.lines_within(LINE_LIMIT);
        (seconds > 0.0 && flame.lines.iter().any(|line| line.rest.is_none())).then_some(flame)
    }

    /// The heaviest path comes first, so that even a few lines reach a launch. The other branches follow by their size.
    pub fn lines_within(&self, limit: usize) -> Vec<FlameLine> {
        let mut branches = vec![Branch { chain: vec![FlameTree::ROOT], parent: None }];
        let mut candidates = self.candidates_below(&branches, 0);
        let mut is_on_heaviest_path = true;
        let mut lines = Vec::new();
        loop {
            let continues_path = |&(_, parent): &(FlameNodeId, usize)| parent + 1 == branches.len();
            is_on_heaviest_path &= candidates.iter().any(continues_path);
            let eligible =
                (0..candidates.len()).filter(|&index| !is_on_heaviest_path || continues_path(&candidates[index]));
            let seconds = |&index: &usize| self.tree.weight(candidates[index].0);
            let Some(heaviest) = eligible.max_by(|a, b| seconds(a).total_cmp(&seconds(b))) else { return lines };
            let (node, parent) = candidates.remove(heaviest);
            branches.push(Branch { chain: self.chain_from(node), parent: Some(parent) });
            let with_branch = self.lay_out(&branches);
            if with_branch.len() <= limit {
                lines = with_branch;
                candidates.extend(self.candidates_below(&branches, branches.len() - 1));
            } else {
                branches.pop();
                is_on_heaviest_path = false;
                // A smaller sibling must not be shown where a larger one is not.
                candidates.retain(|&(_, other)| other != parent);
            }
        }
    }

    fn candidates_below(&self, branches: &[Branch], index: usize) -> Vec<(FlameNodeId, usize)> {
        let caller = self.tree.node(branches[index].last());
        let seconds = |id: FlameNodeId| self.tree.node(id).seconds;
        let is_divided = index == 0
            || caller.frame.is_function()
            || caller.children.iter().any(|&child| seconds(child) >= SMALLEST_PART_OF_A_CALL * caller.seconds);
        let large =
            caller.children.iter().filter(|&&child| is_divided && seconds(child) >= SMALLEST_BRANCH * self.seconds);
        large.map(|&child| (child, index)).collect()
    }

    fn chain_from(&self, first: FlameNodeId) -> Vec<FlameNodeId> {
        let seconds = self.tree.node(first).seconds;
        let is_about_as_long =
            |id: &FlameNodeId| (self.tree.node(*id).seconds - seconds).abs() <= SAME_LINE_TOLERANCE * seconds;
        let next = |id: &FlameNodeId| {
            let children = self.tree.node(*id).children.iter().copied();
            children
                .max_by(|a, b| self.tree.node(*a).seconds.total_cmp(&self.tree.node(*b).seconds))
                .filter(is_about_as_long)
        };
        std::iter::successors(Some(first), next).collect()
    }

    fn lay_out(&self, branches: &[Branch]) -> Vec<FlameLine> {
        let seconds = |branch: &Branch| self.tree.node(branch.chain[0]).seconds;
        let callees = |index: usize| {
            let mut callees: Vec<_> =
                (0..branches.len()).filter(|&callee| branches[callee].parent == Some(index)).collect();
            callees.sort_by(|&a, &b| seconds(&branches[b]).total_cmp(&seconds(&branches[a])));
            callees
        };
        let callees: Vec<_> = (0..branches.len()).map(callees).collect();
        let rest = |index: usize| match &callees[index][..] {
            [] => 0.0,
            shown => seconds(&branches[index]) - shown.iter().map(|&callee| seconds(&branches[callee])).sum::<f64>(),
        };
        let rests: Vec<_> = (0..branches.len()).map(rest).collect();
        let smallest_rest = self.smallest_shown_rest(&rests);

        enum Step {
            Branch(usize),
            RestOf(usize),
        }
        let mut lines = Vec::new();
        let mut steps = vec![(Step::Branch(0), 0)];
        while let Some((step, level)) = steps.pop() {
            match step {
                Step::RestOf(index) => {
                    lines.push(self.line_of_rest(&branches[index], callees[index].len(), level - 1, rests[index]))
                }
                Step::Branch(index) => {
                    if index > 0 {
                        lines.push(self.line_of(&branches[index], level - 1));
                    }
                    // Without its line, callees that are longer than their caller would look like a mistake.
                    let smallest_saving = (SAME_LINE_TOLERANCE * seconds(&branches[index])).min(smallest_rest);
                    if rests[index] >= smallest_rest || -rests[index] >= smallest_saving {
                        steps.push((Step::RestOf(index), level + 1));
                    }
                    steps.extend(callees[index].iter().rev().map(|&callee| (Step::Branch(callee), level + 1)));
                }
            }
        }
        lines
    }

    fn smallest_shown_rest(&self, rests: &[f64]) -> f64 {
        let usual = SMALLEST_REST * self.seconds;
        let mut small: Vec<_> = rests.iter().copied().filter(|&rest| rest > 0.0 && rest < usual).collect();
        small.sort_by(f64::total_cmp);
        let mut left_out = 0.0;
        let is_too_much = |&rest: &f64| {
            left_out += rest;
            left_out > MOST_LEFT_OUT * self.seconds
        };
        small.into_iter().find(is_too_much).unwrap_or(usual)
    }

    fn line_of(&self, branch: &Branch, depth: usize) -> FlameLine {
        let nodes = || branch.chain.iter().map(|&id| self.tree.node(id));
        FlameLine {
            depth,
            frames: nodes().map(|node| node.frame.name.to_string()).collect(),
            rest: None,
            source: nodes().rev().find_map(|node| node.call_site()),
            seconds: self.tree.node(branch.chain[0]).seconds,
        }
    }

    fn line_of_rest(&self, branch: &Branch, shown_callees: usize, depth: usize, seconds: f64) -> FlameLine {
        let callees = self.tree.node(branch.last()).children.iter().filter(|&&id| self.tree.node(id).seconds > 0.0);
        let could_hold_rest = |&id: &FlameNodeId| {
            let callee = self.tree.node(id);
            &*callee.frame.name == NO_STACK && callee.seconds >= -seconds
        };
        let outermost = &self.tree.node(FlameTree::ROOT).children;
        let is_beside_unknown = callees.clone().chain(outermost).any(could_hold_rest);
        let rest = match callees.count().saturating_sub(shown_callees) {
            _ if seconds < 0.0 && is_beside_unknown => format!("the rest, which may be part of {NO_STACK}"),
            _ if seconds < 0.0 => "the rest, quicker than alone".into(),
            others @ 2.. => format!("the rest ({} smaller calls)", words::count(others as u64)),
            _ => "the rest".into(),
        };
        FlameLine { depth, frames: Vec::new(), rest: Some(rest), source: None, seconds }
    }
}

impl Branch {
    fn last(&self) -> FlameNodeId {
        self.chain[self.chain.len() - 1]
    }
}
