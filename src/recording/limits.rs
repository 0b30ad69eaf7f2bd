//! How much a recording may hold. docs/limits.md states these; each is far above what a real run gives.

use super::{Recording, Run, StackEnd, TextKind, ThreadState};

/// Frames of one stack. A deeper one is marked as cut.
pub const DEPTH_LIMIT: usize = 16_384;
/// Bytes of a name or a path. A longer one ends in an ellipsis.
pub const NAME_LIMIT: usize = 16 << 10;
/// Threads that are watched at one time.
pub const THREAD_LIMIT: usize = 10_000;
/// About fifteen million samples.
pub(super) const INFLATED_LIMIT: u64 = 2 << 30;
/// Above the longest command line that Linux takes, even with each byte escaped.
pub(super) const LINE_LIMIT: u64 = 64 << 20;
/// What a report has to go through: the calls of all stacks, and the threads that need a look at each tick.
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
            stack.end = StackEnd::DepthLimit;
        }
        self.edit_texts(&mut |kind, text| {
            if matches!(kind, TextKind::Symbol | TextKind::Path | TextKind::Name) {
                cut_name(text);
            }
        });
    }

    /// A small file can ask for any amount: a few bytes name a frame with many functions, or keep many threads busy.
    pub(super) fn work(&self) -> u64 {
        const BYTES_PER_STEP: usize = 1000;
        let cost = |frame: &super::Frame| {
            frame.naming.functions.iter().map(|function| 1 + function.name.len() / BYTES_PER_STEP).sum::<usize>()
        };
        let costs: Vec<_> = self.frames.iter().map(|frame| cost(frame).max(1) as u64).collect();
        let calls: u64 = self.stacks.iter().flat_map(|stack| &stack.frames).map(|id| costs[id.index()]).sum();
        calls + self.runs.iter().map(looks).sum::<u64>()
    }
}

fn looks(run: &Run) -> u64 {
    let (mut is_busy, mut busy, mut looks) = (vec![false; run.threads.len()], 0, 0);
    for tick in &run.ticks {
        for sample in &tick.samples {
            let is_parked = sample.stack.is_some()
                && matches!(sample.state, ThreadState::Asleep(_) | ThreadState::Held(Some(_)) | ThreadState::Suspended);
            let now = !is_parked && sample.state != ThreadState::Gone;
            busy = busy + u64::from(now) - u64::from(std::mem::replace(&mut is_busy[sample.thread.index()], now));
        }
        looks += busy;
    }
    looks
}
