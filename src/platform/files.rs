//! Compares files by device and inode.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether both paths lead to one file. False if either is missing.
pub fn is_same_file(a: impl AsRef<Path>, b: impl AsRef<Path>) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(a.as_ref()).is_some_and(|a| Some(a) == identity(b.as_ref()))
}

/// Whether the path still leads to this open file.
pub fn is_file_at(file: &File, path: &Path) -> bool {
    let (Ok(open), Ok(named)) = (file.metadata(), path.metadata()) else { return false };
    (open.dev(), open.ino()) == (named.dev(), named.ino())
}
