//! Makes a thread of the program run a system call.

use crate::arch::patching::SystemCallCode;
use crate::linux::memory::ProcessMemory;
use crate::linux::ptrace::{RunningTracee, SeizeError, Tracee};
use crate::linux::wait::PtraceStop;
use crate::linux::whole_calls::{Finisher, InterruptedCall, time_asleep};
use crate::linux::{Address, Pid, Tid, procfs};
use anyhow::{Context, Result};
use nix::errno::Errno;
use std::io;

#[derive(Clone, Copy, Debug)]
pub enum SystemCall {
    /// The kernel chooses another address if this one is taken or zero.
    MapCode {
        near: Address,
        size: u64,
    },
    MapData {
        size: u64,
    },
    MapFile {
        descriptor: i32,
        size: u64,
    },
    /// Turns mapped code into data.
    MakeData {
        at: Address,
        size: u64,
    },
    CreateFileInMemory {
        name: Address,
    },
    LockFile(i32),
    Close(i32),
    /// Lets this process and its descendants attach where Yama's `ptrace_scope` is 1.
    AllowTracer(Pid),
    /// Moves the process into the group with this id.
    JoinGroup(Pid),
}

impl SystemCall {
    fn number_and_arguments(self) -> (i64, [u64; 6]) {
        use libc::*;
        const PRIVATE: u64 = (MAP_PRIVATE | MAP_ANONYMOUS) as u64;
        const CODE: u64 = (PROT_READ | PROT_EXEC) as u64;
        const DATA: u64 = (PROT_READ | PROT_WRITE) as u64;
        match self {
            Self::MapCode { near, size } => (SYS_mmap, [near.0, size, CODE, PRIVATE, u64::MAX, 0]),
            Self::MapData { size } => (SYS_mmap, [0, size, DATA, PRIVATE, u64::MAX, 0]),
            Self::MapFile { descriptor, size } => (SYS_mmap, [0, size, DATA, MAP_SHARED as u64, descriptor as u64, 0]),
            Self::MakeData { at, size } => (SYS_mprotect, [at.0, size, DATA, 0, 0, 0]),
            Self::CreateFileInMemory { name } => (SYS_memfd_create, [name.0, MFD_CLOEXEC.into(), 0, 0, 0, 0]),
            Self::LockFile(descriptor) => (SYS_flock, [descriptor as u64, LOCK_SH as u64, 0, 0, 0, 0]),
            Self::Close(descriptor) => (SYS_close, [descriptor as u64, 0, 0, 0, 0, 0]),
            Self::AllowTracer(pid) => (SYS_prctl, [PR_SET_PTRACER as u64, pid.0 as u64, 0, 0, 0, 0]),
            Self::JoinGroup(group) => (SYS_setpgid, [0, group.0 as u64, 0, 0, 0, 0]),
        }
    }
}

/// A process and one of its threads, which is stopped only if that is needed. Dropping the value lets the thread go.
pub struct ProcessAccess {
    pub pid: Pid,
    pub thread: Tid,
    pub memory: ProcessMemory,
    tracee: Option<Tracee>,
    /// Where the code of a system call is put.
    unused_code: Option<Address>,
}

impl ProcessAccess {
    /// The thread must be waiting in its agent, where a stop interrupts no call of the program's.
    pub fn through(pid: Pid, thread: Tid) -> io::Result<Self> {
        Ok(Self { pid, thread, memory: ProcessMemory::open(thread)?, tracee: None, unused_code: None })
    }

    pub fn through_stopped(pid: Pid, tracee: Tracee) -> io::Result<Self> {
        let access = Self::through(pid, tracee.tid())?;
        Ok(Self { tracee: Some(tracee), ..access })
    }

    /// Stops a thread wherever it is. Its system call stays whole.
    pub fn through_any(pid: Pid, thread: Tid, finisher: Finisher) -> Result<Self> {
        let asleep = time_asleep(thread);
        let tracee = interrupt(RunningTracee::seize(thread)?)?;
        let registers = tracee.registers()?;
        let call = InterruptedCall::after_sleep(thread, &registers, asleep);
        tracee.prepare(&call.resumption(thread, &registers, || Some(finisher)))?;
        Ok(Self::through_stopped(pid, tracee)?)
    }

    pub fn stopped(&mut self) -> Result<&mut Tracee, SeizeError> {
        let tracee = match self.tracee.take() {
            Some(tracee) => tracee,
            None => interrupt(RunningTracee::seize(self.thread)?)?,
        };
        Ok(self.tracee.insert(tracee))
    }

    /// The thread is stopped afterwards.
    pub fn call(&mut self, call: SystemCall) -> Result<Address> {
        let at = match self.unused_code {
            Some(at) => at,
            None => *self.unused_code.insert(self.find_unused_code()?),
        };
        let afterwards = self.stopped()?.registers()?.for_resuming();
        let (number, arguments) = call.number_and_arguments();
        let code = SystemCallCode::new(at, number, arguments, &afterwards)?;
        self.memory.write(at, &code.bytes)?;
        let tracee = self.stopped()?;
        let result = tracee.keeping_vectors(|tracee| {
            tracee.set_registers(&code.registers)?;
            run_through(tracee, code.returns_to)
        })?;
        tracee.set_registers(&afterwards)?;
        self.memory.write(at, &vec![0; code.bytes.len()])?;
        match i32::try_from(-result) {
            Ok(errno @ 1..4096) => Err(Errno::from_raw(errno).into()),
            _ => Ok(Address(result as u64)),
        }
    }

    fn find_unused_code(&self) -> Result<Address> {
        let is_unused = |at: &Address| {
            self.memory.read(*at, SystemCallCode::SIZE as usize).is_ok_and(|bytes| bytes.iter().all(|&byte| byte == 0))
        };
        let ends = procfs::ends_of_lasting_code(self.pid, self.thread);
        let place = ends.into_iter().map(|end| Address(end.0 - SystemCallCode::SIZE)).find(is_unused);
        place.context("the program's code cannot be read, or has no unused bytes")
    }
}

/// Stops a thread. The signals that come first are passed on.
pub fn interrupt(running: RunningTracee) -> Result<Tracee, SeizeError> {
    running.interrupt()?;
    loop {
        let tracee = running.await_stop()?;
        if !matches!(tracee.last_stop(), PtraceStop::Signal(_)) {
            return Ok(tracee);
        }
        // The thread stops again before it leaves the kernel, so a call that an ignored signal has interrupted is seen.
        running.interrupt()?;
        tracee.resume();
    }
}

/// Runs the thread through the entry and the exit of the system call before this address, and returns its result.
fn run_through(tracee: &mut Tracee, returns_to: Address) -> Result<i64, SeizeError> {
    let mut has_entered = false;
    loop {
        tracee.run_to_syscall()?;
        let registers = tracee.registers()?;
        if registers.pc() == returns_to && std::mem::replace(&mut has_entered, true) {
            return Ok(registers.syscall_result());
        }
    }
}

/// Whether the only thing wrong is that the thread has been killed.
pub fn is_gone(error: &anyhow::Error) -> bool {
    use io::ErrorKind::{NotFound, UnexpectedEof, WriteZero};
    let is_without_memory = |error: &io::Error| {
        [WriteZero, UnexpectedEof, NotFound].contains(&error.kind()) || error.raw_os_error() == Some(libc::ESRCH)
    };
    error.downcast_ref() == Some(&Errno::ESRCH)
        || error.downcast_ref() == Some(&SeizeError::Ended)
        || error.downcast_ref().is_some_and(is_without_memory)
}
