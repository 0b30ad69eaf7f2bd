//! Divides a cause's time among traced kernels. Launches are asynchronous, so the host's stack does not show which kernel it
//! waits for.

use super::cause_time::CauseTime;
use super::places::{FindingPlace, PlaceOrigin, places};
use crate::cuda::CudaPath;
use crate::recording::TracedKernel;

/// Each kernel takes a pass over all launches to find its site.
const KERNEL_LIMIT: usize = 20;

impl CauseTime<'_> {
    /// The fitting kernels, in proportion to their time on the GPU.
    pub fn places_in_kernels(&self, fits: impl Fn(&TracedKernel) -> bool) -> Vec<FindingPlace> {
        self.divided_among_kernels(PlaceOrigin::Gpu, |kernel| if fits(kernel) { kernel.time.seconds() } else { 0.0 })
    }

    /// All kernels, in proportion to their launches.
    pub fn places_in_launches(&self) -> Vec<FindingPlace> {
        self.divided_among_kernels(PlaceOrigin::Counts, |kernel| kernel.launches as f64)
    }

    /// The calls in which the host waits. A launch that waits for room in the driver's queue is not that of the kernel which keeps
    /// the GPU busy, so there are no places then.
    pub fn places_of_waits(&self) -> Vec<FindingPlace> {
        let places = self.places();
        if places.iter().any(|place| place.kernel.is_some()) { Vec::new() } else { places }
    }

    /// A kernel has a site if a stack shows its launch.
    fn divided_among_kernels(&self, origin: PlaceOrigin, weight: impl Fn(&TracedKernel) -> f64) -> Vec<FindingPlace> {
        let inputs = self.inputs;
        let Some(trace) = inputs.gpu.map(|gpu| gpu.trace) else { return self.places() };
        let all: f64 = trace.kernels.iter().map(&weight).sum();
        let ledgers = inputs.comparison.native.into_iter().chain([inputs.ledger]);
        let launches = ledgers.flat_map(|ledger| &ledger.entries).filter(|entry| entry.path == CudaPath::Launch);
        let place = |kernel: &TracedKernel| {
            let name = kernel.name.as_deref()?;
            let own = launches.clone().filter(|entry| inputs.stack_fits(entry, |class| class.kernel == Some(name)));
            let launch = places(own, inputs.stacks).into_iter().next();
            Some(FindingPlace {
                kernel: Some(inputs.stacks.kernel_name(name).clone()),
                site: launch.and_then(|launch| launch.site),
                seconds: self.claimed.explained * weight(kernel) / all,
                origin: origin.clone(),
                ..FindingPlace::default()
            })
        };
        let mut kernels: Vec<_> = trace.kernels.iter().filter(|kernel| weight(kernel) > 0.0).collect();
        kernels.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        kernels.into_iter().filter_map(place).take(KERNEL_LIMIT).collect()
    }
}
