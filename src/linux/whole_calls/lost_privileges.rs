//! Linux starts a set-user-id program without its privileges if the thread that calls `execve` is traced.

use super::finisher::Finisher;
use super::unfinished_call::{RestOfCall, UnfinishedCall};
use crate::arch::registers::{UserRegisters, WORD};
use crate::arch::syscalls::Syscall;
use crate::linux::memory::ProcessMemory;
use crate::linux::{Address, Pid, Tid, procfs};
use crate::platform::is_same_file;
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether running this file gives privileges that a traced process would not get. Root's tracees get them.
pub fn gains_privileges(file: &Path) -> bool {
    let changes_ids = file.metadata().is_ok_and(|file| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0);
    let has_capabilities = CString::new(file.as_os_str().as_bytes()).is_ok_and(|path| {
        // SAFETY: both strings end in a zero byte, and with a size of zero the call writes nothing.
        unsafe { libc::getxattr(path.as_ptr(), c"security.capability".as_ptr(), std::ptr::null_mut(), 0) > 0 }
    });
    (changes_ids || has_capabilities) && !nix::unistd::geteuid().is_root()
}

/// This is for a thread whose stop has come at the end of an `execve`. If that has cost the new program its privileges,
/// it returns the registers with which the thread, once untraced, runs the same program again.
pub fn regain_privileges(tid: Tid, registers: &UserRegisters) -> Option<UserRegisters> {
    let executable = format!("/proc/{tid}/exe");
    if !registers.is_64_bit() || !gains_privileges(executable.as_ref()) {
        return None;
    }
    let memory = ProcessMemory::open(tid).ok()?;
    let name = Address(procfs::auxiliary_value(tid, libc::AT_EXECFN)?);
    let path =
        procfs::path_as_seen_by(tid, OsStr::from_bytes(&memory.string(name, libc::PATH_MAX as usize).ok()?).as_ref());
    // For a script, the kernel has already put the interpreter's name before the arguments.
    if !is_same_file(path, executable) {
        return None;
    }
    let argument_count = memory.word(registers.sp()).ok()?;
    let arguments = registers.sp().offset(WORD);
    let environment = arguments.offset((argument_count as i64 + 1) * WORD);
    let call = UnfinishedCall {
        next: Syscall::from_number(libc::SYS_execve)?,
        arguments: [name.0, arguments.0, environment.0, 0, 0, 0],
        rest: RestOfCall::Whole,
    };
    Finisher::install(Pid(tid.0), tid).ok()?.enter_at_once(&call, registers, &memory).ok()
}
