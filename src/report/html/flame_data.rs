//! The data that flame.js draws: one tree, and weights on it for each run, thread and finding.

use crate::analysis::Analysis;
use crate::analysis::diagnose::Finding;
use crate::analysis::ledger::RunLedger;
use crate::analysis::stacks::ClassifiedStacks;
use crate::report::call_tree::{CallTree, SecondsByNode};
use crate::report::escape::{json_for_script_element, printable};
use crate::report::words;
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::io::Write;

/// Data of up to this many bytes is not compressed, so that its owner can search what they are about to share.
const PLAIN_LIMIT: usize = 1_000_000;
/// With compressed data of this many bytes, the whole page is under 5 MB.
const PACKED_LIMIT: usize = 4_400_000;
const THREAD_LIMIT: usize = 24;

#[derive(Default)]
pub struct EmbeddedFlameData {
    pub text: String,
    /// Whether the text is gzipped and in base 64.
    pub is_packed: bool,
    pub remark: Option<String>,
}

struct FlameGraphRun {
    name: String,
    weights: SecondsByNode,
    threads: Vec<(String, SecondsByNode)>,
}

pub struct FlameGraphData<'r> {
    tree: CallTree<'r>,
    runs: Vec<FlameGraphRun>,
    findings: Vec<SecondsByNode>,
    /// The run that is shown first, and the one that the findings are in.
    pub first: usize,
    pub explained: usize,
    /// The factor that scales the first run to the work of the second. Without it, the page offers no difference.
    pub scale: Option<f64>,
}

impl<'r> FlameGraphData<'r> {
    pub fn new(tree: CallTree<'r>) -> Self {
        Self { tree, runs: Vec::new(), findings: Vec::new(), first: 0, explained: 0, scale: None }
    }

    pub fn add_run(&mut self, name: &str, analysis: &Analysis<'r>, ledger: &RunLedger<'r>) {
        let weights = self.tree.add_entries(ledger.sampled_entries(), &analysis.stacks);
        let threads = analysis.thread_ledgers(ledger.id, THREAD_LIMIT).into_iter().map(|of_thread| {
            let (thread, whose) = (of_thread.thread, if of_thread.is_programs { "" } else { ", the debugger's" });
            let weights = self.tree.add_entries(of_thread.ledger.sampled_entries(), &analysis.stacks);
            (format!("{} ({}{whose})", printable(&thread.name), thread.tid), weights)
        });
        let threads = threads.filter(|(_, weights)| !weights.is_empty()).collect();
        self.runs.push(FlameGraphRun { name: name.into(), weights, threads });
    }

    /// Returns whether the finding has frames. One about the debugger's start has none.
    pub fn add_finding(&mut self, finding: &Finding, stacks: &ClassifiedStacks<'r>) -> bool {
        let weights = self.tree.add_entries(finding.entries.iter().filter(|entry| !entry.cost.is_set_aside()), stacks);
        let has_frames = !weights.is_empty();
        self.findings.push(weights);
        has_frames
    }

    /// If the tree is too large for a page, its lightest frames are dropped and their time goes to their callers.
    pub fn embed(&self) -> Result<EmbeddedFlameData> {
        let all = self
            .runs
            .iter()
            .flat_map(|run| [&run.weights].into_iter().chain(run.threads.iter().map(|(_, weights)| weights)));
        let mut heaviest = vec![0.0; self.tree.nodes.len()];
        all.for_each(|weights| {
            heaviest.iter_mut().zip(self.tree.totals(weights)).for_each(|(most, total)| *most = total.max(*most))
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
        let (mut numbers, mut label_numbers) = (vec![0; is_kept.len()], vec![None; self.tree.labels.len()]);
        let (mut steps_up, mut label_of, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        for (index, node) in self.tree.nodes.iter().enumerate() {
            numbers[index] = if is_kept[index] { label_of.len() } else { numbers[node.parent] };
            if is_kept[index] {
                steps_up.push(numbers[index] - numbers[node.parent]);
                label_of.push(*label_numbers[node.label].get_or_insert_with(|| {
                    let label = &self.tree.labels[node.label];
                    let fields = [json!(label.name), json!(label.module), json!(label.colour)].into_iter();
                    labels.push(fields.chain(label.full_name.as_deref().map(Value::from)).collect::<Value>());
                    labels.len() - 1
                }));
            }
        }
        // Weights are written as pairs: the distance from the previous node, and the microseconds.
        let flat = |weights: &SecondsByNode| {
            let mut by_node = std::collections::BTreeMap::<usize, f64>::new();
            weights.iter().for_each(|&(node, seconds)| *by_node.entry(numbers[node]).or_default() += seconds);
            let mut last = 0;
            let pair = |(node, seconds): (usize, f64)| {
                [node - std::mem::replace(&mut last, node), (seconds * 1e6).round() as usize]
            };
            by_node.into_iter().flat_map(pair).collect::<Vec<_>>()
        };
        let run = |run: &FlameGraphRun| {
            let threads = run.threads.iter().map(|(name, weights)| json!({"name": name, "weights": flat(weights)}));
            json!({"name": run.name, "weights": flat(&run.weights), "threads": threads.collect::<Value>()})
        };
        json!({
            "labels": labels,
            "callees": as_callees(&label_of, &steps_up),
            "stepsUp": steps_up,
            "runs": self.runs.iter().map(run).collect::<Value>(),
            "findings": self.findings.iter().map(flat).collect::<Value>(),
            "first": self.first,
            "explained": self.explained,
            "scale": self.scale,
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
