//! Reads what gdb or cuda-gdb prints in a batch session that dbgprof has started.

use super::cuda_gdb::{device_exception_in, exception_trigger_in, frame_in};
use super::gdb_commands::{EXIT_MARK, QUERY_MARK, SIGNAL_MARK};
use crate::recording::{DebuggerQuery, FunctionAndLine, ProgramExit, Record, RefusedCommand, SignalNumber};
use std::collections::BTreeMap;

/// The most bytes that are kept of the answer to one query.
const ANSWER_LIMIT: usize = 64 << 10;

const SCRIPT_ERROR: &str = ": Error in sourced command file:";

/// The starts of lines that gdb prints in every run, and that are not passed on to the user.
const ROUTINE_MESSAGES: [&str; 12] = [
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
];

/// What the debugger's output has told so far.
#[derive(Default)]
pub struct ParsedGdbOutput {
    /// The query whose answer is being printed.
    current_query: Option<DebuggerQuery>,
    answers: BTreeMap<DebuggerQuery, String>,
    pub exit: Option<ProgramExit>,
    pub device_exception: Option<String>,
    device_exception_place: FunctionAndLine,
    /// The user's commands, by the path of the file from which gdb reads each.
    pub commands_by_file: BTreeMap<String, String>,
    /// The command whose error message comes next.
    failed_command: Option<String>,
    refused_commands: Vec<RefusedCommand>,
    /// The last line that was meant for the user.
    pub last_message: Option<String>,
}

impl ParsedGdbOutput {
    /// Reads one line without its line break, and returns whether it is meant for the user.
    pub fn parse_line(&mut self, line: &str) -> bool {
        if let Some(name) = line.strip_prefix(QUERY_MARK) {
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
        } else if let Some(command) = self.command_that_failed(line) {
            self.failed_command = Some(command.into());
        } else if !line.is_empty() && !ROUTINE_MESSAGES.iter().any(|start| line.starts_with(start)) {
            self.parse_message(line);
            return true;
        }
        false
    }

    /// What the recording keeps of the output.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let place = Some(&self.device_exception_place).filter(|place| **place != FunctionAndLine::default());
        (self.answers.iter().map(|(&query, answer)| Record::Answer(query, answer.clone())))
            .chain(self.refused_commands.iter().cloned().map(Record::RefusedCommand))
            .chain(place.cloned().map(Record::DeviceException))
    }

    fn command_that_failed(&self, line: &str) -> Option<&str> {
        let (file, _line_number) = line.strip_suffix(SCRIPT_ERROR)?.rsplit_once(':')?;
        self.commands_by_file.iter().find(|(path, _)| file.ends_with(*path)).map(|(_, command)| &**command)
    }

    fn parse_message(&mut self, line: &str) {
        if let Some(command) = self.failed_command.take_if(|_| !line.ends_with(SCRIPT_ERROR)) {
            self.refused_commands.push(RefusedCommand { command, message: line.into() });
        }
        // The line at which the exception was triggered comes before its name, and the kernel's frame after it.
        let place = &mut self.device_exception_place;
        place.source = place.source.take().or_else(|| exception_trigger_in(line));
        if let Some(frame) = frame_in(line).filter(|_| self.device_exception.is_some() && place.function.is_none()) {
            *place = FunctionAndLine { source: place.source.take().or(frame.source), ..frame };
        }
        if let Some(name) = device_exception_in(line) {
            self.device_exception.get_or_insert(name.into());
        }
        if let Some((name, _)) = line.split_once("received signal ").and_then(|(_, rest)| rest.split_once(',')) {
            let names = self.answers.entry(DebuggerQuery::Signals).or_default();
            if names.lines().all(|known| known != name) {
                names.extend([name, "\n"]);
            }
        }
        self.last_message = Some(line.into());
    }
}
