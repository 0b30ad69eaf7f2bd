//! Samples a job just long enough to see where each of its threads is.

use super::output::SamplerSharedState;
use super::process::RunProcessMembership;
use super::settings::{SamplerSettings, StopPolicy};
use super::stacks::{StackInterner, ThreadUnwindInput};
use super::tree_sampler::ProcessTreeSampler;
use crate::arch::registers::UserRegisters;
use crate::linux::{Address, Pid, Tid, procfs};
use crate::recording::{RecordSink, StackId, ThreadId};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub const BRIEF_SAMPLING: SamplerSettings = SamplerSettings {
    interval: Duration::from_millis(10),
    may_thin_ticks: false,
    stops: StopPolicy::AtEveryTick,
    perf: None,
    delay: Duration::ZERO,
};
/// A thread that sleeps needs no more than the fewest ticks. One that runs is placed where most of its stacks are.
const FEWEST_TICKS: usize = 2;
const MOST_TICKS: usize = 20;

/// A thread that the caller keeps from running, with the registers at which it stands in the program.
#[derive(Clone, Copy)]
pub struct HeldThread {
    pub tid: Tid,
    pub registers: UserRegisters,
}

/// Writes the records of the processes and their ticks, and returns the stacks of the held threads.
pub fn sample_briefly(
    tree: RunProcessMembership,
    held: &[HeldThread],
    start: Instant,
    interner: &Arc<StackInterner>,
) -> Vec<(ThreadId, StackId)> {
    let mut sampler = sampler_of(tree, start, interner);
    let stack_of = |held: &HeldThread| {
        let thread = sampler.thread(held.tid)?;
        let read = || ThreadUnwindInput::take(thread, held.registers.for_unwinding()).record(|| ()).0;
        // Python's frames are read only once a stack has shown the interpreter.
        read();
        Some((thread.id, read()?))
    };
    let stacks = held.iter().filter_map(stack_of).collect();
    let mut has_seen_running_thread = false;
    for ticks in 1..=MOST_TICKS {
        sampler.tick();
        has_seen_running_thread |= sampler.has_running_thread();
        if ticks >= FEWEST_TICKS && !has_seen_running_thread {
            break;
        }
        std::thread::sleep(BRIEF_SAMPLING.interval);
    }
    sampler.finish();
    stacks
}

/// The stack pointer of each of the thread's frames, the innermost first.
pub fn frame_stack_pointers(process: Pid, held: HeldThread) -> Option<Vec<Address>> {
    let tree = RunProcessMembership::Attached(vec![(process, procfs::stat_of(process)?.started)]);
    let sampler = sampler_of(tree, Instant::now(), &StackInterner::new(RecordSink::discarding(), Vec::new()).ok()?);
    let (mut stack, ()) =
        ThreadUnwindInput::take(sampler.thread(held.tid)?, held.registers.for_unwinding()).walk(|| ());
    stack.stack_pointers.push(stack.outermost_sp);
    Some(stack.stack_pointers)
}

fn sampler_of(tree: RunProcessMembership, start: Instant, interner: &Arc<StackInterner>) -> ProcessTreeSampler {
    let output = Arc::new(SamplerSharedState::new(start, interner.sink.clone()));
    ProcessTreeSampler::new(tree, BRIEF_SAMPLING, None, interner.clone(), output)
}
