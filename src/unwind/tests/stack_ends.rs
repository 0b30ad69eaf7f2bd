//! Each reason for which a stack ends is reported, together with the frames found until then.

use super::assembler::{AssemblyLine::*, *};
use super::elf_writer::{CODE_OFFSET, CfiPlacement};
use super::fake_thread::{ANONYMOUS_CODE, FakeThread, slot};
use crate::recording::DEPTH_LIMIT;
use crate::recording::StackEndReason::*;
use gimli::X86_64;

#[test]
fn an_entry_point_without_cfi_completes_the_stack() {
    let mut module = ModuleAssembler::default();
    let main = module.function("main", &[NOP]);
    let loader = module.function_without_cfi("loader", &[Call(main), NOP]);
    FakeThread::new(&module, main.start, &[loader.return_address]).assert_stack(&["main", "loader"], NoUnwindInfo);
    module.set_elf_entry_point(loader);
    FakeThread::new(&module, main.start, &[loader.return_address]).assert_stack(&["main", "loader"], Complete);
}

#[test]
fn code_without_cfi_is_passed_only_as_a_leaf_that_was_just_called() {
    let mut module = ModuleAssembler::default();
    let leaf = module.function("leaf", &[NOP]);
    let bare = module.function_without_cfi("bare", &[Call(leaf), NOP]);
    let other = module.function_without_cfi("other", &[NOP]);
    let start = module.thread_start(bare);
    FakeThread::new(&module, bare.start, &[start.return_address]).assert_stack(&["bare", "start"], Complete);
    FakeThread::new(&module, other.start, &[start.return_address]).assert_stack(&["other"], NoUnwindInfo);
    FakeThread::new(&module, leaf.start, &[bare.return_address, start.return_address])
        .assert_stack(&["leaf", "bare"], NoUnwindInfo);
}

#[test]
fn anonymous_code_is_the_last_frame() {
    let mut module = ModuleAssembler::default();
    let leaf = module.function("leaf", &[NOP]);
    FakeThread::new(&module, leaf.start, &[ANONYMOUS_CODE + 8]).assert_stack(&["leaf", "anonymous"], NoUnwindInfo);
}

#[test]
fn a_return_address_outside_all_code_makes_no_frame() {
    let mut module = ModuleAssembler::default();
    let leaf = module.function("leaf", &[NOP]);
    for return_address in [0, 1, slot(5), u64::MAX] {
        FakeThread::new(&module, leaf.start, &[return_address]).assert_stack(&["leaf"], BadFrame);
    }
    FakeThread::new(&module, 0, &[]).assert_stack(&[], BadFrame);
}

#[test]
fn an_unreadable_return_address_ends_the_stack_but_another_saved_register_does_not() {
    let mut module = ModuleAssembler::default();
    let work = module.function("work", &[SET_FRAME_POINTER, CFI_FRAME_POINTER_SET, NOP]);
    let start = module.thread_start(work);
    let thread = || FakeThread::new(&module, work.last_instruction, &[]).with_register(X86_64::RBP, slot(0));
    thread().assert_stack(&["work"], UnreadableMemory);
    thread().with_memory(slot(1), &[start.return_address]).assert_stack(&["work", "start"], Complete);
}

#[test]
fn a_return_address_in_an_unknown_register_ends_the_stack() {
    let mut module = ModuleAssembler::default();
    // .cfi_register %rip,%rdi
    let vfork = module.function("vfork", &[Cfi(&[0x09, 16, 5]), NOP]);
    FakeThread::new(&module, vfork.start, &[0]).assert_stack(&["vfork"], MissingRegister);
}

#[test]
fn a_frame_pointer_that_points_to_itself_does_not_loop() {
    let mut module = ModuleAssembler::default();
    let work = module.function("work", &[SET_FRAME_POINTER, CFI_FRAME_POINTER_SET, CallThroughPointer, NOP]);
    FakeThread::new(&module, work.last_instruction, &[slot(0), work.return_address])
        .with_register(X86_64::RBP, slot(0))
        .assert_stack(&["work", "work"], BadFrame);
}

#[test]
fn a_dwarf_expression_that_never_ends_is_given_up() {
    let mut module = ModuleAssembler::default();
    // DW_CFA_def_cfa_expression: DW_OP_skip -3
    let work = module.function("work", &[Cfi(&[0x0f, 3, 0x2f, 0xfd, 0xff]), NOP]);
    FakeThread::new(&module, work.start, &[0]).assert_stack(&["work"], BadFrame);
}

#[test]
fn a_stack_is_cut_only_when_it_is_deeper_than_the_limit() {
    let mut module = ModuleAssembler::default();
    let recurse = module.function("recurse", &[CallThroughPointer, NOP]);
    let start = module.thread_start(recurse);
    for (depth, end) in [(DEPTH_LIMIT, Complete), (DEPTH_LIMIT + 1, DepthLimit)] {
        let words = [vec![recurse.return_address; depth - 2], vec![start.return_address]].concat();
        let stack = FakeThread::new(&module, recurse.start, &words).unwind();
        assert_eq!((stack.frames.len(), stack.end), (DEPTH_LIMIT, end));
    }
}

#[test]
fn a_signal_frame_that_leads_to_itself_ends_at_the_depth_limit() {
    let mut module = ModuleAssembler::default();
    // .cfi_def_cfa_offset 0; .cfi_same_value %rip
    let trampoline = module.function("trampoline", &[CfiSignalFrame, Cfi(&[0x0e, 0, 0x08, 16]), NOP]);
    let stack = FakeThread::new(&module, trampoline.start, &[]).unwind();
    assert_eq!((stack.frames.len(), stack.end), (DEPTH_LIMIT, DepthLimit));
}

#[test]
fn a_damaged_file_still_gives_the_sampled_frame() {
    let mut module = ModuleAssembler::default();
    let work = module.function("work", &[SET_FRAME_POINTER, CFI_FRAME_POINTER_SET, ALLOCA, NOP]);
    let start = module.thread_start(work);
    let code = CODE_OFFSET as usize..(module.next_address() - LOAD_ADDRESS) as usize;
    for placement in [CfiPlacement::EhFrameSection, CfiPlacement::EhFrameHdrOnly, CfiPlacement::DebugFrameSection] {
        let file = module.elf_file(placement);
        let headers_and_tables = (0..0x100).chain(code.end..file.len());
        for (offset, byte) in headers_and_tables.flat_map(|offset| [(offset, 0), (offset, 0x7f), (offset, 0xff)]) {
            let mut damaged = file.clone();
            damaged[offset] = byte;
            let thread = FakeThread::new(&module, work.last_instruction, &[0, 0, start.return_address]);
            let Some(mut thread) = thread.with_elf_file(damaged) else { continue };
            assert_eq!(thread.unwind().frames[0].address.0, work.last_instruction - LOAD_ADDRESS);
        }
    }
}
