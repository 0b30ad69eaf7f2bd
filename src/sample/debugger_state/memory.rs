//! Reads gdb's objects without knowing their layout, which differs between versions. Each read checks what it finds,
//! since gdb keeps running and any word may be garbage.

use crate::arch::registers::END_OF_ADDRESSES;
use crate::cpp_names::without_parameters;
use crate::linux::{Address, Tid, memory};
use crate::recording::SourceLocation;
use crate::symbols::demangle;

const TEXT_LIMIT: usize = 1024;
pub const WORD: usize = size_of::<u64>();

#[derive(Clone, Copy)]
pub struct GdbMemory(pub Tid);

#[derive(Clone, Copy)]
pub enum HalfOfWord {
    First,
    Second,
}

/// Whether a word can be the address of something in the heap or in the executable.
pub fn is_pointer(word: u64) -> bool {
    (1 << 22..END_OF_ADDRESSES).contains(&word)
}

/// The two 32-bit numbers in a word, in the order of their addresses.
pub fn halves(word: u64) -> [i32; 2] {
    [word as i32, (word >> 32) as i32]
}

impl GdbMemory {
    pub fn word(self, at: Address) -> Option<u64> {
        memory::read_array(self.0, at).ok().map(u64::from_ne_bytes)
    }

    /// Returns fewer bytes, or none, where the memory ends.
    pub fn bytes(self, at: Address, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        let length = if is_pointer(at.0) { memory::read(self.0, at, &mut bytes).unwrap_or(0) } else { 0 };
        bytes.truncate(length);
        bytes
    }

    pub fn words(self, at: Address, count: usize) -> Vec<u64> {
        self.bytes(at, count * WORD).as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
    }

    /// The C string to which a word points, or its start. `None` for anything that does not read as text.
    pub fn text(self, pointer: u64) -> Option<String> {
        let bytes = self.bytes(Address(pointer), TEXT_LIMIT);
        let text = bytes.split(|&byte| byte == 0).next()?;
        let text =
            if text.len() == TEXT_LIMIT { text.utf8_chunks().next()?.valid() } else { str::from_utf8(text).ok()? };
        // The bytes of an address can all be letters.
        let as_address = u64::from_ne_bytes(*bytes.first_chunk()?);
        // Three letters are also an address in an executable that is not position-independent, but seldom an aligned one.
        let is_likely = as_address >> 32 != 0 || as_address.is_multiple_of(WORD as u64);
        let is_address = is_pointer(as_address) && is_likely && self.word(Address(as_address)).is_some();
        let is_readable = !text.is_empty() && text.chars().all(|c| !c.is_control() || c.is_whitespace());
        (is_readable && !is_address).then(|| text.into())
    }

    /// The first fitting text to which one of an object's first words points.
    pub fn text_in(self, object: u64, words: usize, fits: impl Fn(&str) -> bool) -> Option<String> {
        self.words(Address(object), words).into_iter().find_map(|word| self.text(word).filter(|text| fits(text)))
    }

    /// A symbol starts with a pointer to its name, which is mangled or has the function's parameters.
    pub fn function_name_of(self, symbol: u64) -> Option<String> {
        let name = self.text(*self.words(Address(symbol), 1).first()?)?;
        Some(without_parameters(&demangle(&name)).into())
    }

    /// The class of a C++ object with virtual functions, from the type information that even a stripped gdb has.
    pub fn class_of(self, object: u64) -> Option<String> {
        let pointer_at = |address: u64| self.word(Address(Some(address).filter(|&at| is_pointer(at))?));
        let type_info = pointer_at(pointer_at(object)?.checked_sub(WORD as u64)?)?;
        let name = self.text(pointer_at(type_info.checked_add(WORD as u64)?)?)?;
        Some(name.trim_start_matches(|c: char| c.is_ascii_digit() || c == '*').into())
    }

    /// Finds a line number that is followed by a pointer to the symbol table of a source file, and returns its index too.
    pub fn find_source_line(self, words: &[u64], half: HalfOfWord) -> Option<(usize, SourceLocation)> {
        const SYMBOL_TABLE_WORDS: usize = 6;
        const LINE_LIMIT: i32 = 1 << 21;
        words.array_windows().enumerate().find_map(|(index, &[numbers, table])| {
            let line = Some(halves(numbers)[half as usize]).filter(|line| (1..LINE_LIMIT).contains(line))?;
            let file = self.text_in(table, SYMBOL_TABLE_WORDS, is_source_file_name)?;
            // The upper half of an address reads as a line above 20,000.
            self.word(Address(numbers)).is_none().then_some((index, SourceLocation { file, line: line as u32 }))
        })
    }
}

fn is_source_file_name(text: &str) -> bool {
    let is_extension = |end: &str| {
        (1..=4).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+')
    };
    text.rsplit_once('.').is_some_and(|(stem, end)| !stem.is_empty() && is_extension(end)) || text.contains("/include/")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linux::Pid;

    #[test]
    fn an_address_before_another_files_table_is_no_line() {
        let tables = [c"other.c", c"own.c"].map(|name| vec![name.as_ptr() as u64; 8]);
        let [other, own] = tables.each_ref().map(|table| table.as_ptr() as u64);
        let found =
            GdbMemory(Pid::own().main_thread()).find_source_line(&[own, other, 11 << 32, own], HalfOfWord::Second);
        assert_eq!(found, Some((2, SourceLocation { file: "own.c".into(), line: 11 })));
    }
}
