//! The file that a recording goes to.

use crate::host::file_in_memory;
use crate::linux::Pid;
use crate::platform::is_same_file;
use crate::recording::{Recording, read_file};
use anyhow::{Context, Result, bail};
use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

pub struct RecordingFile {
    pub path: PathBuf,
    file: File,
    /// The destination, if it is a device or a pipe. The summary is made by reading the recording back, so `file` is
    /// then a file in memory, which is copied here at the end.
    device: Option<File>,
    /// Until the first run has started, `file` is a new file beside the one that it is to replace.
    replacement: Cell<Option<PendingReplacement>>,
}

struct PendingReplacement {
    /// The new file is removed when this is dropped.
    new: TempPath,
    earlier: PathBuf,
    _lock_on_earlier: File,
}

impl PendingReplacement {
    /// `None` if the folder does not allow it.
    fn of(earlier: &File, path: &Path) -> Option<(File, Self)> {
        let (path, permissions) = (path.canonicalize().ok()?, earlier.metadata().ok()?.permissions());
        let (file, new) = tempfile::Builder::new().prefix(".dbgprof").tempfile_in(path.parent()?).ok()?.into_parts();
        let _ = file.set_permissions(permissions).map(|()| file.try_lock());
        Some((file, Self { new, earlier: path, _lock_on_earlier: earlier.try_clone().ok()? }))
    }
}

impl RecordingFile {
    /// Opens the file that `-o` names. `inputs` are files that the program may need, and that must not be overwritten.
    pub fn named(pattern: &Path, rank: Option<u32>, inputs: &[&Path]) -> Result<Self> {
        let path = expand(pattern, rank.unwrap_or(0), Pid::own());
        if path.is_file() && inputs.iter().any(|input| is_same_file(input, &path)) {
            bail!("the recording would overwrite {}, which the program needs; give -o another name", path.display());
        }
        let open = || {
            if path.metadata().is_ok_and(|file| !file.is_file()) {
                let mut device = File::options().write(true).open(&path)?;
                // An empty write fails on a device that accepts nothing, such as /dev/full.
                io::Write::write(&mut device, &[]).map(drop)?;
                return Ok((file_in_memory()?, Some(device), None));
            }
            let file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            // Some file systems have no locks, so any other error is ignored.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(io::Error::other("another dbgprof is writing it; put %r (the rank) or %p in the name"));
            }
            match (file.metadata()?.len() > 0).then(|| PendingReplacement::of(&file, &path)).flatten() {
                Some((new, replacement)) => Ok((new, None, Some(replacement))),
                None => file.set_len(0).map(|()| (file, None, None)),
            }
        };
        let (file, device, replacement) = open().with_context(|| cannot_write(&path))?;
        Ok(Self { path, file, device, replacement: replacement.into() })
    }

    /// Creates a file with the default name in the current directory, and never overwrites one.
    pub fn unnamed(program: &str) -> Result<Self> {
        let stem: String =
            program.chars().map(|c| if c.is_alphanumeric() || "._-+".contains(c) { c } else { '_' }).take(60).collect();
        for attempt in 1.. {
            let again = if attempt == 1 { String::new() } else { format!("-{attempt}") };
            let path = PathBuf::from(format!("{stem}-{}{again}.dbgprof", Pid::own()));
            match File::create_new(&path) {
                Ok(file) => return Ok(Self { path, file, device: None, replacement: Cell::default() }),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => bail!("cannot write the recording to this directory: {error}; choose a file with -o"),
            }
        }
        unreachable!("a directory holds a finite number of files")
    }

    pub(super) fn cannot_write(&self) -> String {
        cannot_write(&self.path)
    }

    pub(super) fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// If `attempt` fails, removes all that it wrote to the file. Nothing else may write to the file meanwhile.
    pub(super) fn undo_on_failure<T>(&self, attempt: impl FnOnce() -> Result<T>) -> Result<T> {
        let length = (&self.file).stream_position().with_context(|| self.cannot_write())?;
        // If the renaming fails, the recording is saved under another name at the end.
        let replace =
            |_: &T| self.replacement.take().into_iter().for_each(|pending| _ = pending.new.persist(pending.earlier));
        attempt().inspect(replace).inspect_err(|_| {
            // If the truncation fails, the recording ends in an empty run and can still be opened.
            let _ = self.file.set_len(length).and_then(|()| (&self.file).seek(SeekFrom::Start(length)));
        })
    }

    pub(super) fn copy_to_device(&self) -> io::Result<()> {
        let Some(mut device) = self.device.as_ref() else { return Ok(()) };
        (&self.file).rewind()?;
        io::copy(&mut &self.file, &mut device).map(drop)
    }

    pub(super) fn read_back(&self) -> Result<Recording> {
        // The file is opened again, so that the writer keeps its position.
        let file = File::open(format!("/proc/self/fd/{}", self.file.as_raw_fd())).map_err(Into::into);
        file.and_then(|file| read_file(&file)).with_context(|| format!("cannot read back {}", self.path.display()))
    }

    /// Removes the file if it holds no run. An earlier file stays.
    pub fn discard_if_empty(&self) {
        if self.device.is_none() && self.replacement.take().is_none() && self.read_back().is_err() {
            let _ = std::fs::remove_file(&self.path);
        }
    }

    /// Writes the recording anew if its file was deleted or replaced during the runs. If the path cannot be used any more,
    /// a default name in the current directory takes its place. Returns where the recording is now.
    pub fn ensure_saved(&self) -> Result<PathBuf> {
        let own = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        if self.device.is_some() || is_same_file(&own, &self.path) {
            return Ok(self.path.clone());
        }
        let lost =
            || format!("{} was deleted or replaced during the run, and the recording is lost", self.path.display());
        let (mut file, path) = match File::create_new(&self.path) {
            Ok(file) => (file, self.path.clone()),
            Err(_) => Self::unnamed("recovered").map(|other| (other.file, other.path)).with_context(lost)?,
        };
        File::open(own).and_then(|mut written| io::copy(&mut written, &mut file)).with_context(lost)?;
        Ok(path)
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the recording to {}", path.display())
}

/// Replaces `%r` with the rank, `%p` with dbgprof's process id and `%%` with a per cent sign.
fn expand(pattern: &Path, rank: u32, pid: Pid) -> PathBuf {
    let (mut rest, mut name) = (pattern.as_os_str().as_bytes(), Vec::new());
    loop {
        let (piece, after): (Vec<u8>, _) = match rest {
            [] => return OsString::from_vec(name).into(),
            [b'%', b'r', after @ ..] => (rank.to_string().into(), after),
            [b'%', b'p', after @ ..] => (pid.to_string().into(), after),
            [b'%', byte @ b'%', after @ ..] | [byte, after @ ..] => (vec![*byte], after),
        };
        name.extend(piece);
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_rank_and_pid_and_nothing_else() {
        assert_eq!(expand(Path::new("a-%r-%p-%%p-%x%"), 3, Pid(42)), Path::new("a-3-42-%p-%x%"));
    }
}
