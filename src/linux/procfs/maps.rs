//! Parses `/proc/PID/maps`.

use crate::linux::{Address, Pid, Tid};
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// A mapping of executable code or of CUDA's unified memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryMapping {
    pub range: Range<Address>,
    pub offset: u64,
    /// The inode is zero for a mapping without a file.
    pub inode: u64,
    pub path: PathBuf,
    pub is_deleted: bool,
    pub is_code: bool,
}

impl MemoryMapping {
    pub fn is_libc(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        ["libc.so", "libc-", "ld-musl"].iter().any(|start| name.starts_with(start.as_bytes()))
    }

    pub fn is_loader(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        name.starts_with(b"ld-") || name.starts_with(b"ld.so")
    }

    /// Whether this maps the device that holds managed memory.
    pub fn is_managed(&self) -> bool {
        self.path
            .file_name()
            .is_some_and(|name| name.as_bytes().ends_with(crate::cuda::driver::UNIFIED_MEMORY_DEVICE.as_bytes()))
    }
}

/// Returns the mappings of code and of unified memory, in order of address.
pub fn mappings(pid: Pid, tid: Tid) -> Vec<MemoryMapping> {
    let text = std::fs::read(format!("/proc/{pid}/task/{tid}/maps")).unwrap_or_default();
    text.split(|&byte| byte == b'\n').filter_map(parse).collect()
}

/// Returns the ends of the mappings of code that a process never unmaps, the vDSO's first. A mapping is made of whole pages,
/// so most end in bytes that nothing uses.
pub fn ends_of_lasting_code(pid: Pid, tid: Tid) -> Vec<Address> {
    let executable = std::fs::read_link(format!("/proc/{tid}/exe")).unwrap_or_default();
    let lasts = |mapping: &MemoryMapping| {
        mapping.path.as_os_str() == "[vdso]" || mapping.path == executable || mapping.is_libc() || mapping.is_loader()
    };
    let mut lasting: Vec<_> =
        mappings(pid, tid).into_iter().filter(|mapping| mapping.is_code && lasts(mapping)).collect();
    lasting.sort_by_key(|mapping| mapping.inode != 0);
    lasting.into_iter().map(|mapping| mapping.range.end).collect()
}

/// Returns the addresses of all mappings, in order.
pub fn mapped_ranges(pid: Pid, tid: Tid) -> Vec<Range<Address>> {
    let text = std::fs::read(format!("/proc/{pid}/task/{tid}/maps")).unwrap_or_default();
    let range_in = |line: &[u8]| parse_range(std::str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?);
    text.split(|&byte| byte == b'\n').filter_map(range_in).collect()
}

fn parse_range(text: &str) -> Option<Range<Address>> {
    let (start, end) = text.split_once('-')?;
    Some(Address(u64::from_str_radix(start, 16).ok()?)..Address(u64::from_str_radix(end, 16).ok()?))
}

pub(super) fn parse(line: &[u8]) -> Option<MemoryMapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut next = || std::str::from_utf8(fields.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (range, is_code) = (next()?, next()?.contains('x'));
    let (offset, _device, inode) = (hex(next()?)?, next()?, next()?.parse().ok()?);
    let name = fields.next().unwrap_or_default().trim_ascii_start();
    let name_before_deletion = name.strip_suffix(b" (deleted)");
    let mapping = MemoryMapping {
        range: parse_range(range)?,
        offset,
        inode,
        path: OsStr::from_bytes(&unescape_newlines(name_before_deletion.unwrap_or(name))).into(),
        is_deleted: name_before_deletion.is_some(),
        is_code,
    };
    (is_code || mapping.is_managed()).then_some(mapping)
}

/// The newline is the only byte that the kernel escapes in a mapping's path.
fn unescape_newlines(mut name: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(name.len());
    while let [first, rest @ ..] = name {
        let (byte, rest) = name.strip_prefix(br"\012").map_or((*first, rest), |rest| (b'\n', rest));
        plain.push(byte);
        name = rest;
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_odd_paths_and_skips_data() {
        let mapping = parse(br"1000-3000 r-xp 00002000 08:01 42      /a b\012c (deleted)").unwrap();
        assert_eq!((mapping.range.end, mapping.offset, mapping.inode), (Address(0x3000), 0x2000, 42));
        assert_eq!((mapping.path, mapping.is_deleted), ("/a b\nc".into(), true));
        assert_eq!(parse(b"1000-3000 rwxp 00000000 00:00 0 ").unwrap().path, PathBuf::new());
        assert_eq!(parse(b"1000-3000 rw-p 00000000 00:00 0 [heap]"), None);
    }
}
