//! A function that a JIT has compiled and named. It has no unwind tables, so its frames are worked out from its
//! instructions.

use crate::arch::code::call_ending_at;
use crate::arch::jit_frame::JitFrameLayout;
use crate::arch::registers::UnwindRegisters;
use crate::arch::{Address, ElfAddress};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// Identifies the name of a JIT-compiled function. Functions in several processes and at several addresses may share a
/// name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JitFunctionNameId(pub usize);

pub struct JitFunction {
    pub name: JitFunctionNameId,
    start: Address,
    /// The function's machine code, which is empty if it could not be read.
    code: Vec<u8>,
    layouts_by_offset: Mutex<FxHashMap<u64, JitFrameLayout>>,
}

impl JitFunction {
    pub fn new(name: JitFunctionNameId, start: Address, code: Vec<u8>) -> Self {
        Self { name, start, code, layouts_by_offset: Mutex::default() }
    }

    fn offset_of(&self, address: Address) -> u64 {
        address.0.wrapping_sub(self.start.0)
    }

    pub(super) fn caller(
        &self,
        registers: &UnwindRegisters,
        read_word: impl FnMut(Address) -> Option<u64>,
    ) -> Option<UnwindRegisters> {
        let offset = self.offset_of(registers.pc());
        let layout =
            *self.layouts_by_offset.lock().entry(offset).or_insert_with(|| JitFrameLayout::of(&self.code, offset));
        layout.caller(registers, read_word)
    }

    pub(super) fn has_call_before(&self, address: Address) -> bool {
        let before = self.code.get(..self.offset_of(address) as usize);
        before.is_some_and(|code| call_ending_at(code, ElfAddress(0)).is_some())
    }
}
