//! Replaces every name that is not known to be public, in such a way that the recording gets the same diagnosis.

use super::aliases::NumberedAliases;
use super::breakpoint_list;
use super::commands::is_impersonal;
use super::folders::{LibraryFiles, public_path};
use super::known::files::{is_common_folder, is_public_binary};
use super::known::{functions, words};
use super::ownership::NamesKeptWhenAnonymizing;
use super::text::{LEFT_OUT, file_name, pattern};
use super::threads::{default_thread_name, is_public_thread};
use crate::cpp_names::{identifier, is_in_library_namespace, takes_lambda, without_template_arguments};
use crate::cuda::stubs;
use crate::debugger::{gdb_command_text, gdb_commands, sanitizer};
use crate::recording::{DebuggerQuery, PrivateUserAndHostNames, RecordedTextKind as Kind, Recording};
use regex::Regex;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

const SOURCE_EXTENSIONS: &str = "c cc cpp cxx cu cuh h hh hpp inl f f90 go rs py S";

static COMMAND_VERB: LazyLock<Regex> =
    LazyLock::new(|| pattern(&[gdb_commands::VERB_PATTERN, sanitizer::FILTER_PATTERN].join("|")));

struct Anonymizer {
    public: NamesKeptWhenAnonymizing,
    libraries: LibraryFiles,
    /// The new names of launch stubs and kernels. The analysis must still recognize a stub by its name.
    launches: FxHashMap<String, String>,
    /// The new names of the threads that are named for their programs.
    main_threads: FxHashMap<String, String>,
    kernels: NumberedAliases,
    functions: NumberedAliases,
    sources: NumberedAliases,
    binaries: NumberedAliases,
    threads: NumberedAliases,
    processes: NumberedAliases,
}

pub fn anonymize(recording: &mut Recording) {
    let mut anonymizer = Anonymizer::of(recording);
    recording.identity = Some(PrivateUserAndHostNames::default());
    for module in &mut recording.modules {
        let is_public = |id: &String| is_public_binary(&module.path) && id.chars().all(|c| c.is_ascii_hexdigit());
        module.build_id = module.build_id.take().filter(is_public);
    }
    recording.edit_texts(&mut |kind, text| {
        *text = match kind {
            Kind::Path => anonymizer.path(text),
            Kind::Symbol => anonymizer.symbol(text),
            Kind::ThreadName => anonymizer.program(text).unwrap_or_else(|| anonymizer.threads.give(text)),
            Kind::OtherProcessName => anonymizer.program(text).unwrap_or_else(|| anonymizer.processes.give(text)),
            Kind::Typed => anonymizer.typed(text),
            Kind::Command => command(text),
            Kind::Remedy => remedy(text),
            Kind::Pattern | Kind::Location | Kind::Condition | Kind::Message => LEFT_OUT.into(),
            Kind::Answer(DebuggerQuery::Breakpoints) => breakpoint_list::anonymize(text),
            Kind::Answer(_) | Kind::ToolOutput | Kind::VariableName | Kind::VariableValue => words::only_known(text),
        }
    });
}

impl Anonymizer {
    fn of(recording: &Recording) -> Self {
        let mut anonymizer = Self {
            public: NamesKeptWhenAnonymizing::of(recording),
            libraries: LibraryFiles::of(recording),
            launches: FxHashMap::default(),
            main_threads: FxHashMap::default(),
            kernels: NumberedAliases::new("kernel"),
            functions: NumberedAliases::new("function"),
            sources: NumberedAliases::new("file"),
            binaries: NumberedAliases::new("binary"),
            threads: NumberedAliases::new("thread"),
            processes: NumberedAliases::new("process"),
        };
        anonymizer.name_launches(recording);
        anonymizer.name_programs(recording);
        anonymizer
    }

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

    /// A program may have no module: it can be a script, or too short for a sample.
    fn name_programs(&mut self, recording: &Recording) {
        let commands = recording.runs.iter().filter_map(|run| run.start.command.first());
        let executables = recording.runs.iter().flat_map(|run| &run.processes).map(|process| &process.executable);
        // A command without a folder was found on PATH. Its process shows whether it is the system's.
        let commands = commands.filter(|command| !is_public_thread(command));
        for program in commands.chain(executables).filter(|program| !is_public_binary(program)) {
            let alias = self.binaries.give(file_name(program));
            self.main_threads.entry(default_thread_name(program).into()).or_insert(alias);
        }
    }

