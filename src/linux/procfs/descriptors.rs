//! Finds out what a thread's file descriptor refers to.

use crate::linux::Tid;
use nix::sys::stat::{major, minor};
use std::os::unix::fs::{FileTypeExt, MetadataExt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorKind {
    Pipe,
    Socket,
    Terminal,
    /// `/dev/zero`, `/dev/full`, `/dev/random` or `/dev/urandom`.
    EndlessDevice,
    Other,
}

pub fn descriptor_kind(tid: Tid, descriptor: i32) -> Option<DescriptorKind> {
    let file = std::fs::metadata(format!("/proc/{tid}/fd/{descriptor}")).ok()?;
    let kind = file.file_type();
    // The numbers are those of the kernel's list of devices.
    Some(match (major(file.rdev()), minor(file.rdev())) {
        _ if kind.is_fifo() => DescriptorKind::Pipe,
        _ if kind.is_socket() => DescriptorKind::Socket,
        _ if !kind.is_char_device() => DescriptorKind::Other,
        (1, 5 | 7..=9) => DescriptorKind::EndlessDevice,
        (4 | 5 | 136..=143 | 166 | 188 | 204 | 229, _) => DescriptorKind::Terminal,
        _ => DescriptorKind::Other,
    })
}

/// Whether the descriptor is open, and does not have `O_NONBLOCK`.
pub fn descriptor_blocks(tid: Tid, descriptor: i32) -> bool {
    let text = std::fs::read_to_string(format!("/proc/{tid}/fdinfo/{descriptor}")).unwrap_or_default();
    let flags = text.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
    flags.is_some_and(|flags| flags & libc::O_NONBLOCK == 0)
}
