//! Facts that are not findings, but that a reader needs in order to trust the rest. `report/notes.rs` words them.

use super::compare::{ComparedRuns, UnlikeWork};
use super::diagnose::{CauseId, Finding};
use super::gpu::{GpuSharing, GpuWork};
use super::ledger::{Cost, LedgerEntry, RunLedger};
use super::rebuilt::rebuilt_file;
use super::stacks::ClassifiedStacks;
use super::thresholds::{
    BRIEF_SHARE_OF_RUN, CACHED_PTX_FRACTION, ORDINARY_PAGE_FAULTS, PTX_SHARE_OF_RUN_ALONE, SHORTEST_MENTIONED_GAP,
    SMALLEST_MENTIONED_SHARE,
};
use super::warm_up::SlowWarmUp;
use crate::cuda::driver::has_stand_in;
use crate::debugger::gdb_commands::is_overridden;
use crate::debugger::sanitizer::SanitizerSetup;
use crate::recording::{
    BreakpointNumber, EarlyEndReason, FileDamage, GpuTraceGap, ObservedBreakpoint, ObservedBreakpointKind,
    PerfRestriction, ProcessRole, Processor, ProgramExit, Recording, RefusedCommand, Run, RunId, SamplerKind,
    SamplingObstacle, SignalNumber, StopHazard, SystemRestriction,
};

