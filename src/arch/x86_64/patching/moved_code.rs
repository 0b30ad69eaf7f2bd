//! Moves the instructions that a patch covers into its trampoline.

use crate::arch::Address;
use iced_x86::{
    BlockEncoder, BlockEncoderOptions, Code, IcedError, Instruction, InstructionBlock, MemoryOperand, Mnemonic,
    Register,
};

/// The first instruction is known to the encoder by this address, so that a call of its real address stays a call of that.
const FIRST_INSTRUCTION: u64 = 1;

pub(super) struct MovedCode {
    pub bytes: Vec<u8>,
    /// The new and the old address of each instruction.
    pub origins: Vec<(Address, Address)>,
}

/// The most bytes that the instructions can take at their new place.
pub(super) fn size_when_moved(instructions: &[Instruction]) -> u64 {
    /// A call grows most, by the two instructions that push its return address.
    const MOST_GROWTH: usize = 16;
    instructions.iter().map(|instruction| (instruction.len() + MOST_GROWTH) as u64).sum::<u64>() + MOST_GROWTH as u64
}

/// With `goes_back`, a jump to the instruction after the last one follows. A branch to the first one stays in the copy.
pub(super) fn move_to(address: Address, instructions: &[Instruction], goes_back: bool) -> Result<MovedCode, IcedError> {
    let start = instructions.first().map(Instruction::ip);
    let (mut moved, mut indexes) = (Vec::new(), Vec::new());
    for original in instructions {
        let index = moved.len();
        match as_jump(original) {
            // The callee must return to the function itself, since the trampoline has no unwind tables.
            Some(jump) => {
                let upper_half = MemoryOperand::with_base_displ(Register::RSP, 4);
                moved.push(Instruction::with1(Code::Pushq_imm32, original.next_ip() as i32)?);
                moved.push(Instruction::with2(Code::Mov_rm32_imm32, upper_half, (original.next_ip() >> 32) as u32)?);
                moved.push(jump);
            }
            None => {
                let instruction = moved.push_mut(*original);
                if Some(instruction.near_branch_target()) == start {
                    instruction.set_near_branch64(FIRST_INSTRUCTION);
                }
            }
        }
        moved[index].set_ip(if index == 0 { FIRST_INSTRUCTION } else { original.ip() });
        indexes.push((index, Address(original.ip())));
    }
    if let Some(last) = instructions.last().filter(|_| goes_back) {
        moved.push(Instruction::with_branch(Code::Jmp_rel32_64, last.next_ip())?);
    }
    let options = BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS;
    let encoded = BlockEncoder::encode(64, InstructionBlock::new(&moved, address.0), options)?;
    let new_address = |index: usize| address.offset(encoded.new_instruction_offsets[index].into());
    let origins = indexes.into_iter().map(|(index, old)| (new_address(index), old)).collect();
    Ok(MovedCode { bytes: encoded.code_buffer, origins })
}

pub(super) fn is_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Call
}

/// The jump that a call makes once its return address has been pushed.
fn as_jump(call: &Instruction) -> Option<Instruction> {
    let mut jump = *call;
    jump.set_code(match call.code() {
        Code::Call_rel32_64 => Code::Jmp_rel32_64,
        Code::Call_rm64 if call.memory_base() != Register::RSP => Code::Jmp_rm64,
        _ => return None,
    });
    jump.set_ip(0);
    Some(jump)
}

#[cfg(test)]
mod tests {
    use super::*;
    use iced_x86::{Decoder, DecoderOptions};

    const START: Address = Address(0x7f00_0000_1000);
    const NEW: Address = Address(START.0 - 0x1000);

    fn decoded(code: &[u8], at: Address) -> Vec<Instruction> {
        Decoder::with_ip(64, code, at.0, DecoderOptions::NONE).into_iter().collect()
    }

    #[test]
    fn a_moved_call_returns_to_the_function() {
        // push rbx; call START + 0x106
        let moved = move_to(NEW, &decoded(&[0x53, 0xe8, 0, 1, 0, 0], START), true).unwrap();
        let code = decoded(&moved.bytes, NEW);
        let pushed = u64::from(code[2].immediate32()) << 32 | u64::from(code[1].immediate32());
        assert_eq!((pushed, code[3].mnemonic()), (START.0 + 6, Mnemonic::Jmp));
        assert_eq!(code[3].near_branch_target(), START.0 + 0x106);
        assert_eq!(moved.origins, [(NEW, START), (NEW.offset(1), START.offset(1))]);
    }

    #[test]
    fn a_loop_stays_in_the_copy_and_a_recursive_call_does_not() {
        // again: dec edi; jnz again; call again
        let function = [0xff, 0xcf, 0x75, 0xfc, 0xe8, 0xf7, 0xff, 0xff, 0xff];
        let code = decoded(&move_to(NEW, &decoded(&function, START), false).unwrap().bytes, NEW);
        assert_eq!([code[1], code[4]].map(|branch| branch.near_branch_target()), [NEW.0, START.0]);
    }
}
