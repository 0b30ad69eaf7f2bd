//! Whether a reproducer showed the finding that it was made for.

use crate::analysis::diagnose::CauseId;
use crate::report::words;
use std::fmt;

pub struct ReproducerCheckResult {
    pub(super) wanted: CauseId,
    /// The reproducer's findings, the largest first.
    pub(super) found: Vec<CauseId>,
    pub(super) was_first: bool,
    pub(super) debugger: String,
    pub(super) ratio: Option<f64>,
}

impl fmt::Display for ReproducerCheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { wanted, debugger, .. }, rank) = (self, if self.was_first { "first " } else { "" });
        let slower = self.ratio.map(|ratio| format!(" is {} slower and", words::ratio(ratio))).unwrap_or_default();
        let outcome = format!("under {debugger} the reproducer{slower}");
        match self.found.first() {
            Some(first) if first == wanted => {
                write!(f, "Confirmed: {outcome} shows the same {rank}finding, `{wanted}`.")
            }
            Some(first) if self.found.contains(wanted) => {
                write!(f, "Partly confirmed: {outcome} shows `{wanted}`, but after `{first}`.")
            }
            Some(first) => write!(f, "Not confirmed: {outcome} shows `{first}`, and not `{wanted}`."),
            None => write!(f, "Not confirmed: {outcome} shows no finding."),
        }
    }
}
