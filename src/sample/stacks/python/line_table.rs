//! Finds the line of a bytecode offset. CPython describes the formats in `Objects/lnotab_notes.txt` and
//! `Objects/locations.md`.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PythonLineTableFormat {
    /// Up to 3.9: pairs of bytes, which advance the offset and then the line.
    Increments,
    /// In 3.10: pairs of bytes, which give the length of a range and advance the line for it.
    Ranges,
    /// From 3.11 on: entries of varying length, of which only the first byte has its top bit set.
    Locations,
}

impl PythonLineTableFormat {
    /// `offset` is in bytes. Returns `None` for an instruction that belongs to no line, and for a damaged table.
    pub fn line_at(self, table: &[u8], first_line: i32, offset: u64) -> Option<u32> {
        let advance = match self {
            Self::Increments => Some(advance_in_increments(table, offset)),
            Self::Ranges => advance_in_ranges(table, offset),
            Self::Locations => advance_in_locations(table, offset),
        };
        u32::try_from(i64::from(first_line) + advance?).ok()
    }
}

fn advance_in_increments(table: &[u8], offset: u64) -> i64 {
    let (mut start, mut advance) = (0, 0);
    for &[length, lines] in table.as_chunks().0 {
        start += u64::from(length);
        if start > offset {
            break;
        }
        advance += i64::from(lines.cast_signed());
    }
    advance
}

fn advance_in_ranges(table: &[u8], offset: u64) -> Option<i64> {
    const NO_LINE: i8 = -128;
    let (mut end, mut advance) = (0, 0);
    for &[length, lines] in table.as_chunks().0 {
        let lines = Some(lines.cast_signed()).filter(|&lines| lines != NO_LINE);
        end += u64::from(length);
        advance += i64::from(lines.unwrap_or(0));
        if offset < end {
            return lines.map(|_| advance);
        }
    }
    None
}

fn advance_in_locations(table: &[u8], offset: u64) -> Option<i64> {
    const INSTRUCTION_SIZE: u64 = 2;
    let (mut end, mut advance) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let (kind, instructions) = ((entry[0] >> 3) & 15, (entry[0] & 7) + 1);
        let lines = match kind {
            0..=9 => Some(0),
            10..=12 => Some(i64::from(kind) - 10),
            13 | 14 => Some(signed_varint(&entry[1..])?),
            _ => None,
        };
        end += u64::from(instructions) * INSTRUCTION_SIZE;
        advance += lines.unwrap_or(0);
        if offset < end {
            return lines.map(|_| advance);
        }
    }
    None
}

/// Each byte holds six bits, the lowest first, and a seventh that says whether another byte follows. The lowest bit of
/// the result is its sign.
fn signed_varint(bytes: &[u8]) -> Option<i64> {
    const LONGEST: usize = 6;
    let last = bytes.iter().take(LONGEST).position(|byte| byte & 0x40 == 0)?;
    let value = bytes[..=last].iter().rev().fold(0, |value, byte| (value << 6) | i64::from(byte & 0x3f));
    Some(if value & 1 == 0 { value >> 1 } else { -(value >> 1) })
}

#[cfg(test)]
mod tests {
    use super::PythonLineTableFormat::{Increments, Locations, Ranges};
    use super::*;

    /// Returns the line of each instruction, with zero for none.
    fn lines(format: PythonLineTableFormat, table: &[u8], instructions: u64) -> Vec<u32> {
        (0..instructions).map(|index| format.line_at(table, 10, 2 * index).unwrap_or(0)).collect()
    }

    #[test]
    fn increments_go_back_and_add_up() {
        let table = [0, 1, 4, 127, 0, 73, 2, -2i8 as u8];
        assert_eq!(lines(Increments, &table, 5), [11, 11, 211, 209, 209]);
        assert_eq!(lines(Increments, &[255, 0, 45, 1], 151)[149..], [10, 11]);
    }

    #[test]
    fn ranges_may_be_empty_or_have_no_line() {
        let table = [2, 0x80, 4, 1, 0, 127, 2, 73, 2, -2i8 as u8];
        assert_eq!(lines(Ranges, &table, 6), [0, 11, 11, 211, 209, 0]);
    }

    #[test]
    fn locations_have_five_forms() {
        let entry = |kind: u8, instructions: u8, rest: &[u8]| [&[0x80 | kind << 3 | (instructions - 1)], rest].concat();
        let table = [
            entry(3, 1, &[0x12]),
            entry(12, 2, &[4, 9]),
            entry(15, 1, &[]),
            entry(14, 1, &[0x40 | 16, 6, 0, 5, 9]),
            entry(13, 1, &[7]),
        ];
        assert_eq!(lines(Locations, &table.concat(), 7), [10, 12, 12, 0, 212, 209, 0]);
    }

    proptest::proptest! {
        #[test]
        fn any_bytes_are_a_table(table: Vec<u8>, first_line: i32, offset in 0..600u64) {
            for format in [Increments, Ranges, Locations] {
                format.line_at(&table, first_line, offset);
            }
        }
    }
}
