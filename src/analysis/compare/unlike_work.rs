//! Tells when two runs that ended by themselves did different work, so that the ratio of their times means nothing.

use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::thresholds::{
    CPU_SHARE_OF_LESS_WORK, FEWEST_SAMPLES, FURTHER_WORK_RATIO, HELD_SHARE_OF_UNLIKE_RUNS, MAJORITY, NOTICEABLE_RATIO,
    OWN_CODE_OF_FEWER_TURNS, SHORTEST_FURTHER_WORK, UNLIKE_LAUNCHES_RATIO,
};
use crate::recording::{GpuTrace, ProgramExit};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnlikeWork {
    /// The run alone failed, and the debugged run got further or succeeded.
    HiddenFailure {
        is_device_fault: bool,
    },
    Endings,
    /// The lines of `--progress` differ in number.
    Progress,
    /// The run that was held longer ran less, as a program does that works for a fixed time. This holds the seconds for which
    /// each of the two ran in its own code.
    LessOwnCode([f64; 2]),
    /// The debugged run made far fewer launches in about the same time.
    FewerLaunches,
}

impl UnlikeWork {
    /// `None` if nothing speaks against the same work. Both runs must have ended by themselves.
    pub fn between(a: &RunLedger, b: &RunLedger) -> Option<Self> {
        let in_either_order = |test: fn(&RunLedger, &RunLedger) -> Option<Self>| test(a, b).or_else(|| test(b, a));
        let units = |ledger: &RunLedger| ledger.run.progress_marks.last().map(|mark| mark.units);
        if let Some(hidden) = in_either_order(hidden_failure) {
            return Some(hidden);
        }
        if a.run.own_exit() != b.run.own_exit() {
            return Some(Self::Endings);
        }
        match units(a).zip(units(b)) {
            Some((a, b)) if a.max(b) as f64 > NOTICEABLE_RATIO * a.min(b) as f64 => Some(Self::Progress),
            Some(_) => None,
            None => in_either_order(less_own_code).or_else(|| in_either_order(fewer_launches)),
        }
    }
}

fn has_failed(ledger: &RunLedger) -> bool {
    ledger.run.own_exit().is_some_and(|exit| exit != ProgramExit::Code(0))
}

fn held(ledger: &RunLedger) -> f64 {
    ledger.seconds(|entry| entry.cost == Cost::Stopped || (entry.cost == Cost::Queued && entry.reason().is_some()))
}

fn launches_by_host(trace: &GpuTrace) -> Option<f64> {
    let all = trace.sum_of_kernels(|_| true);
    trace.gap.is_none().then(|| all.launches.saturating_sub(all.launches_by_graphs) as f64)
}

fn hidden_failure(alone: &RunLedger, debugged: &RunLedger) -> Option<UnlikeWork> {
    if alone.is_debugged || !debugged.is_debugged || !has_failed(alone) {
        return None;
    }
    // cuda-gdb ends a run at a device fault, so one that it let end by itself had none.
    let is_device_fault = debugged.debugger_facts.debugs_kernels
        && debugged.run.start.under.is_some()
        && alone.work.trace.is_some_and(GpuTrace::has_untimed_launches);
    // A thread also runs in the kernel for each stop, though for less time than it is held.
    let own_code = debugged.work.own_code - held(debugged);
    let ran_longer = own_code > FURTHER_WORK_RATIO * alone.work.own_code + SHORTEST_FURTHER_WORK;
    let launches = alone.work.trace.and_then(launches_by_host);
    let launched_more = launches.is_some_and(|launches| {
        debugged.work.launch_waits > UNLIKE_LAUNCHES_RATIO * launches.max(FEWEST_SAMPLES as f64)
    });
    let has_succeeded = debugged.run.own_exit() == Some(ProgramExit::Code(0));
    (is_device_fault || ran_longer || launched_more || has_succeeded)
        .then_some(UnlikeWork::HiddenFailure { is_device_fault })
}

fn less_own_code(free: &RunLedger, hindered: &RunLedger) -> Option<UnlikeWork> {
    let held_longer = held(hindered) - held(free);
    let less = free.work.own_code - hindered.work.own_code;
    let makes_up_for_stops = less >= MAJORITY * held_longer
        && hindered.growth.ran.seconds() < CPU_SHARE_OF_LESS_WORK * free.growth.ran.seconds();
    // A program that also sleeps in each turn makes up for the stops with its sleeps too.
    let ends_on_time =
        hindered.sampled() < NOTICEABLE_RATIO * free.sampled() && less >= OWN_CODE_OF_FEWER_TURNS * free.work.own_code;
    let is_less = held_longer >= HELD_SHARE_OF_UNLIKE_RUNS * hindered.sampled()
        && less >= FEWEST_SAMPLES as f64 * free.longest_interval().seconds()
        && (makes_up_for_stops || ends_on_time);
    is_less.then_some(UnlikeWork::LessOwnCode([free.work.own_code, hindered.work.own_code]))
}

fn fewer_launches(alone: &RunLedger, debugged: &RunLedger) -> Option<UnlikeWork> {
    let launches = alone.work.trace.and_then(launches_by_host)?;
    let is_launch_loop = debugged.share(debugged.seconds(|entry| entry.is_launch_wait())) >= HELD_SHARE_OF_UNLIKE_RUNS;
    // A launch under compute-sanitizer need not wait.
    let is_fewer =
        debugged.debugger_facts.debugs_kernels && debugged.work.launch_waits * UNLIKE_LAUNCHES_RATIO < launches;
    (is_launch_loop && is_fewer).then_some(UnlikeWork::FewerLaunches)
}
