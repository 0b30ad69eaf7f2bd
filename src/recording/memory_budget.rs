//! Estimates the memory that a report will need while the records are read, so that a file which is too large is refused
//! before it has taken that memory. The file's size does not tell, since a few bytes can inflate to many records.

use super::Record;

/// The most memory for frames, names, threads and all else that does not grow with a run's length.
const DESCRIPTION_LIMIT: u64 = 2 << 30;
/// The most memory for everything.
const TOTAL_LIMIT: u64 = 16 << 30;
/// The program's code, its buffers and the report's text need this much of a limited address space.
const RESERVE: u64 = 100 << 20;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum MemoryLimitExceeded {
    #[error("its frames, names and threads would take more than the limit of {} GiB of memory", DESCRIPTION_LIMIT >> 30)]
    ByDescriptions,
    #[error("it would take more than the limit of {} GiB of memory", TOTAL_LIMIT >> 30)]
    InAll,
    #[error("it would take more memory than `ulimit -v` allows")]
    OfProcess,
}

pub struct MemoryBudget {
    /// The limit on the process's address space in bytes, if it has one.
    process_limit: Option<u64>,
    descriptions: u64,
    total: u64,
}

impl MemoryBudget {
    pub fn new(process_limit: Option<u64>) -> Self {
        Self { process_limit, descriptions: 0, total: RESERVE }
    }

    /// The figures allow for lists that have twice the room they use, and for what the analysis keeps of each record.
    pub(super) fn spend(&mut self, record: &Record, line_length: usize) -> Result<(), MemoryLimitExceeded> {
        self.total += match record {
            Record::Tick(tick) => 128 + 128 * tick.samples.len(),
            Record::Catch(_) | Record::Interval(_) | Record::Mark(_) | Record::StopSignal(_) => 160,
            Record::Stack(stack) => 800 + 16 * stack.frames.len(),
            Record::Command(_) => 400 + line_length,
            // This one replaces the earlier entries.
            Record::Breakpoints(_) => line_length,
            _ => {
                let bytes = 400 + 4 * line_length;
                self.descriptions += bytes as u64;
                bytes
            }
        } as u64;
        match () {
            () if self.descriptions > DESCRIPTION_LIMIT => Err(MemoryLimitExceeded::ByDescriptions),
            () if self.total > TOTAL_LIMIT => Err(MemoryLimitExceeded::InAll),
            () if self.process_limit.is_some_and(|limit| self.total > limit) => Err(MemoryLimitExceeded::OfProcess),
            () => Ok(()),
        }
    }
}
