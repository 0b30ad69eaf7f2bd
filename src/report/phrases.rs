//! The phrases about findings, costs and stacks that every format shares.

use super::words;
use crate::analysis::diagnose::{
    AddedTimeBreakdown, CauseId, DebuggersReport, Diagnosis, Finding, FindingEventCountAndCost, FindingEventKind,
    FindingPlace, FindingShare, NoFindingsReason, Remedy, RemedyTrialResult, RuledOutCause, RunPartCheckedForCauses,
    UndecidedAllocatorShare,
};
use crate::analysis::ledger::{Cost, RunLedger, SamplingCost};
use crate::analysis::phases::RunPhase;
use crate::analysis::ranked;
use crate::analysis::stacks::UserCodeLocation;
use crate::cuda::{CudaPath, api};
use crate::recording::DebuggerKind;
use crate::recording::{SamplerKind, SamplingObstacle, StackEndReason};

/// A place with a smaller share of its finding is not shown.
const SMALLEST_PLACE: f64 = 0.03;
pub const NO_STACK: &str = "[no stack]";

/// The sentence that is shown if there are no findings.
pub fn without_findings(diagnosis: &Diagnosis) -> Option<&'static str> {
    Some(match diagnosis.why_no_findings? {
        NoFindingsReason::MostlyAtPrompt => {
            "The debugger was at its prompt nearly all the time. Sample while the program runs."
        }
        NoFindingsReason::MostlySuspended => "The program was suspended nearly all the time. Sample while it runs.",
        NoFindingsReason::NoSamples => "No samples: the run ended before dbgprof saw the program at work.",
        NoFindingsReason::TooFewSamples => "Too few samples to tell. Give the program more work, or raise --rate.",
        NoFindingsReason::NoCauseIsLarge => {
            "Nothing stands out: beyond an ordinary start, no known cause holds a tenth of the time."
        }
    })
}

/// A finding's seconds, share and events.
pub fn size(finding: &Finding) -> String {
    let time = match finding.share {
        FindingShare::AddedTime(share) => format!("{} of the added time", words::percent(share)),
        FindingShare::Run(share) => format!("{} of the run", words::percent(share)),
        FindingShare::FilteredPart(share) => format!("{} of this part", words::percent(share)),
        FindingShare::AlsoAlone => "with or without the debugger".into(),
    };
    let events = events(finding).map(|events| format!("; {events}")).unwrap_or_default();
    format!("{}, {time}{events}", words::seconds(shown_seconds(finding)))
}

/// The seconds that go with the finding's share.
pub fn shown_seconds(finding: &Finding) -> f64 {
    finding.added.filter(|_| matches!(finding.share, FindingShare::AddedTime(_))).unwrap_or(finding.seconds)
}

/// The heading of the findings. `None` unless the debugger added time that was measured.
pub fn added_heading(diagnosis: &Diagnosis) -> Option<String> {
    let added = diagnosis.added.as_ref().filter(|added| added.in_all > 0.0)?;
    Some(format!("Where the added {} went", words::seconds(added.in_all)))
}

/// The added time that the findings' shares leave. Together with them it sums to the time in the heading.
pub fn rest_of_added_time(diagnosis: &Diagnosis) -> Option<String> {
    let AddedTimeBreakdown { minor, unexplained, .. } = diagnosis.added.as_ref().filter(|added| added.in_all > 0.0)?;
    let (also_alone, with_shares): (Vec<_>, Vec<_>) =
        diagnosis.findings.iter().partition(|finding| finding.share == FindingShare::AlsoAlone);
    let also_alone = also_alone.into_iter().filter_map(|finding| Some((finding.id, finding.added?)));
    let causes = ranked(minor.iter().map(|cause| (cause.id, cause.added)).chain(also_alone));
    let is_shown = |(_, added): &(CauseId, f64)| words::seconds(added.abs()) != words::seconds(0.0);
    let (costs, mut savings): (Vec<_>, Vec<_>) =
        causes.into_iter().filter(is_shown).partition(|&(_, added)| added > 0.0);
    savings.reverse();
    let lead = match costs.first().zip(with_shares.last()) {
        _ if with_shares.is_empty() => "Causes",
        Some(((_, largest), last_finding)) if Some(*largest) > last_finding.added => "Also",
        _ => "Smaller",
    };
    let lists = [list_of_causes(lead, &costs, 5), list_of_causes("Saved", &savings, 2)].concat();
    Some(format!("{lists}Unexplained: {}.", words::signed_seconds(*unexplained)))
}

