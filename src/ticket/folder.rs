//! The directory that a ticket goes to. It ends up with all of the ticket or with none of it.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

pub struct TicketFolder {
    path: PathBuf,
    is_new: bool,
    /// The name and the purpose of each file that has been written.
    files: Vec<(String, &'static str)>,
}

impl TicketFolder {
    /// Files of an earlier ticket would be sent along with this one, so there must be none.
    pub fn create(path: &Path) -> Result<Self> {
        let (is_new, cannot) = (!path.exists(), || format!("cannot write the ticket to {}", path.display()));
        let is_empty =
            fs::create_dir_all(path).and_then(|()| fs::read_dir(path)).with_context(cannot)?.next().is_none();
        ensure!(is_empty, "{} is not empty; give -o a new directory, or remove this one", path.display());
        tempfile::tempfile_in(path).with_context(cannot)?;
        Ok(Self { path: path.into(), is_new, files: Vec::new() })
    }

    pub(super) fn add(&mut self, name: &str, purpose: &'static str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path.join(name);
        let cannot = || format!("cannot write {}", path.display());
        path.parent().map_or(Ok(()), fs::create_dir_all).with_context(cannot)?;
        // Another ticket may have come into the folder since it was found empty.
        let mut file = fs::File::create_new(&path).with_context(cannot)?;
        self.files.push((name.into(), purpose));
        file.write_all(content.as_ref()).with_context(cannot)
    }

    /// Keeps the files, and lists them.
    pub(super) fn finish(mut self) -> String {
        self.is_new = false;
        let lines =
            self.files.drain(..).map(|(name, purpose)| format!("  {name:28}{purpose}").trim_end().to_owned() + "\n");
        format!("Wrote {}:\n{}", self.path.display(), lines.collect::<String>())
    }
}

impl Drop for TicketFolder {
    fn drop(&mut self) {
        for (name, _) in self.files.iter().rev() {
            let _ = fs::remove_file(self.path.join(name));
            name.split_once('/').map(|(directory, _)| fs::remove_dir(self.path.join(directory)));
        }
        if self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }
}
