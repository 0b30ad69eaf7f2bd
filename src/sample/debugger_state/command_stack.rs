//! Finds the commands that gdb is in the middle of, on the outer part of its main thread's stack.
//!
//! The thread may be running, so its stack pointer is not known. A return address counts only if the stack unwinds from
//! it all the way to the entry point. One that is left over from an earlier call does not.

use super::addresses::GdbAddresses;
use super::memory::{GdbMemory, WORD, is_pointer};
use crate::arch::Address;
use crate::arch::registers::UnwindRegisters;
use crate::debugger::gdb_command_text::machine_command_in;
use crate::recording::StackEndReason;
use crate::sample::stacks::{ExecutableMappings, SampledThread};
use crate::unwind::{MappedCode, ThreadMemoryForUnwind, unwind};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::ops::Range;

/// Commands that are nested in several scripts still lie within this many words of the stack's start.
const OUTER_WORDS: usize = 3072;
/// The registers of a frame are saved by its callees within this many words.
const CALLEE_WORDS: usize = 128;
/// The line that came from the machine interface is held by one of this many callers.
const FRAMES_TO_MI_LINE: usize = 8;

pub struct CommandOnStack {
    pub text: String,
    /// A hash of the callers' frames. It stays the same during one command, and tells apart two `-ex` with the same text.
    pub callers: u64,
    /// gdb runs the command while it reports a stop, as for `hook-stop`.
    pub is_in_stop: bool,
}

struct OuterStackCopy<'a> {
    thread: &'a SampledThread,
    mappings: ExecutableMappings,
    bottom: Address,
    words: &'a [u64],
}

/// The outermost first. `stack_start` is the process's first stack pointer.
pub fn commands_on_stack(
    thread: &SampledThread,
    stack_start: Address,
    addresses: &GdbAddresses,
) -> Vec<CommandOnStack> {
    let (memory, bottom) = (GdbMemory(thread.tid), stack_start.offset(-((OUTER_WORDS * WORD) as i64)));
    let words = memory.words(bottom, OUTER_WORDS);
    let is_in = |code: &[Range<Address>], word: u64| code.iter().any(|code| code.contains(&Address(word)));
    let is_command = |word| is_in(&addresses.execute_command, word) || is_in(&addresses.execute_mi_command, word);
    let mut copy = OuterStackCopy { thread, mappings: thread.address_space.regions(thread.tid), bottom, words: &words };
    let mut return_addresses = (0..words.len()).filter(|&index| is_command(words[index]));
    let Some(frames) = return_addresses.find_map(|index| copy.frames_from(index)) else { return Vec::new() };

    let command_in = |(depth, frame): (usize, &Range<usize>)| {
        let text = match *words.get(frame.start.checked_sub(1)?)? {
            at if is_in(&addresses.execute_command, at) => typed_command(
                memory,
                words.get(frame.clone())?,
                words.get(frame.start.saturating_sub(CALLEE_WORDS)..frame.end)?,
            ),
            at if is_command(at) => {
                let holders = frame.start..frames[depth..].iter().take(FRAMES_TO_MI_LINE).next_back()?.end;
                words
                    .get(holders)?
                    .iter()
                    .filter_map(|&word| memory.text(word))
                    .find(|line| machine_command_in(line).is_some())
            }
            _ => None,
        };
        let text = text?;
        let is_in_stop = frames[depth..]
            .iter()
            .any(|frame| words.get(frame.start.wrapping_sub(1)).is_some_and(|&at| is_in(&addresses.normal_stop, at)));
        Some(CommandOnStack { is_in_stop, callers: FxBuildHasher.hash_one((words.get(frame.end..)?, &text)), text })
    };
    frames.iter().enumerate().rev().filter_map(command_in).collect()
}

/// `execute_command` keeps a pointer to the end of the command's name in its frame. The pointer to the start of the text
/// is there too, or in a register that a callee has saved. Unused words of a frame may point to any text, so the pair
/// must enclose what reads like a command's name, and the start that is held most often wins.
fn typed_command(memory: GdbMemory, frame: &[u64], with_callees: &[u64]) -> Option<String> {
    const LONGEST_NAME: u64 = 64;
    let pairs = frame.iter().filter(|&&end| is_pointer(end)).flat_map(|&end| {
        with_callees
            .iter()
            .filter(move |&&start| start < end && end - start <= LONGEST_NAME)
            .map(move |&start| (start, end))
    });
    let commands = pairs.filter_map(|(start, end)| {
        let text = memory.text(start)?;
        let (name, rest) = text.split_at_checked((end - start) as usize)?;
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let ends_word = !name.ends_with(is_in_name) || !rest.starts_with(is_in_name);
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || "!|".contains(c))
            && name[1..].chars().all(|c| is_in_name(c) || c == ' ');
        (is_name && ends_word).then(|| (with_callees.iter().filter(|&&word| word == start).count(), text))
    });
    commands.max_by_key(|(holders, text)| (*holders, text.len())).map(|(_, text)| text)
}

impl OuterStackCopy<'_> {
    /// The words of each frame, the innermost first, if the word with this index is a return address that is in use.
    fn frames_from(&mut self, index: usize) -> Option<Vec<Range<usize>>> {
        let stack_pointer = self.bottom.offset(((index + 1) * WORD) as i64);
        let stack = unwind(UnwindRegisters::at(Address(self.words[index]), stack_pointer), self);
        let index_of = |at: Address| at.0.wrapping_sub(self.bottom.0) as usize / WORD;
        let frames = stack.stack_pointers.array_windows().map(|&[start, end]| index_of(start)..index_of(end));
        (stack.end == StackEndReason::Complete).then(|| frames.collect())
    }
}

impl ThreadMemoryForUnwind for OuterStackCopy<'_> {
    fn stack_word(&mut self, at: Address) -> Option<u64> {
        self.words.get(at.0.checked_sub(self.bottom.0)? as usize / WORD).copied()
    }

    fn constant_word(&mut self, at: Address) -> Option<u64> {
        GdbMemory(self.thread.tid).word(at)
    }

    fn mapped_at(&mut self, at: Address) -> Option<MappedCode> {
        self.thread.address_space.mapped_at(&self.mappings, at, self.thread.tid)
    }
}
