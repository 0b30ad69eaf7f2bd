//! Makes a stopped thread run system calls, in such a way that the thread recovers by itself if dbgprof dies meanwhile.
//!
//! Each call runs on a `syscall; ret` sequence in the thread's own libc, with the stack pointer on a signal frame that
//! dbgprof has written. If dbgprof dies, the thread finishes the call and returns into libc's `rt_sigreturn` stub, and
//! the kernel loads the registers from the frame. A frame either restores the thread, so that its `poll` fails with
//! EINTR, or makes another call and goes on to another frame. Such a chain finishes or undoes a half-done change
//! without dbgprof.
//!
//! The frames hold no floating-point state, so loading one resets that state. This is harmless on the way out of
//! `poll`, because vector registers do not survive a call and debuggers run with the default control words.

use super::registers::{RED_ZONE, UserRegisters};
use crate::arch::syscall_kinds::INTERRUPTED;
use crate::arch::{Address, Pid, Tid};
use crate::arch::{SignalMask, SignalNumber};
use std::mem::offset_of;
use std::time::Duration;

pub const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// `syscall; ret`
pub const CALL_AND_RETURN: &[u8] = &[0x0f, 0x05, 0xc3];
/// `mov $SYS_rt_sigreturn, %rax; syscall`
pub const SIGNAL_RETURN: &[u8] = &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];

/// The offset in a signal frame of the `data` argument of the frame's ptrace call.
pub const FRAME_DATA_OFFSET: usize = frame_offset(libc::REG_R10);
/// The offset in a signal frame of the address of the next frame.
pub const FRAME_NEXT_OFFSET: usize = frame_offset(libc::REG_RSP);

const fn frame_offset(register: libc::c_int) -> usize {
    size_of::<u64>() * (1 + register as usize) + offset_of!(libc::ucontext_t, uc_mcontext)
}

/// The addresses at which a process's libc has the instruction sequences [`CALL_AND_RETURN`] and [`SIGNAL_RETURN`].
#[derive(Clone, Copy, Debug)]
pub struct LibcGadgets {
    pub call_and_return: Address,
    pub signal_return: Address,
}

/// A system call that a borrowed debugger thread is made to run, mostly on one of its tracees. The addresses are in the
/// debugger's process.
#[derive(Clone, Copy, Debug)]
pub enum InjectedSyscall {
    GetSignalInfo(Tid, Address),
    GetRegisters(Tid, Address),
    SetRegisters(Tid, Address),
    GetSignalMask(Tid, Address),
    SetSignalMask(Tid, Address),
    /// Resumes the tracee with `PTRACE_SYSCALL`, because `PTRACE_CONT` would cancel the debugger's `catch syscall`.
    Resume(Tid, Option<SignalNumber>),
    /// Resumes a tracee that is known to be in a single step.
    Step(Tid),
    /// Sleeps for the [`timespec`] at this address. It does not use `poll`, because another dbgprof would take a thread
    /// in `poll` for an idle debugger.
    Sleep(Address),
    Send(Pid, Tid, SignalNumber),
    /// Copies bytes within the debugger's memory. The fields are the borrowed thread's id, the address of a
    /// [`ByteCopyForBorrowedThread::list`], and the number of copies in that list.
    Copy(Tid, Address, usize),
}

