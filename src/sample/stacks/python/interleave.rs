//! Puts Python frames among the frames of a native stack, or finds that the two do not belong together.

use super::frame_chain::PythonEvalLoopCall;
use crate::arch::{Address, ElfAddress};
use crate::recording::{DEPTH_LIMIT, ModuleId, StackEndReason};
use crate::unwind::{UnwoundFrame, UnwoundStack};

/// Where `_PyEval_EvalFrameDefault` is.
pub struct PythonEvalFunctionLocation {
    pub module: ModuleId,
    /// The starts of the function and of the cold parts that the compiler has split off, which a stripped file does not
    /// name.
    pub parts: Vec<ElfAddress>,
}

impl PythonEvalFunctionLocation {
    fn runs_in(&self, frame: &UnwoundFrame) -> bool {
        frame.module == Some(self.module) && frame.start.is_some_and(|start| self.parts.contains(&start))
    }
}

/// Each call's frames go on the callee side of its native frame. If the native stack is cut, the frames of the calls
/// beyond the cut go at its root.
pub fn interleave(
    native: &UnwoundStack,
    calls: &[PythonEvalLoopCall<UnwoundFrame>],
    eval: &PythonEvalFunctionLocation,
) -> Option<UnwoundStack> {
    let is_complete = native.end == StackEndReason::Complete;
    let eval_frames = native.frames.iter().filter(|frame| eval.runs_in(frame)).count();
    let (mut waiting, mut frames, mut stack_pointers) = (calls, Vec::new(), Vec::new());
    let mut is_caller_of_eval = false;
    for (index, (frame, &sp)) in native.frames.iter().zip(&native.stack_pointers).enumerate() {
        // With `-X perf`, a trampoline that is named after the Python function calls the evaluation function.
        if std::mem::take(&mut is_caller_of_eval) && frame.name.is_some() {
            continue;
        }
        let holds =
            |address: Address| native.stack_pointers.get(index + 1).is_some_and(|&end| (sp..end).contains(&address));
        let runs_next_call = waiting.first().is_some_and(|call| match call.native_address {
            Some(address) => holds(address) && frame.module == Some(eval.module),
            None => eval.runs_in(frame) && (index > 0 || eval_frames <= calls.len()),
        });
        if runs_next_call {
            frames.extend(&waiting.split_off_first()?.frames);
            is_caller_of_eval = true;
        } else if eval.runs_in(frame) && index > 0 {
            // Only the sampled instruction can be in a call that has not yet linked its frame, or has unlinked it. Calls
            // beyond the outermost Python frame belong to another greenlet or subinterpreter, which only addresses prove.
            let is_beyond_all = waiting.is_empty() && calls.iter().all(|call| call.native_address.is_some());
            if !is_beyond_all && (is_complete || index + 1 < native.frames.len()) {
                return None;
            }
        }
        frames.push(*frame);
        stack_pointers.resize(frames.len(), sp);
    }
    let is_beyond_cut =
        |call: &PythonEvalLoopCall<_>| call.native_address.is_none_or(|address| address >= native.outermost_sp);
    if !waiting.iter().all(|call| !is_complete && is_beyond_cut(call)) {
        return None;
    }
    frames.extend(waiting.iter().flat_map(|call| &call.frames));
    let end = if frames.len() > DEPTH_LIMIT { StackEndReason::DepthLimit } else { native.end };
    frames.truncate(DEPTH_LIMIT);
    stack_pointers.resize(frames.len(), native.outermost_sp);
    Some(UnwoundStack { frames, stack_pointers, end, outermost_sp: native.outermost_sp })
}
