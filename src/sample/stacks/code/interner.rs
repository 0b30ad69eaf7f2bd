//! Gives modules, frames and stacks their ids, and writes each to the recording once.

use super::symbolizer::{BackgroundSymbolizer, SymbolizerRequest};
use crate::cuda::libraries;
use crate::recording::{Frame, FrameId, Module, ModuleId, Record, RecordSink, Stack, StackId};
use crate::sample::stacks::kernels::LibcudaLaunchCallFinder;
use crate::symbols::{ElfImage, python_function};
use crate::unwind::{JitFunctionNameId, ModuleUnwindInfo, UnwoundFrame, UnwoundStack};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// Tells files apart. An inode is not reused while dbgprof has the file mapped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileIdentity {
    pub path: PathBuf,
    pub inode: u64,
    /// The time is part of the identity, since a file can be rewritten in place.
    pub modified: Option<std::time::SystemTime>,
}

/// One interner serves all runs of a recording.
pub struct StackInterner {
    pub sink: RecordSink,
    pub known_drivers: RwLock<Vec<LibcudaLaunchCallFinder>>,
    symbolizer: BackgroundSymbolizer,
    images: Mutex<FxHashMap<FileIdentity, Arc<ElfImage>>>,
    modules: Mutex<FxHashMap<FileIdentity, Arc<ModuleUnwindInfo>>>,
    driver_modules: Mutex<Vec<ModuleId>>,
    generated_names: Mutex<FxHashMap<String, JitFunctionNameId>>,
    ids: Mutex<FrameAndStackIdMaps>,
}

#[derive(Default)]
struct FrameAndStackIdMaps {
    frames: FxHashMap<UnwoundFrame, FrameId>,
    stacks: FxHashMap<Stack, StackId>,
}

impl StackInterner {
    pub fn new(sink: RecordSink, debug_directories: Vec<PathBuf>) -> std::io::Result<Arc<Self>> {
        let symbolizer = BackgroundSymbolizer::start(sink.clone(), debug_directories)?;
        Ok(Arc::new(Self {
            sink,
            known_drivers: RwLock::default(),
            symbolizer,
            images: Mutex::default(),
            modules: Mutex::default(),
            driver_modules: Mutex::default(),
            generated_names: Mutex::default(),
            ids: Mutex::default(),
        }))
    }

    pub fn image(&self, identity: &FileIdentity, open: impl FnOnce() -> Option<ElfImage>) -> Option<Arc<ElfImage>> {
        let known = self.images.lock().get(identity).cloned();
        known.or_else(|| {
            let image = Arc::new(open()?);
            Some(self.images.lock().entry(identity.clone()).or_insert(image).clone())
        })
    }

    /// A file becomes a module of the recording when a stack first passes through it.
    pub fn module(&self, identity: FileIdentity, image: Arc<ElfImage>) -> Arc<ModuleUnwindInfo> {
        let mut modules = self.modules.lock();
        if let Some(unwind_info) = modules.get(&identity) {
            return unwind_info.clone();
        }
        let unwind_info = Arc::new(ModuleUnwindInfo::new(ModuleId::from_index(modules.len()), image.clone()));
        let module = Module {
            path: identity.path.to_string_lossy().into(),
            build_id: image.build_id.clone(),
            has_device_debug_code: false,
            has_symbol_index: false,
            nvcc_version: None,
        };
        if libraries::starts_driver_threads(module.short_name()) {
            self.driver_modules.lock().push(unwind_info.id);
            self.known_drivers.write().extend(LibcudaLaunchCallFinder::of(unwind_info.id, module.file_name(), &image));
        }
        self.sink.send(Record::Module(module));
        self.symbolizer.send(SymbolizerRequest::Module(image, identity.path.clone()));
        modules.insert(identity, unwind_info.clone());
        unwind_info
    }

    pub fn generated_name(&self, name: &str) -> JitFunctionNameId {
        self.intern_name(name.into(), || SymbolizerRequest::GeneratedName(name.into()))
    }

    /// Names one line of a Python function.
    pub fn python_function(&self, name: &str, file: &str, line: u32) -> JitFunctionNameId {
        // No name in a perf map has a line break, so the two kinds of key cannot collide.
        self.intern_name(format!("{name}\n{file}\n{line}"), || {
            SymbolizerRequest::GeneratedFunction(python_function(name, file, line))
        })
    }

    /// Names a launch call together with the kernel that it launches.
    pub fn launch(&self, call: &'static str, kernel_symbol: &str) -> JitFunctionNameId {
        // This key has one line break, and the key of a Python function has at least two.
        self.intern_name(format!("{call}\n{kernel_symbol}"), || SymbolizerRequest::Launch(call, kernel_symbol.into()))
    }

    fn intern_name(&self, key: String, request: impl FnOnce() -> SymbolizerRequest) -> JitFunctionNameId {
        let mut names = self.generated_names.lock();
        let next = JitFunctionNameId(names.len());
        *names.entry(key).or_insert_with(|| {
            self.symbolizer.send(request());
            next
        })
    }

    /// Whether a stack has passed through libcuda.
    pub fn has_driver(&self) -> bool {
        !self.driver_modules.lock().is_empty()
    }

    /// Whether the stack is that of a thread which libcuda or libcudadebugger started.
    pub fn starts_in_driver(&self, unwound: &UnwoundStack) -> bool {
        const LIBC_FRAMES: usize = 2;
        let start_routine = unwound.frames.iter().rev().nth(LIBC_FRAMES).and_then(|frame| frame.module);
        start_routine.is_some_and(|module| self.driver_modules.lock().contains(&module))
    }

    /// Returns the stack's id, or `None` for a stack without frames.
    pub fn stack(&self, unwound: &UnwoundStack) -> Option<StackId> {
        unwound.frames.first()?;
        let FrameAndStackIdMaps { frames, stacks } = &mut *self.ids.lock();
        let stack = Stack {
            frames: unwound.frames.iter().rev().map(|frame| self.frame(frames, frame)).collect(),
            end: unwound.end,
        };
        let next = StackId::from_index(stacks.len());
        Some(*stacks.entry(stack).or_insert_with_key(|stack| {
            self.sink.send(Record::Stack(stack.clone()));
            next
        }))
    }

    fn frame(&self, frames: &mut FxHashMap<UnwoundFrame, FrameId>, frame: &UnwoundFrame) -> FrameId {
        let next = FrameId::from_index(frames.len());
        *frames.entry(*frame).or_insert_with(|| {
            let UnwoundFrame { module, address, start, .. } = *frame;
            self.sink.send(Record::Frame(Frame { module, address, start, naming: Default::default() }));
            self.symbolizer.send(SymbolizerRequest::Frame(next, *frame));
            next
        })
    }

    /// Returns once every frame so far has its names in the recording.
    pub fn wait_for_names(&self) {
        self.symbolizer.wait();
    }
}
