//! Reads files, lines and inlined calls from DWARF. Only the compilation units that samples land in are read.

use super::image::{ElfImage, SectionReader, empty_section, section_or_empty};
use super::split_dwarf::SplitDwarfLoader;
use crate::arch::ElfAddress;
use crate::recording::SourceLocation;
use addr2line::{Context, LookupContinuation, LookupResult};
use gimli::{DebugAranges, DebugInfo, DebugInfoOffset, Dwarf, Reader as _, Section, SectionId};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::ops::Range;

/// With more bytes of debug info than this, code that `.debug_aranges` does not list is taken to have no debug info.
const SEARCH_LIMIT: usize = 16 << 20;

pub struct DwarfLineResolver {
    contexts: DwarfUnitCache,
    split: SplitDwarfLoader,
}

struct DwarfUnitCache {
    dwarf: Dwarf<SectionReader>,
    /// The entries of `.debug_aranges`, sorted by address. clang does not write that section.
    index: Vec<(Range<u64>, DebugInfoOffset)>,
    /// A context for each compilation unit that was needed so far. It is `None` for a unit that cannot be read apart
    /// from the others.
    units: FxHashMap<DebugInfoOffset, Option<Context<SectionReader>>>,
    /// A context for all units. It is created only as a last resort, because that reads the header of every unit.
    all_units: OnceCell<Option<Context<SectionReader>>>,
}

/// A function whose code is at an address, either directly or by inlining.
pub struct FunctionAtAddress {
    /// The function's mangled name.
    pub name: Option<String>,
    pub source: Option<SourceLocation>,
}

impl DwarfLineResolver {
    pub fn load(image: &ElfImage, supplement: Option<&ElfImage>, split: SplitDwarfLoader) -> Option<Self> {
        let mut dwarf = sections(image)?;
        if let Some(supplement) = supplement.and_then(sections) {
            dwarf.set_sup(supplement);
        }
        let (index, (units, all_units)) = (read_aranges(&dwarf.debug_aranges), Default::default());
        Some(Self { contexts: DwarfUnitCache { dwarf, index, units, all_units }, split })
    }

    /// Returns the functions at `address`, with the outermost first.
    pub fn functions_at(&mut self, address: ElfAddress) -> Vec<FunctionAtAddress> {
        let Some(context) = self.contexts.at(address.0) else { return Vec::new() };
        let mut lookup = context.find_frames(address.0);
        let frames = loop {
            match lookup {
                LookupResult::Output(frames) => break frames,
                LookupResult::Load { load, continuation } => lookup = continuation.resume(self.split.load(&load)),
            }
        };
        let Ok(mut frames) = frames else { return Vec::new() };
        let mut functions: Vec<_> = std::iter::from_fn(|| frames.next().ok()?)
            .map(|frame| FunctionAtAddress {
                name: frame.function.and_then(|function| Some(function.raw_name().ok()?.into_owned())),
                source: frame.location.and_then(|at| Some(SourceLocation { file: at.file?.into(), line: at.line? })),
            })
            .collect();
        functions.reverse();
        functions
    }
}

impl DwarfUnitCache {
    fn at(&mut self, address: u64) -> Option<&Context<SectionReader>> {
        let before = &self.index[..self.index.partition_point(|(range, _)| range.start <= address)];
        let unit = match before.last().filter(|(range, _)| range.contains(&address)) {
            Some(&(_, offset)) => {
                self.units.entry(offset).or_insert_with(|| context_of_one_unit(&self.dwarf, offset)).as_ref()
            }
            None if !self.index.is_empty() && self.dwarf.debug_info.reader().len() > SEARCH_LIMIT => return None,
            None => None,
        };
        unit.or_else(|| self.all_units.get_or_init(|| Context::from_dwarf(shallow_copy(&self.dwarf)).ok()).as_ref())
    }
}

fn read_aranges(ranges: &DebugAranges<SectionReader>) -> Vec<(Range<u64>, DebugInfoOffset)> {
    let (mut headers, mut index) = (ranges.headers(), Vec::new());
    while let Ok(Some(header)) = headers.next() {
        let mut entries = header.entries();
        // The linker moves the code that it drops to address zero.
        let ranges = std::iter::from_fn(|| entries.next().ok()?)
            .map(|entry| entry.range())
            .filter(|range| range.begin > 0 && range.begin < range.end);
        index.extend(ranges.map(|range| (range.begin..range.end, header.debug_info_offset())));
    }
    index.sort_by_key(|(range, _)| range.start);
    index
}

/// Returns a context for the debug info as if it had only this unit. Returns `None` if the unit has offsets into the
/// whole section, which LTO and dwz write, because those would then be wrong.
fn context_of_one_unit(dwarf: &Dwarf<SectionReader>, offset: DebugInfoOffset) -> Option<Context<SectionReader>> {
    let header = dwarf.debug_info.header_from_offset(offset).ok()?;
    let abbreviations = dwarf.abbreviations(&header).ok()?;
    let mut forms = (1..)
        .map_while(|code| abbreviations.get(code))
        .flat_map(|entry| entry.attributes())
        .map(|attribute| attribute.form());
    if forms.any(|form| form == gimli::DW_FORM_ref_addr) {
        return None;
    }
    let mut one_unit = shallow_copy(dwarf);
    one_unit.debug_info =
        DebugInfo::from(dwarf.debug_info.reader().range(offset.0..offset.0 + header.length_including_self()));
    one_unit.debug_aranges = DebugAranges::from(empty_section());
    Context::from_dwarf(one_unit).ok()
}

/// The copy shares the bytes of the sections with the original.
#[expect(deprecated, reason = "its successor is for sections that are not readers yet")]
fn shallow_copy(dwarf: &Dwarf<SectionReader>) -> Dwarf<SectionReader> {
    dwarf.borrow(Clone::clone)
}

fn sections(image: &ElfImage) -> Option<Dwarf<SectionReader>> {
    Dwarf::load(|id| {
        // The sections for variable locations and macros are large, and would be inflated for nothing.
        let is_needed = ![SectionId::DebugLoc, SectionId::DebugLocLists, SectionId::DebugMacro].contains(&id);
        Ok::<_, ()>(section_or_empty(image, is_needed.then(|| id.name())))
    })
    .ok()
}
