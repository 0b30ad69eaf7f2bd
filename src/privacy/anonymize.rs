//! Replaces the user's own names in such a way that the recording gets the same diagnosis.

use super::aliases::NumberedAliases;
use super::ownership::{NamesKeptWhenAnonymizing, file_name, is_in_system_directory, public_python_path};
use crate::analysis::stacks::{ANONYMIZED_LIBRARY_FOLDER, is_library_path, path_in_system_headers};
use crate::cpp_names::{identifier, is_in_library_namespace};
use crate::cuda::{driver, stubs};
use crate::debugger::{DebuggerSettingsAndBreakpoints, gdb_command_text, gdb_commands, sanitizer};
use crate::recording::{DebuggerQuery, RecordedTextKind, Recording};
use regex::Regex;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

const LEFT_OUT: &str = "…";
const SOURCE_EXTENSIONS: &str = "c cc cpp cxx cu cuh h hh hpp inl f f90 go rs py S";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

static IMPERSONAL_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| pattern(&[gdb_commands::IMPERSONAL_PATTERN, sanitizer::IMPERSONAL_PATTERN].join("|")));
static COMMAND_VERB: LazyLock<Regex> =
    LazyLock::new(|| pattern(&[gdb_commands::VERB_PATTERN, sanitizer::FILTER_PATTERN].join("|")));
static IMPERSONAL_BREAKPOINT_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(DebuggerSettingsAndBreakpoints::IMPERSONAL_PATTERN));
static DRIVER_THREAD: LazyLock<Regex> = LazyLock::new(|| pattern(driver::THREAD_NAME_PATTERN));
static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[\s"'=:])([~.]*/[^/\s"'][^\s"']*)"#));

struct Anonymizer {
    public: NamesKeptWhenAnonymizing,
    /// The new names of launch stubs and kernels. The analysis must still recognize a stub by its name.
    launches: FxHashMap<String, String>,
    kernels: NumberedAliases,
    functions: NumberedAliases,
    sources: NumberedAliases,
    binaries: NumberedAliases,
    threads: NumberedAliases,
}

pub fn anonymize(recording: &mut Recording) {
    let [kernels, functions, sources, binaries, threads] =
        ["kernel", "function", "file", "binary", "thread"].map(NumberedAliases::new);
    let (public, launches) = (NamesKeptWhenAnonymizing::of(recording), FxHashMap::default());
    let mut anonymizer = Anonymizer { public, launches, kernels, functions, sources, binaries, threads };
    anonymizer.name_launches(recording);
    for module in recording.modules.iter_mut().filter(|module| !anonymizer.public.files.contains(module.file_name())) {
        module.build_id = None;
    }
    for run in &mut recording.runs {
        // The program may have no module: it can be a script, or too short for a sample.
        let program = run.start.command.first().map(|program| file_name(program));
        program
            .filter(|program| !anonymizer.public.files.contains(*program))
            .map(|program| anonymizer.binaries.number(program));
    }
    recording.edit_texts(&mut |kind, text| {
        *text = match kind {
            RecordedTextKind::Path => anonymizer.path(text),
            RecordedTextKind::Symbol => anonymizer.symbol(text),
            RecordedTextKind::Name => anonymizer.thread(text),
            RecordedTextKind::Typed => anonymizer.typed(text),
            RecordedTextKind::Command => {
                match (super::recognizable_part_of_own(text), gdb_command_text::impersonal_start(text)) {
                    (Some(own), _) => own.into(),
                    (None, start) if start == text => start.into(),
                    (None, start) => format!("{start} {LEFT_OUT}").trim_start().into(),
                }
            }
            RecordedTextKind::Expression => LEFT_OUT.into(),
            RecordedTextKind::Answer(DebuggerQuery::Breakpoints) => text.lines().map(breakpoint_line).collect(),
            RecordedTextKind::Answer(_) | RecordedTextKind::Other => without_paths(text),
        }
    });
}

