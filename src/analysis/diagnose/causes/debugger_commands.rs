//! `debugger-commands`: the debugger works on commands while the program stands.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ledger::{Cost, DebuggerTask};
use crate::analysis::thresholds::MAJORITY;

pub const ID: CauseId = CauseId("debugger-commands");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.select(|entry| entry.cost == Cost::Command);
    let finding = unclaimed.take_added(
        ID,
        "The debugger works on commands while the program stands",
        &selected,
        selected.seconds,
    )?;
    let finding = unclaimed.with_place_of_stop(finding);
    let slowest = unclaimed.ledger.commands.iter().find(|command| !command.kind.runs_program());
    let share = |task| {
        slowest.and_then(|slowest| Some(slowest.tasks.iter().find(|(other, _)| *other == task)?.1 / slowest.seconds))
    };
    let commands = unclaimed.slow_commands(finding.seconds, |command| !command.kind.runs_program());
    let finding = finding.with_evidence(
        commands.or(slowest.is_none().then_some(Evidence::Observation("dbgprof could not read which."))),
    );
    let finding = match slowest.map(|slowest| slowest.text) {
        Some(text) if text.starts_with("x/") || share(DebuggerTask::Memory) > Some(MAJORITY) => {
            finding.with_remedy("read a large range at once, with `dump binary memory FILE START END`")
        }
        Some(text) if text.starts_with("-stack-") || text.ends_with("bt") || text.ends_with("backtrace") => {
            finding.with_remedy("`set backtrace limit 10`, so that each thread gives fewer frames")
        }
        _ => finding,
    };
    Some(finding.with_remedy(
        "ask for fewer threads, frames or elements at each stop. In an IDE, close the views that you do not need",
    ))
}
