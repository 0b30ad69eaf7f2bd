//! Merges whole stacks into a tree for the flame graphs. Several ledgers can share one tree, each with its own seconds.

use super::display_frames::{DisplayFrame, DisplayedCall, SummaryFrameKind, display_frames};
use super::escape::shortened;
use super::phrases::{NO_STACK, cost_label};
use crate::analysis::Analysis;
use crate::analysis::compare::{FunctionKey, FunctionMatcher};
use crate::analysis::gpu_frames::GpuFrame;
use crate::analysis::ledger::{Cost, LedgerEntry, LedgerEntryKey};
use crate::analysis::stacks::{ClassifiedStacks, CodeCategory, FunctionOnStack, RuntimeFramework, operator_label};
use crate::recording::{SourceLocation, StackId};
use crate::text::printable;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;
use std::borrow::Cow;

const LONGEST_NAME: usize = 400;
const LONGEST_FULL_NAME: usize = 2000;

/// What a frame is coloured by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FrameColourCategory {
    User,
    Library,
    System,
    Allocator,
    /// A launch stub, or a CUDA call by its public name.
    Api,
    Driver,
    Backend,
    /// The kernel that the host waits for.
    Gpu,
    /// Not a frame, but a label for a thread's state or for missing frames.
    Mark,
}

pub struct FrameLabel<'r> {
    pub name: String,
    /// `None` if `name` is not shortened.
    pub full_name: Option<String>,
    /// A diff of two programs has both of their names here if both have the function.
    modules: Vec<&'r str>,
    pub colour: FrameColourCategory,
}

impl FrameLabel<'_> {
    pub fn module(&self) -> String {
        printable(&shortened(&self.modules.join(" → "), LONGEST_NAME))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallTreeNode {
    pub parent: usize,
    pub label: usize,
    /// An index into [`CallTree::tags`]. Calls from different lines of a function are different nodes if the tree has tags.
    pub tag: usize,
}

/// The names under which a report shows a call, beside those of its function.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct CallTag<'r> {
    pub source: Option<Cow<'r, SourceLocation>>,
    /// Its name as a PyTorch operator, and its names in the flame summary.
    pub names: Vec<String>,
}

pub type FxIndexSet<T> = IndexSet<T, FxBuildHasher>;

/// The index of a node, and the seconds of the stacks that end there.
pub type SecondsByNode = Vec<(usize, f64)>;

pub struct CallTree<'r> {
    /// The root is the first, and a parent comes before its children.
    pub nodes: FxIndexSet<CallTreeNode>,
    pub labels: IndexMap<(FunctionKey<'r>, FrameColourCategory), FrameLabel<'r>, FxBuildHasher>,
    /// The first is empty.
    pub tags: FxIndexSet<CallTag<'r>>,
    /// A tree that nobody searches needs no tags.
    has_tags: bool,
    leaves_by_stack: FxHashMap<[Option<StackId>; 2], usize>,
    matcher: FunctionMatcher<'r>,
}

impl<'r> CallTree<'r> {
    pub fn new(matcher: FunctionMatcher<'r>) -> Self {
        let mut tree = Self {
            nodes: FxIndexSet::from_iter([CallTreeNode { parent: 0, label: 0, tag: 0 }]),
            labels: IndexMap::default(),
            tags: FxIndexSet::from_iter([CallTag::default()]),
            has_tags: false,
            leaves_by_stack: FxHashMap::default(),
            matcher,
        };
        tree.label(FunctionKey { name: "all".into(), module: "" }, FrameColourCategory::Mark);
        tree
    }

    pub fn with_tags(self) -> Self {
        Self { has_tags: true, ..self }
    }

    /// This must be called before the stacks of another recording are added.
    pub fn forget_stack_ids(&mut self) {
        self.leaves_by_stack.clear();
    }

    /// Adds stacks with their costs and seconds. A wait for a kernel gets one more node for that kernel, and other time off the
    /// CPU one that says why.
    pub fn add_times(
        &mut self,
        times: impl Iterator<Item = (LedgerEntryKey, f64)>,
        analysis: &Analysis<'r>,
    ) -> SecondsByNode {
        let mut weights = FxHashMap::<usize, f64>::default();
        for (key @ LedgerEntryKey { cost, stack, requested_by, .. }, seconds) in times {
            let known = self.leaves_by_stack.get(&[stack, requested_by]).copied();
            let leaf = known.unwrap_or_else(|| self.insert(stack, requested_by, &analysis.stacks));
            self.leaves_by_stack.insert([stack, requested_by], leaf);
            let is_off_cpu = matches!(cost, Cost::Observer | Cost::Stopped | Cost::Queued | Cost::Blocked);
            for (gpu_frame, share) in analysis.gpu_frames.divide(&key) {
                let node = match gpu_frame {
                    Some(frame) => self.add_gpu_frame(leaf, frame),
                    None if is_off_cpu => self.mark(leaf, format!("[{}]", cost_label(cost))),
                    None => leaf,
                };
                *weights.entry(node).or_default() += seconds * share;
            }
        }
        let mut weights: SecondsByNode = weights.into_iter().collect();
        weights.sort_unstable_by_key(|&(node, _)| node);
        weights
    }

