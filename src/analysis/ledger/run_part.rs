//! Divides a run's time between its loop and the rest.

use std::ops::Range;

/// The summary lists the parts in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunPart {
    /// The steady phase.
    Loop,
    /// All before and after the steady phase, with the debugger's own start and exit.
    StartAndEnd,
    /// All of a run that is not divided.
    Whole,
}

/// The seconds of `span` in each part that has some. Without a loop there is only [`RunPart::Whole`].
pub(super) fn divide(
    span: &Range<f64>,
    loop_span: Option<&Range<f64>>,
) -> impl Iterator<Item = (RunPart, f64)> + use<> {
    let length = span.end - span.start;
    let (in_loop, rest) = match loop_span {
        Some(looping) => ((span.end.min(looping.end) - span.start.max(looping.start)).max(0.0), RunPart::StartAndEnd),
        None => (0.0, RunPart::Whole),
    };
    [(RunPart::Loop, in_loop), (rest, length - in_loop)].into_iter().filter(|&(_, seconds)| seconds > 0.0)
}
