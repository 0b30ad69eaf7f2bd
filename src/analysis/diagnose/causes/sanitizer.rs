//! `sanitizer`: compute-sanitizer prepares each launch on the host, and makes the kernels themselves slower.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::gpu::GpuWork;
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::thresholds::{LAUNCHES_PER_CHECKED_LAUNCH, MAJORITY, RARE_KERNEL_SHARE, SLOWEST_SANITIZED_LAUNCH};
use crate::cuda::CudaPath;
use crate::debugger::sanitizer::{self, SanitizerSetup, SanitizerTool};
use crate::recording::{Module, TracedKernel};
use std::num::NonZeroU64;

const SMALLER_INPUT: &str = "check a smaller input, or fewer steps";

pub(super) const CAUSE: Cause = Cause {
    name: "compute-sanitizer",
    claim,
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    if SanitizerSetup::of(inputs.ledger.run).is_none() {
        return Claim::nothing();
    }
    // A slower kernel shows only as a longer wait for it, and only a run alone shows that the wait is longer.
    let uses_gpu =
        |entry: &LedgerEntry| inputs.has_run_alone() && !matches!(entry.path, CudaPath::None | CudaPath::Setup);
    Claim::entries(move |entry| inputs.stack_fits(entry, |class| class.in_backend) || uses_gpu(entry))
}

fn describe(time: &CauseTime) -> Description {
    let mut description = describe_with_filters(time);
    let Some(setup) = SanitizerSetup::of(time.inputs.ledger.run) else { return description };
    let is_from_new_nvcc =
        |module: &Module| module.nvcc_version.is_some_and(|nvcc| (nvcc.major, nvcc.minor) >= (13, 1));
    let toolkit_has_it = setup.has_compiled_checks || time.inputs.stacks.recording.modules.iter().any(is_from_new_nvcc);
    if setup.tool == Some(SanitizerTool::Memcheck) && toolkit_has_it {
        description.remedies.push(Advice::by_hand(format!(
            "build with `nvcc {}`, which puts the checks into the code; its gain has not been measured",
            sanitizer::COMPILED_CHECKS
        )));
    }
    description
}

fn describe_with_filters(time: &CauseTime) -> Description {
    let inputs = time.inputs;
    let inside = time.seconds_of(|entry| inputs.stack_fits(entry, |class| class.in_backend));
    let cost = time.added().unwrap_or(time.seconds());
    let mut description = Description {
        title: "compute-sanitizer checks each kernel launch".into(),
        places: time.places(),
        evidence: vec![Evidence::TimeInSanitizer(inside)],
        remedies: Vec::new(),
    };
    description.evidence.extend(time.claimed.alone.map(Evidence::CudaCallTimeAlone));
    let Some(setup) = SanitizerSetup::of(inputs.ledger.run) else { return description };
    // Preparing a launch happens in the sanitizer's libraries. A slow kernel can also be awaited there.
    let is_mostly_inside = inside > MAJORITY * cost;
    let launches = |gpu: &GpuWork| gpu.scaled(gpu.trace.sum_of_kernels(|_| true).launches as f64);
    // The trace does not show which launches pass the user's own filter.
    let Some(gpu) = inputs.gpu.filter(|gpu| launches(gpu) > 0.0 && !setup.has_filter) else {
        advise_without_trace(&mut description, setup, is_mostly_inside);
        return description;
    };
    let per_launch = cost / launches(&gpu);
    let is_per_launch = is_mostly_inside && per_launch < SLOWEST_SANITIZED_LAUNCH.seconds();
    description.evidence.push(Evidence::SanitizerCostOfLaunch { seconds: per_launch, is_per_launch });
    let filters = FilterAdvice { time, gpu, setup };
    if is_per_launch {
        filters.for_launches(&mut description);
    } else {
        filters.for_kernels(&mut description);
    }
    description
}

fn advise_without_trace(description: &mut Description, setup: SanitizerSetup, is_mostly_inside: bool) {
    let observation = "The host can wait for a kernel in any later call, so the places need not be the costly kernels.";
    description.evidence.push(Evidence::Observation(observation));
    description.remedies.push(Advice::by_hand(SMALLER_INPUT));
    if setup.has_filter {
        return;
    }
    if let Some(kernel) = description.places.iter().find_map(|place| place.kernel.as_ref()).filter(|_| is_mostly_inside)
    {
        description.remedies.push(only_suspected_kernel(setup, &kernel.identifier));
    }
    description.remedies.push(Advice::by_hand(format!(
        "check only some launches, which does not shorten memcheck's time in long kernels: `{}`",
        sanitizer::SOME_LAUNCHES
    )));
}