impl InjectedSyscall {
    fn number_and_arguments(self) -> (i64, [u64; 6]) {
        let ptrace = |request: libc::c_uint, tid: Tid, address: u64, data: u64| {
            (libc::SYS_ptrace, [request.into(), tid.0 as u64, address, data, 0, 0])
        };
        let mask_size = size_of::<u64>() as u64;
        match self {
            Self::GetSignalInfo(tid, to) => ptrace(libc::PTRACE_GETSIGINFO, tid, 0, to.0),
            Self::GetRegisters(tid, to) => ptrace(libc::PTRACE_GETREGS, tid, 0, to.0),
            Self::SetRegisters(tid, from) => ptrace(libc::PTRACE_SETREGS, tid, 0, from.0),
            Self::GetSignalMask(tid, to) => ptrace(libc::PTRACE_GETSIGMASK, tid, mask_size, to.0),
            Self::SetSignalMask(tid, from) => ptrace(libc::PTRACE_SETSIGMASK, tid, mask_size, from.0),
            Self::Resume(tid, signal) => ptrace(libc::PTRACE_SYSCALL, tid, 0, signal.map_or(0, |s| s.0 as u64)),
            Self::Step(tid) => ptrace(libc::PTRACE_SINGLESTEP, tid, 0, 0),
            Self::Sleep(time) => (libc::SYS_clock_nanosleep, [libc::CLOCK_MONOTONIC as u64, 0, time.0, 0, 0, 0]),
            Self::Send(pid, tid, signal) => (libc::SYS_tgkill, [pid.0 as u64, tid.0 as u64, signal.0 as u64, 0, 0, 0]),
            Self::Copy(own, list, count) => {
                let targets = list.0 + (count * size_of::<libc::iovec>()) as u64;
                (libc::SYS_process_vm_writev, [own.0 as u64, list.0, count as u64, targets, count as u64, 0])
            }
        }
    }
}

pub fn timespec(time: Duration) -> Vec<u8> {
    [time.as_secs(), time.subsec_nanos().into()].map(u64::to_ne_bytes).concat()
}

/// The offset of the upper half of a `timespec`'s nanoseconds. If that half is not 0, a sleep fails at once.
pub const TIMESPEC_INVALIDATING_OFFSET: usize = offset_of!(libc::timespec, tv_nsec) + size_of::<u32>();

/// One byte for the borrowed thread to copy within its own memory.
#[derive(Clone, Copy, Debug)]
pub struct ByteCopyForBorrowedThread {
    pub from: Address,
    pub to: Address,
}

impl ByteCopyForBorrowedThread {
    /// Returns the `iovec`s of the sources, followed by those of the targets.
    pub fn list(copies: &[Self]) -> Vec<u8> {
        let addresses = copies.iter().map(|copy| copy.from).chain(copies.iter().map(|copy| copy.to));
        addresses.flat_map(|address| [address.0, 1]).flat_map(u64::to_ne_bytes).collect()
    }

    /// Returns the offset in a list of the `from` address of the copy with this index.
    pub fn source_offset(index: usize) -> usize {
        index * size_of::<libc::iovec>()
    }
}

/// The first fields of a `siginfo_t`.
#[derive(Clone, Copy, Debug)]
pub struct SignalInfo {
    pub signal: SignalNumber,
    code: i32,
    sender: i32,
}

impl SignalInfo {
    pub const HEAD_SIZE: usize = 20;
    pub const CODE_OFFSET: usize = offset_of!(libc::siginfo_t, si_code);

    pub fn from_bytes(bytes: [u8; Self::HEAD_SIZE]) -> Self {
        let field = |index: usize| i32::from_ne_bytes(bytes.as_chunks().0[index]);
        Self { signal: SignalNumber(field(0)), code: field(2), sender: field(4) }
    }

    pub fn was_sent_to_thread_by(&self, process: Pid) -> bool {
        self.code == libc::SI_TKILL && self.sender == process.0
    }

    /// Whether a breakpoint can raise this signal. When a debugger calls a function in the program, it puts a
    /// breakpoint on the stack to catch the return, and that breakpoint raises SIGSEGV.
    pub fn is_trap_signal(signal: u8) -> bool {
        matches!(signal.into(), libc::SIGTRAP | libc::SIGSEGV)
    }

    /// Whether the lowest byte of `si_code` says that the CPU raised the signal. That byte is 5 in a ptrace event stop
    /// and 0x85 in a system-call stop.
    pub fn is_trap_code(code: u8) -> bool {
        matches!(code.into(), libc::TRAP_BRKPT..=libc::TRAP_HWBKPT | libc::SI_KERNEL)
    }

    /// Debuggers set `PTRACE_O_TRACESYSGOOD`, which adds the bit 0x80 that tells a system-call stop from a SIGTRAP.
    pub fn is_syscall_stop(&self) -> bool {
        self.signal == SignalNumber::TRAP && self.code == libc::SIGTRAP | 0x80
    }