    pub fn add_entries<'e>(
        &mut self,
        entries: impl Iterator<Item = &'e LedgerEntry>,
        analysis: &Analysis<'r>,
    ) -> SecondsByNode {
        self.add_times(entries.map(|entry| (entry.key(), entry.seconds)), analysis)
    }

    /// The seconds of each node, including its callees.
    pub fn totals(&self, weights: &SecondsByNode) -> Vec<f64> {
        let mut totals = vec![0.0; self.nodes.len()];
        weights.iter().for_each(|&(node, seconds)| totals[node] += seconds);
        (1..totals.len()).rev().for_each(|node| totals[self.nodes[node].parent] += totals[node]);
        totals
    }

    fn insert(
        &mut self,
        stack: Option<StackId>,
        requested_by: Option<StackId>,
        stacks: &ClassifiedStacks<'r>,
    ) -> usize {
        let Some(stack) = stack else { return self.mark(0, NO_STACK.into()) };
        // A thread that works for a call of the user's is found by that call's name and place.
        let mut names_of_request: Vec<_> = requested_by.map_or_else(Vec::new, |requester| {
            let class = stacks.get(requester);
            class.library_call.iter().cloned().chain(class.site.iter().map(ToString::to_string)).collect()
        });
        let mut node = 0;
        for frame in display_frames(stack, stacks) {
            node = match frame {
                DisplayFrame::Cut(mark) => self.mark(node, mark.into()),
                DisplayFrame::Interpreter => {
                    let key = FunctionKey { name: RuntimeFramework::Python.name().into(), module: "" };
                    self.child(node, key, FrameColourCategory::System, 0)
                }
                DisplayFrame::Call(call) => self.add_call(node, &call, std::mem::take(&mut names_of_request)),
            };
        }
        node
    }

    fn tag(&mut self, tag: CallTag<'r>) -> usize {
        if self.has_tags { self.tags.insert_full(tag).0 } else { 0 }
    }

    /// A call that launches a kernel is named by it, and a template by its short name.
    fn add_call(&mut self, parent: usize, shown: &DisplayedCall<'_, 'r>, mut names: Vec<String>) -> usize {
        let DisplayedCall { call, kernel, in_summary } = shown;
        let as_calls = in_summary.iter().filter(|frame| frame.kind == SummaryFrameKind::Call);
        names.extend(as_calls.map(|frame| frame.name.to_string()));
        names.extend(call.operator().map(operator_label));
        let tag = self.tag(CallTag { source: call.source().map(Cow::Borrowed), names });
        let mut key = self.matcher.key(call);
        if let Some(kernel) = kernel {
            key.name = format!("launch {}", kernel.full).into();
        }
        let known_labels = self.labels.len();
        let node = self.child(parent, key.clone(), colour_of(call), tag);
        let label = &mut self.labels[self.nodes[node].label];
        if self.nodes[node].label == known_labels {
            let short = match kernel {
                Some(kernel) => format!("launch {}", kernel.short).into(),
                None if call.symbol().is_some() => call.short_name(),
                None => key.name.clone(),
            };
            if short != key.name {
                label.name = printable(&shortened(&short, LONGEST_NAME));
                label.full_name = Some(printable(&shortened(&key.name, LONGEST_FULL_NAME)));
            }
        }
        if !label.modules.contains(&call.module_name()) {
            label.modules.push(call.module_name());
        }
        node
    }

    fn add_gpu_frame(&mut self, parent: usize, frame: &GpuFrame) -> usize {
        let tag = self.tag(CallTag { source: frame.source.clone().map(Cow::Owned), names: Vec::new() });
        self.child(parent, FunctionKey { name: frame.name().into(), module: "" }, FrameColourCategory::Gpu, tag)
    }

    fn mark(&mut self, parent: usize, text: String) -> usize {
        self.child(parent, FunctionKey { name: text.into(), module: "" }, FrameColourCategory::Mark, 0)
    }

    fn label(&mut self, key: FunctionKey<'r>, colour: FrameColourCategory) -> usize {
        let entry = self.labels.entry((key, colour));
        let index = entry.index();
        entry.or_insert_with_key(|(key, _)| {
            let name = printable(&shortened(&key.name, LONGEST_NAME));
            FrameLabel { name, full_name: None, modules: Vec::new(), colour }
        });
        index
    }

    fn child(&mut self, parent: usize, key: FunctionKey<'r>, colour: FrameColourCategory, tag: usize) -> usize {
        let node = CallTreeNode { parent, label: self.label(key, colour), tag };
        self.nodes.insert_full(node).0
    }
}

fn colour_of(call: &FunctionOnStack) -> FrameColourCategory {
    match call.owner {
        CodeCategory::User => FrameColourCategory::User,
        CodeCategory::Library => FrameColourCategory::Library,
        CodeCategory::System => FrameColourCategory::System,
        CodeCategory::Allocator => FrameColourCategory::Allocator,
        CodeCategory::Stub => FrameColourCategory::Api,
        CodeCategory::Driver if call.has_api_form() => FrameColourCategory::Api,
        CodeCategory::Driver => FrameColourCategory::Driver,
        CodeCategory::Backend => FrameColourCategory::Backend,
    }
}
