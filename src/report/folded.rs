//! Folded stacks, as flame-graph tools read them: `root;…;leaf microseconds`.

use super::phrases::{NO_STACK, cut_mark};
use crate::analysis::Analysis;
use crate::analysis::ledger::RunLedger;
use crate::analysis::ranked;
use crate::text::printable;

pub fn folded(analysis: &Analysis, ledger: &RunLedger) -> String {
    let lines = ledger.by_stack().into_iter().map(|(stack, seconds)| {
        let Some(stack) = stack else { return (NO_STACK.to_owned(), seconds) };
        let cut = cut_mark(analysis.stacks.get(stack).end).map(String::from);
        let calls = analysis.stacks.calls(stack).into_iter();
        let names = calls.map(|call| printable(&call.name().replace(';', ":").replace(char::is_control, "?")));
        (cut.into_iter().chain(names).collect::<Vec<_>>().join(";"), seconds)
    });
    let mut lines = ranked(lines);
    lines.sort_by(|a, b| a.0.cmp(&b.0));
    let weighted = lines.into_iter().map(|(stack, seconds)| (stack, (seconds * 1e6).round() as u64));
    weighted.filter(|&(_, weight)| weight > 0).map(|(stack, weight)| format!("{stack} {weight}\n")).collect()
}
