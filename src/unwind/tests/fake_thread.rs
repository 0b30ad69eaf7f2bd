//! A thread whose registers, stack and mappings are written by hand.

use super::assembler::{LOAD_ADDRESS, ModuleAssembler};
use super::elf_writer::CfiPlacement;
use crate::arch::registers::UnwindRegisters;
use crate::arch::{Address, ElfAddress};
use crate::recording::{ModuleId, StackEndReason};
use crate::symbols::ElfImage;
use crate::unwind::{
    AddressInModule, JitFunction, JitFunctionNameId, MappedCode, ModuleUnwindInfo, ThreadMemoryForUnwind, UnwoundFrame,
    UnwoundStack, forwarded_argument, unwind,
};
use gimli::Register;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The address of the function that [`FakeThread::with_jit_function`] maps.
pub const JIT_CODE: u64 = 0x6000_0000;
/// An executable address that has neither a file nor a name.
pub const ANONYMOUS_CODE: u64 = 0x6100_0000;

/// Returns the address of the stack's word with this index. The stack pointer points to word 0.
pub fn slot(index: u64) -> u64 {
    0x7000_0000 + 8 * index
}

pub struct FakeThread<'a> {
    assembler: &'a ModuleAssembler,
    module: Arc<ModuleUnwindInfo>,
    registers: UnwindRegisters,
    words_by_address: BTreeMap<u64, u64>,
    jit_function: Option<Arc<JitFunction>>,
}

impl<'a> FakeThread<'a> {
    /// Only the program counter and the stack pointer are known at first, as for a sleeping thread.
    pub fn new(assembler: &'a ModuleAssembler, pc: u64, stack: &[u64]) -> Self {
        let thread = Self {
            assembler,
            module: load(assembler.elf_file(CfiPlacement::EhFrameSection)).unwrap(),
            registers: UnwindRegisters::at(Address(pc), Address(slot(0))),
            words_by_address: BTreeMap::new(),
            jit_function: None,
        };
        thread.with_memory(slot(0), stack)
    }

    pub fn with_register(mut self, register: Register, value: u64) -> Self {
        self.registers.set(register, Some(value));
        self
    }

    pub fn with_memory(mut self, address: u64, words: &[u64]) -> Self {
        self.words_by_address.extend((address..).step_by(8).zip(words.iter().copied()));
        self
    }

    /// Replaces the module's file. Returns `None` if the bytes are not an ELF file.
    pub fn with_elf_file(self, bytes: Vec<u8>) -> Option<Self> {
        Some(Self { module: load(bytes)?, ..self })
    }

    pub fn with_jit_function(self, code: &[u8]) -> Self {
        let function = JitFunction::new(JitFunctionNameId(0), Address(JIT_CODE), code.to_vec());
        Self { jit_function: Some(Arc::new(function)), ..self }
    }

    pub fn unwind(&mut self) -> UnwoundStack {
        unwind(self.registers, self)
    }

    pub fn forwarded_argument(&mut self, wrapper: usize, argument: u8) -> Option<u64> {
        forwarded_argument(self.registers, wrapper, argument, self)
    }

    /// Checks the names of the frames, with the innermost first, and the reason why the stack ended.
    #[track_caller]
    pub fn assert_stack(&mut self, names: &[&str], end: StackEndReason) {
        let stack = self.unwind();
        let name_of = |frame: &UnwoundFrame| match (frame.module, frame.name) {
            (Some(_), _) => self.assembler.name_at(frame.address.0),
            (None, Some(_)) => "jit",
            (None, None) => "anonymous",
        };
        assert_eq!((stack.frames.iter().map(name_of).collect(), stack.end), (names.to_vec(), end));
    }
}

fn load(elf_file: Vec<u8>) -> Option<Arc<ModuleUnwindInfo>> {
    Some(Arc::new(ModuleUnwindInfo::new(ModuleId(0), Arc::new(ElfImage::parse(elf_file.into())?))))
}

impl ThreadMemoryForUnwind for FakeThread<'_> {
    fn stack_word(&mut self, at: Address) -> Option<u64> {
        self.words_by_address.get(&at.0).copied()
    }

    fn constant_word(&mut self, at: Address) -> Option<u64> {
        self.stack_word(at)
    }

    fn mapped_at(&mut self, Address(at): Address) -> Option<MappedCode> {
        if (LOAD_ADDRESS..self.assembler.next_address()).contains(&at) {
            let address = ElfAddress(at - LOAD_ADDRESS);
            Some(MappedCode::File(AddressInModule { module: self.module.clone(), address }))
        } else if (JIT_CODE..JIT_CODE + 0x100).contains(&at) {
            self.jit_function.clone().map(MappedCode::Generated)
        } else {
            (ANONYMOUS_CODE..ANONYMOUS_CODE + 0x100).contains(&at).then_some(MappedCode::Anonymous)
        }
    }
}
