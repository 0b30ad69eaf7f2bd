//! Whether a reproducer showed the finding that it was made for.

use crate::analysis::diagnose::{CauseId, FindingEventCountAndCost};
use crate::report::{event_names, words};
use std::fmt;

pub struct ReproducerCheckResult {
    pub(super) wanted: CauseId,
    /// The reproducer's findings, in the order of its summary.
    pub(super) found: Vec<CauseId>,
    pub(super) was_first: bool,
    pub(super) debugger: String,
    /// What one of the reproducer's events took. `None` if it does not show the finding.
    pub(super) seconds_each: Option<f64>,
    pub(super) of_program: Option<FindingEventCountAndCost>,
}

impl fmt::Display for ReproducerCheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { wanted, debugger, .. }, rank) = (self, if self.was_first { "first " } else { "" });
        let outcome = format!("under {debugger} the reproducer");
        match self.found.first() {
            Some(first) if first == wanted => {
                write!(f, "Confirmed: {outcome} shows the same {rank}finding, `{wanted}`.")
            }
            Some(first) if self.found.contains(wanted) => {
                write!(f, "Partly confirmed: {outcome} shows `{wanted}`, but after `{first}`.")
            }
            Some(first) => write!(f, "Not confirmed: {outcome} shows `{first}`, and not `{wanted}`."),
            None => write!(f, "Not confirmed: {outcome} shows no finding."),
        }?;
        let Some((each, own)) = self.seconds_each.zip(self.of_program) else { return Ok(()) };
        let [each, own_each] = [each, own.each].map(words::short_time);
        write!(f, " One {} takes {each} there, and took {own_each} in the program.", event_names(own.kind).0)
    }
}
