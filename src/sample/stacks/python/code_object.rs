//! Reads the names and line tables of code objects.

use super::block_cache::RemoteMemoryBlockCache;
use super::layout::{BytecodePositionKind, PythonCodeObjectLayout, PythonObjectLayout};
use crate::arch::Address;
use crate::recording::NAME_LIMIT;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

/// Instructions beyond what this much of a table describes get no line.
const LINE_TABLE_LIMIT: u64 = 1 << 20;
/// The first word of a freed object is zero or a pointer. An immortal object's count is below this too.
const REFERENCE_LIMIT: u64 = 1 << 33;
/// A code object's fields and most strings end within this many bytes, so only their first and last block are prefetched.
const USUAL_OBJECT_SIZE: i64 = 200;
const INSTRUCTION_SIZE: i64 = 2;

/// The code objects of one sample. Each map's key is the address of the object.
pub struct PythonCodeObjectCache {
    layout: PythonCodeObjectLayout,
    /// The address of `PyCode_Type`.
    code_type: Address,
    headers: FxHashMap<Address, PythonCodeObjectHeader>,
    strings: FxHashMap<Address, RawPythonString>,
    line_tables: FxHashMap<Address, Vec<u8>>,
}

#[derive(Hash)]
struct PythonCodeObjectHeader {
    version: Option<i32>,
    name: Address,
    file: Address,
    line_table: Address,
    first_line: i32,
    /// The size of the instructions, and the offset of the first that follows the frame's setup. Both are in bytes, and
    /// are known from Python 3.11 on.
    bytecode: Option<(i64, i64)>,
}

#[derive(Hash)]
struct RawPythonString {
    bytes: Vec<u8>,
    bytes_per_character: usize,
}

pub struct PythonFrame {
    pub name: String,
    pub file: String,
    /// Zero for an instruction that belongs to no line.
    pub line: u32,
}

/// A frame's position lies outside its code.
pub struct TornPythonFrameError;

impl PythonCodeObjectCache {
    pub fn new(layout: PythonCodeObjectLayout, code_type: Address) -> Self {
        let (headers, strings, line_tables) = Default::default();
        Self { layout, code_type, headers, strings, line_tables }
    }

    /// Adds these code objects, mostly with two system calls. Returns `None` unless all of them are alive.
    pub fn read(&mut self, memory: &mut RemoteMemoryBlockCache, codes: &[Address]) -> Option<()> {
        let Self { layout, code_type, headers, strings, line_tables } = self;
        let both_ends = |object: Address| [object, object.offset(USUAL_OBJECT_SIZE)];
        memory.prefetch(codes.iter().copied().flat_map(both_ends));
        for &code in codes {
            read_once(headers, code, || read_header(memory, layout, *code_type, code))?;
        }
        let added = || codes.iter().map(|code| &headers[code]);
        memory.prefetch(added().flat_map(|code| [code.name, code.file, code.line_table]).flat_map(both_ends));
        for code in added() {
            for string in [code.name, code.file] {
                read_once(strings, string, || read_string(memory, layout, string))?;
            }
            read_once(line_tables, code.line_table, || {
                let length = memory.word(code.line_table.offset(layout.objects.length()))?.min(LINE_TABLE_LIMIT);
                memory.bytes(code.line_table.offset(layout.objects.bytes_content()), length as usize)
            })?;
        }
        Some(())
    }

    /// Returns a hash of all that was read of a code object.
    pub fn fingerprint(&self, code: Address) -> u64 {
        let code = &self.headers[&code];
        let contents = (&self.strings[&code.name], &self.strings[&code.file], &self.line_tables[&code.line_table]);
        FxBuildHasher.hash_one((code, contents))
    }

    /// Whether this is a named function from a file, which lives as long as its module. The code that programs free and
    /// compile again has a name such as `<module>` or a file such as `<string>`.
    pub fn is_lasting(&self, code: Address) -> bool {
        let code = &self.headers[&code];
        [code.name, code.file].iter().all(|string| !self.strings[string].bytes.starts_with(b"<"))
    }

