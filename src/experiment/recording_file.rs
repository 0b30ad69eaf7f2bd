//! The file that a recording goes to.

use super::earlier_recording::{EarlierRecording, not_a_recording};
use crate::console::tell;
use crate::host::file_in_memory;
use crate::linux::Pid;
use crate::linux::front::Front;
use crate::platform::{is_file_at, is_same_file};
use crate::recording::{Recording, RecordingReadError, read_file, save};
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::{Path, PathBuf};

pub struct RecordingFile {
    /// The name that the user gave, or the default one.
    path: PathBuf,
    file: File,
    place: RecordingPlace,
}

/// Where the file is that the records are written to.
enum RecordingPlace {
    /// dbgprof has created it at the path.
    NewFile,
    /// It was at the path and was empty, as a file from `mktemp` is.
    EmptyFile,
    /// It is at `unfinished`, and replaces the earlier recording once it is finished.
    BesideEarlier { earlier: EarlierRecording, unfinished: PathBuf },
    /// The path is a device, a pipe or one of the program's own streams. The summary is made by reading the recording back,
    /// so the file is in memory, and is copied to this stream at the end.
    Stream(File),
}

impl RecordingFile {
    /// Opens the file that `-o` names. `inputs` are files that the program may need, and that must not be overwritten.
    pub fn named(pattern: &Path, rank: Option<u32>, inputs: &[&Path]) -> Result<Self> {
        let path = expand(pattern, rank.unwrap_or(0), Pid::own());
        if path.is_file() && inputs.iter().any(|input| is_same_file(input, &path)) {
            bail!("the recording would overwrite {}, which the program needs; give -o another name", path.display());
        }
        let (file, place) = open(&path).with_context(|| cannot_write(&path))?;
        Ok(Self { path, file, place })
    }

    /// Creates a file with the default name in the current directory, and never overwrites one.
    pub fn unnamed(program: &str) -> Result<Self> {
        let stem: String =
            program.chars().map(|c| if c.is_alphanumeric() || "._-+".contains(c) { c } else { '_' }).take(60).collect();
        for attempt in 1.. {
            let again = if attempt == 1 { String::new() } else { format!("-{attempt}") };
            let path = PathBuf::from(format!("{stem}-{}{again}.dbgprof", Pid::own()));
            match File::create_new(&path) {
                Ok(file) => return Ok(Self { path, file, place: RecordingPlace::NewFile }),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => bail!("cannot write the recording to this directory: {error}; choose a file with -o"),
            }
        }
        unreachable!("a directory holds a finite number of files")
    }

    /// Where the recording is while it is being written.
    fn current_path(&self) -> &Path {
        match &self.place {
            RecordingPlace::BesideEarlier { unfinished, .. } => unfinished,
            _ => &self.path,
        }
    }

    /// The path after which other files of the same runs are named.
    pub(super) fn base_for_other_files(&self) -> PathBuf {
        match self.place {
            RecordingPlace::Stream(_) => {
                format!("dbgprof-{}", Front::get().map_or_else(Pid::own, |front| front.pid)).into()
            }
            _ => self.path.clone(),
        }
    }

    pub(super) fn cannot_write(&self) -> String {
        cannot_write(self.current_path())
    }

    pub(super) fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// If `attempt` fails, removes all that it wrote to the file. Nothing else may write to the file meanwhile.
    pub(super) fn undo_on_failure<T>(&self, attempt: impl FnOnce() -> Result<T>) -> Result<T> {
        let length = (&self.file).stream_position().with_context(|| self.cannot_write())?;
        attempt().inspect_err(|_| {
            // If the truncation fails, the recording ends in an empty run and can still be opened.
            let _ = self.file.set_len(length).and_then(|()| (&self.file).seek(SeekFrom::Start(length)));
        })
    }

    /// Replaces all that has been written with a whole recording.
    pub fn rewrite(&self, recording: &Recording) -> Result<()> {
        let mut bytes = Vec::new();
        save(recording, &mut bytes)?;
        let written = self.file.write_all_at(&bytes, 0).and_then(|()| self.file.set_len(bytes.len() as u64));
        written.with_context(|| self.cannot_write())
    }

    pub fn copy_to_stream(&self) -> io::Result<()> {
        let RecordingPlace::Stream(stream) = &self.place else { return Ok(()) };
        (&self.file).rewind()?;
        io::copy(&mut &self.file, &mut &*stream).map(drop)
    }

