//! `library-loads`: the debugger stops the program several times for each `dlopen` and `dlclose`.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::stops::StopReason;
use crate::analysis::thresholds::UNLOADING_SHARE_OF_RELOADS;
use crate::recording::StackEndReason;

pub(super) const CAUSE: Cause = Cause {
    name: "library loads",
    claim: |_| Claim::stops(|reason| reason == StopReason::LibraryLoad),
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(|time| time.exceeds_ordinary_start()),
        describe,
        count,
        reproducer: |_| Some(ReproducerEvent::Library),
    }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let inputs = time.inputs;
    let reloads = time.unloads_again();
    // The stack of a thread that is held in `dlclose` can end inside the loader, whose frame there needs a register.
    let is_cut_in_loader = |stack| {
        let class = inputs.stacks.get(stack);
        class.ends_in_loader && class.end != StackEndReason::Complete && inputs.stacks.calls(stack).len() == 1
    };
    let may_reload =
        time.share_of(|entry| entry.causing_stack().is_some_and(is_cut_in_loader)) >= UNLOADING_SHARE_OF_RELOADS;
    let title = match reloads || may_reload {
        true => "The debugger stops the program at each dlopen and dlclose",
        false => "The debugger stops the program for each library that it loads",
    };
    let mut remedies = Vec::new();
    if reloads {
        remedies.push(Advice::by_hand("load each library once and keep it open"));
    } else {
        if may_reload {
            remedies.push(Advice::by_hand("if the program closes a library and loads it again, keep it open"));
        }
        remedies.push(Advice::attach_late(inputs, "once it has loaded its libraries"));
        remedies.push(Advice::skip_library_symbols(inputs, super::symbol_loading::TO_SKIP_SYMBOLS));
    }
    let observation = "It is held at the debugger's breakpoints in the dynamic loader, which no setting removes.";
    Description {
        title: title.into(),
        places: time.places(),
        evidence: vec![Evidence::Observation(observation)],
        remedies,
    }
}

/// The loader reports the beginning and the end of each change, and each report is a hit of a breakpoint.
fn count(time: &CauseTime) -> Option<EventCount> {
    time.by_stops(FindingEventKind::LibraryChange, 4.0)
}
