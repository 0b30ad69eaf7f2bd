//! Follows the list of a thread's Python frames. Each check here catches a thread that was stopped halfway through a
//! change of the list, or that ran on while it was read.

use super::block_cache::RemoteMemoryBlockCache;
use super::layout::{
    BytecodePositionKind, CPythonStructLayout, PythonFrameLayout, PythonFrameLinkLayout, THREAD_STATE_SIZE_IN_3_10,
};
use crate::arch::Address;
use crate::recording::DEPTH_LIMIT;

const NULL: Address = Address(0);

/// A frame as it lies in memory, before its code object is read.
pub struct RawPythonFrame {
    pub code: Address,
    /// [`BytecodePositionKind`] says what this counts.
    pub position: i64,
}

/// The Python frames that one native call of the evaluation function runs.
pub struct PythonEvalLoopCall<F> {
    /// An address in the native frame of the call. Python 3.9 keeps none.
    pub native_address: Option<Address>,
    /// The innermost frame comes first.
    pub frames: Vec<F>,
}

/// The innermost call comes first.
pub type PythonFrameChain = Vec<PythonEvalLoopCall<RawPythonFrame>>;

struct PythonFrameCursor<'a, 'm> {
    memory: &'a mut RemoteMemoryBlockCache<'m>,
    layout: &'a CPythonStructLayout,
    frame: Address,
    steps: usize,
}

/// Returns an empty chain for a thread that runs no Python code, and `None` for a torn one.
pub fn read_frame_chain(
    memory: &mut RemoteMemoryBlockCache,
    layout: &CPythonStructLayout,
    thread_state: Address,
) -> Option<PythonFrameChain> {
    let mut field = |offset| memory.pointer(thread_state.offset(offset));
    let (mut cframe, current_frame) = match layout.frames.links {
        PythonFrameLinkLayout::Objects { current_frame }
        | PythonFrameLinkLayout::EntryFrames { cframe: None, current_frame, .. } => {
            (NULL, thread_state.offset(current_frame))
        }
        PythonFrameLinkLayout::ObjectsAndCFrames { current_frame, cframe, .. } => {
            (field(cframe)?, thread_state.offset(current_frame))
        }
        PythonFrameLinkLayout::CFrames { cframe, current_frame, .. }
        | PythonFrameLinkLayout::EntryFrames { cframe: Some(cframe), current_frame, .. } => {
            field(cframe).map(|cframe| (cframe, cframe.offset(current_frame)))?
        }
    };
    let mut cursor = PythonFrameCursor { frame: memory.pointer(current_frame)?, memory, layout, steps: 0 };
    let mut calls = Vec::new();
    while cursor.frame != NULL {
        calls.push(cursor.read_call(&mut cframe)?);
    }
    // The list ends with a `CFrame` inside the thread state. If one more is left, each frame has got its callee's.
    let has_spare_cframe = matches!(layout.frames.links, PythonFrameLinkLayout::ObjectsAndCFrames { .. })
        && !(thread_state..thread_state.offset(THREAD_STATE_SIZE_IN_3_10)).contains(&cframe);
    (!has_spare_cframe).then_some(calls)
}

impl PythonFrameCursor<'_, '_> {
    /// Reads the frames of one native call, and moves the cursor and `cframe` to the next outer call.
    fn read_call(&mut self, cframe: &mut Address) -> Option<PythonEvalLoopCall<RawPythonFrame>> {
        const OWNED_BY_NATIVE_STACK: u8 = 3;
        let mut frames = Vec::new();
        let native_address = match self.layout.frames.links {
            PythonFrameLinkLayout::Objects { .. } => {
                frames.push(self.step()?);
                None
            }
            PythonFrameLinkLayout::ObjectsAndCFrames { previous_cframe, .. } => {
                frames.push(self.step()?);
                Some(std::mem::replace(cframe, self.memory.pointer(cframe.offset(previous_cframe))?))
            }
            PythonFrameLinkLayout::CFrames { current_frame, previous_cframe, is_entry, .. } => {
                while self.memory.byte(self.frame.offset(is_entry))? == 0 {
                    frames.push(self.step()?);
                }
                frames.push(self.step()?);
                let outer = self.memory.pointer(cframe.offset(previous_cframe))?;
                if self.memory.pointer(outer.offset(current_frame))? != self.frame {
                    return None;
                }
                Some(std::mem::replace(cframe, outer))
            }
            PythonFrameLinkLayout::EntryFrames { owner, .. } => {
                while self.memory.byte(self.frame.offset(owner))? != OWNED_BY_NATIVE_STACK {
                    frames.push(self.step()?);
                }
                let entry_frame = self.frame;
                self.step()?;
                Some(entry_frame)
            }
        };
        Some(PythonEvalLoopCall { native_address, frames })
    }

    /// Reads the frame at the cursor and moves on to its caller. The limit ends a list that runs in a circle.
    fn step(&mut self) -> Option<RawPythonFrame> {
        self.steps += 1;
        if self.steps > DEPTH_LIMIT {
            return None;
        }
        let PythonFrameLayout { previous, code, position, .. } = self.layout.frames;
        let frame = self.frame;
        self.frame = self.memory.pointer(frame.offset(previous))?;
        let position = match self.layout.code.position {
            BytecodePositionKind::Index { .. } => self.memory.int(frame.offset(position))?.into(),
            BytecodePositionKind::Pointer { .. } => self.memory.word(frame.offset(position))?.cast_signed(),
        };
        Some(RawPythonFrame { code: self.memory.pointer(frame.offset(code))?, position })
    }
}
