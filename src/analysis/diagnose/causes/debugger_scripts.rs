//! `debugger-scripts`: the debugger runs pretty-printers, hooks, dashboards or the commands of a breakpoint.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ledger::{CommandTime, Cost, DebuggerTask};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::gdb;
use crate::debugger::gdb_command_text::CommandKind;

pub const ID: CauseId = CauseId("debugger-scripts");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::Script);
    let runs_python = |command: &CommandTime| command.tasks.iter().any(|(task, _)| *task == DebuggerTask::Python);
    if !unclaimed.is_mostly(&selected, |entry| entry.cost == Cost::Command) {
        return Some(
            unclaimed
                .take_stops(ID, "The debugger runs a script at each stop", &selected)?
                .with_evidence(Evidence::Observation(
                    "That is a hook, a dashboard, or the commands or Python code of a breakpoint.",
                ))
                .with_remedy("turn that script off. If it comes from an init file, start the debugger with `-nx`"),
        );
    }
    let finding = unclaimed.take_added(ID, "The debugger runs Python for a command", &selected, selected.seconds)?;
    let commands = unclaimed.slow_commands(finding.seconds, runs_python);
    let is_users_script = unclaimed
        .ledger
        .commands
        .iter()
        .find(|command| runs_python(command))
        .is_some_and(|command| command.kind == CommandKind::Container);
    let finding = finding.with_evidence(commands);
    Some(match is_users_script {
        true => finding.with_remedy("make that script do less, or run it less often"),
        false => finding
            .with_evidence(Evidence::Observation(
                "A pretty-printer runs for each element that is shown, even of a variable that is not set yet.",
            ))
            .with_remedy(format!("`{}`", gdb::DISABLE_PRETTY_PRINTERS))
            .with_remedy("show fewer elements: `set print elements 20`, or a range of children in an IDE"),
    })
}
