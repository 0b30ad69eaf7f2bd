//! The data that the page's script draws: one tree, and weights on it for each run, thread and finding. `script/data.d.mts`
//! describes it.

use crate::analysis::diagnose::Finding;
use crate::analysis::ledger::{Cost, CostTimeline, RunLedger};
use crate::analysis::over_time::RunOverTime;
use crate::analysis::stacks::ClassifiedStacks;
use crate::report::call_tree::{CallTag, CallTree, FrameLabel, SecondsByNode};
use crate::report::escape::json_for_script_element;
use crate::report::{phrases, words};
use crate::text::printable;
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;

/// Data of up to this many bytes is not compressed, so that its owner can search what they are about to share.
const PLAIN_LIMIT: usize = 1_000_000;
/// With compressed data of this many bytes, the whole page is under 5 MB.
const PACKED_LIMIT: usize = 4_400_000;

#[derive(Default)]
pub struct EmbeddedFlameData {
    pub text: String,
    /// Whether the text is gzipped and in base 64.
    pub is_packed: bool,
    pub remark: Option<String>,
}

struct FlameGraphRun {
    name: String,
    start: f64,
    slice_length: f64,
    slices: Vec<SecondsByNode>,
    threads: Vec<(String, Vec<SecondsByNode>)>,
    /// For each row of the ledger, its seconds in each slice.
    rows: BTreeMap<String, Vec<f64>>,
}

struct FlameGraphFinding {
    weights: SecondsByNode,
    /// Sentences that say how the weights differ from the time of the finding's samples.
    remark: String,
}

pub struct FlameGraphData<'r> {
    tree: CallTree<'r>,
    runs: Vec<FlameGraphRun>,
    findings: Vec<FlameGraphFinding>,
    /// The run that is shown first, and the one that the findings are in.
    pub first: usize,
    pub explained: usize,
    /// The factor that scales the first run to the work of the second. Without it, the page offers no difference.
    pub scale: Option<f64>,
}

impl<'r> FlameGraphData<'r> {
    pub fn new(tree: CallTree<'r>) -> Self {
        Self { tree: tree.with_tags(), runs: Vec::new(), findings: Vec::new(), first: 0, explained: 0, scale: None }
    }

    /// A finding must be added right after a run of its own recording.
    pub fn add_run(&mut self, name: &str, ledger: &RunLedger, run: &RunOverTime, stacks: &ClassifiedStacks<'r>) {
        self.tree.forget_stack_ids();
        let slices = self.add_slices(&run.timeline, stacks);
        let threads = run.threads.iter().map(|of_thread| {
            let (thread, whose) = (of_thread.thread, if of_thread.is_programs { "" } else { ", the debugger's" });
            let name =
                format!("{}: {} busy ({}{whose})", printable(&thread.name), words::seconds(of_thread.busy), thread.tid);
            (name, self.add_slices(&of_thread.timeline, stacks))
        });
        let threads = threads.filter(|(_, slices)| slices.iter().any(|weights| !weights.is_empty())).collect();
        let mut rows = BTreeMap::<_, Vec<f64>>::new();
        for (index, entries) in run.timeline.entries_by_slice.iter().enumerate() {
            for (key, seconds) in entries {
                let label = phrases::row_label(key.path, key.cost, ledger.debugger);
                rows.entry(label).or_insert_with(|| vec![0.0; slices.len()])[index] += seconds;
            }
        }
        let (start, slice_length) = (run.timeline.stretch.start, run.timeline.slice_length());
        self.runs.push(FlameGraphRun { name: name.into(), start, slice_length, slices, threads, rows });
    }

    fn add_slices(&mut self, timeline: &CostTimeline, stacks: &ClassifiedStacks<'r>) -> Vec<SecondsByNode> {
        let slices = timeline.entries_by_slice.iter().map(|entries| {
            let mut entries: Vec<_> = entries.iter().filter(|(key, _)| has_frames(key.cost)).collect();
            entries.sort_unstable_by_key(|(key, _)| **key);
            self.tree.add_times(entries.into_iter().map(|(key, &seconds)| (*key, seconds)), stacks)
        });
        slices.collect()
    }

