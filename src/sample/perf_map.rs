//! `/tmp/perf-PID.map`, in which a JIT, or Python with `-X perf`, lists the code that it makes.

use super::catalog::StackInterner;
use super::procfs;
use crate::symbols::map_entry;
use crate::sys::{Address, Pid, Tid, memory};
use crate::unwind::GeneratedFunction;
use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::sync::Arc;

/// Of the file. Later lines are not read.
const SIZE_LIMIT: u64 = 256 << 20;
/// A longer function gets its name, and ends the stack.
const CODE_LIMIT: u64 = 256 << 10;

#[derive(Default)]
pub struct PerfMap {
    file: Option<File>,
    /// Up to the end of the last whole line.
    read: u64,
    /// By start. None overlaps another.
    entries: BTreeMap<Address, Entry>,
}

struct Entry {
    end: Address,
    name: String,
    function: Option<Arc<GeneratedFunction>>,
}

impl PerfMap {
    pub fn function_at(
        &mut self,
        at: Address,
        (pid, tid): (Pid, Tid),
        catalog: &StackInterner,
    ) -> Option<Arc<GeneratedFunction>> {
        self.file = self.file.take().or_else(|| open(pid, tid));
        self.read_on();
        let (&start, entry) = self.entries.range_mut(..=at).next_back().filter(|(_, entry)| at < entry.end)?;
        let function = entry.function.get_or_insert_with(|| {
            let length = Some(entry.end.0 - start.0).filter(|&length| length <= CODE_LIMIT);
            let mut code = vec![0; length.unwrap_or(0) as usize];
            let length = memory::read(tid, start, &mut code).unwrap_or(0);
            code.truncate(length);
            Arc::new(GeneratedFunction::new(catalog.generated_name(&entry.name), start, code))
        });
        Some(function.clone())
    }

    /// The file grows as long as the program runs, unless that begins it anew.
    fn read_on(&mut self) -> Option<()> {
        let file = self.file.as_ref()?;
        let size = file.metadata().ok()?.len().min(SIZE_LIMIT);
        if size < self.read {
            (self.read, self.entries) = Default::default();
        }
        let mut text = vec![0; (size - self.read) as usize];
        file.read_exact_at(&mut text, self.read).ok()?;
        let whole = text.iter().rposition(|&byte| byte == b'\n');
        self.read += whole.map_or(if text.len() as u64 > CODE_LIMIT { text.len() } else { 0 }, |end| end + 1) as u64;
        for (range, name) in String::from_utf8_lossy(&text[..whole?]).lines().filter_map(map_entry) {
            // A JIT reuses the place of code that it has dropped.
            while let Some((&start, _)) =
                self.entries.range(..range.end).next_back().filter(|(_, entry)| entry.end > range.start)
            {
                self.entries.remove(&start);
            }
            self.entries.insert(range.start, Entry { end: range.end, name: name.into(), function: None });
        }
        Some(())
    }
}

/// Anyone can put a file there, and an earlier process with the same id may have left one.
fn open(pid: Pid, tid: Tid) -> Option<File> {
    let standing = procfs::standing(tid)?;
    let path = format!("/proc/{tid}/root/tmp/perf-{}.map", standing.inner_pid);
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    let facts = file.metadata().ok()?;
    let is_fresh = facts.modified().ok()?.elapsed().ok() <= procfs::age_of(pid);
    (facts.is_file() && facts.uid() == standing.owner.as_raw() && is_fresh).then_some(file)
}
