//! Writes the commands that lead from a stop to its cause.

use super::kernel::StoppedKernel;
use super::processes::StoppedProcess;
use crate::analysis::diagnose::shell_word;
use crate::analysis::stacks::ClassifiedStacks;
use crate::cpp_names::identifier;
use crate::cuda::CudaPath;
use crate::cuda::variables::LAUNCH_BLOCKING;
use crate::debugger::sanitizer::{self, SanitizerSetup};
use crate::recording::RecordedStop;

pub struct NextStep {
    pub purpose: NextStepPurpose,
    pub command: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NextStepPurpose {
    FindLaunch,
    StopInLaunch,
    CheckLaunch,
    CheckKernel,
    LookAtGpu,
}

pub fn after_device_exception(stop: &RecordedStop, process: &StoppedProcess, kernel: &StoppedKernel) -> Vec<NextStep> {
    let setup = &process.run.start;
    let program = line(setup.command.iter().map(String::as_str));
    let under = stop.under.iter().flat_map(|name| ["--under", name]);
    let reach = line(["dbgprof", "reach"].into_iter().chain(under));
    let mut steps = Vec::new();
    let mut add = |purpose, command| steps.push(NextStep { purpose, command });
    let numbered = kernel.launch.and_then(|(launch, _)| Some((launch, launch.number?, launch.number_of_kernel?)));
    if let Some((launch, number, number_of_kernel)) = numbered {
        // A template's name would count all its instances.
        let is_plain = launch.kernel.chars().all(|c| c.is_alphanumeric() || "_:".contains(c));
        let name = shell_word(if is_plain { &launch.kernel } else { &launch.symbol });
        let rank = process.record.rank.map(|rank| format!(" --rank {rank}")).unwrap_or_default();
        add(NextStepPurpose::StopInLaunch, format!("{reach}{rank} --at {name} --hit {number_of_kernel} -- {program}"));
        add(NextStepPurpose::CheckLaunch, format!("{} {} {program}", sanitizer::NAME, sanitizer::one_launch(number)));
        return steps;
    }
    if !kernel.are_launches_blocking {
        add(NextStepPurpose::FindLaunch, format!("{LAUNCH_BLOCKING}=1 {reach} -- {program}"));
    }
    if let Some(name) = kernel.name.filter(|_| stop.uses_graphs || kernel.are_launches_blocking) {
        let filter = SanitizerSetup::CURRENT.only_kernel(&shell_word(identifier(name)));
        add(NextStepPurpose::CheckKernel, format!("{} {filter} {program}", sanitizer::NAME));
    }
    steps
}

/// `attach` starts no debugger, and only a debugger can tell where the GPU is.
pub fn after_attach(process: &StoppedProcess, stacks: &ClassifiedStacks) -> Option<NextStep> {
    let is_on_gpu = process.run.start.attached_to.is_some() && stacks.get(process.stack?).path != CudaPath::None;
    let command = format!("cuda-gdb -batch -p {} -ex backtrace", process.record.pid);
    is_on_gpu.then_some(NextStep { purpose: NextStepPurpose::LookAtGpu, command })
}

fn line<'w>(words: impl Iterator<Item = &'w str>) -> String {
    words.map(shell_word).collect::<Vec<_>>().join(" ")
}
