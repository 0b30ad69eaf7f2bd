//! What a recording knows of its debugger's options.

use crate::ledger::RunLedger;
use crate::recording::{DebuggerKind, DebuggerQuery, Run};

pub struct Options<'r> {
    run: &'r Run,
    pub is_cuda_gdb: bool,
}

impl<'r> Options<'r> {
    pub fn of(profile: &RunLedger<'r>) -> Self {
        Self { run: profile.run, is_cuda_gdb: profile.debugger == Some(DebuggerKind::CudaGdb) }
    }

    fn answer(&self, topic: DebuggerQuery) -> Option<&'r str> {
        self.run.answers.get(&topic).map(String::as_str)
    }

    /// Options come and go between versions. Where the debugger was not asked, its kind decides.
    pub fn offers(&self, command: &str) -> bool {
        let listing = self.answer(DebuggerQuery::Settings).or(self.answer(DebuggerQuery::Defaults));
        match command.split(' ').collect::<Vec<_>>()[..] {
            ["set", "cuda", name, ..] => listing.map_or(self.is_cuda_gdb, |listing| line_of(listing, name).is_some()),
            ["set", "debuginfod", ..] => listing.is_none_or(|listing| listing.contains("Debuginfod functionality")),
            ["set", "index-cache", ..] => listing.is_none_or(|listing| listing.contains("index cache is")),
            _ => true,
        }
    }

    /// What the session itself showed for a `set cuda` option.
    pub fn shown(&self, name: &str) -> Option<&'r str> {
        line_of(self.answer(DebuggerQuery::Settings)?, name)
    }

    /// Whether a `set cuda` option that is `none` by default was something else. `None` if that is not known.
    pub fn is_set(&self, name: &str) -> Option<bool> {
        let shown = self.shown(name).map(|line| !line.contains("none"));
        let given = self
            .run
            .start
            .command
            .iter()
            .rev()
            .find_map(|argument| argument.strip_prefix("set cuda ")?.strip_prefix(name));
        shown.or(given.map(|value| !value.contains("none")))
    }

    /// Whether the session may have breakpoints, which `set auto-solib-add off` would silently lose in libraries.
    pub fn may_have_breakpoints(&self) -> bool {
        let sets_one = |argument: &String| {
            ["b ", "br ", "break ", "tbreak ", "dprintf "].iter().any(|start| argument.starts_with(start))
        };
        self.answer(DebuggerQuery::Breakpoints)
            .map_or_else(|| self.run.start.command.iter().any(sets_one), |list| list.lines().count() > 1)
    }

    /// Whether `info breakpoints` has these words. `None` if the debugger was not asked.
    pub fn lists(&self, words: &str) -> Option<bool> {
        self.answer(DebuggerQuery::Breakpoints).map(|list| list.lines().skip(1).any(|line| line.contains(words)))
    }

    /// Whether the debugger announced this signal, which it does not for one that it passes on in silence.
    pub fn announced(&self, signal: &str) -> bool {
        self.answer(DebuggerQuery::Signals).is_some_and(|names| names.lines().any(|name| name == signal))
    }

    /// The lines of `info breakpoints` whose type has this word, each with its condition and its count of hits.
    pub fn listed(&self, kind: &str) -> Option<String> {
        let mut entries: Vec<String> = Vec::new();
        for line in self.answer(DebuggerQuery::Breakpoints)?.lines().skip(1) {
            let words = line.split_whitespace().filter(|word| !word.starts_with("0x") && !["keep", "y"].contains(word));
            let text = words.collect::<Vec<_>>().join(" ");
            match entries.last_mut() {
                Some(entry) if line.starts_with(char::is_whitespace) => entry.extend([", ", &text]),
                _ => entries.push(text),
            }
        }
        entries.retain(|entry| {
            entry.split(' ').skip(1).take(2).any(|word| word == kind || (kind, word) == ("breakpoint", "dprintf"))
        });
        (1..=3).contains(&entries.len()).then(|| format!("The debugger lists: {}.", entries.join("; ")))
    }
}

fn line_of<'a>(listing: &'a str, name: &str) -> Option<&'a str> {
    listing.lines().find_map(|line| line.strip_prefix("cuda ").unwrap_or(line).strip_prefix(name)?.strip_prefix(':'))
}
