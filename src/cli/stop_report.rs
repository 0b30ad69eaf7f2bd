//! Prints the stops of `dbgprof reach`, and saves the one that matters most.

use super::terminal;
use crate::analysis::analyze;
use crate::console::{say, tell};
use crate::experiment::{RecordingFile, RecordingOptions};
use crate::launch::TargetProgram;
use crate::reach::{ProcessAndRank, StopReporter};
use crate::recording::{Record, Recording, RunSetup};
use crate::report::{StopPart, headline, stop_text};
use crate::sample::BRIEF_SAMPLING;
use anyhow::Result;
use std::path::Path;

#[derive(Default)]
pub struct StopPrinter {
    destination: Option<RecordingFile>,
    /// Each rank prints to the same place, so all but one keep to a line.
    brief_for_rank: Option<u32>,
    /// What follows a failure is only its consequence.
    has_saved_failure: bool,
    has_saved: bool,
}

pub fn run_record(program: &TargetProgram, rank: Option<u32>) -> Record {
    let options = RecordingOptions {
        duration: None,
        sampling: BRIEF_SAMPLING,
        perf: None,
        debug_directories: Vec::new(),
        is_quiet: true,
    };
    let command = program.arguments.iter().map(|word| word.to_string_lossy().into()).collect();
    Record::Run(RunSetup { rank, ..options.run_start(command, Path::new(".")) })
}

impl StopPrinter {
    pub fn new(destination: Option<RecordingFile>, brief_for_rank: Option<u32>) -> Self {
        Self { destination, brief_for_rank, ..Self::default() }
    }

    fn report(&mut self, recording: &Recording, part: StopPart) -> Vec<ProcessAndRank> {
        let Ok(analysis) = analyze(recording, None) else { return Vec::new() };
        match (self.brief_for_rank, part) {
            (Some(rank), StopPart::Processes) => tell(&format!("rank {rank}: {}", headline(&analysis))),
            _ => say(&stop_text(&analysis, part, terminal::screen_of(&std::io::stderr()))),
        }
        if let Some(destination) = self.destination.as_ref().filter(|_| !self.has_saved_failure) {
            self.has_saved = destination.rewrite(recording).inspect_err(|error| tell(&format!("{error:#}"))).is_ok();
        }
        let processes = analysis.stop.iter().flat_map(|stop| stop.processes());
        processes.map(|process| ProcessAndRank { pid: process.record.pid, rank: process.record.rank }).collect()
    }

    /// Call this once the program has ended.
    pub fn finish(self) -> Result<()> {
        let Some(destination) = self.destination else { return Ok(()) };
        if self.has_saved {
            destination.copy_to_stream()?;
            tell(&format!("the stop is saved to {}", destination.save_finished()?.display()));
        } else {
            destination.discard_if_empty();
        }
        Ok(())
    }
}

impl StopReporter for StopPrinter {
    fn report_processes(&mut self, recording: &Recording) -> Vec<ProcessAndRank> {
        self.report(recording, StopPart::Processes)
    }

    fn report_rest(&mut self, recording: &Recording) {
        self.report(recording, StopPart::Rest);
        self.has_saved_failure |= recording.runs.iter().flat_map(|run| &run.stop).any(|stop| stop.trigger.is_failure());
    }
}
