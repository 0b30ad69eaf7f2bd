//! Reads which stepping command gdb is carrying out. At a prompt such a command is not on gdb's stack: gdb returns to its
//! event loop, and keeps the command as an object that belongs to the stepped thread.

use super::memory::{GdbMemory, HalfOfWord, halves, is_pointer};
use super::thread_search::ThreadSearch;
use crate::arch::Address;
use crate::recording::FunctionAndLine;

/// The fields that are read lie within this many words of a thread's object.
const THREAD_WORDS: usize = 160;
/// The code of one source line is shorter than this many bytes.
const LONGEST_LINE: u64 = 1 << 20;
const COMMAND_CLASS_SUFFIX: &str = "_fsm";

pub struct SteppingCommand {
    pub name: &'static str,
    pub is_finished: bool,
}

#[derive(Default)]
pub struct SteppingCommandReader {
    /// The thread that was last seen selected. gdb selects none for a moment at each event.
    thread: Address,
    /// Which word of a thread points to its command, once one has been seen.
    command_index: Option<usize>,
    /// Set once gdb's variable for the selected thread has been seen to point to one. Before gdb 10 there is no such variable.
    has_selected_thread: bool,
    search: ThreadSearch,
}

impl SteppingCommandReader {
    /// `None` if the thread just runs, as after `continue`. `stack_start` is gdb's first stack pointer.
    pub fn command(
        &mut self,
        memory: GdbMemory,
        selected_thread: Option<Address>,
        stack_start: Address,
    ) -> Option<SteppingCommand> {
        let selected = selected_thread.and_then(|variable| memory.word(variable)).filter(|&word| is_pointer(word));
        self.has_selected_thread |= selected.is_some_and(|thread| memory.word(Address(thread)).is_some());
        if self.has_selected_thread {
            self.thread = selected.map_or(self.thread, Address);
            return self.command_object(memory);
        }
        let threads = self.search.threads(memory, stack_start);
        self.thread = threads
            .iter()
            .copied()
            .find(|&thread| place_of_steps(memory, thread).is_some_and(|it| it.function.is_some()))?;
        // Before gdb 8.3, nothing that can be read tells the commands apart.
        self.command_object(memory).or(Some(SteppingCommand { name: "step or next", is_finished: false }))
    }

    fn command_object(&mut self, memory: GdbMemory) -> Option<SteppingCommand> {
        let thread = memory.words(self.thread, THREAD_WORDS);
        let (index, class) =
            self.command_index.map_or(0..thread.len(), |index| index..index + 1).find_map(|index| {
                Some((
                    index,
                    memory.class_of(*thread.get(index)?).filter(|class| class.ends_with(COMMAND_CLASS_SUFFIX))?,
                ))
            })?;
        self.command_index = Some(index);
        let [_class, _interpreter, finished_and_count, options] =
            *memory.words(Address(thread[index]), 4).first_chunk()?;
        let [skips_calls, by_instruction] = halves(options).map(|option| option != 0);
        let name = match (&*class, skips_calls, by_instruction) {
            ("step_command_fsm", true, false) => "next",
            ("step_command_fsm", false, false) => "step",
            ("step_command_fsm", true, true) => "nexti",
            ("step_command_fsm", false, true) => "stepi",
            ("until_next_fsm", ..) => "until",
            ("until_break_fsm", ..) => "advance",
            ("finish_command_fsm", ..) => "finish",
            _ => return None,
        };
        Some(SteppingCommand { name, is_finished: finished_and_count as u8 != 0 })
    }

    /// The line that the thread is stepped through. Under cuda-gdb it can be a line of a kernel.
    pub fn place(&self, memory: GdbMemory) -> Option<FunctionAndLine> {
        place_of_steps(memory, self.thread)
    }
}

/// The place has a function only while the thread has a range of addresses to step through.
fn place_of_steps(memory: GdbMemory, thread: Address) -> Option<FunctionAndLine> {
    let thread = memory.words(thread, THREAD_WORDS);
    let (index, source) = memory.find_source_line(&thread, HalfOfWord::First)?;
    // The symbol of the function follows the range of addresses that is stepped through.
    let is_range = |start: u64, end: u64| is_pointer(start) && (start..start + LONGEST_LINE).contains(&end);
    let function = thread[..index]
        .array_windows()
        .find_map(|&[start, end, symbol]| is_range(start, end).then(|| memory.function_name_of(symbol))?);
    Some(FunctionAndLine { function, source: Some(source) })
}
