//! The code that one process has mapped.

use super::catalog::{Catalog, FileKey};
use super::procfs::{self, Mapping};
use crate::symbols::Image;
use crate::sys::mapped_file::Bytes;
use crate::sys::{Address, ElfAddress, Pid, Tid, memory};
use crate::unwind::{Code, Located, Mapped};
use parking_lot::Mutex;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// Reading the mappings takes a lock that the program needs too, so it gets this fraction of the time at most.
const READING_SHARE: u32 = 50;

pub struct Space {
    pub pid: Pid,
    pub catalog: Arc<Catalog>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    regions: Regions,
    /// The process's size when it was last seen. A change hints at a new or a removed library.
    mapped_bytes: u64,
    is_stale: bool,
    fresh_until: Option<Instant>,
}

/// A process's executable mappings at one moment.
#[derive(Clone, Default)]
pub struct Regions(Arc<[Arc<Region>]>);

struct Region {
    mapping: Mapping,
    /// The module, and the address in it of the mapping's first byte. Opened when a stack first passes through.
    module: OnceLock<Option<(Arc<Code>, ElfAddress)>>,
}

impl Space {
    pub fn new(pid: Pid, catalog: Arc<Catalog>) -> Arc<Self> {
        Arc::new(Self { pid, catalog, known: Mutex::default() })
    }

    pub fn note_size(&self, mapped_bytes: u64) {
        let mut known = self.known.lock();
        known.is_stale |= std::mem::replace(&mut known.mapped_bytes, mapped_bytes) != mapped_bytes;
    }

    pub fn modules_seen(&self) -> usize {
        self.known.lock().regions.0.iter().filter(|region| region.module.get().is_some()).count()
    }

    pub fn regions(&self, through: Tid) -> Regions {
        let known = self.known.lock();
        if known.is_stale && known.fresh_until.is_none_or(|until| until < Instant::now()) {
            drop(known);
            return self.reread(through);
        }
        known.regions.clone()
    }

    pub fn reread(&self, through: Tid) -> Regions {
        let began = Instant::now();
        let mappings = procfs::mappings(self.pid, through);
        let mut known = self.known.lock();
        // The file is empty once the thread has exited.
        if !mappings.is_empty() {
            let regions = mappings.into_iter().map(|mapping| match known.regions.at(mapping.range.start) {
                Some(region) if region.mapping == mapping => region.clone(),
                _ => Arc::new(Region { mapping, module: OnceLock::new() }),
            });
            known.regions = Regions(regions.collect());
            (known.is_stale, known.fresh_until) = (false, Some(began + began.elapsed() * READING_SHARE));
        }
        known.regions.clone()
    }

    pub fn mapped_at(&self, regions: &Regions, address: Address, through: Tid) -> Option<Mapped> {
        let Region { mapping, module } = &**regions.at(address).filter(|region| region.mapping.is_code)?;
        Some(match module.get_or_init(|| self.open(mapping, through)) {
            Some((code, first)) => Mapped::File(Located {
                code: code.clone(),
                address: first.offset((address.0 - mapping.range.start.0) as i64),
            }),
            None => Mapped::Anonymous,
        })
    }

    fn open(&self, mapping: &Mapping, through: Tid) -> Option<(Arc<Code>, ElfAddress)> {
        let length = mapping.range.end.0 - mapping.range.start.0;
        let path = self.path_to(mapping, through);
        let modified = path.as_ref().and_then(|path| path.metadata().ok()?.modified().ok());
        let key = FileKey { path: mapping.path.clone(), inode: mapping.inode, modified };
        let code = self.catalog.module(key, || {
            if mapping.path == Path::new("[vdso]") {
                let mut bytes = vec![0; length as usize];
                memory::read(through, mapping.range.start, &mut bytes).ok()?;
                return Image::parse(Bytes::from(bytes));
            }
            Image::open(&path?)
        })?;
        let first = code.image.address_of_mapping(mapping.offset..mapping.offset.saturating_add(length))?;
        Some((code, first))
    }

    /// A path to the very file that is mapped, which may have been replaced or be in another mount namespace.
    fn path_to(&self, mapping: &Mapping, through: Tid) -> Option<PathBuf> {
        let Address(start) = mapping.range.start;
        let relative = mapping.path.strip_prefix("/").ok()?;
        let by_name = Path::new(&format!("/proc/{through}/root")).join(relative);
        let executable = PathBuf::from(format!("/proc/{through}/exe"));
        let privileged = PathBuf::from(format!("/proc/{}/map_files/{start:x}-{:x}", self.pid, mapping.range.end.0));
        let is_mapped = |path: &&PathBuf| path.metadata().is_ok_and(|file| file.ino() == mapping.inode);
        let found = [&by_name, &executable, &mapping.path, &privileged].into_iter().find(is_mapped).cloned();
        // Stacked file systems can give one file two inode numbers.
        found.or((!mapping.is_deleted).then_some(by_name))
    }
}

impl Regions {
    fn at(&self, address: Address) -> Option<&Arc<Region>> {
        let index = self.0.partition_point(|region| region.mapping.range.end <= address);
        self.0.get(index).filter(|region| region.mapping.range.contains(&address))
    }

    pub fn is_managed(&self, address: Address) -> bool {
        self.at(address).is_some_and(|region| region.mapping.is_managed())
    }

    /// Where a variable is that a library exports, if a stack has passed through that library.
    pub fn export(&self, library: &str, name: &str) -> Option<Address> {
        let is_library = |region: &&Arc<Region>| {
            region.mapping.path.file_name().is_some_and(|file| file.to_string_lossy().starts_with(library))
        };
        let region = self.0.iter().find(is_library)?;
        let (code, first) = region.module.get()?.as_ref()?;
        Some(region.mapping.range.start.offset(code.image.export(name)?.0.wrapping_sub(first.0) as i64))
    }

    pub fn code(&self) -> impl Iterator<Item = &Mapping> {
        self.0.iter().map(|region| &region.mapping).filter(|mapping| mapping.is_code)
    }
}
