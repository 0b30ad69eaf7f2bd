//! Works out from a function's machine code how far the function has moved the stack pointer at a given instruction.
//!
//! The CFI of a function with a frame pointer locates the frame by RBP alone. A peek, which reads a sleeping thread's
//! registers from /proc, does not give RBP.

use super::code::instructions;
use crate::arch::ElfAddress;
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashMap;

/// The number of bytes between the stack pointer and the return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackFrameSize {
    Exactly(i64),
    /// Only a lower bound is known, because the function aligns its stack or calls `alloca`, or its code cannot be
    /// followed.
    AtLeast(i64),
}

impl StackFrameSize {
    fn grown(self, by: i64) -> Self {
        match self {
            Self::Exactly(size) => Self::Exactly(size + by),
            Self::AtLeast(size) => Self::AtLeast((size + by).max(0)),
        }
    }

    pub fn minimum(self) -> i64 {
        let (Self::Exactly(size) | Self::AtLeast(size)) = self;
        size
    }

    fn after(self, instruction: &Instruction) -> Self {
        let writes_sp = instruction.op0_kind() == OpKind::Register && instruction.op0_register() == Register::RSP;
        let immediate = instruction.try_immediate(1).ok().map(|value| value as i64);
        match (instruction.mnemonic(), writes_sp, immediate) {
            (Mnemonic::Push | Mnemonic::Pop | Mnemonic::Pushfq | Mnemonic::Popfq, ..) => {
                self.grown(-i64::from(instruction.stack_pointer_increment()))
            }
            (Mnemonic::Sub, true, Some(bytes)) => self.grown(bytes),
            (Mnemonic::Add, true, Some(bytes)) => self.grown(-bytes),
            (Mnemonic::Sub | Mnemonic::And, true, _) => Self::AtLeast(self.minimum()),
            (Mnemonic::Cmp | Mnemonic::Test, ..) => self,
            (Mnemonic::Leave, ..) | (_, true, _) => Self::AtLeast(0),
            _ => self,
        }
    }
}

/// Follows every path from the function's first instruction. The size is exact only if all paths to `at` agree on it.
pub fn frame_size(function: &[u8], start: ElfAddress, at: ElfAddress) -> StackFrameSize {
    let mut sizes = FxHashMap::<u64, StackFrameSize>::default();
    let mut paths = vec![(start.0, StackFrameSize::Exactly(0))];
    // No visible jump reaches the cases of a switch or the landing pads of exceptions. They are given the frame size of
    // the function's body.
    let mut body_size = None;
    let mut unreached = instructions(function, start).filter(|i| i.mnemonic() != Mnemonic::Nop).map(|i| i.ip());
    loop {
        while let Some((from, mut size)) = paths.pop() {
            let Some(code) = from.checked_sub(start.0).and_then(|offset| function.get(offset as usize..)) else {
                continue;
            };
            for instruction in instructions(code, ElfAddress(from)) {
                match sizes.get(&instruction.ip()) {
                    Some(&known) if known == size || matches!(known, StackFrameSize::AtLeast(_)) => break,
                    Some(known) => size = StackFrameSize::AtLeast(known.minimum().min(size.minimum())),
                    None => {}
                }
                sizes.insert(instruction.ip(), size);
                size = size.after(&instruction);
                match instruction.flow_control() {
                    FlowControl::ConditionalBranch => paths.push((instruction.near_branch_target(), size)),
                    FlowControl::UnconditionalBranch => {
                        paths.push((instruction.near_branch_target(), size));
                        break;
                    }
                    FlowControl::IndirectBranch => {
                        body_size = body_size.or((size.minimum() > 0).then_some(size));
                        break;
                    }
                    FlowControl::Return | FlowControl::Exception => break,
                    _ => {}
                }
            }
        }
        if let Some(&size) = sizes.get(&at.0) {
            return size;
        }
        match (body_size, unreached.find(|ip| !sizes.contains_key(ip))) {
            (Some(size), Some(ip)) => paths.push((ip, size)),
            _ => return StackFrameSize::AtLeast(0),
        }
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
    fn alloca_on_any_path_leaves_only_a_lower_bound() {
        // je over; sub %rax,%rsp
        assert_eq!(size_after(&[0x74, 0x03, 0x48, 0x29, 0xc4]), StackFrameSize::AtLeast(0x38));
    }
}
