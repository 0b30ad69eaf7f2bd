//! Shared read-only bytes: a mapped file, or a buffer.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::Arc;

#[derive(Debug)]
enum Backing {
    Mapped(memmap2::Mmap),
    Owned(Vec<u8>),
}

#[derive(Clone, Debug)]
pub struct Bytes(Arc<Backing>);

impl Bytes {
    /// Maps rather than reads, so that only the touched pages of a huge library cost anything.
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: the bytes are only parsed as untrusted data. Linkers and package managers replace a binary by a
        // new file; one that is rewritten in place while mapped breaks the sampled program in the same way.
        let map = unsafe { memmap2::Mmap::map(file) }?;
        Ok(Self(Arc::new(Backing::Mapped(map))))
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Backing::Owned(bytes)))
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.0 {
            Backing::Mapped(map) => map,
            Backing::Owned(bytes) => bytes,
        }
    }
}

// SAFETY: the slice lives behind the Arc and is never changed, so moving a `Bytes` does not move it.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares the same Arc, and so the same slice.
unsafe impl gimli::CloneStableDeref for Bytes {}
