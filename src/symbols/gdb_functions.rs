//! Finds functions and variables in gdb's executable, with or without its symbols.

use super::image::ElfImage;
use crate::arch::ElfAddress;
use crate::arch::code_search::{CodeReference, CodeReferenceKind, references};
use crate::debugger::gdb_internals::{FUNCTIONS, GdbFunction};
use object::{Object, ObjectSymbol, SymbolKind};
use std::ops::Range;

/// The code of those of [`FUNCTIONS`] that were found. Several pieces of code can have one name.
#[derive(Default)]
pub struct GdbFunctionAddresses(Vec<(GdbFunction, Range<ElfAddress>)>);

impl GdbFunctionAddresses {
    pub fn of(image: &ElfImage) -> Self {
        Self(if image.has_section(".symtab") { by_symbols(image) } else { by_messages(image).unwrap_or_default() })
    }

    pub fn code_of(&self, wanted: GdbFunction) -> impl Iterator<Item = &Range<ElfAddress>> {
        self.0.iter().filter(move |(function, _)| *function == wanted).map(|(_, code)| code)
    }

    pub fn function_at(&self, address: ElfAddress) -> Option<GdbFunction> {
        self.0.iter().find(|(_, code)| code.contains(&address)).map(|(function, _)| *function)
    }
}

/// The name in a symbol of C, or in a C++ symbol that is in no namespace.
fn plain_name(symbol: &str) -> Option<&str> {
    let Some(mangled) = symbol.strip_prefix("_ZL").or(symbol.strip_prefix("_Z")) else { return Some(symbol) };
    let (digits, rest) = mangled.split_at(mangled.find(|c: char| !c.is_ascii_digit())?);
    rest.get(..digits.parse().ok()?)
}

/// The addresses of global or static variables, if the file has symbols for them.
pub fn variables<const N: usize>(image: &ElfImage, names: [&str; N]) -> [Option<ElfAddress>; N] {
    let mut addresses = [None; N];
    for symbol in image.elf().iter().flat_map(|file| file.symbols().chain(file.dynamic_symbols())) {
        let name = symbol
            .name()
            .ok()
            .and_then(plain_name)
            .filter(|_| symbol.kind() == SymbolKind::Data && !symbol.is_undefined());
        if let Some(index) = names.iter().position(|&wanted| Some(wanted) == name) {
            addresses[index] = Some(ElfAddress(symbol.address()));
        }
    }
    addresses
}

fn by_symbols(image: &ElfImage) -> Vec<(GdbFunction, Range<ElfAddress>)> {
    let Some(file) = image.elf() else { return Vec::new() };
    let mut found = Vec::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
        let name = symbol.name().ok().filter(|name| !name.contains(".cold")).and_then(plain_name);
        let (start, function) =
            (ElfAddress(symbol.address()), FUNCTIONS.into_iter().find(|function| Some(function.name) == name));
        found.extend(function.map(|function| (function, start..start.offset(symbol.size() as i64))));
    }
    found
}

fn by_messages(image: &ElfImage) -> Option<Vec<(GdbFunction, Range<ElfAddress>)>> {
    let (text, constants, starts) = (image.section(".text")?, image.section(".rodata")?, function_starts(image)?);
    let code_around = |address| {
        let next = starts.partition_point(|&start| start <= address);
        Some(*starts.get(next.checked_sub(1)?)?..*starts.get(next)?)
    };
    let mut messages = Vec::new();
    for function in FUNCTIONS {
        let found = memchr::memmem::find_iter(constants.data.bytes(), function.message);
        messages.extend(found.map(|offset| (function, constants.address.offset(offset as i64))));
    }
    let all = || references(text.data.bytes(), text.address);
    let users = all().filter(|reference| reference.kind == CodeReferenceKind::TakesAddress).filter_map(|reference| {
        let (function, _) = messages.iter().find(|(_, message)| *message == reference.to)?;
        Some((*function, code_around(reference.from)?))
    });
    let mut found: Vec<_> = users.collect();
    found.dedup();

    // The compiler moves the code that prints an error into a part of its own, to which only its function jumps.
    let is_entry = |reference: &CodeReference| {
        found.iter().any(|(_, code)| code.contains(&reference.to) && !code.contains(&reference.from))
    };
    let entries: Vec<_> =
        all().filter(|reference| reference.kind != CodeReferenceKind::TakesAddress).filter(is_entry).collect();
    let owner_of = |(function, code): &(GdbFunction, Range<ElfAddress>)| {
        let into = |kind| entries.iter().filter(move |entry| entry.kind == kind);
        let is_called = into(CodeReferenceKind::Call).any(|call| call.to == code.start);
        let jump = into(CodeReferenceKind::Jump).find(|jump| code.contains(&jump.to) && !code.contains(&jump.from));
        Some((*function, code_around(jump.filter(|_| !is_called)?.from)?))
    };
    Some(found.iter().filter_map(owner_of).chain(found.iter().cloned()).collect())
}

/// In order of address. The index of the unwind tables lists them.
fn function_starts(image: &ElfImage) -> Option<Vec<ElfAddress>> {
    let index = image.eh_frame_hdr()?;
    let bases = gimli::BaseAddresses::default().set_eh_frame_hdr(index.address.0);
    let parsed = gimli::EhFrameHdr::from(index.data).parse(&bases, size_of::<u64>() as u8).ok()?;
    let table = parsed.table()?;
    let mut entries = table.iter(&bases);
    Some(std::iter::from_fn(|| entries.next().ok()??.0.direct().ok().map(ElfAddress)).collect())
}
