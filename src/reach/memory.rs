//! Reads and writes a traced process's memory, its read-only code included.

use crate::linux::{Address, Pid};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// It stays usable after dbgprof has detached, and until the process calls `execve` or ends.
pub struct ProcessMemory(File);

impl ProcessMemory {
    pub fn open(pid: Pid) -> io::Result<Self> {
        File::options().read(true).write(true).open(format!("/proc/{pid}/mem")).map(Self)
    }

    /// Reads up to the first unmapped page.
    pub fn read(&self, from: Address, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let length = self.0.read_at(&mut bytes, from.0)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    pub fn words<const N: usize>(&self, from: Address) -> io::Result<[u64; N]> {
        let mut words = [[0; size_of::<u64>()]; N];
        self.0.read_exact_at(words.as_flattened_mut(), from.0)?;
        Ok(words.map(u64::from_ne_bytes))
    }

    pub fn word(&self, from: Address) -> io::Result<u64> {
        self.words(from).map(|[word]| word)
    }

    pub fn write(&self, to: Address, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, to.0)
    }

    pub fn set_word(&self, at: Address, value: u64) -> io::Result<()> {
        self.write(at, &value.to_ne_bytes())
    }
}
