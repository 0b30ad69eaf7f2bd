//! Merges whole stacks into a tree for the flame graphs. Several ledgers can share one tree, each with its own seconds.

use super::escape::shortened;
use super::phrases::{NO_STACK, cost_label, cut_mark};
use crate::analysis::compare::{FunctionKey, FunctionMatcher};
use crate::analysis::ledger::{Cost, LedgerEntry, SliceEntryKey};
use crate::analysis::stacks::{
    ClassifiedStacks, CodeCategory, FunctionOnStack, InterpreterOrOtherCalls, KernelName, RuntimeFramework,
    fold_interpreter_frames, operator_label,
};
use crate::recording::{SourceLocation, StackId};
use crate::text::printable;
use rustc_hash::FxHashMap;
use serde::Serialize;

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
    /// Not a frame, but a label for a thread's state or for missing frames.
    Mark,
}

pub struct FrameLabel {
    pub name: String,
    /// `None` if `name` is not shortened.
    pub full_name: Option<String>,
    pub module: String,
    pub colour: FrameColourCategory,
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
    pub source: Option<&'r SourceLocation>,
    /// Its name as a PyTorch operator, and as the call from the user's code into a library.
    pub names: Vec<String>,
}

/// The index of a node, and the seconds of the stacks that end there.
pub type SecondsByNode = Vec<(usize, f64)>;

pub struct CallTree<'r> {
    /// The root is the first, and a parent comes before its children.
    pub nodes: Vec<CallTreeNode>,
    pub labels: Vec<FrameLabel>,
    /// The first is empty.
    pub tags: Vec<CallTag<'r>>,
    /// `None` for a tree that nobody searches.
    tag_ids: Option<FxHashMap<CallTag<'r>, usize>>,
    leaves_by_stack: FxHashMap<[Option<StackId>; 2], usize>,
    matcher: FunctionMatcher<'r>,
    node_ids: FxHashMap<CallTreeNode, usize>,
    label_ids: FxHashMap<(FunctionKey<'r>, FrameColourCategory), usize>,
}

impl<'r> CallTree<'r> {
    pub fn new(matcher: FunctionMatcher<'r>) -> Self {
        let (labels, leaves_by_stack, node_ids, label_ids) = Default::default();
        let (nodes, tags) = (vec![CallTreeNode { parent: 0, label: 0, tag: 0 }], vec![CallTag::default()]);
        let mut tree = Self { nodes, labels, tags, tag_ids: None, leaves_by_stack, matcher, node_ids, label_ids };
        tree.label(FunctionKey { name: "all".into(), module: "" }, FrameColourCategory::Mark);
        tree
    }

    pub fn with_tags(self) -> Self {
        Self { tag_ids: Some([(CallTag::default(), 0)].into_iter().collect()), ..self }
    }

    /// This must be called before the stacks of another recording are added.
    pub fn forget_stack_ids(&mut self) {
        self.leaves_by_stack.clear();
    }

    /// Adds stacks with their costs and seconds. Time off the CPU gets one more node, which says why.
    pub fn add_times(
        &mut self,
        times: impl Iterator<Item = (SliceEntryKey, f64)>,
        stacks: &ClassifiedStacks<'r>,
    ) -> SecondsByNode {
        let mut weights = FxHashMap::<usize, f64>::default();
        for (SliceEntryKey { cost, stack, requested_by, .. }, seconds) in times {
            let known = self.leaves_by_stack.get(&[stack, requested_by]).copied();
            let leaf = known.unwrap_or_else(|| self.insert(stack, requested_by, stacks));
            self.leaves_by_stack.insert([stack, requested_by], leaf);
            let is_off_cpu = matches!(cost, Cost::Observer | Cost::Stopped | Cost::Queued | Cost::Blocked);
            let node = if is_off_cpu { self.mark(leaf, format!("[{}]", cost_label(cost))) } else { leaf };
            *weights.entry(node).or_default() += seconds;
        }
        let mut weights: SecondsByNode = weights.into_iter().collect();
        weights.sort_unstable_by_key(|&(node, _)| node);
        weights
    }

