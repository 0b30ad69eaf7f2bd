//! What a cause may look at: the two compared runs, their stacks, and what the debugger and the GPU's trace have told.

use super::evidence::DebuggerProcessBusyShare;
use crate::analysis::compare::ComparedRuns;
use crate::analysis::gpu::GpuWork;
use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::phases::SteadyPhaseFinder;
use crate::analysis::ranked;
use crate::analysis::stacks::{ClassifiedStacks, StackClassification};
use crate::analysis::stops::StopReason;
use crate::analysis::thresholds::{COUNT_TOLERANCE, FEWEST_SAMPLES, GRAPHED_LOOP_SHARE};
use crate::cuda::CudaPath;
use crate::debugger::{BackendFunction, Debugger, DebuggerFacts};
use crate::recording::ProcessRole;

pub struct DiagnosisInputs<'a> {
    pub comparison: ComparedRuns<'a, 'a>,
    /// The ledger of the run that is being explained.
    pub ledger: &'a RunLedger<'a>,
    pub debugger: &'a DebuggerFacts,
    pub stacks: &'a ClassifiedStacks<'a>,
    /// `None` if the run shows no loop, or the run alone does not bear it out.
    pub phases: Option<&'a SteadyPhaseFinder<'a, 'a>>,
    /// `None` without a trace of the GPU that can be matched to this run.
    pub gpu: Option<GpuWork<'a>>,
}

impl DiagnosisInputs<'_> {
    pub fn has_run_alone(&self) -> bool {
        self.comparison.baseline.is_some()
    }

    pub fn has_enough_samples(&self) -> bool {
        self.ledger.samples >= FEWEST_SAMPLES
    }

    /// Whether the ledger holds the whole run, so that a count for the whole run goes with its seconds.
    pub fn covers_whole_run(&self) -> bool {
        !self.ledger.is_filtered && self.ledger.cost(Cost::Unsampled) < COUNT_TOLERANCE * self.ledger.active()
    }

    /// Whether the stack that caused the entry's time fits.
    pub fn stack_fits(&self, entry: &LedgerEntry, fits: impl FnOnce(&StackClassification) -> bool) -> bool {
        entry.causing_stack().is_some_and(|stack| fits(self.stacks.get(stack)))
    }

    /// The seconds of the stops with a fitting reason, whichever cause has claimed them.
    pub fn stopped_for(&self, fits: impl Fn(StopReason) -> bool) -> f64 {
        self.ledger.seconds(|entry| entry.reason().is_some_and(&fits))
    }

    /// The seconds of the stops that could have any cause.
    pub fn unexplained_stops(&self) -> f64 {
        self.ledger.seconds(|entry| {
            entry.cost == Cost::Stopped
                && entry.reason().is_none()
                && !self.stack_fits(entry, |class| class.starts_cuda)
        })
    }

    /// The seconds in which the program could have been doing anything.
    pub fn without_stacks(&self) -> f64 {
        self.ledger.seconds(|entry| entry.stack.is_none() && matches!(entry.cost, Cost::Unknown | Cost::Blocked))
    }

    /// Whether the run has a debugger that stops the program through ptrace.
    pub fn is_traced(&self) -> bool {
        self.ledger.is_debugged && self.ledger.known_debugger().is_none_or(Debugger::is_gdb_based)
    }

    pub fn debugs_cuda(&self) -> bool {
        self.debugger.debugs_kernels && self.ledger.entries.iter().any(|entry| entry.path != CudaPath::None)
    }

    /// Whether cuda-gdb has a GPU to suspend at each stop. It then stops every thread several times for one event.
    pub fn suspends_gpu(&self) -> bool {
        let is_in_backend = |entry: &LedgerEntry| self.stack_fits(entry, |class| class.in_backend);
        self.debugger.backend_calls(BackendFunction::SuspendDevice).is_some_and(|calls| calls > 0)
            || (self.debugger.debugs_kernels && self.ledger.entries.iter().any(is_in_backend))
    }

    /// Whether the program already replays its work as CUDA graphs.
    pub fn uses_graphs(&self) -> bool {
        let launches_graph = |class: &StackClassification| class.api.is_some_and(|call| call.contains("GraphLaunch"));
        let ledgers = self.comparison.native.into_iter().chain([self.ledger]);
        match ledgers.clone().find_map(|ledger| ledger.work.trace).filter(|trace| !trace.kernels.is_empty()) {
            Some(trace) => {
                let all = trace.sum_of_kernels(|_| true);
                all.launches_by_graphs as f64 >= GRAPHED_LOOP_SHARE * all.launches as f64
            }
            None => ledgers.flat_map(|ledger| &ledger.entries).any(|entry| self.stack_fits(entry, launches_graph)),
        }
    }

    /// The debugger or helper process that ran most while the program's time went to `cost`.
    pub fn busiest_during(&self, cost: Cost) -> Option<DebuggerProcessBusyShare> {
        let run = self.ledger.run;
        let times = self.ledger.debugger_run_times.iter().filter(|time| time.cost == cost);
        let (process, seconds) = ranked(times.map(|time| (time.process, time.seconds))).into_iter().next()?;
        let helper_name = match run.processes[process.index()].role {
            ProcessRole::Debugger(_) => None,
            _ => Some(run.threads.iter().find(|thread| thread.process == process)?.name.clone()),
        };
        // Several of the process's threads can run at once.
        Some(DebuggerProcessBusyShare { helper_name, share: (seconds / self.ledger.cost(cost)).min(1.0) })
    }
}
