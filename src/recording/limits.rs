//! How much a recording may hold. docs/internals/limits.md states these; each is far above what a real run gives.

use super::{Recording, Run, StackEndReason, ThreadState};

/// The most frames in one stack. A deeper one is marked as cut.
pub const DEPTH_LIMIT: usize = 16_384;
/// The most bytes in a name or a path. A longer one ends in an ellipsis.
pub const NAME_LIMIT: usize = 16 << 10;
/// The most threads that are sampled at one time.
pub const THREAD_LIMIT: usize = 10_000;
/// The most bytes that a file may inflate to. That is about fifteen million samples.
pub(super) const INFLATED_LIMIT: u64 = 2 << 30;
/// The most bytes in one line. That is above the longest command line that Linux takes, even with each byte escaped.
pub(super) const LINE_LIMIT: u64 = 64 << 20;
/// The most steps that an analysis may take: one for each call on each stack, and for each busy thread at each tick.
pub(super) const WORK_LIMIT: u64 = 300_000_000;

pub fn cut_name(name: &mut String) {
    if name.len() > NAME_LIMIT {
        name.truncate(name.floor_char_boundary(NAME_LIMIT - '…'.len_utf8()));
        name.push('…');
    }
}

impl Recording {
    pub(super) fn cut_to_limits(&mut self) {
        for stack in self.stacks.iter_mut().filter(|stack| stack.frames.len() > DEPTH_LIMIT) {
            stack.frames.drain(..stack.frames.len() - DEPTH_LIMIT);
            stack.end = StackEndReason::DepthLimit;
        }
        self.edit_texts(&mut |kind, text| {
            if kind.is_name() {
                cut_name(text);
            }
        });
    }

    /// The steps that count against [`WORK_LIMIT`]. The file's size does not bound them, since a few bytes can repeat a
    /// frame with many functions, or keep many threads busy.
    pub(super) fn work(&self) -> u64 {
        const BYTES_PER_STEP: usize = 1000;
        let cost = |frame: &super::Frame| {
            frame.naming.functions.iter().map(|function| 1 + function.name.len() / BYTES_PER_STEP).sum::<usize>()
        };
        let costs: Vec<_> = self.frames.iter().map(|frame| cost(frame).max(1) as u64).collect();
        let calls: u64 = self.stacks.iter().flat_map(|stack| &stack.frames).map(|id| costs[id.index()]).sum();
        calls + self.runs.iter().map(busy_thread_ticks).sum::<u64>()
    }
}

fn busy_thread_ticks(run: &Run) -> u64 {
    let (mut is_busy, mut busy, mut busy_thread_ticks) = (vec![false; run.threads.len()], 0, 0);
    for tick in &run.ticks {
        for sample in &tick.samples {
            let is_sleeping = sample.stack.is_some()
                && matches!(sample.state, ThreadState::Asleep(_) | ThreadState::Held(Some(_)) | ThreadState::Suspended);
            let now = !is_sleeping && sample.state != ThreadState::Gone;
            busy = busy + u64::from(now) - u64::from(std::mem::replace(&mut is_busy[sample.thread.index()], now));
        }
        busy_thread_ticks += busy;
    }
    busy_thread_ticks
}
