//! Decides whether a symbol that was read after a sample was the handle's symbol at the time of the sample.
//!
//! A handle is read after unwinding, when the thread may have left the launch. By then the program may have unloaded
//! the kernel, and loaded another that got the same handle.

use crate::arch::Address;
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};

/// After a sign of unloading, earlier readings prove nothing for this long. In a loop that loads and unloads, a handle
/// can belong to one kernel before and after a sample, and to another in between.
const DISTRUST_AFTER_UNLOAD: Duration = Duration::from_secs(1);
const HANDLE_LIMIT: usize = 1 << 14;

/// What has been read from the kernel handles of one process.
#[derive(Default)]
pub struct KernelNameCache {
    /// Each handle's symbol, and when it was first read.
    symbols: FxHashMap<Address, (String, Instant)>,
    last_unload: Option<Instant>,
}

impl KernelNameCache {
    pub fn note_unload(&mut self, now: Instant) {
        self.symbols.clear();
        self.last_unload = Some(now);
    }

    /// Notes a reading that has just been made, and returns whether the handle had the same symbol before the sample.
    pub fn confirms(&mut self, handle: Address, symbol: &str, sampled_at: Instant, now: Instant) -> bool {
        match self.symbols.get(&handle) {
            Some((known, since)) if known == symbol => {
                return *since < sampled_at
                    && self.last_unload.is_none_or(|at| at + DISTRUST_AFTER_UNLOAD < sampled_at);
            }
            Some(_) => self.note_unload(now),
            None if self.symbols.len() == HANDLE_LIMIT => self.symbols.clear(),
            None => {}
        }
        self.symbols.insert(handle, (symbol.into(), now));
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each reading is a symbol, and the milliseconds of its sample. It is made 5 ms after the sample.
    fn confirmed(mut history: KernelNameCache, start: Instant, readings: &[(&str, u64)]) -> Vec<bool> {
        let at = |millis| start + Duration::from_millis(millis);
        readings
            .iter()
            .map(|&(symbol, millis)| history.confirms(Address(8), symbol, at(millis), at(millis + 5)))
            .collect()
    }

    #[test]
    fn a_symbol_must_have_been_read_before_the_sample() {
        let readings = [("a", 0), ("a", 2), ("a", 10)];
        assert_eq!(confirmed(KernelNameCache::default(), Instant::now(), &readings), [false, false, true]);
    }

    #[test]
    fn a_handle_that_changes_its_symbol_is_distrusted_for_a_while() {
        let readings = [("a", 0), ("b", 10), ("b", 20), ("b", 2000)];
        assert_eq!(confirmed(KernelNameCache::default(), Instant::now(), &readings), [false, false, false, true]);
    }

    #[test]
    fn an_unload_ends_all_trust() {
        let (mut history, start) = (KernelNameCache::default(), Instant::now());
        history.confirms(Address(8), "a", start, start);
        history.note_unload(start);
        assert_eq!(confirmed(history, start, &[("a", 10), ("a", 20), ("a", 2000)]), [false, false, true]);
    }
}