/// Times are in seconds.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    RefusedCommand(RefusedCommand),
    /// dbgprof undid this `--ex`.
    OverriddenCommand(String),
    /// The debugger never found the places of these breakpoints.
    PendingBreakpoints(Vec<ObservedBreakpoint>),
    InvalidConditions(Vec<BreakpointNumber>),
    /// A run ended otherwise than by exiting with status 0.
    Ending {
        run: RunId,
        after: f64,
        how: UnusualRunEnd,
    },
    /// The run alone and the debugged run did different work.
    UnlikeRuns(UnlikeWork),
    Damaged(FileDamage),
    /// This many records were skipped, because a later release added their kinds.
    UnknownRecords(u64),
    StandInDriver,
    HeldThroughout,
    /// For this share of the run the program gave no stacks.
    NoRunningStacks {
        share: f64,
        reason: NoRunningStacksReason,
    },
    /// The system keeps dbgprof from taking stacks.
    Restricted(SystemRestriction),
    /// This file of the program was changed between the compared runs.
    Rebuilt(String),
    /// The frames of this version of Python cannot be read, so the stacks are native only.
    UnknownPython(String),
    /// Some repeats ended with another status than the first run.
    UnlikeRepeats,
    TooManyThreads,
    /// The program had this many page faults, whose time cannot be told from its own on Arm.
    UntimedPageFaults(u64),
    Sampler(PerfCoverageGapReason),
    /// dbgprof itself did not run for this long.
    Unsampled(f64),
    /// After this time fewer ticks were recorded, at the least this many a second.
    LowerRate {
        after: f64,
        lowest_rate: f64,
    },
    /// A run was cut short, and the run alone is scaled by units of progress.
    ScaledByProgress,
    /// A run was cut short, and too few lines matched this pattern of `--progress`.
    TooLittleProgress(String),
    /// A run was cut short, and `--progress` was not given.
    NoProgressPattern,
    /// The first of the repeated runs of each of these kinds was slow, and is left out.
    ColdFirstRun {
        alone: bool,
        debugged: bool,
    },
    /// The run alone spent this long compiling PTX, which the debugged run found cached.
    PtxCompiledAlone(f64),
    SlowWarmUp(SlowWarmUp),
    GpuTrace(GpuTraceGap),
    RecordsWithoutTimes(u64),
    /// Up to CUDA 12.2, compute-sanitizer checks only the process that it starts.
    UncheckedChildren,
    GpuSharing(GpuSharing),
    /// These files have kernels that were built with `-G`, whose cost is on the GPU and not seen from the host.
    DeviceDebugBuild(Vec<String>),
    /// The findings are only about what the filter with this caption selects.
    Filtered(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum UnusualRunEnd {
    /// The program that dbgprof had attached to ended while it was sampled.
    WhileAttached,
    CutShort(EarlyEndReason),
    ExitCode(u8),
    Signal(SignalNumber),
    /// The debugger ended without telling how the program did.
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoRunningStacksReason {
    OtherUser,
    Yama,
    PassiveSampler,
    PtraceDenied,
    ForeignTracer,
    /// Only perf_event can read a running thread that has a tracer.
    NoBorrowOnArm,
    SignalInUse,
    StopHazard(StopHazard),
}

/// Why perf_event did not sample everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerfCoverageGapReason {
    /// Some threads were sampled by ptrace, since perf_event ran out of memory or descriptors.
    OutOfRings,
    /// Some threads were sampled by ptrace, since their stacks are deeper than perf_event copies.
    DeepStacks,
    /// perf_event was used although it may not see the kernel.
    PerfWithoutKernel,
    /// All threads were sampled by ptrace.
    PerfNotUsed(PerfRestriction),
}

impl Note {
    /// Whether it matters in a report that shows only where the threads are.
    pub(super) fn bears_on_stacks(&self) -> bool {
        use Note::*;
        matches!(
            self,
            Damaged(_) | UnknownRecords(_) | StandInDriver | Restricted(_) | UnknownPython(_) | TooManyThreads
        )
    }

    /// Whether a finding says the same, and gives its seconds.
    pub(super) fn is_told_by(&self, findings: &[Finding]) -> bool {
        let cause = match self {
            Self::DeviceDebugBuild(_) => CauseId::DeviceDebugBuild,
            Self::GpuSharing(GpuSharing { display_gpu: None, .. }) => CauseId::GpuSharing,
            _ => return false,
        };
        findings.iter().any(|finding| finding.id == cause)
    }
}

/// The notes on whole runs, in the order in which a report gives them.
pub(super) fn notes(
    stacks: &ClassifiedStacks,
    comparison: ComparedRuns,
    warm_up: Option<&RunLedger>,
    gpu: Option<GpuWork>,
) -> Vec<Note> {
    let recording = stacks.recording;
    let ComparedRuns { subject, native, .. } = comparison;
    let has_odd_endings = [true, false].iter().any(|&is_debugged| comparison.series(is_debugged).has_odd_endings);
    let notes = [
        pending_breakpoints(subject),
        invalid_conditions(subject),
        native.and_then(ending),
        ending(subject),
        comparison.unlike_work().map(Note::UnlikeRuns),
        rebuilt_file(recording, comparison).map(Note::Rebuilt),
        recording.damage.map(Note::Damaged),
        (recording.unknown_records > 0).then_some(Note::UnknownRecords(recording.unknown_records)),
        has_stand_in(recording).then_some(Note::StandInDriver),
        subject.was_held_throughout().then_some(Note::HeldThroughout),
        restriction(subject).map(Note::Restricted).or_else(|| missing_stacks(subject)),
        subject
            .run
            .python
            .values()
            .find(|python| !python.has_frames)
            .map(|python| Note::UnknownPython(python.version.clone())),
        has_odd_endings.then_some(Note::UnlikeRepeats),
        subject.run.obstacles.contains(&SamplingObstacle::TooManyThreads).then_some(Note::TooManyThreads),
        (subject.run.start.processor == Processor::Arm64 && subject.growth.page_faults >= ORDINARY_PAGE_FAULTS)
            .then_some(Note::UntimedPageFaults(subject.growth.page_faults)),
        sampler_limitation(subject).map(Note::Sampler),
        sampling_gap(subject),
        lower_rate(subject.run),
        progress(comparison),
        cold_first_run(comparison).or_else(|| ptx_compiled_alone(comparison, stacks)),
        warm_up.zip(native).and_then(|(warm_up, next)| SlowWarmUp::of(warm_up, next, stacks)).map(Note::SlowWarmUp),
        gpu.and_then(|gpu| gpu.trace.gap.clone()).filter(|gap| is_news(gap, recording)).map(Note::GpuTrace),
        gpu.map(|gpu| gpu.trace.records_without_times()).filter(|&count| count > 0).map(Note::RecordsWithoutTimes),
        unchecked_children(subject),
        GpuSharing::of(subject.run).map(Note::GpuSharing),
        device_debug_build(recording),
    ];
    let refusals = subject.run.session.refused_commands.iter().cloned().map(Note::RefusedCommand);
    let users_commands = subject.run.start.under.iter().flat_map(|under| &under.commands);
    let overridden = users_commands.filter(|command| is_overridden(command)).cloned().map(Note::OverriddenCommand);
    refusals.chain(overridden).chain(notes.into_iter().flatten()).collect()
}

fn invalid_conditions(ledger: &RunLedger) -> Option<Note> {
    let invalid = ledger.debugger_facts.listed.iter().flatten().filter(|entry| entry.has_invalid_condition);
    let numbers: Vec<_> = invalid.map(|entry| entry.number).collect();
    (!numbers.is_empty()).then_some(Note::InvalidConditions(numbers))
}

/// In a run that was cut short, the breakpoint's library may have been yet to come. A breakpoint at an address needs no name.
fn pending_breakpoints(ledger: &RunLedger) -> Option<Note> {
    let is_pending = |entry: &&ObservedBreakpoint| {
        let is_by_name = entry.target.as_ref().is_some_and(|target| !target.starts_with('*'));
        entry.kind == ObservedBreakpointKind::Breakpoint
            && is_by_name
            && entry.places.is_empty()
            && entry.hits == 0
            && entry.enabled_until.is_none()
    };
    let is_listed_as_pending = ledger.debugger_facts.listed.iter().flatten().any(|entry| entry.is_pending);
    let pending: Vec<_> =
        ledger.debugger_facts.observed_breakpoints(ledger.run)?.values().filter(is_pending).cloned().collect();
    (!pending.is_empty() && is_listed_as_pending && !ledger.run.is_cut()).then_some(Note::PendingBreakpoints(pending))
}

fn lower_rate(run: &Run) -> Option<Note> {
    let (after, whole) = (run.interval_changes.first()?.after.seconds(), 0.0..run.wall().seconds());
    let is_lasting = run.longest_lasting_interval(&whole, BRIEF_SHARE_OF_RUN) > run.start.interval;
    is_lasting.then(|| Note::LowerRate { after, lowest_rate: run.longest_interval(&whole).seconds().recip() })
}

fn ending(ledger: &RunLedger) -> Option<Note> {
    let (end, is_attached) = (ledger.run.end.as_ref()?, ledger.run.start.attached_to.is_some());
    let how = match (&end.cut, end.exit) {
        (Some(_), _) if is_attached => return None,
        (None, _) if is_attached => UnusualRunEnd::WhileAttached,
        (Some(reason), _) => UnusualRunEnd::CutShort(reason.clone()),
        (None, Some(ProgramExit::Code(0))) => return None,
        (None, Some(ProgramExit::Code(code))) => UnusualRunEnd::ExitCode(code),
        (None, Some(ProgramExit::Signal(signal))) => UnusualRunEnd::Signal(signal),
        (None, None) => UnusualRunEnd::Abandoned,
    };
    Some(Note::Ending { run: ledger.id, after: end.at.seconds(), how })
}

/// Yama's scope 2 does not hinder a dbgprof that has the capability.
fn restriction(ledger: &RunLedger) -> Option<SystemRestriction> {
    let is_refused = ledger.run.obstacles.iter().any(|obstacle| obstacle.forbids_all_stacks());
    let hinders = |restriction: &SystemRestriction| is_refused || *restriction != SystemRestriction::YamaAdminOnly;
    ledger.run.start.restrictions.iter().copied().find(hinders)
}

fn missing_stacks(ledger: &RunLedger) -> Option<Note> {
    let obstacle = ledger.run.obstacles.first();
    let has_leak_checker = ledger.run.stop_hazards.contains(&StopHazard::LeakChecker);
    let reason = match obstacle {
        Some(SamplingObstacle::OtherUser) => NoRunningStacksReason::OtherUser,
        Some(SamplingObstacle::Yama) => NoRunningStacksReason::Yama,
        _ if ledger.run.start.sampler == SamplerKind::Passive => NoRunningStacksReason::PassiveSampler,
        Some(SamplingObstacle::PtraceDenied) => NoRunningStacksReason::PtraceDenied,
        // LeakSanitizer traces the program for a moment at its end.
        Some(SamplingObstacle::ForeignTracer) if has_leak_checker => {
            NoRunningStacksReason::StopHazard(StopHazard::LeakChecker)
        }
        Some(SamplingObstacle::ForeignTracer) if ledger.run.start.processor == Processor::Arm64 => {
            NoRunningStacksReason::NoBorrowOnArm
        }
        Some(SamplingObstacle::ForeignTracer) => NoRunningStacksReason::ForeignTracer,
        Some(SamplingObstacle::SignalInUse) => NoRunningStacksReason::SignalInUse,
        Some(SamplingObstacle::OutOfRings | SamplingObstacle::DeepStacks | SamplingObstacle::TooManyThreads) | None => {
            NoRunningStacksReason::StopHazard(*ledger.run.stop_hazards.first()?)
        }
    };
    let is_refused = obstacle.is_some_and(|obstacle| obstacle.forbids_all_stacks());
    let lacks_stack = |entry: &&LedgerEntry| entry.cost == Cost::Unknown || (is_refused && entry.stack.is_none());
    let share = ledger.share(ledger.sampled_entries().filter(lacks_stack).map(|entry| entry.seconds).sum());
    (share >= SMALLEST_MENTIONED_SHARE).then_some(Note::NoRunningStacks { share, reason })
}

fn sampler_limitation(ledger: &RunLedger) -> Option<PerfCoverageGapReason> {
    let has = |obstacle| ledger.run.obstacles.contains(&obstacle);
    Some(match (ledger.run.start.sampler, ledger.run.start.perf_limit) {
        (SamplerKind::Perf, _) if has(SamplingObstacle::OutOfRings) => PerfCoverageGapReason::OutOfRings,
        // The deep stack may have been the debugger's.
        (SamplerKind::Perf, None) if has(SamplingObstacle::DeepStacks) && ledger.cost(Cost::Observer) > 0.0 => {
            PerfCoverageGapReason::DeepStacks
        }
        (_, None) => return None,
        (SamplerKind::Perf, Some(_)) => PerfCoverageGapReason::PerfWithoutKernel,
        (_, Some(restriction)) => PerfCoverageGapReason::PerfNotUsed(restriction),
    })
}

/// The time before `--delay` was left out on purpose, and does not count.
fn sampling_gap(ledger: &RunLedger) -> Option<Note> {
    let gap = ledger.cost(Cost::Unsampled) - ledger.run.start.delay.min(ledger.run.wall()).seconds();
    (gap > SHORTEST_MENTIONED_GAP && gap >= SMALLEST_MENTIONED_SHARE * ledger.active()).then_some(Note::Unsampled(gap))
}

fn progress(comparison: ComparedRuns) -> Option<Note> {
    let ComparedRuns { subject, native, .. } = comparison;
    if comparison.seconds_per_unit().is_none() && !native?.run.is_cut() && !subject.run.is_cut() {
        return None;
    }
    match (&subject.run.start.progress, comparison.seconds_per_unit()) {
        (_, Some(_)) => comparison.baseline.map(|_| Note::ScaledByProgress),
        (Some(pattern), None) => Some(Note::TooLittleProgress(pattern.clone())),
        (None, None) => Some(Note::NoProgressPattern),
    }
}

/// Another note already says that the stand-in uses no GPU.
fn is_news(gap: &GpuTraceGap, recording: &Recording) -> bool {
    !(matches!(gap, GpuTraceGap::NoGpu | GpuTraceGap::CudaNotStarted) && has_stand_in(recording))
}

fn unchecked_children(ledger: &RunLedger) -> Option<Note> {
    let mut pids =
        ledger.run.processes.iter().filter(|process| process.role == ProcessRole::Ordinary).map(|process| process.pid);
    let first = pids.next()?;
    (SanitizerSetup::of(ledger.run)?.skips_children && pids.any(|pid| pid != first)).then_some(Note::UncheckedChildren)
}

fn cold_first_run(comparison: ComparedRuns) -> Option<Note> {
    let [alone, debugged] = [false, true].map(|is_debugged| comparison.series(is_debugged).began_cold());
    (alone || debugged).then_some(Note::ColdFirstRun { alone, debugged })
}

fn ptx_compiled_alone(comparison: ComparedRuns, stacks: &ClassifiedStacks) -> Option<Note> {
    let compiling =
        |ledger: &RunLedger| ledger.seconds(|entry| entry.stack.is_some_and(|stack| stacks.get(stack).in_jit));
    let native = comparison.baseline?.ledger;
    let (alone, debugged) = (compiling(native), compiling(comparison.subject));
    (native.share(alone) >= PTX_SHARE_OF_RUN_ALONE && debugged < CACHED_PTX_FRACTION * alone)
        .then_some(Note::PtxCompiledAlone(alone))
}

fn device_debug_build(recording: &Recording) -> Option<Note> {
    let modules = recording.modules.iter().filter(|module| module.has_device_debug_code);
    let mut names: Vec<_> = modules.map(|module| module.file_name().to_owned()).collect();
    names.dedup();
    (!names.is_empty()).then_some(Note::DeviceDebugBuild(names))
}
