//! `symbol-loading`: the debugger reads a great deal of symbols or debug info.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Finding};
use crate::analysis::ledger::Cost;
use crate::analysis::stop_reasons::StopReason;
use crate::analysis::thresholds::MAJORITY;
use crate::debugger::gdb::{ENABLE_INDEX_CACHE, SKIP_LIBRARY_SYMBOLS};
use crate::recording::{Sample, ThreadState};

pub const ID: CauseId = CauseId("symbol-loading");

pub(super) const TO_SKIP_SYMBOLS: &str = "to skip the libraries' symbols";

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let reasons = [StopReason::SymbolLoad, StopReason::LibraryLoad];
    let selected = unclaimed.select(|entry| entry.reason().is_some_and(|reason| reasons.contains(&reason)));
    let finding = unclaimed.take_slow_start(ID, "The debugger is busy reading symbols", &reasons)?;

    // --try-remedies tries neither of these: both write files, and the cache helps only from the second session on.
    let index = match unclaimed.answers.has_command(ENABLE_INDEX_CACHE) {
        true => format!("once with `gdb-add-index FILE`, or put `{ENABLE_INDEX_CACHE}` in your init file"),
        false => "once with `gdb-add-index FILE`".into(),
    };
    let in_stops = unclaimed.fraction(&selected, |entry| entry.cost != Cost::Startup);
    if in_stops + held_for_linked_libraries(unclaimed) / selected.seconds <= MAJORITY {
        return Some(finding.with_remedy(format!("index the program's debug info {index}")));
    }
    let finding = skip_libraries(finding, unclaimed, TO_SKIP_SYMBOLS);
    // An index covers only DWARF, which Python's packages are shipped without.
    Some(match unclaimed.is_mostly(&selected, |entry| unclaimed.stack_fits(entry, |class| class.in_import)) {
        true => finding,
        false => finding.with_remedy(format!("index each library that was built with `-g` {index}")),
    })
}

/// The seconds of the debugger's start in which it held the dynamic loader. It has read the executable before that.
fn held_for_linked_libraries(unclaimed: &EntriesLeftToDiagnose) -> f64 {
    let is_held_in_loader = |sample: &Sample| {
        matches!(sample.state, ThreadState::Held(_))
            && sample.stack.is_some_and(|stack| unclaimed.stacks.get(stack).is_loading_program)
    };
    let (mut held_since, mut seconds) = (None, 0.0);
    // A thread has a sample only in the ticks in which something about it changed.
    for tick in &unclaimed.ledger.run.ticks {
        for sample in &tick.samples {
            if let Some((_, since)) = held_since.take_if(|(thread, _)| *thread == sample.thread) {
                seconds += tick.at.seconds() - since;
            }
            if held_since.is_none() && is_held_in_loader(sample) {
                held_since = Some((sample.thread, tick.at.seconds()));
            }
        }
    }
    seconds
        + held_since
            .map_or(0.0, |(_, since)| unclaimed.ledger.run.ticks.last().map_or(0.0, |last| last.at.seconds() - since))
}

pub(super) fn skip_libraries(finding: Finding, unclaimed: &EntriesLeftToDiagnose, purpose: &str) -> Finding {
    let purpose = format!("{purpose}; a breakpoint in a library then needs `sharedlibrary NAME`");
    // The setting can disable breakpoints in libraries, which would make a trial look faster than the remedy is.
    match unclaimed.answers.may_have_breakpoints() {
        true => finding.with_remedy(format!("`{SKIP_LIBRARY_SYMBOLS}` {purpose}")),
        false => finding.with_commands(&unclaimed.answers, &[SKIP_LIBRARY_SYMBOLS], &purpose),
    }
}
