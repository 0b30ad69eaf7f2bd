//! Reads an ELF file's segments, sections and build id.

use super::nvcc_version::nvcc_version_in;
use crate::arch::ElfAddress;
use crate::arch::code::{CallInstructionTarget, LONGEST_CALL, call_ending_at, plt_slot};
use crate::cuda::extended_lambdas::HOST_WRAPPER;
use crate::cuda::fatbin;
use crate::linux::mapped_file::SharedBytes;
use crate::recording::NvccVersion;
use gimli::LittleEndian;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{CompressionFormat, Object, ObjectSection, ObjectSymbol, elf};
use std::fs::File;
use std::ops::Range;
use std::path::Path;

pub type SectionReader = gimli::EndianReader<LittleEndian, SharedBytes>;

/// The largest section that is read. A compressed section states its own size, and a corrupt one may state anything.
const INFLATED_LIMIT: u64 = 8 << 30;

pub struct ElfSection {
    pub address: ElfAddress,
    pub data: SectionReader,
}

struct ElfLoadSegment {
    address: ElfAddress,
    file_range: Range<u64>,
    is_code: bool,
}

pub struct ElfImage {
    bytes: SharedBytes,
    segments: Vec<ElfLoadSegment>,
    eh_frame_hdr: Option<ElfAddress>,
    pub entry: ElfAddress,
    /// A shared library may state an entry point too, but that is only the start of its code.
    pub is_program: bool,
    /// The build id in hexadecimal.
    pub build_id: Option<String>,
}

impl ElfImage {
    pub fn open(path: &Path) -> Option<Self> {
        // Opening a pipe or a device could block.
        path.metadata().ok().filter(|metadata| metadata.is_file())?;
        Self::parse(SharedBytes::map(&File::open(path).ok()?).ok()?)
    }

    pub fn parse(bytes: SharedBytes) -> Option<Self> {
        let file = ElfFile64::<object::LittleEndian>::parse(&*bytes).ok()?;
        let endian = file.endian();
        let of_type = |kind| file.elf_program_headers().iter().filter(move |header| header.p_type(endian) == kind);
        let segments = of_type(elf::PT_LOAD)
            .map(|header| ElfLoadSegment {
                address: ElfAddress(header.p_vaddr(endian)),
                file_range: header.p_offset(endian)..header.p_offset(endian).saturating_add(header.p_filesz(endian)),
                is_code: header.p_flags(endian).contains(elf::PF_X),
            })
            .collect();
        let eh_frame_hdr = of_type(elf::PT_GNU_EH_FRAME).next().map(|header| ElfAddress(header.p_vaddr(endian)));
        let (entry, build_id) = (ElfAddress(file.entry()), file.build_id().ok().flatten().map(hex));
        let is_program = file.kind() == object::ObjectKind::Executable || of_type(elf::PT_INTERP).next().is_some();
        Some(Self { bytes, segments, eh_frame_hdr, entry, is_program, build_id })
    }

    pub(super) fn elf(&self) -> Option<ElfFile64<'_, object::LittleEndian>> {
        ElfFile64::parse(&*self.bytes).ok()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the ELF address of the first byte of an executable mapping that covers this range of the file.
    pub fn address_of_mapping(&self, file_range: Range<u64>) -> Option<ElfAddress> {
        let overlaps = |segment: &&ElfLoadSegment| {
            segment.file_range.start < file_range.end && file_range.start < segment.file_range.end
        };
        // Segments can share a page, so the one that holds code is preferred.
        let segment = self.segments.iter().filter(overlaps).min_by_key(|segment| !segment.is_code)?;
        Some(segment.address.offset(file_range.start.wrapping_sub(segment.file_range.start) as i64))
    }

    fn file_range_from(&self, address: ElfAddress) -> Option<Range<usize>> {
        self.segments.iter().find_map(|segment| {
            let start = segment.file_range.start.checked_add(address.0.checked_sub(segment.address.0)?)?;
            let end = segment.file_range.end.min(self.bytes.len() as u64);
            (start < end).then_some(start as usize..end as usize)
        })
    }

    /// Returns up to `length` of the bytes that are loaded at `address`.
    pub fn loaded(&self, address: ElfAddress, length: usize) -> &[u8] {
        let rest = self.file_range_from(address).map_or(&[][..], |range| &self.bytes[range]);
        &rest[..length.min(rest.len())]
    }

    /// Returns the file's first bytes and the address at which they are loaded. They hold the ELF headers and usually
    /// the build id.
    pub fn head(&self) -> Option<(ElfAddress, &[u8])> {
        const LENGTH: usize = 1024;
        let first = self.segments.first().filter(|segment| segment.file_range.start == 0)?;
        Some((first.address, self.loaded(first.address, LENGTH)))
    }

    /// Returns the target of the call that returns to `address`.
    pub fn call_before(&self, address: ElfAddress) -> Option<CallInstructionTarget> {
        let bytes = self.loaded(address.offset(-(LONGEST_CALL as i64)), LONGEST_CALL);
        call_ending_at(bytes, address).filter(|_| bytes.len() == LONGEST_CALL)
    }

    /// Returns the GOT slot through which the code at `address` jumps, if that code is a PLT entry.
    pub fn plt_slot(&self, address: ElfAddress) -> Option<ElfAddress> {
        const LONGEST_PLT_ENTRY: usize = 16;
        plt_slot(self.loaded(address, LONGEST_PLT_ENTRY), address)
    }

