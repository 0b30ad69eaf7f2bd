//! The file that holds one stream of the warm-up. It has a name from the start, so that it outlasts a killed dbgprof.

use crate::experiment::streams::{StreamKind, StreamName, UserStream};
use crate::platform::{create_beside, folder_of, is_file_at};
use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub struct KeptFile {
    pub file: File,
    pub path: PathBuf,
    name: StreamName,
}

impl KeptFile {
    /// A file of the user's gets its substitute on the same file system, so that the program has the same room as alone.
    pub fn create(stream: &UserStream, beside: &Path) -> io::Result<Self> {
        let is_on_same_disk = folder_of(beside).metadata()?.dev() == stream.file.metadata()?.dev();
        if stream.kind == StreamKind::File && !is_on_same_disk {
            Self::beside(&stream.path().canonicalize()?, stream.name)
        } else {
            Self::beside(beside, stream.name)
        }
    }

    fn beside(path: &Path, name: StreamName) -> io::Result<Self> {
        let suffix = if name == StreamName::Error { "warm-up-errors" } else { "warm-up-output" };
        create_beside(path, suffix).map(|(file, path)| Self { file, path, name })
    }

    fn own_path(&self) -> String {
        format!("/proc/self/fd/{}", self.file.as_raw_fd())
    }

    pub fn reader(&self) -> io::Result<File> {
        File::open(self.own_path())
    }

    /// Opens the file for the program. The lock lasts until the last process has closed this descriptor and its copies.
    pub fn writer(&self) -> io::Result<File> {
        let writer = File::options().write(true).open(self.own_path())?;
        // A file system without locks shows no late writer.
        let _ = writer.try_lock_shared();
        Ok(writer)
    }

    /// Whether a process of the warm-up may still write to the file.
    pub fn has_writer(&self) -> bool {
        let would_block = |reader: File| matches!(reader.try_lock(), Err(TryLockError::WouldBlock));
        self.reader().is_ok_and(would_block)
    }

    pub fn remove(&self) {
        if is_file_at(&self.file, &self.path) {
            let _ = std::fs::remove_file(&self.path);
        }
    }

    /// Returns where the output is. If the program or `--prepare` has deleted the file, it is written anew in the current
    /// folder.
    pub fn ensure_saved(&self) -> io::Result<PathBuf> {
        if is_file_at(&self.file, &self.path) {
            return Ok(self.path.clone());
        }
        let mut again = Self::beside(Path::new("recovered"), self.name)?;
        io::copy(&mut self.reader()?, &mut again.file)?;
        Ok(again.path)
    }
}
