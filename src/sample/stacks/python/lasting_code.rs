//! Remembers the code objects that can be read after the thread has moved on, which keeps stops short.
//!
//! A program that compiles code as it runs gets the same addresses again and again, for code objects and for their
//! strings. So an address alone proves nothing: a remembered object is still read for each sample, only later, and must
//! then have the same fingerprint.

use crate::arch::Address;
use rustc_hash::FxHashMap;

const ENTRY_LIMIT: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum CodeObjectAddressReuse {
    AlwaysHeld {
        fingerprint: u64,
    },
    /// The address has held more than one code object, and is never trusted again.
    Reused,
}

#[derive(Default)]
pub struct CodeObjectReuseTracker(FxHashMap<Address, CodeObjectAddressReuse>);

impl CodeObjectReuseTracker {
    pub fn may_be_read_late(&self, code: Address) -> bool {
        matches!(self.0.get(&code), Some(CodeObjectAddressReuse::AlwaysHeld { .. }))
    }

    /// Notes a code object that was read while a thread that ran it stood still.
    pub fn remember(&mut self, code: Address, fingerprint: u64) {
        if self.0.len() < ENTRY_LIMIT {
            self.0.entry(code).or_insert(CodeObjectAddressReuse::AlwaysHeld { fingerprint });
        }
    }

    /// Whether a late read has found the remembered object.
    pub fn confirm(&mut self, code: Address, fingerprint: u64) -> bool {
        let is_same = self.0.get(&code) == Some(&CodeObjectAddressReuse::AlwaysHeld { fingerprint });
        if !is_same {
            self.0.insert(code, CodeObjectAddressReuse::Reused);
        }
        is_same
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_has_held_other_code_is_never_trusted_again() {
        let (mut lasting, code) = (CodeObjectReuseTracker::default(), Address(64));
        assert!(!lasting.may_be_read_late(code));
        lasting.remember(code, 1);
        assert!(lasting.may_be_read_late(code) && lasting.confirm(code, 1));
        assert!(!lasting.confirm(code, 2));
        lasting.remember(code, 1);
        assert!(!lasting.may_be_read_late(code) && !lasting.confirm(code, 1));
    }
}
