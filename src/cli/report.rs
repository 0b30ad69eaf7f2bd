//! `dbgprof report`.

use super::formats::ReportFormat;
use super::sharing::SharingArguments;
use super::{files, units};
use crate::analysis::ledger::{ReportFilter, RunLedger};
use crate::analysis::{FilterWithinRecording, analyze};
use crate::privacy::anonymize;
use crate::report::{self, TextLength, words};
use anyhow::{Result, bail, ensure};
use clap::Args;
use regex::Regex;
use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const EXAMPLES: &str = "\
Examples:
  dbgprof report app-1432.dbgprof --full
  dbgprof report app-1432.dbgprof -o report.html
  dbgprof report app-1432.dbgprof --focus cudaLaunch --from 10s --to 1m
  dbgprof report rank-*.dbgprof";

#[derive(Args)]
pub struct ReportArguments {
    /// A recording, or those of the ranks of one parallel job
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The format of the report. markdown, html, svg and pprof are for sharing: they hide your folders, user name, host name
    /// and the values of the program's arguments [default: as the extension of OUT says, or else text]
    #[arg(long, value_enum)]
    format: Option<ReportFormat>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Add the ledger, all evidence and the GPU's table to the text, and do not shorten it to one screen. The other formats
    /// always have them
    #[arg(long)]
    full: bool,
    /// The run whose stacks are shown: native, debugged or an id such as rank-2 [default: debugged, or the only one]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// Show only the threads with this name or id, as if they were the whole program. A debugger's thread works too
    #[arg(long, value_name = "NAME|TID")]
    thread: Option<String>,
    /// Show only the stacks that have a function or a module whose name matches, or that wait for such a kernel
    #[arg(long, value_name = "REGEX")]
    focus: Option<Regex>,
    /// Leave out the time before this, counted from the start of each run, such as 10, 500ms or 1.5m
    #[arg(long, value_name = "TIME", value_parser = units::delay)]
    from: Option<Duration>,
    /// Leave out the time after this
    #[arg(long, value_name = "TIME", value_parser = units::time)]
    to: Option<Duration>,
    /// Replace the names of your own functions, kernels and files with numbered ones
    #[arg(long)]
    anonymize: bool,
    #[command(flatten)]
    sharing: SharingArguments,
}

pub fn report(arguments: &ReportArguments) -> Result<()> {
    let ReportArguments { files: paths, run, .. } = arguments;
    let output = arguments.output.as_deref();
    let format = arguments.format.map_or_else(|| ReportFormat::for_output(output), Ok)?;
    let filter = arguments.filter()?;
    files::refuse_to_overwrite_a_recording(output)?;
    let is_for_terminal = output.is_none() && std::io::stdout().is_terminal();
    ensure!(format != ReportFormat::Pprof || !is_for_terminal, "pprof's format is binary; name a file with -o");

    // The summary of one file says so itself if that is damaged.
    let warns = format != ReportFormat::Text || output.is_some() || paths.len() > 1;
    let open = |path: &Path| {
        let recording = files::open(path)?;
        if warns {
            files::warn_if_incomplete(&recording, path);
        }
        anyhow::Ok(recording)
    };
    let mut recording = files::merged(paths, open)?;
    let mut selection = FilterWithinRecording::of(&recording, &filter);
    if format.is_for_sharing() || arguments.anonymize {
        let redactor = arguments.sharing.redact(&mut recording);
        selection.iter_mut().for_each(|selection| selection.caption = redactor.apply(&selection.caption));
    }
    if arguments.anonymize {
        anonymize(&mut recording);
        selection.iter_mut().for_each(|selection| selection.caption = "the part that a filter picked".into());
    }
    let analysis = analyze(&recording, selection)?;
    let ledger = files::pick_run(&analysis, run.as_deref())?;
    if !filter.is_empty() && ledger.entries.is_empty() {
        bail!("nothing in the run fits {filter}; {}", filter_hints(&filter, ledger));
    }
    let rendered = match format {
        ReportFormat::Text => {
            let length = if arguments.full { TextLength::Full } else { TextLength::OneScreen };
            report::text(&analysis, ledger, files::screen_for(output), length, None).into_bytes()
        }
        ReportFormat::Json => report::json(&analysis)?.into(),
        ReportFormat::Folded => report::folded(&analysis, ledger).into(),
        ReportFormat::Markdown => report::markdown(&analysis, ledger).into(),
        ReportFormat::Html => report::html(&analysis, ledger)?.into(),
        ReportFormat::Svg => report::svg(&analysis, ledger)?.into(),
        ReportFormat::Pprof => report::pprof(&analysis, ledger)?,
    };
    files::write_report(&rendered, output)
}

impl ReportArguments {
    fn filter(&self) -> Result<ReportFilter> {
        ensure!(self.from.zip(self.to).is_none_or(|(from, to)| from < to), "--from must come before --to");
        let [from, to] = [self.from, self.to].map(|time| time.map(Into::into));
        Ok(ReportFilter { thread: self.thread.clone(), focus: self.focus.clone(), from, to })
    }
}

fn filter_hints(filter: &ReportFilter, ledger: &RunLedger) -> String {
    const NAMED_LIMIT: usize = 20;
    let mut seen = BTreeSet::new();
    let threads = ledger.run.threads.iter().filter(|thread| seen.insert(&thread.name)).take(NAMED_LIMIT);
    let threads: Vec<_> = threads.map(|thread| format!("{} ({})", thread.name, thread.tid)).collect();
    let hints = [
        filter.has_window().then(|| format!("it took {}", words::seconds(ledger.run.wall().seconds()))),
        filter.thread.as_ref().map(|_| format!("it has threads named {}", words::list(&threads))),
        filter.focus.as_ref().map(|_| "--format folded lists its stacks".into()),
    ];
    hints.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