    /// Returns the bytes from `address` to the end of its segment. This works without section headers.
    pub fn loaded_from(&self, address: ElfAddress) -> Option<ElfSection> {
        Some(ElfSection { address, data: self.reader().range(self.file_range_from(address)?) })
    }

    pub fn eh_frame_hdr(&self) -> Option<ElfSection> {
        self.loaded_from(self.eh_frame_hdr?)
    }

    pub fn export(&self, name: &str) -> Option<ElfAddress> {
        let file = self.elf()?;
        let symbol = file.dynamic_symbols().find(|symbol| !symbol.is_undefined() && symbol.name() == Ok(name))?;
        Some(ElfAddress(symbol.address()))
    }

    /// Whether the file cannot be loaded without this symbol of another file.
    pub fn needs(&self, name: &str) -> bool {
        self.elf().is_some_and(|file| {
            file.dynamic_symbols().any(|symbol| symbol.is_undefined() && !symbol.is_weak() && symbol.name() == Ok(name))
        })
    }

    /// Looks among the symbols that are not exported too.
    pub fn symbol(&self, name: &str) -> Option<ElfAddress> {
        self.export(name).or_else(|| {
            let file = self.elf()?;
            let symbol = file.symbols().find(|symbol| !symbol.is_undefined() && symbol.name() == Ok(name))?;
            Some(ElfAddress(symbol.address()))
        })
    }

    pub fn is_thread_local(&self, name: &str) -> bool {
        self.elf().is_some_and(|file| {
            file.symbols()
                .chain(file.dynamic_symbols())
                .any(|symbol| symbol.kind() == object::SymbolKind::Tls && symbol.name() == Ok(name))
        })
    }

    /// Whether any of the file's device code was built with `-G`.
    pub fn has_device_debug_code(&self) -> bool {
        self.section(fatbin::SECTION).is_some_and(|section| fatbin::has_debug_code(section.data.bytes()))
    }

    /// Whether it has kernels, and cuda-gdb can see the variables of none.
    pub fn lacks_device_debug_info(&self) -> bool {
        self.section(fatbin::SECTION).is_some_and(|section| fatbin::lacks_debug_code(section.data.bytes()))
    }

    /// The machine code that was built with `-G` and has this kernel.
    pub fn debug_cubin_with(&self, symbol: &str) -> Option<Self> {
        let section = self.section(fatbin::SECTION)?;
        let with_debug_info =
            fatbin::entries(section.data.bytes()).filter(|entry| entry.is_cubin && entry.is_debug_code());
        let mut cubins =
            with_debug_info.filter_map(|entry| super::nvcc_version::inflated(&entry, INFLATED_LIMIT as usize));
        Self::parse(
            cubins
                .find(|cubin| memchr::memmem::find(cubin, format!(".text.{symbol}\0").as_bytes()).is_some())?
                .into_owned()
                .into(),
        )
    }

    pub fn has_symbol_index(&self) -> bool {
        self.has_section(".gdb_index") || self.has_section(".debug_names")
    }

    pub fn nvcc_version(&self) -> Option<NvccVersion> {
        nvcc_version_in(self.section(fatbin::SECTION)?.data.bytes())
    }

    /// Whether this C++ symbol is a kernel's. nvcc registers each kernel with the runtime under its symbol, as a string. The
    /// arguments of a template differ there if one is a lambda, so only the name before them is compared.
    pub fn registers_kernel(&self, symbol: &str) -> bool {
        let constants =
            self.section(".rodata").filter(|_| symbol.starts_with("_Z") && self.has_section(fatbin::SECTION));
        let name = crate::cpp_names::identifier(&super::demangle(symbol)).to_owned();
        let registered = match symbol.split_once(&format!("{}{name}I", name.len())) {
            Some((scopes, _)) if symbol.contains(HOST_WRAPPER) => format!("{scopes}{}{name}I", name.len()),
            _ => format!("{symbol}\0"),
        };
        constants.is_some_and(|constants| memchr::memmem::find(constants.data.bytes(), registered.as_bytes()).is_some())
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.elf().is_some_and(|file| file.section_by_name(name).is_some_and(|section| section.file_range().is_some()))
    }

    /// Returns the named section, and inflates it if it is compressed.
    pub fn section(&self, name: &str) -> Option<ElfSection> {
        let file = self.elf()?;
        let section = file.section_by_name(name)?;
        let stored = section.compressed_file_range().ok().filter(|stored| stored.uncompressed_size < INFLATED_LIMIT)?;
        let data = if stored.format == CompressionFormat::None {
            let end =
                stored.offset.checked_add(stored.compressed_size).filter(|&end| end <= self.bytes.len() as u64)?;
            self.reader().range(stored.offset as usize..end as usize)
        } else {
            let inflated = section.uncompressed_data().ok()?.into_owned();
            self.bytes.release_pages();
            SectionReader::new(inflated.into(), LittleEndian)
        };
        Some(ElfSection { address: ElfAddress(section.address()), data })
    }

    fn reader(&self) -> SectionReader {
        SectionReader::new(self.bytes.clone(), LittleEndian)
    }
}

pub(super) fn empty_section() -> SectionReader {
    SectionReader::new(Vec::new().into(), LittleEndian)
}

pub(super) fn section_or_empty(image: &ElfImage, name: Option<&str>) -> SectionReader {
    name.and_then(|name| image.section(name)).map_or_else(empty_section, |section| section.data)
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