    pub(super) fn read_back(&self) -> Result<Recording> {
        // The file is opened again, so that the writer keeps its position.
        let file = File::open(format!("/proc/self/fd/{}", self.file.as_raw_fd())).map_err(Into::into);
        file.and_then(|file| read_file(&file))
            .with_context(|| format!("cannot read back {}", self.current_path().display()))
    }

    /// Takes back all that was written, if that holds no run. A recording that is only too large to read stays.
    pub fn discard_if_empty(&self) {
        use RecordingReadError::{NoRuns, NotARecording};
        if !self.read_back().is_err_and(|error| matches!(error.downcast_ref(), Some(NoRuns | NotARecording))) {
            return;
        }
        match self.place {
            RecordingPlace::Stream(_) => {}
            RecordingPlace::EmptyFile => _ = self.file.set_len(0),
            _ if !is_file_at(&self.file, self.current_path()) => {}
            // The path may be a symbolic link, which is to stay.
            _ => _ = self.current_path().canonicalize().and_then(std::fs::remove_file),
        }
    }

    /// Puts a finished recording in the place of an earlier one. Returns where the recording is now.
    pub fn save_finished(&self) -> Result<PathBuf> {
        let saved = self.ensure_saved()?;
        let RecordingPlace::BesideEarlier { earlier, .. } = &self.place else { return Ok(saved) };
        earlier.replace_with(&saved).with_context(|| {
            format!("the recording is in {}, since it cannot replace {}", saved.display(), self.path.display())
        })?;
        Ok(self.path.clone())
    }

    /// Leaves an earlier recording as it is. Returns where the unfinished one is.
    pub fn save_unfinished(&self) -> Result<PathBuf> {
        let saved = self.ensure_saved()?;
        if matches!(self.place, RecordingPlace::BesideEarlier { .. }) {
            tell(&format!(
                "{} is still the earlier recording; the unfinished one is in {}",
                self.path.display(),
                saved.display()
            ));
        }
        Ok(saved)
    }

    /// Writes the recording anew if its file was deleted or replaced during the runs. If the path cannot be used any more,
    /// a default name in the current directory takes its place. Returns where the recording is now.
    fn ensure_saved(&self) -> Result<PathBuf> {
        let path = self.current_path();
        if matches!(self.place, RecordingPlace::Stream(_)) || is_file_at(&self.file, path) {
            return Ok(path.into());
        }
        let lost = || format!("{} was deleted or replaced during the run, and the recording is lost", path.display());
        let (mut file, path) = match File::create_new(path) {
            Ok(file) => (file, path.into()),
            Err(_) => Self::unnamed("recovered").map(|other| (other.file, other.path)).with_context(lost)?,
        };
        let own = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        File::open(own).and_then(|mut written| io::copy(&mut written, &mut file)).with_context(lost)?;
        Ok(path)
    }
}

fn open(path: &Path) -> io::Result<(File, RecordingPlace)> {
    let existing = path.metadata().ok();
    let is_programs_stream = ["/proc/self/fd/1", "/proc/self/fd/2"].iter().any(|stream| is_same_file(stream, path));
    match &existing {
        Some(disk) if disk.file_type().is_block_device() => return Err(not_a_recording()),
        Some(log) if is_programs_stream && log.is_file() && log.len() > 0 => return Err(not_a_recording()),
        Some(other) if is_programs_stream || !other.is_file() => return open_stream(path),
        _ => {}
    }
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    // Some file systems have no locks, so any other error is ignored.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Err(io::Error::other("another dbgprof is writing it; put %r (the rank) or %p in the name"));
    }
    if file.metadata()?.len() == 0 {
        return Ok((file, if existing.is_some() { RecordingPlace::EmptyFile } else { RecordingPlace::NewFile }));
    }
    let earlier = EarlierRecording::of(file, path)?;
    let (file, unfinished) = earlier.create_successor()?;
    Ok((file, RecordingPlace::BesideEarlier { earlier, unfinished }))
}

fn open_stream(path: &Path) -> io::Result<(File, RecordingPlace)> {
    let mut stream = File::options().append(true).open(path)?;
    // An empty write fails on a device that accepts nothing, such as /dev/full.
    stream.write(&[]).map(drop)?;
    Ok((file_in_memory()?, RecordingPlace::Stream(stream)))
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