    /// Returns `None` for a frame that `traceback` leaves out too: one that is still being set up, or a shim of the
    /// interpreter's own.
    pub fn describe(&self, code: Address, position: i64) -> Result<Option<PythonFrame>, TornPythonFrameError> {
        let header = &self.headers[&code];
        let offset = match self.layout.position {
            BytecodePositionKind::Index { unit } => position * unit,
            BytecodePositionKind::Pointer { .. } => position,
        };
        // A frame that has not begun is one instruction before its first.
        if offset < -INSTRUCTION_SIZE || header.bytecode.is_some_and(|(size, _)| offset >= size) {
            return Err(TornPythonFrameError);
        }
        if header.bytecode.is_some_and(|(_, first_traceable)| offset < first_traceable) {
            return Ok(None);
        }
        let table = &self.line_tables[&header.line_table];
        let line = match u64::try_from(offset) {
            Ok(offset) => self.layout.line_table_format.line_at(table, header.first_line, offset),
            Err(_) => header.first_line.try_into().ok(),
        };
        let [name, file] = [header.name, header.file].map(|string| self.strings[&string].decode());
        Ok(Some(PythonFrame { name, file, line: line.unwrap_or(0) }))
    }
}

fn read_once<T>(known: &mut FxHashMap<Address, T>, at: Address, read: impl FnOnce() -> Option<T>) -> Option<()> {
    if let Entry::Vacant(entry) = known.entry(at) {
        entry.insert(read()?);
    }
    Some(())
}

fn is_alive(memory: &mut RemoteMemoryBlockCache, layout: PythonObjectLayout, object: Address) -> Option<bool> {
    if layout.is_free_threaded {
        // The owning thread has a count of its own, and the count of all others begins above two flags.
        const OWN_COUNT: i64 = 12;
        const SHARED_COUNT: i64 = 16;
        return Some(memory.int(object.offset(OWN_COUNT))? != 0 || memory.word(object.offset(SHARED_COUNT))? >> 2 != 0);
    }
    // From 3.14 on, the upper 16 bits are flags.
    Some((1..REFERENCE_LIMIT).contains(&(memory.word(object)? << 16 >> 16)))
}

fn read_header(
    memory: &mut RemoteMemoryBlockCache,
    layout: &PythonCodeObjectLayout,
    code_type: Address,
    code: Address,
) -> Option<PythonCodeObjectHeader> {
    if !is_alive(memory, layout.objects, code)? || memory.pointer(code.offset(layout.objects.kind))? != code_type {
        return None;
    }
    let mut in_bytes = |field| Some(i64::from(memory.int(code.offset(field))?) * INSTRUCTION_SIZE);
    let bytecode = match layout.position {
        BytecodePositionKind::Index { .. } => None,
        BytecodePositionKind::Pointer { first_traceable, .. } => {
            Some((in_bytes(layout.objects.length())?, in_bytes(first_traceable)?))
        }
    };
    Some(PythonCodeObjectHeader {
        version: layout.version.and_then(|version| memory.int(code.offset(version))),
        name: memory.pointer(code.offset(layout.name))?,
        file: memory.pointer(code.offset(layout.file))?,
        line_table: memory.pointer(code.offset(layout.line_table))?,
        first_line: memory.int(code.offset(layout.first_line))?,
        bytecode,
    })
}

/// A compact string has its characters right behind its header. Only instances of subclasses of `str` are not compact.
fn read_string(
    memory: &mut RemoteMemoryBlockCache,
    layout: &PythonCodeObjectLayout,
    string: Address,
) -> Option<RawPythonString> {
    let (state_offset, first_bit) = layout.objects.string_state;
    let state = memory.byte(string.offset(state_offset))? >> first_bit;
    let (bytes_per_character, is_compact, is_ascii) = (usize::from(state & 7), state & 8 != 0, state & 16 != 0);
    if !is_compact || !matches!(bytes_per_character, 1 | 2 | 4) {
        return None;
    }
    // One character beyond the limit makes the name end in an ellipsis.
    let length = memory.word(string.offset(layout.objects.length()))?.min(NAME_LIMIT as u64 + 1) as usize;
    let header = if is_ascii { layout.string_headers.0 } else { layout.string_headers.1 };
    Some(RawPythonString {
        bytes: memory.bytes(string.offset(header), length * bytes_per_character)?,
        bytes_per_character,
    })
}

impl RawPythonString {
    /// Python keeps the bytes of a path that is not UTF-8 as lone surrogates, which become U+FFFD.
    fn decode(&self) -> String {
        let code_point = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| (value << 8) | u32::from(byte));
        let characters = self.bytes.chunks_exact(self.bytes_per_character).map(code_point);
        characters.map(|value| char::from_u32(value).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }
}
