//! Files, lines and inlined calls from DWARF.

use super::image::{Image, Reader};
use crate::recording::Source;
use crate::sys::ElfAddress;
use gimli::{Dwarf, LittleEndian, SectionId};

pub struct Lines(addr2line::Context<Reader>);

/// One of the functions that are active at an address.
pub struct Scope {
    /// Mangled.
    pub name: Option<String>,
    pub source: Option<Source>,
}

impl Lines {
    pub fn load(image: &Image, supplement: Option<&Image>) -> Option<Self> {
        let mut dwarf = sections(image)?;
        if let Some(supplement) = supplement.and_then(sections) {
            dwarf.set_sup(supplement);
        }
        addr2line::Context::from_dwarf(dwarf).ok().map(Self)
    }

    /// The outermost function first.
    pub fn scopes_at(&self, address: ElfAddress) -> Vec<Scope> {
        let Ok(mut frames) = self.0.find_frames(address.0).skip_all_loads() else { return Vec::new() };
        let mut scopes: Vec<_> = std::iter::from_fn(|| frames.next().ok()?)
            .map(|frame| Scope {
                name: frame.function.and_then(|function| Some(function.raw_name().ok()?.into_owned())),
                source: frame.location.and_then(|at| Some(Source { file: at.file?.into(), line: at.line? })),
            })
            .collect();
        scopes.reverse();
        scopes
    }
}

fn sections(image: &Image) -> Option<Dwarf<Reader>> {
    Dwarf::load(|id| {
        // Where variables live, and macros, are large and would be inflated for nothing.
        let is_needed = ![SectionId::DebugLoc, SectionId::DebugLocLists, SectionId::DebugMacro].contains(&id);
        let section = is_needed.then(|| image.section(id.name())).flatten();
        Ok::<_, ()>(section.map_or_else(|| Reader::new(Vec::new().into(), LittleEndian), |section| section.data))
    })
    .ok()
}
