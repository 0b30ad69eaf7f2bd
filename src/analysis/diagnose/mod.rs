//! Finds the causes in a run's ledger, their remedies, and the causes that can be ruled out.
//!
//! `accounting` gives all the time to the causes in `causes/`, and `selection` then decides how each is shown.

mod accounting;
mod added_time;
mod advice;
mod breakpoint_costs;
mod cause;
mod cause_time;
mod causes;
mod claim;
mod events;
mod evidence;
mod finding;
mod glibc_tunables;
mod inputs;
mod places;
mod reach_advice;
mod reach_command;
mod remedy;
mod reproducer_event;
mod ruled_out;
mod selection;
mod traced_places;
mod work_between_stops;

pub use cause::DebuggersReport;
pub use causes::CauseId;
pub use events::{FindingEventCountAndCost, FindingEventKind};
pub use evidence::{BreakpointCost, DebuggerProcessBusyShare, Evidence};
pub use finding::{Finding, FindingShare};
pub use places::{FindingPlace, PlaceOrigin};
pub use reach_command::{DEMO_FOLDER_PREFIX, DEMO_REACH_COMMAND, reach_sentence, shell_word};
pub use remedy::{Remedy, RemedyTrialResult};
pub use reproducer_event::{BackendCallKind, BreakpointFilter, ReproducerEvent};
pub use ruled_out::{RuledOutCause, RunPartCheckedForCauses, UndecidedAllocatorShare};

use crate::analysis::compare::ComparedRuns;
use crate::analysis::gpu::GpuWork;
use crate::analysis::ledger::{Cost, RunLedger, RunPart};
use crate::analysis::phases::SteadyPhaseFinder;
use crate::analysis::ranked;
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::thresholds::{FEWEST_SAMPLES, NEARLY_ALL};
use accounting::Accounts;
use added_time::AddedByPart;
use cause::Suspicion;
use inputs::DiagnosisInputs;
use selection::{Selection, Shown, is_noticeable};

#[derive(Default)]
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
    /// What each cause takes in the explained run, however it is shown.
    pub seconds_by_cause: Vec<(CauseId, f64)>,
}

/// Where a summary shows a finding. It shows them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingPosition {
    BeforeAddedTime,
    In(RunPart),
    AfterAddedTime,
}

impl Diagnosis {
    /// The findings of the loop come before those of the start, however large these are.
    pub fn in_reading_order(&self) -> Vec<(FindingPosition, &Finding)> {
        let position = |index, finding: &Finding| match finding.share {
            FindingShare::AddedTime { part, .. } => FindingPosition::In(part),
            _ if index == 0 && finding.leads_if_largest() => FindingPosition::BeforeAddedTime,
            _ => FindingPosition::AfterAddedTime,
        };
        let added =
            |finding: &Finding| if let FindingShare::AddedTime { added, .. } = finding.share { added } else { 0.0 };
        let findings = self.findings.iter().enumerate();
        let mut findings: Vec<_> = findings.map(|(index, finding)| (position(index, finding), finding)).collect();
        findings.sort_by(|a, b| a.0.cmp(&b.0).then(added(b.1).total_cmp(&added(a.1))));
        findings
    }
}

/// The seconds that the debugger added. The findings' added seconds, the minor causes and the rest sum to `in_all`.
pub struct AddedTimeBreakdown {
    pub in_all: f64,
    /// The largest first, so what the debugger saved comes last.
    pub minor: Vec<MinorCause>,
    /// The added time that no cause claims, and that of causes too small to be listed. It can be below zero.
    pub unexplained: f64,
    /// The same seconds, divided between the loop and the rest. A run without a loop has one part.
    pub parts: Vec<AddedTimeInPart>,
}

/// The causes and the rest sum to `in_all`.
pub struct AddedTimeInPart {
    pub part: RunPart,
    pub in_all: f64,
    /// Whether the part takes so much longer that the difference between the runs is more than noise.
    pub is_noticeable: bool,
    /// The findings and the minor causes, each with its added time in this part. The largest is first.
    pub causes: Vec<(CauseId, f64)>,
    pub unexplained: f64,
}

