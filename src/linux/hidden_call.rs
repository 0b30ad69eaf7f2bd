//! Reads and writes a stopped thread's registers on Arm, together with the system call that the kernel hides from its tracer.
//!
//! docs/internals/arm.md explains the method.

use super::procfs::{self, ThreadProcFiles};
use super::signals::SignalMask;
use super::wait::PtraceStop;
use super::{Address, Pid, Tid, memory};
use crate::arch::registers::UserRegisters;
use crate::arch::signal_frame::SignalFrame;
use crate::arch::syscalls::{code_around, end_of_call_next_to};
use nix::errno::Errno;

const GENERAL_REGISTERS: usize = libc::NT_PRSTATUS as usize;
const SYSTEM_CALL_NUMBER: usize = 0x404;
const SCALABLE_VECTORS: usize = 0x405;
/// With vectors of 256 bytes, which are the longest that Arm defines.
const LARGEST_VECTOR_STATE: usize = 9 << 10;

/// Returns the number of bytes that the kernel has used.
fn transfer(request: libc::c_uint, tid: Tid, set: usize, bytes: &mut [u8]) -> nix::Result<usize> {
    let mut vector = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: the kernel reads or writes at most the bytes that the vector describes.
    Errno::result(unsafe { libc::ptrace(request, tid.0, set, &raw mut vector) })?;
    Ok(vector.iov_len)
}

fn set_call_number(tid: Tid, number: i32) -> nix::Result<()> {
    transfer(libc::PTRACE_SETREGSET, tid, SYSTEM_CALL_NUMBER, &mut number.to_ne_bytes()).map(drop)
}

pub(super) fn read_registers(tid: Tid, stop: PtraceStop) -> nix::Result<UserRegisters> {
    let mut bytes = [0; UserRegisters::SIZE];
    if transfer(libc::PTRACE_GETREGSET, tid, GENERAL_REGISTERS, &mut bytes)? < bytes.len() {
        return Ok(UserRegisters::of_32_bit_thread());
    }
    let registers = UserRegisters::from_bytes(bytes);
    if matches!(stop, PtraceStop::Syscall | PtraceStop::Executed) {
        return Ok(registers);
    }
    let code =
        nix::sys::ptrace::read(tid.into(), std::ptr::without_provenance_mut(code_around(registers.pc()).0 as usize));
    let Some(end) = code.ok().and_then(|code| end_of_call_next_to(registers.pc(), code as u64)) else {
        return Ok(registers);
    };

    // The kernel keeps the first argument of the latest call, but /proc shows it only for a thread that has a call's number.
    let files = ThreadProcFiles::new(Pid(tid.0), tid);
    set_call_number(tid, libc::SYS_getpid as i32)?;
    let shown = files.proc_syscall();
    set_call_number(tid, -1)?;
    let Ok(shown) = shown else { return Ok(registers) };
    let in_call = registers.in_call(end, shown.arguments[0]);
    let may_be_cut = in_call.needs_restart() || in_call.syscall_result() > 0;
    Ok(if may_be_cut && is_ended_by_handler(&files, tid, stop, &in_call) { in_call.at(end) } else { in_call })
}

/// Whether a signal handler is about to run, or has just returned. The call's result then stands. After a handler, the kernel has
/// the first argument of `rt_sigreturn`, and not that of the call.
fn is_ended_by_handler(files: &ThreadProcFiles, tid: Tid, stop: PtraceStop, registers: &UserRegisters) -> bool {
    let Some(status) = files.status().filter(|status| status.caught != SignalMask::default()) else { return false };
    let pending = SignalMask(status.pending_for_thread.0 | status.pending_for_process.0);
    let is_due = matches!(stop, PtraceStop::Signal(signal) if status.caught.contains(signal))
        || !pending.shared_with(status.caught).is_within(status.blocked);
    is_due || has_frame_below(tid, registers) || !is_first_argument_possible(tid, registers)
}

fn has_frame_below(tid: Tid, registers: &UserRegisters) -> bool {
    let mut words = [[0; size_of::<u64>()]; SignalFrame::WORDS];
    memory::read(tid, SignalFrame::place_below(registers), words.as_flattened_mut()).is_ok()
        && SignalFrame::parse(&words.map(u64::from_ne_bytes)).is_some_and(|frame| frame.restores(registers))
}

/// The frame of a handler that has run on a signal stack cannot be found.
fn is_first_argument_possible(tid: Tid, registers: &UserRegisters) -> bool {
    let first = registers.syscall_arguments()[0];
    match registers.syscall().map(|call| call.number()) {
        Some(libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2) => {
            std::fs::read_link(format!("/proc/{tid}/fd/{}", first as i32))
                .is_ok_and(|file| file.as_os_str() == "anon_inode:[eventpoll]")
        }
        Some(libc::SYS_rt_sigtimedwait | libc::SYS_getrandom | libc::SYS_io_getevents) => {
            memory::read_array::<1>(tid, Address(first)).is_ok()
        }
        Some(libc::SYS_semop | libc::SYS_semtimedop) => true,
        _ => !registers.needs_restart() || procfs::descriptor_kind(tid, first as i32).is_some(),
    }
}

pub(super) fn write_registers(tid: Tid, stop: PtraceStop, registers: &UserRegisters) -> nix::Result<()> {
    // The kernel would otherwise take the program's own value of x0 for the result of the call.
    if stop == PtraceStop::Syscall {
        set_call_number(tid, -1)?;
    }
    transfer(libc::PTRACE_SETREGSET, tid, GENERAL_REGISTERS, &mut registers.for_kernel()).map(drop)
}

/// SVE's registers, which each system call clears.
pub struct VectorState(Vec<u8>);

impl VectorState {
    /// `None` if there is nothing to keep.
    pub(super) fn of(tid: Tid, registers: &UserRegisters) -> Option<Self> {
        let mut bytes = registers.may_use_scalable_vectors().then(|| vec![0; LARGEST_VECTOR_STATE])?;
        let length = transfer(libc::PTRACE_GETREGSET, tid, SCALABLE_VECTORS, &mut bytes).ok()?;
        bytes.truncate(length);
        Some(Self(bytes))
    }

    pub(super) fn restore(mut self, tid: Tid) -> nix::Result<()> {
        transfer(libc::PTRACE_SETREGSET, tid, SCALABLE_VECTORS, &mut self.0).map(drop)
    }
}
