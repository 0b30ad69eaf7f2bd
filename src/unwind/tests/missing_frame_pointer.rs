//! A frame whose CFI needs RBP is found without RBP, or else the stack is reported as cut.

use super::assembler::{AssemblyLine::*, *};
use super::fake_thread::FakeThread;
use crate::recording::StackEndReason::{Complete, MissingRegister, UnreadableMemory};

/// A function whose code does not tell the size of its frame.
const CALLS_ALLOCA: &[AssemblyLine] = &[SET_FRAME_POINTER, CFI_FRAME_POINTER_SET, ALLOCA, NOP];

#[test]
fn the_size_of_a_frame_is_read_from_its_code() {
    let mut module = ModuleAssembler::default();
    let work = module.function("work", &[SET_FRAME_POINTER, CFI_FRAME_POINTER_SET, RESERVE_TWO_WORDS, NOP]);
    // A search could not confirm this caller, because it calls through a pointer and its own caller is unreadable.
    let caller = module.function("caller", &[CallThroughPointer, NOP]);
    FakeThread::new(&module, work.last_instruction, &[0, 0, 0, caller.return_address])
        .assert_stack(&["work", "caller"], UnreadableMemory);
}

#[test]
fn a_word_that_follows_no_call_is_not_a_return_address() {
    let mut module = ModuleAssembler::default();
    let work = module.function("work", &[SET_FRAME_POINTER, CFI_FRAME_POINTER_SET, NOP]);
    let start = module.thread_start(work);
    FakeThread::new(&module, work.last_instruction, &[0, start.start + 1]).assert_stack(&["work"], MissingRegister);
}

#[test]
fn a_search_skips_old_return_addresses() {
    let mut module = ModuleAssembler::default();
    let work = module.function("work", CALLS_ALLOCA);
    let unrelated = module.function("unrelated", &[NOP]);
    let old_direct = module.function("old_direct", &[Call(unrelated), NOP]);
    let old_indirect = module.function("old_indirect", &[CallThroughPointer, NOP]);
    let start = module.thread_start(work);
    let stack = [0, old_direct.return_address, old_indirect.return_address, 0, start.return_address];
    FakeThread::new(&module, work.last_instruction, &stack).assert_stack(&["work", "start"], Complete);
}

#[test]
fn a_search_follows_a_call_through_a_plt_entry_or_a_tail_call() {
    let got_slot = LOAD_ADDRESS + 0x10_0000;
    let mut module = ModuleAssembler::default();
    let work = module.function("work", CALLS_ALLOCA);
    let plt_entry = module.function_without_cfi("plt", &[JumpThroughSlot(got_slot)]);
    let tail_caller = module.function("tail_caller", &[NOP, Jump(work)]);
    for callee in [plt_entry, tail_caller] {
        let start = module.thread_start(callee);
        FakeThread::new(&module, work.last_instruction, &[0, 0, 0, start.return_address])
            .with_memory(got_slot, &[work.start])
            .assert_stack(&["work", "start"], Complete);
    }
}

#[test]
fn a_call_through_a_pointer_is_accepted_only_if_the_calls_above_it_are_direct() {
    for is_direct in [true, false] {
        let mut module = ModuleAssembler::default();
        let work = module.function("work", CALLS_ALLOCA);
        let dispatch = module.function("dispatch", &[CallThroughPointer, NOP]);
        let a = module.function("a", &[if is_direct { Call(dispatch) } else { CallThroughPointer }, NOP]);
        let b = module.function("b", &[Call(a), NOP]);
        let c = module.function("c", &[Call(b), NOP]);
        let start = module.thread_start(c);
        let stack = [&[0, 0][..], &[dispatch, a, b, c, start].map(|function| function.return_address)].concat();
        let mut thread = FakeThread::new(&module, work.last_instruction, &stack);
        if is_direct {
            thread.assert_stack(&["work", "dispatch", "a", "b", "c", "start"], Complete);
        } else {
            thread.assert_stack(&["work"], MissingRegister);
        }
    }
}

#[test]
fn libc_may_call_a_threads_function_through_a_pointer() {
    let mut module = ModuleAssembler::default();
    let work = module.function("work", CALLS_ALLOCA);
    let main = module.function("main", &[CallThroughPointer, NOP]);
    let libc = module.function("libc", &[CallThroughPointer, NOP]);
    let start = module.thread_start(libc);
    FakeThread::new(
        &module,
        work.last_instruction,
        &[0, 0, main.return_address, libc.return_address, start.return_address],
    )
    .assert_stack(&["work", "main", "libc", "start"], Complete);
}

#[test]
fn the_code_of_a_cold_part_does_not_tell_the_size_of_its_frame() {
    let mut module = ModuleAssembler::default();
    let cold = module.function("cold", &[CFI_FRAME_POINTER_SET, NOP]);
    let hot = module.function("hot", &[SET_FRAME_POINTER, CFI_FRAME_POINTER_SET, RESERVE_TWO_WORDS, Jump(cold)]);
    let old_caller = module.function("old_caller", &[CallThroughPointer, NOP]);
    let start = module.thread_start(hot);
    FakeThread::new(&module, cold.start, &[old_caller.return_address, 0, 0, start.return_address])
        .assert_stack(&["cold", "start"], Complete);
}
