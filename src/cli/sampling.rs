//! What the subcommands that make a recording share: their options, and the summary at the end.

use super::{terminal, units};
use crate::experiment::{RecordingFile, RecordingOptions, RecordingOutcome};
use crate::report::{View, printable, text};
use crate::sample::{PerfAccess, SamplerSettings, StopPolicy};
use crate::sys::perf_event::PerfScope;
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

const DEFAULT_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Args)]
#[group(id = "sampling")]
pub struct Options {
    /// The recording; %r is the rank and %p dbgprof's process id [default: PROGRAM-PID.dbgprof]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Sample this long: 10, 500ms, 1.5m. A program that dbgprof started is then ended, unless it is a debugger
    #[arg(long, value_name = "TIME", value_parser = units::time)]
    duration: Option<Duration>,
    /// Start sampling this late
    #[arg(long, value_name = "TIME", value_parser = units::delay)]
    delay: Option<Duration>,
    /// Samples a second. Naming a rate lifts the limit on what stopping threads may cost [default: 200]
    #[arg(long = "rate", value_name = "HZ", value_parser = units::rate)]
    interval: Option<Duration>,
    /// How stacks are taken
    #[arg(long, value_enum, default_value_t = Sampler::Auto)]
    sampler: Sampler,
    /// Another place to look for debug files; repeatable
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,
    /// No summary, progress line or debugger messages
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Sampler {
    /// perf where it may see the kernel's time, and else ptrace
    Auto,
    /// Have the kernel sample running threads through perf_event, without stopping them
    Perf,
    /// Stop running threads for a moment
    Ptrace,
    /// Stop nothing; running threads give no stacks
    Passive,
}

/// Who reads standard error.
#[derive(Clone, Copy)]
pub enum Audience {
    User,
    /// The user, who gets those of all ranks at once.
    OfJob {
        rank: u32,
    },
    /// An IDE, which takes all of it for the debugger's answers.
    Ide,
}

impl Options {
    pub fn method(&self) -> Result<RecordingOptions> {
        for directory in &self.debug_dir {
            ensure!(directory.is_dir(), "--debug-dir {} is not a directory", directory.display());
        }
        let stops = match (self.sampler, self.interval) {
            (Sampler::Passive, _) => StopPolicy::Never,
            (_, None) => StopPolicy::WithinBudget,
            (_, Some(_)) => StopPolicy::AtEveryTick,
        };
        let perf = matches!(self.sampler, Sampler::Auto | Sampler::Perf).then(PerfAccess::try_out);
        let scope = perf.as_ref().and_then(|access| access.scope);
        let sampling = SamplerSettings {
            perf: scope.filter(|&scope| scope == PerfScope::WithKernel || self.sampler == Sampler::Perf),
            interval: self.interval.unwrap_or(DEFAULT_INTERVAL),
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
        audience: Audience,
    ) -> Result<u8> {
        let RecordingOutcome { recording, exit_code } = outcome.inspect_err(|_| destination.discard_if_empty())?;
        let path = printable(&destination.path.to_string_lossy());
        let words = match audience {
            _ if self.quiet => return exit_code,
            Audience::Ide => return exit_code,
            Audience::OfJob { rank } => {
                format!("dbgprof: rank {rank} is saved to {path}; give all ranks' files to `dbgprof report`\n")
            }
            Audience::User => {
                let (view, screen) = (View::of(&recording)?, terminal::screen_of(&std::io::stderr()));
                format!("\n{}", text(&view, view.run(None)?, screen, Some(&format!("Saved to {path}"))))
            }
        };
        let _ = std::io::stderr().write_all(words.as_bytes());
        exit_code
    }
}
