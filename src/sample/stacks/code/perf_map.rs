//! Reads `/tmp/perf-PID.map`, in which a JIT compiler, or Python with `-X perf`, lists the code that it generates.

use super::interner::StackInterner;
use crate::linux::procfs;
use crate::linux::{Address, Pid, Tid, memory};
use crate::symbols::parse_perf_map_line;
use crate::unwind::JitFunction;
use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::sync::Arc;

/// Lines beyond this many bytes are not read.
const FILE_SIZE_LIMIT: u64 = 256 << 20;
/// A longer function gets its name, but the stack is not unwound beyond it.
const FUNCTION_SIZE_LIMIT: u64 = 256 << 10;

#[derive(Default)]
pub struct PerfMap {
    file: Option<File>,
    /// The file has been read up to here, which is the end of a whole line.
    bytes_read: u64,
    /// The key is the function's start address. No entry overlaps another.
    entries: BTreeMap<Address, PerfMapEntry>,
}

struct PerfMapEntry {
    end: Address,
    name: String,
    function: Option<Arc<JitFunction>>,
}

impl PerfMap {
    pub fn function_at(
        &mut self,
        at: Address,
        (pid, tid): (Pid, Tid),
        interner: &StackInterner,
    ) -> Option<Arc<JitFunction>> {
        self.file = self.file.take().or_else(|| open(pid, tid));
        self.read_new_lines();
        let (&start, entry) = self.entries.range_mut(..=at).next_back().filter(|(_, entry)| at < entry.end)?;
        let function = entry.function.get_or_insert_with(|| {
            let length = Some(entry.end.0 - start.0).filter(|&length| length <= FUNCTION_SIZE_LIMIT);
            let mut code = vec![0; length.unwrap_or(0) as usize];
            let length = memory::read(tid, start, &mut code).unwrap_or(0);
            code.truncate(length);
            Arc::new(JitFunction::new(interner.generated_name(&entry.name), start, code))
        });
        Some(function.clone())
    }

    /// The file grows for as long as the program runs, unless the program truncates it and starts again.
    fn read_new_lines(&mut self) -> Option<()> {
        let file = self.file.as_ref()?;
        let size = file.metadata().ok()?.len().min(FILE_SIZE_LIMIT);
        if size < self.bytes_read {
            (self.bytes_read, self.entries) = Default::default();
        }
        let mut text = vec![0; (size - self.bytes_read) as usize];
        file.read_exact_at(&mut text, self.bytes_read).ok()?;
        let last_newline = text.iter().rposition(|&byte| byte == b'\n');
        self.bytes_read += last_newline
            .map_or(if text.len() as u64 > FUNCTION_SIZE_LIMIT { text.len() } else { 0 }, |end| end + 1)
            as u64;
        for (range, name) in String::from_utf8_lossy(&text[..last_newline?]).lines().filter_map(parse_perf_map_line) {
            // A JIT compiler reuses the addresses of code that it has dropped.
            while let Some((&start, _)) =
                self.entries.range(..range.end).next_back().filter(|(_, entry)| entry.end > range.start)
            {
                self.entries.remove(&start);
            }
            self.entries.insert(range.start, PerfMapEntry { end: range.end, name: name.into(), function: None });
        }
        Some(())
    }
}

/// Checks the file's owner and age, since anyone can put a file in /tmp, and an earlier process with the same id may
/// have left one.
fn open(pid: Pid, tid: Tid) -> Option<File> {
    let identity = procfs::identity(tid)?;
    let path = format!("/proc/{tid}/root/tmp/perf-{}.map", identity.namespace_pid);
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    let metadata = file.metadata().ok()?;
    let is_fresh = metadata.modified().ok()?.elapsed().ok() <= procfs::age_of(pid);
    (metadata.is_file() && metadata.uid() == identity.owner.as_raw() && is_fresh).then_some(file)
}
