//! Finds the commands that gdb is in the middle of, on the outer part of its main thread's stack.
//!
//! The thread may be running, so its stack pointer is not known. A return address counts only if the stack unwinds from
//! it all the way to the entry point. One that is left over from an earlier call does not.

use super::addresses::GdbAddresses;
use super::memory::{GdbMemory, WORD, is_pointer};
use crate::arch::Address;
use crate::arch::registers::{UnwindRegisters, without_signature};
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

struct FrameInCopy {
    /// The return address into the function, or zero if that is not in gdb's executable.
    pc: u64,
    words: Range<usize>,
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
    let is_in = |code: &[Range<Address>], word: u64| code.iter().any(|code| code.contains(&without_signature(word)));
    let is_command = |word| is_in(&addresses.execute_command, word) || is_in(&addresses.execute_mi_command, word);
    let mut copy = OuterStackCopy { thread, mappings: thread.address_space.regions(thread.tid), bottom, words: &words };
    let mut return_addresses = (0..words.len()).filter(|&index| is_command(words[index]));
    let Some(frames) = return_addresses.find_map(|index| copy.frames_from(index)) else { return Vec::new() };

    let command_in = |(depth, FrameInCopy { pc, words: frame }): (usize, &FrameInCopy)| {
        let text = match *pc {
            at if is_in(&addresses.execute_command, at) => typed_command(
                memory,
                words.get(frame.clone())?,
                words.get(frame.start.saturating_sub(CALLEE_WORDS)..frame.end)?,
            ),
            at if is_command(at) => {
                let holders = frame.start..frames[depth..].iter().take(FRAMES_TO_MI_LINE).next_back()?.words.end;
                words
                    .get(holders)?
                    .iter()
                    .filter_map(|&word| memory.text(word))
                    .find(|line| machine_command_in(line).is_some())
            }
            _ => None,
        };
        let text = text?;
        let is_in_stop = frames[depth..].iter().any(|frame| is_in(&addresses.normal_stop, frame.pc));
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
    /// The frames, the innermost first, if the word with this index is a return address that is in use.
    fn frames_from(&mut self, index: usize) -> Option<Vec<FrameInCopy>> {
        let (bottom, slot) = (self.bottom, self.bottom.offset((index * WORD) as i64));
        let index_of = |at: Address| at.0.wrapping_sub(bottom.0) as usize / WORD;
        UnwindRegisters::returning_from(slot, |at| self.stack_word(at)).into_iter().find_map(|registers| {
            let stack = unwind(registers, self);
            let first = stack.frames.first().filter(|_| stack.end == StackEndReason::Complete)?;
            let frames = stack.frames.iter().zip(stack.stack_pointers.array_windows()).map(|(frame, &[start, end])| {
                let pc = registers.pc().0.wrapping_add(frame.address.0).wrapping_sub(first.address.0);
                FrameInCopy {
                    pc: if frame.module == first.module { pc } else { 0 },
                    words: index_of(start)..index_of(end),
                }
            });
            Some(frames.collect())
        })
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
