//! Finds the `PyThreadState` of a thread. The search goes by the thread's id, so it does not matter who has the GIL.

use super::block_cache::RemoteMemoryBlockCache;
use super::frame_chain::{PythonFrameChain, read_frame_chain};
use super::layout::{CPythonStructLayout, NEXT_THREAD};
use crate::linux::{Address, Tid};
use crate::recording::THREAD_LIMIT;

/// Where glibc keeps a thread's id in the structure that a `pthread_t` points to. Python 3.9 and 3.10 record only the
/// `pthread_t`, and early releases of 3.11 do not update the id after a fork.
const GLIBC_TID: i64 = 0x2d0;

/// What a search found, for the next one to start from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PythonThreadStateAddress {
    address: Address,
    pthread: Address,
}

pub struct PythonThreadStateSearch<'a> {
    pub layout: &'a CPythonStructLayout,
    /// The address of `_PyRuntime`.
    pub runtime: Address,
    /// The id by which the thread knows itself, in its own pid namespace.
    pub tid: Tid,
}

impl PythonThreadStateSearch<'_> {
    /// Returns the thread's frames, unless it has none or they are torn. A native thread gets a new state whenever it
    /// calls into Python, so the known state is used only while it has frames.
    pub fn frames(
        &self,
        memory: &mut RemoteMemoryBlockCache,
        known: &mut Option<PythonThreadStateAddress>,
    ) -> Option<PythonFrameChain> {
        if let Some(frames) = known.and_then(|state| self.frames_of(memory, state.address, known)) {
            return Some(frames);
        }
        let (list, mut steps) = (&self.layout.threads, 0..THREAD_LIMIT);
        let mut interpreter = memory.pointer(self.runtime.offset(list.first_interpreter))?;
        while interpreter != Address(0) {
            let mut state = memory.pointer(interpreter.offset(list.first_thread))?;
            while state != Address(0) {
                if let Some(frames) = self.frames_of(memory, state, known) {
                    return Some(frames);
                }
                state = steps.next().and(memory.pointer(state.offset(NEXT_THREAD)))?;
            }
            interpreter = steps.next().and(memory.pointer(interpreter.offset(list.next_interpreter)))?;
        }
        None
    }

    fn frames_of(
        &self,
        memory: &mut RemoteMemoryBlockCache,
        address: Address,
        known: &mut Option<PythonThreadStateAddress>,
    ) -> Option<PythonFrameChain> {
        let pthread = memory.pointer(address.offset(self.layout.threads.pthread))?;
        let mut has_tid = |at| memory.int(at) == Some(self.tid.0);
        let is_ours = match *known {
            Some(known) => known.pthread == pthread,
            None => {
                self.layout.threads.tid.is_some_and(|tid| has_tid(address.offset(tid)))
                    || has_tid(pthread.offset(GLIBC_TID))
            }
        };
        if !is_ours {
            return None;
        }
        let frames = read_frame_chain(memory, self.layout, address).filter(|frames| !frames.is_empty())?;
        *known = Some(PythonThreadStateAddress { address, pthread });
        Some(frames)
    }
}
