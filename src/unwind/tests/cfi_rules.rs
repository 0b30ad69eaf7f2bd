//! Each kind of CFI rule leads to the right caller.

use super::assembler::{AssemblyLine::*, *};
use super::elf_writer::CfiPlacement;
use super::fake_thread::{FakeThread, slot};
use crate::arch::{Address, ElfAddress};
use crate::recording::StackEndReason::Complete;
use gimli::X86_64;

#[test]
fn cfi_is_found_in_each_place_where_a_file_can_keep_it() {
    let mut module = ModuleAssembler::default();
    let leaf = module.function("leaf", &[NOP]);
    let outer = module.function("outer", &[RESERVE_TWO_WORDS, CFI_TWO_WORDS_RESERVED, Call(leaf), NOP]);
    let start = module.thread_start(outer);
    for placement in [CfiPlacement::EhFrameSection, CfiPlacement::EhFrameHdrOnly, CfiPlacement::DebugFrameSection] {
        let thread = FakeThread::new(&module, leaf.start, &[outer.return_address, 0, 0, start.return_address]);
        thread.with_elf_file(module.elf_file(placement)).unwrap().assert_stack(&["leaf", "outer", "start"], Complete);
    }
}

#[test]
fn the_rule_depends_on_the_instruction() {
    let mut module = ModuleAssembler::default();
    let work = module.function("work", &[RESERVE_TWO_WORDS, CFI_TWO_WORDS_RESERVED, NOP]);
    let start = module.thread_start(work);
    FakeThread::new(&module, work.start, &[start.return_address]).assert_stack(&["work", "start"], Complete);
    FakeThread::new(&module, work.last_instruction, &[0, 0, start.return_address])
        .assert_stack(&["work", "start"], Complete);
}

#[test]
fn a_caller_is_looked_up_at_the_last_byte_of_its_call() {
    let mut module = ModuleAssembler::default();
    let abort = module.function("abort", &[NOP, NOP]);
    // The call never returns, so its return address lies after the end of the function.
    let fail = module.function("fail", &[Call(abort)]);
    let start = module.thread_start(fail);
    let stack = FakeThread::new(&module, abort.last_instruction, &[fail.return_address, start.return_address]).unwind();

    let in_file = |address: u64| ElfAddress(address - LOAD_ADDRESS);
    let found: Vec<_> = stack.frames.iter().map(|frame| (frame.address, frame.start)).collect();
    let expected =
        [(abort.last_instruction, abort), (fail.return_address - 1, fail), (start.return_address - 1, start)];
    assert_eq!(found, expected.map(|(address, function)| (in_file(address), Some(in_file(function.start)))));
    assert_eq!((stack.end, stack.outermost_sp), (Complete, Address(slot(2))));
}

#[test]
fn frame_pointers_are_restored_from_frame_to_frame() {
    let mut module = ModuleAssembler::default();
    let leaf = module.function("leaf", &[NOP]);
    let body = [SET_FRAME_POINTER, CFI_FRAME_POINTER_SET, ALLOCA, CallThroughPointer, NOP];
    let (inner, outer) = (module.function("inner", &body), module.function("outer", &body));
    let start = module.thread_start(outer);
    // Most of the stack is unreadable, so a search could not find these frames.
    FakeThread::new(&module, leaf.start, &[inner.return_address])
        .with_register(X86_64::RBP, slot(10))
        .with_memory(slot(10), &[slot(20), outer.return_address])
        .with_memory(slot(20), &[0, start.return_address])
        .assert_stack(&["leaf", "inner", "outer", "start"], Complete);
}

#[test]
fn a_callee_saved_register_is_restored_for_the_frame_that_needs_it() {
    let mut module = ModuleAssembler::default();
    // push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx,-16
    let leaf = module.function("leaf", &[Instruction(&[0x53]), Cfi(&[0x0e, 16, 0x83, 2]), NOP]);
    // .cfi_def_cfa %rbx,8
    let resolver = module.function("resolver", &[ALLOCA, Cfi(&[0x0c, 3, 8]), Call(leaf), NOP]);
    let start = module.thread_start(resolver);
    FakeThread::new(&module, leaf.last_instruction, &[slot(10), resolver.return_address])
        .with_register(X86_64::RBX, 0xbad)
        .with_memory(slot(10), &[start.return_address])
        .assert_stack(&["leaf", "resolver", "start"], Complete);
}

#[test]
fn a_dwarf_expression_can_read_the_cfa_from_memory() {
    let mut module = ModuleAssembler::default();
    // DW_CFA_def_cfa_expression: DW_OP_breg6 -8; DW_OP_deref
    let aligned = module.function("aligned", &[NOP, Cfi(&[0x0f, 3, 0x76, 0x78, 0x06]), NOP]);
    let start = module.thread_start(aligned);
    FakeThread::new(&module, aligned.last_instruction, &[slot(11)])
        .with_register(X86_64::RBP, slot(1))
        .with_memory(slot(10), &[start.return_address])
        .assert_stack(&["aligned", "start"], Complete);
}

#[test]
fn a_leaf_can_keep_its_return_address_in_a_register() {
    let mut module = ModuleAssembler::default();
    // pop %rdi; .cfi_def_cfa_offset 0; .cfi_register %rip,%rdi
    let vfork = module.function("vfork", &[Instruction(&[0x5f]), Cfi(&[0x0e, 0, 0x09, 16, 5]), NOP]);
    let start = module.thread_start(vfork);
    FakeThread::new(&module, vfork.last_instruction, &[])
        .with_register(X86_64::RDI, start.return_address)
        .assert_stack(&["vfork", "start"], Complete);
}

#[test]
fn a_signal_frame_leads_to_the_interrupted_instruction_on_another_stack() {
    let mut module = ModuleAssembler::default();
    let handler = module.function("handler", &[NOP]);
    // The CFA is read from the word at RSP, and the program counter from the word at RSP + 8.
    let context = Cfi(&[0x0f, 3, 0x77, 0, 0x06, 0x10, 16, 2, 0x77, 8]);
    let trampoline = module.function("trampoline", &[CfiSignalFrame, context, NOP, NOP]);
    let interrupted = module.function("interrupted", &[NOP]);
    let start = module.thread_start(interrupted);
    let lower_stack = slot(0) - 0x1000;
    FakeThread::new(&module, handler.start, &[trampoline.last_instruction, lower_stack, interrupted.start])
        .with_memory(lower_stack, &[start.return_address])
        .assert_stack(&["handler", "trampoline", "interrupted", "start"], Complete);
}
