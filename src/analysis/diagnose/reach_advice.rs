//! Chooses the options of the `dbgprof reach` command that avoids a cause. The command must stop the program, so it names only
//! a call or a launch that the run has surely had.

use super::advice::Advice;
use super::cause_time::CauseTime;
use super::events::EventCount;
use super::evidence::BreakpointCost;
use super::places::FindingPlace;
use crate::analysis::stacks::KernelName;
use crate::analysis::thresholds::COUNT_TOLERANCE;
use crate::cpp_names::{identifier, without_parameters};
use crate::debugger::BreakpointKind;
use crate::recording::{DebuggerQuery, ObservedBreakpoint, TracedKernel};

const COUNT_WITHOUT_DEBUGGER: &str = "count without the debugger, and start it only at the hit that you want";
const TEST_WITHOUT_DEBUGGER: &str = "test the condition without the debugger, and start it only when that holds";

/// The launch that the user wants is not known, so the command names one near the middle of the run.
pub(super) fn for_launches(time: &CauseTime, places: &[FindingPlace], events: Option<EventCount>) -> Advice {
    // Only a library's generator writes a longer name.
    const LONGEST_OWN_NAME: usize = 80;
    let is_own = |kernel: &&KernelName| !kernel.is_librarys && kernel.identifier.len() <= LONGEST_OWN_NAME;
    let Some(kernel) = places.iter().find_map(|place| place.kernel.as_ref().filter(is_own)) else {
        let purpose = "start the debugger only at a crash, or at a kernel that you name with --at";
        return Advice::Reach { purpose, options: Vec::new() };
    };
    let inputs = time.inputs;
    let is_its = |name: &str| inputs.stacks.kernel_name(name).full == kernel.full;
    let own_entries =
        time.entries.iter().filter(|entry| inputs.stack_fits(entry, |class| class.kernel.is_some_and(is_its)));
    let estimated = events.map(|_| own_entries.map(|entry| entry.switches).sum());
    let launches = traced_launches(time, is_its).map(|launches| launches as f64).or(estimated).unwrap_or(0.0);
    let is_plain = !kernel.full.contains(['{', '(']) && kernel.full == kernel.short;
    let name = if is_plain { &kernel.full } else { &kernel.identifier };
    let purpose = "start the debugger only at the launch that you choose with --hit";
    Advice::Reach { purpose, options: at(name, round_down(launches / 2.0)) }
}

/// For a breakpoint on the host with a condition or an ignore count.
pub(super) fn for_host_breakpoint(time: &CauseTime, costs: &[BreakpointCost]) -> Option<Advice> {
    let breakpoint = &costs.first()?.breakpoint;
    at_breakpoint(breakpoint, awaited_hit(time, breakpoint))
}

/// `reach` counts the launches of a kernel, so there is no command for a breakpoint in a function that kernels call.
pub(super) fn for_device_breakpoint(time: &CauseTime, costs: &[BreakpointCost]) -> Option<Advice> {
    let breakpoint = &costs.first()?.breakpoint;
    let function = function_of(breakpoint)?;
    let is_its = |name: &str| identifier(name) == identifier(function);
    let launches = traced_launches(time, is_its);
    let is_launched = |entry| time.inputs.stack_fits(entry, |class| class.kernel.is_some_and(is_its));
    // A breakpoint on a kernel's name is also in its launch stub.
    let is_kernel = breakpoint.places.len() > 1 || time.inputs.ledger.entries.iter().any(is_launched);
    if launches.map_or(!is_kernel, |launches| launches == 0) {
        return None;
    }
    // One launch can hit the breakpoint several times.
    at_breakpoint(breakpoint, awaited_hit(time, breakpoint).map(|hit| hit.min(launches.unwrap_or(1))))
}

