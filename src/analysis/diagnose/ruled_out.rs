//! The usual suspects that were measured and found small. One that could be hiding in time without a stack, or in
//! stops without a reason, is not listed.

use super::unclaimed::UnclaimedTime;
use super::{Finding, words};
use crate::analysis::ledger::{Cost, EntryDetail, LedgerEntry};
use crate::analysis::stop_reasons::StopReason;
use crate::cuda::CudaPath;
use crate::recording::DebuggerKind;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct RuledOutCause {
    /// That of the finding that it would have been.
    pub id: &'static str,
    pub seconds: f64,
    pub summary: String,
}

fn without_stack(entry: &LedgerEntry) -> bool {
    entry.stack.is_none() && matches!(entry.cost, Cost::Unknown | Cost::Blocked)
}

pub fn suspects(case: &UnclaimedTime, findings: &[Finding]) -> Vec<RuledOutCause> {
    let profile = case.profile;
    let stopped = |fits: fn(StopReason) -> bool| profile.seconds(|entry| entry.reason().is_some_and(fits));
    let unexplained = profile.seconds(|entry| {
        entry.cost == Cost::Stopped && entry.reason().is_none() && !case.is(entry, |reading| reading.starts_cuda)
    });
    let is_traced = profile.is_debugged && profile.debugger != Some(DebuggerKind::Sanitizer);
    let no_stack = profile.seconds(without_stack);
    let debugs_cuda = case.options.debugs_kernels() && profile.entries.iter().any(|entry| entry.path != CudaPath::None);
    let launch_stops = stopped(|reason| matches!(reason, StopReason::LaunchEvent | StopReason::DeviceBreakpoint));
    let breakpoints =
        stopped(|reason| matches!(reason, StopReason::Breakpoint | StopReason::DeviceBreakpoint | StopReason::Step));
    let contention = profile.seconds(|entry| entry.detail == Some(EntryDetail::Contention));
    let faults = profile.seconds(|entry| matches!(entry.detail, Some(EntryDetail::Fault(_))));
    // Whether it applies, its id and name, its seconds, and the seconds that it could be hiding in.
    let candidates = [
        (true, "allocator-churn", "the host allocator", profile.cost(Cost::Allocator), no_stack),
        (debugs_cuda, "launch-events", "break_on_launch", launch_stops, unexplained),
        (
            debugs_cuda,
            "api-errors",
            "failing CUDA calls",
            stopped(|reason| reason == StopReason::ApiError),
            unexplained,
        ),
        (is_traced, "breakpoint", "breakpoints", breakpoints, unexplained),
        (is_traced, "signals", "signals", stopped(|reason| matches!(reason, StopReason::Signal(_))), unexplained),
        (true, "page-faults", "page faults", faults, no_stack),
        (profile.growth.timeslices > 0, "cpu-contention", "CPU contention", contention, 0.0),
    ];
    let is_cleared = |&(applies, id, _, seconds, hiding): &(bool, &str, _, f64, f64)| {
        applies && !case.stands_out(seconds + hiding) && findings.iter().all(|finding| finding.id != id)
    };
    let suspect = |(_, id, name, seconds, _)| {
        let share = words::percent(profile.share(seconds));
        let figure = match id {
            "allocator-churn" => format!("minor: {}, {share} of the run", words::seconds(seconds)),
            _ if seconds == 0.0 => "none seen".into(),
            _ => share,
        };
        RuledOutCause { id, seconds, summary: format!("{name} ({figure})") }
    };
    candidates.into_iter().filter(is_cleared).map(suspect).collect()
}

pub fn allocator_doubt(case: &UnclaimedTime) -> Option<String> {
    let (heap, unseen) = (case.profile.cost(Cost::Allocator), case.profile.seconds(without_stack));
    let [heap_share, unseen_share] = [heap, unseen].map(|seconds| words::percent(case.profile.share(seconds)));
    (!case.stands_out(heap) && case.stands_out(heap + unseen))
        .then(|| format!("The host allocator cannot be judged: it was seen in {heap_share} of the run, and {unseen_share} has no stacks."))
}
