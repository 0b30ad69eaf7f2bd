//! Recovers an argument of a call that is still on the stack, without debug info.
//!
//! The value comes from a register of a live frame, which CFI recovers and the machine code proves to hold the argument.
//! The stack is never searched, since it still has the arguments of earlier calls.

use super::call_site::DecodedCallInstruction;
use super::walk::registers_of_frame;
use super::{AddressInModule, ThreadMemoryForUnwind};
use crate::arch::registers::UnwindRegisters;

/// Returns an argument of a function that only passes it on to another function. `wrapper` is the index of the first
/// function's frame in the stack that `registers` unwind to, and `argument` counts from zero.
pub fn forwarded_argument(
    registers: UnwindRegisters,
    wrapper: usize,
    argument: u8,
    target: &mut impl ThreadMemoryForUnwind,
) -> Option<u64> {
    let (in_callee, in_wrapper) = registers_of_frame(registers, wrapper.checked_sub(1)?, target)?;
    let (callee, wrapper) = (target.locate(in_callee.pc().offset(-1))?, target.locate(in_wrapper.pc().offset(-1))?);
    let argument = wrapper.module.arguments_at_call(wrapper.address)?.passed_on_as(argument)?;
    let value = in_callee.get(callee.module.arguments_at_call(callee.address)?.saved_in(argument)?)?;
    let start = AddressInModule { address: callee.module.rule_at(callee.address)?.function.start, ..callee };
    DecodedCallInstruction::returning_to(in_wrapper.pc(), target)?.enters(&start, target).then_some(value)
}