    /// Whether the stop is for a signal that can be blocked, and so can be put back in the queue. Event stops and
    /// system-call stops look like a SIGTRAP, but carry no real signal.
    pub fn can_be_requeued(&self) -> bool {
        let is_event_or_syscall =
            self.code >> 8 > 0 || (self.signal == SignalNumber::TRAP && self.code & 0x7f == libc::SIGTRAP);
        // A real-time signal would lose its place in the queue.
        !is_event_or_syscall && self.signal != SignalNumber::STOP && self.signal < SignalNumber::LIBC_INTERNAL
    }
}

/// The unused stack memory below a stopped thread's red zone, divided into slots.
#[derive(Clone, Copy, Debug)]
pub struct ScratchStack(Address);

impl ScratchStack {
    const SLOT: i64 = 512;
    /// The index of the only byte in which the addresses of the first four slots differ.
    pub const BRANCH_BYTE: usize = 1;

    pub fn below(registers: &UserRegisters) -> Self {
        Self(Address(Address(registers.0.rsp).offset(-RED_ZONE).0 & !(4 * Self::SLOT as u64 - 1)))
    }

    /// Returns the address of a slot, which holds one signal frame or the data of one call. Slot 0 has the highest
    /// address.
    pub fn slot(self, index: u8) -> Address {
        self.0.offset(-Self::SLOT * (i64::from(index) + 1))
    }
}

impl UserRegisters {
    /// Returns these registers, changed so that their system call fails with EINTR and is not restarted.
    pub fn interrupted(mut self) -> Self {
        self.0.rax = INTERRUPTED as u64;
        self.0.orig_rax = u64::MAX;
        self
    }

    /// Whether a system-call stop is at the call's entry and not at its exit. At the entry the kernel has set the
    /// result to ENOSYS.
    pub fn is_entering_syscall(&self) -> bool {
        self.is_64_bit() && self.syscall().is_some() && self.syscall_result() == -i64::from(libc::ENOSYS)
    }

    /// Returns the registers with which the thread makes its system call again.
    pub fn before_syscall(mut self) -> Self {
        (self.0.rip, self.0.rax, self.0.orig_rax) =
            (self.0.rip.wrapping_sub(SYSCALL.len() as u64), self.0.orig_rax, u64::MAX);
        self
    }

    /// Replaces the system call with `getpid`. The number -1 would skip the call, but a seccomp filter may kill the
    /// thread for it.
    pub fn with_harmless_syscall(mut self) -> Self {
        self.0.orig_rax = libc::SYS_getpid as u64;
        self
    }

    /// Returns the registers with which the thread makes `call` and then loads the signal frame at `then`.
    pub fn calling(self, call: InjectedSyscall, gadgets: LibcGadgets, then: Address) -> Self {
        let (number, [rdi, rsi, rdx, r10, r8, r9]) = call.number_and_arguments();
        let (rip, rsp) = (gadgets.call_and_return.0, then.0);
        Self(libc::user_regs_struct {
            rax: number as u64,
            orig_rax: u64::MAX,
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            rip,
            rsp,
            ..self.0
        })
    }

    /// Returns the bytes of an `rt_sigframe` that loads these registers and `mask`.
    pub fn signal_frame(&self, mask: SignalMask, gadgets: LibcGadgets) -> Vec<u8> {
        const RESTORE_STACK_SEGMENT: u64 = 0x2 | 0x4;
        // This is not a valid mode, so the kernel leaves the thread's alternate stack as it is. `rt_sigreturn` ignores
        // the error.
        const KEEP_ALTERNATE_STACK: u64 = (libc::SS_ONSTACK | libc::SS_DISABLE) as u64;
        let r = &self.0;
        let mut words = vec![gadgets.signal_return.0, RESTORE_STACK_SEGMENT, 0, 0, KEEP_ALTERNATE_STACK, 0];
        words.extend([r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15]);
        words.extend([r.rdi, r.rsi, r.rbp, r.rbx, r.rdx, r.rax, r.rcx, r.rsp, r.rip, r.eflags, r.cs | r.ss << 48]);
        // The zeroes are err, trapno, oldmask, cr2, the pointer to floating-point state, and eight reserved words.
        words.extend([0; 13]);
        words.push(mask.0);
        words.iter().flat_map(|word| word.to_ne_bytes()).collect()
    }
}
