//! Finds the CFI for an address in `.eh_frame` or `.debug_frame`.

use super::rule::Rule;
use crate::symbols::{ElfImage, ElfSection, SectionReader};
use crate::sys::ElfAddress;
use crate::sys::registers::WORD;
use gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, FrameDescriptionEntry, ParsedEhFrameHdr, UnwindSection,
};
use std::sync::OnceLock;

type Entry = FrameDescriptionEntry<SectionReader>;

pub struct Tables {
    bases: BaseAddresses,
    index: Option<ParsedEhFrameHdr<SectionReader>>,
    eh_frame: Option<Unindexed<EhFrame<SectionReader>>>,
    debug_frame: OnceLock<Option<Unindexed<DebugFrame<SectionReader>>>>,
}

/// A section of CFI, with an index of its entries that is built only if the linker has left none.
struct Unindexed<S> {
    section: S,
    /// The first address that each entry covers and the entry's offset in the section, sorted by address.
    starts: OnceLock<Vec<(u64, usize)>>,
}

impl Tables {
    pub fn of(image: &ElfImage) -> Self {
        let mut bases = BaseAddresses::default();
        let index = image.unwind_index().and_then(|ElfSection { address, data }| {
            bases = bases.clone().set_eh_frame_hdr(address.0);
            EhFrameHdr::from(data).parse(&bases, WORD as u8).ok()
        });
        let by_index = || image.loaded_from(ElfAddress(index.as_ref()?.eh_frame_ptr().direct().ok()?));
        let eh_frame = image.section(".eh_frame").or_else(by_index).map(|ElfSection { address, data }| {
            bases = bases.clone().set_eh_frame(address.0);
            Unindexed::new(EhFrame::from(data))
        });
        Self { bases, index, eh_frame, debug_frame: OnceLock::new() }
    }

    pub fn rule_at(&self, image: &ElfImage, address: ElfAddress) -> Option<Rule> {
        self.by_eh_frame(address).or_else(|| {
            let load = || Some(Unindexed::new(DebugFrame::from(image.section(".debug_frame")?.data)));
            let table = self.debug_frame.get_or_init(load).as_ref()?;
            Rule::read(&table.section, &self.bases, &table.entry_at(&self.bases, address)?, address)
        })
    }

    fn by_eh_frame(&self, address: ElfAddress) -> Option<Rule> {
        let table = self.eh_frame.as_ref()?;
        let entry = match self.index.as_ref().and_then(ParsedEhFrameHdr::table) {
            Some(index) => index.fde_for_address(&table.section, &self.bases, address.0, EhFrame::cie_from_offset).ok(),
            None => table.entry_at(&self.bases, address),
        };
        Rule::read(&table.section, &self.bases, &entry?, address)
    }
}

impl<S: UnwindSection<SectionReader>> Unindexed<S> {
    fn new(section: S) -> Self {
        Self { section, starts: OnceLock::new() }
    }

    fn entry_at(&self, bases: &BaseAddresses, address: ElfAddress) -> Option<Entry> {
        let starts = self.starts.get_or_init(|| self.list(bases));
        let (_, offset) = starts[starts.partition_point(|&(start, _)| start <= address.0).checked_sub(1)?];
        let entry = self.section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
        entry.contains(address.0).then_some(entry)
    }

    fn list(&self, bases: &BaseAddresses) -> Vec<(u64, usize)> {
        let mut entries = self.section.entries(bases);
        let mut starts: Vec<_> = std::iter::from_fn(|| entries.next().ok()?)
            .filter_map(|entry| match entry {
                CieOrFde::Fde(partial) => partial.parse(S::cie_from_offset).ok(),
                CieOrFde::Cie(_) => None,
            })
            .map(|entry| (entry.initial_address(), entry.offset()))
            .collect();
        starts.sort_unstable();
        starts
    }
}
