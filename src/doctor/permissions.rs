//! Checks what the kernel lets this user do.

use super::check::{DoctorCheckResult, DoctorCheckStatus};
use super::trial;
use crate::host::{output_of, perf_event_paranoia, yama_scope};
use crate::recording::{PerfRestriction, SamplingObstacle};
use crate::report::OPEN_YAMA;
use crate::sample::{AttachedProcess, PerfAccess};
use crate::sys::Tid;
use crate::sys::signals::SignalNumber;
use anyhow::Result;
use std::process::Command;
use std::time::Duration;

const IN_A_CONTAINER: &str = "in a container, docker run --cap-add SYS_PTRACE --security-opt seccomp=unconfined";

pub fn ptrace() -> DoctorCheckResult {
    let check = |status, message: &str| DoctorCheckResult::new("ptrace", status, message);
    match trial::run(&[]) {
        Ok(run) if trial::has_running_stacks(&run, false) => {
            check(DoctorCheckStatus::Works, "a program that dbgprof starts gives stacks")
        }
        Ok(_) => {
            let refused = check(DoctorCheckStatus::Broken, "a program that dbgprof starts gives no stacks");
            match yama_scope() {
                Some(2) => refused.with_fix(OPEN_YAMA),
                Some(3) => refused.with_fix("set kernel.yama.ptrace_scope below 3 in /etc/sysctl.d, and reboot"),
                _ => refused.with_fix(IN_A_CONTAINER),
            }
        }
        Err(error) => check(DoctorCheckStatus::Broken, &format!("cannot be tried: {error:#}")),
    }
}

pub fn attaching() -> DoctorCheckResult {
    let scope = yama_scope().map_or("no Yama here".into(), |scope| format!("Yama's ptrace_scope is {scope}"));
    let check = |status, message: &str| DoctorCheckResult::new("attach", status, format!("{message} ({scope})"));
    let refused = check(DoctorCheckStatus::Limited, "a program that is already running gives states, but no stacks");
    match obstacle_of_an_orphan() {
        Ok(None) => check(DoctorCheckStatus::Works, "a program that is already running gives stacks"),
        Ok(Some(SamplingObstacle::Yama)) => refused.with_fix("sudo dbgprof attach PID").with_fix(OPEN_YAMA),
        Ok(Some(_)) => refused.with_fix(IN_A_CONTAINER),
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
    const OPEN_PERF: &str = "sudo sysctl kernel.perf_event_paranoid=1";
    let limited = |why: &str| {
        DoctorCheckResult::new("perf_event", DoctorCheckStatus::Limited, format!("{why}, so ptrace is used"))
    };
    let is_setting_at_fault = perf_event_paranoia() > Some(2) && !nix::unistd::geteuid().is_root();
    match PerfAccess::try_out().limit {
        None => {
            DoctorCheckResult::new("perf_event", DoctorCheckStatus::Works, "running threads are sampled without a stop")
        }
        Some(PerfRestriction::NoKernelTime) => limited("would miss the kernel's time").with_fix(OPEN_PERF),
        Some(PerfRestriction::LockedMemory) => limited("gets no locked memory").with_fix("ulimit -l 65536"),
        Some(PerfRestriction::Refused) if is_setting_at_fault => limited("is refused").with_fix(OPEN_PERF),
        Some(PerfRestriction::Refused) => {
            limited("is refused").with_fix("in a container, docker run --cap-add PERFMON")
        }
    }
}
