//! The frame of a JIT-compiled function is worked out from its instructions.

use super::assembler::{AssemblyLine::*, *};
use super::fake_thread::{FakeThread, JIT_CODE};
use crate::recording::StackEndReason::{Complete, NoUnwindInfo};

/// `sub $8,%rsp; call *%rcx; add $8,%rsp; ret`
const TRAMPOLINE: &[u8] = &[0x48, 0x83, 0xec, 0x08, 0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3];
const AFTER_SUB: u64 = JIT_CODE + 4;
const AFTER_CALL: u64 = JIT_CODE + 6;

#[test]
fn a_stack_goes_on_through_jit_functions() {
    let mut module = ModuleAssembler::default();
    let leaf = module.function("leaf", &[NOP]);
    let start = module.function("start", &[CFI_NO_RETURN_ADDRESS, CallThroughPointer, NOP]);
    FakeThread::new(&module, leaf.start, &[AFTER_CALL, 0, AFTER_CALL, 0, start.return_address])
        .with_jit_function(TRAMPOLINE)
        .assert_stack(&["leaf", "jit", "jit", "start"], Complete);
}

#[test]
fn a_jit_functions_return_address_must_follow_a_call() {
    let mut module = ModuleAssembler::default();
    let start = module.function("start", &[CFI_NO_RETURN_ADDRESS, NOP, NOP]);
    for return_address in [start.last_instruction, AFTER_SUB, 0] {
        FakeThread::new(&module, AFTER_CALL, &[0, return_address])
            .with_jit_function(TRAMPOLINE)
            .assert_stack(&["jit"], NoUnwindInfo);
    }
}
