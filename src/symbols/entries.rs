//! The entries of a module's DWARF as a tree that can be walked in any direction, for reading variables and their types.

use super::debug_file;
use super::image::{ElfImage, SectionReader, section_or_empty};
use super::split_dwarf::SplitDwarfLoader;
use crate::arch::ElfAddress;
use addr2line::SplitDwarfLoad;
use gimli::{
    AttributeValue, DwAt, DwTag, Dwarf, FileEntry, LineProgramHeader, Reader as _, Unit, UnitHeader, UnitOffset,
    UnitRef,
};
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

/// Damaged debug info can refer to itself.
const LONGEST_CHAIN_OF_ORIGINS: usize = 8;

pub struct DebugEntries {
    dwarf: Arc<Dwarf<SectionReader>>,
    split: SplitDwarfLoader,
    units: Vec<(UnitHeader<SectionReader>, ReadUnit)>,
}

type ReadUnit = OnceCell<Option<Rc<DebugUnit>>>;

struct DebugUnit {
    dwarf: Arc<Dwarf<SectionReader>>,
    unit: Unit<SectionReader>,
    code: Vec<Range<u64>>,
    index: OnceCell<EntryIndex>,
    by_name: RefCell<HashMap<String, Vec<UnitOffset>>>,
}

#[derive(Default)]
struct EntryIndex {
    /// Each entry with its parent, sorted.
    parents: Vec<(UnitOffset, UnitOffset)>,
    /// Functions, inlined calls and blocks. An inner one comes after the outer.
    scopes: Vec<(Range<u64>, UnitOffset)>,
    /// Variables, constants and structures.
    nameable: Vec<UnitOffset>,
}

#[derive(Clone)]
pub struct DebugEntry<'d> {
    all: &'d DebugEntries,
    unit: Rc<DebugUnit>,
    entry: gimli::DebuggingInformationEntry<SectionReader>,
}

impl DebugEntries {
    /// Takes the module's separate debug file if it has no debug info itself.
    pub fn of(module: &ElfImage, path: &Path) -> Option<Self> {
        let separate =
            if module.has_section(".debug_info") { None } else { Some(debug_file::find(module, path, &[])?.0) };
        let image = separate.as_ref().unwrap_or(module);
        let dwarf = Dwarf::load(|id| Ok::<_, ()>(section_or_empty(image, Some(id.name())))).ok()?;
        let mut headers = dwarf.units();
        let units = std::iter::from_fn(|| Some((headers.next().ok()??, OnceCell::new()))).collect();
        Some(Self { dwarf: Arc::new(dwarf), split: SplitDwarfLoader::of(path, &[]), units })
    }

    /// False only if no function, variable or file has this word in its name.
    pub fn may_mention(&self, word: &str) -> bool {
        use gimli::Section;
        let Dwarf { debug_str, debug_line_str, debug_line, debug_info, .. } = &*self.dwarf;
        let sections = [debug_str.reader(), debug_line_str.reader(), debug_line.reader(), debug_info.reader()];
        sections.iter().any(|section| memchr::memmem::find(section.bytes(), word.as_bytes()).is_some())
            || self.all_units().any(|unit| !Arc::ptr_eq(&unit.dwarf, &self.dwarf))
    }

    /// Whether a function of this name has been inlined anywhere.
    pub fn has_inlined(&self, word: &str) -> bool {
        self.all_units().any(|unit| {
            let mut entries = unit.unit.entries();
            let inlined = std::iter::from_fn(|| {
                entries.next_dfs().ok()?.map(|entry| entry.has_attr(gimli::DW_AT_inline).then(|| entry.offset()))
            });
            let mut names = inlined.flatten().filter_map(|offset| self.entry(unit, offset)?.name());
            names.any(|name| word.is_empty() || name.trim_start_matches('~').split('<').next() == Some(word))
        })
    }

    fn unit(&self, index: usize) -> Option<&Rc<DebugUnit>> {
        let (header, read) = &self.units[index];
        read.get_or_init(|| self.read_unit(header.clone()).map(Rc::new)).as_ref()
    }

    fn read_unit(&self, header: UnitHeader<SectionReader>) -> Option<DebugUnit> {
        let unit = self.dwarf.unit(header).ok()?;
        let mut ranges = self.dwarf.unit_ranges(&unit).ok()?;
        let code = std::iter::from_fn(|| ranges.next().ok()?).map(|range| range.begin..range.end).collect();
        let (dwarf, unit) = self.split_part_of(&unit).unwrap_or((self.dwarf.clone(), unit));
        Some(DebugUnit { dwarf, unit, code, index: OnceCell::new(), by_name: RefCell::default() })
    }

