//! Looks up function names in ELF symbol tables.

use super::image::ElfImage;
use crate::arch::ElfAddress;
use object::{Object, ObjectSymbol, SymbolKind};

struct FunctionSymbol<'a> {
    start: ElfAddress,
    size: u64,
    name: &'a str,
}

/// Function symbols sorted by address, with one name for each address.
pub struct SymbolTable {
    /// Each symbol's start address, its size, and the offset at which its name ends in `names`. A name starts where the
    /// one before it ends.
    entries: Vec<(ElfAddress, u64, usize)>,
    names: String,
}

impl SymbolTable {
    pub fn of<'a>(images: impl IntoIterator<Item = &'a ElfImage>) -> Self {
        let mut ranked = Vec::new();
        for file in images.into_iter().filter_map(ElfImage::elf) {
            let exported = file.dynamic_symbols().map(|symbol| (true, symbol));
            for (is_exported, symbol) in exported.chain(file.symbols().map(|symbol| (false, symbol))) {
                let name = symbol.name().unwrap_or_default().split('@').next().unwrap_or_default();
                if symbol.kind() == SymbolKind::Text && !symbol.is_undefined() && !name.is_empty() {
                    let underscores = name.len() - name.trim_start_matches('_').len();
                    // Of several names for one function, the name that callers write ranks first: `free`, not
                    // `__libc_free`.
                    let rank = (symbol.size() == 0, !is_exported, !symbol.is_global(), underscores, name.len());
                    ranked.push((
                        rank,
                        FunctionSymbol { start: ElfAddress(symbol.address()), size: symbol.size(), name },
                    ));
                }
            }
        }
        ranked.sort_unstable_by_key(|(rank, symbol)| (symbol.start, *rank, symbol.name));
        ranked.dedup_by_key(|(_, symbol)| symbol.start);
        Self::from_sorted(ranked.into_iter().map(|(_, symbol)| symbol))
    }

    fn from_sorted<'a>(symbols: impl Iterator<Item = FunctionSymbol<'a>>) -> Self {
        let mut names = String::new();
        let entries = symbols
            .map(|symbol| {
                names.push_str(symbol.name);
                (symbol.start, symbol.size, names.len())
            })
            .collect();
        Self { entries, names }
    }

    /// Returns the symbol that covers `address`. A symbol without a size counts only if the unwind tables say that the
    /// function starts there, so that stripped code never takes the name of the exported function before it.
    pub fn name_at(&self, address: ElfAddress, function_start: Option<ElfAddress>) -> Option<&str> {
        let index = self.entries.partition_point(|&(start, ..)| start <= address).checked_sub(1)?;
        let (start, size, name_end) = self.entries[index];
        let name_start = index.checked_sub(1).map_or(0, |before| self.entries[before].2);
        let covers = address.0 - start.0 < size || (size == 0 && function_start == Some(start));
        covers.then(|| &self.names[name_start..name_end])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_after_a_symbol_does_not_take_its_name() {
        let symbols = [(0x100, 0x10, "sized"), (0x200, 0, "bare")];
        let table = SymbolTable::from_sorted(symbols.into_iter().map(|(start, size, name)| FunctionSymbol {
            start: ElfAddress(start),
            size,
            name,
        }));
        assert_eq!(table.name_at(ElfAddress(0x10f), None), Some("sized"));
        assert_eq!(table.name_at(ElfAddress(0x110), Some(ElfAddress(0x110))), None);
        assert_eq!(table.name_at(ElfAddress(0x208), Some(ElfAddress(0x200))), Some("bare"));
        assert_eq!(table.name_at(ElfAddress(0x300), Some(ElfAddress(0x2f0))), None);
    }
}
