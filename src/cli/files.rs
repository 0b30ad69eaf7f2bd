//! Reading recordings and writing what is made of them.

use super::terminal;
use crate::platform::is_same_file;
use crate::recording::{Recording, read_file};
use crate::report::{ScreenFormat, printable};
use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub fn open(path: &Path) -> Result<Recording> {
    let recording = File::open(path).map_err(Into::into).and_then(|file| read_file(&file));
    recording.with_context(|| format!("cannot read {}", path.display()))
}

pub fn warn_of_damage(recording: &Recording, path: &Path) {
    if let Some(damage) = recording.damage {
        let name = printable(&path.to_string_lossy());
        let _ = writeln!(io::stderr(), "dbgprof: warning: {name} {damage}; showing its readable part");
    }
}

pub fn ensure_apart(output: Option<&Path>, recording: &Path) -> Result<()> {
    ensure!(
        output.is_none_or(|output| !is_same_file(output, recording)),
        "the report would overwrite the recording; give -o another name"
    );
    Ok(())
}

pub fn screen_for(output: Option<&Path>) -> ScreenFormat {
    if output.is_some() { ScreenFormat::PLAIN } else { terminal::screen_of(&io::stdout()) }
}

/// Without a path, to standard output.
pub fn deliver(report: &[u8], output: Option<&Path>) -> Result<()> {
    let written = match output {
        Some(output) => std::fs::write(output, report),
        None => io::stdout().write_all(report).and_then(|()| io::stdout().flush()),
    };
    match written {
        // The reader, such as `head`, has what it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        _ => written.with_context(|| {
            format!(
                "cannot write the report{}",
                output.map(|path| format!(" to {}", path.display())).unwrap_or_default()
            )
        }),
    }
}
