//! Reads another process's memory in blocks, each at most once. The kernel's cost is mostly per system call and per
//! range, so many small objects are read fastest by asking for all their blocks in one call.

use crate::linux::{Address, Tid, memory};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::ops::Range;

/// A block lies within one page, so it is either mapped or not.
pub const BLOCK: usize = 1024;
/// A damaged list could lead through all of a process's memory. A stack of real frames needs far fewer blocks.
const BLOCK_LIMIT: usize = 1 << 15;

thread_local! {
    /// The buffer of the last cache. A new one would take page faults while a thread is kept waiting.
    static SPARE_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub trait RemoteMemory {
    /// Reads the ranges one after the other, up to the first unmapped page, and returns how many bytes came.
    fn read_ranges(&self, ranges: &[Range<Address>], into: &mut [u8]) -> usize;
}

impl RemoteMemory for Tid {
    fn read_ranges(&self, ranges: &[Range<Address>], into: &mut [u8]) -> usize {
        memory::read_ranges(*self, ranges, into).unwrap_or(0)
    }
}

pub struct RemoteMemoryBlockCache<'a> {
    memory: &'a dyn RemoteMemory,
    /// By the address of their first byte.
    blocks: FxHashMap<Address, CachedMemoryBlock>,
    buffer: Vec<u8>,
}

struct CachedMemoryBlock {
    offset_in_buffer: usize,
    was_used: bool,
}

fn block_of(address: Address) -> Address {
    Address(address.0 & !(BLOCK as u64 - 1))
}

impl<'a> RemoteMemoryBlockCache<'a> {
    pub fn new(memory: &'a dyn RemoteMemory) -> Self {
        Self { memory, blocks: FxHashMap::default(), buffer: SPARE_BUFFER.take() }
    }

    /// Reads the blocks of these addresses in one system call. Blocks that it misses are read when they are needed.
    pub fn prefetch(&mut self, addresses: impl IntoIterator<Item = Address>) {
        let mut blocks: Vec<_> =
            addresses.into_iter().map(block_of).filter(|block| !self.blocks.contains_key(block)).collect();
        blocks.sort_unstable();
        blocks.dedup();
        blocks.truncate(memory::RANGE_LIMIT.min(BLOCK_LIMIT - self.blocks.len()));
        if blocks.is_empty() {
            return;
        }
        let runs = blocks.chunk_by(|block, next| block.offset(BLOCK as i64) == *next);
        let ranges: Vec<_> = runs.map(|run| run[0]..run[0].offset((run.len() * BLOCK) as i64)).collect();
        let (start, end) = (self.blocks.len() * BLOCK, (self.blocks.len() + blocks.len()) * BLOCK);
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        blocks.truncate(self.memory.read_ranges(&ranges, &mut self.buffer[start..end]) / BLOCK);
        for (index, block) in blocks.into_iter().enumerate() {
            self.blocks.insert(block, CachedMemoryBlock { offset_in_buffer: start + index * BLOCK, was_used: false });
        }
    }

    /// Returns the blocks that have been read from, and not merely prefetched.
    pub fn used_blocks(&self) -> Vec<Address> {
        self.blocks.iter().filter(|(_, block)| block.was_used).map(|(&address, _)| address).collect()
    }

    fn read(&mut self, mut from: Address, mut into: &mut [u8]) -> Option<()> {
        while !into.is_empty() {
            let block = block_of(from);
            if !self.blocks.contains_key(&block) {
                self.prefetch((0..into.len()).step_by(BLOCK).map(|offset| from.offset(offset as i64)));
            }
            let (cached, skipped) = (self.blocks.get_mut(&block)?, (from.0 - block.0) as usize);
            cached.was_used = true;
            let part = into.split_off_mut(..into.len().min(BLOCK - skipped))?;
            part.copy_from_slice(&self.buffer[cached.offset_in_buffer + skipped..][..part.len()]);
            from = from.offset(part.len() as i64);
        }
        Some(())
    }

    pub fn bytes(&mut self, from: Address, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read(from, &mut bytes).map(|()| bytes)
    }

    fn array<const N: usize>(&mut self, from: Address) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(from, &mut bytes).map(|()| bytes)
    }

    pub fn byte(&mut self, at: Address) -> Option<u8> {
        self.array(at).map(u8::from_ne_bytes)
    }

    pub fn int(&mut self, at: Address) -> Option<i32> {
        self.array(at).map(i32::from_ne_bytes)
    }

    pub fn word(&mut self, at: Address) -> Option<u64> {
        self.array(at).map(u64::from_ne_bytes)
    }

    pub fn pointer(&mut self, at: Address) -> Option<Address> {
        self.word(at).map(Address)
    }
}

impl Drop for RemoteMemoryBlockCache<'_> {
    fn drop(&mut self) {
        const LARGEST_SPARE: usize = 1024 * BLOCK;
        if self.buffer.len() <= LARGEST_SPARE {
            SPARE_BUFFER.set(std::mem::take(&mut self.buffer));
        }
    }
}
