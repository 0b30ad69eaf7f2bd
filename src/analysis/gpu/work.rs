//! Relates the trace of the GPU, which comes from a run without the debugger, to the run that is explained.

use crate::analysis::compare::{ComparedRuns, did_the_same};
use crate::analysis::ledger::{LedgerEntry, RunLedger};
use crate::analysis::thresholds::{LONGEST_ADDED_WAIT_OF_A_TRACE, MAJORITY, SLOWEST_ORDINARY_LAUNCH};
use crate::cuda::CudaPath;
use crate::recording::{GpuTrace, GpuTraceGap, Run, TracedKernel};

#[derive(Clone, Copy)]
pub struct GpuWork<'r> {
    pub trace: &'r GpuTrace,
    pub traced_run: &'r Run,
    pub is_from_warm_up: bool,
    /// The seconds for which the host waited for the GPU in the traced run.
    pub host_waits: f64,
    /// The explained run's work over the traced run's. `None` if the two cannot be matched, or the trace lacks much.
    pub scale: Option<f64>,
    /// Whether the trace's counts are those of the explained run.
    pub is_exact: bool,
    /// The traced warm-up run waited much longer for the GPU than the run alone.
    pub did_other_work: bool,
    /// A launch's time in the driver is mostly a wait for the GPU.
    pub launches_wait_for_gpu: bool,
}

impl<'r> GpuWork<'r> {
    /// `None` if no run was traced. `comparison` must be of whole runs.
    pub fn of(comparison: ComparedRuns<'_, 'r>, warm_up: Option<&RunLedger<'r>>) -> Option<Self> {
        let ComparedRuns { subject, native, baseline, .. } = comparison;
        let mut runs = [Some(subject), native, warm_up].into_iter().flatten();
        let (traced, trace) = runs.find_map(|ledger| Some((ledger, ledger.run.gpu_trace.as_ref()?)))?;
        let mut work = Self {
            trace,
            traced_run: traced.run,
            is_from_warm_up: traced.run.start.is_warm_up,
            host_waits: 0.0,
            scale: Some(1.0),
            is_exact: false,
            did_other_work: false,
            launches_wait_for_gpu: false,
        };
        work.host_waits = work.waits(|fits| traced.seconds(fits));
        work.launches_wait_for_gpu = work.has_full_queue(traced);

        let is_same_work = traced.id == subject.id || did_the_same(traced, subject);
        let in_driver = traced.seconds(LedgerEntry::waits_in_driver);
        work.is_exact = is_same_work && trace.gap.is_none();
        // A warm-up run may tune kernels or fill a cache, which the later runs do not.
        let waits_alone = native.map(|alone| work.waits(|fits| alone.seconds(fits)));
        work.did_other_work = work.is_from_warm_up
            && is_same_work
            && waits_alone.is_some_and(|alone| work.host_waits > 2.0 * alone + LONGEST_ADDED_WAIT_OF_A_TRACE);
        work.is_exact &= !work.did_other_work;
        work.scale = match trace.gap {
            _ if work.did_other_work || (trace.kernels.is_empty() && trace.copies.count == 0) => None,
            None | Some(GpuTraceGap::Unfinished) if is_same_work => Some(1.0),
            None | Some(GpuTraceGap::Unfinished) if in_driver > 0.0 => {
                baseline.map(|alone| alone.seconds(LedgerEntry::waits_in_driver) / in_driver)
            }
            _ => None,
        };
        Some(work)
    }

    /// The seconds for which a run with the explained run's work waited for the GPU. `seconds` sums that run's entries.
    pub fn waits(&self, seconds: impl Fn(&dyn Fn(&LedgerEntry) -> bool) -> f64) -> f64 {
        let launching = seconds(&|entry| entry.waits_in_driver() && entry.path == CudaPath::Launch);
        let by_host = self.launches_by_host() * SLOWEST_ORDINARY_LAUNCH.seconds();
        seconds(&LedgerEntry::waits_in_driver) - launching.min(by_host)
    }

    /// Whether the launches of the traced run mostly waited for room in the driver's queue, and so for the GPU.
    fn has_full_queue(&self, traced: &RunLedger) -> bool {
        let launching = traced.seconds(|entry| entry.waits_in_driver() && entry.path == CudaPath::Launch);
        MAJORITY * launching > self.launches_by_host() * SLOWEST_ORDINARY_LAUNCH.seconds()
    }

    /// How many kernels the explained run launched one by one, and not through a graph.
    pub fn launches_by_host(&self) -> f64 {
        let all = self.trace.sum_of_kernels(|_| true);
        self.scaled(all.launches.saturating_sub(all.launches_by_graphs) as f64)
    }

    /// The seconds that the fitting kernels need for the explained run's work.
    pub fn kernel_seconds(&self, fits: impl Fn(&TracedKernel) -> bool) -> f64 {
        self.scaled(self.trace.sum_of_kernels(fits).time.seconds())
    }

    /// The same for all kernels and copies. Those that ran side by side each count in full.
    pub fn busy_seconds(&self) -> f64 {
        self.kernel_seconds(|_| true) + self.scaled(self.trace.copies.time.seconds())
    }

    pub fn scaled(&self, traced: f64) -> f64 {
        traced * self.scale.unwrap_or(0.0)
    }
}
