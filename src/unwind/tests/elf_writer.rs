//! Writes a small ELF file with machine code and CFI, byte by byte.

use std::ops::Range;

/// The file is loaded as one segment at ELF address 0, so each file offset is also an ELF address.
pub const CODE_OFFSET: u64 = 0x1000;

/// Where an ELF file keeps its CFI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CfiPlacement {
    EhFrameSection,
    /// The file has no section headers, and a program header points to `.eh_frame_hdr`.
    EhFrameHdrOnly,
    DebugFrameSection,
}

/// The CFI of one function. Before `instructions` apply, the return address is at the stack pointer.
pub struct FunctionCfi {
    pub addresses: Range<u64>,
    pub instructions: Vec<u8>,
    pub is_signal_frame: bool,
}

pub fn write_elf(code: &[u8], functions: &[FunctionCfi], entry: u64, placement: CfiPlacement) -> Vec<u8> {
    let mut file = [&[0; CODE_OFFSET as usize], code].concat();
    let (cfi_bytes, fde_offsets) = cfi_section(functions, placement);
    let cfi = append(&mut file, &cfi_bytes);

    // The index has version 1 and absolute addresses of 8 bytes.
    let mut index = [&[1, 4, 4, 4][..], &words(&[cfi.start, functions.len() as u64])].concat();
    for (function, offset) in functions.iter().zip(fde_offsets) {
        index.extend(words(&[function.addresses.start, cfi.start + offset]));
    }
    let index = append(&mut file, &index);

    let cfi_name = if placement == CfiPlacement::DebugFrameSection { ".debug_frame" } else { ".eh_frame" };
    let names = append(&mut file, format!("\0{cfi_name}\0").as_bytes());
    let (program_bits, string_table) = (1, 3);
    let sections = [vec![0; 64], section_header(1, program_bits, &cfi), section_header(0, string_table, &names)];
    let sections = append(&mut file, &sections.concat());

    let (load, gnu_eh_frame) = (1, 0x6474_e550);
    let segments = [program_header(load, &(0..file.len() as u64)), program_header(gnu_eh_frame, &index)].concat();
    let (segment_count, sections_offset, section_count, names_index) = match placement {
        CfiPlacement::EhFrameHdrOnly => (2, 0, 0, 0),
        CfiPlacement::EhFrameSection | CfiPlacement::DebugFrameSection => (1, sections.start, 3, 2),
    };
    let headers = [
        // The file is a 64-bit, little-endian shared object for x86-64.
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0\x01\0\0\0".to_vec(),
        words(&[entry, 64, sections_offset]),
        [0, 0, 64, 56, segment_count, 64, section_count, names_index].map(u16::to_le_bytes).concat(),
        segments,
    ]
    .concat();
    file[..headers.len()].copy_from_slice(&headers);
    file
}

/// Returns a section with one CIE and one FDE for each function, and the offset of each FDE.
fn cfi_section(functions: &[FunctionCfi], placement: CfiPlacement) -> (Vec<u8>, Vec<u64>) {
    // The code alignment is 1, the data alignment is -8, and the return address is register 16.
    const FACTORS: &[u8] = &[1, 0x78, 16];
    // The CFA is RSP + 8, and the return address is saved at CFA - 8.
    const INITIAL_RULES: &[u8] = &[0x0c, 7, 8, 0x90, 1];
    let with_length = |parts: &[&[u8]]| [&(parts.concat().len() as u32).to_le_bytes()[..], &parts.concat()].concat();
    let is_eh_frame = placement != CfiPlacement::DebugFrameSection;
    let (mut section, mut fde_offsets) = (Vec::new(), Vec::new());
    for FunctionCfi { addresses, instructions, is_signal_frame } in functions {
        let cie_offset = section.len();
        let cie_id = if is_eh_frame { [0; 4] } else { [0xff; 4] };
        let augmentation: &[u8] = if *is_signal_frame { b"S\0" } else { b"\0" };
        section.extend(with_length(&[&cie_id, &[1], augmentation, FACTORS, INITIAL_RULES]));
        fde_offsets.push(section.len() as u64);
        let cie_pointer = if is_eh_frame { section.len() + 4 - cie_offset } else { cie_offset } as u32;
        let range = words(&[addresses.start, addresses.end - addresses.start]);
        section.extend(with_length(&[&cie_pointer.to_le_bytes(), &range, instructions]));
    }
    (section, fde_offsets)
}

/// Appends `bytes` at an aligned offset, and returns the range of the file that they fill.
fn append(file: &mut Vec<u8>, bytes: &[u8]) -> Range<u64> {
    file.resize(file.len().next_multiple_of(8), 0);
    file.extend(bytes);
    (file.len() - bytes.len()) as u64..file.len() as u64
}

fn program_header(kind: u64, range: &Range<u64>) -> Vec<u8> {
    let (readable_and_executable, size) = (5, range.end - range.start);
    words(&[kind | readable_and_executable << 32, range.start, range.start, range.start, size, size, 8])
}

fn section_header(name_offset: u64, kind: u64, range: &Range<u64>) -> Vec<u8> {
    words(&[name_offset | kind << 32, 0, range.start, range.start, range.end - range.start, 0, 1, 0])
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}
