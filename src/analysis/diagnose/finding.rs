//! A cause that holds enough of a run to be reported, with its places, evidence and remedies.

use super::cause::{FindingParts, FindingRule};
use super::cause_time::CauseTime;
use super::causes::CauseId;
use super::events::FindingEventCountAndCost;
use super::evidence::Evidence;
use super::places::FindingPlace;
use super::remedy::Remedy;
use super::reproducer_event::ReproducerEvent;
use crate::analysis::compare::DebuggerStartupInclusion;
use crate::analysis::ledger::{Cost, LedgerEntry, RunPart};
use crate::analysis::phases::RunPhase;

#[derive(Clone, Debug)]
pub struct Finding {
    pub id: CauseId,
    /// One line that says what happens.
    pub summary: String,
    pub seconds: f64,
    /// Those seconds less the cause's seconds alone. `None` without a run alone to compare with.
    pub added: Option<f64>,
    pub share: FindingShare,
    /// `None` unless they can be counted to within a tenth.
    pub events: Option<FindingEventCountAndCost>,
    /// The largest first.
    pub places: Vec<FindingPlace>,
    pub evidence: Vec<Evidence>,
    pub remedies: Vec<Remedy>,
    pub reproducer: Option<ReproducerEvent>,
    /// `None` if the run has no steady phase, or the finding lies in no one phase.
    pub phase: Option<RunPhase>,
    /// The entries of the ledger that the finding claims.
    pub entries: Vec<LedgerEntry>,
}

/// A finding's size as a fraction. Each variant names the time that it is a fraction of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FindingShare {
    /// All that the debugger added to one part of the run, before what it saved is taken off. This is used wherever there is a
    /// run alone. `added` is the finding's added time in that part.
    AddedTime { part: RunPart, added: f64, share: f64 },
    /// The run, with the debugger's start.
    Run(f64),
    /// What a filter left of the run.
    FilteredPart(f64),
    /// The cause is about as large in the run alone, so it is no part of the slowdown and has no share.
    AlsoAlone,
}

impl Finding {
    pub(super) fn new(id: CauseId, parts: &FindingParts, time: CauseTime, share: FindingShare) -> Self {
        let inputs = time.inputs;
        let description = (parts.describe)(&time);
        let by_stacks = inputs.phases.and_then(|phases| phases.phase_of(&time.entries));
        let phase = match share {
            FindingShare::AddedTime { part: RunPart::Loop, .. } => Some(RunPhase::Steady),
            FindingShare::AddedTime { part: RunPart::StartAndEnd, .. } => {
                by_stacks.filter(|&phase| phase == RunPhase::Start)
            }
            _ => by_stacks,
        };
        let startup = match time.entries.iter().any(|entry| entry.cost == Cost::Startup) {
            true => DebuggerStartupInclusion::Counted,
            false => DebuggerStartupInclusion::LeftOut,
        };
        let mut remedies: Vec<_> =
            description.remedies.into_iter().filter_map(|advice| Remedy::of(advice, inputs.ledger)).collect();
        for remedy in &mut remedies {
            remedy.measure(inputs.comparison, startup, phase.zip(inputs.phases));
        }
        Self {
            id,
            summary: description.title,
            seconds: time.seconds(),
            added: time.added(),
            share,
            events: (parts.count)(&time).map(|count| count.with_cost(&time)),
            places: description.places,
            evidence: description.evidence,
            remedies,
            reproducer: (parts.reproducer)(&time),
            phase,
            entries: time.entries,
        }
    }

    /// The site of the largest place in the user's own code, or else of the largest place that has one.
    pub fn site(&self) -> Option<String> {
        let sites = || self.places.iter().filter_map(|place| place.site.as_ref());
        sites().find(|site| site.is_own).or(sites().next()).map(ToString::to_string)
    }

    /// The seconds that the places divide. They lack what the program's own code lost between the stops.
    pub fn seconds_in_entries(&self) -> f64 {
        self.entries.iter().map(|entry| entry.seconds).sum()
    }

    pub fn leads_if_largest(&self) -> bool {
        matches!(self.id.cause().finding, Some(FindingParts { rule: FindingRule::LeadsIfLargest, .. }))
    }
}