impl Anonymizer {
    fn name_launches(&mut self, recording: &Recording) {
        let mut instances = NumberedAliases::new("");
        let functions =
            recording.frames.iter().flat_map(|frame| frame.naming.functions.iter().chain(&frame.naming.callee));
        let sampled = functions.filter_map(|function| Some((Some(&function.name), function.kernel.as_ref()?)));
        let traced = recording.runs.iter().flat_map(|run| &run.gpu_trace).flat_map(|trace| &trace.kernels);
        for (stub, kernel) in sampled.chain(traced.filter_map(|kernel| Some((None, kernel.name.as_ref()?)))) {
            let base = self.kernels.give(identifier(kernel));
            let alias =
                if kernel == identifier(kernel) { base } else { format!("{base}<{}>", instances.number(kernel)) };
            if let Some(stub) = stub.filter(|stub| stubs::is_stub(stub)) {
                self.launches.insert(stub.clone(), format!("{}{alias}", stubs::STUB_MARK));
            }
            self.launches.insert(kernel.clone(), alias);
        }
    }

    fn symbol(&mut self, name: &str) -> String {
        match self.launches.get(name) {
            _ if self.public.symbols.contains(name) => name.into(),
            Some(alias) => alias.clone(),
            // A name that could not be demangled has its template arguments all through it.
            None if self.public.templates.contains(name) && !name.starts_with("_Z") && !name.starts_with("_R") => {
                name.split_once(['<', '(']).map_or(name.into(), |(template, _)| format!("{template}<{LEFT_OUT}>"))
            }
            None if stubs::is_stub(name) => format!("{}{}", stubs::WRAPPER_MARK, self.functions.give(name)),
            // The namespace keeps the function a library's. The rest of its name may be the user's.
            None if let Some((library, _)) = name.split_once("::").filter(|_| is_in_library_namespace(name)) => {
                format!("{library}::{}", self.functions.give(name))
            }
            None if name == "py::<module>" => name.into(),
            None if name.starts_with("py::") => format!("py::{}", self.functions.give(name)),
            None => self.kernels.known(identifier(name)).unwrap_or_else(|| self.functions.give(name)),
        }
    }

    fn path(&mut self, path: &str) -> String {
        let name = file_name(path);
        let folder = if is_library_path(path) || self.public.library_sources.contains(path) {
            ANONYMIZED_LIBRARY_FOLDER
        } else {
            ""
        };
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        match extension
            .filter(|extension| SOURCE_EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension)))
        {
            _ if is_in_system_directory(path) || (self.public.sources.contains(path) && !path.starts_with('~')) => {
                path.into()
            }
            _ if let Some(part) = path_in_system_headers(path) => part.into(),
            _ if ["<string>", "<stdin>"].contains(&path) => path.into(),
            _ if let Some(public) = public_python_path(path) => public,
            _ if self.public.files.contains(name) => format!("{folder}{name}"),
            Some(extension) => format!("{folder}{}.{extension}", self.sources.give(name)),
            None => format!("{folder}{}", self.binaries.give(name)),
        }
    }

    fn thread(&mut self, name: &str) -> String {
        match self.binaries.known(name) {
            _ if self.public.threads.contains(name)
                || self.public.files.contains(name)
                || DRIVER_THREAD.is_match(name) =>
            {
                name.into()
            }
            alias => alias.unwrap_or_else(|| self.threads.give(name)),
        }
    }

    fn typed(&self, text: &str) -> String {
        match COMMAND_VERB.find(text) {
            _ if IMPERSONAL_COMMAND.is_match(text) => text.into(),
            Some(verb) => format!("{}{LEFT_OUT}", verb.as_str()),
            None if self.public.files.contains(file_name(text)) => file_name(text).into(),
            None => self.binaries.known(file_name(text)).unwrap_or(LEFT_OUT.into()),
        }
    }
}

fn breakpoint_line(line: &str) -> String {
    match IMPERSONAL_BREAKPOINT_LINE.find(line) {
        Some(kept) if kept.len() == line.len() => format!("{line}\n"),
        Some(kept) => format!("{} {LEFT_OUT}\n", kept.as_str()),
        None => String::new(),
    }
}

fn without_paths(text: &str) -> String {
    let replace = |found: &regex::Captures| match is_in_system_directory(&found[1]) {
        true => found[0].to_owned(),
        false => found[0].replace(&found[1], LEFT_OUT),
    };
    PATH.replace_all(text, replace).into()
}
