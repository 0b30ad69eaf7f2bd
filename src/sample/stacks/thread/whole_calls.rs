//! Keeps the sampler's stops from changing a thread's system calls.

use crate::arch::registers::{UnwindRegisters, UserRegisters};
use crate::linux::procfs::ProcSyscall;
use crate::linux::whole_calls::{Finisher, InterruptedCall, Resumption};
use crate::linux::{Address, Tid};
use crate::sample::stacks::code::AddressSpace;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub struct WholeCallKeeper {
    /// The call that the thread was last sent to finish. The finisher has no unwind tables, so while the thread is in
    /// there, it is taken to be in this call still.
    continued: Mutex<Option<(Finisher, ProcSyscall)>>,
    has_lost_a_call: AtomicBool,
}

impl WholeCallKeeper {
    /// Returns the registers that the stopped thread must get before it is resumed, if any.
    pub fn registers_to_resume(
        &self,
        tid: Tid,
        process: &AddressSpace,
        at_stop: &UserRegisters,
    ) -> Option<UserRegisters> {
        let mut finisher = None;
        let resumption = InterruptedCall::of(tid, at_stop).resumption(tid, at_stop, || {
            finisher = process.current_finisher(tid);
            finisher
        });
        match resumption {
            Resumption::InFinisher(_) => {
                let arguments = at_stop.syscall_arguments();
                let call = ProcSyscall { syscall: at_stop.syscall(), arguments, sp: at_stop.sp(), pc: at_stop.pc() };
                *self.continued.lock() = finisher.map(|finisher| (finisher, call));
            }
            Resumption::CutForGood => self.has_lost_a_call.store(true, Ordering::Relaxed),
            Resumption::Unchanged | Resumption::Restarted(_) => {}
        }
        resumption.registers()
    }

    /// Whether the thread makes calls that cannot be made whole.
    pub fn has_lost_a_call(&self) -> bool {
        self.has_lost_a_call.load(Ordering::Relaxed)
    }

    /// The program's own call, if a thread at this address is finishing one.
    pub fn call_finished_at(&self, pc: Address) -> Option<ProcSyscall> {
        self.continued.lock().filter(|(finisher, _)| finisher.contains(pc)).map(|(_, call)| call)
    }

    /// The registers from which the thread's stack can be unwound.
    pub fn for_unwinding(&self, registers: UnwindRegisters) -> UnwindRegisters {
        self.call_finished_at(registers.pc()).map_or(registers, |call| UnwindRegisters::at(call.pc, call.sp))
    }
}
