//! Hides the names of threads and of other people's processes. A program can build such a name from its data.

use super::aliases::NumberedAliases;
use super::known::files::{is_name_of_system_file, is_public_binary};
use super::known::words;
use super::numbers::without_long_numbers;
use super::text::{file_name, pattern};
use crate::cuda::driver;
use crate::recording::Recording;
use regex::Regex;
use rustc_hash::FxHashSet;
use std::sync::LazyLock;

/// Linux cuts a thread's name to this many bytes.
const NAME_LIMIT: usize = 15;

/// Matches the names that gdb and PyTorch give their threads, and those of tools that Linux has cut.
static TOOL_THREAD: LazyLock<Regex> = LazyLock::new(|| {
    let tools = "gdb worker|compute-sanitiz|TreeLauncherSub|pt_(?:autograd_[0-9]+|data_pin|data_worker|main_thread)";
    pattern(&format!("^(?:{tools})$|{}", driver::THREAD_NAME_PATTERN))
});

pub fn is_public_thread(name: &str) -> bool {
    // A file with one of these names may be the user's own, but the name tells nothing.
    ["python", "python3"].contains(&name)
        || TOOL_THREAD.is_match(name)
        || (!name.contains('/') && is_public_binary(name))
        || is_name_of_system_file(name)
}

/// The name that a program's threads have unless it gives them others.
pub fn default_thread_name(program: &str) -> &str {
    let name = file_name(program);
    &name[..name.floor_char_boundary(NAME_LIMIT)]
}

/// Keeps a name that tells nothing beyond what the rest of the shared recording does.
pub struct ThreadAliases {
    programs: FxHashSet<String>,
    words_in_functions: FxHashSet<String>,
    threads: NumberedAliases,
    processes: NumberedAliases,
}

impl ThreadAliases {
    pub fn of(recording: &Recording) -> Self {
        let mut programs = FxHashSet::default();
        for run in &recording.runs {
            let executables = run.processes.iter().map(|process| &process.executable);
            let scripts = run.python.values().filter_map(|python| python.script.as_ref());
            let command = run.start.command.first().filter(|_| run.start.attached_to.is_none());
            programs.extend(executables.chain(scripts).chain(command).map(|path| default_thread_name(path).to_owned()));
        }
        let functions = recording.frames.iter().flat_map(|frame| &frame.naming.functions);
        // The folders in a function's name are hidden, and so make no word public.
        let names = functions.map(|function| &function.name).filter(|name| !name.contains('/'));
        let distinct_words: FxHashSet<_> = names.flat_map(|name| words::runs_of_letters(name)).collect();
        Self {
            programs,
            words_in_functions: distinct_words.into_iter().map(str::to_lowercase).collect(),
            threads: NumberedAliases::new("thread"),
            processes: NumberedAliases::new("process"),
        }
    }

    pub fn hide_thread(&mut self, name: &str) -> String {
        let is_shown_anyway =
            |word: &str| words::are_all_known(word) || self.words_in_functions.contains(&word.to_lowercase());
        let has_only_shown_words =
            words::runs_of_letters(name).all(is_shown_anyway) && without_long_numbers(name) == name;
        if has_only_shown_words || self.is_of_known_program(name) { name.into() } else { self.threads.give(name) }
    }

    pub fn hide_process(&mut self, name: &str) -> String {
        if self.is_of_known_program(name) { name.into() } else { self.processes.give(name) }
    }

    fn is_of_known_program(&self, name: &str) -> bool {
        is_public_thread(name) || self.programs.contains(name)
    }
}
