//! `watchpoint`: the debugger steps the program to watch a value, or a debug register watches hot data.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::breakpoint_costs::costs_by_hits;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::ranked;
use crate::analysis::stops::StopReason;
use crate::analysis::thresholds::WATCHPOINT_ONE_PLACE_SHARE;
use crate::debugger::BreakpointKind;
use crate::recording::{ObservedBreakpointKind, StackId};

pub(super) const CAUSE: Cause = Cause {
    name: "watchpoints",
    claim: |_| Claim::stops(|reason| reason == StopReason::Step),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count, reproducer }),
    suspicion: None,
};

fn lists(time: &CauseTime, kind: BreakpointKind) -> bool {
    time.inputs.debugger.lists(kind) == Some(true)
}

/// A hardware watchpoint traps after a few stores. Single steps are all over the code.
fn is_at_one_place(time: &CauseTime) -> bool {
    let leaf = |stack: StackId| time.inputs.stacks.recording.stacks[stack.index()].frames.last();
    let by_instruction =
        ranked(time.entries.iter().filter_map(|entry| Some((leaf(entry.causing_stack()?)?, entry.seconds))));
    by_instruction.iter().take(2).map(|(_, seconds)| seconds).sum::<f64>()
        > WATCHPOINT_ONE_PLACE_SHARE * time.claimed.explained
}

fn describe(time: &CauseTime) -> Description {
    const BY_HARDWARE: &str = "A hardware watchpoint keeps stopping the program";
    // A software watchpoint makes the debugger step, whatever other watchpoints there are.
    let (kind, title, doubt) = if lists(time, BreakpointKind::SoftwareWatchpoint) {
        let title = "The debugger steps through every instruction for a software watchpoint";
        (ObservedBreakpointKind::SoftwareWatchpoint, title, None)
    } else if lists(time, BreakpointKind::HardwareWatchpoint) {
        (ObservedBreakpointKind::HardwareWatchpoint, BY_HARDWARE, None)
    } else if is_at_one_place(time) {
        (ObservedBreakpointKind::HardwareWatchpoint, BY_HARDWARE, Some("`hbreak` would look the same."))
    } else {
        let title = "The program traps all over its code, as for a software watchpoint";
        (ObservedBreakpointKind::SoftwareWatchpoint, title, Some("`record` and a long `next` would look the same."))
    };
    let costs = costs_by_hits(time.inputs.observed(&[kind]), time.claimed.explained);
    let mut evidence = vec![Evidence::Observation("It traps where the code has no breakpoint.")];
    evidence.extend(doubt.map(Evidence::Observation));
    evidence.extend(time.inputs.breakpoint_evidence(costs, BreakpointKind::Watchpoint));

    let mut remedies = Vec::new();
    if kind == ObservedBreakpointKind::SoftwareWatchpoint {
        let by_address = "watch an object of at most 8 bytes by its address, with `watch -l`, so that a debug register does \
                          the work";
        remedies.push(Advice::in_gdb(by_address));
    }
    remedies.push(Advice::in_gdb_or(
        "`disable` the watchpoint, and `enable` it once the program is near the place",
        "disable the watchpoint until the program is near the place, or step less",
    ));
    Description { title: title.into(), places: time.places(), evidence, remedies }
}

fn count(time: &CauseTime) -> Option<EventCount> {
    if lists(time, BreakpointKind::SoftwareWatchpoint) {
        time.host_stops(FindingEventKind::SingleStep, 1.0)
    } else {
        time.host_stops(FindingEventKind::WatchpointHit, 1.0)
            .filter(|_| lists(time, BreakpointKind::HardwareWatchpoint))
    }
}

fn reproducer(time: &CauseTime) -> Option<ReproducerEvent> {
    Some(match lists(time, BreakpointKind::SoftwareWatchpoint) {
        true => ReproducerEvent::SoftwareWatchpoint,
        false => ReproducerEvent::HardwareWatchpoint,
    })
}
