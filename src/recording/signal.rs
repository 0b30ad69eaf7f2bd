//! Signals by their numbers on Linux on x86-64 and Arm. A recording has these numbers whichever system reads it.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::RangeInclusive;

/// The names of signals 1 to 31, without `SIG`.
const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM",
    "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO",
    "PWR", "SYS",
];

/// gdb names these by their numbers, such as `SIG34`.
const REAL_TIME_NUMBERS: RangeInclusive<i32> = 32..=64;

/// Any signal, real-time ones included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SignalNumber(pub i32);

impl SignalNumber {
    pub const HANG_UP: Self = Self(1);
    pub const INTERRUPT: Self = Self(2);
    pub const QUIT: Self = Self(3);
    pub const ILL: Self = Self(4);
    pub const TRAP: Self = Self(5);
    pub const ABORT: Self = Self(6);
    pub const BUS: Self = Self(7);
    pub const FPE: Self = Self(8);
    pub const KILL: Self = Self(9);
    pub const SEGV: Self = Self(11);
    pub const TERM: Self = Self(15);
    pub const CHILD: Self = Self(17);
    pub const CONT: Self = Self(18);
    pub const STOP: Self = Self(19);
    pub const SUSPEND: Self = Self(20);
    pub const BACKGROUND_READ: Self = Self(21);
    pub const URGENT: Self = Self(23);
    pub const FILE_SIZE_LIMIT: Self = Self(25);
    pub const WINCH: Self = Self(28);
    pub const BAD_SYSTEM_CALL: Self = Self(31);
    /// glibc's cancellation signal, which only glibc itself can block.
    pub const LIBC_INTERNAL: Self = Self(32);

    /// `name` is such as `SIGSEGV`.
    pub fn named(name: &str) -> Option<Self> {
        (1..=*REAL_TIME_NUMBERS.end()).map(Self).find(|signal| signal.to_string() == name)
    }
}

impl fmt::Display for SignalNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match usize::try_from(self.0).ok().and_then(|number| NAMES.get(number.checked_sub(1)?)) {
            Some(name) => write!(f, "SIG{name}"),
            None if REAL_TIME_NUMBERS.contains(&self.0) => write!(f, "SIG{}", self.0),
            None => write!(f, "signal {}", self.0),
        }
    }
}

#[cfg(all(test, capture))]
mod tests {
    use super::*;
    use nix::sys::signal::Signal;

    #[test]
    fn names_and_numbers_are_those_of_linux() {
        for signal in Signal::iterator() {
            assert_eq!(SignalNumber(signal as i32).to_string(), signal.as_str());
        }
        use SignalNumber as S;
        let named = [S::TRAP, S::KILL, S::TERM, S::CHILD, S::CONT, S::STOP, S::SUSPEND, S::URGENT, S::WINCH];
        let names = named.map(|signal| signal.to_string()).join(" ");
        assert_eq!(names, "SIGTRAP SIGKILL SIGTERM SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGURG SIGWINCH");
        assert_eq!([0, 34, -1].map(|number| SignalNumber(number).to_string()), ["signal 0", "SIG34", "signal -1"]);
    }
}
