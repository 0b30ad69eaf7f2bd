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
    /// An index in the units of [`BytecodePositionKind::Index`], or else in bytes.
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
    // From 3.15 on, the list ends with an entry frame that belongs to the thread state, and to no call.
    calls.pop_if(|call| call.frames.is_empty());
    // The list ends with a `CFrame` inside the thread state. If one more is left, each frame has got its callee's.
    let has_spare_cframe = matches!(layout.frames.links, PythonFrameLinkLayout::ObjectsAndCFrames { .. })
        && !(thread_state..thread_state.offset(THREAD_STATE_SIZE_IN_3_10)).contains(&cframe);
    (!has_spare_cframe).then_some(calls)
}

impl PythonFrameCursor<'_, '_> {
    /// Reads the frames of one native call, and moves the cursor and `cframe` to the next outer call.
    fn read_call(&mut self, cframe: &mut Address) -> Option<PythonEvalLoopCall<RawPythonFrame>> {
        const FIRST_OWNER_OF_ENTRY_FRAMES: u8 = 3;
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
                while self.memory.byte(self.frame.offset(owner))? < FIRST_OWNER_OF_ENTRY_FRAMES {
                    frames.push(self.step()?);
                }
                Some(self.leave_frame()?)
            }
        };
        Some(PythonEvalLoopCall { native_address, frames })
    }

    /// Moves the cursor to the caller, and returns the frame at which it was. The limit ends a list that runs in a circle.
    fn leave_frame(&mut self) -> Option<Address> {
        self.steps += 1;
        let caller = self.memory.pointer(self.frame.offset(self.layout.frames.previous))?;
        (self.steps <= DEPTH_LIMIT).then(|| std::mem::replace(&mut self.frame, caller))
    }

    /// Reads the frame at the cursor and moves on to its caller.
    fn step(&mut self) -> Option<RawPythonFrame> {
        /// From 3.14 on, the lowest bits of a reference tell how it is counted.
        const TAG_BITS: u64 = 3;
        let PythonFrameLayout { code, position, .. } = self.layout.frames;
        let frame = self.leave_frame()?;
        let code = Address(self.memory.word(frame.offset(code))? & !TAG_BITS);
        let position = match self.layout.code.position {
            BytecodePositionKind::Index { .. } => self.memory.int(frame.offset(position))?.into(),
            BytecodePositionKind::Pointer { instructions, .. } => {
                let pointer = self.memory.word(frame.offset(position))?;
                pointer.wrapping_sub(self.running_bytecode(frame, code, instructions)?.0).cast_signed()
            }
        };
        Some(RawPythonFrame { code, position })
    }

    /// The start of the instructions that the frame runs.
    fn running_bytecode(&mut self, frame: Address, code: Address, instructions: i64) -> Option<Address> {
        let Some(layout) = self.layout.frames.own_bytecode else { return Some(code.offset(instructions)) };
        match self.memory.int(frame.offset(layout.index))? {
            0 => Some(code.offset(instructions)),
            index => {
                let copies = self.memory.pointer(code.offset(layout.copies))?;
                self.memory.pointer(copies.offset((1 + i64::from(index)) * size_of::<Address>() as i64))
            }
        }
    }
}
