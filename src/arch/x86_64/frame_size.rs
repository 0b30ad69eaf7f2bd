//! What each instruction does to the stack pointer.

use crate::arch::ElfAddress;
use crate::arch::stack_size::size_at;
use iced_x86::{Instruction, Mnemonic, OpKind, Register};

pub use crate::arch::stack_size::StackFrameSize;

pub fn frame_size(function: &[u8], start: ElfAddress, at: ElfAddress) -> StackFrameSize {
    size_at(function, start, at, after)
}

fn after(size: StackFrameSize, instruction: &Instruction) -> StackFrameSize {
    let writes_sp = instruction.op0_kind() == OpKind::Register && instruction.op0_register() == Register::RSP;
    let immediate = instruction.try_immediate(1).ok().map(|value| value as i64);
    match (instruction.mnemonic(), writes_sp, immediate) {
        (Mnemonic::Push | Mnemonic::Pop | Mnemonic::Pushfq | Mnemonic::Popfq, ..) => {
            size.grown(-i64::from(instruction.stack_pointer_increment()))
        }
        (Mnemonic::Sub, true, Some(bytes)) => size.grown(bytes),
        (Mnemonic::Add, true, Some(bytes)) => size.grown(-bytes),
        (Mnemonic::Sub | Mnemonic::And, true, _) => StackFrameSize::AtLeast(size.minimum()),
        (Mnemonic::Cmp | Mnemonic::Test, ..) => size,
        (Mnemonic::Leave, ..) | (_, true, _) => StackFrameSize::AtLeast(0),
        _ => size,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// push %rbp; mov %rsp,%rbp; push %rbx; sub $0x28,%rsp
    const PROLOGUE: [u8; 9] = [0x55, 0x48, 0x89, 0xe5, 0x53, 0x48, 0x83, 0xec, 0x28];
    /// call *%rax; nop. The size is asked for at the nop.
    const CALL: [u8; 3] = [0xff, 0xd0, 0x90];

    fn size_after(body: &[u8]) -> StackFrameSize {
        let code = [&PROLOGUE, body, &CALL].concat();
        frame_size(&code, ElfAddress(0x100), ElfAddress(0x100 + code.len() as u64 - 1))
    }

    #[test]
    fn adds_up_the_prologue_and_pushed_arguments() {
        assert_eq!(size_after(&[]), StackFrameSize::Exactly(0x38));
        assert_eq!(size_after(&[0x50, 0x50]), StackFrameSize::Exactly(0x48));
    }

    #[test]
    fn an_early_return_does_not_count() {
        // je over; leave; ret
        assert_eq!(size_after(&[0x74, 0x02, 0xc9, 0xc3]), StackFrameSize::Exactly(0x38));
    }

    #[test]
    fn the_cases_of_a_switch_have_the_size_of_the_body() {
        // jmp *%rax
        assert_eq!(size_after(&[0xff, 0xe0]), StackFrameSize::Exactly(0x38));
    }

    #[test]
    fn alloca_in_one_case_of_a_switch_in_a_loop_counts_for_all() {
        // switch: jmp *%rax; case: call *%rax; jmp switch; case: sub %rax,%rsp; jmp switch
        let code = [&PROLOGUE[..], &[0xff, 0xe0, 0xff, 0xd0, 0xeb, 0xfa, 0x48, 0x29, 0xc4, 0xeb, 0xf5]].concat();
        let after_call = ElfAddress(PROLOGUE.len() as u64 + 4);
        assert_eq!(frame_size(&code, ElfAddress(0), after_call), StackFrameSize::AtLeast(0x38));
    }

    #[test]
    fn alloca_on_any_path_leaves_only_a_lower_bound() {
        // je over; sub %rax,%rsp
        assert_eq!(size_after(&[0x74, 0x03, 0x48, 0x29, 0xc4]), StackFrameSize::AtLeast(0x38));
    }
}
