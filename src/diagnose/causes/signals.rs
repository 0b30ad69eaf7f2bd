//! `signals`: each signal stops the program, even one that the debugger passes on in silence.

use crate::diagnose::Finding;
use crate::diagnose::case::Case;
use crate::ledger::{Reason, ranked};

pub fn find(case: &mut Case) -> Option<Finding> {
    let claim = case.stops(|reason| matches!(reason, Reason::Signal(_)));
    let by_signal = ranked(case.entries(&claim).filter_map(|entry| match entry.reason() {
        Some(Reason::Signal(signal)) => Some((signal, entry.seconds)),
        _ => None,
    }));
    let &(signal, _) = by_signal.first()?;
    Some(
        case.take_stops("signals", format!("The debugger stops the program for each {signal}"), &claim)?
            .because("`handle … nostop noprint` hides such a stop and does not remove it.".to_owned())
            .remedy("send fewer signals while you debug: slow the timer down, or turn the profiler or watchdog off"),
    )
}
