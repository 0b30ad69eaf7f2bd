//! The sentences about a stop of `reach`, or about a job that stands still.

use super::words::{count, list, seconds};
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::stop::{NextStepPurpose, ProcessGroup, StopAnalysis, StopReason, StoppedKernel};
use crate::cpp_names::shorten;
use crate::recording::{AttachOutcome, FunctionAndLine, StackId, StopTrigger};

const LISTED_PROCESS_LIMIT: usize = 8;

/// `program` is the name of the command, which for a job is its launcher.
pub fn headline(stop: &StopAnalysis, program: &str, stacks: &ClassifiedStacks) -> String {
    let first = stop.processes().next();
    let is_job = stop.processes().any(|process| process.record.rank.is_some());
    let subject = match first.and_then(|process| process.record.rank) {
        Some(rank) if trigger_of(stop).is_some_and(|trigger| !trigger.is_of_whole_job()) => format!("Rank {rank}"),
        _ if is_job => "The job".into(),
        _ => program.to_owned(),
    };
    let site = first.and_then(|process| site(process.stack?, stacks));
    let in_site = site.as_ref().map(|site| format!(" in {site}")).unwrap_or_default();
    let stands_out = match (stop.groups.first(), first.and_then(|process| process.record.rank), site) {
        (Some(ProcessGroup { differs: true, .. }), Some(rank), Some(site)) => format!(", with rank {rank} in {site}"),
        _ if stop.groups.len() == 1 => in_site.clone(),
        _ => String::new(),
    };
    let recorded = match stop.reason {
        StopReason::Trigger(recorded) => recorded,
        StopReason::Standstill(time) => {
            return format!("{subject} stayed at the same lines for {}{stands_out}", seconds(time));
        }
    };
    let event = match recorded.trigger {
        StopTrigger::Crash(signal) | StopTrigger::HandledCrash(signal) => format!("crashed with {signal}{in_site}"),
        StopTrigger::GoPanic => format!("panicked{in_site}"),
        StopTrigger::DeviceException => {
            let kernel = stop.kernel.as_ref().and_then(|kernel| kernel.name);
            format!(
                "raised a device exception{}",
                kernel.map(|name| format!(" in {}", shorten(name))).unwrap_or_default()
            )
        }
        StopTrigger::Stall(limit) => format!("made no progress for {}{stands_out}", seconds(limit.seconds())),
        StopTrigger::Request => format!("was looked at on request{stands_out}"),
        StopTrigger::Call(number) => format!("reached call {}{in_site}", count(number)),
        StopTrigger::Launch(number) => format!("reached launch {}{in_site}", count(number)),
        StopTrigger::Output => format!("wrote the awaited line{in_site}"),
    };
    format!("{subject} {event}, {} into its run", seconds(recorded.after.seconds()))
}

fn trigger_of(stop: &StopAnalysis) -> Option<StopTrigger> {
    if let StopReason::Trigger(recorded) = stop.reason { Some(recorded.trigger) } else { None }
}

pub fn site(stack: StackId, stacks: &ClassifiedStacks) -> Option<String> {
    let site = stacks.get(stack).site.as_ref()?.to_string();
    Some(site.strip_prefix("py::").unwrap_or(&site).into())
}

pub fn place(FunctionAndLine { function, source }: &FunctionAndLine) -> String {
    let parts = function.iter().map(|name| shorten(name).into()).chain(source.iter().map(ToString::to_string));
    parts.collect::<Vec<String>>().join(" at ")
}

pub fn group_title(group: &ProcessGroup, stop: &StopAnalysis) -> String {
    let ranks: Option<Vec<_>> =
        group.processes.iter().map(|process| process.record.rank.filter(|_| process.is_peer)).collect();
    let pids = group.processes.iter().map(|process| process.record.pid.to_string());
    let first = group.processes[0].record;
    let name = first.executable.rsplit('/').next().unwrap_or_default();
    let who = match ranks.as_deref() {
        Some([rank]) => format!("Rank {rank} (process {})", first.pid),
        Some(ranks) => format!("Ranks {}", shortened_list(ranges(ranks))),
        None if stop.processes().count() == 1 => return String::new(),
        None if group.processes.len() == 1 => format!("Process {} ({name})", first.pid),
        None => format!("Processes {} ({name})", shortened_list(pids.collect())),
    };
    match (group.differs, group.processes.len()) {
        (false, _) => format!("{who}:"),
        (true, 1) => format!("{who} differs from the others:"),
        (true, _) => format!("{who} differ from the others:"),
    }
}

fn ranges(ranks: &[u32]) -> Vec<String> {
    let mut ranks = ranks.to_vec();
    ranks.sort_unstable();
    let words = |run: &[u32]| match run {
        [first, _, .., last] => vec![format!("{first} to {last}")],
        few => few.iter().map(u32::to_string).collect(),
    };
    ranks.chunk_by(|rank, next| next - rank == 1).flat_map(words).collect()
}

