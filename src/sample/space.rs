//! The code that one process has mapped.

use super::catalog::{FileKey, StackInterner};
use super::module_file;
use super::perf_map::PerfMap;
use super::procfs::{self, Mapping};
use crate::recording::ModuleId;
use crate::symbols::ElfImage;
use crate::sys::{Address, ElfAddress, Pid, Tid, memory};
use crate::unwind::{AddressInModule, GeneratedFunction, MappedCode, ModuleUnwindInfo};
use nix::errno::Errno;
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// Reading the mappings takes a lock that the program needs too, so it gets this fraction of the time at most.
const READING_SHARE: u32 = 50;

pub struct Space {
    pub pid: Pid,
    pub catalog: Arc<StackInterner>,
    known: Mutex<Known>,
    perf_map: Mutex<PerfMap>,
    /// Of a fork, which has its parent's generated code and not its map.
    parent: Option<Arc<Space>>,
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
    file: Option<(FileKey, Arc<ElfImage>)>,
    /// How often it has seemed replaced. After a few times that is put down to the program patching its headers.
    doubts: AtomicU8,
    /// The module, and the address in it of the mapping's first byte. Set when a stack first passes through.
    module: OnceLock<Option<(Arc<ModuleUnwindInfo>, ElfAddress)>>,
}

impl Space {
    pub fn new(pid: Pid, catalog: Arc<StackInterner>, parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { pid, catalog, parent, known: Mutex::default(), perf_map: Mutex::default() })
    }

    pub fn note_size(&self, mapped_bytes: u64) {
        let mut known = self.known.lock();
        known.is_stale |= std::mem::replace(&mut known.mapped_bytes, mapped_bytes) != mapped_bytes;
    }

    /// New code elsewhere is found by the first stack that leads there.
    pub fn note_mapping(&self, range: Range<Address>) {
        let mut known = self.known.lock();
        if known.regions.modules_in(range).next().is_some() {
            (known.is_stale, known.fresh_until) = (true, None);
        }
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
        let (fresh_until, before) = (began + began.elapsed() * READING_SHARE, self.known.lock().regions.clone());
        // The file is empty once the thread has exited.
        if mappings.is_empty() {
            return before;
        }
        let regions = mappings.into_iter().map(|mapping| match before.at(mapping.range.start) {
            Some(region) if region.mapping == mapping => region.clone(),
            _ => {
                let file =
                    mapping.is_code.then(|| module_file::open(&mapping, self.pid, through, &self.catalog)).flatten();
                Arc::new(Region { mapping, file, doubts: AtomicU8::new(0), module: OnceLock::new() })
            }
        });
        let (regions, mut known) = (Regions(regions.collect()), self.known.lock());
        (known.regions, known.is_stale, known.fresh_until) = (regions.clone(), false, Some(fresh_until));
        regions
    }

    pub fn mapped_at(&self, regions: &Regions, address: Address, through: Tid) -> Option<MappedCode> {
        let Region { mapping, file, module, .. } = &**regions.at(address).filter(|region| region.mapping.is_code)?;
        let place = || {
            let ((key, image), length) = (file.clone()?, mapping.range.end.0 - mapping.range.start.0);
            let first = image.address_of_mapping(mapping.offset..mapping.offset.saturating_add(length))?;
            Some((self.catalog.module(key, image), first))
        };
        Some(match module.get_or_init(place) {
            Some((code, first)) => MappedCode::File(AddressInModule {
                code: code.clone(),
                address: first.offset((address.0 - mapping.range.start.0) as i64),
            }),
            None => self.generated_at(address, through).map_or(MappedCode::Anonymous, MappedCode::Generated),
        })
    }

    fn generated_at(&self, address: Address, through: Tid) -> Option<Arc<GeneratedFunction>> {
        let own = self.perf_map.lock().function_at(address, (self.pid, through), &self.catalog);
        own.or_else(|| self.parent.as_ref().and_then(|parent| parent.generated_at(address, parent.pid.main_thread())))
    }
}

impl Region {
    /// Whether the process still has this file here. Another library of the same size may have taken its place, but
    /// then it begins with other headers and another build id.
    fn is_current(&self, through: Tid) -> bool {
        let Some(((_, first), (at, head))) =
            self.module.get().and_then(Option::as_ref).and_then(|module| Some((module, module.0.image.head()?)))
        else {
            return true;
        };
        let (address, mut loaded) =
            (self.mapping.range.start.offset(at.0.wrapping_sub(first.0) as i64), vec![0; head.len()]);
        match memory::read(through, address, &mut loaded) {
            Ok(_) => loaded == head,
            Err(error) => error != Errno::EFAULT,
        }
    }
}

impl Regions {
    fn at(&self, address: Address) -> Option<&Arc<Region>> {
        let index = self.0.partition_point(|region| region.mapping.range.end <= address);
        self.0.get(index).filter(|region| region.mapping.range.contains(&address))
    }

    /// Whether these modules are still where they were when the mappings were read.
    pub fn are_current(&self, modules: &[ModuleId], through: Tid) -> bool {
        const DOUBT_LIMIT: u8 = 3;
        let is_asked = |region: &&Arc<Region>| {
            matches!(region.module.get(), Some(Some((code, _))) if modules.contains(&code.id))
                && region.doubts.load(Ordering::Relaxed) < DOUBT_LIMIT
        };
        let replaced = self.0.iter().filter(is_asked).find(|region| !region.is_current(through));
        replaced.inspect(|region| _ = region.doubts.fetch_add(1, Ordering::Relaxed)).is_none()
    }

    /// For each mapping that overlaps the range: its module, if a stack has passed through it.
    pub fn modules_in(&self, range: Range<Address>) -> impl Iterator<Item = Option<ModuleId>> {
        let from = &self.0[self.0.partition_point(|region| region.mapping.range.end <= range.start)..];
        let overlapping = from.iter().take_while(move |region| region.mapping.range.start < range.end);
        overlapping.map(|region| Some(region.module.get()?.as_ref()?.0.id))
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
