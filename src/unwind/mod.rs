//! Walks a stack by its modules' call frame information (CFI). Memory comes through [`Target`].

mod call_site;
mod code;
mod frame_search;
mod generated;
mod rule;
mod tables;
mod walk;

pub use code::Code;
pub use generated::{Generated, NameId};
pub use walk::{Place, Trace, unwind};

use crate::sys::{Address, ElfAddress};
use std::sync::Arc;

/// What is mapped at an address that can be executed.
#[derive(Clone)]
pub enum Mapped {
    File(Located),
    Generated(Arc<Generated>),
    /// Code without a readable ELF file or a name.
    Anonymous,
}

#[derive(Clone)]
pub struct Located {
    pub code: Arc<Code>,
    pub address: ElfAddress,
}

/// The thread whose stack is walked.
pub trait Target {
    /// A word as it was when the registers were taken.
    fn stack_word(&mut self, at: Address) -> Option<u64>;

    /// A word that does not change as the thread runs, such as a slot of the GOT.
    fn lasting_word(&mut self, at: Address) -> Option<u64>;

    fn mapped_at(&mut self, at: Address) -> Option<Mapped>;

    fn locate(&mut self, at: Address) -> Option<Located> {
        match self.mapped_at(at)? {
            Mapped::File(located) => Some(located),
            Mapped::Generated(_) | Mapped::Anonymous => None,
        }
    }
}