/// The launches of the fitting kernels that no graph made. `None` without a complete trace of the same work.
fn traced_launches(time: &CauseTime, is_its: impl Fn(&str) -> bool) -> Option<u64> {
    let trace = time.inputs.gpu.filter(|gpu| gpu.is_exact)?.trace;
    let all = trace.sum_of_kernels(|kernel: &TracedKernel| kernel.name.as_deref().is_some_and(&is_its));
    Some(all.launches.saturating_sub(all.launches_by_graphs))
}

fn function_of(breakpoint: &ObservedBreakpoint) -> Option<&str> {
    breakpoint
        .places
        .iter()
        .rev()
        .find_map(|place| place.function.as_deref())
        .or(breakpoint.target.as_deref())
        .map(without_parameters)
}

/// The hit at which an ignore count ends. If the whole run had fewer hits, this is its last.
fn awaited_hit(time: &CauseTime, breakpoint: &ObservedBreakpoint) -> Option<u64> {
    let hits = breakpoint.hits.max(1);
    // The last hits of a breakpoint that was deleted at its stop came after dbgprof's last reading. In a session of dbgprof's own,
    // nobody can delete it before that stop.
    let inputs = time.inputs;
    let is_gone_at_end = inputs.ledger.run.answers.contains_key(&DebuggerQuery::Breakpoints)
        && inputs.debugger.listed_of_kind(BreakpointKind::Breakpoint).next().is_none();
    let may_have_stopped = |awaited: u64| {
        let was_nearly_there = hits as f64 >= (1.0 - 2.0 * COUNT_TOLERANCE) * awaited as f64;
        is_gone_at_end || (breakpoint.enabled_until.is_some() && was_nearly_there)
    };
    match breakpoint.first_hit_after_ignoring {
        Some(awaited) if time.inputs.ledger.run.is_cut() || may_have_stopped(awaited) => Some(awaited),
        Some(awaited) => Some(awaited.min(hits)),
        None => breakpoint.had_ignore_count.then_some(hits),
    }
}

/// `None` for a breakpoint that stops at every hit, or whose place or condition `reach` does not take.
fn at_breakpoint(breakpoint: &ObservedBreakpoint, hit: Option<u64>) -> Option<Advice> {
    let target = breakpoint.target.as_deref().filter(|target| !target.starts_with('*'))?;
    let is_line = target.rsplit([':', ' ']).next().is_some_and(|last| last.parse::<i32>().is_ok());
    let place = match breakpoint.places.iter().find_map(|place| place.source.as_ref()) {
        // The user may have left out the file.
        Some(source) if is_line => source.to_string(),
        None if is_line && !target.contains(':') => return None,
        _ => target.trim_start_matches("-qualified ").trim_start_matches("-function ").into(),
    };
    // The debugger's own variables do not exist before it starts.
    let condition = breakpoint.condition.as_ref();
    if condition.is_some_and(|condition| condition.split('$').skip(1).any(|name| !name.starts_with(['_', 'r']))) {
        return None;
    }
    let purpose = if condition.is_some() { TEST_WITHOUT_DEBUGGER } else { hit.map(|_| COUNT_WITHOUT_DEBUGGER)? };
    let options = [("--at", Some(place)), ("--if", condition.cloned()), ("--hit", hit.map(|hit| hit.to_string()))];
    Some(Advice::Reach {
        purpose,
        options: options.into_iter().filter_map(|(name, value)| Some([name.into(), value?])).flatten().collect(),
    })
}

fn at(name: &str, hit: u64) -> Vec<String> {
    ["--at", name, "--hit", &hit.to_string()].map(String::from).into()
}

/// Keeps one significant digit, and gives at least 1.
fn round_down(count: f64) -> u64 {
    let count = (count as u64).max(1);
    count - count % 10u64.pow(count.ilog10())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggested_hit_is_round_and_never_above_the_count() {
        assert_eq!([0.0, 7.9, 19_999.0, f64::NAN].map(round_down), [1, 7, 10_000, 1]);
    }
}
