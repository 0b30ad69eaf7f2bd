//! `debugger-stops`: the debugger holds the program.

use super::case::{Busy, Case};
use super::{Finding, words};
use crate::ledger::{Cost, Path};

/// Stops while CUDA sets itself up belong to a debugger's ordinary start, unless they take longer than this.
const ORDINARY_SETUP: f64 = 1.0;

pub fn find(case: &mut Case) -> Option<Finding> {
    let is_setup_slow =
        case.profile.seconds(|entry| entry.cost == Cost::Stopped && entry.path == Path::Setup) > ORDINARY_SETUP;
    let claim = case.select(|entry| entry.cost == Cost::Stopped && (is_setup_slow || entry.path != Path::Setup));
    let is_setup = case.part(&claim, |entry| entry.path == Path::Setup) > 0.5;
    let summary = if is_setup {
        "The debugger holds the program while CUDA sets up"
    } else {
        "The debugger keeps stopping the program"
    };
    let busy = case.busiest_behind(Cost::Stopped).map(|Busy { name, share, function }| {
        let place = function.map(|function| format!(", mostly in {function}")).unwrap_or_default();
        format!("For {} of the held time {name} was running{place}.", words::percent(share))
    });
    let finding = case.take(&claim, "debugger-stops", claim.seconds, summary)?.because(busy);
    Some(match is_setup {
        true => {
            finding.remedy("keep one session and rerun less often; this cost is paid once a run, whatever its length")
        }
        false => finding.remedy(
            "look for a breakpoint, watchpoint or signal at that place (`info breakpoints`), and enable it later",
        ),
    })
}
