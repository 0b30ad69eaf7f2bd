//! Decides how a function's entry can be redirected, and moves the instructions that the patch covers.

use crate::arch::Address;
use crate::arch::registers::BREAKPOINT;
use iced_x86::code_asm::{CodeAssembler, dword_ptr, rsp};
use iced_x86::{BlockEncoderOptions, Code, Decoder, DecoderOptions, IcedError, Instruction, Mnemonic, Register};

const JUMP_OPCODE: u8 = 0xe9;
const JUMP_LENGTH: u64 = 5;
/// Compilers fill the space up to a multiple of this with padding, into which the patch of a short function may reach.
const FUNCTION_ALIGNMENT: u64 = 16;
/// How many bytes after a function's end [`FunctionEntry::examine`] needs to see.
pub const PATCH_LOOKAHEAD: usize = 32;

/// Why a jump cannot be written over a function's entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrapReason {
    TooShort,
    /// A jump, or the return from a call, would land inside the patch.
    EnteredInsidePatch,
    /// The symbol has no size, or its bytes are not all instructions.
    UnknownCode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryPatchKind {
    Jump,
    /// One `int3`, at which dbgprof sends the thread to the trampoline.
    Trap(TrapReason),
}

pub struct FunctionEntry {
    pub address: Address,
    pub kind: EntryPatchKind,
    displaced: Vec<Instruction>,
}

/// The displaced instructions at their new address, followed by a jump back.
pub(super) struct MovedCode {
    pub bytes: Vec<u8>,
    /// The new and the old address of each instruction.
    pub origins: Vec<(Address, Address)>,
}

impl FunctionEntry {
    /// `code` holds the function's `size` bytes and what follows them. `None` if it does not start with an instruction.
    pub fn examine(code: &[u8], address: Address, size: u64) -> Option<Self> {
        let decoded = || Decoder::with_ip(64, code, address.0, DecoderOptions::NONE).into_iter();
        let first = decoded().next().filter(|first| !first.is_invalid() && first.code() != Code::Int3)?;
        let (end, patch_end) = (address.0 + size, address.0 + JUMP_LENGTH);
        let body: Vec<_> = decoded().take_while(|instruction| instruction.ip() < end).collect();
        let covered: Vec<_> = decoded().take_while(|instruction| instruction.ip() < patch_end).collect();

        let is_padding = |instruction: &Instruction| matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
        let has_room = patch_end <= end.next_multiple_of(FUNCTION_ALIGNMENT)
            && covered.iter().all(|instruction| instruction.ip() < end || is_padding(instruction));
        let lands_in_patch = |instruction: &Instruction| {
            let inside = address.0 + 1..patch_end;
            inside.contains(&instruction.near_branch_target())
                || (is_call(instruction) && inside.contains(&instruction.next_ip()))
        };
        let reason = match () {
            () if body.is_empty() || body.iter().any(Instruction::is_invalid) => TrapReason::UnknownCode,
            () if !has_room => TrapReason::TooShort,
            () if body.iter().any(lands_in_patch) => TrapReason::EnteredInsidePatch,
            () => return Some(Self { address, kind: EntryPatchKind::Jump, displaced: covered }),
        };
        Some(Self { address, kind: EntryPatchKind::Trap(reason), displaced: vec![first] })
    }

    /// The bytes to write over the entry. `None` if the trampoline is too far away for a jump.
    pub fn patch(&self, trampoline: Address) -> Option<Vec<u8>> {
        if self.kind != EntryPatchKind::Jump {
            return Some(vec![BREAKPOINT]);
        }
        let distance = i32::try_from(trampoline.0.wrapping_sub(self.address.0 + JUMP_LENGTH) as i64).ok()?;
        Some([&[JUMP_OPCODE][..], &distance.to_le_bytes()].concat())
    }

    pub(super) fn moved_to(&self, address: Address) -> Result<MovedCode, IcedError> {
        let (mut code, mut indexes) = (CodeAssembler::new(64)?, Vec::new());
        for instruction in &self.displaced {
            indexes.push((code.instructions().len(), Address(instruction.ip())));
            match as_jump(instruction) {
                // The callee must return to the function itself, since the trampoline has no unwind tables.
                Some(jump) => {
                    code.push(instruction.next_ip() as i32)?;
                    code.mov(dword_ptr(rsp + 4), (instruction.next_ip() >> 32) as u32)?;
                    code.add_instruction(jump)?;
                }
                None => code.add_instruction(*instruction)?,
            }
        }
        code.jmp(self.displaced.last().map_or(self.address.0, Instruction::next_ip))?;
        let moved = code.assemble_options(address.0, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?.inner;
        let new_address = |index: usize| address.offset(moved.new_instruction_offsets[index].into());
        let origins = indexes.into_iter().map(|(index, old)| (new_address(index), old)).collect();
        Ok(MovedCode { bytes: moved.code_buffer, origins })
    }
}

fn is_call(instruction: &Instruction) -> bool {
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
    Some(jump)
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Address = Address(0x7f00_0000_1000);

    fn kind(function: &[u8], after: &[u8]) -> EntryPatchKind {
        FunctionEntry::examine(&[function, after].concat(), START, function.len() as u64).unwrap().kind
    }

    #[test]
    fn a_jump_needs_five_bytes_that_nothing_else_enters() {
        use {EntryPatchKind::*, TrapReason::*};
        let (ret, padding, next_function) = ([0xc3], [0x0f, 0x1f, 0x44, 0, 0], [0x55, 0x48, 0x89, 0xe5]);
        assert_eq!(kind(&[0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3], &[]), Jump);
        assert_eq!(kind(&ret, &padding), Jump);
        assert_eq!(kind(&ret, &next_function), Trap(TooShort));
        assert_eq!(kind(&[], &next_function), Trap(UnknownCode));
        // xor eax, eax; again: inc eax; dec edi; jnz again; ret
        assert_eq!(kind(&[0x31, 0xc0, 0xff, 0xc0, 0xff, 0xcf, 0x75, 0xfa, 0xc3], &[]), Trap(EnteredInsidePatch));
        // push rbx; call rdi; pop rbx; nop; ret
        assert_eq!(kind(&[0x53, 0xff, 0xd7, 0x5b, 0x90, 0xc3], &[]), Trap(EnteredInsidePatch));
    }

    #[test]
    fn a_moved_call_returns_to_the_function() {
        // push rbx; call START + 0x106; pop rbx; ret
        let entry = FunctionEntry::examine(&[0x53, 0xe8, 0, 1, 0, 0, 0x5b, 0xc3], START, 8).unwrap();
        let new = START.offset(-0x1000);
        let moved = entry.moved_to(new).unwrap();
        let code: Vec<_> = Decoder::with_ip(64, &moved.bytes, new.0, DecoderOptions::NONE).into_iter().collect();
        let pushed = u64::from(code[2].immediate32()) << 32 | u64::from(code[1].immediate32());
        assert_eq!((pushed, code[3].mnemonic()), (START.0 + 6, Mnemonic::Jmp));
        assert_eq!(code[3].near_branch_target(), START.0 + 0x106);
        assert_eq!(moved.origins, [(new, START), (new.offset(1), START.offset(1))]);
    }
}
