//! `debugger-commands`: the debugger works on commands while the program stands.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::ledger::{CommandTime, Cost, DebuggerTask};
use crate::analysis::thresholds::MAJORITY;
use crate::debugger::gdb_command_text::shows_values;

pub(super) const CAUSE: Cause = Cause {
    name: "debugger commands",
    claim: |_| Claim::entries(|entry| entry.cost == Cost::Command),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let holds_program = |command: &CommandTime| !command.kind.runs_program();
    let slowest = time.inputs.ledger.commands.iter().find(|command| holds_program(command));
    let evidence = match slowest {
        Some(_) => Vec::from_iter(time.slow_commands(holds_program)),
        None => vec![Evidence::Observation("dbgprof could not read which.")],
    };
    let mut remedies =
        vec![Advice::by_hand(slowest.and_then(remedy_for).unwrap_or("give slow commands at fewer stops"))];
    if slowest.is_none_or(|command| command.text.starts_with('-')) {
        remedies.push(Advice::by_hand("in an IDE, close the views that you do not need"));
    }
    Description {
        title: "The debugger works on commands while the program stands".into(),
        places: time.places_of_stop(),
        evidence,
        remedies,
    }
}

fn remedy_for(command: &CommandTime) -> Option<&'static str> {
    let is_mostly =
        |task| command.tasks.iter().any(|&(other, seconds)| other == task && seconds > MAJORITY * command.seconds);
    let words: Vec<_> = command.text.split([' ', '/']).collect();
    let lists_frames = words.iter().any(|word| ["bt", "backtrace", "where", "-stack-list-frames"].contains(word));
    Some(match words[..] {
        ["shell" | "pipe" | "make", ..] => "the time is that of the shell command; run it less often, or with `&`",
        ["gcore" | "generate-core-file", ..] => {
            "write a smaller core file: choose its mappings in `/proc/PID/coredump_filter`"
        }
        ["find", ..] => "search a smaller range, or end the search early with `find /1`",
        ["call", ..] => "call the function less often, or let the program call it itself",
        ["info" | "i", "cuda", ..] => {
            "ask for fewer threads, as with `info cuda threads block (0,0,0)`, and keep `set cuda coalescing on`"
        }
        ["info" | "i", "functions" | "variables" | "types" | "sources", ..] | ["rbreak", ..] => {
            "search fewer symbols: give a pattern that matches less, and with `rbreak` a file, as in `rbreak FILE:PATTERN`"
        }
        _ if lists_frames => "`set backtrace limit 10`, so that each thread gives fewer frames",
        ["x" | "-data-read-memory-bytes", ..] => "read a large range at once, with `dump binary memory FILE START END`",
        _ if is_mostly(DebuggerTask::Symbols) => {
            "name the file with the symbol, as in `break FILE:FUNCTION`, so that fewer are read"
        }
        _ if shows_values(command.text) => {
            "show fewer elements: `set print elements 20`, or a part of an array with `@`"
        }
        ["info" | "i", "threads", ..] | ["thread" | "-thread-info", ..] => {
            "ask for fewer threads, as with `thread apply 1-4`"
        }
        _ => return None,
    })
}
