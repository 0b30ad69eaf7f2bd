//! Decides whether the debugger waits for its user, or works on a command, while the program stands.

use super::Cost;
use super::observations::LedgerInputs;
use super::thread_at_tick::ThreadAtTick;
use crate::analysis::thresholds::{LONGEST_GAP_BETWEEN_COMMANDS, LONGEST_SLEEP_IN_A_STOP};
use crate::debugger::gdb_command_text::{is_interactive, kind_of};
use crate::debugger::{self, Debugger, gdb_commands};
use crate::recording::{Micros, ObservedCommand, ProcessRole, Run, Sample, ThreadId, ThreadState, WaitKind};

pub struct PromptTracker<'r> {
    run: &'r Run,
    has_prompt: bool,
    /// gdbserver reads its standard input too, so only gdb counts where there is one.
    has_gdb: bool,
    /// The cost of the previous tick if it was `Prompt` or `Command`, and when that was last seen for certain.
    previous: Option<(Cost, Micros)>,
}

fn is_gdb(role: ProcessRole) -> bool {
    matches!(role, ProcessRole::Debugger(kind) if debugger::by_kind(kind).is_some_and(Debugger::is_gdb_based))
}

impl<'r> PromptTracker<'r> {
    pub fn new(run: &'r Run) -> Self {
        let has_prompt = run.start.under.is_none() && !gdb_commands::is_batch(&run.start.command);
        Self { run, has_prompt, has_gdb: run.processes.iter().any(|process| is_gdb(process.role)), previous: None }
    }

    /// Whether the thread belongs to the debugger that its user talks to.
    pub fn is_front_end(&self, thread: ThreadId) -> bool {
        !self.has_gdb || is_gdb(self.run.processes[self.run.threads[thread.index()].process.index()].role)
    }

    /// Returns `Prompt`, `Command` or neither. It must be called for each tick in turn.
    pub fn cost_at<'s>(
        &mut self,
        at: Micros,
        inputs: &LedgerInputs,
        program: &[ThreadAtTick],
        debuggers: impl Iterator<Item = &'s Sample>,
        command: Option<&ObservedCommand>,
    ) -> Option<Cost> {
        let previous = self.previous.take();
        if !program.iter().all(|thread| matches!(thread.sample.state, ThreadState::Held(_))) {
            return None;
        }
        let states: Vec<_> =
            debuggers.filter(|sample| self.is_front_end(sample.thread)).map(|sample| sample.state).collect();
        // An IDE's debugger listens while the program runs too, so it can be seen asleep just before any stop.
        let has_stayed = program.iter().all(|thread| thread.since < at || thread.sample.growth.timeslices == 0);
        // Where the debugger's system call cannot be read, the only sign of its prompt is that no thread runs.
        let is_idle = self.run.obstacles.iter().any(|obstacle| obstacle.forbids_all_stacks())
            && !states.is_empty()
            && states.iter().all(|state| matches!(state, ThreadState::Asleep(_)))
            && (inputs.growth.timeslices == 0
                || program.iter().all(|thread| at - thread.since >= LONGEST_SLEEP_IN_A_STOP));
        let awaits_user = self.has_prompt
            && (states.contains(&ThreadState::Asleep(WaitKind::User))
                || is_idle
                || command.is_some_and(|command| is_interactive(&command.text)));
        let runs_program = |command: &ObservedCommand| {
            [&command.text].into_iter().chain(&command.nested).any(|text| kind_of(text).runs_program())
        };
        self.previous = match (command, previous) {
            _ if awaits_user && has_stayed => Some((Cost::Prompt, at)),
            _ if program.is_empty() => None,
            (Some(command), _) => (!runs_program(command)).then_some((Cost::Command, at)),
            (None, Some((cost, seen))) if has_stayed && at - seen < LONGEST_GAP_BETWEEN_COMMANDS => Some((cost, seen)),
            // If the commands are not known, whatever the debugger does in a stop that has reached the prompt is one.
            (None, Some((_, seen))) if has_stayed && self.run.session.commands.is_empty() => {
                Some((Cost::Command, seen))
            }
            (None, _) => None,
        };
        self.previous.map(|(cost, _)| cost)
    }
}
