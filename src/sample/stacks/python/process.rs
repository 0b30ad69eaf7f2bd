//! Notices when a process has CPython mapped, which may be long after its start.

use super::command_line::{PythonScriptOrModule, program_of};
use super::interleave::PythonEvalFunctionLocation;
use super::interpreter::{PythonInterpreter, PythonRuntimeAddresses};
use super::lasting_code::CodeObjectReuseTracker;
use crate::linux::{Address, Tid};
use crate::recording::{Process, ProcessRole, RecordedPythonInfo, StackEndReason};
use crate::sample::stacks::code::{AddressSpace, ExecutableMappings, MappedElfFile};
use crate::unwind::{MappedCode, UnwoundStack};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

/// All threads of a process share one.
#[derive(Default)]
pub struct ProcessPythonState {
    /// Debuggers embed Python too, but their frames are no part of the program.
    is_enabled: bool,
    program: PythonScriptOrModule,
    searched: Mutex<FilesSearchedForPython>,
    interpreter: OnceLock<PythonInterpreter>,
    eval_function: OnceLock<PythonEvalFunctionLocation>,
    is_recorded: AtomicBool,
    pub(super) lasting_code: Mutex<CodeObjectReuseTracker>,
}

#[derive(Default)]
struct FilesSearchedForPython {
    regions: ExecutableMappings,
    /// Where the files were that could have been an interpreter.
    candidates: Vec<Address>,
}

impl ProcessPythonState {
    pub fn new(process: &Process, arguments: &[Vec<u8>]) -> Arc<Self> {
        // A program that embeds Python has a command line of its own.
        let is_python_command = process.executable.rsplit('/').next().is_some_and(|name| name.starts_with("python"));
        Arc::new(Self {
            is_enabled: process.role == ProcessRole::Ordinary,
            program: if is_python_command { program_of(arguments) } else { PythonScriptOrModule::default() },
            ..Self::default()
        })
    }

    /// Returns the process's record once, after its interpreter has been found.
    pub fn take_record(&self) -> Option<RecordedPythonInfo> {
        let interpreter = self.interpreter.get().filter(|_| !self.is_recorded.swap(true, Ordering::Relaxed))?;
        Some(RecordedPythonInfo {
            version: interpreter.version.clone(),
            has_frames: interpreter.internals.is_some(),
            script: self.program.script.clone(),
            module: self.program.module.clone(),
        })
    }

    pub(super) fn internals(&self) -> Option<&PythonRuntimeAddresses> {
        self.interpreter.get()?.internals.as_ref()
    }

    pub(super) fn eval_function(&self) -> Option<&PythonEvalFunctionLocation> {
        self.eval_function.get()
    }

    /// `regions` are those by which the stack was unwound.
    pub(super) fn note_native_stack(
        &self,
        native: &UnwoundStack,
        address_space: &AddressSpace,
        regions: &ExecutableMappings,
        via_tid: Tid,
    ) {
        self.search(regions);
        let Some(internals) = self.internals().filter(|_| self.eval_function().is_none()) else { return };
        // Locating an address makes its file a module of the recording, which must wait until the process runs that file.
        let eval = internals.eval_function;
        let has_run = regions.modules_in(eval..eval.offset(1)).any(|module| module.is_some());
        if (has_run || native.end == StackEndReason::NoUnwindInfo)
            && let Some(MappedCode::File(at)) = address_space.mapped_at(regions, eval, via_tid)
        {
            self.eval_function.get_or_init(|| PythonEvalFunctionLocation {
                module: at.module.id,
                parts: at.module.parts_of(at.address),
            });
        }
    }

    /// Looks for the interpreter in mappings that have not been searched before.
    fn search(&self, regions: &ExecutableMappings) {
        if !self.is_enabled || self.interpreter.get().is_some() {
            return;
        }
        let mut searched = self.searched.lock();
        if std::mem::replace(&mut searched.regions, regions.clone()).is_same_reading(regions) {
            return;
        }
        let is_library = |file: &MappedElfFile| file.name.contains(".so");
        let mut files: Vec<_> =
            regions.files().filter(|file| !is_library(file) || file.name.starts_with("libpython")).collect();
        files.sort_by_key(is_library);
        let candidates: Vec<_> = files.iter().map(|file| file.load_bias).collect();
        if candidates == searched.candidates {
            return;
        }
        searched.candidates = candidates;
        if let Some(interpreter) = PythonInterpreter::find(&files) {
            self.interpreter.get_or_init(|| interpreter);
        }
    }
}
