//! Assembles test functions from machine code and CFI directives, as one would write them for `as`.

use super::elf_writer::{CODE_OFFSET, CfiPlacement, FunctionCfi, write_elf};
use AssemblyLine::*;

/// The runtime address at which the test module is loaded.
pub const LOAD_ADDRESS: u64 = 0x5000_0000;
/// Each function starts at a multiple of this, and `int3` instructions fill the space between functions.
const FUNCTION_SPACING: u64 = 0x100;

#[derive(Clone, Copy)]
pub enum AssemblyLine {
    Instruction(&'static [u8]),
    Call(AssembledFunction),
    /// `call *%rax`
    CallThroughPointer,
    Jump(AssembledFunction),
    /// A jump through the GOT slot at this runtime address, as in a PLT entry.
    JumpThroughSlot(u64),
    /// DWARF call frame instructions that apply from the next machine instruction on.
    Cfi(&'static [u8]),
    /// `.cfi_signal_frame`
    CfiSignalFrame,
}

pub const NOP: AssemblyLine = Instruction(&[0x90]);
/// `sub %rax,%rsp`
pub const ALLOCA: AssemblyLine = Instruction(&[0x48, 0x29, 0xc4]);
/// `sub $16,%rsp`
pub const RESERVE_TWO_WORDS: AssemblyLine = Instruction(&[0x48, 0x83, 0xec, 16]);
/// `.cfi_def_cfa_offset 24`
pub const CFI_TWO_WORDS_RESERVED: AssemblyLine = Cfi(&[0x0e, 24]);
/// `push %rbp; mov %rsp,%rbp`
pub const SET_FRAME_POINTER: AssemblyLine = Instruction(&[0x55, 0x48, 0x89, 0xe5]);
/// `.cfi_def_cfa %rbp,16; .cfi_offset %rbp,-16`
pub const CFI_FRAME_POINTER_SET: AssemblyLine = Cfi(&[0x0c, 6, 16, 0x86, 2]);
/// `.cfi_undefined %rip`
pub const CFI_NO_RETURN_ADDRESS: AssemblyLine = Cfi(&[0x07, 16]);

/// The runtime addresses in one function of the test module.
#[derive(Clone, Copy)]
pub struct AssembledFunction {
    pub start: u64,
    pub last_instruction: u64,
    /// The address after the function's last call instruction.
    pub return_address: u64,
}

#[derive(Default)]
pub struct ModuleAssembler {
    code: Vec<u8>,
    cfi: Vec<FunctionCfi>,
    names: Vec<&'static str>,
    entry: u64,
}

impl ModuleAssembler {
    pub fn function(&mut self, name: &'static str, lines: &[AssemblyLine]) -> AssembledFunction {
        const ADVANCE_LOCATION: u8 = 0x40;
        let start = self.next_address();
        let mut function = AssembledFunction { start, last_instruction: start, return_address: 0 };
        let (mut instructions, mut is_signal_frame) = (Vec::new(), false);
        for line in lines {
            let here = self.next_address();
            let relative = |opcode: &[u8], target: u64| {
                let distance = target.wrapping_sub(here + opcode.len() as u64 + 4) as u32;
                [opcode, &distance.to_le_bytes()].concat()
            };
            let bytes = match *line {
                Instruction(bytes) => bytes.to_vec(),
                Call(callee) => relative(&[0xe8], callee.start),
                CallThroughPointer => vec![0xff, 0xd0],
                Jump(target) => relative(&[0xe9], target.start),
                JumpThroughSlot(slot) => relative(&[0xff, 0x25], slot),
                Cfi(directives) => {
                    instructions.extend(directives);
                    continue;
                }
                CfiSignalFrame => {
                    is_signal_frame = true;
                    continue;
                }
            };
            instructions.push(ADVANCE_LOCATION | bytes.len() as u8);
            self.code.extend(bytes);
            function.last_instruction = here;
            if matches!(line, Call(_) | CallThroughPointer) {
                function.return_address = self.next_address();
            }
        }
        let addresses = start - LOAD_ADDRESS..self.next_address() - LOAD_ADDRESS;
        self.cfi.push(FunctionCfi { addresses, instructions, is_signal_frame });
        self.code.resize(self.code.len().next_multiple_of(FUNCTION_SPACING as usize), 0xcc);
        self.names.push(name);
        function
    }

    pub fn function_without_cfi(&mut self, name: &'static str, lines: &[AssemblyLine]) -> AssembledFunction {
        let function = self.function(name, lines);
        self.cfi.pop();
        function
    }

    /// Adds a thread's entry point, named `start`, which calls `callee`.
    pub fn thread_start(&mut self, callee: AssembledFunction) -> AssembledFunction {
        self.function("start", &[CFI_NO_RETURN_ADDRESS, Call(callee), NOP])
    }

    pub fn set_elf_entry_point(&mut self, function: AssembledFunction) {
        self.entry = function.start - LOAD_ADDRESS;
    }

    pub fn name_at(&self, elf_address: u64) -> &'static str {
        self.names[((elf_address - CODE_OFFSET) / FUNCTION_SPACING) as usize]
    }

    pub fn elf_file(&self, placement: CfiPlacement) -> Vec<u8> {
        write_elf(&self.code, &self.cfi, self.entry, placement)
    }

    pub fn next_address(&self) -> u64 {
        LOAD_ADDRESS + CODE_OFFSET + self.code.len() as u64
    }
}
