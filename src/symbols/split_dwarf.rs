//! Loads split DWARF, in which a module has only the skeleton of each unit and the rest is in a `.dwo` file or a `.dwp`
//! package.

use super::image::{ElfImage, SectionReader, empty_section, section_or_empty};
use addr2line::SplitDwarfLoad;
use gimli::{Dwarf, DwarfPackage};
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct SplitDwarfLoader {
    module: PathBuf,
    /// The module's own directory, followed by the directories that the user gave.
    directories: Vec<PathBuf>,
    package: OnceCell<Option<DwarfPackage<SectionReader>>>,
}

impl SplitDwarfLoader {
    pub fn of(module: &Path, directories: &[PathBuf]) -> Self {
        let directories = module.parent().map(PathBuf::from).into_iter().chain(directories.iter().cloned()).collect();
        Self { module: module.into(), directories, package: OnceCell::new() }
    }

    /// A file of another build has another DWO id, and is skipped.
    pub fn load(&self, wanted: &SplitDwarfLoad<SectionReader>) -> Option<Arc<Dwarf<SectionReader>>> {
        let from_package = || {
            self.package.get_or_init(|| self.open_package()).as_ref()?.find_cu(wanted.dwo_id, &wanted.parent).ok()?
        };
        from_package().or_else(|| self.load_dwo_file(wanted)).map(Arc::new)
    }

    fn open_package(&self) -> Option<DwarfPackage<SectionReader>> {
        let name = Path::new(self.module.file_name()?).with_added_extension("dwp");
        let image = self.directories.iter().find_map(|directory| ElfImage::open(&directory.join(&name)))?;
        DwarfPackage::load(|id| Ok::<_, gimli::Error>(section_or_empty(&image, id.dwo_name())), empty_section()).ok()
    }

    fn load_dwo_file(&self, wanted: &SplitDwarfLoad<SectionReader>) -> Option<Dwarf<SectionReader>> {
        let path_of = |text: &SectionReader| PathBuf::from(OsStr::from_bytes(text.bytes()));
        let as_built = wanted.comp_dir.as_ref().map(path_of).unwrap_or_default().join(path_of(wanted.path.as_ref()?));
        let moved = self.directories.iter().filter_map(|directory| Some(directory.join(as_built.file_name()?)));
        [as_built.clone()].into_iter().chain(moved).find_map(|path| {
            let image = ElfImage::open(&path)?;
            let mut dwarf = Dwarf::load(|id| Ok::<_, ()>(section_or_empty(&image, id.dwo_name()))).ok()?;
            dwarf.make_dwo(&wanted.parent);
            let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
            (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
        })
    }
}
