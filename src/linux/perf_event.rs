//! A perf_event that samples one thread's registers and stack by the thread's CPU time, and the ring buffer in which
//! the samples arrive.
//!
//! The event is never stopped between samples. Asking for single samples (`PERF_EVENT_IOC_REFRESH`) would save some
//! samples, but it makes the kernel stop a timer from inside that timer, and that path has hung machines.

use super::pages::page_size;
use super::{Address, Tid};
use crate::arch::registers::{PERF_REGISTER_COUNT, PERF_REGISTER_MASK, UserRegisters};
use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{ForkResult, fork};
use perf_event_open_sys::bindings as perf;
use std::ffi::{CStr, OsStr};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

const MMAP_FILE_NAME_OFFSET: usize = 32;

/// How much of the stack each sample copies. With either size, the ring buffer holds seven samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackCopySize {
    Usual,
    /// The most that fits, since the size field of a perf record has 16 bits.
    Greatest,
}

impl StackCopySize {
    pub fn bytes(self) -> usize {
        match self {
            Self::Usual => 16 << 10,
            Self::Greatest => 64 << 10,
        }
    }
}

/// Whether the thread is also sampled while it is in the kernel. That needs a privilege or a low `perf_event_paranoid`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerfPrivilegeScope {
    WithKernel,
    UserOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerfOpenError {
    Open(Errno),
    /// The ring buffer could not be mapped. It counts against the limit on locked memory.
    Ring,
}

#[expect(clippy::large_enum_variant, reason = "nearly all are samples")]
pub enum PerfRecord<'a> {
    Sample(PerfSample<'a>),
    /// A sample without usable content, because the thread was exiting or was running 32-bit code.
    Empty,
    /// The thread has mapped this file's code at these addresses. After `execve` the range covers all addresses, and
    /// there is no file.
    Mapped(Range<Address>, Option<&'a Path>),
    /// The kernel dropped this many records because the ring buffer was full.
    Lost(u64),
}

pub struct PerfSample<'a> {
    pub age: Duration,
    /// The registers of user code, even if the thread was in the kernel.
    pub registers: UserRegisters,
    pub was_in_kernel: bool,
    /// The stack from the stack pointer up to the end of the copy, or up to the first page that was not in memory.
    pub stack: &'a [u8],
}

pub struct PerfEvent {
    descriptor: OwnedFd,
    ring: MmapRaw,
}

impl PerfEvent {
    pub fn open(
        tid: Tid,
        period: Duration,
        copy_size: StackCopySize,
        scope: PerfPrivilegeScope,
    ) -> Result<Self, PerfOpenError> {
        const RECORD_OVERHEAD: usize = (PERF_REGISTER_COUNT * 8 + 64).next_multiple_of(256);
        let fields = perf::PERF_SAMPLE_TIME | perf::PERF_SAMPLE_REGS_USER | perf::PERF_SAMPLE_STACK_USER;
        let mut attributes = perf::perf_event_attr {
            size: size_of::<perf::perf_event_attr>() as u32,
            type_: perf::PERF_TYPE_SOFTWARE,
            config: perf::PERF_COUNT_SW_CPU_CLOCK.into(),
            sample_type: fields.into(),
            sample_regs_user: PERF_REGISTER_MASK,
            sample_stack_user: (copy_size.bytes() - RECORD_OVERHEAD) as u32,
            clockid: libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        attributes.sample_period = period.as_nanos() as u64;
        attributes.set_use_clockid(1);
        attributes.set_mmap(1);
        attributes.set_comm(1);
        attributes.set_exclude_kernel((scope == PerfPrivilegeScope::UserOnly).into());
        // SAFETY: `attributes` is initialised and states its own size.
        let result = unsafe {
            perf_event_open_sys::perf_event_open(&raw mut attributes, tid.0, -1, -1, perf::PERF_FLAG_FD_CLOEXEC.into())
        };
        // SAFETY: a result that is no error is a new descriptor, which nothing else owns.
        let descriptor = unsafe { OwnedFd::from_raw_fd(Errno::result(result).map_err(PerfOpenError::Open)?) };
        let ring = MmapOptions::new()
            .len(page_size() + 8 * copy_size.bytes())
            .map_raw(&descriptor)
            .map_err(|_| PerfOpenError::Ring)?;
        Ok(Self { descriptor, ring })
    }

    /// Finds out whether perf_event works, by opening an event on dbgprof itself.
    pub fn try_out(scope: PerfPrivilegeScope) -> Result<Self, PerfOpenError> {
        if is_open_fatal() {
            return Err(PerfOpenError::Open(Errno::EPERM));
        }
        Self::open(Tid(0), Duration::from_secs(3600), StackCopySize::Usual, scope)
    }

    pub fn set_period(&self, period: Duration) {
        let nanoseconds = period.as_nanos() as u64;
        // SAFETY: the request reads one u64. If it fails, the old period stays.
        unsafe { libc::ioctl(self.descriptor.as_raw_fd(), perf::PERIOD as _, &raw const nanoseconds) };
    }

    fn control_word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offset is that of an aligned u64 in the first page, which the kernel too accesses atomically.
        unsafe { AtomicU64::from_ptr(self.ring.as_mut_ptr().add(offset).cast()) }
    }

