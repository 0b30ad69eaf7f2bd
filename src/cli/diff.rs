//! `dbgprof diff`.

use super::files;
use crate::platform::identity;
use crate::privacy::redact;
use crate::report::{self, Diff, View};
use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use std::path::PathBuf;

pub const EXAMPLES: &str = "\
Examples:
  dbgprof diff before.dbgprof after.dbgprof
  dbgprof diff before.dbgprof after.dbgprof --format html -o diff.html";

#[derive(Args)]
pub struct Arguments {
    /// The recording with the old driver, debugger or code
    before: PathBuf,
    /// The recording with the new
    after: PathBuf,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The run of each recording: native, debugged or an id [default: debugged, or the only one]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// The largest changes
    Text,
    /// Every function and every row of the ledger, for programs
    Json,
    /// One page with a flame graph of the difference, for sharing
    Html,
}

pub fn diff(Arguments { before, after, format, output, run }: &Arguments) -> Result<()> {
    let output = output.as_deref();
    let open = |path: &PathBuf| {
        files::ensure_apart(output, path)?;
        let mut recording = files::open(path)?;
        if *format == Format::Html {
            redact(&mut recording, identity);
        }
        if *format != Format::Text || output.is_some() {
            files::warn_of_damage(&recording, path);
        }
        anyhow::Ok(recording)
    };
    let recordings = [open(before)?, open(after)?];
    let views = [View::of(&recordings[0])?, View::of(&recordings[1])?];
    let side = |index: usize, path: &PathBuf| {
        let profile = views[index].run(run.as_deref()).with_context(|| format!("cannot compare {}", path.display()))?;
        anyhow::Ok((&views[index], profile))
    };
    let diff = Diff::of(side(0, before)?, side(1, after)?);
    let rendered = match format {
        Format::Text => report::diff_text(&diff, files::screen_for(output)),
        Format::Json => report::diff_json(&diff),
        Format::Html => report::diff_html(&diff)?,
    };
    files::deliver(rendered.as_bytes(), output)
}