    pub fn add_entries<'e>(
        &mut self,
        entries: impl Iterator<Item = &'e LedgerEntry>,
        stacks: &ClassifiedStacks<'r>,
    ) -> SecondsByNode {
        let time = |&LedgerEntry { path, cost, stack, requested_by, seconds, .. }| {
            (SliceEntryKey { path, cost, stack, requested_by }, seconds)
        };
        self.add_times(entries.map(time), stacks)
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
        let mut node = cut_mark(stacks.get(stack).end).map_or(0, |cut| self.mark(0, cut.into()));
        let (calls, mut kernel) =
            (stacks.calls(stack), stacks.get(stack).kernel.map(|kernel| stacks.kernel_name(kernel)));
        // The library call is the first call below the last of the user's own.
        let mut own_left = calls.iter().take_while(|call| !call.owner.is_cuda()).filter(|call| call.is_own()).count();
        // A thread that works for a call of the user's is found by that call's place.
        let class = stacks.get(requested_by.unwrap_or(stack));
        let place = class.site.iter().filter(|_| requested_by.is_some()).map(ToString::to_string);
        let mut library_call = Some(class.library_call.iter().cloned().chain(place).collect());
        for segment in fold_interpreter_frames(&calls) {
            match segment {
                InterpreterOrOtherCalls::Interpreter { calls_python_function: true, .. } => {}
                InterpreterOrOtherCalls::Interpreter { .. } => {
                    let key = FunctionKey { name: RuntimeFramework::Python.name().into(), module: "" };
                    node = self.child(node, key, FrameColourCategory::System, 0);
                }
                InterpreterOrOtherCalls::Other(calls) => {
                    for call in calls {
                        // The stub and the driver below it can both name the kernel.
                        let named = call.kernel().and_then(|_| kernel.take());
                        let tag = self.tag(call, library_call.take_if(|_| own_left == 0));
                        own_left = own_left.saturating_sub(usize::from(call.is_own()));
                        node = self.add_call(node, call, named, tag);
                    }
                }
            }
        }
        node
    }

    fn tag(&mut self, call: &FunctionOnStack<'r>, library_call: Option<Vec<String>>) -> usize {
        let Some(ids) = &mut self.tag_ids else { return 0 };
        let names = call.operator().map(operator_label).into_iter().chain(library_call.into_iter().flatten()).collect();
        *ids.entry(CallTag { source: call.source(), names }).or_insert_with_key(|tag| {
            self.tags.push(tag.clone());
            self.tags.len() - 1
        })
    }

    /// A call that launches `kernel` is named by it, and a template by its short name.
    fn add_call(
        &mut self,
        parent: usize,
        call: &FunctionOnStack<'r>,
        kernel: Option<&KernelName>,
        tag: usize,
    ) -> usize {
        let mut key = self.matcher.key(call);
        kernel.into_iter().for_each(|kernel| key.name = format!("launch {}", kernel.full).into());
        let known_labels = self.labels.len();
        let node = self.child(parent, key.clone(), colour_of(call), tag);
        if let Some(label) = self.labels.get_mut(known_labels).filter(|_| call.symbol().is_some()) {
            let short = kernel.map_or_else(|| call.short_name(), |kernel| format!("launch {}", kernel.short).into());
            if short != key.name {
                label.name = printable(&shortened(&short, LONGEST_NAME));
                label.full_name = Some(printable(&shortened(&key.name, LONGEST_FULL_NAME)));
            }
        }
        node
    }

    fn mark(&mut self, parent: usize, text: String) -> usize {
        self.child(parent, FunctionKey { name: text.into(), module: "" }, FrameColourCategory::Mark, 0)
    }

    fn label(&mut self, key: FunctionKey<'r>, colour: FrameColourCategory) -> usize {
        *self.label_ids.entry((key, colour)).or_insert_with_key(|(key, _)| {
            let [name, module] = [&key.name, key.module].map(|text| printable(&shortened(text, LONGEST_NAME)));
            self.labels.push(FrameLabel { name, full_name: None, module, colour });
            self.labels.len() - 1
        })
    }

    fn child(&mut self, parent: usize, key: FunctionKey<'r>, colour: FrameColourCategory, tag: usize) -> usize {
        let node = CallTreeNode { parent, label: self.label(key, colour), tag };
        *self.node_ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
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
