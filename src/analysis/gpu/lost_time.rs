//! How much of a run's waits for the GPU went to other processes. NVIDIA does not document how a GPU's time is divided, so
//! this uses only what was measured.

use super::sharing::{GpuSharing, OtherGpuUsers};
use super::work::GpuWork;
use crate::analysis::ledger::RunLedger;
use crate::analysis::thresholds::{NVML_SAMPLE_INTERVAL, SMALLEST_MENTIONED_SHARE};
use crate::recording::GpuProcess;

#[derive(Clone, Debug, PartialEq)]
pub struct TimeLostToOtherProcesses {
    pub seconds: f64,
    pub gpu: u32,
    /// The busiest first. It is empty if a container hides them.
    pub processes: Vec<GpuProcess>,
    /// The share of the GPU's time that they had.
    pub others_share: f64,
    pub uncertainty: LostTimeUncertainty,
    pub host_waits: f64,
    /// The seconds that the program's own kernels and copies need.
    pub own_work: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LostTimeUncertainty {
    Small,
    /// The kernels' times include the turns of the others, and NVML's samples divide them to within these seconds.
    FewSamples(f64),
    /// NVML gave no figures for each process. The share is then that before the first run, and the seconds leave out the
    /// time that the others took in the middle of a kernel.
    LowerBound,
}

impl TimeLostToOtherProcesses {
    /// `scale` brings the run's seconds to the explained run's work. `None` unless other processes were on its GPU.
    pub fn of(ledger: &RunLedger, scale: f64, work: &GpuWork) -> Option<Self> {
        let (gpu, mut processes) = match GpuSharing::of(ledger.run)?.others? {
            OtherGpuUsers::Listed { gpu, processes } => (gpu, processes),
            OtherGpuUsers::HiddenByContainer { listed_processes: 1 } => return None,
            OtherGpuUsers::HiddenByContainer { .. } => (ledger.run.gpu_busy_times.first()?.gpu, Vec::new()),
        };
        let busy = ledger.run.gpu_busy_times.iter().find(|busy| busy.gpu == gpu)?;
        let (host_waits, kernels) = (work.waits(|fits| scale * ledger.seconds(fits)), work.kernel_seconds(|_| true));
        let (others_share, own_kernels, uncertainty) = match busy.program.filter(|_| busy.observed.0 > 0) {
            Some(program) => {
                let time_of = |process: &GpuProcess| {
                    busy.others.iter().find(|(pid, _)| *pid == process.pid).map(|(_, time)| *time)
                };
                processes.retain(|process| time_of(process).is_some());
                processes.sort_by_key(|process| std::cmp::Reverse(time_of(process)));
                let others: f64 = processes.iter().filter_map(time_of).map(|time| time.seconds()).sum();
                let observed = busy.observed.seconds();
                let (own_share, length) = ((program.seconds() / observed).min(1.0), host_waits.max(scale * observed));
                let samples = observed / NVML_SAMPLE_INTERVAL.seconds();
                // Two standard errors of a share that is drawn from so many samples.
                let error = (2.0 * length * (own_share * (1.0 - own_share) / samples).sqrt()).min(kernels);
                let uncertainty = match error > SMALLEST_MENTIONED_SHARE * host_waits {
                    true => LostTimeUncertainty::FewSamples(error),
                    false => LostTimeUncertainty::Small,
                };
                (others / observed, kernels.min(own_share * length), uncertainty)
            }
            None => (f64::from(busy.percent_before?) / 100.0, kernels, LostTimeUncertainty::LowerBound),
        };
        let (others_share, own_work) = (others_share.min(1.0), work.busy_seconds() - kernels + own_kernels);
        let seconds = (host_waits - own_work).min(others_share * host_waits).max(0.0);
        Some(Self { seconds, gpu, processes, others_share, uncertainty, host_waits, own_work })
    }
}
