//! Decides which runs to make, and carries each of them out.

mod attach;
mod earlier_recording;
mod executor;
mod options;
mod plan;
mod progress_lines;
mod recorder;
mod recording_file;
mod running;
mod streams;
mod terminator;
mod warm_up_output;

pub use attach::AttachSession;
pub use options::RecordingOptions;
pub use plan::{ExperimentSettings, GpuTraceChoice};
pub use recorder::RecordingOutcome;
pub use recording_file::RecordingFile;
pub use streams::{COPIER_COMMAND, CopierTask, copy_output};

use crate::analysis::analyze;
use crate::console::OutsideSignals;
use crate::host::JobRank;
use crate::launch::RewindableStdin;
use crate::platform::identity;
use crate::recording::{AutomaticRemedy, Recording};
use anyhow::{Result, bail};
use executor::{RunExecutor, RunOutcome};
use recorder::Recorder;
use std::cell::RefCell;
use warm_up_output::WarmUpOutput;

/// A plan that has been checked, so that its runs can be made.
pub struct Experiment {
    pub plan: ExperimentSettings,
    input: Option<RewindableStdin>,
}

impl Experiment {
    pub fn new(plan: ExperimentSettings) -> Result<Self> {
        let option = plan.reason_to_rerun();
        if let (Some(option), Some(JobRank { variable, has_peers: true, .. })) = (option, JobRank::from_environment()) {
            bail!(
                "{option} runs the program again, which one rank of a parallel job cannot do ({variable} is set); \
                 make one run, with the debugger as the program: dbgprof run -- cuda-gdb -batch -ex run --args PROGRAM"
            );
        }
        if plan.gpu_trace == GpuTraceChoice::AskedFor && plan.program_is_debugger() {
            bail!(
                "--gpu-trace sees nothing under a debugger; use `dbgprof run --under cuda-gdb`, which traces a run alone"
            );
        }
        Ok(Self { input: option.map(|_| RewindableStdin::for_several_runs()).transpose()?, plan })
    }

    /// Skips the checks, for a program that reads no input and is no rank of a job, and so can always run again.
    pub fn self_contained(plan: ExperimentSettings) -> Self {
        Self { plan, input: None }
    }

    pub fn execute(&self, destination: &RecordingFile) -> Result<RecordingOutcome> {
        let recorder = Recorder::start(destination, &self.plan.options, identity())?;
        let warm_up_output = RefCell::new(WarmUpOutput::new(destination.base_for_other_files()));
        let signals = OutsideSignals::new(&recorder.spawner.signals);
        let executor =
            RunExecutor { plan: &self.plan, input: self.input.as_ref(), recorder: &recorder, warm_up_output, signals };
        self.plan.announce();
        let exit_code = self.measure(&executor).and_then(|last| {
            if self.plan.tries_remedies && !last.is_interrupted {
                self.try_remedies(&executor, &recorder.so_far()?)?;
            }
            Ok(last.exit_code)
        });
        drop(executor);
        recorder.finish(exit_code, self.plan.run_count())
    }

    /// Runs alone and under the debugger take turns, so that a machine that warms up or gets busy affects both alike.
    fn measure(&self, executor: &RunExecutor) -> Result<RunOutcome> {
        let round = [None].into_iter().chain(self.plan.under.as_ref().map(Some));
        let mut last = if self.plan.warms_up { executor.warm_up()? } else { executor.run(None, None)? };
        for under in std::iter::repeat_n(round, self.plan.repeat.get()).flatten().skip(usize::from(!self.plan.warms_up))
        {
            if last.is_interrupted {
                break;
            }
            last = executor.run_again(under, None)?;
        }
        Ok(last)
    }

    fn try_remedies(&self, executor: &RunExecutor, so_far: &Recording) -> Result<()> {
        let analysis = analyze(so_far, None)?;
        let can_command = self.plan.under.is_some() || self.plan.program_is_debugger();
        let mut changes: Vec<&AutomaticRemedy> = Vec::new();
        for change in analysis
            .diagnosis
            .findings
            .iter()
            .flat_map(|finding| &finding.remedies)
            .filter_map(|remedy| remedy.change.as_ref())
        {
            if !changes.contains(&change) && (can_command || change.commands.is_empty()) {
                changes.push(change);
            }
        }
        // A program's very first run fills caches, and a remedy must not get the credit for them.
        let control = (self.plan.under.is_none() && self.plan.repeat.get() == 1).then_some(None);
        let trials = changes.iter().copied().cycle().take(changes.len() * self.plan.repeat.get()).map(Some);
        let runs: Vec<_> = control.into_iter().chain(trials).collect();
        if changes.is_empty() {
            self.plan
                .options
                .say("no remedy here is a debugger setting or an environment variable, so there is none to try");
        } else if !analysis.comparison().can_measure_speedup() {
            self.plan.options.say("the run was cut short, so a remedy's gain can be measured only with --progress");
        } else {
            self.plan.options.say(&format!(
                "trying the remedies in {} more {}",
                runs.len(),
                if runs.len() == 1 { "run" } else { "runs" }
            ));
            for change in runs {
                if executor.run_again(self.plan.under.as_ref(), change)?.is_interrupted {
                    break;
                }
            }
        }
        Ok(())
    }
}
