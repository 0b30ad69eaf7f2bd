//! The sentence and the JSON id of each note.

use super::evidence::{NAMED_BREAKPOINT_LIMIT, breakpoint_name};
use super::gpu;
use super::headline::{SET_ASIDE, set_aside};
use super::words::{count, list, percent, seconds};
use crate::analysis::compare::UnlikeWork;
use crate::analysis::diagnose::reach_sentence;
use crate::analysis::notes::{NoRunningStacksReason, Note, PerfCoverageGapReason, UnusualRunEnd};
use crate::analysis::{Analysis, SlowWarmUp, SlowWarmUpReason};
use crate::recording::{EarlyEndReason, PerfRestriction, RefusedCommand, StopHazard, SystemRestriction, THREAD_LIMIT};

/// The command that lets a user's processes trace each other again where Yama restricts that.
pub const OPEN_YAMA: &str = "sudo sysctl kernel.yama.ptrace_scope=0";

/// Says what a restriction does and what lifts it.
pub fn restriction_and_remedy(restriction: SystemRestriction) -> (&'static str, &'static str) {
    match restriction {
        SystemRestriction::HiddenAddresses => {
            ("this sandbox hides each process's addresses in /proc, as gVisor does", "use a runtime such as runc")
        }
        SystemRestriction::NoMemoryReads => (
            "this sandbox forbids process_vm_readv",
            "allow that call in the seccomp profile, as docker run --cap-add SYS_PTRACE does",
        ),
        SystemRestriction::YamaAdminOnly => (
            "Yama's ptrace_scope is 2, so tracing needs CAP_SYS_PTRACE",
            "run dbgprof with sudo, or sudo sysctl kernel.yama.ptrace_scope=1",
        ),
        SystemRestriction::YamaNoTracing => (
            "Yama's ptrace_scope is 3, so not even root may trace",
            "set kernel.yama.ptrace_scope to 1 in /etc/sysctl.d, and reboot",
        ),
    }
}

/// A released id must not change.
pub fn id(note: &Note) -> &'static str {
    match note {
        Note::RefusedCommand(_) => "refused-command",
        Note::OverriddenCommand(_) => "overridden-command",
        Note::PendingBreakpoints(_) => "pending-breakpoint",
        Note::InvalidConditions(_) => "invalid-condition",
        Note::Ending { .. } => "ending",
        Note::UnlikeRuns(_) => "unlike-runs",
        Note::Rebuilt(_) => "rebuilt",
        Note::Damaged(_) => "damaged",
        Note::UnknownRecords(_) => "unknown-records",
        Note::StandInDriver => "stand-in-driver",
        Note::HeldThroughout => "held-throughout",
        Note::NoRunningStacks { .. } | Note::Restricted(_) => "no-running-stacks",
        Note::UnknownPython(_) => "unknown-python",
        Note::UnlikeRepeats => "unlike-repeats",
        Note::TooManyThreads => "too-many-threads",
        Note::UntimedPageFaults(_) => "untimed-page-faults",
        Note::Sampler(_) => "sampler",
        Note::Unsampled(_) => "unsampled",
        Note::LowerRate { .. } => "lower-rate",
        Note::ScaledByProgress | Note::TooLittleProgress(_) | Note::NoProgressPattern => "progress",
        Note::ColdFirstRun { .. } | Note::PtxCompiledAlone(_) => "cold-first-run",
        Note::SlowWarmUp(_) => "slow-warm-up",
        Note::GpuTrace(_) | Note::RecordsWithoutTimes(_) => "gpu-trace",
        Note::UncheckedChildren => "unchecked-children",
        Note::GpuSharing(_) => "gpu-sharing",
        Note::DeviceDebugBuild(_) => "device-debug-build",
        Note::Filtered(_) => "filtered",
    }
}