    fn split_part_of(
        &self,
        skeleton: &Unit<SectionReader>,
    ) -> Option<(Arc<Dwarf<SectionReader>>, Unit<SectionReader>)> {
        let path = self.dwarf.attr_string(skeleton, skeleton.dwo_name().ok()??).ok();
        let (dwo_id, comp_dir) = (skeleton.dwo_id?, skeleton.comp_dir.clone());
        let dwarf = self.split.load(&SplitDwarfLoad { dwo_id, comp_dir, path, parent: self.dwarf.clone() })?;
        let mut unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
        unit.copy_relocated_attributes(skeleton);
        Some((dwarf, unit))
    }

    fn all_units(&self) -> impl Iterator<Item = &Rc<DebugUnit>> {
        (0..self.units.len()).filter_map(|index| self.unit(index))
    }

    fn entry(&self, unit: &Rc<DebugUnit>, offset: UnitOffset) -> Option<DebugEntry<'_>> {
        Some(DebugEntry { all: self, unit: unit.clone(), entry: unit.unit.entry(offset).ok()? })
    }

    /// The first address of a line in each function and inlined call, whether or not the compiler has marked a statement there.
    pub fn addresses_of_line(&self, file: &Path, line: u32) -> Vec<ElfAddress> {
        let mut addresses = Vec::new();
        for mut unit in self.units.iter().filter_map(|(header, _)| self.dwarf.unit(header.clone()).ok()) {
            let Some(mut rows) = unit.line_program.take().map(|program| program.rows()) else { continue };
            while let Ok(Some((header, row))) = rows.next_row() {
                let file_of_row = || path_of(unit.unit_ref(&self.dwarf), header, row.file(header)?);
                if row.line().is_some_and(|own| own.get() == u64::from(line))
                    && !row.end_sequence()
                    && file_of_row().is_some_and(|path| path.ends_with(file))
                {
                    addresses.push(ElfAddress(row.address()));
                }
            }
        }
        addresses.sort();
        let mut seen = std::collections::HashSet::new();
        addresses.retain(|&address| {
            let function = std::iter::successors(self.scope_at(address), DebugEntry::parent)
                .find(|scope| scope.tag() != gimli::DW_TAG_lexical_block);
            function.is_some_and(|function| seen.insert((Rc::as_ptr(&function.unit), function.entry.offset())))
        });
        addresses
    }

    /// This reads all units, and so is meant for the small debug info of one cubin.
    pub fn function_with(&self, symbol: &str) -> Option<DebugEntry<'_>> {
        let mut entries = self
            .all_units()
            .flat_map(|unit| unit.index().parents.iter().filter_map(move |&(offset, _)| self.entry(unit, offset)));
        entries.find(|entry| {
            entry.tag() == gimli::DW_TAG_subprogram
                && entry.own(gimli::DW_AT_low_pc).is_some()
                && entry.symbol().is_some_and(|own| own == symbol)
        })
    }

    /// The innermost block, inlined call or function.
    pub fn scope_at(&self, ElfAddress(address): ElfAddress) -> Option<DebugEntry<'_>> {
        self.all_units().filter(|unit| unit.code.iter().any(|range| range.contains(&address))).find_map(|unit| {
            self.entry(unit, unit.index().scopes.iter().rfind(|(range, _)| range.contains(&address))?.1)
        })
    }
}

fn path_of(
    unit: UnitRef<SectionReader>,
    header: &LineProgramHeader<SectionReader>,
    file: &FileEntry<SectionReader>,
) -> Option<PathBuf> {
    let (name, folder) = (
        unit.attr_string(file.path_name()).ok()?,
        file.directory(header).and_then(|folder| unit.attr_string(folder).ok()),
    );
    Some(unit.comp_dir.iter().chain(&folder).chain([&name]).map(|part| OsStr::from_bytes(part.bytes())).collect())
}

impl DebugUnit {
    fn index(&self) -> &EntryIndex {
        use gimli::*;
        self.index.get_or_init(|| {
            let (mut index, mut entries, mut path) = (EntryIndex::default(), self.unit.entries(), Vec::new());
            while let Ok(Some(entry)) = entries.next_dfs() {
                path.truncate(entry.depth().max(0) as usize);
                index.parents.extend(path.last().map(|&parent| (entry.offset(), parent)));
                path.push(entry.offset());
                if [DW_TAG_subprogram, DW_TAG_inlined_subroutine, DW_TAG_lexical_block].contains(&entry.tag())
                    && let Ok(mut ranges) = self.dwarf.die_ranges(&self.unit, entry)
                {
                    // The linker moves the code that it drops to address zero.
                    let ranges = std::iter::from_fn(|| ranges.next().ok()?).filter(|range| range.begin > 0);
                    index.scopes.extend(ranges.map(|range| (range.begin..range.end, entry.offset())));
                }
                let nameable =
                    [DW_TAG_variable, DW_TAG_constant, DW_TAG_enumerator, DW_TAG_structure_type, DW_TAG_class_type];
                index.nameable.extend(nameable.contains(&entry.tag()).then_some(entry.offset()));
            }
            index
        })
    }
}

