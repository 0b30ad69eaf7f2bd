//! Which functions and source files of a recording are public. The file that holds the code decides that, and never the
//! role of a process: between its `fork` and its `execve`, a debugger's helper still has the user's executable.

use super::known::files::{is_public_binary, public_header_path, public_python_path};
use crate::cpp_names::is_in_library_namespace;
use crate::cuda::api;
use crate::debugger::{self, gdb_internals};
use crate::recording::{Function, Recording};
use rustc_hash::FxHashSet;
use std::path::Path;

/// The names that `--anonymize` keeps, in whole or in part.
#[derive(Default)]
pub struct NamesKeptWhenAnonymizing {
    /// The source files of public modules.
    pub sources: FxHashSet<String>,
    /// Functions in public modules. Their whole names are kept, since no type of the user's can be in them.
    pub symbols: FxHashSet<String>,
    /// Public functions that were compiled into the user's module. Their template arguments may be the user's types.
    pub templates: FxHashSet<String>,
    /// Functions without debug info that are named like CUDA calls. Each may be the user's, or part of a newer runtime.
    pub like_cuda_calls: FxHashSet<String>,
}

impl NamesKeptWhenAnonymizing {
    pub fn of(recording: &Recording) -> Self {
        let mut public = Self::default();
        let is_public_module = modules_with_public_code(recording);
        for frame in &recording.frames {
            for function in frame.naming.functions.iter().chain(&frame.naming.callee) {
                match frame.module {
                    Some(module) if is_public_module[module.index()] => public.add_public(function),
                    Some(_) => public.add_linked(function),
                    None if is_in_public_python(function) => public.add_public(function),
                    None => {}
                }
            }
        }
        public
    }

    /// The function's kernel stays private: a frame in the driver names the user's kernel that it launches.
    fn add_public(&mut self, function: &Function) {
        self.symbols.insert(function.name.clone());
        self.sources.extend(function.source.as_ref().map(|source| source.file.clone()));
    }

    /// With only a table of lines, the user's function has the header of whatever was inlined into it. So the name has
    /// to be a library's too.
    fn add_linked(&mut self, function: &Function) {
        let name = &function.name;
        let is_librarys =
            is_in_library_namespace(name) || ["core::", "alloc::"].iter().any(|start| name.starts_with(start));
        match &function.source {
            Some(source) if is_librarys && public_header_path(&source.file).is_some() => {
                self.templates.insert(name.clone());
            }
            None if api::has_api_form(name) => {
                self.like_cuda_calls.insert(name.clone());
            }
            _ => {}
        }
    }
}

fn is_in_public_python(function: &Function) -> bool {
    function.source.as_ref().is_some_and(|source| public_python_path(&source.file).is_some())
}

/// One flag for each module. A gdb that a site has renamed shows by its functions, which the diagnosis needs.
fn modules_with_public_code(recording: &Recording) -> Vec<bool> {
    let mut is_public: Vec<_> = recording.modules.iter().map(|module| is_public_binary(&module.path)).collect();
    let is_gdbs = |function: &Function| gdb_internals::FUNCTIONS.iter().any(|known| known.name == function.name);
    for frame in recording.frames.iter().filter(|frame| frame.naming.functions.iter().any(is_gdbs)) {
        if let Some(index) = frame.module.map(|module| module.index()) {
            is_public[index] |= debugger::by_executable(Path::new(&recording.modules[index].path)).is_some();
        }
    }
    is_public
}