/// A cause that is no finding.
#[derive(Clone, Copy, Debug)]
pub struct MinorCause {
    pub id: CauseId,
    /// It is below zero for time that the debugger saved.
    pub added: f64,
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
    let ledger = comparison.subject;
    let inputs = DiagnosisInputs { comparison, ledger, debugger: &ledger.debugger_facts, stacks, phases, gpu };
    let accounts = Accounts::of(&inputs);
    let selection = Selection::new(&inputs, &accounts);
    let mut findings = Vec::new();
    let mut minor = Vec::new();
    let mut ruled_out = Vec::new();
    let mut listed = Vec::new();
    let mut unexplained = accounts.unclaimed;
    let seconds_by_cause = accounts.causes.iter().map(|(id, time)| (*id, time.seconds())).collect();
    for (id, time) in accounts.causes {
        let shown = selection.show(id, &time);
        match &shown {
            Shown::AsFinding(..) => listed.push((id, time.added_by_part.clone())),
            Shown::AsMinor { certain, doubtful } => {
                listed.push((id, certain.clone()));
                unexplained += doubtful;
            }
            Shown::AsRuledOut(_) | Shown::Not => unexplained += &time.added_by_part,
        }
        match shown {
            Shown::AsFinding(parts, share) => findings.push(Finding::new(id, parts, time, share)),
            Shown::AsMinor { certain, .. } => minor.push(MinorCause { id, added: certain.in_all() }),
            Shown::AsRuledOut(Suspicion { name, seen, report, .. }) => {
                ruled_out.push(RuledOutCause { id, name, seconds: seen, share: ledger.share(seen), report });
            }
            Shown::Not => {}
        }
    }
    sort_findings(&mut findings, !inputs.has_run_alone() || selection.is_noticeably_slower());
    minor.sort_by(|a, b| b.added.total_cmp(&a.added));
    // The allocator is what users suspect most.
    ruled_out.sort_by_key(|cause| cause.id != CauseId::AllocatorChurn);
    Diagnosis {
        why_no_findings: findings.is_empty().then(|| why_no_findings(ledger, inputs.has_enough_samples())),
        findings,
        added: comparison.added_in_all().map(|in_all| AddedTimeBreakdown {
            in_all,
            minor,
            unexplained: unexplained.in_all(),
            parts: parts(&accounts.added, &listed, &unexplained, ledger),
        }),
        seconds_by_cause,
        ruled_out,
        ruled_out_scope: RunPartCheckedForCauses::of(ledger),
        undecided_allocator: undecided_allocator(&inputs, &selection),
    }
}

fn parts(
    added: &AddedByPart,
    listed: &[(CauseId, AddedByPart)],
    unexplained: &AddedByPart,
    ledger: &RunLedger,
) -> Vec<AddedTimeInPart> {
    let in_part = |(part, in_all)| {
        let causes = listed.iter().map(|(id, added)| (*id, added.in_part(part))).filter(|&(_, added)| added != 0.0);
        let startup = ledger.seconds(|entry| entry.part == part && entry.cost == Cost::Startup);
        let running = ledger.seconds(|entry| entry.part == part && !entry.cost.is_set_aside());
        let while_running = in_all - startup;
        let has_enough_samples = while_running >= FEWEST_SAMPLES as f64 * ledger.longest_interval().seconds();
        AddedTimeInPart {
            part,
            in_all,
            is_noticeable: has_enough_samples && is_noticeable(while_running, running),
            causes: ranked(causes),
            unexplained: unexplained.in_part(part),
        }
    };
    added.iter().map(in_part).collect()
}

/// Without a noticeable slowdown the added time is mostly noise, and says nothing about the order.
fn sort_findings(findings: &mut [Finding], is_slower: bool) {
    let comes_last = |finding: &Finding| is_slower && finding.share == FindingShare::AlsoAlone;
    let size =
        |finding: &Finding| finding.added.filter(|_| is_slower && !comes_last(finding)).unwrap_or(finding.seconds);
    findings.sort_by(|a, b| comes_last(a).cmp(&comes_last(b)).then(size(b).total_cmp(&size(a))));
    let first_size = findings.first().map_or(0.0, size);
    if let Some(index) = findings.iter().position(|finding| finding.leads_if_largest() && size(finding) > first_size) {
        findings[..=index].rotate_right(1);
    }
}

fn undecided_allocator(inputs: &DiagnosisInputs, selection: &Selection) -> Option<UndecidedAllocatorShare> {
    let ledger = inputs.ledger;
    let seen = ledger.cost(Cost::Allocator);
    let unseen = inputs.without_stacks();
    (inputs.has_enough_samples() && !selection.is_large(seen) && selection.is_large(seen + unseen))
        .then(|| UndecidedAllocatorShare { seen: ledger.share(seen), without_stacks: ledger.share(unseen) })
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
mod event_tests;
#[cfg(test)]
mod remedy_tests;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod truthfulness_tests;
