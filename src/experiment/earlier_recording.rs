//! The recording that `-o` names already. It stays until a finished one can take its place.

use crate::platform::{cannot_write_beside, copy_owner_and_permissions, create_beside, is_file_at};
use crate::recording::{UNFINISHED_SUFFIX, has_header};
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

pub struct EarlierRecording {
    /// It is locked, so that no other dbgprof sets out to replace it.
    file: File,
    /// This is no symbolic link, so that a link to the recording stays a link.
    real_path: PathBuf,
}

impl EarlierRecording {
    /// Refuses any other file, since `-o main.c` is more likely a slip than a wish.
    pub fn of(file: File, path: &Path) -> io::Result<Self> {
        if !has_header(&file) {
            return Err(not_a_recording());
        }
        let real_path = if path.is_symlink() { path.canonicalize()? } else { path.into() };
        Ok(Self { file, real_path })
    }

    /// Creates the file that the new recording has until it is finished.
    pub fn create_successor(&self) -> io::Result<(File, PathBuf)> {
        let (file, path) =
            create_beside(&self.real_path, UNFINISHED_SUFFIX).map_err(|error| cannot_write_beside(&error))?;
        copy_owner_and_permissions(&self.file.metadata()?, &file);
        let _ = file.try_lock();
        Ok((file, path))
    }

    /// Fails if the name has been given to something else since the runs began.
    pub fn replace_with(&self, successor: &Path) -> io::Result<()> {
        (&self.file).rewind()?;
        let is_as_it_was = is_file_at(&self.file, &self.real_path) && has_header(&self.file);
        if self.real_path.exists() && !is_as_it_was {
            return Err(io::Error::other("it has become another file during the run"));
        }
        // A network file system may report a full disk only now.
        File::open(successor)?.sync_all()?;
        std::fs::rename(successor, &self.real_path)
    }
}

pub fn not_a_recording() -> io::Error {
    io::Error::other("it exists and is not a recording; give -o another name, or remove the file")
}
