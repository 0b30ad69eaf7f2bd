//! Answers the rarer questions about processes, for which no file of /proc is kept open.

use super::identity::identity;
use super::stat::{ProcStat, ProcStateLetter};
use super::thread_files::ThreadProcFiles;
use crate::linux::signals::SignalNumber;
use crate::linux::{Pid, Tid};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{SysconfVar, sysconf};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Lists the entries of a directory whose names are numbers.
fn numbers_in(directory: &str) -> impl Iterator<Item = i32> + use<> {
    std::fs::read_dir(directory)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

pub fn all_processes() -> impl Iterator<Item = Pid> {
    numbers_in("/proc").map(Pid)
}

pub fn threads_of(pid: Pid) -> impl Iterator<Item = Tid> {
    numbers_in(&format!("/proc/{pid}/task")).map(Tid)
}

pub fn is_own_thread(tid: Tid) -> bool {
    Path::new(&format!("/proc/self/task/{tid}")).exists()
}

/// The link is read through a thread, since a process whose main thread has exited shows neither its executable nor its
/// arguments.
pub fn executable(pid: Pid, tid: Tid) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/task/{tid}/exe")).ok()
}

pub fn arguments(pid: Pid, tid: Tid) -> Vec<Vec<u8>> {
    let all = std::fs::read(format!("/proc/{pid}/task/{tid}/cmdline")).unwrap_or_default();
    all.split(|&byte| byte == 0).map(Vec::from).collect()
}

pub fn stat_of(pid: Pid) -> Option<ProcStat> {
    ThreadProcFiles::new(pid, pid.main_thread()).stat()
}

/// Returns the time since the process started. It is rounded up by more than the clock of file timestamps lags, so that
/// it can be compared with a file's age.
pub fn age_of(pid: Pid) -> Option<Duration> {
    const SLACK: Duration = Duration::from_millis(20);
    let ticks = stat_of(pid)?.started;
    let started = Duration::from_secs_f64(ticks as f64 / sysconf(SysconfVar::CLK_TCK).ok()?? as f64);
    Some(Duration::from(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?).saturating_sub(started) + SLACK)
}

/// A process lives on after its main thread has exited.
pub fn is_alive(pid: Pid, stat: &ProcStat) -> bool {
    stat.state != ProcStateLetter::Dead || threads_of(pid).count() > 1
}

/// Returns the process that traces this process, unless that is dbgprof.
pub fn tracer_of(pid: Pid) -> Option<Pid> {
    let tracer = ThreadProcFiles::new(pid, threads_of(pid).last()?).status()?.tracer?;
    Some(identity(tracer)?.pid).filter(|&tracer| tracer != Pid::own())
}

/// Whether job control has stopped the process.
pub fn bytes_written_by(tid: Tid) -> Option<u64> {
    let counts = std::fs::read_to_string(format!("/proc/{tid}/task/{tid}/io")).ok()?;
    counts.lines().find_map(|line| line.strip_prefix("wchar: ")?.parse().ok())
}

pub fn is_suspended(pid: Pid) -> bool {
    stat_of(pid).is_some_and(|stat| stat.state == ProcStateLetter::Stopped)
}

/// Whether the process has a handler for a signal that was sent to it, and has taken the signal.
pub fn is_handling(pid: Pid, signal: SignalNumber) -> bool {
    let status = threads_of(pid).last().and_then(|tid| ThreadProcFiles::new(pid, tid).status());
    status.is_some_and(|status| status.caught.contains(signal) && !status.pending_for_process.contains(signal))
}

/// Whether the thread is gone, or is a zombie.
pub fn has_ended(tid: Tid) -> bool {
    stat_of(Pid(tid.0)).is_none_or(|stat| stat.state == ProcStateLetter::Dead)
}

/// The path by which dbgprof reaches the file that has this path for the thread.
pub fn path_as_seen_by(tid: Tid, path: &Path) -> PathBuf {
    match path.strip_prefix("/") {
        Ok(relative) => Path::new(&format!("/proc/{tid}/root")).join(relative),
        Err(_) => Path::new(&format!("/proc/{tid}/cwd")).join(path),
    }
}

/// An entry of the auxiliary vector that the kernel has given a 64-bit program.
pub fn auxiliary_value(tid: Tid, kind: u64) -> Option<u64> {
    let bytes = std::fs::read(format!("/proc/{tid}/auxv")).ok()?;
    let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
    words.as_chunks().0.iter().find_map(|&[key, value]| (key == kind).then_some(value))
}

/// The CPU on which the thread last ran, and that CPU's scheduler clock at that moment.
pub fn last_run_of(tid: Tid) -> Option<(usize, Duration)> {
    const CPU_FIELD: usize = 39;
    let read = |name| std::fs::read(format!("/proc/{tid}/task/{tid}/{name}")).ok();
    let stat = String::from_utf8_lossy(&read("stat")?).into_owned();
    // The fields after the name begin with the third.
    let cpu = stat.rsplit_once(')')?.1.split_whitespace().nth(CPU_FIELD - 3)?.parse().ok()?;
    let sched = String::from_utf8_lossy(&read("sched")?).into_owned();
    let value = sched.lines().find_map(|line| line.strip_prefix("se.exec_start"))?.rsplit(':').next()?;
    let milliseconds: f64 = value.trim().parse().ok().filter(|&milliseconds| milliseconds > 0.0)?;
    Some((cpu, Duration::try_from_secs_f64(milliseconds / 1e3).ok()?))
}
