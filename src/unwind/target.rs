//! What the unwinder needs to know about the thread whose stack it walks.

use super::jit_function::JitFunction;
use super::module_info::ModuleUnwindInfo;
use crate::arch::{Address, ElfAddress};
use std::sync::Arc;

/// What is mapped at an address that can be executed.
#[derive(Clone)]
pub enum MappedCode {
    File(AddressInModule),
    Generated(Arc<JitFunction>),
    /// The code has neither a readable ELF file nor a name in a perf map.
    Anonymous,
}

#[derive(Clone)]
pub struct AddressInModule {
    pub module: Arc<ModuleUnwindInfo>,
    pub address: ElfAddress,
}

/// The thread whose stack is walked.
pub trait ThreadMemoryForUnwind {
    /// Reads a word of the stack as it was when the registers were sampled.
    fn stack_word(&mut self, at: Address) -> Option<u64>;

    /// Reads a word that does not change while the thread runs, such as a slot of the GOT.
    fn constant_word(&mut self, at: Address) -> Option<u64>;

    fn mapped_at(&mut self, at: Address) -> Option<MappedCode>;

    fn locate(&mut self, at: Address) -> Option<AddressInModule> {
        match self.mapped_at(at)? {
            MappedCode::File(located) => Some(located),
            MappedCode::Generated(_) | MappedCode::Anonymous => None,
        }
    }
}
