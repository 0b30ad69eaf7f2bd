//! The first line: how much slower.

use crate::compare::{Basis, Comparison};
use crate::diagnose::words::{ratio, seconds};
use crate::ledger::Cost;
use crate::report::View;
use crate::report::view::debugger_of;

/// Two runs of one program differ by less than this for no reason.
const NOTICEABLE: f64 = 1.15;
/// Below this the start of a process outweighs its work.
const SHORTEST_COMPARABLE: f64 = 0.05;

pub fn headline(view: &View) -> String {
    let Comparison { subject, native } = view.comparison();
    let (program, active) = (&subject.program, seconds(subject.active()));
    let aside =
        [(Cost::Startup, "to start the debugger"), (Cost::Prompt, "at its prompt"), (Cost::Suspended, "suspended")];
    let aside = aside.iter().map(|&(cost, what)| (subject.cost(cost), what)).filter(|&(time, _)| time >= 0.005);
    let aside: Vec<_> = aside.map(|(time, what)| format!("{} {what}", seconds(time))).collect();
    let aside = if aside.is_empty() { String::new() } else { format!(", plus {}", aside.join(" and ")) };
    let (Some(debugger), Some(slowdown)) = (debugger_of(subject), view.slowdown) else {
        return format!("{program} ran for {active}{aside}");
    };
    let so_far = |is_cut| if is_cut { "over " } else { "" };
    let times = match native {
        Some(native) => {
            let alone = seconds(native.active());
            format!("{}{alone} alone, {}{active} debugged", so_far(native.run.is_cut()), so_far(subject.run.is_cut()))
        }
        None => format!("{active} debugged"),
    };
    let verdict = match slowdown.basis {
        _ if subject.active() < SHORTEST_COMPARABLE => "is too short to time".into(),
        Basis::Measured if slowdown.ratio >= NOTICEABLE => format!("is {} slower", ratio(slowdown.ratio)),
        Basis::Measured if slowdown.ratio >= 1.0 / NOTICEABLE => "is about as fast".into(),
        Basis::Measured => "is no slower".into(),
        Basis::Estimated if slowdown.ratio >= NOTICEABLE => {
            format!("is at least {} slower", ratio((slowdown.ratio * 10.0).floor() / 10.0))
        }
        Basis::Estimated => "ran".into(),
    };
    format!("{program} {verdict} under {debugger}: {times}{aside}")
}