    /// Fills `into` from the ring buffer's data area, and wraps around at the area's end.
    fn copy(&self, from: u64, into: &mut [u8]) {
        let size = self.ring.len() - page_size();
        let start = from as usize % size;
        let (first, second) = into.split_at_mut(into.len().min(size - start));
        for (offset, part) in [(start, first), (0, second)] {
            // SAFETY: a record is shorter than the data area, so both parts lie inside that area. The kernel does not
            // write between the tail and the head.
            unsafe {
                self.ring.as_ptr().add(page_size() + offset).copy_to_nonoverlapping(part.as_mut_ptr(), part.len())
            };
        }
    }

    fn head_and_tail(&self) -> [&AtomicU64; 2] {
        use perf::perf_event_mmap_page as Page;
        [std::mem::offset_of!(Page, data_head), std::mem::offset_of!(Page, data_tail)]
            .map(|offset| self.control_word(offset))
    }

    /// Returns `None` at the end of what the kernel has written.
    fn header(&self, at: u64) -> Option<PerfRecordHeader> {
        let mut bytes = [0; 8];
        (at < self.head_and_tail()[0].load(Ordering::Acquire)).then(|| self.copy(at, &mut bytes))?;
        let word = u64::from_ne_bytes(bytes);
        Some(PerfRecordHeader { at, kind: word as u32, misc: (word >> 32) as u16, size: (word >> 48).max(8) })
    }

    fn oldest_header(&self) -> Option<PerfRecordHeader> {
        self.header(self.head_and_tail()[1].load(Ordering::Relaxed))
    }