fn only_suspected_kernel(setup: SanitizerSetup, example: &str) -> Advice {
    Advice::by_hand(format!("check only the kernel that you suspect, as with `{}`", setup.only_kernel(example)))
}

/// Gives only the kinds of filter that were measured to gain for each kind of cost. docs/internals/gpu.md has the figures.
struct FilterAdvice<'t, 'a> {
    time: &'t CauseTime<'a>,
    gpu: GpuWork<'a>,
    setup: SanitizerSetup,
}

impl FilterAdvice<'_, '_> {
    fn for_launches(&self, description: &mut Description) {
        let launches = self.gpu.trace.sum_of_kernels(|_| true).launches;
        description.places = self.time.places_in_launches();
        if gains_from_fewer(launches) {
            description.remedies.push(Advice::SanitizerOptions {
                options: vec![sanitizer::first_launches(checked_part_of(launches))],
                purpose: "to check only the first launches; --launch-skip N begins at a later one",
            });
        }
        let is_rare = |kernel: &&TracedKernel| (kernel.launches as f64) < RARE_KERNEL_SHARE * launches as f64;
        if let Some(name) = self.gpu.trace.kernels.iter().filter(is_rare).find_map(|kernel| self.identifier(kernel)) {
            description.remedies.push(only_suspected_kernel(self.setup, name));
        }
    }

    fn for_kernels(&self, description: &mut Description) {
        description.title = "compute-sanitizer slows the kernels' own instructions".into();
        let mut shared = self.gpu.trace.kernels.iter().filter(|kernel| kernel.uses_shared_memory);
        let longest_shared = shared.next().and_then(|kernel| Some((kernel, self.identifier(kernel)?)));
        match (self.setup.tool, longest_shared) {
            (Some(SanitizerTool::Racecheck), Some((kernel, name))) => {
                description.places = self.time.places_in_kernels(|kernel| kernel.uses_shared_memory);
                let observation = "racecheck follows each access to shared memory, which only these kernels use.";
                description.evidence.push(Evidence::Observation(observation));
                description.remedies.extend(self.first_launches_of(kernel, name));
                // Without its only such kernel, racecheck would check nothing.
                if shared.any(|other| self.identifier(other).is_some_and(|other| !other.contains(name))) {
                    let without_it = self.setup.without_kernel(name);
                    description.remedies.push(Advice::by_hand(format!("leave it out if you trust it: `{without_it}`")));
                }
            }
            (Some(SanitizerTool::Racecheck), None) if !self.gpu.trace.sum_of_kernels(|_| true).uses_shared_memory => {
                description.places.clear();
                let remedy = "use another tool: racecheck checks only shared memory, which no kernel here uses";
                description.remedies.push(Advice::by_hand(remedy));
            }
            _ => {
                description.places = self.time.places_in_kernels(|_| true);
                let observation =
                    "The kernels' shares are those of their time alone. Filters hardly shorten this cost.";
                description.evidence.push(Evidence::Observation(observation));
            }
        }
        description.remedies.push(Advice::by_hand(SMALLER_INPUT));
    }

    /// The sanitizer counts the launches of all kernels, so the count must reach past this kernel's first launch.
    fn first_launches_of(&self, kernel: &TracedKernel, name: &str) -> Option<Advice> {
        if !gains_from_fewer(kernel.launches) {
            return None;
        }
        let only_kernel = self.setup.only_kernel(name);
        let Some(first) = kernel.first_launch.map(NonZeroU64::get) else {
            return Some(Advice::by_hand(format!(
                "check only some of its launches: `{only_kernel} {}`, where N and M count the launches of all kernels",
                sanitizer::SOME_LAUNCHES
            )));
        };
        let later_launches = self.gpu.trace.sum_of_kernels(|_| true).launches.saturating_sub(first);
        let count = first.saturating_add(later_launches / LAUNCHES_PER_CHECKED_LAUNCH);
        Some(Advice::SanitizerOptions {
            options: vec![only_kernel, sanitizer::first_launches(count)],
            purpose: "to check only its first launches; the count is that of all kernels' launches",
        })
    }

    fn identifier(&self, kernel: &TracedKernel) -> Option<&str> {
        Some(&self.time.inputs.stacks.kernel_name(kernel.name.as_deref()?).identifier)
    }
}

fn checked_part_of(launches: u64) -> u64 {
    (launches / LAUNCHES_PER_CHECKED_LAUNCH).max(1)
}

fn gains_from_fewer(launches: u64) -> bool {
    (checked_part_of(launches) as f64) < MAJORITY * launches as f64
}
