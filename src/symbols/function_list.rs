//! Lists a module's functions by name, where the rest of this folder goes from an address to a name.

use super::debug_file;
use super::image::ElfImage;
use crate::arch::ElfAddress;
use object::{Object, ObjectSymbol, SymbolKind, elf};
use std::path::Path;

/// `st_other` in an ELF symbol, and its bit `STO_AARCH64_VARIANT_PCS`.
const OTHER_BYTE: usize = 5;
const VARIANT_CONVENTION: u8 = 0x80;

#[derive(Clone, Copy, Debug)]
pub struct DefinedFunction<'a> {
    pub symbol: &'a str,
    pub address: ElfAddress,
    pub size: u64,
    /// The code only chooses the function when the module is loaded, as for glibc's `memcpy`.
    pub is_resolver: bool,
    /// On Arm, it has a calling convention of its own, with values in SVE's registers.
    pub takes_scalable_vectors: bool,
}

pub struct FunctionList<'a> {
    module: &'a ElfImage,
    separate: Option<ElfImage>,
}

impl<'a> FunctionList<'a> {
    /// With `with_debug_file`, a stripped module gets the symbols of its separate debug file.
    pub fn of(module: &'a ElfImage, path: &Path, with_debug_file: bool) -> Self {
        let separate = (with_debug_file && !module.has_section(".symtab")).then(|| debug_file::find(module, path, &[]));
        Self { module, separate: separate.flatten().map(|(image, _)| image) }
    }

    fn image(&self) -> &ElfImage {
        self.separate.as_ref().unwrap_or(self.module)
    }

    pub fn symbol_count(&self) -> usize {
        self.image().elf().map_or(0, |file| file.elf_symbol_table().len() + file.elf_dynamic_symbol_table().len())
    }

    /// The functions whose symbols contain `word`. One function may be listed twice.
    pub fn containing(&self, word: &str) -> Vec<DefinedFunction<'_>> {
        let finder = memchr::memmem::Finder::new(word);
        let has_word = |(image, names): &(&ElfImage, &str)| {
            image.section(names).is_some_and(|section| finder.find(section.data.bytes()).is_some())
        };
        let mut functions = Vec::new();
        for (image, names) in [(self.image(), ".strtab"), (self.module, ".dynstr")].into_iter().filter(has_word) {
            let Some(file) = image.elf() else { continue };
            let is_exported = names == ".dynstr";
            let versions = file.elf_section_table().versions(file.endian(), file.data()).ok().flatten();
            // glibc keeps functions such as `step` and `advance` only for programs that were linked long ago.
            let is_obsolete = |index| {
                is_exported && versions.as_ref().is_some_and(|all| all.version_index(file.endian(), index).is_hidden())
            };
            for symbol in if is_exported { file.dynamic_symbols() } else { file.symbols() } {
                if symbol.kind() == SymbolKind::Text
                    && !symbol.is_undefined()
                    && let Ok(name) = symbol.name()
                    && finder.find(name.as_bytes()).is_some()
                    && !name.contains('@')
                    && !is_obsolete(symbol.index())
                {
                    let is_resolver = symbol.elf_symbol().st_type() == elf::STT_GNU_IFUNC;
                    let (address, size) = (ElfAddress(symbol.address()), symbol.size());
                    let takes_scalable_vectors =
                        object::bytes_of(symbol.elf_symbol())[OTHER_BYTE] & VARIANT_CONVENTION != 0;
                    functions.push(DefinedFunction {
                        symbol: name,
                        address,
                        size,
                        is_resolver,
                        takes_scalable_vectors,
                    });
                }
            }
        }
        functions
    }
}
