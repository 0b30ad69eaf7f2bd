//! The registers of a system call on Arm.
//!
//! Before a stop, the kernel forgets that the thread is in a call, and moves it back if the call is to be made again. So the call
//! is known only by the instruction next to the program counter.

use super::instruction::{Instruction, LENGTH, Operation, SYSTEM_CALL, instructions};
use super::registers::UserRegisters;
use crate::arch::Address;
use crate::arch::flow::{DecodedInstruction, Flow};
use crate::arch::syscall_kinds::{
    RESTART_ALWAYS, RESTART_IF_ASKED, RESTART_UNLESS_HANDLED, RESTART_WITH_SAVED_TIMEOUT,
};

pub use crate::arch::syscall_kinds::{Syscall, SyscallDebuggerStopCause, SyscallWaitKind, TimeoutForm, numbers};

/// A seccomp filter knows the processor by this value.
pub const AUDIT_ARCHITECTURE: u32 = 0xc000_00b7;
/// The register that has a call's number.
pub(super) const NUMBER: usize = 8;
/// The number is set within this many bytes before the call.
pub const CODE_BEFORE_CALL: usize = 96;

/// Where the call returns to that a stopped thread is next to. `code` is the word that begins one instruction before `pc`.
pub fn end_of_call_next_to(pc: Address, code: u64) -> Option<Address> {
    match [code as u32, (code >> 32) as u32] {
        [_, SYSTEM_CALL] => Some(pc.offset(LENGTH)),
        [SYSTEM_CALL, _] => Some(pc),
        _ => None,
    }
}

/// The word of code that [`end_of_call_next_to`] takes is here.
pub fn code_around(pc: Address) -> Address {
    pc.offset(-LENGTH)
}

/// The call with which this code ends, if the code shows its number.
pub fn call_at_end_of(code: &[u8]) -> Option<Syscall> {
    match setter_of_number(instructions(code, 0).rev().skip(1))?.operation() {
        Operation::Constant { value, .. } => Syscall::from_number(value as i64),
        _ => None,
    }
}

/// `earlier` are the instructions before a call, the nearest first.
pub(super) fn setter_of_number(earlier: impl Iterator<Item = Instruction>) -> Option<Instruction> {
    let mut leading = earlier.take_while(|instruction| matches!(instruction.flow(), Flow::Next | Flow::Branch(_)));
    leading.find(|instruction| instruction.changed_registers() >> NUMBER & 1 == 1)
}

impl UserRegisters {
    /// Adds the call that returns to `end`. `first_argument` is that of the thread's latest call, which the kernel keeps.
    pub fn in_call(&self, end: Address, first_argument: u64) -> Self {
        let registers = Self { first_argument: Some(first_argument), is_at_call: true, ..self.with_pc(end) };
        if end == self.pc() {
            return registers;
        }
        // With another argument, the thread has not yet begun this call.
        let result = if first_argument == self.general[0] { self.code_for_restart() } else { RESTART_ALWAYS };
        Self { first_argument: Some(self.general[0]), ..registers.with_result(result as u64) }
    }

    pub fn perhaps_after_handler(self) -> Self {
        Self { may_follow_handler: true, ..self }
    }

    /// Whether only the finisher may make the call again.
    pub fn may_follow_handler(&self) -> bool {
        self.may_follow_handler
    }

    /// The result with which the kernel has asked for this call's restart.
    fn code_for_restart(&self) -> i64 {
        let [_, second, _, fourth] = [0, 1, 2, 3].map(|index| self.general[index]);
        let is_futex_wait =
            [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&(second as i32 & libc::FUTEX_CMD_MASK));
        match self.general[NUMBER] as i64 {
            libc::SYS_ppoll | libc::SYS_pselect6 | libc::SYS_rt_sigsuspend => RESTART_UNLESS_HANDLED,
            libc::SYS_nanosleep | libc::SYS_restart_syscall => RESTART_WITH_SAVED_TIMEOUT,
            libc::SYS_clock_nanosleep if second as i32 & libc::TIMER_ABSTIME == 0 => RESTART_WITH_SAVED_TIMEOUT,
            libc::SYS_futex if is_futex_wait && fourth != 0 => RESTART_WITH_SAVED_TIMEOUT,
            _ => RESTART_IF_ASKED,
        }
    }

    /// The bytes for `PTRACE_SETREGSET`.
    pub fn for_kernel(self) -> Vec<u8> {
        let asks_for_restart = (RESTART_WITH_SAVED_TIMEOUT..=RESTART_IF_ASKED).contains(&self.syscall_result());
        if self.syscall().is_some() && asks_for_restart { self.before_syscall() } else { self }.to_bytes()
    }

    /// The system call from which the thread is returning, if any.
    pub fn syscall(&self) -> Option<Syscall> {
        self.first_argument.and_then(|_| Syscall::from_number((self.general[NUMBER] as i32).into()))
    }

    pub fn syscall_result(&self) -> i64 {
        self.general[0] as i64
    }

    /// The call whose result the thread has.
    pub fn returning_syscall(&self) -> Option<Syscall> {
        self.syscall()
    }

    pub fn syscall_arguments(&self) -> [u64; 6] {
        std::array::from_fn(|index| self.first_argument.filter(|_| index == 0).unwrap_or(self.general[index]))
    }

    /// Returns the registers with which the thread makes its system call again.
    pub fn before_syscall(self) -> Self {
        self.at(self.pc().offset(-LENGTH)).with(0, self.syscall_arguments()[0])
    }

    /// For a thread that stands before a system call.
    pub fn with_syscall_number(self, number: i64) -> Self {
        self.with(NUMBER, number as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_made_again_with_its_first_argument_and_a_sleep_with_its_deadline() {
        let (end, stopped) = (Address(0x1004), UserRegisters::from_perf([0; _]));
        let failed = stopped.at(end).with_syscall_number(libc::SYS_epoll_pwait).with_result(-libc::EINTR as u64);
        let again = failed.in_call(end, 7).for_resuming();
        assert_eq!((again.pc(), again.general[0]), (Address(0x1000), 7));

        let moved_back = stopped.at(Address(0x1000)).with_syscall_number(libc::SYS_nanosleep).with_result(7);
        let number_after =
            |first_argument| moved_back.in_call(end, first_argument).for_resuming().general[NUMBER] as i64;
        assert_eq!([7, 8].map(number_after), [libc::SYS_restart_syscall, libc::SYS_nanosleep]);
        assert_eq!(moved_back.in_call(end, 7).for_kernel(), moved_back.to_bytes());
    }
}
