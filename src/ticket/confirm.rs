//! Builds a reproducer, runs dbgprof on it, and compares the findings.

use super::ReproducerParameters;
use super::confirmation::ReproducerCheckResult;
use crate::analysis::analyze;
use crate::host::{InstalledDebugger, find_tool, run_to_success};
use crate::recording::{ProgramExit, read_file};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(300);
/// On a slower machine than the recording's, this much of the reproducer is enough.
const DURATION: &str = "60s";

/// If the debugger adds less than this many seconds, a finding may be missing only for want of samples.
const SHORTEST_TELLING_COST: f64 = 1.0;

struct ReproducerTrial {
    result: ReproducerCheckResult,
    /// The seconds that the debugger added after its own start. `None` if the run was so long that it was cut short.
    added: Option<f64>,
}

impl ReproducerTrial {
    /// Counts from zero. A finding that is missing comes last.
    fn rank_of_finding(&self) -> usize {
        self.result.found.iter().position(|&id| id == self.result.wanted).unwrap_or(usize::MAX)
    }

    /// Returns how many times as much work the reproducer needs, if it was too short to be judged.
    fn missing_factor(&self) -> Option<u64> {
        // A very short time is mostly noise, so the work grows by no more than this at once.
        const LARGEST_FACTOR: f64 = 20.0;
        let is_confirmed = self.rank_of_finding() == 0;
        let added = self.added.filter(|&added| !is_confirmed && added < SHORTEST_TELLING_COST)?;
        let wanted = 2.0 * SHORTEST_TELLING_COST;
        Some((wanted / added.max(wanted / LARGEST_FACTOR)) as u64)
    }
}

impl ReproducerParameters {
    /// This also changes the reproducer, if this machine is so fast that it is too short to show its finding, or if that brings
    /// the cost of its events nearer to the program's.
    pub fn confirm(&mut self, debugger: Option<&Path>) -> Result<ReproducerCheckResult> {
        const MOST_LENGTHENINGS: usize = 3;
        const MOST_ADJUSTMENTS: usize = 2;
        let debugger = InstalledDebugger::find(debugger.unwrap_or(Path::new(self.debugger)))?;
        let mut trial = self.try_out(&debugger)?;
        for _ in 0..MOST_LENGTHENINGS {
            let Some(factor) = trial.missing_factor() else { break };
            self.workload = self.workload.times(self.event, factor);
            // The work between the events is a wait on the clock, and would hide events that have become so much cheaper.
            self.gap_ns /= factor;
            trial = self.try_out(&debugger)?;
        }
        for _ in 0..MOST_ADJUSTMENTS {
            let each = trial.result.seconds_each;
            let Some(adjusted) = each.and_then(|each| self.workload.adjusted_to(self.event, each)) else { break };
            let earlier = std::mem::replace(&mut self.workload, adjusted);
            let next = self.try_out(&debugger)?;
            if next.rank_of_finding() > trial.rank_of_finding() {
                // Showing the finding matters more than the cost of one event.
                self.workload = earlier;
                break;
            }
            trial = next;
        }
        Ok(trial.result)
    }

    /// The reproducer is built outside the ticket, since a binary holds the paths that it was built in.
    fn try_out(&self, debugger: &InstalledDebugger) -> Result<ReproducerTrial> {
        let directory = tempfile::Builder::new()
            .prefix("dbgprof-reproducer-")
            .tempdir()
            .context("cannot make a directory to build it in")?;
        for (name, text) in self.files()? {
            std::fs::write(directory.path().join(name), text)?;
        }
        let run = |command: &mut Command, what: &str| {
            run_to_success(command.current_dir(&directory), TIMEOUT).with_context(|| format!("cannot {what} it"))
        };
        let build = self.build_command();
        let compiler = find_tool(Path::new(build[0])).with_context(|| format!("{} is not installed", build[0]))?;
        run(Command::new(compiler).args(&build[1..]), "build")?;

        let mut dbgprof = Command::new("/proc/self/exe");
        dbgprof
            .args(["run", "-q", "-o", "recording", "--duration", DURATION, "--under"])
            .arg(std::path::absolute(&debugger.path)?);
        dbgprof
            .args(self.commands.iter().flat_map(|command| ["--ex", command]))
            .arg("./reproducer")
            .envs(self.environment());
        // The reproducer is not a rank of a parallel job, even if it is started from a job's shell.
        crate::host::RANK_VARIABLES.iter().for_each(|(variable, _)| _ = dbgprof.env_remove(variable));
        run(&mut dbgprof, "run")?;

        let recording = read_file(&std::fs::File::open(directory.path().join("recording"))?)?;
        let has_failed = recording
            .runs
            .iter()
            .filter_map(|run| run.end.as_ref())
            .any(|end| end.cut.is_none() && end.exit != Some(ProgramExit::Code(0)));
        ensure!(!has_failed, "it fails on this machine; run.sh shows how");
        let analysis = analyze(&recording, None)?;
        let result = ReproducerCheckResult {
            wanted: self.finding,
            found: analysis.diagnosis.in_reading_order().iter().map(|(_, finding)| finding.id).collect(),
            was_first: self.is_first,
            debugger: debugger.version.clone(),
            seconds_each: analysis
                .diagnosis
                .findings
                .iter()
                .find(|finding| finding.id == self.finding)
                // Its events are known, even where the analysis cannot count them.
                .map(|finding| finding.seconds / self.workload.events as f64)
                .filter(|_| !analysis.subject().run.is_cut()),
            of_program: self.workload.of_program,
        };
        // The rows of very short runs are not compared, so the difference is taken of the runs' whole times.
        let debugged = analysis.subject();
        let alone = analysis.comparison().native.filter(|_| !debugged.run.is_cut());
        let added = alone.map(|alone| debugged.active() - alone.active());
        Ok(ReproducerTrial { result, added })
    }
}
