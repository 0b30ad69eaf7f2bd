//! Reads the lines that glibc holds back in the buffer of `stdout`. The program is neither stopped nor changed.

use super::marks::LineMatcher;
use crate::linux::procfs::{self, MemoryMapping};
use crate::linux::{Address, Pid, memory};
use crate::sample::RunProcessMembership;
use crate::symbols::ElfImage;
use rustc_hash::FxHashMap;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

const STANDARD_OUTPUT: &str = "_IO_2_1_stdout_";
/// The offset in a `FILE` of the two pointers to the start and the end of what has not been written yet.
const UNWRITTEN_RANGE_OFFSET: i64 = 32;
/// A larger buffer is not read.
const BUFFER_LIMIT: u64 = 4 << 20;
const SHORTEST_SEARCH_INTERVAL: Duration = Duration::from_millis(50);
/// Searching for processes takes at most one part in this many of the time.
const SEARCH_TIME_DIVISOR: u32 = 100;

pub struct HeldBackLines {
    tree: RunProcessMembership,
    /// The device and the inode of the stream that is watched.
    output: (u64, u64),
    buffers: FxHashMap<Pid, WatchedBuffer>,
    /// Where each file has its `stdout`, from the start of its code. The key is the file's inode.
    offsets: FxHashMap<u64, Option<i64>>,
    next_search: Instant,
}

struct WatchedBuffer {
    stream: Address,
    /// How many bytes it held at the last look, unless output has come since.
    length: Option<u64>,
    matching_lines: u64,
}

impl HeldBackLines {
    pub fn new(tree: RunProcessMembership, output: (u64, u64)) -> Self {
        Self { tree, output, buffers: FxHashMap::default(), offsets: FxHashMap::default(), next_search: Instant::now() }
    }

    /// Bytes have come through the stream, and may be those of a buffer.
    pub fn note_output(&mut self) {
        for buffer in self.buffers.values_mut() {
            buffer.length = None;
            buffer.matching_lines = 0;
        }
    }

    /// The matching lines that have been printed, but have not come through the stream. It is never too many.
    pub fn count(&mut self, matcher: &LineMatcher) -> u64 {
        if Instant::now() >= self.next_search {
            let began = Instant::now();
            self.find_buffers();
            self.next_search = began + (began.elapsed() * SEARCH_TIME_DIVISOR).max(SHORTEST_SEARCH_INTERVAL);
        }
        for (&pid, buffer) in &mut self.buffers {
            // This fails for a process that has ended, which the next search finds out.
            let _ = buffer.look(pid, matcher);
        }
        self.buffers.values().map(|buffer| buffer.matching_lines).sum()
    }

    fn find_buffers(&mut self) {
        let mut earlier = std::mem::take(&mut self.buffers);
        for pid in self.tree.all() {
            let output = std::fs::metadata(format!("/proc/{pid}/fd/1"));
            if !output.is_ok_and(|output| (output.dev(), output.ino()) == self.output) {
                continue;
            }
            let Some(stream) = self.standard_output_of(pid) else { continue };
            let known = earlier.remove(&pid).filter(|known| known.stream == stream);
            self.buffers.insert(pid, known.unwrap_or(WatchedBuffer { stream, length: None, matching_lines: 0 }));
        }
    }

    /// A static program has the C library in its executable, which is mapped first.
    fn standard_output_of(&mut self, pid: Pid) -> Option<Address> {
        let mappings = procfs::mappings(pid, pid.main_thread());
        let libc = mappings.iter().find(|mapping| mapping.is_libc()).or(mappings.first())?;
        let offset = *self.offsets.entry(libc.inode).or_insert_with(|| offset_in(pid, libc));
        Some(libc.range.start.offset(offset?))
    }
}

fn offset_in(pid: Pid, libc: &MemoryMapping) -> Option<i64> {
    let image = ElfImage::open(&procfs::path_as_seen_by(pid.main_thread(), &libc.path))?;
    let start = image.address_of_mapping(libc.offset..libc.offset + (libc.range.end.0 - libc.range.start.0))?;
    Some(image.symbol(STANDARD_OUTPUT)?.0.wrapping_sub(start.0) as i64)
}

impl WatchedBuffer {
    /// For a moment after its bytes have been written, a buffer still has them. But it does not grow then, so only a buffer
    /// that has grown since the last output is counted.
    fn look(&mut self, pid: Pid, matcher: &LineMatcher) -> Option<()> {
        let pointers: [u8; 16] =
            memory::read_array(pid.main_thread(), self.stream.offset(UNWRITTEN_RANGE_OFFSET)).ok()?;
        let [start, end] = [0, 1].map(|index| u64::from_ne_bytes(pointers.as_chunks().0[index]));
        let length = end.checked_sub(start).filter(|&length| length <= BUFFER_LIMIT)?;
        if self.length.replace(length).is_some_and(|before| length > before) {
            let mut bytes = vec![0; length as usize];
            memory::read(pid.main_thread(), Address(start), &mut bytes).ok()?;
            self.matching_lines = matcher.count_ahead(&bytes);
        }
        Some(())
    }
}
