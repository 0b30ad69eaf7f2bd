//! The summary of each run, and of how the runs compare.

use crate::analysis::compare::{SlowdownBasis, SlowdownRange};
use crate::analysis::ledger::{Cost, RunLedger, SamplingCost, StackCounts};
use crate::analysis::{Analysis, JobAnalysis};
use crate::cuda::CudaPath;
use crate::recording::{AutomaticRemedy, DebuggerQuery, Pid, ProgramExit, SamplerKind, SignalNumber};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize, JsonSchema)]
pub struct RunSummary<'a> {
    /// It is unique in the report, such as debugged-1, or rank-0 in a report on several ranks.
    id: String,
    /// debugged if a debugger held the program, or compute-sanitizer was loaded in it.
    #[schemars(extend("enum" = ["native", "debugged"]))]
    name: &'static str,
    /// The rank, if the run was part of a parallel job.
    rank: Option<u32>,
    /// The time spent waiting for other ranks, in MPI, torch.distributed or NCCL. Null unless several ranks are reported.
    in_mpi_s: Option<f64>,
    command: &'a [String],
    /// The process that attach was given.
    #[schemars(with = "Option<i32>")]
    attached_to: Option<Pid>,
    /// The debugger's name, with its version if that is known.
    debugger: Option<&'a str>,
    /// What the debugger printed. With --under that is its settings, breakpoints, statistics and signals. Otherwise it is its
    /// default settings.
    #[schemars(with = "BTreeMap<String, String>")]
    debugger_state: &'a BTreeMap<DebuggerQuery, String>,
    /// What this run of --try-remedies changed.
    remedy: Option<&'a AutomaticRemedy>,
    /// The number of lines that matched --progress.
    progress_units: Option<u64>,
    #[schemars(range(min = 0))]
    wall_s: f64,
    /// The run was not followed from its start to its own end.
    cut: bool,
    sampler: SamplerKind,
    /// How many times dbgprof read the state of all threads.
    samples: usize,
    /// The time for which dbgprof held threads or used a CPU that the program wanted, as a fraction of the run.
    #[schemars(range(min = 0, max = 1))]
    overhead: f64,
    /// Whether overhead is within 1.5 points of what sampling took from the run.
    overhead_is_known: bool,
    /// Sampling signals that the debugger got to see.
    leaked_signals: u32,
    /// Samples that perf_event dropped because dbgprof read too late.
    lost_samples: u64,
    exit: ExitSummary,
    stacks: StackCounts,
    /// The rows of the ledger, the largest first. Without a filter they sum to wall_s.
    ledger: Vec<LedgerRow>,
    /// The host's time spent launching each kernel, the largest first.
    kernels: Vec<KernelLaunchTime<'a>>,
}

/// Both fields are null if it is not known how the program ended.
#[derive(Default, Serialize, JsonSchema)]
struct ExitSummary {
    code: Option<u8>,
    #[schemars(with = "Option<i32>")]
    signal: Option<SignalNumber>,
}

#[derive(Serialize, JsonSchema)]
struct LedgerRow {
    path: CudaPath,
    cost: Cost,
    #[schemars(range(min = 0))]
    seconds: f64,
}

#[derive(Serialize, JsonSchema)]
struct KernelLaunchTime<'a> {
    /// The kernel's full name.
    name: &'a str,
    /// The name as the text shows it.
    short_name: &'a str,
    #[schemars(range(min = 0))]
    seconds: f64,
}

impl<'a> RunSummary<'a> {
    pub fn all_of(analysis: &'a Analysis<'a>) -> Vec<Self> {
        let runs = analysis.run_names().into_iter().zip(analysis.ledgers());
        runs.map(|(id, ledger)| Self::of(analysis, id, ledger)).collect()
    }

