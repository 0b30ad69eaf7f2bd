//! Makes the causes sum to the time that the debugger added.

use super::finding::{CauseId, Finding, FindingShare, MinorCause};
use crate::analysis::ledger::Cost;
use crate::analysis::thresholds::FINDING_SHARE;

/// The seconds that the debugger added. The findings' added seconds, the minor causes and the rest sum to `in_all`.
pub struct AddedTimeBreakdown {
    pub in_all: f64,
    /// The largest first.
    pub minor: Vec<MinorCause>,
    /// It is below zero only if the program itself was faster under the debugger.
    pub unexplained: f64,
}

impl AddedTimeBreakdown {
    /// A program that is held also waits less afterwards, because the GPU or its children have worked meanwhile. That
    /// saving belongs to no one cause, so it is taken off all of them in proportion. The debugger's start keeps its time.
    pub(super) fn balance(in_all: f64, findings: &mut Vec<Finding>, mut minor: Vec<MinorCause>) -> Self {
        let in_start = |finding: &Finding, added: f64| {
            finding
                .entries
                .iter()
                .filter(|entry| entry.cost == Cost::Startup)
                .map(|entry| entry.seconds)
                .sum::<f64>()
                .min(added)
        };
        // Each cause's seconds in the debugger's start, and all its added seconds.
        let parts: Vec<(f64, &mut f64)> = (findings.iter_mut())
            .filter_map(|finding| Some((in_start(finding, finding.added?), finding.added.as_mut()?)))
            .chain(
                minor
                    .iter_mut()
                    .map(|MinorCause { id, added }| (if *id == CauseId::DEBUGGER_START { *added } else { 0.0 }, added)),
            )
            .collect();
        let (start, running) =
            parts.iter().fold((0.0, 0.0), |sums, (start, added)| (sums.0 + start, sums.1 + **added - start));
        let scale = if running > 0.0 { ((in_all - start) / running).clamp(0.0, 1.0) } else { 1.0 };
        parts.into_iter().for_each(|(start, added)| *added = start + (*added - start) * scale);

        findings.retain_mut(|finding| match (&mut finding.share, finding.added) {
            (FindingShare::AddedTime(share), Some(added)) => {
                *share = added / in_all;
                minor.extend((*share < FINDING_SHARE).then_some(MinorCause { id: finding.id, added }));
                *share >= FINDING_SHARE
            }
            _ => true,
        });
        minor.retain(|cause| cause.added > 0.0);
        minor.sort_by(|a, b| b.added.total_cmp(&a.added));
        let unexplained = if scale > 0.0 && scale < 1.0 { 0.0 } else { in_all - start - running * scale };
        Self { in_all, minor, unexplained }
    }
}
