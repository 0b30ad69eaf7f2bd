//! Folded stacks, as flame-graph tools read them: `root;…;leaf microseconds`.

use super::phrases::{NO_STACK, cut_mark};
use crate::analysis::Analysis;
use crate::analysis::ledger::RunLedger;
use crate::analysis::ranked;
use crate::analysis::stacks::FunctionOnStack;
use crate::text::printable;
use std::borrow::Cow;

pub fn folded(analysis: &Analysis, ledger: &RunLedger) -> String {
    let mut by_stack = Vec::new();
    for entry in ledger.sampled_entries() {
        let parts = analysis.gpu_frames.divide(&entry.key());
        by_stack.extend(parts.map(|(gpu_frame, share)| ((entry.stack, gpu_frame), entry.seconds * share)));
    }
    let lines = ranked(by_stack).into_iter().map(|((stack, gpu_frame), seconds)| {
        let mark = stack.map_or(Some(NO_STACK), |stack| cut_mark(analysis.stacks.get(stack).end));
        let calls = stack.map(|stack| analysis.stacks.calls(stack)).unwrap_or_default();
        let names = mark.map(Cow::from).into_iter().chain(calls.iter().map(FunctionOnStack::name));
        let names = names.chain(gpu_frame.map(|frame| frame.name().into()));
        let names = names.map(|name| printable(&name.replace(';', ":").replace(char::is_control, "?")));
        (names.collect::<Vec<_>>().join(";"), seconds)
    });
    let mut lines = ranked(lines);
    lines.sort_by(|a, b| a.0.cmp(&b.0));
    let weighted = lines.into_iter().map(|(stack, seconds)| (stack, (seconds * 1e6).round() as u64));
    weighted.filter(|&(_, weight)| weight > 0).map(|(stack, weight)| format!("{stack} {weight}\n")).collect()
}
