//! Making a stopped thread run system calls in such a way that it recovers by itself if dbgprof dies meanwhile.
//!
//! Each call runs on a `syscall; ret` in the thread's own libc, with the stack pointer on a signal frame that we
//! wrote. Left alone, the thread finishes the call, returns into libc's `rt_sigreturn` stub, and the kernel loads
//! the frame. A frame either takes the thread home, out of its `poll` with EINTR, or makes another call and goes on
//! to another frame, which lets a half-done change be finished or undone without us.
//!
//! The frames hold no floating-point state, so loading one resets it. That is harmless on the way out of `poll`:
//! vector registers do not survive a call, and debuggers run with the default control words.

use super::registers::{RED_ZONE, UserRegisters};
use super::signals::{SignalMask, SignalNumber};
use super::syscalls::{INTERRUPTED, RESTART_UNLESS_HANDLED};
use super::{Address, Pid, Tid};
use std::mem::offset_of;
use std::time::Duration;

pub const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// `syscall; ret`
pub const CALL_AND_RETURN: &[u8] = &[0x0f, 0x05, 0xc3];
/// `mov $SYS_rt_sigreturn, %rax; syscall`
pub const SIGNAL_RETURN: &[u8] = &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];

/// Where a frame holds the `data` of its ptrace call, and the address of the frame after it.
pub const FRAME_DATA_OFFSET: usize = frame_offset(libc::REG_R10);
pub const FRAME_NEXT_OFFSET: usize = frame_offset(libc::REG_RSP);

const fn frame_offset(register: libc::c_int) -> usize {
    size_of::<u64>() * (1 + register as usize) + offset_of!(libc::ucontext_t, uc_mcontext)
}

/// Where a process has the two byte sequences above.
#[derive(Clone, Copy, Debug)]
pub struct LibcGadgets {
    pub call_and_return: Address,
    pub signal_return: Address,
}

/// A system call for the borrowed thread to make on one of its tracees. Addresses are in the borrowed process.
#[derive(Clone, Copy, Debug)]
pub enum InjectedSyscall {
    GetSignalInfo(Tid, Address),
    GetRegisters(Tid, Address),
    SetRegisters(Tid, Address),
    GetSignalMask(Tid, Address),
    SetSignalMask(Tid, Address),
    RestartSyscall(Tid),
    /// `PTRACE_SYSCALL`. `PTRACE_CONT` would cancel the debugger's `catch syscall`.
    Resume(Tid, Option<SignalNumber>),
    /// For a thread that is known to be in a single step.
    Step(Tid),
    /// For the [`timespec`] there. Not a `poll`, which another dbgprof would take for an idle debugger.
    Sleep(Address),
    Send(Pid, Tid, SignalNumber),
    /// The borrowed thread itself, and where it has a [`ByteCopy::list`] of so many copies.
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
            Self::RestartSyscall(tid) => {
                ptrace(libc::PTRACE_POKEUSER, tid, UserRegisters::RESULT_OFFSET, RESTART_UNLESS_HANDLED as u64)
            }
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

/// The upper half of a `timespec`'s nanoseconds. With anything but 0 there, a sleep fails at once.
pub const SPOILING_OFFSET: usize = offset_of!(libc::timespec, tv_nsec) + size_of::<u32>();

/// One byte for the borrowed thread to copy within its own memory.
#[derive(Clone, Copy, Debug)]
pub struct ByteCopy {
    pub from: Address,
    pub to: Address,
}

impl ByteCopy {
    /// The `iovec`s of the sources, then those of the targets.
    pub fn list(copies: &[Self]) -> Vec<u8> {
        let addresses = copies.iter().map(|copy| copy.from).chain(copies.iter().map(|copy| copy.to));
        addresses.flat_map(|address| [address.0, 1]).flat_map(u64::to_ne_bytes).collect()
    }

    /// Where a list has the `from` of a copy.
    pub fn source_offset(index: usize) -> usize {
        index * size_of::<libc::iovec>()
    }
}

/// The head of a `siginfo_t`.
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

    /// Whether a breakpoint can raise this signal. One on the stack, which ends a function that a debugger has called,
    /// raises SIGSEGV.
    pub fn is_trap_signal(signal: u8) -> bool {
        matches!(signal.into(), libc::SIGTRAP | libc::SIGSEGV)
    }