fn shortened_list(mut items: Vec<String>) -> String {
    if items.len() > LISTED_PROCESS_LIMIT {
        items.truncate(LISTED_PROCESS_LIMIT - 1);
        items.push("more".into());
    }
    list(&items)
}

pub fn about_stacks(stop: &StopAnalysis) -> Option<&'static str> {
    let is_launch_known = stop.kernel.as_ref().is_some_and(|kernel| kernel.launch.is_some());
    let peers = stop.processes().filter(|process| process.is_peer).count();
    match trigger_of(stop) {
        Some(StopTrigger::DeviceException) if !is_launch_known => {
            Some("That is where the host has got to. The launch that failed may be any earlier one.")
        }
        None | Some(StopTrigger::Stall(_)) if peers > 1 && stop.groups.iter().all(|group| !group.differs) => {
            Some("No process stands out from the others on the host.")
        }
        _ => None,
    }
}

pub fn about_gpu(stop: &StopAnalysis, stacks: &ClassifiedStacks) -> Vec<String> {
    let Some(kernel) = &stop.kernel else { return Vec::new() };
    let is_exception = trigger_of(stop) == Some(StopTrigger::DeviceException);
    let launch = kernel.launch.map(|(launch, stack)| {
        let name = shorten(&launch.kernel);
        let number = match launch.number_of_kernel.zip(launch.number) {
            Some((own, all)) => format!("launch {} of {name}, and launch {} of all kernels", count(own), count(all)),
            None => format!("a launch of {name}"),
        };
        format!("It is {number}{}.", site(stack, stacks).map(|site| format!(", made in {site}")).unwrap_or_default())
    });
    let outcome = kernel.answer.and_then(|answer| match answer.outcome {
        AttachOutcome::Attached => None,
        AttachOutcome::Ended if is_exception && !kernel.frames.is_empty() => Some(
            "cuda-gdb crashed after it had told that, as it does when the warp has already ended. A build with -G avoids the crash.".into(),
        ),
        AttachOutcome::Ended => Some("cuda-gdb ended while it attached, so it could not tell where the GPU is.".into()),
        AttachOutcome::Hung(time) => Some(format!(
            "cuda-gdb's attach did nothing for {} and was given up. It hangs while the host is held up inside a launch.",
            seconds(time.seconds())
        )),
    });
    let position = if trigger_of(stop).is_some_and(|trigger| matches!(trigger, StopTrigger::Launch(_))) {
        None
    } else {
        position(kernel, is_exception)
    };
    [position, launch, outcome].into_iter().flatten().collect()
}

fn position(kernel: &StoppedKernel, is_exception: bool) -> Option<String> {
    let has_attached = kernel.answer.is_some_and(|answer| answer.outcome == AttachOutcome::Attached);
    let lines: Vec<_> = kernel.frames.iter().filter(|frame| frame.source.is_some()).map(place).collect();
    let name = match kernel.name {
        Some(name) => format!("kernel {}", shorten(name)),
        None if lines.is_empty() => {
            return (has_attached && !is_exception).then(|| "The process has no kernel running on the GPU.".into());
        }
        None => "a kernel".into(),
    };
    let grid = kernel.answer.and_then(|answer| answer.grid).map(|grid| format!(" (grid {grid})")).unwrap_or_default();
    let lines = match lines.is_empty() {
        true if kernel.frames.is_empty() => String::new(),
        true => ", whose code has no lines; -lineinfo gives them".into(),
        false => format!(": {}", lines.join(", called from ")),
    };
    let exception = kernel.answer.and_then(|answer| answer.exception.as_deref()).unwrap_or("The exception");
    Some(if is_exception {
        format!("{exception} in {name}{grid}{lines}.")
    } else {
        format!("The GPU is in {name}{grid}{lines}.")
    })
}

pub fn purpose(purpose: NextStepPurpose, stop: &StopAnalysis) -> String {
    let uses_graphs = matches!(stop.reason, StopReason::Trigger(recorded) if recorded.uses_graphs);
    let words = match purpose {
        NextStepPurpose::FindLaunch if uses_graphs => {
            "To find the launch, unless a graph made it, let each launch wait for its kernel"
        }
        NextStepPurpose::FindLaunch => "To find the launch and its line, let each launch wait for its kernel",
        NextStepPurpose::StopInLaunch => {
            "To stop in that launch before the fault, which cuda-gdb can hide once it is attached"
        }
        NextStepPurpose::CheckLaunch => "To get the thread and the address, check that one launch",
        NextStepPurpose::CheckKernel => "To get the thread and the address, check that kernel",
        NextStepPurpose::LookAtGpu => "To see the kernel and the line that the GPU is in",
    };
    let has_own_dbgprof =
        stop.processes().any(|process| process.run.start.rank.is_some() && process.run.stop.is_some());
    format!("{words}{}", if has_own_dbgprof { " (put your launcher before the command)" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_ranks_are_one_range() {
        assert_eq!(shortened_list(ranges(&[7, 0, 1, 3, 4, 5, 6])), "0, 1 and 3 to 7");
    }
}
