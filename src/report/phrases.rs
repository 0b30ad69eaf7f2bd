//! The phrases about findings, costs and stacks that every format shares.

use super::words;
use crate::analysis::diagnose::{
    CauseId, DebuggersReport, Diagnosis, FindingEventCountAndCost, FindingEventKind, NoFindingsReason,
    RemedyTrialResult, RuledOutCause, RunPartCheckedForCauses, UndecidedAllocatorShare,
};
use crate::analysis::ledger::{Cost, RunLedger, SamplingCost};
use crate::analysis::phases::RunPhase;
use crate::cuda::CudaPath;
use crate::recording::{DebuggerKind, SamplerKind, SamplingObstacle, StackEndReason};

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

/// Such as `about 8,000 breakpoint hits, 245 µs each`.
pub fn events(
    FindingEventCountAndCost { kind, count, is_exact, each, each_alone }: FindingEventCountAndCost,
) -> String {
    let (one, several) = event_names(kind);
    let number = if is_exact { words::count(count) } else { words::rough_count(count) };
    let each = words::short_time(each);
    match each_alone.map(words::short_time) {
        _ if count == 1 => format!("1 {one}"),
        Some(alone) => format!("{number} {several}: {alone} each alone, {each} debugged"),
        None => format!("{number} {several}, {each} each"),
    }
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
pub fn ruled_out_sentences(
    diagnosis: &Diagnosis,
    cause_in_words: fn(&RuledOutCause, &Diagnosis) -> String,
) -> Vec<String> {
    let undecided = diagnosis.undecided_allocator.map(|UndecidedAllocatorShare { seen, without_stacks }| {
        let [seen, unseen] = [seen, without_stacks].map(words::percent);
        format!("The host allocator cannot be judged: it was seen in {seen} of the run, and {unseen} has no stacks.")
    });
    let lead = match diagnosis.ruled_out_scope {
        RunPartCheckedForCauses::WholeRun => "Not the cause:",
        RunPartCheckedForCauses::SampledTime => "Not the cause while sampled:",
        RunPartCheckedForCauses::FilteredPart => "Not the cause in this part:",
    };
    let causes: Vec<_> = diagnosis.ruled_out.iter().map(|cause| cause_in_words(cause, diagnosis)).collect();
    undecided.into_iter().chain((!causes.is_empty()).then(|| format!("{lead} {}.", causes.join(", ")))).collect()
}

/// Only the allocator has its seconds, since it is what users suspect most.
pub fn ruled_out_cause_in_brief(cause: &RuledOutCause, _: &Diagnosis) -> String {
    match cause.id {
        CauseId::AllocatorChurn => format!("{} ({})", cause.name, words::seconds(cause.seconds)),
        _ => cause.name.into(),
    }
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
