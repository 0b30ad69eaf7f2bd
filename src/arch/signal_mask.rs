//! A set of signals in the kernel's layout, which is also that of `/proc/PID/status`.

use crate::recording::SignalNumber;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SignalMask(pub u64);

impl SignalMask {
    pub const ALL: Self = Self(u64::MAX);

    pub fn all_but(signal: SignalNumber) -> Self {
        Self(!(1 << (signal.0 - 1)))
    }

    pub fn with(self, signal: SignalNumber) -> Self {
        Self(self.0 | !Self::all_but(signal).0)
    }

    pub fn contains(self, signal: SignalNumber) -> bool {
        self.0 & !Self::all_but(signal).0 != 0
    }

    pub fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }
}