/// One sentence and a space, or nothing without causes. Those beyond the limit are summed.
fn list_of_causes(lead: &str, causes: &[(CauseId, f64)], limit: usize) -> String {
    let (named, others) = causes.split_at(if causes.len() <= limit + 1 { causes.len() } else { limit });
    let mut parts: Vec<_> =
        named.iter().map(|&(id, added)| format!("{} {}", id.name(), words::signed_seconds(added))).collect();
    if !others.is_empty() {
        parts.push(format!(
            "{} others {}",
            others.len(),
            words::signed_seconds(others.iter().map(|(_, added)| added).sum())
        ));
    }
    if parts.is_empty() { String::new() } else { format!("{lead}: {}. ", parts.join(", ")) }
}

/// Such as `about 8,000 breakpoint hits, 245 µs each`. `None` if they could not be counted.
pub fn events(finding: &Finding) -> Option<String> {
    let FindingEventCountAndCost { kind, count, is_exact, each, each_alone } = finding.events?;
    let (one, several) = event_names(kind);
    let number = if is_exact { words::count(count) } else { words::rough_count(count) };
    let each = words::short_time(each);
    Some(match each_alone.map(words::short_time) {
        _ if count == 1 => format!("1 {one}"),
        Some(alone) => format!("{number} {several}: {alone} each alone, {each} debugged"),
        None => format!("{number} {several}, {each} each"),
    })
}

/// The singular and the plural.
pub fn event_names(kind: FindingEventKind) -> (&'static str, &'static str) {
    match kind {
        FindingEventKind::BreakpointHit => ("breakpoint hit", "breakpoint hits"),
        FindingEventKind::SteppingCommand => ("stepping command", "stepping commands"),
        FindingEventKind::GpuStop => ("stop of the GPU", "stops of the GPU"),
        FindingEventKind::WatchpointHit => ("watchpoint hit", "watchpoint hits"),
        FindingEventKind::SingleStep => ("single step", "single steps"),
        FindingEventKind::SystemCall => ("system call", "system calls"),
        FindingEventKind::Exception => ("exception", "exceptions"),
        FindingEventKind::Signal => ("signal", "signals"),
        FindingEventKind::Thread => ("thread", "threads"),
        FindingEventKind::LibraryChange => ("load or unload", "loads and unloads"),
        FindingEventKind::JitNotification => ("notification", "notifications"),
        FindingEventKind::FailingCall => ("failing call", "failing calls"),
        FindingEventKind::Launch => ("launch", "launches"),
        FindingEventKind::Copy => ("copy", "copies"),
        FindingEventKind::PageFault => ("page fault", "page faults"),
    }
}

/// Such as `4.0 µs → 80 µs a launch, alone and debugged`. It is about the largest finding that the debugger causes and whose
/// events were counted.
pub fn cost_of_one_event(diagnosis: &Diagnosis) -> Option<String> {
    let mut of_debugger =
        (1..).zip(&diagnosis.findings).filter(|(_, finding)| finding.share != FindingShare::AlsoAlone);
    let (number, events) = of_debugger.find_map(|(number, finding)| Some((number, finding.events?)))?;
    let (name, each) = (event_names(events.kind).0, words::short_time(events.each));
    let article = if name.starts_with('e') { "an" } else { "a" };
    let which = if number == 1 { String::new() } else { format!(" (finding {number})") };
    Some(match events.each_alone.map(words::short_time) {
        Some(alone) => format!("{alone} → {each} {article} {name}, alone and debugged{which}"),
        None => format!("{each} {article} {name}{which}"),
    })
}

/// One line for a finding's place, or for several that read the same.
pub struct FindingPlaceText<'a> {
    pub share: String,
    /// The kernel or the CUDA call. It is `None` where the library call says all that the reader needs.
    pub inner: Option<String>,
    pub library_call: Option<&'a str>,
    pub site: Option<&'a UserCodeLocation<'a>>,
    /// The full names of the kernels, where the line does not show them.
    pub full_kernel_names: Vec<&'a str>,
}