    /// Takes the oldest record out of the ring buffer, and copies its bytes into `buffer`.
    pub fn next<'a>(&self, buffer: &'a mut Vec<u8>) -> Option<PerfRecord<'a>> {
        loop {
            let header @ PerfRecordHeader { at, kind, misc, size } = self.oldest_header()?;
            let mapped = self.mapped_by(header);
            buffer.resize(size as usize - 8, 0);
            self.copy(at + 8, buffer);
            self.head_and_tail()[1].store(at + size, Ordering::Release);
            match kind {
                perf::PERF_RECORD_SAMPLE => {
                    return Some(parse_sample(buffer, misc).map_or(PerfRecord::Empty, PerfRecord::Sample));
                }
                perf::PERF_RECORD_LOST => return Some(PerfRecord::Lost(word(buffer, 1).unwrap_or(1))),
                _ if let Some(range) = mapped => {
                    let name = buffer.get(MMAP_FILE_NAME_OFFSET..).filter(|_| kind == perf::PERF_RECORD_MMAP);
                    let name = name.and_then(|name| CStr::from_bytes_until_nul(name).ok());
                    return Some(PerfRecord::Mapped(
                        range,
                        name.map(|name| OsStr::from_bytes(name.to_bytes()).as_ref()),
                    ));
                }
                _ => {}
            }
        }
    }

    /// Returns the mappings that the records still in the ring buffer announce. These are newer than any record that
    /// was taken out.
    pub fn unread_mappings(&self) -> Vec<Range<Address>> {
        let headers = std::iter::successors(self.oldest_header(), |header| self.header(header.at + header.size));
        headers.filter_map(|header| self.mapped_by(header)).collect()
    }

    fn mapped_by(&self, PerfRecordHeader { at, kind, misc, .. }: PerfRecordHeader) -> Option<Range<Address>> {
        match kind {
            // The body holds the pid and tid, the address, the length, the file offset and the file's name.
            perf::PERF_RECORD_MMAP => {
                let mut body = [0; 40];
                self.copy(at + 8, &mut body);
                let (start, length) = (word(&body, 1)?, word(&body, 2)?);
                (!body[MMAP_FILE_NAME_OFFSET..].starts_with(b"//anon"))
                    .then(|| Address(start)..Address(start.saturating_add(length)))
            }
            perf::PERF_RECORD_COMM if u32::from(misc) & perf::PERF_RECORD_MISC_COMM_EXEC != 0 => {
                Some(Address(0)..Address(u64::MAX))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct PerfRecordHeader {
    at: u64,
    kind: u32,
    misc: u16,
    size: u64,
}

fn word(record: &[u8], index: usize) -> Option<u64> {
    Some(u64::from_ne_bytes(*record.get(8 * index..)?.first_chunk()?))
}

/// Parses the body of a sample. It holds the time, the registers' ABI, the registers, the size of the stack area, the
/// stack area, and the number of bytes of that area that are filled.
fn parse_sample(record: &[u8], misc: u16) -> Option<PerfSample<'_>> {
    word(record, 1).filter(|&kind| kind == u64::from(perf::PERF_SAMPLE_REGS_ABI_64))?;
    let registers = UserRegisters::from_perf(std::array::from_fn(|index| word(record, 2 + index).unwrap_or(0)));
    let stack_area_size = word(record, 2 + PERF_REGISTER_COUNT)? as usize;
    let (stack, filled) = record.get(8 * (3 + PERF_REGISTER_COUNT)..)?.split_at_checked(stack_area_size)?;
    let now = Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC).ok()?);
    Some(PerfSample {
        age: now.saturating_sub(Duration::from_nanos(word(record, 0)?)),
        registers,
        was_in_kernel: u32::from(misc) & perf::PERF_RECORD_MISC_CPUMODE_MASK == perf::PERF_RECORD_MISC_KERNEL,
        stack: stack.get(..word(filled, 0)? as usize).filter(|stack| !stack.is_empty())?,
    })
}

/// Whether calling `perf_event_open` would kill dbgprof. A seccomp filter may kill the caller instead of refusing the
/// call, so a child process tries it first.
fn is_open_fatal() -> bool {
    // SAFETY: the request takes no argument.
    let is_filtered = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } > 0;
    // SAFETY: the child makes only plain system calls.
    is_filtered
        && match unsafe { fork() } {
            Ok(ForkResult::Child) => {
                let _ = nix::sys::prctl::set_dumpable(false);
                // SAFETY: the kernel refuses the null pointer.
                unsafe {
                    libc::syscall(libc::SYS_perf_event_open, 0, 0, -1, -1, 0);
                    libc::_exit(0)
                }
            }
            Ok(ForkResult::Parent { child }) => !matches!(waitpid(child, None), Ok(WaitStatus::Exited(..))),
            Err(_) => true,
        }
}