    /// The weights are the finding's time in the debugged run. Returns whether the finding has frames; one about the debugger's
    /// start has none.
    pub fn add_finding(&mut self, finding: &Finding, stacks: &ClassifiedStacks<'r>) -> bool {
        const UNNOTICED: f64 = 0.005;
        let mut weights = self.tree.add_entries(finding.entries.iter().filter(|entry| has_frames(entry.cost)), stacks);
        let in_frames: f64 = weights.iter().map(|(_, seconds)| seconds).sum();
        let without_frames = (finding.seconds - in_frames).max(0.0);
        let in_graph = in_frames + without_frames;
        let mut remark = String::new();
        if in_graph - phrases::shown_seconds(finding) > UNNOTICED {
            let [all, alone] = [in_graph, in_graph - phrases::shown_seconds(finding)].map(words::seconds);
            remark += &format!(" The graph shows {all}, of which the run alone spends {alone} too.");
        }
        if without_frames > UNNOTICED {
            remark += &format!(" {} has no stack, and counts only in \"all\".", words::seconds(without_frames));
        }
        weights.insert(0, (0, without_frames));
        self.findings.push(FlameGraphFinding { weights, remark });
        in_frames > 0.0
    }

    /// If the tree is too large for a page, its lightest frames are dropped and their time goes to their callers.
    pub fn embed(&self) -> Result<EmbeddedFlameData> {
        let all = self
            .runs
            .iter()
            .flat_map(|run| [&run.slices].into_iter().chain(run.threads.iter().map(|(_, slices)| slices)));
        let mut heaviest = vec![0.0; self.tree.nodes.len()];
        all.for_each(|slices| {
            heaviest
                .iter_mut()
                .zip(self.tree.totals(&slices.concat()))
                .for_each(|(most, total)| *most = total.max(*most))
        });
        let mut order: Vec<_> = (0..heaviest.len()).collect();
        // A stable sort keeps a caller before a callee of the same weight.
        order.sort_by(|&a, &b| heaviest[b].total_cmp(&heaviest[a]));
        let mut kept = order.len();
        loop {
            let remark = order.get(kept).map(|&node| {
                format!(
                    "To keep this page small, frames of up to {} may be counted in their callers.",
                    words::short_time(heaviest[node])
                )
            });
            let text = json_for_script_element(&self.data(&order[..kept]))?;
            if text.len() <= PLAIN_LIMIT {
                return Ok(EmbeddedFlameData { text, is_packed: false, remark });
            }
            let mut gzip = GzEncoder::new(Vec::new(), Compression::new(4));
            gzip.write_all(text.as_bytes())?;
            let text = BASE64_STANDARD.encode(gzip.finish()?);
            if text.len() <= PACKED_LIMIT || kept == 1 {
                return Ok(EmbeddedFlameData { text, is_packed: true, remark });
            }
            kept = (kept * (PACKED_LIMIT / 10 * 9) / text.len()).max(1);
        }
    }

