//! `dbgprof report`.

use super::{files, units};
use crate::analysis::diagnose::words;
use crate::analysis::ledger::{ReportFilter, RunLedger};
use crate::platform::identity;
use crate::privacy::{anonymize, redact};
use crate::recording::Recording;
use crate::report::{self, Part, View};
use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use regex::Regex;
use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

pub const EXAMPLES: &str = "\
Examples:
  dbgprof report app-1432.dbgprof --format html -o report.html
  dbgprof report app-1432.dbgprof --focus cudaLaunch --from 10s --to 1m
  dbgprof report rank-*.dbgprof";

#[derive(Args)]
pub struct Arguments {
    /// A recording, or those of the ranks of one parallel job
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The last four are for sharing: they hide your home directory, user name, host name and secrets
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The run whose stacks are shown: native, debugged or an id such as rank-2 [default: debugged, or the only one]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// Only the threads with this name or id, as if they were the whole program. They may be the debugger's
    #[arg(long, value_name = "NAME|TID")]
    thread: Option<String>,
    /// Only the stacks with a function or a module that matches
    #[arg(long, value_name = "REGEX")]
    focus: Option<Regex>,
    /// Only from this time on, counted from the start of each run: 10, 500ms, 1.5m
    #[arg(long, value_name = "TIME", value_parser = units::delay)]
    from: Option<Duration>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = units::time)]
    to: Option<Duration>,
    /// Also replace the names of your own functions, kernels and files
    #[arg(long)]
    anonymize: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// The one-screen summary
    Text,
    /// Runs, ledgers and findings, for programs
    Json,
    /// One line per stack, weighted in microseconds, for flame-graph tools
    Folded,
    /// For a GitHub issue or a forum post
    Markdown,
    /// One page with a flame graph and a timeline; it needs no network
    Html,
    /// A flame graph as a picture
    Svg,
    /// For `go tool pprof` and other readers of its format
    Pprof,
}

impl Format {
    fn is_for_sharing(self) -> bool {
        !matches!(self, Self::Text | Self::Json | Self::Folded)
    }
}

pub fn report(arguments: &Arguments) -> Result<()> {
    let (Arguments { files: paths, format, run, .. }, output) = (arguments, arguments.output.as_deref());
    let filter = arguments.filter()?;
    paths.iter().try_for_each(|path| files::ensure_apart(output, path))?;
    let is_for_terminal = output.is_none() && std::io::stdout().is_terminal();
    ensure!(*format != Format::Pprof || !is_for_terminal, "pprof's format is binary; name a file with -o");

    // The summary of one file says so itself if that is damaged.
    let warns = *format != Format::Text || output.is_some() || paths.len() > 1;
    let open = |path: &PathBuf| {
        let recording = files::open(path)?;
        if warns {
            files::warn_of_damage(&recording, path);
        }
        anyhow::Ok(recording)
    };
    let mut recording = match &paths[..] {
        [path] => open(path)?,
        paths => paths.iter().try_fold(Recording::default(), |mut job, path| {
            job.merge(open(path)?).with_context(|| format!("cannot merge {}", path.display())).map(|()| job)
        })?,
    };
    let mut part = Part::of(&recording, &filter);
    if format.is_for_sharing() || arguments.anonymize {
        let mask = redact(&mut recording, identity);
        part.iter_mut().for_each(|part| part.caption = mask.apply(&part.caption));
    }
    if arguments.anonymize {
        anonymize(&mut recording);
        part.iter_mut().for_each(|part| part.caption = "the part that a filter picked".into());
    }
    let view = View::of_part(&recording, part)?;
    let profile = view.run(run.as_deref())?;
    if !filter.is_empty() && profile.entries.is_empty() {
        bail!("nothing in the run fits {filter}; {}", what_there_is(&filter, profile));
    }
    let rendered = match format {
        Format::Text => report::text(&view, profile, files::screen_for(output), None).into_bytes(),
        Format::Json => report::json(&view).into(),
        Format::Folded => report::folded(&view, profile).into(),
        Format::Markdown => report::markdown(&view, profile, &[]).into(),
        Format::Html => report::html(&view, profile)?.into(),
        Format::Svg => report::svg(&view, profile)?.into(),
        Format::Pprof => report::pprof(&view, profile)?,
    };
    files::deliver(&rendered, output)
}

impl Arguments {
    fn filter(&self) -> Result<ReportFilter> {
        ensure!(self.from.zip(self.to).is_none_or(|(from, to)| from < to), "--from must come before --to");
        let [from, to] = [self.from, self.to].map(|time| time.map(Into::into));
        Ok(ReportFilter { thread: self.thread.clone(), focus: self.focus.clone(), from, to })
    }
}

fn what_there_is(filter: &ReportFilter, profile: &RunLedger) -> String {
    const NAMED_LIMIT: usize = 20;
    let mut seen = BTreeSet::new();
    let threads = profile.run.threads.iter().filter(|thread| seen.insert(&thread.name)).take(NAMED_LIMIT);
    let threads: Vec<_> = threads.map(|thread| format!("{} ({})", thread.name, thread.tid)).collect();
    let hints = [
        filter.has_window().then(|| format!("it took {}", words::seconds(profile.run.wall().seconds()))),
        filter.thread.as_ref().map(|_| format!("it has threads named {}", words::list(&threads))),
        filter.focus.as_ref().map(|_| "--format folded lists its stacks".into()),
    ];
    hints.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
