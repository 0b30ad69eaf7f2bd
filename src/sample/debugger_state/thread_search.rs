//! Finds the objects of the program's threads in a gdb before version 10, which has no pointer to the selected one. While gdb
//! handles an event, its stack points to the event's thread.

use super::memory::{GdbMemory, WORD, halves, is_pointer};
use crate::arch::Address;
use crate::linux::{Tid, procfs};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// The frame that handles an event lies within this many words of the stack's start.
const OUTER_WORDS: usize = 512;
/// A search takes about a hundred reads.
const TIME_BETWEEN_SEARCHES: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct ThreadSearch {
    found: Vec<Address>,
    searched_at: Option<Instant>,
}

impl ThreadSearch {
    /// The threads that the latest search has found, of the searches that found any.
    pub fn threads(&mut self, memory: GdbMemory, stack_start: Address) -> &[Address] {
        if self.searched_at.is_none_or(|at| at.elapsed() > TIME_BETWEEN_SEARCHES) {
            self.searched_at = Some(Instant::now());
            let words = memory.words(stack_start.offset(-((OUTER_WORDS * WORD) as i64)), OUTER_WORDS);
            let pointers: BTreeSet<_> = words.into_iter().filter(|&word| is_pointer(word)).map(Address).collect();
            let found: Vec<_> = pointers.into_iter().filter(|&object| is_thread(memory, object)).collect();
            if !found.is_empty() {
                self.found = found;
            }
        }
        &self.found
    }
}

/// A thread begins with a count of references, the next thread, the kernel's two ids, a zero, and its two numbers in gdb.
fn is_thread(memory: GdbMemory, object: Address) -> bool {
    let Some(&[_, _, pid, tid, 0, numbers, inferior]) = memory.words(object, 7).first_chunk() else { return false };
    halves(numbers).iter().all(|&number| number > 0)
        && is_pointer(inferior)
        && i32::try_from(tid)
            .ok()
            .and_then(|tid| procfs::identity(Tid(tid)))
            .is_some_and(|it| it.pid.0 == halves(pid)[0])
}
