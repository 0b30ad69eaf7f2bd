//! The data that the page's script draws: one tree, and weights on it for each run, thread and finding. `script/data.d.mts`
//! describes it.

use crate::analysis::Analysis;
use crate::analysis::diagnose::{Finding, PlaceOrigin};
use crate::analysis::gpu_frames::GpuFrame;
use crate::analysis::ledger::{Cost, CostTimeline, LedgerEntry, RunLedger, RunPart};
use crate::analysis::over_time::RunOverTime;
use crate::report::call_tree::{CallTag, CallTree, FrameLabel, FxIndexSet, SecondsByNode};
use crate::report::escape::json_for_script_element;
use crate::report::summary::{FindingSummary, PlaceRow};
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
    all_threads: SlicedTime,
    threads: Vec<(String, SlicedTime)>,
    /// `None` for a run that is not divided into its loop and the rest.
    in_loop: Option<SecondsByNode>,
}

struct SlicedTime {
    slices: Vec<SecondsByNode>,
    /// For each row of the ledger, its seconds in each slice.
    rows: BTreeMap<String, Vec<f64>>,
}

struct FlameGraphFinding {
    weights: SecondsByNode,
    /// Sentences that say how the weights differ from the time of the finding's samples.
    remark: String,
    rows: Vec<FlameGraphRow>,
}

struct FlameGraphRow {
    text: String,
    /// A search for a part of one of these finds the row.
    names: Vec<String>,
    /// Only for a row that no stack of the host shows. Its weights are then those of the waits for its kernels, if any.
    seconds: Option<f64>,
    weights: SecondsByNode,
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
    /// Whether a second is as wide in each run as in the longest. Otherwise each run fills the graph.
    pub has_one_scale: bool,
}

impl<'r> FlameGraphData<'r> {
    pub fn new(tree: CallTree<'r>) -> Self {
        Self {
            tree: tree.with_tags(),
            runs: Vec::new(),
            findings: Vec::new(),
            first: 0,
            explained: 0,
            scale: None,
            has_one_scale: false,
        }
    }

    /// A finding must be added right after a run of its own recording.
    pub fn add_run(&mut self, name: &str, ledger: &RunLedger, run: &RunOverTime, analysis: &Analysis<'r>) {
        self.tree.forget_stack_ids();
        let all_threads = self.add_slices(&run.timeline, ledger, analysis);
        let threads = run.threads.iter().map(|of_thread| {
            let (thread, whose) = (of_thread.thread, if of_thread.is_programs { "" } else { ", the debugger's" });
            let name =
                format!("{}: {} busy ({}{whose})", printable(&thread.name), words::seconds(of_thread.busy), thread.tid);
            (name, self.add_slices(&of_thread.timeline, ledger, analysis))
        });
        let threads = threads.filter(|(_, time)| time.slices.iter().any(|weights| !weights.is_empty())).collect();
        let in_loop = ledger.sampled_entries().filter(|entry| entry.part == RunPart::Loop);
        let in_loop = Some(self.tree.add_entries(in_loop, analysis)).filter(|weights| !weights.is_empty());
        let (start, slice_length) = (run.timeline.stretch.start, run.timeline.slice_length());
        self.runs.push(FlameGraphRun { name: name.into(), start, slice_length, all_threads, threads, in_loop });
    }

    fn add_slices(&mut self, timeline: &CostTimeline, ledger: &RunLedger, analysis: &Analysis<'r>) -> SlicedTime {
        let mut slices = Vec::new();
        let mut rows = BTreeMap::<_, Vec<f64>>::new();
        for (index, entries) in timeline.entries_by_slice.iter().enumerate() {
            let mut entries: Vec<_> = entries.iter().map(|(&key, &seconds)| (key, seconds)).collect();
            entries.sort_unstable_by_key(|&(key, _)| key);
            for (key, seconds) in &entries {
                let label = phrases::row_label(key.path, key.cost, ledger.debugger);
                rows.entry(label).or_insert_with(|| vec![0.0; timeline.entries_by_slice.len()])[index] += seconds;
            }
            slices.push(self.tree.add_times(entries.into_iter().filter(|(key, _)| has_frames(key.cost)), analysis));
        }
        SlicedTime { slices, rows }
    }

    /// The weights are the finding's time in the debugged run. Returns whether the finding has frames; one about the debugger's
    /// start has none.
    pub fn add_finding(&mut self, summary: &FindingSummary, analysis: &Analysis<'r>) -> bool {
        const UNNOTICED: f64 = 0.005;
        let finding = summary.finding;
        let (weights, without_frames) = self.add_with_rest(finding.entries.iter(), finding.seconds, analysis);
        let mut remark = String::new();
        if let (Some(in_part), Some(added)) = (summary.in_part, finding.added) {
            if finding.seconds - added > UNNOTICED {
                remark += &format!(" Of that, the run alone spends {} too.", words::seconds(finding.seconds - added));
            }
            if added - in_part.added_s > UNNOTICED {
                remark +=
                    &format!(" {} is added in the other part of the run.", words::seconds(added - in_part.added_s));
            }
        }
        if without_frames > UNNOTICED {
            remark += &format!(" {} has no stack, and counts only in \"all\".", words::seconds(without_frames));
        }
        let has_frames = weights.len() > 1;
        let rows = summary.rows.iter().map(|row| self.row(row, finding, analysis)).collect();
        self.findings.push(FlameGraphFinding { weights, remark, rows });
        has_frames
    }

