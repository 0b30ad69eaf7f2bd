//! Lists the functions that a module imports from other modules.

use super::image::ElfImage;
use crate::arch::ElfAddress;
use object::{Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use rustc_hash::FxHashMap;

/// The imported symbols, by the address of the GOT slot that the loader fills for each.
#[derive(Default)]
pub struct ImportedSymbols(FxHashMap<ElfAddress, String>);

impl ImportedSymbols {
    pub fn of(image: &ElfImage) -> Option<Self> {
        let file = image.elf()?;
        let symbols = file.dynamic_symbol_table()?;
        let named = file.dynamic_relocations()?.filter_map(|(slot, relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else { return None };
            let symbol = symbols.symbol_by_index(index).ok().filter(ObjectSymbol::is_undefined)?;
            Some((ElfAddress(slot), symbol.name().ok()?.into()))
        });
        Some(Self(named.collect()))
    }

    pub fn in_slot(&self, slot: ElfAddress) -> Option<&str> {
        self.0.get(&slot).map(String::as_str)
    }
}
