//! Compares files by device and inode.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether both paths lead to one file. False if either is missing.
pub fn is_same_file(a: impl AsRef<Path>, b: impl AsRef<Path>) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(a.as_ref()).is_some_and(|a| Some(a) == identity(b.as_ref()))
}
