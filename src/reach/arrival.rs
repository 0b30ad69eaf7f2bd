//! Chooses how the debugger gets from a trigger to the place that the user wants to see.

use super::agent::Decision;
use super::settings::CountedTarget;
use super::trigger::Trigger;
use crate::debugger::gdb_hand_over::{Arrival, NewBreakpoint, location_of_symbol};

/// `target` is `None` after `fast-continue`, when the debugger has the breakpoints already. So many hits are `counted` so far.
pub fn arrival_at(trigger: &Trigger, target: Option<&CountedTarget>, counted: u64, debugs_gpu: bool) -> Arrival {
    let breakpoint = |location: Option<String>, decision, ignored| {
        target.map(|target| NewBreakpoint {
            location: location.filter(|_| target.line.is_none()).unwrap_or_else(|| target.location()),
            condition: target
                .condition
                .as_ref()
                .filter(|_| ![Decision::Certain, Decision::IfReached].contains(&decision))
                .map(|condition| condition.for_debugger()),
            ignored,
        })
    };
    let uncounted = target.map_or(0, |target| (target.hit.get() - 1).saturating_sub(counted));
    match trigger.clone() {
        Trigger::Launch { decision: Decision::Traps, .. } if debugs_gpu => {
            Arrival::Retest { breakpoint: breakpoint(None, Decision::Traps, uncounted), is_at_place: false }
        }
        Trigger::Launch { kernel, earlier_work, decision, .. } if debugs_gpu => {
            Arrival::Kernel { breakpoint: breakpoint(Some(location_of_symbol(&kernel)), decision, 0), earlier_work }
        }
        Trigger::Call { symbol } | Trigger::Launch { host_symbol: symbol, .. } => {
            Arrival::Place(location_of_symbol(&symbol))
        }
        Trigger::Breakpoint { place, decision, is_unmarked } => {
            let mut breakpoint = breakpoint(None, decision, uncounted);
            if let Some(breakpoint) = breakpoint.as_mut().filter(|_| is_unmarked) {
                breakpoint.location = format!("*{:#x}", place.0);
            }
            match breakpoint {
                Some(breakpoint) if decision == Decision::Certain => Arrival::Place(breakpoint.location),
                breakpoint => Arrival::Retest { breakpoint, is_at_place: true },
            }
        }
        Trigger::Resumption => Arrival::Retest { breakpoint: None, is_at_place: false },
        Trigger::Stall | Trigger::Request if debugs_gpu => Arrival::ByAttach,
        Trigger::Output | Trigger::Failure | Trigger::Stall | Trigger::Request => Arrival::InPlace(None),
        Trigger::Crash { repeats: true, .. } => Arrival::Fault,
        Trigger::Crash { .. } => Arrival::InPlace(trigger.withheld_signal()),
        Trigger::DeviceException => Arrival::ByAttach,
    }
}