impl FindingPlaceText<'_> {
    /// Such as `cudaStreamSynchronize in thrust::reduce`. It may be empty.
    pub fn what(&self) -> String {
        self.inner.as_deref().into_iter().chain(self.library_call).collect::<Vec<_>>().join(" in ")
    }

    /// It is empty if the stack does not show the place.
    pub fn site(&self) -> String {
        self.site.map(ToString::to_string).unwrap_or_default()
    }
}

pub fn places<'a>(finding: &'a Finding, limit: usize) -> Vec<FindingPlaceText<'a>> {
    let key = |place: &'a FindingPlace| (inner_name(place), place.library_call.as_deref(), place.site.as_ref());
    let merged = ranked(finding.places.iter().map(|place| (key(place), place.seconds)));
    let all = finding.seconds_in_entries();
    let large = merged.into_iter().take(limit).filter(|(_, seconds)| *seconds >= SMALLEST_PLACE * all);
    let lines = large.map(|(shown, seconds)| {
        let kernels =
            finding.places.iter().filter(|place| key(place) == shown).filter_map(|place| place.kernel.as_ref());
        let function = shown.2.map(UserCodeLocation::short_function);
        let is_on_the_line = |name: &str| [shown.0.as_deref(), function.as_deref()].contains(&Some(name));
        let full_kernel_names = kernels.map(|kernel| &*kernel.full).filter(|full| !is_on_the_line(full)).collect();
        let (inner, library_call, site) = shown;
        let share = format!("{:.0}%", 100.0 * seconds / all);
        FindingPlaceText { share, inner, library_call, site, full_kernel_names }
    });
    lines.collect()
}

/// A launch call is never shown where a reader expects the name of a kernel.
fn inner_name(place: &FindingPlace) -> Option<String> {
    let is_in_library = place.library_call.is_some();
    match (&place.kernel, &place.call) {
        (Some(kernel), _) if place.site.as_ref().is_some_and(|site| site.function == kernel.full) => None,
        (Some(kernel), _) => (!(kernel.is_librarys && is_in_library)).then(|| kernel.short.clone()),
        (None, Some(call)) if api::path_of(call) == Some(CudaPath::Launch) => {
            (!is_in_library).then(|| format!("via {call}"))
        }
        (None, call) => call.clone(),
    }
}

pub fn remedy(remedy: &Remedy) -> String {
    let result = remedy.trial.map(|trial| format!(" — measured: {}", trial_result(trial, remedy.measured_phase)));
    format!("{}{}", remedy.action, result.unwrap_or_default())
}

pub fn trial_result(trial: RemedyTrialResult, phase: Option<RunPhase>) -> String {
    let result = match trial {
        RemedyTrialResult::Faster(speedup) => format!("{} faster", words::ratio(speedup)),
        RemedyTrialResult::AtLeastFaster(speedup) => {
            format!("at least {} faster, and then too short to sample", words::ratio(speedup))
        }
        RemedyTrialResult::Slower(speedup) => {
            format!("no effect for the better: {} slower", words::ratio(1.0 / speedup))
        }
        RemedyTrialResult::NoEffect(_) => "no effect".into(),
        RemedyTrialResult::NotComparable => "not comparable, since the run with it ended differently".into(),
    };
    result
        + match phase {
            Some(RunPhase::Start) => " in the start",
            Some(RunPhase::Steady) => " in the loop",
            None => "",
        }
}

/// The sentences that follow the findings, about what was ruled out and what could not be.
pub fn ruled_out_sentences(diagnosis: &Diagnosis) -> impl Iterator<Item = String> {
    let undecided = diagnosis.undecided_allocator.map(|UndecidedAllocatorShare { seen, without_stacks }| {
        let [seen, unseen] = [seen, without_stacks].map(words::percent);
        format!("The host allocator cannot be judged: it was seen in {seen} of the run, and {unseen} has no stacks.")
    });
    let lead = match diagnosis.ruled_out_scope {
        RunPartCheckedForCauses::WholeRun => "Ruled out:",
        RunPartCheckedForCauses::SampledTime => "Ruled out while sampled:",
        RunPartCheckedForCauses::FilteredPart => "Ruled out in this part:",
    };
    let causes: Vec<_> = diagnosis.ruled_out.iter().map(|cause| ruled_out_cause(cause, diagnosis)).collect();
    undecided.into_iter().chain((!causes.is_empty()).then(|| format!("{lead} {}.", causes.join(", "))))
}

