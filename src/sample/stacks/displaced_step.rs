//! Recognises gdb's displaced steps. gdb steps over a breakpoint by running a copy of the instruction, which it writes
//! over the program's entry point. During such a step, the program counter says nothing about the thread's stack.
//!
//! The code at the entry point is proof, but gdb restores it when the step ends, so it can be checked only while the
//! debugger is borrowed. In all other cases the unwound stack is checked, which is enough to discard a sample but not
//! to decide how a thread is resumed.

use super::thread::SampledThread;
use crate::arch::registers::{BREAKPOINT, WORD};
use crate::linux::{Address, memory};
use crate::recording::{LONGEST_INSTRUCTION, StackEndReason};
use crate::unwind::{AddressInModule, MappedCode, UnwoundStack};
use std::sync::atomic::Ordering;

/// gdb's copies lie within this many bytes after the entry point.
const STEP_BUFFERS_SIZE: u64 = 64;

/// Whether `pc` is at an instruction that gdb has written over the entry point.
pub fn is_displaced_instruction(thread: &SampledThread, pc: Address) -> bool {
    let Some(at) = buffer_at(thread, pc) else { return false };
    memory::read_array::<LONGEST_INSTRUCTION>(thread.tid, pc)
        .is_ok_and(|in_memory| is_overwritten(&in_memory, at.module.image.loaded(at.address, LONGEST_INSTRUCTION as _)))
}

fn is_overwritten(in_memory: &[u8], in_file: &[u8]) -> bool {
    in_memory.iter().zip(in_file).any(|(byte, original)| byte != original && [*byte] != BREAKPOINT[..])
}

/// Empties a stack that no thread can have, and that the copy of an instruction at the entry point explains. It may
/// claim that the program's entry point has callers. Or it may claim to be the outermost frame alone, although the thread has long
/// left that frame.
pub fn clear_if_displaced(unwound: &mut UnwoundStack, thread: &SampledThread, pc: Address) {
    let is_displaced = match (&unwound.frames[..], thread.stack_top()) {
        ([leaf, _, ..], _) => buffer_at(thread, pc)
            .is_some_and(|at| at.module.image.is_program && leaf.start == Some(at.module.image.entry)),
        _ if unwound.end != StackEndReason::Complete => false,
        ([_], Some(top)) => unwound.outermost_sp.offset(WORD) < top,
        // The top is unknown if no stack of the thread could be unwound to its end, as in a Go program.
        ([_], None) => buffer_at(thread, pc).is_some() && thread.has_shown_callers.load(Ordering::Relaxed),
        ([], _) => false,
    };
    thread.has_shown_callers.fetch_or(unwound.frames.len() > 1, Ordering::Relaxed);
    if is_displaced {
        unwound.frames.clear();
        unwound.stack_pointers.clear();
        unwound.end = StackEndReason::Complete;
    }
}

/// `None` unless `pc` is where gdb puts its copies.
fn buffer_at(thread: &SampledThread, pc: Address) -> Option<AddressInModule> {
    let Some(MappedCode::File(at)) = thread.code_at(pc) else { return None };
    (at.address.0.wrapping_sub(at.module.image.entry.0) < STEP_BUFFERS_SIZE).then_some(at)
}

/// Whether [`clear_if_displaced`] has emptied the stack.
pub fn is_displaced_stack(unwound: &UnwoundStack) -> bool {
    unwound.frames.is_empty() && unwound.end == StackEndReason::Complete
}

#[cfg(test)]
#[cfg(target_arch = "x86_64")]
mod tests {
    use super::*;

    #[test]
    fn a_breakpoint_at_the_entry_point_is_no_displaced_instruction() {
        assert!(!is_overwritten(&[1, 2, 3], &[1, 2, 3]));
        assert!(!is_overwritten(&[BREAKPOINT[0], 2, 3], &[1, 2, 3]));
        assert!(is_overwritten(&[1, 9, 3], &[1, 2, 3]));
    }
}
