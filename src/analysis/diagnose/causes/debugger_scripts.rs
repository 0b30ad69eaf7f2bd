//! `debugger-scripts`: the debugger runs pretty-printers, hooks, dashboards or the commands of a breakpoint.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ledger::{CommandTime, Cost, DebuggerTask};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::gdb;
use crate::debugger::gdb_command_text::shows_values;

pub const ID: CauseId = CauseId("debugger-scripts");

const TURN_IT_OFF: &str = "turn that script off. If it comes from an init file, start the debugger with `-nx`";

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
                .with_remedy(TURN_IT_OFF),
        );
    }
    let slowest = unclaimed.ledger.commands.iter().find(|command| runs_python(command));
    let is_printer = slowest.is_some_and(|command| shows_values(command.text));
    let summary = if is_printer {
        "The debugger shows values through pretty-printers"
    } else {
        "The debugger runs Python for a command"
    };
    let finding = unclaimed.take_added(ID, summary, &selected, selected.seconds)?;
    let commands = unclaimed.slow_commands(finding.seconds, runs_python);
    let finding = unclaimed.with_place_of_stop(finding).with_evidence(commands);
    Some(match is_printer {
        true => finding
            .with_evidence(Evidence::Observation(
                "A printer lists every element, even of a variable that is not constructed yet.",
            ))
            .with_remedy(format!("`{}`", gdb::DISABLE_PRETTY_PRINTERS))
            .with_remedy("show fewer elements: `set print elements 20`, or a range of children in an IDE"),
        false => finding.with_remedy(TURN_IT_OFF),
    })
}
