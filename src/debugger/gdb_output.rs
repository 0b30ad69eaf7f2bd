//! Reads what gdb or cuda-gdb prints in a batch session that dbgprof has started.

use super::cuda_gdb::{announces_cuda_error, device_exception_in, failed_call_in, frame_in};
use super::gdb_commands::{COMMAND_MARK, EXIT_MARK, FRAMES_MARK, QUERY_MARK, SIGNAL_MARK};
use super::gpu_answer::frames_of_exception;
use crate::cuda::api;
use crate::recording::{
    AnnouncedEvents, DebuggerQuery, FunctionAndLine, ProgramExit, Record, RefusedCommand, SignalNumber,
};
use std::collections::BTreeMap;

/// The most bytes that are kept of the answer to one query.
const ANSWER_LIMIT: usize = 64 << 10;

const DECLINED_QUESTION: &str = "[answered N; input not from terminal]";
const SCRIPT_ERROR: &str = ": Error in sourced command file:";

/// The starts of lines that gdb prints in every run, and that are not passed on to the user.
const ROUTINE_MESSAGES: [&str; 15] = [
    "[Thread debugging using",
    "Using host libthread_db",
    "[New Thread ",
    "[Thread ",
    "[New LWP ",
    "[New process ",
    "[LWP ",
    "[Detaching after ",
    "[Inferior ",
    "[Switching to ",
    "The program no longer exists.",
    "warning: Error disabling address space randomization",
    "warning: Currently logging to ",
    // gdb before version 12 answers so to one of dbgprof's commands.
    "Undefined set logging command: \"enabled",
    "Undefined command: \"with\"",
];

/// What the debugger's output has told so far.
#[derive(Default)]
pub struct ParsedGdbOutput {
    /// The query whose answer is being printed.
    current_query: Option<DebuggerQuery>,
    pub answers: BTreeMap<DebuggerQuery, String>,
    pub exit: Option<ProgramExit>,
    pub device_exception: Option<String>,
    device_exception_place: FunctionAndLine,
    /// The values of `--ex`, and the index of the one that gdb is carrying out.
    pub user_commands: Vec<String>,
    current_command: Option<usize>,
    is_error_message_next: bool,
    is_backtrace: bool,
    has_seen_kernel: bool,
    refused_commands: Vec<RefusedCommand>,
    announced: AnnouncedEvents,
    /// The last line that was meant for the user.
    pub last_message: Option<String>,
}

impl ParsedGdbOutput {
    /// Reads one line without its line break, and returns whether it is meant for the user.
    pub fn parse_line(&mut self, line: &str) -> bool {
        if self.current_query.is_none() {
            self.count_events(line);
        }
        if let Some(name) = line.strip_prefix(QUERY_MARK) {
            (self.current_command, self.is_backtrace) = (None, false);
            let queries = [DebuggerQuery::Settings, DebuggerQuery::Breakpoints, DebuggerQuery::Statistics];
            self.current_query = queries.into_iter().find(|query| format!("{query:?}") == name);
        } else if let Some(query) = self.current_query {
            let has_room = self.answers.get(&query).map_or(0, String::len) < ANSWER_LIMIT;
            if !line.is_empty() && !line.starts_with("Undefined ") && has_room {
                self.answers.entry(query).or_default().extend([line, "\n"]);
            }
        } else if let Some(code) = line.strip_prefix(EXIT_MARK) {
            self.exit = code.parse().ok().map(ProgramExit::Code);
        } else if let Some(signal) = line.strip_prefix(SIGNAL_MARK) {
            self.exit = signal.parse().ok().map(|number| ProgramExit::Signal(SignalNumber(number)));
        } else if let Some(code) = announced_exit_code(line) {
            self.exit = Some(ProgramExit::Code(code));
        } else if let Some(index) = line.strip_prefix(COMMAND_MARK) {
            self.current_command = index.parse().ok();
        } else if line == FRAMES_MARK || self.is_backtrace {
            self.is_backtrace = true;
            self.parse_frame(line);
        } else if line.ends_with(SCRIPT_ERROR) && self.current_command.is_some() {
            self.is_error_message_next = true;
        } else if !line.is_empty() && !ROUTINE_MESSAGES.iter().any(|start| line.starts_with(start)) {
            self.parse_message(line);
            return true;
        }
        false
    }

    /// Commands fail once dbgprof has begun to end the program, and the user is not to blame for that.
    pub fn ignore_later_errors(&mut self) {
        self.user_commands.clear();
    }

