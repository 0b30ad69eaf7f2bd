//! Reads and writes another process's memory without stopping that process.

use super::{Address, Tid};
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;

/// The kernel's `IOV_MAX`.
pub const RANGE_LIMIT: usize = 1024;

/// Reads up to the first unmapped page, and returns the number of bytes read.
pub fn read(thread: Tid, from: Address, into: &mut [u8]) -> nix::Result<usize> {
    let remote = RemoteIoVec { base: from.0 as usize, len: into.len() };
    process_vm_readv(thread.into(), &mut [IoSliceMut::new(into)], &[remote])
}

/// Does the same as [`read`] for up to [`RANGE_LIMIT`] ranges, whose bytes follow each other in the buffer.
pub fn read_ranges(thread: Tid, ranges: &[Range<Address>], into: &mut [u8]) -> nix::Result<usize> {
    let remote = |range: &Range<Address>| RemoteIoVec {
        base: range.start.0 as usize,
        len: range.end.0.wrapping_sub(range.start.0) as usize,
    };
    process_vm_readv(thread.into(), &mut [IoSliceMut::new(into)], &ranges.iter().map(remote).collect::<Vec<_>>())
}

pub fn read_array<const N: usize>(thread: Tid, from: Address) -> nix::Result<[u8; N]> {
    let mut bytes = [0; N];
    (read(thread, from, &mut bytes)? == N).then_some(bytes).ok_or(Errno::EFAULT)
}

pub fn write(thread: Tid, to: Address, bytes: &[u8]) -> nix::Result<()> {
    let remote = RemoteIoVec { base: to.0 as usize, len: bytes.len() };
    let written = process_vm_writev(thread.into(), &[IoSlice::new(bytes)], &[remote])?;
    (written == bytes.len()).then_some(()).ok_or(Errno::EFAULT)
}
