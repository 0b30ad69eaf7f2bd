//! What the decoders of all processors tell about calls, jumps and addresses in code.

use crate::arch::ElfAddress;

/// Where a call or a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallInstructionTarget {
    Direct(ElfAddress),
    /// The target is the address that is stored in this GOT slot, as for a PLT entry.
    Slot(ElfAddress),
    /// The target is computed from a register, so the code alone does not tell it.
    Computed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeReferenceKind {
    /// The code computes an address that is relative to its own.
    TakesAddress,
    Call,
    Jump,
}

#[derive(Clone, Copy, Debug)]
pub struct CodeReference {
    pub kind: CodeReferenceKind,
    pub from: ElfAddress,
    pub to: ElfAddress,
}