    /// What the recording keeps of the output.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let place = Some(&self.device_exception_place).filter(|place| **place != FunctionAndLine::default());
        (self.answers.iter().map(|(&query, answer)| Record::Answer(query, answer.clone())))
            .chain(self.refused_commands.iter().cloned().map(Record::RefusedCommand))
            .chain(place.cloned().map(Record::DeviceException))
            .chain((!self.announced.is_empty()).then(|| Record::Announced(self.announced.clone())))
    }

    fn count_events(&mut self, line: &str) {
        // Until gdb has loaded libthread_db, it knows a thread only as an LWP.
        if line.starts_with("[New Thread ") || line.starts_with("[New LWP ") {
            self.announced.new_threads += 1;
        }
        if let Some(signal) = received_signal_in(line).and_then(SignalNumber::named) {
            self.announced.add_signal(signal);
        }
        if announces_cuda_error(line) {
            self.announced.cuda_errors += 1;
        }
        if failed_call_in(line).is_some_and(|call| call.starts_with("cuda") && !api::returns_earlier_error(call)) {
            self.announced.failed_runtime_calls += 1;
        }
    }

    /// The line at which an exception was triggered comes before its name, and the frames after it. The innermost frame with
    /// a line may be a function that the kernel has called.
    fn parse_frame(&mut self, line: &str) {
        let place = &mut self.device_exception_place;
        place.source = place.source.take().or_else(|| frames_of_exception(line)?.swap_remove(0).source);
        // Once the program is being ended, the frames are those of the host.
        let is_of_exception = self.device_exception.is_some()
            && self.answers.get(&DebuggerQuery::Signals).is_none_or(|names| !names.contains("SIGTERM"));
        if let Some(frame) = frame_in(line).filter(|_| is_of_exception && !self.has_seen_kernel) {
            self.has_seen_kernel = line.contains("<<<");
            *place = FunctionAndLine { source: place.source.take().or(frame.source), ..frame };
        }
    }

    fn parse_message(&mut self, line: &str) {
        let command = self.current_command.and_then(|index| self.user_commands.get(index));
        // Where gdb would ask whether to go on with a command, a batch session says no. The reason is the line before.
        let message = match std::mem::take(&mut self.is_error_message_next) {
            true => Some(line.into()),
            false if line.starts_with("warning: ") && line.ends_with("No such file or directory.") => {
                Some(line.into()).filter(|_| command.is_some_and(|command| command.starts_with("source ")))
            }
            false => self.last_message.clone().filter(|_| line.ends_with(DECLINED_QUESTION)),
        };
        if let Some((command, message)) = command.zip(message) {
            self.refused_commands.push(RefusedCommand { command: command.clone(), message });
        }
        self.parse_frame(line);
        if let Some(name) = device_exception_in(line) {
            self.device_exception.get_or_insert(name.into());
        }
        if let Some(name) = received_signal_in(line) {
            let names = self.answers.entry(DebuggerQuery::Signals).or_default();
            if names.lines().all(|known| known != name) {
                names.extend([name, "\n"]);
            }
        }
        if let Some((name, _)) =
            line.strip_prefix("Program terminated with signal ").and_then(|rest| rest.split_once(','))
        {
            self.exit = SignalNumber::named(name).map(ProgramExit::Signal);
        }
        self.last_message = Some(line.into());
    }
}

fn received_signal_in(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("received signal ")?;
    Some(rest.split_once(',')?.0)
}

/// A hook of the user's may quit gdb at the program's end, before dbgprof's script prints its mark. gdb writes the code in octal.
fn announced_exit_code(line: &str) -> Option<u8> {
    match line.strip_prefix("[Inferior 1 ")?.strip_suffix(']')?.split_once(") exited ")?.1 {
        "normally" => Some(0),
        how => u8::from_str_radix(how.strip_prefix("with code ")?, 8).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exception_place(output: &str) -> String {
        let mut parsed = ParsedGdbOutput::default();
        output.lines().for_each(|line| _ = parsed.parse_line(line));
        parsed.device_exception_place.to_string()
    }

    #[test]
    fn announced_events_are_counted() {
        let output = "[New Thread 0x1 (LWP 2)]
[New LWP 3]
Program received signal SIG34, Real-time event 34.
Thread 2 \"a\" received signal SIG34, Real-time event 34.
warning: Cuda Driver error detected: Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuMemFree_v2
warning: Cuda API error detected: cudaFree returned (0x1)
warning: Cuda API error detected: cudaGetLastError returned (0x1)";
        let mut parsed = ParsedGdbOutput::default();
        output.lines().for_each(|line| _ = parsed.parse_line(line));
        let signals = vec![(SignalNumber(34), 2)];
        assert_eq!(
            parsed.announced,
            AnnouncedEvents { new_threads: 2, signals, failed_runtime_calls: 1, cuda_errors: 3 }
        );
    }

    #[test]
    fn an_exception_is_placed_where_it_was_triggered_and_named_after_its_kernel() {
        let stray = "The exception was triggered at PC 0x7f  stray(float*)  (heat.cu:36)
Thread 1 \"heat\" received signal CUDA_EXCEPTION_14, Warp Illegal Address.
0x00007f in ns::stray<3><<<(1,1,1),(1,1,1)>>> (cells=0x7f) at ./heat.cu:37";
        assert_eq!(exception_place(stray), "ns::stray<3> at heat.cu:36");
        let assertion = "Thread 1 \"heat\" received signal CUDA_EXCEPTION_12, Warp Assert.
0x00007f in __assert_fail ()
dbgprof-frames
#0  0x00007f in __assert_fail ()
#1  0x00007f in check (index=3) at ./check.cuh:4
#2  0x00007f in gather<<<(1,1,1),(1,1,1)>>> (cells=0x7f) at ./heat.cu:35";
        assert_eq!(exception_place(assertion), "gather at check.cuh:4");
        assert_eq!(exception_place("Breakpoint 1, main () at heat.cu:3"), "");
    }
}
