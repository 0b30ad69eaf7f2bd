//! `sanitizer`: compute-sanitizer prepares each launch on the host, and makes the kernels themselves slower.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::gpu::GpuWork;
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::thresholds::{LAUNCHES_PER_CHECKED_LAUNCH, MAJORITY, SLOWEST_SANITIZED_LAUNCH};
use crate::cuda::CudaPath;
use crate::debugger::sanitizer::{self, SanitizerSetup, SanitizerTool};
use crate::recording::TracedKernel;
use std::num::NonZeroU64;

pub const ID: CauseId = CauseId("sanitizer");

const SMALLER_INPUT: &str = "check a smaller input, or fewer steps";

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let setup = SanitizerSetup::of(unclaimed.ledger.run)?;
    let is_inside = |entry: &LedgerEntry| unclaimed.stack_fits(entry, |class| class.in_backend);
    // A slower kernel shows only as a longer wait for it, and only a run alone shows that the wait is longer.
    let uses_gpu = |entry: &LedgerEntry| !matches!(entry.path, CudaPath::None | CudaPath::Setup);
    let (inside, all) = (unclaimed.select(is_inside), unclaimed.select(|entry| is_inside(entry) || uses_gpu(entry)));
    let alone = unclaimed.alone(uses_gpu);
    let added = alone.zip(unclaimed.comparison.added(|_| true)).map(|(alone, added)| (all.seconds - alone).min(added));
    let (selected, seconds) = added.map_or((&inside, inside.seconds), |added| (&all, added));

    let finding = unclaimed
        .take_added(ID, "compute-sanitizer checks each kernel launch", selected, seconds)?
        .with_evidence(Evidence::TimeInSanitizer(inside.seconds))
        .with_evidence(alone.map(Evidence::CudaCallTimeAlone));
    // Preparing a launch happens in the sanitizer's libraries. A slow kernel can also be awaited there.
    let is_mostly_inside = inside.seconds > MAJORITY * seconds;
    let launches = |gpu: &GpuWork| gpu.scaled(gpu.trace.sum_of_kernels(|_| true).launches as f64);
    // The trace does not show which launches pass the user's own filter.
    let Some(gpu) = unclaimed.gpu.filter(|gpu| launches(gpu) > 0.0 && !setup.has_filter) else {
        return Some(advice_without_trace(finding, setup, is_mostly_inside));
    };
    let per_launch = seconds / launches(&gpu);
    let is_per_launch = is_mostly_inside && MAJORITY * per_launch < SLOWEST_SANITIZED_LAUNCH.seconds();
    let advice = SanitizerAdvice { unclaimed, gpu, setup };
    let finding = finding.with_evidence(Evidence::SanitizerCostOfLaunch { seconds: per_launch, is_per_launch });
    Some(if is_per_launch { advice.for_launches(finding) } else { advice.for_kernels(finding) })
}

fn advice_without_trace(finding: Finding, setup: SanitizerSetup, is_mostly_inside: bool) -> Finding {
    let kernel = finding.places.iter().find_map(|place| place.kernel.as_ref()).filter(|_| is_mostly_inside);
    let filters = [
        kernel.map(|kernel| only_suspected_kernel(setup, &kernel.identifier)),
        Some(format!(
            "check only some launches, which does not shorten memcheck's time in long kernels: `{}`",
            sanitizer::SOME_LAUNCHES
        )),
    ];
    let evidence = "The host can wait for a kernel in any later call, so the places need not be the costly kernels.";
    let finding = finding.with_evidence(Evidence::Observation(evidence)).with_remedy(SMALLER_INPUT);
    filters.into_iter().flatten().filter(|_| !setup.has_filter).fold(finding, Finding::with_remedy)
}

fn only_suspected_kernel(setup: SanitizerSetup, example: &str) -> String {
    format!("check only the kernel that you suspect, as with `{}`", setup.only_kernel(example))
}

/// Gives only the kinds of filter that were measured to gain for each kind of cost. docs/gpu.md has the figures.
struct SanitizerAdvice<'u, 'a, 'r> {
    unclaimed: &'u EntriesLeftToDiagnose<'a, 'r>,
    gpu: GpuWork<'r>,
    setup: SanitizerSetup,
}

