//! `symbol-loading`: the debugger reads a great deal of symbols or debug info.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::ledger::{Cost, CoveredTime};
use crate::analysis::stops::StopReason;
use crate::analysis::thresholds::{DECISIVE_SHARE_OF_SYMBOL_TIME, MAJORITY, ORDINARY_START};
use crate::debugger::{DebuggerActivity, gdb};
use crate::recording::{Module, Sample, ThreadState};

pub(super) const TO_SKIP_SYMBOLS: &str = "to skip the libraries' symbols";

const LESS_DEBUG_INFO: &str = "give `-g` only to the files that you debug, and `-g1` to the others";

pub(super) const CAUSE: Cause = Cause {
    name: "symbol loading",
    claim,
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(|time| time.seconds() > ORDINARY_START),
        describe,
        count: |_| None,
        reproducer: |_| None,
    }),
    suspicion: None,
};

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    let seconds = |wanted, is_in_start| {
        inputs.ledger.seconds(|entry| entry.reason() == Some(wanted) && (entry.cost == Cost::Startup) == is_in_start)
    };
    // Reading the symbols of libc and the like is most of an ordinary start.
    let has_slow_start = seconds(StopReason::SymbolLoad, true) > ORDINARY_START;
    // Beside long stops for large libraries, the short ones are for smaller libraries.
    let has_large_libraries = seconds(StopReason::SymbolLoad, false) > seconds(StopReason::LibraryLoad, false);
    Claim::entries(move |entry| match entry.reason() {
        Some(StopReason::SymbolLoad) => entry.cost != Cost::Startup || has_slow_start,
        Some(StopReason::LibraryLoad) => has_large_libraries && !inputs.stack_fits(entry, |class| class.unloads),
        _ => false,
    })
}

fn describe(time: &CauseTime) -> Description {
    let inputs = time.inputs;
    let mut evidence = vec![time.work_before_and_during_run()];
    let mut remedies = Vec::new();
    let in_stops = time.seconds_of(|entry| entry.cost != Cost::Startup);
    if is_decisive(time, DebuggerActivity::READS_MACROS) {
        evidence.push(Evidence::Observation("Its stack is in the code that reads macro info, which no index covers."));
        remedies.push(Advice::by_hand("build with `-g` in place of `-g3`, which leaves the macros out"));
        remedies.push(Advice::by_hand("debug a copy made with `objcopy -R .debug_macro PROGRAM COPY`"));
    } else if in_stops + held_for_linked_libraries(inputs) > MAJORITY * time.seconds() {
        remedies.push(Advice::skip_library_symbols(inputs, TO_SKIP_SYMBOLS));
        // An index covers only DWARF, which Python's packages are shipped without.
        if time.share_on_stacks(|class| class.in_import) <= MAJORITY
            && !is_decisive(time, DebuggerActivity::EXPANDS_SYMBOLS)
        {
            remedies.push(index(inputs, "each library that was built with `-g` and has no index"));
        }
    } else if let Some(program) = indexed_program(inputs) {
        evidence.push(Evidence::HasSymbolIndex(program.file_name().into()));
        remedies.push(Advice::by_hand(LESS_DEBUG_INFO));
    } else if is_decisive(time, DebuggerActivity::EXPANDS_SYMBOLS) {
        evidence.push(Evidence::Observation("It reads whole source files, which an index does not spare it."));
        remedies.push(Advice::by_hand(LESS_DEBUG_INFO));
    } else {
        remedies.push(index(inputs, "the program's debug info"));
    }
    Description { title: "The debugger is busy reading symbols".into(), places: time.places(), evidence, remedies }
}

/// --try-remedies tries neither of these: both write files, and the cache helps only from the second session on.
fn index(inputs: &DiagnosisInputs, what: &str) -> Advice {
    let mut action = format!("index {what} once with `gdb-add-index FILE`");
    if inputs.debugger.has_command(gdb::ENABLE_INDEX_CACHE) {
        action += &format!(", or put `{}` in your init file", gdb::ENABLE_INDEX_CACHE);
    }
    Advice::in_gdb_or(action, LESS_DEBUG_INFO)
}

fn indexed_program<'a>(inputs: &DiagnosisInputs<'a>) -> Option<&'a Module> {
    let mut modules = inputs.stacks.recording.modules.iter();
    modules.find(|module| module.has_symbol_index && module.file_name() == inputs.ledger.program)
}

/// Whether an activity shows in a large part of the stacks that were taken of the running debugger in the cause's time.
fn is_decisive(time: &CauseTime, wanted: DebuggerActivity) -> bool {
    let ledger = time.inputs.ledger;
    let covered = CoveredTime::of(&time.entries);
    let captures = ledger.run.stack_captures.iter().filter(|capture| covered.contains(capture.at));
    let debuggers = captures.filter(|capture| !ledger.is_own_by_thread[capture.thread.index()]);
    let activities: Vec<_> =
        debuggers.filter_map(|capture| Some(time.inputs.stacks.get(capture.stack?).debugger_activity)).collect();
    let showing = activities.iter().filter(|activity| activity.contains(wanted)).count();
    showing as f64 > DECISIVE_SHARE_OF_SYMBOL_TIME * activities.len() as f64
}

/// The seconds of the debugger's start in which it held the dynamic loader. It has read the executable before that.
fn held_for_linked_libraries(inputs: &DiagnosisInputs) -> f64 {
    let is_held_in_loader = |sample: &Sample| {
        matches!(sample.state, ThreadState::Held(_))
            && sample.stack.is_some_and(|stack| inputs.stacks.get(stack).is_loading_program)
    };
    let ticks = &inputs.ledger.run.ticks;
    let mut held_since = None;
    let mut seconds = 0.0;
    // A thread has a sample only in the ticks in which something about it changed.
    for tick in ticks {
        for sample in &tick.samples {
            if let Some((_, since)) = held_since.take_if(|(thread, _)| *thread == sample.thread) {
                seconds += tick.at.seconds() - since;
            }
            if held_since.is_none() && is_held_in_loader(sample) {
                held_since = Some((sample.thread, tick.at.seconds()));
            }
        }
    }
    if let Some(((_, since), last)) = held_since.zip(ticks.last()) {
        seconds += last.at.seconds() - since;
    }
    seconds
}