    fn of(analysis: &'a Analysis<'a>, id: String, ledger: &RunLedger<'a>) -> Self {
        let run = ledger.run;
        let end = run.end.as_ref();
        let exit = match end.and_then(|end| end.exit) {
            Some(ProgramExit::Code(code)) => ExitSummary { code: Some(code), signal: None },
            Some(ProgramExit::Signal(signal)) => ExitSummary { code: None, signal: Some(signal) },
            None => ExitSummary::default(),
        };
        let kernels = analysis.launch_seconds_by_kernel(ledger).into_iter();
        let kernels =
            kernels.map(|(name, seconds)| KernelLaunchTime { name: &name.full, short_name: &name.short, seconds });
        let sampling_cost = SamplingCost::of(ledger);
        let last_mark = run.progress_marks.iter().rfind(|mark| mark.at <= run.wall());
        Self {
            id,
            name: ledger.kind_name(),
            rank: run.start.rank,
            in_mpi_s: analysis.job.as_ref().map(|job| job.ranks.time(ledger.id).waiting),
            command: &run.start.command,
            attached_to: run.start.attached_to,
            debugger: ledger.debugger_name(),
            debugger_state: &run.answers,
            remedy: run.start.trial.as_ref(),
            progress_units: run.start.progress.as_ref().map(|_| last_mark.map_or(0, |mark| mark.units)),
            wall_s: run.wall().seconds(),
            cut: run.is_cut(),
            sampler: run.start.sampler,
            samples: run.ticks.len(),
            overhead: sampling_cost.timed,
            overhead_is_known: sampling_cost.share().is_some(),
            leaked_signals: end.map_or(0, |end| end.leaked_signals),
            lost_samples: end.map_or(0, |end| end.lost_samples),
            exit,
            stacks: ledger.stack_counts,
            ledger: ledger
                .rows()
                .into_iter()
                .map(|((path, cost), seconds)| LedgerRow { path, cost, seconds })
                .collect(),
            kernels: kernels.collect(),
        }
    }
}

pub struct JobSummary<'a> {
    pub verdict: String,
    pub reason: Option<String>,
    pub ranks: &'a JobAnalysis,
}

#[derive(Serialize, JsonSchema)]
pub struct OutlierRank {
    rank: u32,
    summary: String,
    reason: Option<String>,
}

impl OutlierRank {
    pub fn of(job: &JobSummary) -> Option<Self> {
        let ranks = &job.ranks.ranks;
        Some(Self { rank: ranks.time(ranks.outlier()?).rank, summary: job.verdict.clone(), reason: job.reason.clone() })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SlowdownSummary {
    /// The ratio of the whole run.
    #[schemars(range(min = 0))]
    ratio: f64,
    basis: SlowdownBasis,
    /// Null without --repeat.
    range: Option<SlowdownRange>,
    /// All the seconds that the debugger added, with its own start. The added_s of findings and minor, and unexplained_s, sum to
    /// it. Null without a run alone that did the same work.
    added_s: Option<f64>,
    /// Added seconds without a cause. They are below zero if that time was shorter under the debugger.
    unexplained_s: Option<f64>,
    /// The steady phase, which is the program's main loop. Null if none shows.
    steady: Option<SteadyPhaseSummary>,
}

#[derive(Serialize, JsonSchema)]
struct SteadyPhaseSummary {
    #[schemars(range(min = 0))]
    ratio: f64,
    /// The time alone, for the same work as the debugged run did.
    native_s: f64,
    debugged_s: f64,
    /// How much longer the debugged run took to reach the phase.
    start_added_s: f64,
}

impl SlowdownSummary {
    pub fn of(analysis: &Analysis) -> Option<Self> {
        let slowdown = analysis.slowdown?;
        let added = analysis.diagnosis.added.as_ref();
        Some(Self {
            ratio: slowdown.ratio,
            basis: slowdown.basis,
            range: slowdown.range,
            added_s: added.map(|added| added.in_all),
            unexplained_s: added.map(|added| added.unexplained),
            steady: analysis.steady.map(|steady| SteadyPhaseSummary {
                ratio: steady.ratio(),
                native_s: steady.native,
                debugged_s: steady.debugged,
                start_added_s: steady.longer_start,
            }),
        })
    }
}