impl SanitizerAdvice<'_, '_, '_> {
    fn for_launches(&self, finding: Finding) -> Finding {
        let launches = self.gpu.trace.sum_of_kernels(|_| true).launches;
        let is_rare = |kernel: &&TracedKernel| (kernel.launches as f64) < MAJORITY * MAJORITY * launches as f64;
        let finding = with_first_launches(finding.in_launches(self.unclaimed), launches);
        match self.gpu.trace.kernels.iter().filter(is_rare).find_map(|kernel| self.identifier(kernel)) {
            Some(name) => finding.with_remedy(only_suspected_kernel(self.setup, name)),
            None => finding,
        }
    }

    fn for_kernels(&self, finding: Finding) -> Finding {
        let finding = Finding { summary: "compute-sanitizer slows the kernels' own instructions".into(), ..finding };
        let mut shared = self.gpu.trace.kernels.iter().filter(|kernel| kernel.uses_shared_memory);
        let longest_shared = shared.next().and_then(|kernel| Some((kernel, self.identifier(kernel)?)));
        match (self.setup.tool, longest_shared) {
            (Some(SanitizerTool::Racecheck), Some((kernel, name))) => {
                let finding = finding.in_kernels(self.unclaimed, |kernel| kernel.uses_shared_memory).with_evidence(
                    Evidence::Observation(
                        "racecheck follows each access to shared memory, which only these kernels use.",
                    ),
                );
                let finding = self.with_first_launches_of(finding, kernel, name);
                // Without its only such kernel, racecheck would check nothing.
                match shared.any(|other| self.identifier(other).is_some_and(|other| !other.contains(name))) {
                    true => finding
                        .with_remedy(format!("leave it out if you trust it: `{}`", self.setup.without_kernel(name))),
                    false => finding,
                }
            }
            (Some(SanitizerTool::Racecheck), None) if !self.gpu.trace.sum_of_kernels(|_| true).uses_shared_memory => {
                Finding { places: Vec::new(), ..finding }
                    .with_remedy("use another tool: racecheck checks only shared memory, which no kernel here uses")
            }
            _ => finding.in_kernels(self.unclaimed, |_| true).with_evidence(Evidence::Observation(
                "The kernels' shares are those of their time alone. Filters hardly shorten this cost.",
            )),
        }
        .with_remedy(SMALLER_INPUT)
    }

    /// The sanitizer counts the launches of all kernels, so the count must reach past this kernel's first launch.
    fn with_first_launches_of(&self, finding: Finding, kernel: &TracedKernel, name: &str) -> Finding {
        if !gains_from_fewer(kernel.launches) {
            return finding;
        }
        let only_kernel = self.setup.only_kernel(name);
        let Some(first) = kernel.first_launch.map(NonZeroU64::get) else {
            return finding.with_remedy(format!(
                "check only some of its launches: `{only_kernel} {}`, where N and M count the launches of all kernels",
                sanitizer::SOME_LAUNCHES
            ));
        };
        let later_launches = self.gpu.trace.sum_of_kernels(|_| true).launches.saturating_sub(first);
        let count = first.saturating_add(later_launches / LAUNCHES_PER_CHECKED_LAUNCH);
        let purpose = "to check only its first launches; the count is that of all kernels' launches";
        finding.with_options(vec![only_kernel, sanitizer::first_launches(count)], purpose)
    }

    fn identifier(&self, kernel: &TracedKernel) -> Option<&str> {
        Some(&self.unclaimed.stacks.kernel_name(kernel.name.as_deref()?).identifier)
    }
}

fn with_first_launches(finding: Finding, launches: u64) -> Finding {
    if !gains_from_fewer(launches) {
        return finding;
    }
    let purpose = "to check only the first launches; --launch-skip N begins at a later one";
    finding.with_options(vec![sanitizer::first_launches(checked_part_of(launches))], purpose)
}

fn checked_part_of(launches: u64) -> u64 {
    (launches / LAUNCHES_PER_CHECKED_LAUNCH).max(1)
}

fn gains_from_fewer(launches: u64) -> bool {
    (checked_part_of(launches) as f64) < MAJORITY * launches as f64
}
