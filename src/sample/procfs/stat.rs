//! `stat` and `schedstat`.

use crate::sys::Pid;
use std::time::Duration;

/// The kernel's one-letter state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Letter {
    Running,
    Sleeping,
    /// In a ptrace stop.
    Traced,
    /// Stopped by job control.
    Stopped,
    Dead,
}

impl Letter {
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

/// Where the executable and the stack begin. It changes with each `execve`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout([u64; 3]);

#[derive(Clone, Debug)]
pub struct Stat {
    pub name: String,
    pub letter: Letter,
    pub parent: Pid,
    /// Forked, and has not called `execve` since.
    pub is_bare_fork: bool,
    pub page_faults: u64,
    /// In clock ticks since boot.
    pub started: u64,
    pub mapped_bytes: u64,
    /// Why it is in a ptrace stop, as `waitpid` will tell the tracer. Zero once the tracer has been told.
    pub stop_code: i32,
    /// `None` in the middle of an `execve`, and where the kernel hides it.
    pub layout: Option<Layout>,
}

impl Stat {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        const FORKED_WITHOUT_EXEC: u64 = 0x40;
        // The name may itself hold spaces and parentheses.
        let (open, close) = (text.iter().position(|&b| b == b'(')?, text.iter().rposition(|&b| b == b')')?);
        let mut fields = [""; 53];
        let rest = std::str::from_utf8(&text[close + 1..]).ok()?.split_ascii_whitespace();
        // Indexed as proc(5) numbers them.
        fields[3..].iter_mut().zip(rest).for_each(|(slot, field)| *slot = field);
        let number = |index: usize| fields[index].parse::<u64>().ok();
        let layout = [number(26)?, number(27)?, number(28)?];
        Some(Self {
            name: String::from_utf8_lossy(text.get(open + 1..close)?).into(),
            letter: Letter::parse(fields[3])?,
            parent: Pid(fields[4].parse().ok()?),
            is_bare_fork: number(9)? & FORKED_WITHOUT_EXEC != 0,
            page_faults: number(10)?.saturating_add(number(12)?),
            started: number(22)?,
            mapped_bytes: number(23)?,
            stop_code: fields[52].parse().unwrap_or(0),
            layout: layout.iter().all(|&address| address > 1).then_some(Layout(layout)),
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    /// Lags by up to a scheduler tick while the thread is on a CPU.
    pub ran: Duration,
    /// Grows when a wait for a CPU ends.
    pub queued: Duration,
    /// How often the thread was given a CPU.
    pub turns: u64,
}

impl Schedule {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let mut numbers = std::str::from_utf8(text).ok()?.split_ascii_whitespace().map(|field| field.parse().ok());
        let (ran, queued, turns) = (numbers.next()??, numbers.next()??, numbers.next()??);
        // A kernel without statistics writes three zeroes.
        (turns > 0).then_some(Self { ran: Duration::from_nanos(ran), queued: Duration::from_nanos(queued), turns })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_fields() {
        let text = b"7 (a) Z 9 (\n\xff) t 5 7 7 0 -1 4194368 30 0 2 0 0 0 0 0 20 0 1 0 88 4096 1 9 10 20 30 0 0";
        let stat = Stat::parse(text).unwrap();
        assert_eq!(stat.name, "a) Z 9 (\n\u{fffd}");
        assert_eq!((stat.letter, stat.parent, stat.page_faults, stat.started), (Letter::Traced, Pid(5), 32, 88));
        assert!(stat.is_bare_fork);
        assert_eq!(stat.layout, Some(Layout([10, 20, 30])));
    }

    #[test]
    fn a_short_line_is_no_stat() {
        assert!(Stat::parse(b"7 (a) R 1").is_none());
        assert!(Stat::parse(b") (").is_none());
    }
}
