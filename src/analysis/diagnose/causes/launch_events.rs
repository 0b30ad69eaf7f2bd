//! `launch-events`: cuda-gdb is told of each kernel launch, or breaks at it.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, DebuggersReport, Description, FindingParts, FindingRule, Suspicion};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::stops::StopReason;
use crate::debugger::BackendFunction;
use crate::debugger::cuda_options::{BREAK_ON_LAUNCH, KERNEL_EVENTS, LAUNCH_BACKTRACE};

const OPTIONS: [&str; 3] = [BREAK_ON_LAUNCH, KERNEL_EVENTS, LAUNCH_BACKTRACE];

pub(super) const CAUSE: Cause = Cause {
    name: "stops at launches",
    claim,
    finding: Some(FindingParts {
        rule: FindingRule::IfLarge,
        describe,
        count,
        reproducer: |_| Some(ReproducerEvent::Launch),
    }),
    suspicion: Some(suspicion),
};

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    // With break_on_launch the GPU stops at each kernel's entry, wherever the host has got to by then.
    let breaks = inputs.debugger.cuda_options.is_on(BREAK_ON_LAUNCH);
    let stops_at_entries = breaks.unwrap_or(inputs.debugger.lists_any_breakpoint() == Some(false));
    Claim::stops(move |reason| {
        reason == StopReason::LaunchEvent || (reason == StopReason::DeviceBreakpoint && stops_at_entries)
    })
}

/// The options that are known to be on, or with `None` those of which nothing is known.
fn options(inputs: &DiagnosisInputs, is_on: Option<bool>) -> Vec<&'static str> {
    // Few versions have the last option, so it is named only if it is known to be on.
    let named = OPTIONS.into_iter().filter(|&name| is_on.is_some() || name != LAUNCH_BACKTRACE);
    named.filter(|name| inputs.debugger.cuda_options.is_on(name) == is_on).collect()
}

fn describe(time: &CauseTime) -> Description {
    let on = options(time.inputs, Some(true));
    let (names, evidence): (_, fn(_) -> _) = match on.is_empty() {
        true => (options(time.inputs, None), Evidence::LaunchOptionsSuspected),
        false => (on, Evidence::LaunchOptionsOn),
    };
    let commands = names.iter().map(|name| time.inputs.debugger.cuda_options.turn_off(name));
    Description {
        title: "The debugger stops the program at each kernel launch".into(),
        places: time.places(),
        remedies: vec![Advice::commands(commands, "and a breakpoint in the one kernel that matters")],
        evidence: vec![evidence(names)],
    }
}

/// A GPU that has stopped by itself is resumed without having been suspended.
fn count(time: &CauseTime) -> Option<EventCount> {
    let debugger = time.inputs.debugger;
    let resumed = debugger.backend_calls(BackendFunction::ResumeDevice)?;
    let suspended = debugger.backend_calls(BackendFunction::SuspendDevice)?;
    let applies = time.inputs.covers_whole_run()
        && debugger.lists_any_breakpoint() == Some(false)
        && debugger.cuda_options.is_on(BREAK_ON_LAUNCH) == Some(true);
    EventCount::about(FindingEventKind::Launch, resumed as f64 - suspended as f64).filter(|_| applies)
}

fn suspicion(time: &CauseTime) -> Option<Suspicion> {
    let inputs = time.inputs;
    let on = options(inputs, Some(true));
    let may_break = inputs.debugger.cuda_options.is_on(BREAK_ON_LAUNCH) != Some(false);
    inputs.debugs_cuda().then(|| Suspicion {
        name: on.first().unwrap_or(&BREAK_ON_LAUNCH),
        seen: inputs.stopped_for(|reason| {
            reason == StopReason::LaunchEvent || (reason == StopReason::DeviceBreakpoint && may_break)
        }),
        hidden: inputs.unexplained_stops(),
        report: if on.is_empty() { DebuggersReport::NotKnownToBeSet } else { DebuggersReport::Occurred },
    })
}
