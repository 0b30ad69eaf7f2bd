//! Checks what the kernel lets this user do.

use super::check::{DoctorCheckResult, DoctorCheckStatus};
use super::trial;
use crate::host::{output_of, perf_event_paranoia, yama_scope};
use crate::linux::Tid;
use crate::linux::signals::SignalNumber;
use crate::recording::{PerfRestriction, SamplingObstacle, SystemRestriction};
use crate::report::{OPEN_YAMA, restriction_and_remedy};
use crate::sample::{AttachedProcess, PerfAccess, system_restrictions};
use anyhow::Result;
use std::process::Command;
use std::time::Duration;

const OPEN_PERF: &str = "sudo sysctl kernel.perf_event_paranoid=1";
const IN_A_CONTAINER: &str = "in a container, docker run --cap-add SYS_PTRACE --security-opt seccomp=unconfined";

pub fn ptrace() -> DoctorCheckResult {
    let check = |status, message: &str| DoctorCheckResult::new("ptrace", status, message);
    match trial::run(&[]) {
        Ok(run)
            if !run.start.restrictions.contains(&SystemRestriction::NoMemoryReads)
                && trial::has_running_stacks(&run, false) =>
        {
            check(DoctorCheckStatus::Works, "a program that dbgprof starts gives stacks")
        }
        Ok(_) => {
            explained(check, DoctorCheckStatus::Broken, "a program that dbgprof starts gives no stacks", IN_A_CONTAINER)
        }
        Err(error) => check(DoctorCheckStatus::Broken, &format!("cannot be tried: {error:#}")),
    }
}

/// A restriction of the whole system gives its own reason and remedy, in place of the usual one.
fn explained(
    check: impl Fn(DoctorCheckStatus, &str) -> DoctorCheckResult,
    status: DoctorCheckStatus,
    failure: &str,
    usual_fix: &str,
) -> DoctorCheckResult {
    match system_restrictions().first().copied().map(restriction_and_remedy) {
        Some((reason, remedy)) => check(status, &format!("{failure}: {reason}")).with_fix(remedy),
        None => check(status, failure).with_fix(usual_fix),
    }
}

pub fn attaching() -> DoctorCheckResult {
    let scope = yama_scope().map_or("no Yama here".into(), |scope| format!("Yama's ptrace_scope is {scope}"));
    let check = |status, message: &str| DoctorCheckResult::new("attach", status, format!("{message} ({scope})"));
    let refused = |fix| {
        explained(
            check,
            DoctorCheckStatus::Limited,
            "a program that is already running gives states, but no stacks",
            fix,
        )
    };
    match obstacle_of_an_orphan() {
        Ok(None) if system_restrictions().contains(&SystemRestriction::HiddenAddresses) => refused(IN_A_CONTAINER),
        Ok(None) => check(DoctorCheckStatus::Works, "a program that is already running gives stacks"),
        Ok(Some(SamplingObstacle::Yama)) => refused("sudo dbgprof attach PID").with_fix(OPEN_YAMA),
        Ok(Some(_)) => refused(IN_A_CONTAINER),
        Err(error) => check(DoctorCheckStatus::Limited, &format!("cannot be tried: {error:#}")),
    }
}

/// Tries to attach to an orphaned process. A descendant would prove nothing, because Yama lets dbgprof trace those.
fn obstacle_of_an_orphan() -> Result<Option<SamplingObstacle>> {
    let (_, id) =
        output_of(Command::new("/bin/sh").args(["-c", "/bin/sleep 60 2>&- & echo $!"]), Duration::from_secs(10))?;
    let orphan = AttachedProcess::find(Tid(id.trim().parse()?))?;
    let obstacle = orphan.obstacle();
    SignalNumber::KILL.send_to_process(orphan.pid)?;
    Ok(obstacle)
}

pub fn perf_event() -> DoctorCheckResult {
    let limited = |why: &str| {
        DoctorCheckResult::new("perf_event", DoctorCheckStatus::Limited, format!("{why}, so ptrace is used"))
    };
    match PerfAccess::try_out().limit {
        None => {
            DoctorCheckResult::new("perf_event", DoctorCheckStatus::Works, "running threads are sampled without a stop")
        }
        Some(PerfRestriction::NoKernelTime) => limited("would miss the kernel's time").with_fix(OPEN_PERF),
        Some(PerfRestriction::LockedMemory) => limited("gets no locked memory").with_fix("ulimit -l 65536"),
        Some(PerfRestriction::Refused) => fixes_for_refused_perf(perf_event_paranoia())
            .iter()
            .fold(limited("is refused"), |check, &fix| check.with_fix(fix)),
    }
}

/// Debian's and Ubuntu's kernels add levels above 2, at which CAP_PERFMON is not enough.
fn fixes_for_refused_perf(paranoia: Option<i32>) -> &'static [&'static str] {
    match paranoia {
        Some(3..) => &[OPEN_PERF, "in a container, docker run --cap-add SYS_ADMIN"],
        _ => &["in a container, docker run --cap-add PERFMON"],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_capability_for_perf_event_depends_on_the_level_of_paranoia() {
        for (level, wanted, useless) in
            [(2, "PERFMON", "SYS_ADMIN"), (3, "SYS_ADMIN", "PERFMON"), (4, "SYS_ADMIN", "PERFMON")]
        {
            let fixes = fixes_for_refused_perf(Some(level)).concat();
            assert!(fixes.contains(wanted) && !fixes.contains(useless), "{level}: {fixes}");
        }
    }
}