    /// Whether the CPU raised such a signal, by the lowest byte of its code. Event stops have 5 there, and system-call
    /// stops 0x85.
    pub fn is_trap_code(code: u8) -> bool {
        matches!(code.into(), libc::TRAP_BRKPT..=libc::TRAP_HWBKPT | libc::SI_KERNEL)
    }

    /// Debuggers ask for the bit that tells it from a SIGTRAP.
    pub fn is_syscall_stop(&self) -> bool {
        self.signal == SignalNumber::TRAP && self.code == libc::SIGTRAP | 0x80
    }

    /// Whether the stop is for a signal that can be blocked, and so put back in the queue. Event and system-call
    /// stops only look like a SIGTRAP.
    pub fn can_be_requeued(&self) -> bool {
        let is_event_or_syscall =
            self.code >> 8 > 0 || (self.signal == SignalNumber::TRAP && self.code & 0x7f == libc::SIGTRAP);
        // A real-time signal would lose its place in the queue.
        !is_event_or_syscall && self.signal != SignalNumber::STOP && self.signal < SignalNumber::LIBC_INTERNAL
    }
}

/// Places in the unused stack below a stopped thread's red zone.
#[derive(Clone, Copy, Debug)]
pub struct ScratchStack(Address);

impl ScratchStack {
    const SLOT: i64 = 512;
    /// The only byte in which the addresses of the first four slots differ.
    pub const BRANCH_BYTE: usize = 1;

    pub fn below(registers: &UserRegisters) -> Self {
        Self(Address(Address(registers.0.rsp).offset(-RED_ZONE).0 & !(4 * Self::SLOT as u64 - 1)))
    }

    /// Room for one frame or one call's data. Slot 0 is the highest.
    pub fn slot(self, index: u8) -> Address {
        self.0.offset(-Self::SLOT * (i64::from(index) + 1))
    }
}

impl UserRegisters {
    /// These registers, with their system call failed by EINTR and not to be restarted.
    pub fn interrupted(mut self) -> Self {
        self.0.rax = INTERRUPTED as u64;
        self.0.orig_rax = u64::MAX;
        self
    }

    /// In a system-call stop. The kernel presets the result.
    pub fn is_entering_syscall(&self) -> bool {
        self.is_64_bit() && self.syscall().is_some() && self.syscall_result() == -i64::from(libc::ENOSYS)
    }

    /// Those of a thread that is about to make its system call again.
    pub fn before_syscall(mut self) -> Self {
        (self.0.rip, self.0.rax, self.0.orig_rax) =
            (self.0.rip.wrapping_sub(SYSCALL.len() as u64), self.0.orig_rax, u64::MAX);
        self
    }

    /// A real call, since a seccomp filter may kill for the number that skips one.
    pub fn with_harmless_syscall(mut self) -> Self {
        self.0.orig_rax = libc::SYS_getpid as u64;
        self
    }

    /// Registers that make `call` and then load the frame at `then`.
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

    /// An `rt_sigframe` that loads these registers and `mask`.
    pub fn signal_frame(&self, mask: SignalMask, gadgets: LibcGadgets) -> Vec<u8> {
        const RESTORE_STACK_SEGMENT: u64 = 0x2 | 0x4;
        // Not a valid mode, so the kernel leaves the thread's alternate stack as it is. It ignores the error.
        const KEEP_ALTERNATE_STACK: u64 = (libc::SS_ONSTACK | libc::SS_DISABLE) as u64;
        let r = &self.0;
        let mut words = vec![gadgets.signal_return.0, RESTORE_STACK_SEGMENT, 0, 0, KEEP_ALTERNATE_STACK, 0];
        words.extend([r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15]);
        words.extend([r.rdi, r.rsi, r.rbp, r.rbx, r.rdx, r.rax, r.rcx, r.rsp, r.rip, r.eflags, r.cs | r.ss << 48]);
        // err, trapno, oldmask, cr2, the pointer to floating-point state, and eight reserved words.
        words.extend([0; 13]);
        words.push(mask.0);
        words.iter().flat_map(|word| word.to_ne_bytes()).collect()
    }
}
