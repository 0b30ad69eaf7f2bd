//! `dbgprof report`.

use super::terminal;
use crate::recording::read_file;
use crate::report::{self, Screen, View};
use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// A recording that `dbgprof run` made
    file: PathBuf,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The run whose stacks are shown: native, debugged or an id [default: debugged, or the only one]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// The one-screen summary
    Text,
    /// Runs, ledgers and findings, for programs
    Json,
    /// One line per stack, weighted in microseconds, for flame-graph tools
    Folded,
}

pub fn report(arguments: &Arguments) -> Result<()> {
    let Arguments { file, format, output, run } = arguments;
    let recording = File::open(file).map_err(Into::into).and_then(|file| read_file(&file));
    let recording = recording.with_context(|| format!("cannot read {}", file.display()))?;
    let view = View::of(&recording)?;
    let profile = view.run(run.as_deref())?;
    let screen = if output.is_some() { Screen::PLAIN } else { terminal::screen_of(&io::stdout()) };
    let rendered = match format {
        Format::Text => report::text(&view, profile, screen, None),
        Format::Json => report::json(&view),
        Format::Folded => report::folded(&view, profile),
    };
    if let Some(damage) = recording.damage.filter(|_| *format != Format::Text || output.is_some()) {
        let _ = writeln!(io::stderr(), "dbgprof: warning: {} {damage}; showing its readable part", file.display());
    }
    let Some(output) = output else {
        return match io::stdout().write_all(rendered.as_bytes()).and_then(|()| io::stdout().flush()) {
            // The reader, such as `head`, has what it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result.context("cannot write the report"),
        };
    };
    let identity = |path: &PathBuf| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    ensure!(identity(output) != identity(file), "the report would overwrite the recording; give -o another name");
    std::fs::write(output, rendered).with_context(|| format!("cannot write the report to {}", output.display()))
}
