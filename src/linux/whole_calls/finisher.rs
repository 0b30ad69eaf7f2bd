//! Puts the code that finishes a system call into a process, and sends threads there. Once a thread is on its way, it
//! needs dbgprof no more.

use super::unfinished_call::UnfinishedCall;
use crate::arch::registers::{UserRegisters, WORD};
use crate::linux::embedded_code::{EmbeddedCode, embedded_code};
use crate::linux::memory::{self, ProcessMemory};
use crate::linux::procfs::{self, ProcStatus, ThreadProcFiles};
use crate::linux::{Address, Pid, Tid};
use crate::platform::is_same_file;
use std::io;
use std::sync::LazyLock;

static TRANSFER_FINISHER: LazyLock<EmbeddedCode> = embedded_code!("finisher.so");

/// The finishing code in one process.
#[derive(Clone, Copy)]
pub struct Finisher {
    code: &'static EmbeddedCode,
    /// What is added to an address in the code's file.
    bias: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinisherError {
    /// The process has ended or has called `execve`.
    Gone,
    /// dbgprof may not trace the process.
    Denied,
    Not64Bit,
    /// No mapping of code has enough unused bytes, or the system lets nobody write to code.
    NoRoom,
}

impl Finisher {
    /// Copies the code for transfers into unused bytes of the process, unless it is there already. No thread needs to be
    /// stopped for that.
    pub fn install(pid: Pid, tid: Tid) -> Result<Self, FinisherError> {
        let (address_in_file, bytes) = TRANSFER_FINISHER.contents().next().ok_or(FinisherError::NoRoom)?;
        // The memory is opened first. If the process calls `execve` after that, nothing is written to the new program.
        let memory = ProcessMemory::open(tid).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => FinisherError::Denied,
            _ => FinisherError::Gone,
        })?;
        let is_usable = |&at: &Address| {
            memory.read(at, bytes.len()).is_ok_and(|found| found == bytes || found == vec![0; bytes.len()])
        };
        let ends = procfs::ends_of_lasting_code(pid, tid);
        let Some(&first) = ends.first() else { return Err(FinisherError::Gone) };
        if ends.iter().all(|end| end.0 <= 1 << 32) {
            return Err(FinisherError::Not64Bit);
        }
        let place = ends.into_iter().map(|end| end.offset(-(bytes.len() as i64))).find(is_usable);
        match place.filter(|&at| memory.write(at, bytes).is_ok()) {
            Some(at) => Ok(Self { code: &TRANSFER_FINISHER, bias: Address(at.0.wrapping_sub(address_in_file)) }),
            None if memory.word(first.offset(-WORD)).is_ok() => Err(FinisherError::NoRoom),
            None => Err(FinisherError::Gone),
        }
    }

    /// The finisher that is part of other embedded code.
    pub fn within(code: &'static EmbeddedCode, bias: Address) -> Self {
        Self { code, bias }
    }

    /// The code is gone after an `execve`.
    pub fn is_in_place(self, tid: Tid) -> bool {
        self.code.contents().all(|(address, bytes)| {
            let mut found = vec![0; bytes.len()];
            memory::read(tid, self.bias.offset(address as i64), &mut found).is_ok() && found == bytes
        })
    }

    pub fn contains(self, pc: Address) -> bool {
        let in_file = pc.0.wrapping_sub(self.bias.0);
        self.code.contents().any(|(start, bytes)| (start..start + bytes.len() as u64).contains(&in_file))
    }

    pub fn address_of(self, symbol: &str) -> Address {
        self.bias.offset(self.code.symbol(symbol).start as i64)
    }

    /// Returns `None` unless the call that has been cut short is one of the finisher's own.
    pub(super) fn go_on_after_cut(self, registers: &UserRegisters) -> Option<UserRegisters> {
        (registers.pc() == self.address_of("after_own_call") && registers.syscall_result() > 0)
            .then(|| registers.after_cut_in_finisher(self.address_of("own_call_after_stop")))
    }

    /// Describes the call on the thread's stack, and returns the registers with which the thread finishes it.
    pub(super) fn enter(
        self,
        call: &UnfinishedCall,
        registers: &UserRegisters,
        memory: &ProcessMemory,
    ) -> io::Result<UserRegisters> {
        let at = self.describe_on_stack(call, registers, memory)?;
        Ok(registers.entering_finisher_after_stop(self.address_of("enter_after_stop"), at))
    }

    /// Does the same for a thread whose stop is not one at which the kernel restarts calls.
    pub(super) fn enter_at_once(
        self,
        call: &UnfinishedCall,
        registers: &UserRegisters,
        memory: &ProcessMemory,
    ) -> io::Result<UserRegisters> {
        Ok(registers.entering_finisher(self.address_of("enter"), self.describe_on_stack(call, registers, memory)?))
    }

    /// Does the same for a thread that a debugger is about to show. The thread seems to have called the finisher, so its
    /// stack can be unwound. The description goes to `at`, which must be memory of dbgprof's own.
    pub fn enter_as_if_called(
        self,
        call: &UnfinishedCall,
        at: Address,
        registers: &UserRegisters,
        memory: &ProcessMemory,
    ) -> io::Result<UserRegisters> {
        let saved = registers.state_to_go_back_to(memory.word(registers.next_return_slot())?);
        memory.write(at, &call.to_bytes(at, self.address_of(call.routine()), saved))?;
        let pushed: Vec<_> = registers.words_of_call().into_iter().flat_map(u64::to_ne_bytes).collect();
        memory.write(registers.sp().offset(-(pushed.len() as i64)), &pushed)?;
        Ok(registers.entering_finisher_as_if_called(self.address_of("enter_as_if_called"), at))
    }

    fn describe_on_stack(
        self,
        call: &UnfinishedCall,
        registers: &UserRegisters,
        memory: &ProcessMemory,
    ) -> io::Result<Address> {
        let at = registers.top_of_free_stack().offset(-(UnfinishedCall::SIZE as i64));
        memory.write(at, &call.to_bytes(at, self.address_of(call.routine()), registers.state_to_go_back_to(0)))?;
        Ok(at)
    }
}

/// Whether the thread has a seccomp filter that may not allow the finisher's calls. Only root can read a filter. One that
/// dbgprof has too, and that of a container, are made for any program.
pub fn has_own_filter(tid: Tid, status: &ProcStatus) -> bool {
    static INHERITED: LazyLock<u32> = LazyLock::new(|| {
        ThreadProcFiles::new(Pid::own(), Pid::own().main_thread()).status().map_or(0, |own| own.seccomp_filters)
    });
    status.seccomp_filters > *INHERITED && is_same_file(format!("/proc/{tid}/ns/pid"), "/proc/self/ns/pid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_finisher_is_one_piece_of_code_that_fits_behind_a_vdso() {
        let sizes: Vec<_> = TRANSFER_FINISHER.contents().map(|(_, bytes)| bytes.len()).collect();
        assert!(
            matches!(sizes[..], [size] if size < if cfg!(target_arch = "x86_64") { 900 } else { 1600 }),
            "{sizes:?}"
        );
        assert!(TRANSFER_FINISHER.stands_alone() && TRANSFER_FINISHER.variables().is_empty());
    }
}
