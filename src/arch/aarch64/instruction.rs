//! Decodes the few kinds of instructions that dbgprof follows or moves. Each has four bytes.

use crate::arch::ElfAddress;
use crate::arch::flow::{DecodedInstruction, Flow};
use std::ops::Range;

pub const LENGTH: i64 = 4;
pub const SYSTEM_CALL: u32 = 0xd400_0001;
pub const NO_OPERATION: u32 = 0xd503_201f;

/// A general register. The last number stands for the stack pointer or for zero, depending on the instruction.
pub type RegisterNumber = usize;
pub const FRAME_POINTER: RegisterNumber = 29;
pub const LINK: RegisterNumber = 30;
pub const SP: RegisterNumber = 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub address: u64,
    pub bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Jump(u64),
    Call(u64),
    /// `b.cond`, `cbz` or `tbz`, whose distance has this many bits.
    Branch {
        target: u64,
        width: u32,
    },
    ComputedJump,
    ComputedCall,
    Return,
    Trap,
    /// `adr`, or `adrp` for a page.
    Address {
        to: RegisterNumber,
        value: u64,
        is_page: bool,
    },
    /// Loads what is at this address, which is relative to the instruction.
    Literal(u64),
    /// Adds a constant to all 64 bits.
    Add {
        to: RegisterNumber,
        from: RegisterNumber,
        value: i64,
    },
    Move {
        to: RegisterNumber,
        from: RegisterNumber,
        is_whole: bool,
    },
    Constant {
        to: RegisterNumber,
        value: u64,
    },
    Access(Access),
    Other,
}

/// A load or a store at a constant distance from a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub base: RegisterNumber,
    pub offset: i64,
    /// The instruction also adds this to the base.
    pub step: i64,
    pub is_load: bool,
    /// The bytes of each register.
    pub size: u64,
    /// The general registers that it loads or stores.
    pub registers: [Option<RegisterNumber>; 2],
}

impl Instruction {
    pub fn matches(self, mask: u32, value: u32) -> bool {
        self.bits & mask == value
    }

    pub fn field(self, lowest: u32, width: u32) -> u32 {
        self.bits >> lowest & ((1 << width) - 1)
    }

    fn signed(self, lowest: u32, width: u32) -> i64 {
        i64::from((self.bits << (32 - lowest - width)) as i32 >> (32 - width))
    }

    pub fn register(self, lowest: u32) -> RegisterNumber {
        self.field(lowest, 5) as usize
    }

    pub fn next_address(self) -> u64 {
        self.address.wrapping_add_signed(LENGTH)
    }

    pub fn operation(self) -> Operation {
        let is = |mask, value| self.matches(mask, value);
        let relative = |lowest, width| self.address.wrapping_add_signed(self.signed(lowest, width) * LENGTH);
        let (to, is_set) = (self.register(0), |bit| self.field(bit, 1) == 1);
        match () {
            () if is(0xfc00_0000, 0x1400_0000) => Operation::Jump(relative(0, 26)),
            () if is(0xfc00_0000, 0x9400_0000) => Operation::Call(relative(0, 26)),
            () if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => {
                Operation::Branch { target: relative(5, 19), width: 19 }
            }
            () if is(0x7e00_0000, 0x3600_0000) => Operation::Branch { target: relative(5, 14), width: 14 },
            () if is(0xfee0_0000, 0xd600_0000) => Operation::ComputedJump,
            () if is(0xfee0_0000, 0xd620_0000) => Operation::ComputedCall,
            () if is(0xfe00_0000, 0xd600_0000) => Operation::Return,
            () if (is(0xff00_0000, 0xd400_0000) && self.bits != SYSTEM_CALL) || is(0xffff_0000, 0) => Operation::Trap,
            () if is(0x1f00_0000, 0x1000_0000) => {
                let distance = self.signed(5, 19) << 2 | i64::from(self.field(29, 2));
                let (from, shift) = if is_set(31) { (self.address & !0xfff, 12) } else { (self.address, 0) };
                Operation::Address { to, value: from.wrapping_add_signed(distance << shift), is_page: is_set(31) }
            }
            () if is(0x3b00_0000, 0x1800_0000) => Operation::Literal(relative(5, 19)),
            () if is(0xbf80_0000, 0x9100_0000) => {
                let value = i64::from(self.field(10, 12) << (12 * self.field(22, 1)));
                Operation::Add { to, from: self.register(5), value: if is_set(30) { -value } else { value } }
            }
            () if is(0x7fe0_ffe0, 0x2a00_03e0) => Operation::Move { to, from: self.register(16), is_whole: is_set(31) },
            () if is(0x7f80_0000, 0x5280_0000) => {
                Operation::Constant { to, value: u64::from(self.field(5, 16)) << (16 * self.field(21, 2)) }
            }
            () => self.access().map_or(Operation::Other, Operation::Access),
        }
    }