/// Beside a run alone, a share would be read as one of the added time, so only seconds are given then.
pub fn ruled_out_cause(
    &RuledOutCause { id, name, seconds, share, report }: &RuledOutCause,
    diagnosis: &Diagnosis,
) -> String {
    let share = words::percent(share);
    let bound = if report == DebuggersReport::NotKnownToBeSet { "at most " } else { "" };
    match id {
        CauseId::AllocatorChurn if diagnosis.added.is_some() => format!("{name} (minor: {})", words::seconds(seconds)),
        CauseId::AllocatorChurn => format!("{name} (minor: {}, {share} of the run)", words::seconds(seconds)),
        _ if seconds == 0.0 && report == DebuggersReport::Occurred => {
            format!("{name} (reported, but in no sampled stop)")
        }
        _ if seconds == 0.0 => format!("{name} (none seen)"),
        _ if diagnosis.added.is_some() => format!("{name} ({bound}{} in all)", words::seconds(seconds)),
        _ => format!("{name} ({bound}{share})"),
    }
}

/// The last line of a report: how much was sampled, and what that cost.
pub fn counts(ledger: &RunLedger) -> String {
    let stacks = ledger.stack_counts;
    // Rounded down, so that 100% means all.
    let complete = (stacks.complete * 1000).checked_div(stacks.taken);
    let lost = ledger.run.end.as_ref().map(|end| end.lost_samples).filter(|&lost| lost > 0);
    let has_fallen_back = ledger.run.obstacles.contains(&SamplingObstacle::OutOfRings);
    // What perf_event's interrupts take cannot be seen from outside.
    let cost = match SamplingCost::of(ledger).share() {
        Some(0.0) if ledger.run.start.sampler == SamplerKind::Perf && !has_fallen_back => ", no thread stopped".into(),
        Some(share) => format!(", sampling cost {}", words::percent(share)),
        None => String::new(),
    };
    format!(
        "{} samples, {} stacks ({}{} missed{}){cost}.",
        words::count(ledger.run.ticks.len() as u64),
        words::count(stacks.taken),
        complete.map(|permille| format!("{}% complete, ", permille as f64 / 10.0)).unwrap_or_default(),
        words::count(stacks.missed),
        lost.map(|lost| format!(", {} lost", words::count(lost))).unwrap_or_default(),
    )
}

/// The label that is shown in place of the frames that are missing at the root of a stack.
pub fn cut_mark(end: StackEndReason) -> Option<&'static str> {
    Some(match end {
        StackEndReason::Complete => return None,
        StackEndReason::DepthLimit => "[cut: depth limit]",
        StackEndReason::NoUnwindInfo => "[cut: no unwind info]",
        StackEndReason::MissingRegister => "[cut: missing register]",
        StackEndReason::UnreadableMemory => "[cut: unreadable memory]",
        StackEndReason::BadFrame => "[cut: bad frame]",
    })
}

pub fn row_label(path: CudaPath, cost: Cost, debugger: Option<DebuggerKind>) -> String {
    let label = cost_label_under(cost, debugger);
    let path = match path {
        _ if cost == Cost::Observer => return label.into(),
        CudaPath::None => return label.into(),
        CudaPath::Launch => "kernel launches",
        CudaPath::Copy => "copies",
        CudaPath::Memory => "device allocations",
        CudaPath::Sync => "waiting for the GPU",
        CudaPath::Setup => "CUDA set-up",
        CudaPath::Other => "other CUDA calls",
    };
    format!("{path}, {label}")
}

pub fn cost_label_under(cost: Cost, debugger: Option<DebuggerKind>) -> &'static str {
    match (cost, debugger) {
        (Cost::Backend, Some(DebuggerKind::Sanitizer)) => "sanitizer's libraries",
        _ => cost_label(cost),
    }
}

pub fn cost_label(cost: Cost) -> &'static str {
    match cost {
        Cost::Unsampled => "not sampled",
        Cost::Suspended => "suspended",
        Cost::Prompt => "at the debugger's prompt",
        Cost::Startup => "debugger start and exit",
        Cost::Observer => "held by dbgprof",
        Cost::Command => "debugger commands",
        Cost::Stopped => "held by the debugger",
        Cost::Queued => "waiting for a CPU",
        Cost::Allocator => "host allocator",
        Cost::Backend => "debugger backend",
        Cost::Blocked => "blocked",
        Cost::Driver => "driver",
        Cost::Own => "own code and libraries",
        Cost::Unknown => "running, no stack",
    }
}
