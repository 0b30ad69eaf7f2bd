//! Reads which stepping command gdb is carrying out. At a prompt such a command is not on gdb's stack: gdb returns to its
//! event loop, and keeps the command as an object that belongs to the stepped thread.

use super::memory::{GdbMemory, HalfOfWord, WORD, halves, is_pointer};
use crate::recording::FunctionAndLine;
use crate::symbols::demangle;
use crate::sys::Address;

/// The fields that are read lie within this many words of a thread's object.
const THREAD_WORDS: usize = 160;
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
}

impl SteppingCommandReader {
    /// `None` if the thread just runs, as after `continue`.
    pub fn command(&mut self, memory: GdbMemory, selected_thread: Option<Address>) -> Option<SteppingCommand> {
        let selected = selected_thread.and_then(|variable| memory.word(variable)).filter(|&word| is_pointer(word));
        self.thread = selected.map_or(self.thread, Address);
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
        let thread = memory.words(self.thread, THREAD_WORDS);
        let (index, source) = memory.find_source_line(&thread, HalfOfWord::First)?;
        // The symbol of the function in which the step began starts with a pointer to its name.
        let name_of = |&symbol: &u64| memory.text(*memory.words(Address(symbol), 1).first()?);
        let function = thread[..index].iter().filter(|word| word.is_multiple_of(WORD as u64)).find_map(name_of);
        Some(FunctionAndLine { function: function.as_deref().map(function_name), source: Some(source) })
    }
}

/// gdb holds a function's name mangled, or else with its parameters.
pub fn function_name(name: &str) -> String {
    crate::cpp_names::without_parameters(&demangle(name)).into()
}
