//! Reading recordings and writing what is made of them.

use super::terminal;
use crate::analysis::Analysis;
use crate::analysis::ledger::RunLedger;
use crate::platform::{address_space_limit, names_beside, write_whole};
use crate::recording::{MemoryBudget, Recording, UNFINISHED_SUFFIX, has_header, read_file_within};
use crate::report::{TerminalSizeAndColour, unknown_records, words};
use crate::text::printable;
use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub fn open(path: &Path) -> Result<Recording> {
    let recording = File::open(path)
        .map_err(Into::into)
        .and_then(|file| read_file_within(&file, MemoryBudget::new(address_space_limit())));
    warn_if_superseded(path);
    recording.with_context(|| format!("cannot read {}", path.display()))
}

/// A dbgprof that was killed could not say that its recording has another name.
fn warn_if_superseded(path: &Path) {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let unfinished = names_beside(path, UNFINISHED_SUFFIX).take_while(|name| name.exists());
    if let Some(newer) = unfinished.filter(|name| modified(name) > modified(path)).max_by_key(|name| modified(name)) {
        let warning = format!("{} has a newer recording, which is not finished", newer.display());
        let _ = writeln!(io::stderr(), "dbgprof: warning: {}", printable(&warning));
    }
}

pub fn warn_if_incomplete(recording: &Recording, path: &Path) {
    let damage = recording.damage.map(|damage| format!("{damage}; showing its readable part"));
    let skipped = (recording.unknown_records > 0).then(|| unknown_records(recording.unknown_records));
    for problem in damage.into_iter().chain(skipped) {
        let _ = writeln!(io::stderr(), "dbgprof: warning: {} {problem}", printable(&path.to_string_lossy()));
    }
}

pub fn refuse_to_overwrite_a_recording(output: Option<&Path>) -> Result<()> {
    // Opening a pipe would wait for a writer, and reading it would take its data.
    let Some(output) = output.filter(|output| output.is_file()) else { return Ok(()) };
    ensure!(
        !File::open(output).is_ok_and(has_header),
        "the report would overwrite the recording {}; give -o another name",
        output.display()
    );
    Ok(())
}

pub fn screen_for(output: Option<&Path>) -> TerminalSizeAndColour {
    if output.is_some() { TerminalSizeAndColour::PLAIN } else { terminal::screen_of(&io::stdout()) }
}

/// Writes the report to `output`, or without one to standard output.
pub fn write_report(report: &[u8], output: Option<&Path>) -> Result<()> {
    let written = match output {
        Some(output) => write_whole(output, report),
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

/// The run that `--run` names, or without that option the one that the findings explain.
pub fn pick_run<'a, 'r>(analysis: &'a Analysis<'r>, name: Option<&str>) -> Result<&'a RunLedger<'r>> {
    let Some(name) = name else { return Ok(analysis.subject()) };
    let unknown = || format!("there is no run named {name}; the recording has {}", words::list(&analysis.run_names()));
    analysis.find_run(name).with_context(unknown)
}

/// One recording, or those of the ranks of one job.
pub fn merged(paths: &[PathBuf], open: impl Fn(&Path) -> Result<Recording>) -> Result<Recording> {
    match paths {
        [path] => open(path),
        paths => paths.iter().try_fold(Recording::default(), |mut job, path| {
            job.merge(open(path)?).with_context(|| format!("cannot merge {}", path.display())).map(|()| job)
        }),
    }
}
