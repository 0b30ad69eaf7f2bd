//! Finds the causes in a run's ledger, their remedies, and the causes that can be ruled out.

mod added_time;
mod breakpoint_costs;
pub mod causes;
mod events;
mod evidence;
mod finding;
mod glibc_tunables;
mod late_attach;
mod places;
mod reach_command;
mod remedy;
mod ruled_out;
mod traced_places;
mod unclaimed;

pub use added_time::AddedTimeBreakdown;
pub use evidence::{BreakpointCost, DebuggerProcessBusyShare, Evidence};
pub use finding::{
    CauseId, Finding, FindingEventCountAndCost, FindingEventKind, FindingPlace, FindingShare, ObservedCountUnit,
};
pub use reach_command::{DEMO_FOLDER_PREFIX, DEMO_REACH_COMMAND, reach_sentence};
pub use remedy::{Remedy, RemedyTrialResult};
pub use ruled_out::{RuledOutCause, RunPartCheckedForCauses, UndecidedAllocatorShare};

use crate::analysis::compare::ComparedRuns;
use crate::analysis::gpu::GpuWork;
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::phases::SteadyPhaseFinder;
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::thresholds::NEARLY_ALL;
use unclaimed::{EntriesLeftToDiagnose, SelectedLedgerEntries};

pub struct Diagnosis {
    /// The largest first. Those that the run alone has too come after all others, except that a cause on the GPU
    /// comes first if it is the largest of all.
    pub findings: Vec<Finding>,
    /// `None` without a run alone to compare with.
    pub added: Option<AddedTimeBreakdown>,
    /// `None` if there are findings.
    pub why_no_findings: Option<NoFindingsReason>,
    pub ruled_out: Vec<RuledOutCause>,
    pub ruled_out_scope: RunPartCheckedForCauses,
    /// Users often suspect the allocator, so they are told if it could be neither confirmed nor ruled out.
    pub undecided_allocator: Option<UndecidedAllocatorShare>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoFindingsReason {
    MostlyAtPrompt,
    MostlySuspended,
    NoSamples,
    TooFewSamples,
    NoCauseIsLarge,
}

pub(super) fn diagnose<'r>(
    comparison: ComparedRuns<'_, 'r>,
    stacks: &ClassifiedStacks<'r>,
    phases: Option<&SteadyPhaseFinder<'_, 'r>>,
    gpu: Option<GpuWork<'r>>,
) -> Diagnosis {
    let mut unclaimed = EntriesLeftToDiagnose::new(comparison, stacks, gpu);
    let mut findings: Vec<_> = causes::ALL.iter().filter_map(|find| find(&mut unclaimed)).collect();
    // Without a noticeable slowdown the added time is mostly noise, and says nothing about the order.
    let is_slower = comparison.added_in_all().is_none() || unclaimed.is_noticeably_slower();
    let size = |finding: &Finding| match finding.share {
        FindingShare::AlsoAlone if is_slower => (false, finding.seconds),
        _ if is_slower => (true, finding.added.unwrap_or(finding.seconds)),
        _ => (true, finding.seconds),
    };
    findings.sort_by(|a, b| size(b).0.cmp(&size(a).0).then(size(b).1.total_cmp(&size(a).1)));
    let largest = findings.first().map_or(0.0, |first| size(first).1);
    let is_larger_on_gpu = |finding: &Finding| causes::ON_THE_GPU.contains(&finding.id) && size(finding).1 > largest;
    if let Some(index) = findings.iter().position(is_larger_on_gpu) {
        findings[..=index].rotate_right(1);
    }
    for finding in &mut findings {
        finding.events = events::events_of(finding, &unclaimed);
        let reach = match finding.id {
            causes::launch_overhead::ID => reach_command::for_launches(unclaimed.ledger, finding),
            causes::breakpoint::ID | causes::device_breakpoint::ID => {
                reach_command::for_breakpoint(unclaimed.ledger, finding)
            }
            _ => None,
        };
        finding.remedies.extend(reach.map(|action| Remedy { is_reach_command: true, ..Remedy::by_hand(action) }));
        finding.phase = phases.and_then(|phases| phases.phase_of(&finding.entries));
        finding
            .remedies
            .iter_mut()
            .for_each(|remedy| remedy.measure(comparison, finding.startup, finding.phase.zip(phases)));
    }
    let has_enough_samples = unclaimed.has_enough_samples();
    let undecided_allocator = ruled_out::undecided_allocator(&unclaimed).filter(|_| has_enough_samples);
    let ruled_out = if has_enough_samples { ruled_out::causes(&unclaimed, &findings) } else { Vec::new() };
    let added = comparison.added_in_all().map(|in_all| {
        let minor = unclaimed.minor_causes(causes::ALL, |entry| phases.is_some_and(|phases| phases.is_in_loop(entry)));
        AddedTimeBreakdown::balance(in_all, &mut findings, minor)
    });
    Diagnosis {
        why_no_findings: findings.is_empty().then(|| why_no_findings(comparison.subject, has_enough_samples)),
        ruled_out_scope: RunPartCheckedForCauses::of(comparison.subject),
        findings,
        added,
        ruled_out,
        undecided_allocator,
    }
}

fn why_no_findings(ledger: &RunLedger, has_enough_samples: bool) -> NoFindingsReason {
    let is_nearly_all = |cost| ledger.cost(cost) > NEARLY_ALL * ledger.seconds(|_| true);
    match has_enough_samples {
        true => NoFindingsReason::NoCauseIsLarge,
        false if is_nearly_all(Cost::Prompt) => NoFindingsReason::MostlyAtPrompt,
        false if is_nearly_all(Cost::Suspended) => NoFindingsReason::MostlySuspended,
        false if ledger.samples == 0 => NoFindingsReason::NoSamples,
        false => NoFindingsReason::TooFewSamples,
    }
}

#[cfg(test)]
mod remedy_tests;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod truthfulness_tests;
