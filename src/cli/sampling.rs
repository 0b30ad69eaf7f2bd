//! The options of the subcommands that make a recording, and the summary that they print at the end.

use super::{terminal, units};
use crate::analysis::analyze;
use crate::experiment::{RecordingFile, RecordingOptions, RecordingOutcome};
use crate::linux::perf_event::PerfPrivilegeScope;
use crate::report::{TextLength, text};
use crate::sample::{PerfAccess, SamplerSettings, StopPolicy};
use crate::text::printable;
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

const DEFAULT_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Args)]
#[group(id = "sampling")]
pub struct SamplingArguments {
    /// Save the recording here; %r stands for the rank and %p for dbgprof's process id [default: PROGRAM-PID.dbgprof]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Stop sampling after this time, such as 10, 500ms or 1.5m. A program that dbgprof started is then ended, unless
    /// it is a debugger
    #[arg(long, value_name = "TIME", value_parser = units::time)]
    duration: Option<Duration>,
    /// Wait this long before sampling starts
    #[arg(long, value_name = "TIME", value_parser = units::delay)]
    delay: Option<Duration>,
    /// Samples per second. With this option dbgprof keeps the rate even where stopping threads slows the program, and in a long run [default: 200]
    #[arg(long = "rate", value_name = "HZ", value_parser = units::rate)]
    interval: Option<Duration>,
    /// How to read the stacks of running threads
    #[arg(long, value_enum, default_value_t = SamplerChoice::Auto)]
    sampler: SamplerChoice,
    /// Another place to look for debug files; repeatable
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,
    /// Print no summary, no progress line and no debugger messages
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum SamplerChoice {
    /// Use perf if it is allowed to sample kernel time, and otherwise ptrace
    Auto,
    /// Have the kernel sample running threads through perf_event, without stopping them
    Perf,
    /// Stop running threads for a moment
    Ptrace,
    /// Never stop a thread; running threads then give no stacks
    Passive,
}

/// Who reads standard error.
#[derive(Clone, Copy)]
pub enum StderrAudience {
    User,
    /// The user of a parallel job, who gets the output of all ranks at once.
    OfJob {
        rank: u32,
    },
    /// An IDE, which would take a summary for the debugger's output.
    Ide,
}

impl SamplingArguments {
    pub fn recording_options(&self) -> Result<RecordingOptions> {
        for directory in &self.debug_dir {
            ensure!(directory.is_dir(), "--debug-dir {} is not a directory", directory.display());
        }
        let stops = match (self.sampler, self.interval) {
            (SamplerChoice::Passive, _) => StopPolicy::Never,
            (_, None) => StopPolicy::WithinBudget,
            (_, Some(_)) => StopPolicy::AtEveryTick,
        };
        let perf = matches!(self.sampler, SamplerChoice::Auto | SamplerChoice::Perf).then(PerfAccess::try_out);
        let scope = perf.as_ref().and_then(|access| access.scope);
        let sampling = SamplerSettings {
            perf: scope.filter(|&scope| scope == PerfPrivilegeScope::WithKernel || self.sampler == SamplerChoice::Perf),
            interval: self.interval.unwrap_or(DEFAULT_INTERVAL),
            may_thin_ticks: self.interval.is_none(),
            stops,
            delay: self.delay.unwrap_or_default(),
        };
        let debug_directories = self.debug_dir.clone();
        Ok(RecordingOptions { duration: self.duration, sampling, perf, debug_directories, is_quiet: self.quiet })
    }

    /// `inputs` are files that the program may need.
    pub fn destination(&self, program: &str, rank: Option<u32>, inputs: &[&Path]) -> Result<RecordingFile> {
        match &self.output {
            Some(pattern) => RecordingFile::named(pattern, rank, inputs),
            None => RecordingFile::unnamed(program),
        }
    }

    /// Prints the summary and returns the exit code.
    pub fn conclude(
        &self,
        outcome: Result<RecordingOutcome>,
        destination: RecordingFile,
        audience: StderrAudience,
    ) -> Result<u8> {
        let RecordingOutcome { recording, exit_code, is_finished } =
            outcome.inspect_err(|_| destination.discard_if_empty())?;
        let saved = if is_finished { destination.save_finished() } else { destination.save_unfinished() };
        let path = saved.as_ref().ok().map(|path| printable(&path.to_string_lossy()));
        let part = if recording.damage.is_some() { " in part" } else { "" };
        let exit_code = saved.and(exit_code);
        let words = match audience {
            _ if self.quiet => return exit_code,
            StderrAudience::Ide => return exit_code,
            StderrAudience::OfJob { rank } => {
                let Some(path) = path else { return exit_code };
                format!("dbgprof: rank {rank} is saved{part} to {path}; give all ranks' files to `dbgprof report`\n")
            }
            StderrAudience::User => {
                let (analysis, screen) = (analyze(&recording, None)?, terminal::screen_of(&std::io::stderr()));
                let closing = path.map(|path| format!("Saved{part} to {path}"));
                format!("\n{}", text(&analysis, analysis.subject(), screen, TextLength::OneScreen, closing.as_deref()))
            }
        };
        let _ = std::io::stderr().write_all(words.as_bytes());
        exit_code
    }
}
