//! Divides a finding's time among traced kernels. Launches are asynchronous, so the host's stack does not show which kernel
//! it waits for.

use super::finding::{Finding, FindingPlace};
use super::places::{PLACE_LIMIT, places};
use super::unclaimed::EntriesLeftToDiagnose;
use crate::cuda::CudaPath;
use crate::recording::TracedKernel;

impl Finding {
    /// Replaces the places by the fitting kernels, in proportion to their time on the GPU.
    pub(super) fn in_kernels(self, unclaimed: &EntriesLeftToDiagnose, fits: impl Fn(&TracedKernel) -> bool) -> Self {
        self.divided_among_kernels(unclaimed, |kernel| if fits(kernel) { kernel.time.seconds() } else { 0.0 })
    }

    /// Replaces the places by all kernels, in proportion to their launches.
    pub(super) fn in_launches(self, unclaimed: &EntriesLeftToDiagnose) -> Self {
        self.divided_among_kernels(unclaimed, |kernel| kernel.launches as f64)
    }

    /// A kernel has a site if a stack shows its launch.
    fn divided_among_kernels(self, unclaimed: &EntriesLeftToDiagnose, weight: impl Fn(&TracedKernel) -> f64) -> Self {
        let Some(trace) = unclaimed.gpu.map(|gpu| gpu.trace) else { return self };
        let all: f64 = trace.kernels.iter().map(&weight).sum();
        let ledgers = unclaimed.comparison.native.into_iter().chain([unclaimed.ledger]);
        let launches = ledgers.flat_map(|ledger| &ledger.entries).filter(|entry| entry.path == CudaPath::Launch);
        let place = |kernel: &TracedKernel| {
            let name = kernel.name.as_deref()?;
            let own = launches.clone().filter(|entry| unclaimed.stack_fits(entry, |class| class.kernel == Some(name)));
            let launch = places(own, unclaimed.stacks, 1.0).into_iter().next();
            Some(FindingPlace {
                kernel: Some(unclaimed.stacks.kernel_name(name).clone()),
                call: None,
                operator: None,
                library_call: None,
                site: launch.and_then(|launch| launch.site),
                seconds: self.seconds * weight(kernel) / all,
            })
        };
        let mut kernels: Vec<_> = trace.kernels.iter().filter(|kernel| weight(kernel) > 0.0).collect();
        kernels.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        Self { places: kernels.into_iter().filter_map(place).take(PLACE_LIMIT).collect(), ..self }
    }
}
