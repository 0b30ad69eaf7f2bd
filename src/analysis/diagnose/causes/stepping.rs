//! `stepping`: a command such as `next` runs the program one instruction at a time.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ranked;
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::gdb_command_text::CommandKind;

pub const ID: CauseId = CauseId("stepping");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::Stepping);
    let mut finding =
        unclaimed.take_stops(ID, "The debugger steps through the code instruction by instruction", &selected)?;
    // The debugger's own line is the one that its user sees, and the only one that is known in a kernel.
    let steps = unclaimed.ledger.commands.iter().filter(|command| command.kind == CommandKind::Step);
    let lines =
        ranked(steps.flat_map(|command| command.places.iter().copied()).filter(|(place, _)| place.function.is_some()));
    let scale = finding.seconds / lines.iter().map(|(_, seconds)| seconds).sum::<f64>();
    if !lines.is_empty() {
        finding.places = lines.into_iter().map(|(place, seconds)| unclaimed.place_at(place, seconds * scale)).collect();
    }
    let commands = unclaimed.slow_commands(finding.seconds, |command| command.kind == CommandKind::Step);
    Some(
        finding
            .with_evidence(commands)
            .with_evidence(Evidence::Observation(
                "The debugger stops at each instruction or branch of a line, in every turn of a loop.",
            ))
            .with_remedy("run to the line that you want, with `advance LINE` or with `tbreak LINE` and `continue`"),
    )
}
