//! A run's stacks as a tree, with what a reader cannot act on folded up.

use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::ranked;
use crate::analysis::stacks::{ClassifiedStacks, CodeOwner, Framework, FunctionCall, operator_label};
use crate::cuda::CudaPath;
use crate::recording::{SourceLocation, StackId};
use crate::report::phrases::cut_mark;
use std::borrow::Cow;

/// Deeper frames are summed up in their caller.
const DEPTH_LIMIT: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FlameNodeKind {
    /// One of the program's functions.
    Function,
    /// A launch or another CUDA call.
    Api,
    /// A module's nameless or private frames.
    Fold,
    /// The frames of an interpreter or another framework.
    Passage,
    /// The way into libc or the heap.
    Library,
}

#[derive(Clone)]
struct FlameStep<'r> {
    kind: FlameNodeKind,
    name: Cow<'r, str>,
    frames: usize,
    source: Option<&'r SourceLocation>,
}

pub struct FlameNode<'r> {
    pub kind: FlameNodeKind,
    name: Cow<'r, str>,
    pub seconds: f64,
    /// The largest first.
    pub children: Vec<FlameNode<'r>>,
    frames: Vec<(usize, f64)>,
    sources: Vec<(&'r SourceLocation, f64)>,
    costs: Vec<(Cost, f64)>,
}

