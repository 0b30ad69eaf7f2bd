//! `stepping`: a command such as `next` runs the program one instruction at a time.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::places::FindingPlace;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::ledger::CommandTime;
use crate::analysis::ranked;
use crate::analysis::stops::StopReason;
use crate::debugger::BackendFunction;
use crate::debugger::gdb_command_text::CommandKind;

/// A single step takes less than this, in seconds. With a CUDA context, a call that `next` steps over takes far more, since
/// cuda-gdb resumes the GPU for it and suspends it again.
const LONGEST_SINGLE_STEP: f64 = 2e-3;

pub(super) const CAUSE: Cause = Cause {
    name: "stepping",
    claim: |_| Claim::stops(|reason| reason == StopReason::Stepping),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count, reproducer }),
    suspicion: None,
};

fn is_step(command: &CommandTime) -> bool {
    command.kind == CommandKind::Step
}

/// The debugger's own line is the one that its user sees, and the only one that is known in a kernel.
fn places(time: &CauseTime) -> Vec<FindingPlace> {
    let steps = time.inputs.ledger.commands.iter().filter(|command| is_step(command));
    let lines =
        ranked(steps.flat_map(|command| command.places.iter().copied()).filter(|(place, _)| place.function.is_some()));
    if lines.is_empty() {
        return time.places();
    }
    let all: f64 = lines.iter().map(|(_, seconds)| seconds).sum();
    lines
        .into_iter()
        .map(|(place, seconds)| time.inputs.place_at(place, time.claimed.explained * seconds / all))
        .collect()
}

fn describe(time: &CauseTime) -> Description {
    let mut evidence = Vec::from_iter(time.slow_commands(is_step));
    evidence.push(Evidence::Observation(
        "The debugger stops at each instruction or branch of a line, in every turn of a loop.",
    ));
    Description {
        title: "The debugger steps through the code instruction by instruction".into(),
        places: places(time),
        evidence,
        remedies: vec![Advice::by_hand(
            "run to the line that you want, with `advance LINE` or with `tbreak LINE` and `continue`",
        )],
    }
}

fn count(time: &CauseTime) -> Option<EventCount> {
    let steps = time.inputs.ledger.commands.iter().filter(|command| is_step(command));
    let count = steps.map(|command| (!command.is_count_lower_bound).then_some(command.count)).sum::<Option<u64>>()?;
    EventCount::exact(FindingEventKind::SteppingCommand, count)
}

fn reproducer(time: &CauseTime) -> Option<ReproducerEvent> {
    let steps_warps =
        time.inputs.debugger.backend_calls(BackendFunction::SingleStepWarp).is_some_and(|steps| steps > 0);
    let has_long_stops = time.seconds() > LONGEST_SINGLE_STEP * time.switches();
    Some(if steps_warps || places(time).iter().any(|place| place.kernel.is_some()) {
        ReproducerEvent::DeviceStep
    } else if time.inputs.suspends_gpu() && has_long_stops {
        ReproducerEvent::HostStepOverCalls
    } else {
        ReproducerEvent::HostStep
    })
}
