//! Puts the agent into a process, and knows its addresses there.

use super::layout::{Counter, Event, ProcessField};
use super::mailbox::Mailbox;
use crate::arch::patching::{AgentEvent, CountedEvent};
use crate::arch::registers::WORD;
use crate::linux::embedded_code::{EmbeddedCode, embedded_code};
use crate::linux::memory::ProcessMemory;
use crate::linux::shared_memory::SharedMemory;
use crate::linux::whole_calls::Finisher;
use crate::linux::{Address, Pid, page_size};
use crate::platform::is_same_file;
use crate::reach::remote_call::{ProcessAccess, SystemCall};
use crate::reach::settings::ReachSettings;
use anyhow::Result;
use std::io;
use std::sync::LazyLock;

static AGENT: LazyLock<EmbeddedCode> = embedded_code!("agent.so");

/// A fork has the agent at the same addresses.
#[derive(Clone, Copy)]
pub struct PlacedAgent {
    start: Address,
    mailbox: Address,
}

impl PlacedAgent {
    /// The process must have just called `execve`. It runs the agent before its own first instruction.
    pub fn install(process: &mut ProcessAccess, settings: &ReachSettings) -> Result<(Self, Mailbox)> {
        let variables = AGENT.variables();
        let first_writable = variables.start / page_size() as u64 * page_size() as u64;
        let start = process.call(SystemCall::MapCode { near: Address(0), size: variables.end })?;
        process.call(SystemCall::MakeData {
            at: start.offset(first_writable as i64),
            size: variables.end - first_writable,
        })?;
        for (address, bytes) in AGENT.contents() {
            process.memory.write(start.offset(address as i64), bytes)?;
        }

        // The file is made in the process, which may be in a container or belong to another user by now.
        let name = start.offset(AGENT.symbol("name_of_shared").start as i64);
        let descriptor = process.call(SystemCall::CreateFileInMemory { name })?.0 as i32;
        let size = Mailbox::size(settings.after_output.is_some());
        let mut share = || -> Result<_> {
            let memory = SharedMemory::open(format!("/proc/{}/fd/{descriptor}", process.thread).as_ref(), size)?;
            process.call(SystemCall::LockFile(descriptor))?;
            Ok((memory, process.call(SystemCall::MapFile { descriptor, size: size as u64 })?))
        };
        let shared = share();
        process.call(SystemCall::Close(descriptor))?;
        let (memory, mailbox) = shared?;

        let agent = Self { start, mailbox };
        agent.set(&process.memory, ProcessField::Shared, mailbox.0)?;
        agent.set(&process.memory, ProcessField::Counts, Mailbox::first_counts(mailbox).0)?;
        agent.set(&process.memory, ProcessField::WatchesProgress, settings.stall.is_some().into())?;
        if is_same_file(format!("/proc/{}/ns/pid", process.thread), "/proc/self/ns/pid") {
            agent.set(&process.memory, ProcessField::Dbgprof, Pid::own().0 as u64)?;
        }
        let tracee = process.stopped()?;
        tracee.set_registers(&tracee.registers()?.starting_with_agent(agent.address_of("start_agent")))?;
        Ok((agent, Mailbox::new(memory, mailbox, settings.target.as_ref().map(|target| target.hit))))
    }

    /// The kernel has put the agent where the first library would have been.
    pub fn start(self) -> Address {
        self.start
    }

    fn address_of(self, symbol: &str) -> Address {
        self.start.offset(AGENT.symbol(symbol).start as i64)
    }

    fn field(self, field: ProcessField) -> Address {
        self.address_of("process_state").offset(field as i64 * WORD)
    }

    pub fn get(self, memory: &ProcessMemory, field: ProcessField) -> io::Result<u64> {
        memory.word(self.field(field))
    }

    pub fn set(self, memory: &ProcessMemory, field: ProcessField, value: u64) -> io::Result<()> {
        memory.set_word(self.field(field), value)
    }

    /// The word that counts down the hits which the breakpoint in this slot ignores.
    pub fn hits_to_ignore(self, slot: usize) -> Address {
        self.field(ProcessField::HitsToIgnore).offset(slot as i64 * WORD)
    }

    pub fn start_fast_run(self, memory: &ProcessMemory) -> io::Result<()> {
        self.set(memory, ProcessField::Search, self.get(memory, ProcessField::Search)? + 1)?;
        self.set(memory, ProcessField::IsFastRunning, 1)
    }

    pub fn stop_fast_run(self, memory: &ProcessMemory) -> io::Result<()> {
        self.set(memory, ProcessField::IsFastRunning, 0)?;
        self.set(memory, ProcessField::SkippedStack, 0)?;
        self.set(memory, ProcessField::IsPaused, 0)
    }

    /// The last few kilobytes that the process has written to standard error since its driver started.
    pub fn latest_errors(self, memory: &ProcessMemory) -> io::Result<String> {
        let (start, size) = (self.address_of("latest_errors"), AGENT.symbol("latest_errors").count() - WORD as usize);
        let mut bytes = memory.read(start.offset(WORD), size)?;
        bytes.rotate_left(memory.word(start)? as usize % size);
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\0').into())
    }

    /// Whether the process has this agent.
    pub fn is_in(self, memory: &ProcessMemory) -> bool {
        self.get(memory, ProcessField::Shared).is_ok_and(|shared| shared == self.mailbox.0)
    }

    pub fn return_from_launch(self) -> Address {
        self.address_of("launch_returns")
    }

    pub fn finisher(self) -> Finisher {
        Finisher::within(&AGENT, self.start)
    }

    pub fn contains(self, pc: Address) -> bool {
        self.finisher().contains(pc)
    }

    /// `number` is what `c/agent.h` names for the event.
    pub fn event(self, event: Event, number: i32) -> AgentEvent {
        AgentEvent { entry: self.address_of("enter_agent"), event: number << 8 | event as i32 }
    }

    pub fn counting(self, counter: Counter) -> CountedEvent {
        let [count_offset, limit_offset] = Mailbox::offsets_in_counts(counter).map(|offset| offset as i32);
        let over_limit = if counter == Counter::Calls { Event::CallIsOverLimit } else { Event::StubIsOverLimit };
        CountedEvent {
            is_counting: Mailbox::is_counting_word(self.mailbox),
            has_progressed: Mailbox::has_progressed_word(self.mailbox),
            has_threads: self.field(ProcessField::HasThreads),
            counts: self.field(ProcessField::Counts),
            count_offset,
            limit_offset,
            over_limit: self.event(over_limit, 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agent_stands_alone_and_has_the_layout_that_dbgprof_assumes() {
        let size_of = |symbol| AGENT.symbol(symbol).count();
        assert!(AGENT.stands_alone());
        assert_eq!(size_of("process_state"), (ProcessField::WatchesProgress as usize + 2) * WORD as usize);
        assert_eq!(size_of("size_of_shared"), Mailbox::size(true) % 4096);
        let last_constant = AGENT.contents().map(|(address, bytes)| address + bytes.len() as u64).max().unwrap();
        assert!(last_constant <= AGENT.variables().start / page_size() as u64 * page_size() as u64);
    }
}
