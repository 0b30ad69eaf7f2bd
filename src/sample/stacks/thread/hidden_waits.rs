//! Tells what a thread was waiting for when a debugger stopped it. On Arm, /proc shows no system call during such a stop.

use crate::arch::syscalls::{CODE_BEFORE_CALL, call_at_end_of, code_around, end_of_call_next_to};
use crate::linux::procfs::ProcSyscall;
use crate::linux::{Tid, memory};
use parking_lot::Mutex;

/// The call that the thread was last seen in.
#[derive(Default)]
pub struct HiddenWaits(Mutex<Option<ProcSyscall>>);

impl HiddenWaits {
    /// The arguments are zero unless the thread has been seen in the same wait.
    pub fn revealed(&self, tid: Tid, shown: ProcSyscall) -> ProcSyscall {
        if shown.syscall.is_some() {
            *self.0.lock() = Some(shown);
            return shown;
        }
        let hidden = || {
            let pc = end_of_call_next_to(
                shown.pc,
                u64::from_ne_bytes(memory::read_array(tid, code_around(shown.pc)).ok()?),
            )?;
            self.0.lock().filter(|last| (last.pc, last.sp) == (pc, shown.sp)).or_else(|| {
                let code: [u8; CODE_BEFORE_CALL] =
                    memory::read_array(tid, pc.offset(-(CODE_BEFORE_CALL as i64))).ok()?;
                Some(ProcSyscall { syscall: call_at_end_of(&code), pc, ..shown })
            })
        };
        hidden().filter(|call| call.syscall.is_some_and(|call| call.wait_kind().is_some())).unwrap_or(shown)
    }
}
