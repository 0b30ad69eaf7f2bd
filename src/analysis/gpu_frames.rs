//! The frames that end a stack of the host while it waits for a kernel, such as `[GPU: react]`. Launches are asynchronous, so the
//! stack itself shows only some later call.

use super::diagnose::{Finding, FindingPlace, PlaceOrigin};
use super::gpu::{AwaitedKernels, GpuWork, awaited_kernels};
use super::ledger::{Cost, LedgerEntry, LedgerEntryKey, RunLedger};
use super::stacks::{ClassifiedStacks, UserCodeLocation};
use super::thresholds::MAJORITY;
use crate::cuda::CudaPath;
use crate::recording::{SourceLocation, StackId};
use rustc_hash::FxHashMap;
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GpuFrame {
    /// The kernel's short name, or several with "or" between them.
    pub function: String,
    /// The line at which the debugger holds the kernel.
    pub source: Option<SourceLocation>,
}

impl GpuFrame {
    /// `None` for a place on the host.
    pub fn at(place: &FindingPlace) -> Option<Self> {
        if !matches!(place.origin, PlaceOrigin::Gpu) {
            return None;
        }
        // The site of a traced kernel is its launch, and that of a breakpoint is in the kernel.
        let is_inside =
            |site: &&UserCodeLocation| place.kernel.as_ref().is_none_or(|kernel| kernel.full == site.function);
        let inside = place.site.as_ref().filter(is_inside);
        let function = place.kernel.as_ref().map(|kernel| kernel.short.clone());
        Some(Self {
            function: function.or(inside.map(|site| site.short_function().into()))?,
            source: inside.and_then(|site| site.source.as_deref().cloned()),
        })
    }

    pub fn name(&self) -> String {
        format!("[GPU: {}]", self.function)
    }
}

/// The shares sum to at most one.
type FrameShares = Rc<[(GpuFrame, f64)]>;

#[derive(Default)]
pub struct GpuFrames {
    of_waits: FxHashMap<StackId, FrameShares>,
    /// For the entries of the findings whose places are in kernels.
    of_findings: FxHashMap<LedgerEntryKey, FrameShares>,
}

impl GpuFrames {
    pub(super) fn of(
        gpu: Option<&GpuWork>,
        subject: &RunLedger,
        findings: &[Finding],
        stacks: &ClassifiedStacks,
    ) -> Self {
        let awaited = gpu.map(|gpu| awaited_kernels(gpu, subject, stacks)).unwrap_or_default();
        let of_waits = awaited.iter().map(|(&stack, kernels)| (stack, frames_of_wait(kernels, stacks))).collect();
        let mut of_findings = FxHashMap::default();
        for finding in findings {
            let frames = frames_of_places(finding);
            // Under the sanitizer a launch waits for its own kernel.
            let waits_for_others = |entry: &&LedgerEntry| entry.path != CudaPath::Launch || entry.cost == Cost::Stopped;
            let entries = finding.entries.iter().filter(|_| !frames.is_empty()).filter(waits_for_others);
            of_findings.extend(entries.map(|entry| (entry.key(), frames.clone())));
        }
        Self { of_waits, of_findings }
    }

    pub(super) fn waits_mostly_for(&self, stack: StackId, fits: impl Fn(&GpuFrame) -> bool) -> bool {
        let frames = self.of_waits.get(&stack).into_iter().flat_map(|frames| frames.iter());
        frames.filter(|(frame, _)| fits(frame)).map(|(_, share)| share).sum::<f64>() > MAJORITY
    }

    /// Divides an entry's time. The shares sum to one, and the part in which the host waits for no known kernel has no frame.
    pub fn divide(&self, key: &LedgerEntryKey) -> impl Iterator<Item = (Option<&GpuFrame>, f64)> + use<'_> {
        const ROUNDING: f64 = 1e-9;
        let frames = match key.waits_in_driver() {
            true => key.stack.and_then(|stack| self.of_waits.get(&stack)),
            false => self.of_findings.get(key),
        };
        let frames = frames.map_or(&[][..], |frames| frames);
        let rest = 1.0 - frames.iter().map(|(_, share)| share).sum::<f64>();
        let with_frames = frames.iter().map(|(frame, share)| (Some(frame), *share));
        with_frames.chain([(None, rest)]).filter(|&(_, share)| share > ROUNDING)
    }
}

fn frames_of_wait(kernels: &AwaitedKernels, stacks: &ClassifiedStacks) -> FrameShares {
    const NAMED_LIMIT: usize = 3;
    let named = kernels.shares.iter().map(|&(name, share)| (stacks.kernel_name(name).short.clone(), share));
    if kernels.are_its_own {
        return named.map(|(function, share)| (GpuFrame { function, source: None }, share)).collect();
    }
    let (names, shares): (Vec<_>, Vec<f64>) = named.unzip();
    match names.len() {
        2..=NAMED_LIMIT => [(GpuFrame { function: names.join(" or "), source: None }, shares.iter().sum())].into(),
        _ => Rc::default(),
    }
}

fn frames_of_places(finding: &Finding) -> FrameShares {
    let all = finding.seconds_in_entries();
    let places = finding.places.iter().filter(|_| all > 0.0);
    places.filter_map(|place| Some((GpuFrame::at(place)?, place.seconds / all))).collect()
}
