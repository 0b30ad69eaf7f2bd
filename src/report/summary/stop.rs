//! What a report says about a stop of `reach`, or about a job that stands still.

use crate::analysis::Analysis;
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::stop::{ProcessGroup, StopAnalysis, StopReason, StoppedKernel};
use crate::cpp_names::shorten;
use crate::recording::{FunctionAndLine, StackId, StopTrigger};
use crate::report::display_frames::{DisplayFrame, SummaryFrameKind, display_frames};
use crate::report::stop_sentences;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct StopSummary {
    trigger: TriggerName,
    /// The process that has met the trigger comes first, or else the one that differs. Shells and launchers are left out.
    processes: Vec<ProcessSummary>,
    /// Null if nothing is known about a kernel.
    kernel: Option<KernelSummary>,
    pub next_steps: Vec<NextStepSummary>,

    #[serde(skip)]
    pub groups: Vec<GroupSummary>,
    /// What the stacks of a process do not show by themselves.
    #[serde(skip)]
    pub about_stacks: Option<&'static str>,
    #[serde(skip)]
    pub about_gpu: Vec<String>,
}

/// A job that `attach` or `run --duration` has found standing still is a `stall` too.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum TriggerName {
    Crash,
    DeviceException,
    Stall,
    Request,
    Call,
    Launch,
    Output,
}

#[derive(Serialize, JsonSchema)]
struct ProcessSummary {
    pid: i32,
    rank: Option<u32>,
    /// The innermost of the user's functions, with its line. Null if no stack could be read.
    r#where: Option<String>,
    /// The other ranks, or the other children of its parent, are elsewhere.
    differs: bool,
    /// The user's functions and what they call, the innermost first.
    stack: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct KernelSummary {
    name: Option<String>,
    /// The innermost function on the GPU, with its line.
    r#where: Option<String>,
    /// The functions that lead there, the innermost first.
    callers: Vec<String>,
    /// cuda-gdb's name for the device exception.
    exception: Option<String>,
    /// The launch's number among all launches of its process, counted from 1.
    launch: Option<u64>,
    /// Its number among the launches of this kernel.
    launch_of_kernel: Option<u64>,
    /// The host's function and line that launched it.
    launched_at: Option<String>,
    /// cuda-gdb's number for the launch, which also counts the kernels with which the driver copies and sets memory.
    grid: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct NextStepSummary {
    pub purpose: String,
    /// For a shell.
    pub command: String,
}

pub struct GroupSummary {
    /// It is empty for the only process of a program.
    pub title: String,
    pub differs: bool,
    /// Each with a title, which is empty for the first.
    pub stacks: Vec<(String, Vec<StackLine>)>,
}

pub struct StackLine {
    pub function: String,
    pub source: Option<String>,
}

impl StopSummary {
    pub fn of(analysis: &Analysis) -> Option<Self> {
        let (stop, stacks) = (analysis.stop.as_ref()?, &analysis.stacks);
        let of_group = |group: &ProcessGroup| {
            let summaries = group.processes.iter().map(|process| ProcessSummary {
                pid: process.record.pid.0,
                rank: process.record.rank,
                r#where: process.stack.and_then(|stack| site_of(stack, stacks)),
                differs: group.differs,
                stack: process
                    .stack
                    .iter()
                    .flat_map(|&stack| lines_of(stack, stacks))
                    .map(|line| line.to_string())
                    .collect(),
            });
            summaries.collect::<Vec<_>>()
        };
        let steps = stop.next_steps.iter().map(|step| NextStepSummary {
            purpose: stop_sentences::purpose(step.purpose, stop),
            command: step.command.clone(),
        });
        Some(Self {
            trigger: TriggerName::of(stop.reason),
            processes: stop.groups.iter().flat_map(of_group).collect(),
            kernel: stop.kernel.as_ref().and_then(|kernel| KernelSummary::of(kernel, stacks)),
            next_steps: steps.collect(),
            groups: stop.groups.iter().map(|group| GroupSummary::of(group, stop, stacks)).collect(),
            about_stacks: stop_sentences::about_stacks(stop),
            about_gpu: stop_sentences::about_gpu(stop, stacks),
        })
    }
}

impl TriggerName {
    fn of(reason: StopReason) -> Self {
        let StopReason::Trigger(stop) = reason else { return Self::Stall };
        match stop.trigger {
            StopTrigger::Crash(_) | StopTrigger::HandledCrash(_) | StopTrigger::GoPanic => Self::Crash,
            StopTrigger::DeviceException => Self::DeviceException,
            StopTrigger::Stall(_) => Self::Stall,
            StopTrigger::Request => Self::Request,
            StopTrigger::Call(_) => Self::Call,
            StopTrigger::Launch(_) => Self::Launch,
            StopTrigger::Output => Self::Output,
        }
    }
}

impl KernelSummary {
    fn of(kernel: &StoppedKernel, stacks: &ClassifiedStacks) -> Option<Self> {
        let mut frames = kernel.frames.iter().map(stop_sentences::place);
        let summary = Self {
            name: kernel.name.map(|name| shorten(name).into()),
            r#where: frames
                .next()
                .filter(|_| matches!(kernel.frames[..], [FunctionAndLine { source: Some(_), .. }, ..])),
            callers: frames.collect(),
            exception: kernel.answer.and_then(|answer| answer.exception.clone()),
            launch: kernel.launch.and_then(|(launch, _)| launch.number),
            launch_of_kernel: kernel.launch.and_then(|(launch, _)| launch.number_of_kernel),
            launched_at: kernel.launch.and_then(|(_, stack)| site_of(stack, stacks)),
            grid: kernel.answer.and_then(|answer| answer.grid),
        };
        (summary.name.is_some() || summary.r#where.is_some()).then_some(summary)
    }
}

impl GroupSummary {
    fn of(group: &ProcessGroup, stop: &StopAnalysis, stacks: &ClassifiedStacks) -> Self {
        let first = &group.processes[0];
        let own = (String::new(), first.stack.map(|stack| lines_of(stack, stacks)).unwrap_or_default());
        let others = first.other_threads.iter().map(|&(stack, count)| {
            (
                if count == 1 { "Another thread:".into() } else { format!("{count} other threads:") },
                lines_of(stack, stacks),
            )
        });
        Self {
            title: stop_sentences::group_title(group, stop),
            differs: group.differs,
            stacks: [own].into_iter().chain(others).collect(),
        }
    }
}

impl std::fmt::Display for StackLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.function)?;
        self.source.as_ref().map_or(Ok(()), |source| write!(f, " at {source}"))
    }
}

fn site_of(stack: StackId, stacks: &ClassifiedStacks) -> Option<String> {
    stop_sentences::site(stack, stacks).or_else(|| lines_of(stack, stacks).first().map(StackLine::to_string))
}

/// The innermost first.
fn lines_of(stack: StackId, stacks: &ClassifiedStacks) -> Vec<StackLine> {
    let mut lines = Vec::new();
    for frame in display_frames(stack, stacks) {
        match frame {
            DisplayFrame::Cut(mark) => lines.push(StackLine { function: mark.into(), source: None }),
            DisplayFrame::Interpreter => {}
            DisplayFrame::Call(shown) => lines.extend(shown.in_summary.iter().map(|frame| StackLine {
                function: frame.name.to_string(),
                source: shown.call.source().filter(|_| frame.kind != SummaryFrameKind::Call).map(ToString::to_string),
            })),
        }
    }
    lines.reverse();
    lines
}
