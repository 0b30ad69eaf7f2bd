//! Writes files so that a failure, a full disk or a kill never costs what was there before.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

/// A new file is private until it gets the permissions of the file that it replaces.
const ONLY_FOR_THE_OWNER: u32 = 0o600;

/// Gives `path` these contents. If that fails, an earlier file is as it was, and a new one is not left behind.
pub fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let Some(earlier) = path.metadata().ok() else { return write_new(path, contents) };
    if !earlier.is_file() || names_descriptor(path) {
        return File::options().append(true).open(path)?.write_all(contents);
    }
    // A rename asks only for the folder's permission, so the file's own is checked by opening it.
    let mut file = File::options().write(true).open(path)?;
    if earlier.len() == 0 {
        return file.write_all(contents).inspect_err(|_| _ = file.set_len(0));
    }
    let path = path.canonicalize()?;
    let mut new = tempfile::Builder::new()
        .prefix(".dbgprof")
        .tempfile_in(folder_of(&path))
        .map_err(|error| cannot_write_beside(&error))?;
    copy_owner_and_permissions(&earlier, new.as_file());
    new.as_file_mut().write_all(contents)?;
    new.as_file().sync_all()?;
    new.persist(path).map(drop).map_err(Into::into)
}

fn write_new(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    // The path may be a symbolic link, which is to stay.
    file.write_all(contents).inspect_err(|_| _ = path.canonicalize().and_then(std::fs::remove_file))
}

pub fn cannot_write_beside(error: &io::Error) -> io::Error {
    io::Error::other(format!("it is replaced only by a finished file, and none can be made in its folder: {error}"))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether the path leads to one of the process's open descriptors, as /dev/stdout does. The shell that opened the file
/// still writes to it, so it must not be replaced.
fn names_descriptor(path: &Path) -> bool {
    const MOST_LINKS: usize = 40;
    let target_of = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    let is_descriptor = |path: PathBuf| {
        folder_of(&path)
            .canonicalize()
            .is_ok_and(|folder| folder.starts_with("/proc") || folder == Path::new("/dev/fd"))
    };
    std::iter::successors(Some(path.to_owned()), target_of).take(MOST_LINKS).any(is_descriptor)
}

/// Only root can give a file away, and some file systems have no permissions, so failures are ignored.
pub fn copy_owner_and_permissions(from: &Metadata, to: &File) {
    let _ = fchown(to, None, Some(from.gid()));
    let _ = to.set_permissions(from.permissions());
    let _ = fchown(to, Some(from.uid()), None);
}

/// Returns `PATH.SUFFIX`, `PATH.SUFFIX-2` and so on without end.
pub fn names_beside(path: &Path, suffix: &str) -> impl Iterator<Item = PathBuf> {
    (1_u64..).map(move |number| match number {
        1 => path.with_added_extension(suffix),
        _ => path.with_added_extension(format!("{suffix}-{number}")),
    })
}

/// Creates a private file with the first of [`names_beside`] that is free.
pub fn create_beside(path: &Path, suffix: &str) -> io::Result<(File, PathBuf)> {
    for name in names_beside(path, suffix) {
        match File::options().read(true).write(true).create_new(true).mode(ONLY_FOR_THE_OWNER).open(&name) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return created.map(|file| (file, name)),
        }
    }
    unreachable!("a folder holds a finite number of files")
}
