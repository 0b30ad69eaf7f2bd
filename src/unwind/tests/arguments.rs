//! An argument is recovered only from a register that is proven to hold it.

use super::assembler::{AssemblyLine::*, *};
use super::fake_thread::FakeThread;
use gimli::X86_64;

const ARGUMENT: u64 = 0xa000;
/// A value that an earlier call left on the stack, or that another function has put in the register.
const OTHER: u64 = 0xb000;

/// `push %rbx`
const PUSH_RBX: AssemblyLine = Instruction(&[0x53]);
/// `.cfi_def_cfa_offset 16; .cfi_offset %rbx,-16`
const CFI_RBX_PUSHED: AssemblyLine = Cfi(&[0x0e, 16, 0x83, 2]);
/// `mov %rdi,%rbx`
const KEEP_FIRST_ARGUMENT: AssemblyLine = Instruction(&[0x48, 0x89, 0xfb]);
/// `mov %rsi,%rdi`
const PASS_SECOND_ARGUMENT_FIRST: AssemblyLine = Instruction(&[0x48, 0x89, 0xf7]);

/// Returns a function that keeps its first argument in RBX while it calls `callee`.
fn keeper(module: &mut ModuleAssembler, callee: AssembledFunction) -> AssembledFunction {
    module.function("keeper", &[PUSH_RBX, CFI_RBX_PUSHED, KEEP_FIRST_ARGUMENT, Call(callee), NOP])
}

#[test]
fn the_argument_comes_from_where_an_inner_frame_saved_its_register() {
    let mut module = ModuleAssembler::default();
    let wait = module.function("wait", &[PUSH_RBX, CFI_RBX_PUSHED, NOP]);
    let keeper = keeper(&mut module, wait);
    let wrapper = module.function("wrapper", &[PASS_SECOND_ARGUMENT_FIRST, Call(keeper), NOP]);
    let stack = [ARGUMENT, keeper.return_address, OTHER, wrapper.return_address];
    let mut thread = FakeThread::new(&module, wait.last_instruction, &stack).with_register(X86_64::RBX, OTHER);
    assert_eq!([0, 1].map(|argument| thread.forwarded_argument(2, argument)), [None, Some(ARGUMENT)]);
}

#[test]
fn a_register_that_no_frame_saved_is_known_only_if_it_was_sampled() {
    let mut module = ModuleAssembler::default();
    let leaf = module.function("leaf", &[NOP]);
    let keeper = keeper(&mut module, leaf);
    let wrapper = module.function("wrapper", &[Call(keeper), NOP]);
    let mut thread = FakeThread::new(&module, leaf.start, &[keeper.return_address, OTHER, wrapper.return_address]);
    assert_eq!(thread.forwarded_argument(2, 0), None);
    assert_eq!(thread.with_register(X86_64::RBX, ARGUMENT).forwarded_argument(2, 0), Some(ARGUMENT));
}

#[test]
fn a_function_that_is_not_in_a_call_gives_no_argument() {
    let mut module = ModuleAssembler::default();
    let leaf = module.function("leaf", &[NOP]);
    let keeper = keeper(&mut module, leaf);
    let wrapper = module.function("wrapper", &[Call(keeper), NOP]);
    let mut thread =
        FakeThread::new(&module, keeper.start, &[wrapper.return_address]).with_register(X86_64::RBX, OTHER);
    assert_eq!([0, 1].map(|frame| thread.forwarded_argument(frame, 0)), [None, None]);
}

#[test]
fn a_tail_call_in_between_may_have_changed_the_argument() {
    let mut module = ModuleAssembler::default();
    let leaf = module.function("leaf", &[NOP]);
    let keeper = keeper(&mut module, leaf);
    let thunk = module.function("thunk", &[PASS_SECOND_ARGUMENT_FIRST, Jump(keeper)]);
    let wrapper = module.function("wrapper", &[Call(thunk), NOP]);
    let thread = FakeThread::new(&module, leaf.start, &[keeper.return_address, OTHER, wrapper.return_address]);
    assert_eq!(thread.with_register(X86_64::RBX, OTHER).forwarded_argument(2, 0), None);
}
