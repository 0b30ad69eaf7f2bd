//! The options that `run` and `attach` share, which say how a process tree is sampled.

use crate::privacy::split_argument;
use crate::recording::{RunSetup, SamplerKind};
use crate::sample::{PerfAccess, SamplerSettings, StopPolicy, system_restrictions};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub struct RecordingOptions {
    /// How long to sample, counted from the end of the delay.
    pub duration: Option<Duration>,
    pub sampling: SamplerSettings,
    /// This is `None` if the user has chosen a sampler that does not use perf_event.
    pub perf: Option<PerfAccess>,
    pub debug_directories: Vec<PathBuf>,
    pub is_quiet: bool,
}

impl RecordingOptions {
    /// Returns when sampling is to stop, counted from the start of a run.
    pub(super) fn time_limit(&self) -> Option<Duration> {
        self.duration.map(|duration| duration.saturating_add(self.sampling.delay))
    }

    pub(super) fn say(&self, message: &str) {
        if !self.is_quiet {
            crate::console::say(&format!("dbgprof: {message}\n"));
        }
    }

    /// `folder` is the program's working directory.
    pub fn run_start(&self, command: Vec<String>, folder: &Path) -> RunSetup {
        let names_file = |index: &usize| {
            let (_, value) = split_argument(&command[*index]);
            !value.is_empty() && folder.join(value).is_file()
        };
        RunSetup {
            file_arguments: (1..command.len()).filter(names_file).collect(),
            program_checksum: None,
            restrictions: system_restrictions(),
            command,
            under: None,
            attached_to: None,
            rank: None,
            processor: crate::arch::PROCESSOR,
            sampler: match self.sampling {
                SamplerSettings { perf: Some(_), .. } => SamplerKind::Perf,
                SamplerSettings { stops: StopPolicy::Never, .. } => SamplerKind::Passive,
                _ => SamplerKind::Ptrace,
            },
            perf_limit: self.perf.as_ref().and_then(|access| access.limit),
            interval: self.sampling.interval.into(),
            delay: self.sampling.delay.into(),
            progress: None,
            trial: None,
            is_warm_up: false,
        }
    }
}
