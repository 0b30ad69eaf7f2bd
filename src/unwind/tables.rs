//! Finds the CFI for an address in `.eh_frame` or `.debug_frame`.

use super::rule::{FrameAddressFormula, UnwindRule};
use crate::arch::ElfAddress;
use crate::arch::registers::{CFI_VENDOR, WORD};
use crate::symbols::{ElfImage, ElfSection, SectionReader};
use gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, FrameDescriptionEntry, ParsedEhFrameHdr, UnwindSection,
};
use std::sync::OnceLock;

pub struct UnwindTables {
    bases: BaseAddresses,
    index: Option<ParsedEhFrameHdr<SectionReader>>,
    eh_frame: Option<CfiSection<EhFrame<SectionReader>>>,
    debug_frame: OnceLock<Option<CfiSection<DebugFrame<SectionReader>>>>,
}

/// A section of CFI, with an index of its entries that is built only if the linker has left none.
struct CfiSection<S> {
    section: S,
    /// The first address that each entry covers and the entry's offset in the section, sorted by address.
    entry_starts: OnceLock<Vec<(u64, usize)>>,
}

pub fn frame_address_at(image: &ElfImage, address: ElfAddress) -> Option<FrameAddressFormula> {
    UnwindTables::of(image).rule_at(image, address)?.frame_address_formula()
}

impl UnwindTables {
    pub fn of(image: &ElfImage) -> Self {
        let mut bases = BaseAddresses::default();
        let index = image.eh_frame_hdr().and_then(|ElfSection { address, data }| {
            bases = bases.clone().set_eh_frame_hdr(address.0);
            EhFrameHdr::from(data).parse(&bases, WORD as u8).ok()
        });
        let by_index = || image.loaded_from(ElfAddress(index.as_ref()?.eh_frame_ptr().direct().ok()?));
        let eh_frame = image.section(".eh_frame").or_else(by_index).map(|ElfSection { address, data }| {
            bases = bases.clone().set_eh_frame(address.0);
            let mut section = EhFrame::from(data);
            section.set_vendor(CFI_VENDOR);
            CfiSection::new(section)
        });
        Self { bases, index, eh_frame, debug_frame: OnceLock::new() }
    }

    pub fn rule_at(&self, image: &ElfImage, address: ElfAddress) -> Option<UnwindRule> {
        self.by_eh_frame(address).or_else(|| {
            let load = || {
                let mut section = DebugFrame::from(image.section(".debug_frame")?.data);
                section.set_vendor(CFI_VENDOR);
                Some(CfiSection::new(section))
            };
            let table = self.debug_frame.get_or_init(load).as_ref()?;
            UnwindRule::read(&table.section, &self.bases, &table.entry_at(&self.bases, address)?, address)
        })
    }

    fn by_eh_frame(&self, address: ElfAddress) -> Option<UnwindRule> {
        let table = self.eh_frame.as_ref()?;
        let entry = match self.index.as_ref().and_then(ParsedEhFrameHdr::table) {
            Some(index) => index.fde_for_address(&table.section, &self.bases, address.0, EhFrame::cie_from_offset).ok(),
            None => table.entry_at(&self.bases, address),
        };
        UnwindRule::read(&table.section, &self.bases, &entry?, address)
    }
}

impl<S: UnwindSection<SectionReader>> CfiSection<S> {
    fn new(section: S) -> Self {
        Self { section, entry_starts: OnceLock::new() }
    }

    fn entry_at(&self, bases: &BaseAddresses, address: ElfAddress) -> Option<FrameDescriptionEntry<SectionReader>> {
        let entry_starts = self.entry_starts.get_or_init(|| self.build_index(bases));
        let (_, offset) =
            entry_starts[entry_starts.partition_point(|&(start, _)| start <= address.0).checked_sub(1)?];
        let entry = self.section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
        entry.contains(address.0).then_some(entry)
    }

    fn build_index(&self, bases: &BaseAddresses) -> Vec<(u64, usize)> {
        let mut entries = self.section.entries(bases);
        let mut entry_starts: Vec<_> = std::iter::from_fn(|| entries.next().ok()?)
            .filter_map(|entry| match entry {
                CieOrFde::Fde(partial) => partial.parse(S::cie_from_offset).ok(),
                CieOrFde::Cie(_) => None,
            })
            .map(|entry| (entry.initial_address(), entry.offset()))
            .collect();
        entry_starts.sort_unstable();
        entry_starts
    }
}
