//! Merges whole stacks into a tree for the flame graphs. Several ledgers can share one tree, each with its own seconds.

use super::escape::{printable, shortened};
use super::phrases::{NO_STACK, cost_label, cut_mark};
use crate::analysis::compare::{FunctionKey, FunctionMatcher};
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::analysis::stacks::{
    ClassifiedStacks, CodeCategory, FunctionOnStack, InterpreterOrOtherCalls, KernelName, RuntimeFramework,
    fold_interpreter_frames,
};
use crate::recording::StackId;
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
}

/// The index of a node, and the seconds of the stacks that end there.
pub type SecondsByNode = Vec<(usize, f64)>;

pub struct CallTree<'r> {
    /// The root is the first, and a parent comes before its children.
    pub nodes: Vec<CallTreeNode>,
    pub labels: Vec<FrameLabel>,
    matcher: FunctionMatcher<'r>,
    node_ids: FxHashMap<CallTreeNode, usize>,
    label_ids: FxHashMap<(FunctionKey<'r>, FrameColourCategory), usize>,
}

impl<'r> CallTree<'r> {
    pub fn new(matcher: FunctionMatcher<'r>) -> Self {
        let (labels, node_ids, label_ids) = Default::default();
        let mut tree = Self { nodes: vec![CallTreeNode { parent: 0, label: 0 }], labels, matcher, node_ids, label_ids };
        tree.label(FunctionKey { name: "all".into(), module: "" }, FrameColourCategory::Mark);
        tree
    }

    /// Adds the entries' stacks to the tree. Time off the CPU gets one more node, which says why.
    pub fn add_entries<'e>(
        &mut self,
        entries: impl Iterator<Item = &'e LedgerEntry>,
        stacks: &ClassifiedStacks<'r>,
    ) -> SecondsByNode {
        let (mut leaves, mut weights) = (FxHashMap::default(), FxHashMap::<usize, f64>::default());
        for entry in entries {
            let leaf = *leaves.entry(entry.stack).or_insert_with(|| self.insert(entry.stack, stacks));
            let is_off_cpu = matches!(entry.cost, Cost::Observer | Cost::Stopped | Cost::Queued | Cost::Blocked);
            let node = if is_off_cpu { self.mark(leaf, format!("[{}]", cost_label(entry.cost))) } else { leaf };
            *weights.entry(node).or_default() += entry.seconds;
        }
        let mut weights: SecondsByNode = weights.into_iter().collect();
        weights.sort_unstable_by_key(|&(node, _)| node);
        weights
    }

    /// The seconds of each node, including its callees.
    pub fn totals(&self, weights: &SecondsByNode) -> Vec<f64> {
        let mut totals = vec![0.0; self.nodes.len()];
        weights.iter().for_each(|&(node, seconds)| totals[node] += seconds);
        (1..totals.len()).rev().for_each(|node| totals[self.nodes[node].parent] += totals[node]);
        totals
    }

    fn insert(&mut self, stack: Option<StackId>, stacks: &ClassifiedStacks<'r>) -> usize {
        let Some(stack) = stack else { return self.mark(0, NO_STACK.into()) };
        let mut node = cut_mark(stacks.get(stack).end).map_or(0, |cut| self.mark(0, cut.into()));
        let (calls, mut kernel) =
            (stacks.calls(stack), stacks.get(stack).kernel.map(|kernel| stacks.kernel_name(kernel)));
        for segment in fold_interpreter_frames(&calls) {
            match segment {
                InterpreterOrOtherCalls::Interpreter { calls_python_function: true, .. } => {}
                InterpreterOrOtherCalls::Interpreter { .. } => {
                    let key = FunctionKey { name: RuntimeFramework::Python.name().into(), module: "" };
                    node = self.child(node, key, FrameColourCategory::System);
                }
                InterpreterOrOtherCalls::Other(calls) => {
                    for call in calls {
                        // The stub and the driver below it can both name the kernel.
                        let named = call.kernel().and_then(|_| kernel.take());
                        node = self.add_call(node, call, named);
                    }
                }
            }
        }
        node
    }

    /// A call that launches `kernel` is named by it, and a template by its short name.
    fn add_call(&mut self, parent: usize, call: &FunctionOnStack<'r>, kernel: Option<&KernelName>) -> usize {
        let mut key = self.matcher.key(call);
        kernel.into_iter().for_each(|kernel| key.name = format!("launch {}", kernel.full).into());
        let known_labels = self.labels.len();
        let node = self.child(parent, key.clone(), colour_of(call));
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
        self.child(parent, FunctionKey { name: text.into(), module: "" }, FrameColourCategory::Mark)
    }

    fn label(&mut self, key: FunctionKey<'r>, colour: FrameColourCategory) -> usize {
        *self.label_ids.entry((key, colour)).or_insert_with_key(|(key, _)| {
            let [name, module] = [&key.name, key.module].map(|text| printable(&shortened(text, LONGEST_NAME)));
            self.labels.push(FrameLabel { name, full_name: None, module, colour });
            self.labels.len() - 1
        })
    }

    fn child(&mut self, parent: usize, key: FunctionKey<'r>, colour: FrameColourCategory) -> usize {
        let node = CallTreeNode { parent, label: self.label(key, colour) };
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
