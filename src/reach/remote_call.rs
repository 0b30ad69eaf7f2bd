//! Makes a stopped thread of the program run a system call.

use super::memory::ProcessMemory;
use crate::arch::patching::{SystemCall, SystemCallCode};
use crate::linux::procfs;
use crate::linux::tracing::{TraceEvent, TracedThread};
use crate::linux::{Address, Pid};
use anyhow::{Context, Result, bail};
use nix::errno::Errno;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_micros(20);
/// A jump reaches 2 GiB. This leaves room for the size of a module.
const NEAR: u64 = 1 << 30;
/// The kernel's usual `mmap_min_addr`.
const LOWEST_ADDRESS: Address = Address(1 << 16);

#[derive(Clone, Copy)]
pub struct StoppedThread<'m> {
    pub process: Pid,
    pub thread: TracedThread,
    pub memory: &'m ProcessMemory,
}

impl StoppedThread<'_> {
    /// The signal of the thread's stop is dropped, and the thread is stopped again afterwards.
    pub fn call(self, call: SystemCall) -> Result<Address> {
        let (afterwards, at) = (self.thread.registers()?.for_resuming(), self.unused_code()?);
        let code = SystemCallCode::new(at, call, &afterwards)?;
        self.memory.write(at, &code.bytes)?;
        self.thread.set_registers(&code.registers)?;
        let result = self.run_through(code.returns_to)?;
        self.thread.set_registers(&afterwards)?;
        self.memory.write(at, &vec![0; code.bytes.len()])?;
        match i32::try_from(-result) {
            Ok(errno @ 1..4096) => Err(Errno::from_raw(errno).into()),
            _ => Ok(Address(result as u64)),
        }
    }

    /// Maps executable memory that a jump at `address` can reach, if there is room.
    pub fn map_code_near(self, address: Address, size: u64) -> Result<Address> {
        let taken = procfs::mapped_ranges(self.process, self.thread.0);
        let ends = [LOWEST_ADDRESS].into_iter().chain(taken.iter().map(|range| range.end));
        let gaps =
            ends.zip(&taken).map(|(start, next)| start..next.start).filter(|gap| gap.start.0 + size <= gap.end.0);
        // The side of a gap that faces the module is used. A gap below comes first, since the heap grows into one above.
        let places = gaps.map(|gap| if gap.end <= address { Address(gap.end.0 - size) } else { gap.start });
        let near = places
            .filter(|place| place.0.abs_diff(address.0) < NEAR)
            .min_by_key(|place| (*place > address, place.0.abs_diff(address.0)));
        self.call(SystemCall::MapCode { near: near.unwrap_or_default(), size })
    }

    /// Finds zeroes after the end of a module's code, in the rest of its last page.
    fn unused_code(self) -> Result<Address> {
        let mut modules = procfs::mappings(self.process, self.thread.0);
        modules.retain(|mapping| mapping.is_code && (mapping.inode != 0 || mapping.path.as_os_str() == "[vdso]"));
        modules.sort_by_key(|mapping| mapping.inode != 0);
        let is_unused = |at: &Address| {
            self.memory.read(*at, SystemCallCode::SIZE as usize).is_ok_and(|bytes| bytes.iter().all(|&byte| byte == 0))
        };
        let mut ends = modules.iter().map(|mapping| Address(mapping.range.end.0 - SystemCallCode::SIZE));
        ends.find(is_unused).context("the program's code cannot be read, or has no unused bytes")
    }

    /// Runs the thread through the entry and the exit of the system call before this address, and returns its result.
    fn run_through(self, returns_to: Address) -> Result<i64> {
        let (mut has_entered, mut signal) = (false, None);
        loop {
            self.thread.resume_until_syscall(signal.take())?;
            match self.next_event()? {
                TraceEvent::Syscall => {
                    let registers = self.thread.registers()?;
                    if registers.pc() == returns_to && std::mem::replace(&mut has_entered, true) {
                        return Ok(registers.syscall_result());
                    }
                }
                TraceEvent::Signal(arrived) => signal = Some(arrived),
                TraceEvent::Interrupted | TraceEvent::StoppedByJobControl => {}
                _ => bail!(Errno::ESRCH),
            }
        }
    }

    /// A blocking wait would never return for a main thread that is killed while other threads are traced.
    pub fn next_event(self) -> Result<TraceEvent> {
        loop {
            if let Some(event) = self.thread.peek_event() {
                return Ok(event);
            }
            let status = procfs::ThreadProcFiles::new(self.process, self.thread.0).status();
            if status.is_none_or(|status| status.state == procfs::ProcStateLetter::Dead) {
                bail!(Errno::ESRCH);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

/// Whether the only thing wrong is that the thread has been killed.
pub fn is_gone(error: &anyhow::Error) -> bool {
    let is_without_memory = |error: &std::io::Error| {
        [std::io::ErrorKind::WriteZero, std::io::ErrorKind::UnexpectedEof].contains(&error.kind())
    };
    error.downcast_ref() == Some(&Errno::ESRCH) || error.downcast_ref().is_some_and(is_without_memory)
}
