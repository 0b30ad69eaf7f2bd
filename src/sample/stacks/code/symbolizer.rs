//! Names frames on a thread of its own while the program runs.

use crate::recording::{FrameFunctionNames, FrameId, Function, ModuleId, Record, RecordSink};
use crate::symbols::{ElfImage, ModuleSymbolizer, generated_function, launch_function};
use crate::unwind::UnwoundFrame;
use crossbeam_channel::{Receiver, Sender};
use std::path::PathBuf;
use std::sync::Arc;

pub enum SymbolizerRequest {
    /// Announces the module that has the next id.
    Module(Arc<ElfImage>, PathBuf),
    /// Announces the name of generated code that has the next id.
    GeneratedName(String),
    /// Does the same for a name that needs no parsing.
    GeneratedFunction(Function),
    /// Does the same for a launch call and the symbol of the kernel that it launches.
    Launch(&'static str, String),
    Frame(FrameId, UnwoundFrame),
    /// The sender is dropped when all earlier requests are done.
    Barrier(#[expect(dead_code, reason = "held for its drop")] Sender<()>),
}

pub struct BackgroundSymbolizer(Sender<SymbolizerRequest>);

impl BackgroundSymbolizer {
    pub fn start(sink: RecordSink, debug_directories: Vec<PathBuf>) -> std::io::Result<Self> {
        let (sender, requests) = crossbeam_channel::unbounded();
        // Demanglers recurse as deeply as names nest.
        let thread = std::thread::Builder::new().name("resolver".into()).stack_size(16 << 20);
        thread.spawn(move || serve(&requests, &sink, &debug_directories))?;
        Ok(Self(sender))
    }

    pub fn send(&self, request: SymbolizerRequest) {
        let _ = self.0.send(request);
    }

    pub fn wait(&self) {
        let (barrier, passed) = crossbeam_channel::bounded(0);
        self.send(SymbolizerRequest::Barrier(barrier));
        let _ = passed.recv();
    }
}

fn serve(requests: &Receiver<SymbolizerRequest>, sink: &RecordSink, debug_directories: &[PathBuf]) {
    let (mut modules, mut generated) = (Vec::new(), Vec::new());
    for request in requests {
        match request {
            SymbolizerRequest::Module(image, path) => {
                let id = ModuleId::from_index(modules.len());
                if image.has_device_debug_code() {
                    sink.send(Record::DeviceDebug(id));
                }
                if image.has_symbol_index() {
                    sink.send(Record::SymbolIndex(id));
                }
                image.nvcc_version().into_iter().for_each(|version| sink.send(Record::Nvcc(id, version)));
                modules.push((image, path, None));
            }
            SymbolizerRequest::GeneratedName(name) => generated.push(generated_function(&name)),
            SymbolizerRequest::GeneratedFunction(function) => generated.push(function),
            SymbolizerRequest::Launch(call, kernel) => generated.push(launch_function(call, &kernel)),
            SymbolizerRequest::Frame(id, UnwoundFrame { name: Some(name), .. }) => {
                sink.send(Record::Names(
                    id,
                    FrameFunctionNames { functions: vec![generated[name.0].clone()], callee: None },
                ));
            }
            SymbolizerRequest::Frame(id, UnwoundFrame { module: Some(module), address, start, .. }) => {
                let (image, path, names) = &mut modules[module.index()];
                let names = names.get_or_insert_with(|| ModuleSymbolizer::load(image, path, debug_directories));
                let frame_names = FrameFunctionNames {
                    functions: names.functions_at(address, start),
                    callee: names.callee_at(image, address),
                };
                if frame_names != FrameFunctionNames::default() {
                    sink.send(Record::Names(id, frame_names));
                }
            }
            SymbolizerRequest::Frame(..) | SymbolizerRequest::Barrier(_) => {}
        }
    }
}
