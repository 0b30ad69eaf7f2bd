//! `dbgprof diff`.

use super::files;
use super::formats::DiffFormat;
use super::sharing::SharingArguments;
use crate::analysis::analyze;
use crate::analysis::diff::{DiffFiles, DiffSide, RecordingDiff};
use crate::report;
use anyhow::{Context, Result};
use clap::Args;
use std::path::{Path, PathBuf};

pub const EXAMPLES: &str = "\
Examples:
  dbgprof diff before.dbgprof after.dbgprof
  dbgprof diff before.dbgprof after.dbgprof -o diff.html";

#[derive(Args)]
pub struct DiffArguments {
    /// The recording with the old driver, debugger or code
    before: PathBuf,
    /// The recording with the new driver, debugger or code
    after: PathBuf,
    /// The format of the comparison [default: as the extension of OUT says, or else text]
    #[arg(long, value_enum)]
    format: Option<DiffFormat>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Which run of each recording to compare: native, debugged or an id [default: debugged, or the only one]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    #[command(flatten)]
    sharing: SharingArguments,
}

pub fn diff(DiffArguments { before, after, format, output, run, sharing }: &DiffArguments) -> Result<()> {
    let output = output.as_deref();
    let format = format.map_or_else(|| DiffFormat::for_output(output), Ok)?;
    files::refuse_to_overwrite_a_recording(output)?;
    let open = |path: &PathBuf| {
        let recording = files::open(path)?;
        if format != DiffFormat::Text || output.is_some() {
            files::warn_if_incomplete(&recording, path);
        }
        anyhow::Ok(recording)
    };
    let mut recordings = [open(before)?, open(after)?];
    let commands = recordings.each_ref().map(|recording| recording.runs.first().map(|run| &run.start.command));
    let names = [before, after].map(|path| path.display().to_string());
    let mut files = DiffFiles { names, commands_differ: commands[0] != commands[1] };
    if format == DiffFormat::Html {
        for (recording, name) in recordings.iter_mut().zip(&mut files.names) {
            // The folders are the reader's, whose names the recording does not know.
            let file_name = Path::new(name).file_name().unwrap_or_default().to_string_lossy();
            *name = sharing.redact(recording).apply(&file_name);
        }
        if files.names[0] == files.names[1] && before != after {
            files.names[1] += ", in another folder";
        }
    }
    let analyses = [analyze(&recordings[0], None)?, analyze(&recordings[1], None)?];
    let side = |index: usize, path: &PathBuf| {
        let ledger = files::pick_run(&analyses[index], run.as_deref())
            .with_context(|| format!("cannot compare {}", path.display()))?;
        anyhow::Ok(DiffSide { analysis: &analyses[index], ledger })
    };
    let diff = RecordingDiff::of(side(0, before)?, side(1, after)?, files);
    let rendered = match format {
        DiffFormat::Text => report::diff_text(&diff, files::screen_for(output)),
        DiffFormat::Json => report::diff_json(&diff)?,
        DiffFormat::Html => report::diff_html(&diff)?,
    };
    files::write_report(rendered.as_bytes(), output)
}
