//! Code that `build.rs` has compiled for other processes. It has no imports and no relocations, so it runs wherever its
//! bytes are copied to.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionKind};
use std::ops::Range;

pub struct EmbeddedCode(ElfFile64<'static, Endianness>);

impl EmbeddedCode {
    pub fn new(file: &'static [u8]) -> Self {
        Self(ElfFile64::parse(file).expect("build.rs makes a valid file"))
    }

    /// The addresses that an exported symbol has in the file.
    pub fn symbol(&self, name: &str) -> Range<u64> {
        let symbol = self.0.dynamic_symbols().find(|symbol| symbol.name() == Ok(name));
        let symbol = symbol.unwrap_or_else(|| panic!("the embedded code has no {name}"));
        symbol.address()..symbol.address() + symbol.size()
    }

    /// The sections with instructions and constants, each with its address in the file.
    pub fn contents(&self) -> impl Iterator<Item = (u64, &'static [u8])> {
        let sections = self.0.sections().filter(|section| {
            matches!(section.kind(), SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString)
                && section.name().is_ok_and(|name| name.starts_with(".text") || name.starts_with(".rodata"))
        });
        sections.filter_map(|section| Some((section.address(), section.data().ok()?)))
    }

    /// The addresses of the variables, which all start as zero.
    pub fn variables(&self) -> Range<u64> {
        self.0.section_by_name(".bss").map_or(0..0, |section| section.address()..section.address() + section.size())
    }

    /// Whether the code needs nothing but [`Self::contents`] and [`Self::variables`].
    #[cfg(test)]
    pub fn stands_alone(&self) -> bool {
        let has_relocations = self.0.dynamic_relocations().is_some_and(|mut all| all.next().is_some());
        !has_relocations && self.0.section_by_name(".data").is_none_or(|data| data.size() == 0)
    }
}

/// Includes a file of `build.rs`, with the alignment that ELF headers need.
macro_rules! embedded_code {
    ($file:literal) => {{
        #[repr(align(8))]
        struct Aligned<Bytes: ?Sized>(Bytes);
        static FILE: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $file)));
        std::sync::LazyLock::new(|| $crate::linux::embedded_code::EmbeddedCode::new(&FILE.0))
    }};
}
pub(crate) use embedded_code;
