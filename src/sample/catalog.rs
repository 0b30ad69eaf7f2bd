//! Gives modules, frames and stacks their ids, and writes each to the recording once.

use super::resolver::{Request, Resolver};
use crate::cuda::libraries;
use crate::recording::{Frame, FrameId, Module, ModuleId, Record, RecordSink, Stack, StackId};
use crate::symbols::ElfImage;
use crate::unwind::{GeneratedNameId, ModuleUnwindInfo, UnwoundFrame, UnwoundStack};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// Tells files apart. An inode is not reused while dbgprof has the file mapped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileKey {
    pub path: PathBuf,
    pub inode: u64,
    /// A file can be rewritten in place.
    pub modified: Option<std::time::SystemTime>,
}

/// Shared by all runs of a recording.
pub struct StackInterner {
    pub sink: RecordSink,
    resolver: Resolver,
    images: Mutex<FxHashMap<FileKey, Arc<ElfImage>>>,
    modules: Mutex<FxHashMap<FileKey, Arc<ModuleUnwindInfo>>>,
    driver_modules: Mutex<Vec<ModuleId>>,
    generated_names: Mutex<FxHashMap<String, GeneratedNameId>>,
    tables: Mutex<Tables>,
}

#[derive(Default)]
struct Tables {
    frames: FxHashMap<UnwoundFrame, FrameId>,
    stacks: FxHashMap<Stack, StackId>,
}

impl StackInterner {
    pub fn new(sink: RecordSink, debug_directories: Vec<PathBuf>) -> std::io::Result<Arc<Self>> {
        let resolver = Resolver::start(sink.clone(), debug_directories)?;
        Ok(Arc::new(Self {
            sink,
            resolver,
            images: Mutex::default(),
            modules: Mutex::default(),
            driver_modules: Mutex::default(),
            generated_names: Mutex::default(),
            tables: Mutex::default(),
        }))
    }

    pub(super) fn image(&self, key: &FileKey, open: impl FnOnce() -> Option<ElfImage>) -> Option<Arc<ElfImage>> {
        let known = self.images.lock().get(key).cloned();
        known.or_else(|| {
            let image = Arc::new(open()?);
            Some(self.images.lock().entry(key.clone()).or_insert(image).clone())
        })
    }

    /// A file becomes a module of the recording when a stack first passes through it.
    pub(super) fn module(&self, key: FileKey, image: Arc<ElfImage>) -> Arc<ModuleUnwindInfo> {
        let mut modules = self.modules.lock();
        if let Some(code) = modules.get(&key) {
            return code.clone();
        }
        let code = Arc::new(ModuleUnwindInfo::new(ModuleId::from_index(modules.len()), image.clone()));
        let module = Module {
            path: key.path.to_string_lossy().into(),
            build_id: image.build_id.clone(),
            has_device_debug_code: false,
        };
        if libraries::starts_driver_threads(module.short_name()) {
            self.driver_modules.lock().push(code.id);
        }
        self.sink.send(Record::Module(module));
        self.resolver.send(Request::Module(image, key.path.clone()));
        modules.insert(key, code.clone());
        code
    }

    pub(super) fn generated_name(&self, name: &str) -> GeneratedNameId {
        let mut names = self.generated_names.lock();
        let next = GeneratedNameId(names.len());
        *names.entry(name.into()).or_insert_with(|| {
            self.resolver.send(Request::GeneratedName(name.into()));
            next
        })
    }

    /// Whether a stack has passed through libcuda.
    pub fn has_driver(&self) -> bool {
        !self.driver_modules.lock().is_empty()
    }

    /// Whether the stack is that of a thread which libcuda or libcudadebugger started.
    pub(super) fn starts_in_driver(&self, trace: &UnwoundStack) -> bool {
        const LIBC_FRAMES: usize = 2;
        let routine = trace.places.iter().rev().nth(LIBC_FRAMES).and_then(|place| place.module);
        routine.is_some_and(|module| self.driver_modules.lock().contains(&module))
    }

    /// `None` for a trace without a frame.
    pub(super) fn stack(&self, trace: &UnwoundStack) -> Option<StackId> {
        trace.places.first()?;
        let Tables { frames, stacks } = &mut *self.tables.lock();
        let stack = Stack {
            frames: trace.places.iter().rev().map(|place| self.frame(frames, place)).collect(),
            end: trace.end,
        };
        let next = StackId::from_index(stacks.len());
        Some(*stacks.entry(stack).or_insert_with_key(|stack| {
            self.sink.send(Record::Stack(stack.clone()));
            next
        }))
    }

    fn frame(&self, frames: &mut FxHashMap<UnwoundFrame, FrameId>, place: &UnwoundFrame) -> FrameId {
        let next = FrameId::from_index(frames.len());
        *frames.entry(*place).or_insert_with(|| {
            let UnwoundFrame { module, address, start, .. } = *place;
            self.sink.send(Record::Frame(Frame { module, address, start, naming: Default::default() }));
            self.resolver.send(Request::Frame(next, *place));
            next
        })
    }

    /// Returns once every frame so far has its names in the recording.
    pub fn wait_for_names(&self) {
        self.resolver.wait();
    }
}
