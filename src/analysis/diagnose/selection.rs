//! Decides how each cause is shown: as a finding, in the list of smaller causes, as ruled out, or not at all. No figure changes
//! here.

use super::accounting::Accounts;
use super::added_time::AddedByPart;
use super::cause::{FindingParts, FindingRule, Suspicion};
use super::cause_time::CauseTime;
use super::causes::CauseId;
use super::finding::FindingShare;
use super::inputs::DiagnosisInputs;
use crate::analysis::ledger::{Cost, RunPart};
use crate::analysis::thresholds::{
    FEWEST_SAMPLES, FINDING_SHARE, MAJORITY, NOTICEABLE_RATIO, ORDINARY_START, SMALLEST_LISTED_SUSPECT,
    SMALLEST_MINOR_CAUSE,
};

pub(super) enum Shown {
    AsFinding(&'static FindingParts, FindingShare),
    /// The doubtful time is left unexplained.
    AsMinor {
        certain: AddedByPart,
        doubtful: AddedByPart,
    },
    AsRuledOut(Suspicion),
    Not,
}

pub(super) struct Selection<'a> {
    inputs: &'a DiagnosisInputs<'a>,
    /// The sum of all added times that are above zero. What the debugger saves is not taken off.
    costs: AddedByPart,
    /// The added time that no cause has claimed.
    unexplained: AddedByPart,
    /// What the loop takes longer, if that is noticeable. A later wait can make up for it in the whole run.
    lost_by_loop: f64,
}

impl<'a> Selection<'a> {
    pub fn new(inputs: &'a DiagnosisInputs<'a>, accounts: &Accounts) -> Self {
        let mut costs = accounts.unclaimed.costs();
        for (_, time) in &accounts.causes {
            costs += &time.added_by_part.costs();
        }
        let added_to_loop = accounts.added.in_part(RunPart::Loop);
        let loop_seconds = inputs.ledger.seconds(|entry| entry.part == RunPart::Loop);
        let lost_by_loop = if is_noticeable(added_to_loop, loop_seconds) { added_to_loop } else { 0.0 };
        Self { inputs, costs, unexplained: accounts.unclaimed.costs(), lost_by_loop }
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
        let suspicion = cause.suspicion.and_then(|suspicion| suspicion(time));
        // A cause that seems to take less time may only have gone unseen.
        let hidden = suspicion.as_ref().map(|it| it.hidden).filter(|&hidden| self.is_large(hidden)).unwrap_or(0.0);
        let is_doubtful =
            |&(part, added): &(RunPart, f64)| (-hidden.max(self.much_unexplained_in(part))..0.0).contains(&added);
        let (doubtful, certain): (AddedByPart, AddedByPart) = time.added_by_part.iter().partition(is_doubtful);
        let is_listable =
            |(_, added): &(RunPart, f64)| self.inputs.has_run_alone() && added.abs() >= SMALLEST_MINOR_CAUSE;
        let listable: Vec<_> = certain.iter().filter(is_listable).collect();
        let is_negligible =
            listable.iter().all(|&(part, added)| added.abs() < SMALLEST_LISTED_SUSPECT * self.costs.in_part(part));
        match suspicion.filter(|suspicion| is_negligible && self.rules_out(suspicion)) {
            Some(suspicion) => Shown::AsRuledOut(suspicion),
            None if listable.is_empty() => Shown::Not,
            None => Shown::AsMinor { certain, doubtful },
        }
    }

    /// Zero unless it is as large as a finding.
    fn much_unexplained_in(&self, part: RunPart) -> f64 {
        let unexplained = self.unexplained.in_part(part);
        if unexplained >= FINDING_SHARE * self.costs.in_part(part) { unexplained } else { 0.0 }
    }

    /// A long start of the debugger can dwarf a cause that still holds much of the program's own time.
    fn rules_out(&self, suspicion: &Suspicion) -> bool {
        let at_most = suspicion.seen + suspicion.hidden;
        self.inputs.has_enough_samples() && !self.is_large(at_most) && self.inputs.ledger.share(at_most) < FINDING_SHARE
    }

    fn share_if_large(&self, time: &CauseTime) -> Option<FindingShare> {
        let ledger = self.inputs.ledger;
        let has_startup = time.entries.iter().any(|entry| entry.cost == Cost::Startup);
        if !has_enough_samples(time, |_| true) || !(self.inputs.has_enough_samples() || has_startup) {
            return None;
        }
        let Some((added, in_all)) = time.added().zip(self.inputs.comparison.added_in_all()) else {
            let share = time.seconds() / (ledger.sampled() + ledger.cost(Cost::Startup));
            let share = if ledger.is_filtered { FindingShare::FilteredPart(share) } else { FindingShare::Run(share) };
            return self.is_large(time.seconds()).then_some(share);
        };
        // Removing a cause gains no more than the run has lost. Slow launches cost nothing while the GPU is the bottleneck.
        let lost = if has_startup { in_all } else { in_all - ledger.cost(Cost::Startup) };
        let matters_in_run = self.is_large(added.min(lost));
        let stands_out = |&(part, added): &(RunPart, f64)| {
            let smallest = FINDING_SHARE * self.costs.in_part(part);
            let matters = match part {
                RunPart::Loop => self.lost_by_loop >= smallest && has_enough_samples(time, |other| other == part),
                // A long loop must not hide a start that keeps its user waiting.
                RunPart::StartAndEnd => matters_in_run || added >= ORDINARY_START,
                RunPart::Whole => matters_in_run,
            };
            added > 0.0 && added >= smallest && matters
        };
        if let Some((part, added)) = time.added_by_part.iter().filter(stands_out).max_by(|a, b| a.1.total_cmp(&b.1)) {
            return Some(FindingShare::AddedTime { part, added, share: added / self.costs.in_part(part) });
        }
        let is_large_alone_too = added < MAJORITY * time.seconds() && ledger.share(time.seconds()) >= FINDING_SHARE;
        is_large_alone_too.then_some(FindingShare::AlsoAlone)
    }

    /// Whether this much added time matters. Without a noticeable slowdown the added time is mostly noise, so the run's time is
    /// the measure then.
    pub fn is_large(&self, added: f64) -> bool {
        let DiagnosisInputs { comparison, ledger, .. } = self.inputs;
        let runs_slower =
            comparison.added(|_| true).is_some_and(|while_running| is_noticeable(while_running, ledger.sampled()));
        comparison.added_in_all().is_none_or(|in_all| added >= FINDING_SHARE * in_all)
            && (runs_slower || ledger.share(added) >= FINDING_SHARE)
    }

    /// Whether the debugger added noticeably to the run, with its own start counted beyond an ordinary one.
    pub fn is_noticeably_slower(&self) -> bool {
        let ordinary_start = self.inputs.ledger.cost(Cost::Startup).min(ORDINARY_START);
        let added = self.inputs.comparison.added_in_all();
        added.is_some_and(|in_all| is_noticeable(in_all - ordinary_start, self.inputs.ledger.sampled()))
    }
}

/// `debugged` is the time of which `added` is a part.
pub(super) fn is_noticeable(added: f64, debugged: f64) -> bool {
    added >= debugged * (1.0 - 1.0 / NOTICEABLE_RATIO)
}

fn has_enough_samples(time: &CauseTime, counts: impl Fn(RunPart) -> bool) -> bool {
    let samples: f64 = time.entries.iter().filter(|entry| counts(entry.part)).map(|entry| entry.samples).sum();
    samples >= FEWEST_SAMPLES as f64 / 2.0
}