    fn row(&mut self, row: &PlaceRow, finding: &Finding, analysis: &Analysis<'r>) -> FlameGraphRow {
        let entries = row.places.iter().flat_map(|place| match &place.origin {
            PlaceOrigin::Stacks(entries) => &entries[..],
            PlaceOrigin::Gpu | PlaceOrigin::Counts => &[],
        });
        let (weights, seconds) = match entries.clone().next() {
            Some(_) => (self.add_with_rest(entries, row.seconds, analysis).0, None),
            None => (self.waits_for_kernels_of(row, finding, analysis), Some(row.seconds)),
        };
        let site =
            row.function.as_ref().zip(row.source.as_ref()).map(|(function, source)| format!("{function} at {source}"));
        // The seconds of several places are not those of the one that the row names.
        let what = row.what.as_ref().filter(|_| !row.is_joined);
        let text = Some(&row.text).filter(|_| !row.is_joined);
        let names =
            [text, what, row.function.as_ref(), site.as_ref()].into_iter().flatten().map(|name| printable(name));
        FlameGraphRow { text: printable(&row.text), names: names.collect(), seconds, weights }
    }

    fn waits_for_kernels_of(&mut self, row: &PlaceRow, finding: &Finding, analysis: &Analysis<'r>) -> SecondsByNode {
        let kernels: Vec<_> = row.places.iter().filter_map(|place| GpuFrame::at(place)).map(|it| it.name()).collect();
        let mut weights = self.tree.add_entries(finding.entries.iter(), analysis);
        weights.retain(|&(node, _)| kernels.contains(&self.tree.labels[self.tree.nodes[node].label].name));
        weights
    }

    /// The root gets what the entries' frames leave of `seconds`. That rest is returned too.
    fn add_with_rest<'e>(
        &mut self,
        entries: impl Iterator<Item = &'e LedgerEntry>,
        seconds: f64,
        analysis: &Analysis<'r>,
    ) -> (SecondsByNode, f64) {
        let mut weights = self.tree.add_entries(entries.filter(|entry| has_frames(entry.cost)), analysis);
        let rest = (seconds - weights.iter().map(|(_, seconds)| seconds).sum::<f64>()).max(0.0);
        weights.insert(0, (0, rest));
        (weights, rest)
    }

    /// If the tree is too large for a page, its lightest frames are dropped and their time goes to their callers.
    pub fn embed(&self) -> Result<EmbeddedFlameData> {
        let all = self.runs.iter().flat_map(|run| run.threads.iter().map(|(_, time)| time).chain([&run.all_threads]));
        let mut heaviest = vec![0.0; self.tree.nodes.len()];
        all.for_each(|SlicedTime { slices, .. }| {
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
            (FxIndexSet::default(), FxIndexSet::default(), FxIndexSet::default());
        for (index, node) in self.tree.nodes.iter().enumerate() {
            numbers[index] = if is_kept[index] { label_of.len() } else { numbers[node.parent] };
            if is_kept[index] {
                steps_up.push(numbers[index] - numbers[node.parent]);
                let label = [functions.insert_full(node.label).0, tags.insert_full(node.tag).0];
                label_of.push(labels.insert_full(label).0);
            }
        }
        let function = |label: &FrameLabel| {
            let fields = [json!(label.name), json!(label.module()), json!(label.colour)].into_iter();
            fields.chain(label.full_name.as_deref().map(Value::from)).collect::<Value>()
        };
        let tag = |tag: &CallTag| {
            let source = tag.source.as_deref().map(ToString::to_string).unwrap_or_default();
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
        let sliced = |name: &str, time: &SlicedTime| {
            let rounded = |all: &[f64]| all.iter().map(|seconds| (seconds * 1e6).round() / 1e6).collect::<Value>();
            let rows = time.rows.iter().map(|(label, seconds)| json!({"label": label, "seconds": rounded(seconds)}));
            json!({"name": name, "slices": time.slices.iter().map(flat).collect::<Value>(), "rows": rows.collect::<Value>()})
        };
        let run = |run: &FlameGraphRun| {
            let mut fields = sliced(&run.name, &run.all_threads);
            fields["start"] = json!(run.start);
            fields["sliceLength"] = json!(run.slice_length);
            fields["threads"] = run.threads.iter().map(|(name, time)| sliced(name, time)).collect();
            fields["loop"] = json!(run.in_loop.as_ref().map(flat));
            fields
        };
        let finding = |finding: &FlameGraphFinding| {
            let rows = finding.rows.iter().map(|row| json!({"text": row.text, "names": row.names, "seconds": row.seconds, "weights": flat(&row.weights)}));
            json!({"weights": flat(&finding.weights), "remark": finding.remark, "rows": rows.collect::<Value>()})
        };
        json!({
            "functions": functions.iter().map(|&label| function(&self.tree.labels[label])).collect::<Value>(),
            "tags": tags.iter().map(|&index| tag(&self.tree.tags[index])).collect::<Value>(),
            "labels": labels.iter().flatten().collect::<Vec<_>>(),
            "callees": as_callees(&label_of, &steps_up),
            "stepsUp": steps_up,
            "runs": self.runs.iter().map(run).collect::<Value>(),
            "findings": self.findings.iter().map(finding).collect::<Value>(),
            "first": self.first,
            "explained": self.explained,
            "scale": self.scale,
            "hasOneScale": self.has_one_scale,
        })
    }
}

fn has_frames(cost: Cost) -> bool {
    !cost.is_set_aside() && cost != Cost::Unsampled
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
