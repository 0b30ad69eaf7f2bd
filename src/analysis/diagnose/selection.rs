//! Decides how each cause is shown: as a finding, in the list of smaller causes, as ruled out, or not at all. No figure changes
//! here.

use super::accounting::Accounts;
use super::cause::{FindingParts, FindingRule, Suspicion};
use super::cause_time::CauseTime;
use super::causes::CauseId;
use super::finding::FindingShare;
use super::inputs::DiagnosisInputs;
use crate::analysis::ledger::Cost;
use crate::analysis::thresholds::{
    FEWEST_SAMPLES, FINDING_SHARE, MAJORITY, NOTICEABLE_RATIO, ORDINARY_START, SMALLEST_LISTED_SUSPECT,
    SMALLEST_MINOR_CAUSE,
};

pub(super) enum Shown {
    AsFinding(&'static FindingParts, FindingShare),
    /// With the seconds that it added.
    AsMinor(f64),
    AsRuledOut(Suspicion),
    Not,
}

pub(super) struct Selection<'a> {
    inputs: &'a DiagnosisInputs<'a>,
    /// The sum of all added times that are above zero. What the debugger saves is not taken off.
    costs: f64,
    /// What the loop takes longer, if that is noticeable. A later wait can make up for it in the whole run.
    lost_by_loop: f64,
}

impl<'a> Selection<'a> {
    pub fn new(inputs: &'a DiagnosisInputs<'a>, accounts: &Accounts) -> Self {
        let added = accounts.causes.iter().filter_map(|(_, time)| time.added()).chain(accounts.unclaimed);
        let steady = inputs.phases.and_then(|phases| phases.steady_phase(inputs.comparison));
        let slower = steady.filter(|steady| steady.ratio() >= NOTICEABLE_RATIO);
        let lost_by_loop = slower.map_or(0.0, |steady| steady.debugged - steady.native);
        Self { inputs, costs: added.filter(|&added| added > 0.0).sum(), lost_by_loop }
    }

    pub fn show(&self, id: CauseId, time: &CauseTime) -> Shown {
        let cause = id.cause();
        let passes_rule = |rule| match rule {
            FindingRule::IfLarge | FindingRule::LeadsIfLargest => true,
            FindingRule::IfLargeAnd(holds) => holds(time),
        };
        if let Some(share) = self.share_if_large(time)
            && let Some(parts) = cause.finding.as_ref().filter(|parts| passes_rule(parts.rule))
        {
            return Shown::AsFinding(parts, share);
        }
        let added = time.added().filter(|added| added.abs() >= SMALLEST_MINOR_CAUSE);
        let is_negligible = added.is_none_or(|added| added.abs() < SMALLEST_LISTED_SUSPECT * self.costs);
        let suspicion = cause.suspicion.filter(|_| is_negligible).and_then(|suspicion| suspicion(time));
        match (suspicion.filter(|suspicion| self.rules_out(suspicion)), added) {
            (Some(suspicion), _) => Shown::AsRuledOut(suspicion),
            (None, Some(added)) => Shown::AsMinor(added),
            (None, None) => Shown::Not,
        }
    }

    /// A long start of the debugger can dwarf a cause that still holds much of the program's own time.
    fn rules_out(&self, suspicion: &Suspicion) -> bool {
        let at_most = suspicion.seen + suspicion.hidden;
        self.inputs.has_enough_samples() && !self.is_large(at_most) && self.inputs.ledger.share(at_most) < FINDING_SHARE
    }

    fn share_if_large(&self, time: &CauseTime) -> Option<FindingShare> {
        let ledger = self.inputs.ledger;
        let has_startup = time.entries.iter().any(|entry| entry.cost == Cost::Startup);
        let samples: f64 = time.entries.iter().map(|entry| entry.samples).sum();
        if samples < FEWEST_SAMPLES as f64 / 2.0 || !(self.inputs.has_enough_samples() || has_startup) {
            return None;
        }
        let Some((added, in_all)) = time.added().zip(self.inputs.comparison.added_in_all()) else {
            let share = time.seconds() / (ledger.sampled() + ledger.cost(Cost::Startup));
            let share = if ledger.is_filtered { FindingShare::FilteredPart(share) } else { FindingShare::Run(share) };
            return self.is_large(time.seconds()).then_some(share);
        };
        // Removing a cause gains no more than the run has lost. Slow launches cost nothing while the GPU is the bottleneck.
        let lost = if has_startup { in_all } else { in_all - ledger.cost(Cost::Startup) };
        let matters = self.is_large(added.min(lost)) || added.min(self.lost_by_loop) >= FINDING_SHARE * self.costs;
        if added > 0.0 && added >= FINDING_SHARE * self.costs && matters {
            return Some(FindingShare::AddedTime(added / self.costs));
        }
        let is_large_alone_too = added < MAJORITY * time.seconds() && ledger.share(time.seconds()) >= FINDING_SHARE;
        is_large_alone_too.then_some(FindingShare::AlsoAlone)
    }

    /// Whether this much added time matters. Without a noticeable slowdown the added time is mostly noise, so the run's time is
    /// the measure then.
    pub fn is_large(&self, added: f64) -> bool {
        let DiagnosisInputs { comparison, ledger, .. } = self.inputs;
        let runs_slower = comparison.added(|_| true).is_some_and(|while_running| self.is_noticeable(while_running));
        comparison.added_in_all().is_none_or(|in_all| added >= FINDING_SHARE * in_all)
            && (runs_slower || ledger.share(added) >= FINDING_SHARE)
    }

    /// Whether the debugger added noticeably to the run, with its own start counted beyond an ordinary one.
    pub fn is_noticeably_slower(&self) -> bool {
        let ordinary_start = self.inputs.ledger.cost(Cost::Startup).min(ORDINARY_START);
        self.inputs.comparison.added_in_all().is_some_and(|in_all| self.is_noticeable(in_all - ordinary_start))
    }

    fn is_noticeable(&self, added: f64) -> bool {
        added >= self.inputs.ledger.sampled() * (1.0 - 1.0 / NOTICEABLE_RATIO)
    }
}
