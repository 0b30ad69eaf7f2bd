//! The table of the debugger's slow commands.

use super::page::{TextPage, TextStyle, pad};
use crate::analysis::ledger::DebuggerTask;
use crate::report::summary::CommandSummary;
use crate::report::words;
use crate::text::printable;
use unicode_width::UnicodeWidthStr;

/// A quicker command does not keep its user waiting.
const SHORTEST_SHOWN: f64 = 0.1;
const SMALLEST_NAMED_TASK: f64 = 0.15;

pub struct CommandRowText {
    pub seconds: String,
    pub count: String,
    pub command: String,
    /// What the debugger did in it. It may be empty.
    pub tasks: String,
}

pub fn command_rows(commands: &[CommandSummary], limit: usize) -> Vec<CommandRowText> {
    commands.iter().filter(|command| command.seconds >= SHORTEST_SHOWN).take(limit).map(row).collect()
}

pub fn draw(page: &mut TextPage, commands: &[CommandSummary], limit: usize) {
    let rows = command_rows(commands, limit);
    let Some(count_width) = rows.iter().map(|row| row.count.width()).max() else { return };
    let command_width = rows.iter().map(|row| row.command.width()).max().unwrap_or(0).min(page.columns * 2 / 5);
    page.gap();
    page.paragraph("", TextStyle::Strong, "Slowest commands");
    for row in rows {
        let command = pad(&row.command, command_width);
        let line = format!("  {:>8}  {:>count_width$}  {command}  {}", row.seconds, row.count, row.tasks);
        page.line(&[(TextStyle::Plain, line.trim_end())]);
    }
}

fn row(command: &CommandSummary) -> CommandRowText {
    let named = command.tasks.iter().filter(|time| time.seconds >= SMALLEST_NAMED_TASK * command.seconds);
    let tasks = named.filter_map(|time| {
        Some(format!("{} {}", task_label(time.task)?, words::percent(time.seconds / command.seconds)))
    });
    let bound = if command.count_is_lower_bound { "at least " } else { "" };
    CommandRowText {
        seconds: words::seconds(command.seconds),
        count: format!("{bound}{}×", words::count(command.count)),
        command: printable(command.command),
        tasks: tasks.collect::<Vec<_>>().join(", "),
    }
}

fn task_label(task: DebuggerTask) -> Option<&'static str> {
    Some(match task {
        DebuggerTask::Recording => "recording",
        DebuggerTask::RemoteFiles => "copying files",
        DebuggerTask::Python => "Python",
        DebuggerTask::Symbols => "reading symbols",
        DebuggerTask::Stepping => "stepping",
        DebuggerTask::RunningProgram => "running the program",
        DebuggerTask::Unwinding => "unwinding stacks",
        DebuggerTask::Memory => "reading memory",
        DebuggerTask::Other => return None,
    })
}
