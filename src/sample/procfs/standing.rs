//! What is asked of a process only once: whose it is, and how old.

use super::ThreadFiles;
use crate::sys::{Pid, Tid};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{SysconfVar, Uid, sysconf};
use std::time::Duration;

pub struct Standing {
    pub pid: Pid,
    /// What `getpid` tells it, in its own pid namespace.
    pub inner_pid: Pid,
    /// The effective user.
    pub owner: Uid,
}

/// Of the process that has this thread.
pub fn standing(tid: Tid) -> Option<Standing> {
    parse(&std::fs::read(format!("/proc/{tid}/status")).ok()?)
}

pub(super) fn parse(status: &[u8]) -> Option<Standing> {
    let text = String::from_utf8_lossy(status);
    let values = |key| Some(text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace());
    let pid = Pid(values("Tgid:")?.next()?.parse().ok()?);
    let inner_pid = values("NStgid:").and_then(|ids| ids.last()?.parse().ok()).map_or(pid, Pid);
    Some(Standing { pid, inner_pid, owner: Uid::from_raw(values("Uid:")?.nth(1)?.parse().ok()?) })
}

/// Rounded up, by more than a file's clock lags.
pub fn age_of(pid: Pid) -> Option<Duration> {
    const SLACK: Duration = Duration::from_millis(20);
    let ticks = ThreadFiles::new(pid, pid.main_thread()).stat()?.started;
    let started = Duration::from_secs_f64(ticks as f64 / sysconf(SysconfVar::CLK_TCK).ok()?? as f64);
    Some(Duration::from(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?).saturating_sub(started) + SLACK)
}