    fn access(self) -> Option<Access> {
        let (is_vector, is_pair) = (self.field(26, 1) == 1, self.matches(0x3a00_0000, 0x2800_0000));
        let (size_field, opcode) = (self.field(30, 2), self.field(22, 2));
        let size: u64 = match (is_pair, is_vector) {
            (true, true) => 4 << size_field,
            (true, false) => 4 << (size_field >> 1),
            (false, true) if opcode >= 2 => 16,
            (false, _) => 1 << size_field,
        };
        let (distance, indexing) = match () {
            () if is_pair => (self.signed(15, 7) * size as i64, self.field(23, 2)),
            () if self.matches(0x3b00_0000, 0x3900_0000) => (i64::from(self.field(10, 12)) * size as i64, 0),
            () if self.matches(0x3b20_0000, 0x3800_0000) => (self.signed(12, 9), self.field(10, 2)),
            () => return None,
        };
        const AFTERWARDS: u32 = 1;
        const BEFOREHAND: u32 = 3;
        Some(Access {
            base: self.register(5),
            offset: if indexing == AFTERWARDS { 0 } else { distance },
            step: if [AFTERWARDS, BEFOREHAND].contains(&indexing) { distance } else { 0 },
            is_load: if is_pair || is_vector { opcode & 1 == 1 } else { opcode != 0 },
            size,
            registers: [(!is_vector).then(|| self.register(0)), (!is_vector && is_pair).then(|| self.register(10))],
        })
    }

    /// A bit for each register that the instruction itself may change. It has too many for a rare instruction, and never too few.
    pub fn changed_registers(self) -> u32 {
        let bits_of = |fields: &[u32]| fields.iter().fold(0, |all, &field| all | 1 << self.register(field));
        match self.operation() {
            Operation::Call(_) | Operation::ComputedCall => 1 << LINK,
            Operation::Access(Access { base, step, is_load, registers, .. }) => {
                let loaded = registers.into_iter().flatten().filter(|_| is_load);
                loaded.chain((step != 0).then_some(base)).fold(0, |all, register| all | 1 << register)
            }
            _ if self.flow() != Flow::Next || self.bits == NO_OPERATION => 0,
            _ if self.bits == SYSTEM_CALL => 1,
            // A hint can sign or check these two.
            _ if self.matches(0xffff_f01f, 0xd503_201f) => 1 << 17 | 1 << LINK,
            // Any load or store but one with a register as its offset. Some take pairs of registers.
            Operation::Other if self.matches(0x0a00_0000, 0x0800_0000) && !self.matches(0x3b20_0c00, 0x3820_0800) => {
                bits_of(&[0, 5, 10, 16]) | bits_of(&[16]) << 1
            }
            _ => bits_of(&[0]),
        }
    }

    pub fn target(self) -> Option<u64> {
        match self.operation() {
            Operation::Jump(target) | Operation::Call(target) | Operation::Branch { target, .. } => Some(target),
            _ => None,
        }
    }

    /// With branch target identification, a call or a jump through a register faults unless it comes to such an instruction.
    pub fn is_landing_pad(self) -> bool {
        self.matches(0xffff_ff3f, 0xd503_241f) || self.undoing_signature().is_some()
    }

