//! Tells from a thread's system call what the thread waits for.

use crate::arch::syscalls::SyscallWaitKind;
use crate::linux::procfs::ProcSyscall;
use crate::linux::{Address, Tid, memory};
use crate::recording::WaitKind;

/// Returns `None` if the thread is not in a system call that waits.
pub fn wait_kind_of(proc_syscall: &ProcSyscall, is_sibling: impl Fn(Tid) -> bool) -> Option<WaitKind> {
    Some(match proc_syscall.syscall?.wait_kind()? {
        SyscallWaitKind::ForChild => WaitKind::Join,
        // `pthread_join` waits on a futex for as long as the futex holds the other thread's id.
        SyscallWaitKind::OnFutex if is_sibling(Tid(proc_syscall.arguments[2] as i32)) => WaitKind::Join,
        SyscallWaitKind::OnFutex => WaitKind::Lock,
        _ => WaitKind::Event,
    })
}

/// Whether the thread waits for descriptor 0. A debugger does so only at its prompt.
pub fn awaits_standard_input(tid: Tid, proc_syscall: &ProcSyscall) -> bool {
    const POLL_ENTRY: usize = size_of::<libc::pollfd>();
    const ENTRY_LIMIT: u64 = 64;
    let [first, second, ..] = proc_syscall.arguments;
    match proc_syscall.syscall.and_then(|call| call.wait_kind()) {
        Some(SyscallWaitKind::InRead) => first == 0,
        Some(SyscallWaitKind::InSelect) => {
            first > 0 && memory::read_array(tid, Address(second)).is_ok_and(|[set]| set & 1 != 0)
        }
        Some(SyscallWaitKind::InPoll) => {
            let mut entries = vec![0; second.min(ENTRY_LIMIT) as usize * POLL_ENTRY];
            memory::read(tid, Address(first), &mut entries) == Ok(entries.len())
                && entries.chunks(POLL_ENTRY).any(|entry| entry[..size_of::<i32>()] == [0; 4])
        }
        _ => false,
    }
}
