//! Parses a thread's `stat` and `schedstat` files.

use crate::linux::{Address, Pid};
use std::time::Duration;

/// The kernel's one-letter state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcStateLetter {
    Running,
    Sleeping,
    /// The thread is in a ptrace stop.
    Traced,
    /// The thread is stopped by job control.
    Stopped,
    Dead,
}

impl ProcStateLetter {
    pub(super) fn parse(text: &str) -> Option<Self> {
        Some(match text.bytes().next()? {
            b'R' => Self::Running,
            b't' => Self::Traced,
            b'T' => Self::Stopped,
            b'Z' | b'X' => Self::Dead,
            _ => Self::Sleeping,
        })
    }
}

/// The start and end of the executable's code and the start of the stack. They change with each `execve`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExecFingerprint([u64; 3]);

impl ExecFingerprint {
    pub fn stack_start(self) -> Address {
        Address(self.0[2])
    }
}

#[derive(Clone, Debug)]
pub struct ProcStat {
    pub name: String,
    pub state: ProcStateLetter,
    pub parent: Pid,
    /// Whether the process has not called `execve` since it was forked.
    pub is_fork_without_exec: bool,
    pub page_faults: u64,
    /// The threads of the whole process, with those that have exited and are not reaped yet.
    pub thread_count: u64,
    /// The start time, in kernel clock ticks since boot.
    pub started: u64,
    pub mapped_bytes: u64,
    /// Why the thread is in a ptrace stop, as `waitpid` will tell the tracer. It is zero once the tracer has been told.
    pub stop_code: i32,
    /// The fingerprint is `None` in the middle of an `execve`, and where the kernel hides the addresses.
    pub exec_fingerprint: Option<ExecFingerprint>,
}

impl ProcStat {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        const FORKED_WITHOUT_EXEC: u64 = 0x40;
        // The name may itself hold spaces and parentheses.
        let (open, close) = (text.iter().position(|&b| b == b'(')?, text.iter().rposition(|&b| b == b')')?);
        let mut fields = [""; 53];
        let rest = std::str::from_utf8(&text[close + 1..]).ok()?.split_ascii_whitespace();
        // The fields are indexed as proc(5) numbers them.
        fields[3..].iter_mut().zip(rest).for_each(|(slot, field)| *slot = field);
        let number = |index: usize| fields[index].parse::<u64>().ok();
        let exec_fingerprint = [number(26)?, number(27)?, number(28)?];
        Some(Self {
            name: String::from_utf8_lossy(text.get(open + 1..close)?).into(),
            state: ProcStateLetter::parse(fields[3])?,
            parent: Pid(fields[4].parse().ok()?),
            is_fork_without_exec: number(9)? & FORKED_WITHOUT_EXEC != 0,
            page_faults: number(10)?.saturating_add(number(12)?),
            thread_count: number(20)?,
            started: number(22)?,
            mapped_bytes: number(23)?,
            stop_code: fields[52].parse().unwrap_or(0),
            exec_fingerprint: exec_fingerprint
                .iter()
                .all(|&address| address > 1)
                .then_some(ExecFingerprint(exec_fingerprint)),
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SchedStat {
    /// The time spent on a CPU. It lags by up to a scheduler tick while the thread is on a CPU.
    pub ran: Duration,
    /// The time spent waiting for a CPU. It grows only when a wait ends.
    pub queued: Duration,
    /// How often the thread was given a CPU.
    pub timeslices: u64,
}

impl SchedStat {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let mut numbers = std::str::from_utf8(text).ok()?.split_ascii_whitespace().map(|field| field.parse().ok());
        let (ran, queued, timeslices) = (numbers.next()??, numbers.next()??, numbers.next()??);
        // A kernel without statistics writes three zeroes.
        (timeslices > 0).then_some(Self {
            ran: Duration::from_nanos(ran),
            queued: Duration::from_nanos(queued),
            timeslices,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_fields() {
        let text = b"7 (a) Z 9 (\n\xff) t 5 7 7 0 -1 4194368 30 0 2 0 0 0 0 0 20 0 1 0 88 4096 1 9 10 20 30 0 0";
        let stat = ProcStat::parse(text).unwrap();
        assert_eq!(stat.name, "a) Z 9 (\n\u{fffd}");
        assert_eq!(
            (stat.state, stat.parent, stat.page_faults, stat.started),
            (ProcStateLetter::Traced, Pid(5), 32, 88)
        );
        assert!(stat.is_fork_without_exec);
        assert_eq!(stat.exec_fingerprint, Some(ExecFingerprint([10, 20, 30])));
    }

    #[test]
    fn a_short_line_is_no_stat() {
        assert!(ProcStat::parse(b"7 (a) R 1").is_none());
        assert!(ProcStat::parse(b") (").is_none());
    }
}