    /// For `paciasp` and `pacibsp`, which sign the return address, the instruction that takes the signature off again.
    pub fn undoing_signature(self) -> Option<u32> {
        self.matches(0xffff_ffbf, 0xd503_233f).then_some(self.bits | 0x80)
    }

    /// Whether it belongs to the Scalable Vector Extension.
    pub fn is_scalable(self) -> bool {
        self.matches(0x1e00_0000, 0x0400_0000)
    }

    /// `ldxr` and its kin begin an atomic sequence, and `stxr` ends one.
    pub fn begins_or_ends_atomic_sequence(self) -> Option<bool> {
        self.matches(0x3f80_0000, 0x0800_0000).then(|| self.field(22, 1) == 1)
    }
}

pub fn instructions(code: &[u8], start: u64) -> impl DoubleEndedIterator<Item = Instruction> + Clone {
    let at = move |index: usize| start.wrapping_add(index as u64 * LENGTH as u64);
    let words = code.as_chunks().0.iter().enumerate();
    words.map(move |(index, &bytes)| Instruction { address: at(index), bits: u32::from_le_bytes(bytes) })
}

impl DecodedInstruction for Instruction {
    fn all_in(code: &[u8], start: ElfAddress) -> impl Iterator<Item = Self> {
        instructions(code, start.0)
    }

    fn range(&self) -> Range<ElfAddress> {
        ElfAddress(self.address)..ElfAddress(self.next_address())
    }

    fn flow(&self) -> Flow {
        match self.operation() {
            Operation::Call(_) | Operation::ComputedCall => Flow::Call,
            Operation::Branch { target, .. } => Flow::Branch(ElfAddress(target)),
            Operation::Jump(target) => Flow::Jump(ElfAddress(target)),
            Operation::ComputedJump => Flow::ComputedJump,
            Operation::Return | Operation::Trap => Flow::End,
            _ => Flow::Next,
        }
    }

    fn is_padding(&self) -> bool {
        self.bits == NO_OPERATION || self.bits == 0
    }
}

/// The bytes that the assembler makes of these lines.
macro_rules! assembled {
    ($($line:expr),* $(,)?) => {{
        let (start, end): (*const u8, *const u8);
        // SAFETY: the lines go into a section of constants, and are not run here. The two addresses enclose them.
        unsafe {
            std::arch::asm!(
                ".pushsection .rodata.assembled,\"a\"", ".balign 4", "70:", $($line,)* "71:", ".popsection",
                "adrp {start}, 70b", "add {start}, {start}, :lo12:70b", "adrp {end}, 71b", "add {end}, {end}, :lo12:71b",
                start = out(reg) start, end = out(reg) end, options(nomem, nostack, preserves_flags),
            );
            std::slice::from_raw_parts::<'static, u8>(start, end.addr() - start.addr())
        }
    }};
}
pub(super) use assembled;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_what_the_assembler_encodes() {
        let code = assembled!(
            "1: bl 1b",
            "tbnz x3, #40, 1b",
            "adr x5, 1b",
            "sub sp, sp, #2, lsl #12",
            "stp x29, x30, [sp, #-48]!",
            "ldr q1, [x2, #32]",
            "ldr w7, [x8], #4",
            "ret",
        );
        let access = |base, offset, step, is_load, size, registers| {
            Operation::Access(Access { base, offset, step, is_load, size, registers })
        };
        let expected = [
            Operation::Call(0x1000),
            Operation::Branch { target: 0x1000, width: 14 },
            Operation::Address { to: 5, value: 0x1000, is_page: false },
            Operation::Add { to: SP, from: SP, value: -0x2000 },
            access(SP, -48, -48, false, 8, [Some(FRAME_POINTER), Some(LINK)]),
            access(2, 32, 0, true, 16, [None, None]),
            access(8, 0, 4, true, 4, [Some(7), None]),
            Operation::Return,
        ];
        assert_eq!(instructions(code, 0x1000).map(Instruction::operation).collect::<Vec<_>>(), expected);
    }
}