impl<'r> FlameNode<'r> {
    fn new(kind: FlameNodeKind, name: Cow<'r, str>) -> Self {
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
    pub fn root(profile: &RunLedger, readings: &ClassifiedStacks<'r>) -> Self {
        let mut root = Self::new(FlameNodeKind::Function, "".into());
        root.seconds = profile.active();
        for entry in profile.entries.iter().filter(|entry| !entry.cost.is_set_aside()) {
            let mut node = &mut root;
            for step in
                entry.stack.map(|stack| steps(stack, readings)).unwrap_or_default().into_iter().take(DEPTH_LIMIT)
            {
                let known = node.children.iter().position(|child| child.kind == step.kind && child.name == step.name);
                let index = known.unwrap_or_else(|| {
                    node.children.push(Self::new(step.kind, step.name));
                    node.children.len() - 1
                });
                node = &mut node.children[index];
                node.seconds += entry.seconds;
                tally(&mut node.frames, step.frames, entry.seconds);
                tally(&mut node.costs, entry.cost, entry.seconds);
                step.source.into_iter().for_each(|source| tally(&mut node.sources, source, entry.seconds));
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
            Some(&(frames, _)) if matches!(self.kind, FlameNodeKind::Fold | FlameNodeKind::Passage) && frames > 1 => {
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

fn steps<'r>(stack: StackId, readings: &ClassifiedStacks<'r>) -> Vec<FlameStep<'r>> {
    let (calls, reading) = (readings.calls(stack), readings.get(stack));
    let step = |kind, name: Cow<'r, str>, source| FlameStep { kind, name, frames: 1, source };
    let cut = cut_mark(readings.recording.stacks[stack.index()].end);
    let mut steps: Vec<_> = cut.map(|mark| step(FlameNodeKind::Function, mark.into(), None)).into_iter().collect();
    let mut is_in_cuda = false;
    for group in without_runtime_start(&calls).chunk_by(|a, b| a.owner == b.owner && a.module_name() == b.module_name())
    {
        let (first, last) = (group[0], group[group.len() - 1]);
        let is_innermost = std::ptr::eq(&group[group.len() - 1], &calls[calls.len() - 1]);
        if first.owner.is_cuda() && !std::mem::replace(&mut is_in_cuda, true) {
            let kernel = reading.kernel.filter(|_| reading.path == CudaPath::Launch && reading.operator.is_none());
            let launch = kernel.map(|kernel| format!("launch {kernel}").into());
            let caller = steps.last().and_then(|caller| caller.source);
            steps.extend(launch.or(reading.api.map(Cow::from)).map(|name| step(FlameNodeKind::Api, name, caller)));
        }
        match first.owner {
            CodeOwner::Stub => {}
            // The static runtime is part of the call that was just named.
            CodeOwner::Driver if !first.module_name().starts_with("lib") => {}
            CodeOwner::Driver | CodeOwner::Backend => steps
                .push(FlameStep { frames: group.len(), ..step(FlameNodeKind::Fold, first.module_name().into(), None) }),
            CodeOwner::System if is_in_cuda && !is_innermost && first.symbol() != Some("dlopen") => {}
            CodeOwner::Allocator => steps.push(step(FlameNodeKind::Library, first.name(), None)),
            CodeOwner::System if steps.last().is_some_and(|step| step.kind == FlameNodeKind::Library) => {
                // Inside the heap, the innermost function that was not inlined.
                steps.extend(
                    last.frame
                        .naming
                        .functions
                        .first()
                        .map(|function| step(FlameNodeKind::Library, function.name.as_str().into(), None)),
                );
            }
            CodeOwner::System => steps.push(step(FlameNodeKind::Library, first.name(), None)),
            CodeOwner::User if let Some(framework) = first.framework => add_framework(&mut steps, framework, group),
            CodeOwner::User if first.is_installed_python() && !is_innermost => {}
            CodeOwner::User => add_functions(&mut steps, group),
        }
        if first.owner == CodeOwner::Allocator && last.symbol() != first.symbol() && is_innermost {
            steps.extend(last.symbol().map(|name| step(FlameNodeKind::Library, name.into(), None)));
        }
    }
    drop_passages(&mut steps);
    steps.dedup_by(|inner, outer| inner.kind == outer.kind && inner.name == outer.name);
    steps
}

/// Of a framework's frames only those are kept that say what it was asked for.
fn add_framework<'r>(steps: &mut Vec<FlameStep<'r>>, framework: Framework, calls: &[FunctionCall<'r>]) {
    let is_asked = steps
        .iter()
        .rev()
        .take_while(|step| step.name != Framework::Python.name())
        .any(|step| step.kind == FlameNodeKind::Api);
    let request = match framework {
        Framework::Python => None,
        Framework::PyTorch => {
            calls.iter().find_map(FunctionCall::operator).map(|operator| operator_label(operator).into())
        }
        Framework::Mpi => calls[0].symbol().filter(|name| name.contains("MPI_")).map(Cow::from),
    };
    steps.extend(request.filter(|_| !is_asked).map(|name| FlameStep {
        kind: FlameNodeKind::Api,
        name,
        frames: 1,
        source: None,
    }));
    steps.push(FlameStep {
        kind: FlameNodeKind::Passage,
        name: framework.name().into(),
        frames: calls.len(),
        source: None,
    });
}

/// A framework shows only where the time ends in it, or in libc below it.
fn drop_passages(steps: &mut Vec<FlameStep>) {
    let last = steps.iter().rposition(|step| step.kind != FlameNodeKind::Library);
    let mut indexes = 0..;
    steps.retain(|step| indexes.next() == last || step.kind != FlameNodeKind::Passage);
}

/// Nameless frames are folded, but for the innermost, which says where the time is.
fn add_functions<'r>(steps: &mut Vec<FlameStep<'r>>, calls: &[FunctionCall<'r>]) {
    for run in calls.chunk_by(|a, b| a.function.is_none() && b.function.is_none()) {
        let [outer @ .., last] = run else { continue };
        if !outer.is_empty() {
            steps.push(FlameStep {
                kind: FlameNodeKind::Fold,
                name: last.module_name().into(),
                frames: outer.len(),
                source: None,
            });
        }
        steps.push(FlameStep { kind: FlameNodeKind::Function, name: last.name(), frames: 1, source: last.source() });
    }
}

/// Every stack begins with the same few frames of the C runtime.
fn without_runtime_start<'a, 'r>(calls: &'a [FunctionCall<'r>]) -> &'a [FunctionCall<'r>] {
    if let Some(main) = calls.iter().take(6).position(|call| call.symbol() == Some("main")) {
        return &calls[main..];
    }
    let is_start = |(index, call): &(usize, &FunctionCall)| {
        call.owner == CodeOwner::System
            || (*index == 0 && calls.get(1).is_some_and(|next| next.symbol() == Some("__libc_start_main")))
    };
    let skipped = calls.iter().enumerate().take_while(is_start).count();
    if skipped < calls.len() { &calls[skipped..] } else { calls }
}
