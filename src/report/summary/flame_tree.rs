//! The tree behind the flame summary. It has the display frames that a reader can act on: the user's functions, and what each of
//! their lines launches or calls.

use crate::analysis::Analysis;
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::analysis::ranked;
use crate::analysis::stacks::ClassifiedStacks;
use crate::recording::{SourceLocation, StackId};
use crate::report::display_frames::{DisplayFrame, SummaryFrame, SummaryFrameKind, display_frames};
use crate::report::phrases::{NO_STACK, cost_label};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// A deeper stack is a recursion, and loses the functions between its outermost and its innermost ones.
const DEPTH_LIMIT: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FlameNodeId(usize);

pub struct FlameNode<'a> {
    pub frame: SummaryFrame<'a>,
    /// With those of its callees. They can be below zero in a tree of added time.
    pub seconds: f64,
    pub children: Vec<FlameNodeId>,
    /// The lines that call it, each with its seconds in the run that is drawn.
    call_sites: Vec<(&'a SourceLocation, f64)>,
}

/// A frame, and the line that calls it.
type CalledFrame<'a> = (SummaryFrame<'a>, Option<&'a SourceLocation>);

pub struct FlameTree<'a> {
    nodes: Vec<FlameNode<'a>>,
    /// The calls of a function from several lines are one node. Launches and other calls are told apart by their lines.
    ids: FxHashMap<(FlameNodeId, CalledFrame<'a>), FlameNodeId>,
}

impl<'a> FlameTree<'a> {
    pub const ROOT: FlameNodeId = FlameNodeId(0);

    pub fn new() -> Self {
        Self { nodes: vec![FlameNode::new(mark("all"))], ids: FxHashMap::default() }
    }

    pub fn node(&self, id: FlameNodeId) -> &FlameNode<'a> {
        &self.nodes[id.0]
    }

    /// A node's seconds, or those of its longest callee if that has more. Time that the debugger saves elsewhere in a call must not
    /// hide what it adds below it.
    pub fn weight(&self, id: FlameNodeId) -> f64 {
        self.node(id).children.iter().map(|&child| self.node(child).seconds).fold(self.node(id).seconds, f64::max)
    }

    /// A `factor` below zero takes the time of the run alone off.
    pub fn add(&mut self, entry: &LedgerEntry, factor: f64, analysis: &'a Analysis<'a>) {
        let (frames, innermost_line) = frames_of(entry, &analysis.stacks);
        let ends_in_function = frames.last().is_some_and(|(frame, _)| frame.is_function());
        for (gpu_frame, share) in analysis.gpu_frames.divide(&entry.key()) {
            let leaf = match gpu_frame {
                Some(frame) => Some((mark(frame.name()), frame.source.as_ref())),
                None if ends_in_function => innermost_line.map(|line| (mark(state_of(entry)), Some(line))),
                None => None,
            };
            let seconds = entry.seconds * share * factor;
            let mut node = Self::ROOT;
            self.nodes[node.0].seconds += seconds;
            for called in frames.iter().chain(&leaf) {
                node = self.child(node, called);
                self.nodes[node.0].add(seconds, called.1);
            }
        }
    }

    fn child(&mut self, parent: FlameNodeId, (frame, line): &CalledFrame<'a>) -> FlameNodeId {
        let key = (frame.clone(), line.filter(|_| !frame.is_function()));
        *self.ids.entry((parent, key)).or_insert_with(|| {
            let id = FlameNodeId(self.nodes.len());
            self.nodes.push(FlameNode::new(frame.clone()));
            self.nodes[parent.0].children.push(id);
            id
        })
    }
}

impl<'a> FlameNode<'a> {
    fn new(frame: SummaryFrame<'a>) -> Self {
        Self { frame, seconds: 0.0, children: Vec::new(), call_sites: Vec::new() }
    }

    fn add(&mut self, seconds: f64, line: Option<&'a SourceLocation>) {
        self.seconds += seconds;
        let Some(line) = line.filter(|_| seconds > 0.0) else { return };
        match self.call_sites.iter_mut().find(|(known, _)| *known == line) {
            Some((_, sum)) => *sum += seconds,
            None => self.call_sites.push((line, seconds)),
        }
    }

    /// The line that calls it most, and a mark if others have a tenth of its time.
    pub fn call_site(&self) -> Option<String> {
        const NEARLY_ALL: f64 = 0.9;
        let all: f64 = self.call_sites.iter().map(|(_, seconds)| seconds).sum();
        let (line, seconds) = ranked(self.call_sites.iter().copied()).into_iter().next()?;
        Some(if seconds >= NEARLY_ALL * all { line.to_string() } else { format!("{line} and more") })
    }
}

impl SummaryFrame<'_> {
    pub fn is_function(&self) -> bool {
        matches!(self.kind, SummaryFrameKind::OwnFunction | SummaryFrameKind::LibraryFunction)
    }
}

fn mark<'a>(name: impl Into<Cow<'a, str>>) -> SummaryFrame<'a> {
    SummaryFrame { kind: SummaryFrameKind::Mark, name: name.into() }
}

/// What a thread does in a function of its own, at a line that calls nothing.
fn state_of(entry: &LedgerEntry) -> String {
    match entry.cost {
        Cost::Queued if entry.stop_reason().is_some() => "[resuming after a stop]".into(),
        Cost::Own => "[own code]".into(),
        cost => format!("[{}]", cost_label(cost)),
    }
}

/// Returns the frames, and the line that the innermost function is at. The thread of PyTorch's backward pass has none of the
/// user's callers, so its frames are put below the call that waits for it.
fn frames_of<'a>(
    entry: &LedgerEntry,
    stacks: &ClassifiedStacks<'a>,
) -> (Vec<CalledFrame<'a>>, Option<&'a SourceLocation>) {
    let mut frames = Vec::new();
    let mut line = None;
    let mut add = |stack: StackId, is_wanted: &dyn Fn(&SummaryFrame) -> bool| {
        for display_frame in display_frames(stack, stacks) {
            let shown = match display_frame {
                DisplayFrame::Call(shown) => shown,
                DisplayFrame::Cut(cut) if is_wanted(&mark(cut)) => {
                    frames.push((mark(cut), None));
                    continue;
                }
                DisplayFrame::Cut(_) | DisplayFrame::Interpreter => continue,
            };
            for frame in shown.in_summary.into_iter().filter(is_wanted) {
                let call_site =
                    if frame.is_function() { std::mem::replace(&mut line, shown.call.source()) } else { line };
                frames.push((frame, call_site));
            }
        }
    };
    match (entry.stack, entry.requested_by) {
        (Some(stack), Some(requester)) if stacks.get(stack).in_backward_pass => {
            add(requester, &|_| true);
            add(stack, &|frame| matches!(frame.kind, SummaryFrameKind::OwnFunction | SummaryFrameKind::Call));
        }
        (Some(stack), _) => add(stack, &|_| true),
        (None, _) => {}
    }
    frames.dedup_by(|inner, outer| inner.0 == outer.0);
    if frames.len() > DEPTH_LIMIT {
        frames.drain(DEPTH_LIMIT / 2..frames.len() - DEPTH_LIMIT / 2);
    }
    if frames.is_empty() {
        frames.push((if entry.cost == Cost::Command { mark(state_of(entry)) } else { mark(NO_STACK) }, None));
    }
    (frames, line)
}
