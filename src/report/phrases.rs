//! What every format says in the same words.

use super::View;
use crate::analysis::compare::{Comparison, StartupTime};
use crate::analysis::diagnose::{Finding, FindingPlace, Remedy, words};
use crate::analysis::ledger::{Cost, RunLedger};
use crate::cuda::CudaPath;
use crate::recording::{SamplerKind, StackEnd};

/// A place with less of its finding is left out.
const SMALLEST_PLACE: f64 = 0.03;
pub const NO_STACK: &str = "[no stack]";

/// Stands where the findings would.
pub fn without_findings(view: &View) -> Option<&'static str> {
    let subject = view.comparison().subject;
    let is_all = |cost| subject.cost(cost) > 0.9 * subject.seconds(|_| true);
    view.diagnosis.findings.is_empty().then_some(match view.diagnosis.has_enough_samples {
        false if is_all(Cost::Prompt) => {
            "The debugger was at its prompt nearly all the time. Sample while the program runs."
        }
        false if is_all(Cost::Suspended) => "The program was suspended nearly all the time. Sample while it runs.",
        _ if subject.samples == 0 => "No samples: the run ended before dbgprof saw the program at work.",
        false => "Too few samples to tell. Give the program more work, or raise --rate.",
        true => "Nothing stands out: no cause that dbgprof knows holds a tenth of the run.",
    })
}

/// How large a finding is.
pub fn size(finding: &Finding, comparison: Comparison) -> String {
    format!("{}, {}, {}", words::seconds(finding.seconds), share(finding, comparison), finding.frequency)
}

/// Of the slowdown, for a cause that the debugger brought. Otherwise of the run.
fn share(finding: &Finding, comparison: Comparison) -> String {
    let subject = comparison.subject;
    if finding.start == StartupTime::Counted {
        let share = finding.seconds / (subject.active() + subject.cost(Cost::Startup));
        return format!("{} of the run with its start", words::percent(share));
    }
    match (finding.added, comparison.added(|_| true)) {
        _ if comparison.is_of_parts() => format!("{} of this part", words::percent(subject.share(finding.seconds))),
        (Some(own), Some(all)) if own > finding.seconds / 2.0 && all > 0.8 * own && all > 0.15 * subject.active() => {
            format!("{} of the slowdown", words::percent((own / all).min(1.0)))
        }
        _ => format!("{} of the run", words::percent(subject.share(finding.seconds))),
    }
}

pub struct PlaceLine<'a> {
    pub share: String,
    /// The operator, the kernel or the call. It may be empty, and so may the site.
    pub what: &'a str,
    pub site: &'a str,
}

pub fn places(finding: &Finding, limit: usize) -> Vec<PlaceLine<'_>> {
    let is_large = |place: &&FindingPlace| place.seconds >= SMALLEST_PLACE * finding.seconds;
    let places = finding.places.iter().take(limit).filter(is_large).map(|place| PlaceLine {
        share: format!("{:.0}%", 100.0 * place.seconds / finding.seconds),
        what: [&place.operator, &place.kernel, &place.call].into_iter().find_map(Option::as_deref).unwrap_or_default(),
        site: place.site.as_deref().unwrap_or_default(),
    });
    places.collect()
}

pub fn remedy(remedy: &Remedy) -> String {
    let result = remedy.result.as_ref().map(|result| format!(" — measured: {result}"));
    format!("{}{}", remedy.action, result.unwrap_or_default())
}

/// The sentences that follow the findings.
pub fn suspects(view: &View) -> impl Iterator<Item = String> {
    let (subject, diagnosis) = (view.comparison().subject, &view.diagnosis);
    let lead = match subject.watched() < 0.95 * subject.active() {
        _ if view.comparison().is_of_parts() => "Ruled out in this part:",
        true => "Ruled out while sampled:",
        false => "Ruled out:",
    };
    let suspects: Vec<_> = diagnosis.ruled_out.iter().map(|suspect| &*suspect.summary).collect();
    let ruled_out = (!suspects.is_empty()).then(|| format!("{lead} {}.", suspects.join(", ")));
    diagnosis.allocator_doubt.clone().into_iter().chain(ruled_out)
}

pub fn counts(profile: &RunLedger) -> String {
    let stacks = profile.stacks;
    // Rounded down, so that 100% means all.
    let complete = (stacks.complete * 1000).checked_div(stacks.taken);
    let lost = profile.run.end.as_ref().map(|end| end.lost_samples).filter(|&lost| lost > 0);
    // What perf_event's interrupts take cannot be seen from outside.
    let cost = match profile.overhead() {
        0.0 if profile.run.start.sampler == SamplerKind::Perf => "no thread stopped".into(),
        overhead => format!("sampling cost {}", words::percent(overhead)),
    };
    format!(
        "{} samples, {} stacks ({}{} missed{}), {cost}.",
        words::count(profile.run.ticks.len() as u64),
        words::count(stacks.taken),
        complete.map(|permille| format!("{}% complete, ", permille as f64 / 10.0)).unwrap_or_default(),
        words::count(stacks.missed),
        lost.map(|lost| format!(", {} lost", words::count(lost))).unwrap_or_default(),
    )
}

/// Stands in for the frames that are missing at the root of a stack.
pub fn cut_mark(end: StackEnd) -> Option<&'static str> {
    Some(match end {
        StackEnd::Complete => return None,
        StackEnd::DepthLimit => "[cut: depth limit]",
        StackEnd::NoUnwindInfo => "[cut: no unwind info]",
        StackEnd::MissingRegister => "[cut: missing register]",
        StackEnd::UnreadableMemory => "[cut: unreadable memory]",
        StackEnd::BadFrame => "[cut: bad frame]",
    })
}

pub fn row_label(path: CudaPath, cost: Cost) -> String {
    let path = match path {
        _ if cost == Cost::Observer => return cost_label(cost).into(),
        CudaPath::None => return cost_label(cost).into(),
        CudaPath::Launch => "kernel launches",
        CudaPath::Copy => "copies",
        CudaPath::Memory => "device allocations",
        CudaPath::Sync => "waiting for the GPU",
        CudaPath::Setup => "CUDA set-up",
        CudaPath::Other => "other CUDA calls",
    };
    format!("{path}, {}", cost_label(cost))
}

pub fn cost_label(cost: Cost) -> &'static str {
    match cost {
        Cost::Unsampled => "not sampled",
        Cost::Suspended => "suspended",
        Cost::Prompt => "at the debugger's prompt",
        Cost::Startup => "debugger start and exit",
        Cost::Observer => "held by dbgprof",
        Cost::Stopped => "held by the debugger",
        Cost::Queued => "waiting for a CPU",
        Cost::Allocator => "host allocator",
        Cost::Backend => "debugger backend",
        Cost::Blocked => "blocked",
        Cost::Driver => "driver",
        Cost::Own => "own code",
        Cost::Unknown => "running, no stack",
    }
}