impl<'d> DebugEntry<'d> {
    pub fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub fn unit(&self) -> UnitRef<'_, SectionReader> {
        self.unit.unit.unit_ref(&self.unit.dwarf)
    }

    pub fn language(&self) -> Option<gimli::DwLang> {
        let root = self.all.entry(&self.unit, self.unit.unit.header.root_offset())?;
        if let AttributeValue::Language(language) = root.own(gimli::DW_AT_language)? { Some(language) } else { None }
    }

    pub fn own(&self, name: DwAt) -> Option<AttributeValue<SectionReader>> {
        self.entry.attr_value(name)
    }

    /// The entry itself, and then those that it completes: its abstract instance and its declaration.
    pub fn origins(&self) -> impl Iterator<Item = Self> + use<'d> {
        let origin = |entry: &Self| {
            entry.follow(entry.own(gimli::DW_AT_abstract_origin).or_else(|| entry.own(gimli::DW_AT_specification))?)
        };
        std::iter::successors(Some(self.clone()), origin).take(LONGEST_CHAIN_OF_ORIGINS)
    }

    /// The attribute, with the entry among the [`Self::origins`] that has it.
    pub fn attribute(&self, name: DwAt) -> Option<(Self, AttributeValue<SectionReader>)> {
        self.origins().find_map(|entry| entry.own(name).map(|value| (entry, value)))
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.attribute(name)?.1.udata_value()
    }

    pub fn text(&self, name: DwAt) -> Option<String> {
        let (entry, value) = self.attribute(name)?;
        Some(entry.unit().attr_string(value).ok()?.to_string_lossy().ok()?.into_owned())
    }

    pub fn name(&self) -> Option<String> {
        self.text(gimli::DW_AT_name)
    }

    pub fn symbol(&self) -> Option<String> {
        [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name]
            .into_iter()
            .find_map(|name| self.text(name))
    }

    pub fn source_file(&self) -> Option<PathBuf> {
        let (entry, AttributeValue::FileIndex(index)) = self.attribute(gimli::DW_AT_decl_file)? else { return None };
        let unit = entry.unit();
        let header = unit.unit.line_program.as_ref()?.header();
        path_of(unit, header, header.file(index)?)
    }

    /// The entry that an attribute refers to.
    pub fn target(&self, name: DwAt) -> Option<Self> {
        let (entry, value) = self.attribute(name)?;
        entry.follow(value)
    }

    pub fn follow(&self, reference: AttributeValue<SectionReader>) -> Option<Self> {
        match reference {
            AttributeValue::UnitRef(offset) => self.all.entry(&self.unit, offset),
            AttributeValue::DebugInfoRef(offset) => {
                let mut headers = self.all.units.iter().enumerate();
                let (index, offset) =
                    headers.find_map(|(index, (header, _))| Some((index, offset.to_unit_offset(header)?)))?;
                self.all.entry(self.all.unit(index)?, offset)
            }
            _ => None,
        }
    }

    pub fn parent(&self) -> Option<Self> {
        let parents = &self.unit.index().parents;
        let position = parents.binary_search_by_key(&self.entry.offset(), |&(child, _)| child).ok()?;
        self.all.entry(&self.unit, parents[position].1)
    }

    pub fn children(&self) -> Vec<Self> {
        let Ok(mut tree) = self.unit.unit.entries_tree(Some(self.entry.offset())) else { return Vec::new() };
        let Ok(mut children) = tree.root().map(|root| root.children()) else { return Vec::new() };
        let child =
            || Some(Self { entry: children.next().ok()??.entry().clone(), unit: self.unit.clone(), all: self.all });
        std::iter::from_fn(child).collect()
    }

    /// The first address of a function.
    pub fn start(&self) -> Option<ElfAddress> {
        Some(ElfAddress(self.unit().die_ranges(&self.entry).ok()?.next().ok()??.begin))
    }

    /// The variables, constants and structures with this name, for each unit. This entry's own unit comes first.
    pub fn named_in_each_unit(&self, name: &str) -> impl Iterator<Item = Vec<Self>> {
        let others = self.all.all_units().filter(|unit| !Rc::ptr_eq(unit, &self.unit));
        [&self.unit].into_iter().chain(others).map(move |unit| {
            let has_name = |&offset: &UnitOffset| {
                self.all.entry(unit, offset).and_then(|entry| entry.name()).is_some_and(|own| own == name)
            };
            let mut known = unit.by_name.borrow_mut();
            let offsets = known
                .entry(name.into())
                .or_insert_with(|| unit.index().nameable.iter().copied().filter(has_name).collect());
            offsets.iter().filter_map(|&offset| self.all.entry(unit, offset)).collect()
        })
    }
}
