//! `catchpoint`: `catch syscall` stops every system call, and `catch throw` every exception.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::stops::StopReason;
use crate::debugger::BreakpointKind;
use crate::recording::{ObservedBreakpoint, ObservedBreakpointKind};

pub(super) const CAUSE: Cause = Cause {
    name: "catchpoints",
    claim: |_| Claim::stops(|reason| matches!(reason, StopReason::Syscall | StopReason::Exception)),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count, reproducer }),
    suspicion: None,
};

fn stops_system_calls(time: &CauseTime) -> bool {
    time.is_mostly(|entry| entry.reason() == Some(StopReason::Syscall))
}

fn describe(time: &CauseTime) -> Description {
    let (title, observation) = match stops_system_calls(time) {
        true => (
            "The debugger stops the program at every system call",
            "`catch syscall` does that, whichever call it names.",
        ),
        false => (
            "The debugger stops the program at every C++ exception",
            "`catch throw` does that, whatever its condition.",
        ),
    };
    let mut evidence = vec![Evidence::Observation(observation)];
    evidence.extend(time.inputs.breakpoint_evidence(Vec::new(), BreakpointKind::Catchpoint));
    Description {
        title: title.into(),
        places: time.places(),
        evidence,
        remedies: vec![Advice::in_gdb_or(
            "`delete` the catchpoint, and `break` on a line that only the case which you look for reaches",
            "stop only in the case that you look for",
        )],
    }
}

/// A system call stops at its entry and at its exit. An exception is a hit of a breakpoint.
fn count(time: &CauseTime) -> Option<EventCount> {
    match stops_system_calls(time) {
        true => time.by_stops(FindingEventKind::SystemCall, 2.0),
        false => time.host_stops(FindingEventKind::Exception, 2.0),
    }
}

fn reproducer(time: &CauseTime) -> Option<ReproducerEvent> {
    let may_be_hit = |entry: &ObservedBreakpoint| {
        entry.kind == ObservedBreakpointKind::Catchpoint && (entry.hits > 0 || entry.condition.is_some())
    };
    Some(match stops_system_calls(time) {
        true if time.inputs.may_have_entry(may_be_hit) => ReproducerEvent::Syscall,
        true => ReproducerEvent::UncaughtSyscall,
        false => ReproducerEvent::Exception,
    })
}