pub fn sentence(note: &Note, analysis: &Analysis) -> String {
    match note {
        Note::RefusedCommand(RefusedCommand { command, message }) => {
            format!("The debugger refused `{command}`, and the program ran without it: {message}")
        }
        Note::OverriddenCommand(command) => format!(
            "dbgprof overrides `{command}`, since with --under it starts and follows one process. To sample a session with \
             that setting, start the debugger yourself: `dbgprof run -- DEBUGGER ARGUMENTS`."
        ),
        Note::PendingBreakpoints(pending) => {
            let names: Vec<_> = pending.iter().take(NAMED_BREAKPOINT_LIMIT).map(breakpoint_name).collect();
            let more = (pending.len() > names.len()).then(|| format!("{} more", pending.len() - names.len()));
            format!(
                "The debugger never found the place of {}.",
                list(&names.into_iter().chain(more).collect::<Vec<_>>())
            )
        }
        Note::InvalidConditions(numbers) => {
            let names: Vec<_> = numbers.iter().map(|number| format!("Breakpoint {number}")).collect();
            format!("The debugger found the condition of {} invalid at a place, and does not stop there.", list(&names))
        }
        Note::Ending { run, after, how } => {
            let which = match analysis.comparison().native {
                Some(native) if native.id == *run => "The run alone",
                Some(_) => "The debugged run",
                None => "The run",
            };
            let place = analysis.recording().runs[run.index()].session.device_exception_place.as_ref();
            let place = place.map(|place| format!(" The exception is in {place}.")).unwrap_or_default();
            let is_exception = matches!(how, UnusualRunEnd::CutShort(EarlyEndReason::DeviceException(_)));
            let reach = reach_sentence(analysis.comparison().subject, "To get there at full speed", &[]);
            let reach = reach.filter(|_| is_exception).map(|sentence| format!(" {sentence}")).unwrap_or_default();
            format!("{which} {}.{place}{reach}", ending(how, &seconds(*after)))
        }
        Note::UnlikeRuns(difference) => unlike_runs(*difference, analysis),
        Note::Damaged(damage) => format!("The recording {damage}; this is its readable part."),
        Note::UnknownRecords(skipped) => format!("The recording {}.", unknown_records(*skipped)),
        Note::StandInDriver => "This libcuda is dbgprof's stand-in, not NVIDIA's driver. No GPU was used.".into(),
        Note::HeldThroughout => "The debugger held the program all the time, so nothing shows how fast it runs.".into(),
        Note::NoRunningStacks { share, reason } => {
            format!("The program has no stacks for {} of the run: {}.", percent(*share), no_stacks(*reason, analysis))
        }
        Note::Restricted(restriction) => {
            let (reason, remedy) = restriction_and_remedy(*restriction);
            format!("Stacks are missing or cut short: {reason}. To get them, {remedy}.")
        }
        Note::Rebuilt(file) => {
            format!("{file} changed between the runs, so the difference need not be the debugger's. Run it again.")
        }
        Note::UnknownPython(version) => format!(
            "dbgprof cannot read the frames of Python {version}, so the stacks show only native code. \
             With `python -X perf` they get the names of Python's functions."
        ),
        Note::UnlikeRepeats => {
            "Later runs ended unlike the first, and are left out. Does the program need --prepare?".into()
        }
        Note::UntimedPageFaults(faults) => {
            format!("On Arm, the time in the program's {} page faults counts as its own work.", count(*faults))
        }
        Note::TooManyThreads => {
            format!(
                "The program had over {} threads at once. The later ones were not watched.",
                count(THREAD_LIMIT as u64)
            )
        }
        Note::Sampler(limitation) => sampler(*limitation).into(),
        Note::Unsampled(gap) => {
            format!("dbgprof itself did not run for {}. That time is in the total, but in no finding.", seconds(*gap))
        }
        Note::LowerRate { after, lowest_rate } => format!(
            "To keep its own cost and the recording small, dbgprof went down to {lowest_rate:.0} samples a second, beginning after {}. \
             --rate 200 keeps them all.",
            seconds(*after)
        ),
        Note::ScaledByProgress => {
            "The \"alone\" column is scaled to the work that the debugged run got through.".into()
        }
        Note::TooLittleProgress(pattern) => {
            format!("Fewer than two lines matched --progress '{pattern}' in one of the runs, so they are not compared.")
        }
        Note::NoProgressPattern => {
            "To measure the ratio of cut runs, name a line of output that marks a unit of work: --progress REGEX."
                .into()
        }
        Note::ColdFirstRun { alone, debugged } => {
            let kinds = [alone.then_some("alone"), debugged.then_some("under the debugger")];
            let kinds = list(&kinds.into_iter().flatten().collect::<Vec<_>>());
            format!("The first run {kinds} was slower than all later ones, as with a cold cache, and is left out.")
        }
        Note::PtxCompiledAlone(time) => format!(
            "The run alone spent {} compiling PTX, which the debugged run found cached, so the two do not compare. \
             Run it again, or build with `nvcc -arch=native`.",
            seconds(*time)
        ),
        Note::SlowWarmUp(slow) => slow_warm_up(slow),
        Note::GpuTrace(gap) => gpu::trace_gap(gap),
        Note::RecordsWithoutTimes(records) => gpu::records_without_times(*records),
        Note::UncheckedChildren => {
            "This compute-sanitizer does not check the program's children. `--target-processes all` makes it.".into()
        }
        Note::GpuSharing(sharing) => gpu::sharing(sharing, analysis.gpu.is_some()),
        Note::DeviceDebugBuild(files) => format!(
            "{} was built with -G, which slows kernels with or without a debugger; -lineinfo does not.",
            list(files)
        ),
        Note::Filtered(caption) => {
            let part = analysis.subject();
            format!("What follows is only {caption}: {}{}.", seconds(part.active()), set_aside(part, &SET_ASIDE))
        }
    }
}

