//! Finds the variable that a name means at one address of the program, or in the launch of a kernel.

use super::instructions::{Computation, Operation};
use super::kernel_parameters::parameters_of;
use super::locations::{Frame, Storage};
use super::obstacle::{Compiled, Obstacle, OrDebugger};
use super::outer_names::outer_variable;
use super::syntax::Language;
use super::types::{Scalar, Type};
use crate::arch::ElfAddress;
use crate::arch::registers::{WORD, register_named};
use crate::symbols::{DebugEntries, DebugEntry, ElfImage};
use crate::unwind::frame_address_at;
use gimli::*;
use std::time::SystemTime;

pub struct Scope<'d> {
    image: &'d ElfImage,
    /// The blocks and inlined calls around the address, the innermost first, and last the function.
    blocks: Vec<DebugEntry<'d>>,
    pub(super) frame: Frame<'d>,
    pub(super) language: Language,
    /// At a launch, only the kernel's arguments can be read, and nothing that they point to.
    kernel_parameters: Option<Vec<(String, DebugEntry<'d>)>>,
}

/// Something that has a place, or once had one.
#[derive(Clone)]
pub(super) struct Object<'d> {
    /// That of the variable which it is a part of.
    pub name: String,
    pub ty: Type<'d>,
    pub storage: Storage,
}

impl<'d> Scope<'d> {
    pub fn at(image: &'d ElfImage, entries: Option<&'d DebugEntries>, address: ElfAddress) -> Self {
        let outer = |block: &DebugEntry<'d>| block.parent().filter(|_| block.tag() != DW_TAG_subprogram);
        let blocks: Vec<_> =
            std::iter::successors(entries.and_then(|entries| entries.scope_at(address)), outer).collect();
        let fortran = [
            DW_LANG_Fortran77,
            DW_LANG_Fortran90,
            DW_LANG_Fortran95,
            DW_LANG_Fortran03,
            DW_LANG_Fortran08,
            DW_LANG_Fortran18,
        ];
        // With link-time optimization, only the unit of a function's origin has its language.
        let language = match blocks.last().and_then(|function| function.origins().last()?.language()) {
            Some(language) if fortran.contains(&language) => Language::Fortran,
            Some(language) if language == DW_LANG_Rust => Language::Rust,
            _ => Language::C,
        };
        let frame =
            Frame { address, function: blocks.last().cloned(), frame_address: frame_address_at(image, address) };
        Self { image, blocks, frame, language, kernel_parameters: None }
    }

    /// `kernel` is the kernel itself or its host function, in a module that was `built` at this time.
    pub fn of_launch(image: &'d ElfImage, kernel: &DebugEntry<'d>, built: Option<SystemTime>) -> Self {
        Self { kernel_parameters: Some(parameters_of(kernel, built)), ..Self::at(image, None, ElfAddress(0)) }
    }

    pub(super) fn is_launch(&self) -> bool {
        self.kernel_parameters.is_some()
    }

    /// The function and those that are inlined at the address, the innermost first, each with its symbol and its first line.
    pub fn functions(&self) -> impl Iterator<Item = (String, Option<u64>)> {
        self.blocks.iter().filter_map(|block| Some((block.symbol()?, block.number(DW_AT_decl_line))))
    }

    pub(super) fn local(&self, name: &str) -> Option<Compiled<Object<'d>>> {
        if self.is_launch() {
            return self.kernel_parameter(name).map(Ok);
        }
        if let Some(register) = name.strip_prefix('$').and_then(register_named) {
            return Some(Storage::of_register(register).map(|storage| Object {
                name: name.into(),
                ty: Type::Scalar(Scalar::LONG),
                storage,
            }));
        }
        // An inlined call may not mention the variables that it has lost.
        let declared = self.blocks.iter().flat_map(DebugEntry::origins).flat_map(|block| block.children());
        let is_opened = |entry: &DebugEntry| [DW_TAG_common_block, DW_TAG_enumeration_type].contains(&entry.tag());
        let mut declared = declared.flat_map(|entry| if is_opened(&entry) { entry.children() } else { vec![entry] });
        let is_value = |entry: &DebugEntry| {
            [DW_TAG_variable, DW_TAG_formal_parameter, DW_TAG_constant, DW_TAG_enumerator].contains(&entry.tag())
        };
        let variable = declared.find(|entry| is_value(entry) && entry.name().is_some_and(|own| own == name))?;
        Some(self.object(name, &variable))
    }

    fn kernel_parameter(&self, name: &str) -> Option<Object<'d>> {
        let ((_, parameter), index) =
            self.kernel_parameters.iter().flatten().zip(0..).find(|((own, _), _)| own == name)?;
        let address = Computation::KernelParameters.with_constant(Operation::Add, index * WORD as u64).load(WORD as u8);
        Some(Object { name: name.into(), ty: Type::of(parameter), storage: Storage::Memory(address) })
    }

    pub(super) fn global(&self, name: &str) -> Compiled<Object<'d>> {
        self.object(name, &outer_variable(&self.blocks, name, self.language).or_debugger()?)
    }

    fn object(&self, name: &str, variable: &DebugEntry<'d>) -> Compiled<Object<'d>> {
        let ty = match variable.tag() == DW_TAG_enumerator {
            true => Type::of(&variable.parent().or_debugger()?),
            false => Type::of(variable),
        };
        let symbol = variable.symbol().filter(|_| variable.attribute(DW_AT_external).is_some());
        let storage = match (self.frame.storage_of(variable)?, symbol) {
            (Storage::Memory(Computation::InModule(own)), Some(symbol)) => {
                Storage::Memory(Computation::Global { symbol, own: Some(own) })
            }
            (Storage::OptimizedOut, Some(symbol)) if self.image.is_thread_local(&symbol) => {
                return Err(Obstacle::NeedsDebugger);
            }
            (Storage::OptimizedOut, Some(symbol)) => {
                Storage::Memory(Computation::Global { own: self.image.symbol(&symbol), symbol })
            }
            (storage, _) => storage,
        };
        Ok(Object { name: name.into(), ty, storage })
    }
}
