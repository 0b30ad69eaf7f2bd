//! Reads one thread's Python stack in three steps. The thread must stand still only for the first, which reads the
//! frames and any code that may not last. The second reads the other code, and the third merges the frames with the
//! native stack.

use super::block_cache::RemoteMemoryBlockCache;
use super::code_object::{PythonCodeObjectCache, PythonFrame};
use super::frame_chain::{PythonEvalLoopCall, PythonFrameChain, RawPythonFrame};
use super::interleave::interleave;
use super::interpreter::PythonRuntimeAddresses;
use super::process::ProcessPythonState;
use super::thread_state::{PythonThreadStateAddress, PythonThreadStateSearch};
use crate::linux::procfs;
use crate::linux::{Address, Tid};
use crate::recording::StackEndReason;
use crate::sample::stacks::code::{AddressSpace, ExecutableMappings, StackInterner};
use crate::unwind::{UnwoundFrame, UnwoundStack};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

pub struct PythonStackReader {
    detector: Arc<ProcessPythonState>,
    tid: Tid,
    namespace_tid: OnceLock<Tid>,
    has_entered_python: AtomicBool,
    last_read: Mutex<PythonStackReadHints>,
}

#[derive(Default)]
struct PythonStackReadHints {
    thread_state: Option<PythonThreadStateAddress>,
    /// The next read mostly needs the same blocks, and gets them in one system call.
    blocks: Vec<Address>,
}

/// The result of the first step.
pub struct PartlyReadPythonStack<'a> {
    stack: UnmergedPythonStack<'a>,
    memory: RemoteMemoryBlockCache<'a>,
    code_read: Vec<Address>,
    code_to_read: Vec<Address>,
}

/// The result of the second step.
pub struct UnmergedPythonStack<'a> {
    detector: &'a ProcessPythonState,
    chain: PythonFrameChain,
    code: PythonCodeObjectCache,
}

impl PythonStackReader {
    pub fn new(detector: Arc<ProcessPythonState>, tid: Tid) -> Self {
        let (namespace_tid, has_entered_python, last_read) = Default::default();
        Self { detector, tid, namespace_tid, has_entered_python, last_read }
    }

    /// Learns from each native stack whether the process has an interpreter, and whether this thread uses it.
    pub fn note_native_stack(&self, native: &UnwoundStack, address_space: &AddressSpace, regions: &ExecutableMappings) {
        self.detector.note_native_stack(native, address_space, regions, self.tid);
        if !self.has_entered_python() && self.may_have_frames_in(native) {
            self.has_entered_python.store(true, Ordering::Relaxed);
        }
    }

    /// Whether the stack passes through the interpreter, or ends in generated code that may hide it.
    pub fn may_have_frames_in(&self, native: &UnwoundStack) -> bool {
        self.detector.eval_function().is_some_and(|eval| {
            native.end == StackEndReason::NoUnwindInfo
                || native.frames.iter().any(|frame| frame.module == Some(eval.module))
        })
    }

    /// Until this is so, no Python frames are read, and the thread's samples cost nothing more.
    pub fn has_entered_python(&self) -> bool {
        self.has_entered_python.load(Ordering::Relaxed)
    }

    /// Returns `None` if the thread has no Python frames, or if they are torn.
    pub fn read_frames(&self) -> Option<PartlyReadPythonStack<'_>> {
        let &PythonRuntimeAddresses { ref layout, runtime, code_type, .. } =
            self.detector.internals().filter(|_| self.has_entered_python())?;
        let tid =
            *self.namespace_tid.get_or_init(|| procfs::identity(self.tid).map_or(self.tid, |ids| ids.namespace_tid));
        let (mut memory, mut last_read) = (RemoteMemoryBlockCache::new(&self.tid), self.last_read.lock());
        memory.prefetch(last_read.blocks.iter().copied());
        let chain = PythonThreadStateSearch { layout, runtime, tid }.frames(&mut memory, &mut last_read.thread_state);
        let (code_to_read, code_read) = self.split_off_lasting_code(chain.as_deref().unwrap_or_default());
        let mut code = PythonCodeObjectCache::new(layout.code, code_type);
        let is_code_alive = code.read(&mut memory, &code_read).is_some();
        last_read.blocks = memory.used_blocks();
        let stack = UnmergedPythonStack { detector: &self.detector, chain: chain.filter(|_| is_code_alive)?, code };
        Some(PartlyReadPythonStack { stack, memory, code_read, code_to_read })
    }

    /// Returns the code objects that may be read late, and the others.
    fn split_off_lasting_code(&self, chain: &[PythonEvalLoopCall<RawPythonFrame>]) -> (Vec<Address>, Vec<Address>) {
        let (lasting, frames) = (self.detector.lasting_code.lock(), chain.iter().flat_map(|call| &call.frames));
        frames.map(|frame| frame.code).partition(|&code| lasting.may_be_read_late(code))
    }
}

impl<'a> PartlyReadPythonStack<'a> {
    /// `stood_still` says whether the thread did so during the first step. If some code is not as it was remembered, the
    /// stack counts only if `stands_still` says that the thread has not run since.
    pub fn read_code(self, stood_still: bool, stands_still: impl FnOnce() -> bool) -> Option<UnmergedPythonStack<'a>> {
        let Self { mut stack, mut memory, code_read, code_to_read } = self;
        stack.code.read(&mut memory, &code_to_read)?;
        let with_fingerprint = |code| (code, stack.code.fingerprint(code));
        let new = code_read.into_iter().filter(|&code| stood_still && stack.code.is_lasting(code));
        let (new, late): (Vec<_>, Vec<_>) =
            (new.map(with_fingerprint).collect(), code_to_read.into_iter().map(with_fingerprint).collect());
        // Another sample may be keeping a thread stopped while it waits for this lock.
        let mut lasting = stack.detector.lasting_code.lock();
        new.into_iter().for_each(|(code, fingerprint)| lasting.remember(code, fingerprint));
        let changed = late.into_iter().filter(|&(code, fingerprint)| !lasting.confirm(code, fingerprint)).count();
        drop(lasting);
        (changed == 0 || stands_still()).then_some(stack)
    }
}

impl UnmergedPythonStack<'_> {
    /// Returns the native stack with the Python frames in it, or `None` if the two do not match.
    pub fn merged_with(&self, native: &UnwoundStack, interner: &StackInterner) -> Option<UnwoundStack> {
        let intern = |PythonFrame { name, file, line }| UnwoundFrame {
            name: Some(interner.python_function(&name, &file, line)),
            ..UnwoundFrame::default()
        };
        let mut calls = Vec::new();
        for PythonEvalLoopCall { native_address, frames } in &self.chain {
            let described =
                frames.iter().filter_map(|frame| self.code.describe(frame.code, frame.position).transpose());
            let frames = described.map(|frame| frame.map(intern)).collect::<Result<_, _>>().ok()?;
            calls.push(PythonEvalLoopCall { native_address: *native_address, frames });
        }
        interleave(native, &calls, self.detector.eval_function()?)
    }
}