fn unlike_runs(difference: UnlikeWork, analysis: &Analysis) -> String {
    const NAME_A_UNIT: &str =
        "To measure the ratio, name a line of output that marks a unit of work: --progress REGEX.";
    let comparison = analysis.whole_comparison();
    let consequence = match comparison.seconds_per_unit() {
        Some(_) => "so they are compared by a unit of progress",
        None => "so their times are not compared",
    };
    match difference {
        UnlikeWork::HiddenFailure { is_device_fault } => {
            let how = if is_device_fault { "died early of a device fault" } else { "failed" };
            let reach = reach_sentence(comparison.subject, "To start the debugger only at the fault", &[]);
            let reach = reach.map(|sentence| format!(" {sentence}")).unwrap_or_default();
            format!(
                "The run alone {how}, and the debugged run got further, {consequence}. The debugger hid the fault, as it can \
                 when it changes the timing or the addresses.{reach}"
            )
        }
        UnlikeWork::Endings => format!("The two runs ended differently, {consequence}."),
        UnlikeWork::Progress => format!("The two runs got through different amounts of work, {consequence}."),
        UnlikeWork::LessOwnCode([alone, debugged]) => format!(
            "The program ran in its own code for {} alone and for only {} debugged, as one does that works for a fixed time. \
             The two runs did different work, {consequence}. {NAME_A_UNIT}",
            seconds(alone),
            seconds(debugged)
        ),
        UnlikeWork::FewerLaunches => format!(
            "The debugged run made far fewer launches, as a program does that works for a fixed time. The two runs did \
             different work, {consequence}. {NAME_A_UNIT}"
        ),
    }
}

/// The words that follow the name of a recording.
pub fn unknown_records(skipped: u64) -> String {
    let records = if skipped == 1 { "record" } else { "records" };
    format!(
        "has {} {records} that this dbgprof does not know and skips; upgrade dbgprof to read all of it",
        count(skipped)
    )
}

fn ending(how: &UnusualRunEnd, after: &str) -> String {
    match how {
        UnusualRunEnd::WhileAttached => format!("ended {after} after dbgprof had attached"),
        UnusualRunEnd::CutShort(EarlyEndReason::Duration) => format!("was cut short by --duration after {after}"),
        UnusualRunEnd::CutShort(EarlyEndReason::Interrupted(signal)) => {
            format!("was cut short by {signal} after {after}")
        }
        UnusualRunEnd::CutShort(EarlyEndReason::DeviceException(name)) => {
            format!("was ended by a device exception: {name}")
        }
        UnusualRunEnd::ExitCode(code) => format!("exited with status {code}"),
        UnusualRunEnd::Signal(signal) => format!("was ended by {signal}"),
        UnusualRunEnd::Abandoned => "was abandoned by the debugger".into(),
    }
}