    fn symbol(&mut self, name: &str) -> String {
        let template = name.split(['<', '(']).next().unwrap_or(name);
        match self.launches.get(name) {
            _ if self.public.symbols.contains(name) || functions::is_public(name) => name.into(),
            Some(alias) => alias.clone(),
            None if stubs::is_stub(name) => format!("{}{}", stubs::WRAPPER_MARK, self.functions.give(name)),
            None if self.public.templates.contains(name) && template == name => name.into(),
            None if self.public.templates.contains(name) || functions::is_public(template) => {
                format!("{template}<{LEFT_OUT}>")
            }
            None => self.users_function(name),
        }
    }

    /// The new name keeps the start by which the analysis tells whose code the function is.
    fn users_function(&mut self, name: &str) -> String {
        if let Some((library, _)) = name.split_once("::").filter(|_| is_in_library_namespace(name)) {
            format!("{library}::{}", self.functions.give(name))
        } else if let Some(start) = functions::telling_start(name) {
            format!("{start}{}", self.functions.give(name))
        } else if name.starts_with("py::") {
            format!("py::{}", self.functions.give(name))
        } else if let Some(kernel) = self.kernels.known(identifier(name)) {
            kernel
        } else if self.public.like_cuda_calls.contains(name) {
            format!("cudaFunction_{}", self.functions.number(name))
        } else if takes_lambda(name) {
            // The analysis knows a launch wrapper by this form.
            format!(
                "{}<{{lambda#{}}}>",
                self.functions.give(&without_template_arguments(name)),
                self.functions.number(name)
            )
        } else {
            self.functions.give(name)
        }
    }

    fn path(&mut self, path: &str) -> String {
        if let Some(public) = public_path(path) {
            return public;
        }
        if ["<string>", "<stdin>"].contains(&path) {
            return path.into();
        }
        let name = file_name(path);
        let mark = self.libraries.mark(path);
        if is_public_binary(path) || self.public.sources.contains(path) {
            let is_usual_place = is_common_folder(&path[..path.len() - name.len()]);
            return if is_usual_place { path.into() } else { format!("{mark}{name}") };
        }
        let is_of_source = |extension| SOURCE_EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension));
        match name.rsplit_once('.') {
            Some((_, extension)) if is_of_source(extension) => format!("{mark}{}.{extension}", self.sources.give(name)),
            _ => format!("{mark}{}", self.binaries.give(name)),
        }
    }

    /// The new name of a thread or a process that is named for a program of the run, or for a public one.
    fn program(&self, name: &str) -> Option<String> {
        self.main_threads.get(name).cloned().or_else(|| is_public_thread(name).then(|| name.into()))
    }

    fn typed(&self, text: &str) -> String {
        let name = file_name(text);
        if is_impersonal(text) {
            words::only_known(text)
        } else if let Some(verb) = COMMAND_VERB.find(text) {
            words::only_known(verb.as_str()) + LEFT_OUT
        } else if let Some(alias) = self.binaries.known(name) {
            alias
        } else if is_public_thread(name) {
            name.into()
        } else {
            LEFT_OUT.into()
        }
    }
}

fn command(text: &str) -> String {
    if let Some(own) = gdb_commands::recognizable_part_of_own(text) {
        return own.into();
    }
    let start = gdb_command_text::impersonal_start(text);
    // Only its form shows that a command is one of the machine interface, and a script can add such commands.
    let kept = if start.starts_with('-') { words::only_known(start) } else { start.into() };
    if start == text { kept } else { format!("{kept} {LEFT_OUT}").trim_start().into() }
}

/// A remedy for the sanitizer names a kernel.
fn remedy(text: &str) -> String {
    match text.split_once('=') {
        Some((option, _)) => format!("{}={LEFT_OUT}", words::only_known(option)),
        None => words::only_known(text),
    }
}
