//! What a borrow can find out about the program's thread without the debugger's help. It is a trait so that the steps
//! of a borrow can be tested without a process.

use super::stop_wait::{StopWaitOutcome, await_stop};
use crate::arch::registers::UserRegisters;
use crate::linux::procfs::{ProcStatus, SchedStat};
use crate::linux::{Address, Tid, memory};
use crate::sample::stacks::displaced_step::is_displaced_instruction;
use crate::sample::stacks::thread::SampledThread;
use std::time::Instant;

pub trait ThreadInspectorForBorrow {
    fn tid(&self) -> Tid;

    fn status(&self) -> Option<ProcStatus>;

    fn schedstat(&self) -> Option<SchedStat>;

    fn page_faults(&self) -> Option<u64>;

    fn read_code<const N: usize>(&self, address: Address) -> Option<[u8; N]>;

    fn is_in_displaced_step(&self, pc: Address) -> bool;

    /// The registers with which the system call that a stop has interrupted stays whole, if they differ.
    fn registers_to_resume(&self, at_stop: &UserRegisters) -> Option<UserRegisters>;

    /// Waits without a time limit, and returns whether the thread stopped rather than died.
    fn await_stop(&self) -> bool;
}

impl ThreadInspectorForBorrow for SampledThread {
    fn tid(&self) -> Tid {
        self.tid
    }

    fn status(&self) -> Option<ProcStatus> {
        self.files.status()
    }

    fn schedstat(&self) -> Option<SchedStat> {
        self.files.schedstat()
    }

    fn page_faults(&self) -> Option<u64> {
        self.files.stat().map(|stat| stat.page_faults)
    }

    fn read_code<const N: usize>(&self, address: Address) -> Option<[u8; N]> {
        memory::read_array(self.tid, address).ok()
    }

    fn is_in_displaced_step(&self, pc: Address) -> bool {
        is_displaced_instruction(self, pc)
    }

    fn registers_to_resume(&self, at_stop: &UserRegisters) -> Option<UserRegisters> {
        SampledThread::registers_to_resume(self, self.tid, at_stop)
    }

    fn await_stop(&self) -> bool {
        await_stop(self, Instant::now(), |_| true) == StopWaitOutcome::Stopped
    }
}