fn sampler(limitation: PerfCoverageGapReason) -> &'static str {
    match limitation {
        PerfCoverageGapReason::OutOfRings => {
            "Some threads were sampled by ptrace: perf_event ran out of locked memory or descriptors (ulimit -l, -n)."
        }
        PerfCoverageGapReason::DeepStacks => {
            "Some threads were sampled by ptrace: their stacks are deeper than the 64 KB that perf_event copies."
        }
        PerfCoverageGapReason::PerfWithoutKernel => {
            "perf_event may not see the kernel here: time in system calls and page faults went to other stacks."
        }
        PerfCoverageGapReason::PerfNotUsed(PerfRestriction::NoKernelTime) => {
            "Sampled by ptrace: perf_event would miss kernel time (perf_event_paranoid)."
        }
        PerfCoverageGapReason::PerfNotUsed(PerfRestriction::Refused) => {
            "Sampled by ptrace: perf_event is refused (seccomp or perf_event_paranoid)."
        }
        PerfCoverageGapReason::PerfNotUsed(PerfRestriction::LockedMemory) => {
            "Sampled by ptrace: perf_event gets no locked memory (ulimit -l)."
        }
    }
}

fn no_stacks(reason: NoRunningStacksReason, analysis: &Analysis) -> String {
    let pid = analysis.subject().run.start.attached_to.map_or("PID".into(), |pid| pid.to_string());
    let as_root = format!("`sudo dbgprof attach {pid}` gets them");
    match reason {
        NoRunningStacksReason::OtherUser => format!("it is another user's process. {as_root}"),
        NoRunningStacksReason::Yama => format!(
            "Yama lets only its ancestors read it. {as_root}; so does `{OPEN_YAMA}`, \
             or starting the session with `dbgprof run`"
        ),
        NoRunningStacksReason::PassiveSampler => "--sampler passive takes none of a running thread".into(),
        NoRunningStacksReason::PtraceDenied => {
            "ptrace was refused (a container needs --cap-add SYS_PTRACE; a setuid program cannot be read)".into()
        }
        NoRunningStacksReason::ForeignTracer => {
            "its tracer is not a gdb that dbgprof watches in its own pid namespace, so a running thread cannot be read"
                .into()
        }
        NoRunningStacksReason::NoBorrowOnArm => {
            "on Arm, a debugged thread gives them only while it sleeps or is held. The rest needs perf_event".into()
        }
        NoRunningStacksReason::SignalInUse => {
            "it blocks or handles SIGWINCH, which dbgprof needs for a running thread under a debugger".into()
        }
        NoRunningStacksReason::StopHazard(hazard) => {
            let reason = match hazard {
                StopHazard::LeakChecker => "a stop can make LeakSanitizer's check fail",
                StopHazard::NoFinisher => {
                    "dbgprof could not put in the code that keeps a stop from cutting a call short"
                }
                StopHazard::UnfinishableCall => "a stop has cut one of its system calls short",
                StopHazard::SeccompFilter => "its seccomp filter could end it for a call that a stop makes necessary",
                StopHazard::Cancellation => "a stop can make `pthread_cancel` skip a thread's destructors",
            };
            format!("{reason}, so it was not stopped. --sampler perf needs no stops")
        }
    }
}

fn slow_warm_up(slow: &SlowWarmUp) -> String {
    let [warm_up, next_run, more] = [slow.warm_up, slow.next_run, slow.reason_seconds].map(seconds);
    let reason = match &slow.reason {
        SlowWarmUpReason::CompilingPtx => {
            "compiling PTX, which the driver then cached. Build with `nvcc -arch=native` to avoid that".into()
        }
        SlowWarmUpReason::WaitingForFiles => "waiting for files that were not in the page cache".into(),
        SlowWarmUpReason::Place(Some(place)) => format!("in {place}"),
        SlowWarmUpReason::Place(None) => "where no stack shows the place".into(),
    };
    format!("The warm-up run took {warm_up}, and the next run {next_run}. It spent {more} more {reason}.")
}
