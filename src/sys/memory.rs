//! Reads and writes another process's memory without stopping that process.

use super::{Address, Tid};
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use std::io::{IoSlice, IoSliceMut};

/// Reads up to the first unmapped page, and returns the number of bytes read.
pub fn read(thread: Tid, from: Address, into: &mut [u8]) -> nix::Result<usize> {
    let remote = RemoteIoVec { base: from.0 as usize, len: into.len() };
    process_vm_readv(thread.into(), &mut [IoSliceMut::new(into)], &[remote])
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