    fn data(&self, kept: &[usize]) -> Value {
        let mut is_kept = vec![false; self.tree.nodes.len()];
        kept.iter().for_each(|&node| is_kept[node] = true);
        // `numbers` has the new number of each old node, or that of the caller that takes its time.
        let (mut numbers, mut steps_up, mut label_of) = (vec![0; is_kept.len()], Vec::new(), Vec::new());
        let (mut functions, mut tags, mut labels) =
            (Renumbering::default(), Renumbering::default(), Renumbering::default());
        for (index, node) in self.tree.nodes.iter().enumerate() {
            numbers[index] = if is_kept[index] { label_of.len() } else { numbers[node.parent] };
            if is_kept[index] {
                steps_up.push(numbers[index] - numbers[node.parent]);
                label_of.push(labels.number([functions.number(node.label), tags.number(node.tag)]));
            }
        }
        let function = |label: &FrameLabel| {
            let fields = [json!(label.name), json!(label.module), json!(label.colour)].into_iter();
            fields.chain(label.full_name.as_deref().map(Value::from)).collect::<Value>()
        };
        let tag = |tag: &CallTag| {
            let source = tag.source.map(ToString::to_string).unwrap_or_default();
            [&source].into_iter().chain(&tag.names).map(|name| printable(name)).collect::<Value>()
        };
        // Weights are written as pairs: the distance from the previous node, and the microseconds.
        let flat = |weights: &SecondsByNode| {
            let mut by_node = BTreeMap::<usize, f64>::new();
            weights.iter().for_each(|&(node, seconds)| *by_node.entry(numbers[node]).or_default() += seconds);
            let mut last = 0;
            let pair = |(node, seconds): (usize, f64)| {
                [node - std::mem::replace(&mut last, node), (seconds * 1e6).round() as usize]
            };
            by_node.into_iter().flat_map(pair).collect::<Vec<_>>()
        };
        let sliced = |slices: &[SecondsByNode]| slices.iter().map(flat).collect::<Value>();
        let run = |run: &FlameGraphRun| {
            let threads = run.threads.iter().map(|(name, slices)| json!({"name": name, "slices": sliced(slices)}));
            let rounded = |all: &[f64]| all.iter().map(|seconds| (seconds * 1e6).round() / 1e6).collect::<Value>();
            let rows = run.rows.iter().map(|(label, seconds)| json!({"label": label, "seconds": rounded(seconds)}));
            json!({
                "name": run.name,
                "start": run.start,
                "sliceLength": run.slice_length,
                "slices": sliced(&run.slices),
                "threads": threads.collect::<Value>(),
                "rows": rows.collect::<Value>(),
            })
        };
        let finding =
            |finding: &FlameGraphFinding| json!({"weights": flat(&finding.weights), "remark": finding.remark});
        json!({
            "functions": functions.keys.iter().map(|&label| function(&self.tree.labels[label])).collect::<Value>(),
            "tags": tags.keys.iter().map(|&index| tag(&self.tree.tags[index])).collect::<Value>(),
            "labels": labels.keys.as_flattened(),
            "callees": as_callees(&label_of, &steps_up),
            "stepsUp": steps_up,
            "runs": self.runs.iter().map(run).collect::<Value>(),
            "findings": self.findings.iter().map(finding).collect::<Value>(),
            "first": self.first,
            "explained": self.explained,
            "scale": self.scale,
        })
    }
}

fn has_frames(cost: Cost) -> bool {
    !cost.is_set_aside() && cost != Cost::Unsampled
}

/// Numbers the keys that are in use, in the order in which they come.
#[derive(Default)]
struct Renumbering<K> {
    keys: Vec<K>,
    numbers: FxHashMap<K, usize>,
}

impl<K: Copy + Eq + std::hash::Hash> Renumbering<K> {
    fn number(&mut self, key: K) -> usize {
        *self.numbers.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }
}

/// Each node's label, as its place among the callees that its caller's label has had so far. A new callee is the
/// complement of its label. A function calls few others, so these numbers are small and pack well.
fn as_callees(label_of: &[usize], steps_up: &[usize]) -> Vec<i64> {
    let (mut counts, mut places) = (vec![0; label_of.len()], FxHashMap::default());
    let callee = |(node, (&label, steps)): (usize, (&usize, &usize))| {
        let caller = label_of[node - steps];
        places.get(&(caller, label)).copied().unwrap_or_else(|| {
            places.insert((caller, label), counts[caller]);
            counts[caller] += 1;
            !(label as i64)
        })
    };
    label_of.iter().zip(steps_up).enumerate().map(callee).collect()
}
