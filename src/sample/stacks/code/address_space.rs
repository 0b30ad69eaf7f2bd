//! Tracks the code that one process has mapped.

use super::interner::{FileIdentity, StackInterner};
use super::module_file::{cancels_threads, has_leak_checker, open_module_file};
use super::perf_map::PerfMap;
use crate::linux::procfs::{self, MemoryMapping};
use crate::linux::whole_calls::{Finisher, FinisherError};
use crate::linux::{Address, ElfAddress, Pid, Tid, memory};
use crate::recording::ModuleId;
use crate::sample::stacks::kernels::KernelNameCache;
use crate::symbols::ElfImage;
use crate::unwind::{AddressInModule, JitFunction, MappedCode, ModuleUnwindInfo};
use nix::errno::Errno;
use parking_lot::Mutex;
use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// Reading the mappings takes a kernel lock that the program needs too, so it takes at most one part in this many of
/// the wall time.
const READ_TIME_DIVISOR: u32 = 50;

pub struct AddressSpace {
    pub pid: Pid,
    pub interner: Arc<StackInterner>,
    pub kernel_handles: Mutex<KernelNameCache>,
    cache: Mutex<CachedMappings>,
    perf_map: Mutex<PerfMap>,
    finisher: Mutex<Option<Finisher>>,
    /// This is set for a fork, which has its parent's generated code but no perf map that lists it.
    parent: Option<Arc<AddressSpace>>,
}

#[derive(Default)]
struct CachedMappings {
    regions: ExecutableMappings,
    /// The process's size when it was last seen. A change hints at a new or a removed library.
    mapped_bytes: u64,
    is_stale: bool,
    fresh_until: Option<Instant>,
}

/// A process's executable mappings at one moment.
#[derive(Clone, Default)]
pub struct ExecutableMappings(Arc<[Arc<MappingWithElfFile>]>);

struct MappingWithElfFile {
    mapping: MemoryMapping,
    file: Option<(FileIdentity, Arc<ElfImage>)>,
    has_leak_checker: bool,
    cancels_threads: bool,
    /// How often the file has seemed replaced. After a few times, the program is taken to have patched its own headers.
    header_mismatches: AtomicU8,
    /// The module, and the ELF address of the mapping's first byte. They are set when a stack first passes through.
    module: OnceLock<Option<(Arc<ModuleUnwindInfo>, ElfAddress)>>,
}

/// An ELF file of which a process has code mapped.
pub struct MappedElfFile<'a> {
    pub name: Cow<'a, str>,
    pub image: &'a ElfImage,
    /// What is added to an address in the file to get the address in the process.
    pub load_bias: Address,
}

impl MappedElfFile<'_> {
    pub fn export(&self, name: &str) -> Option<Address> {
        Some(self.load_bias.offset(self.image.export(name)?.0 as i64))
    }
}

impl AddressSpace {
    pub fn new(pid: Pid, interner: Arc<StackInterner>, parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self {
            pid,
            interner,
            parent,
            kernel_handles: Mutex::default(),
            cache: Mutex::default(),
            perf_map: Mutex::default(),
            finisher: Mutex::default(),
        })
    }

    /// Makes sure that the process has the code which finishes an interrupted call. No thread may be stopped without it.
    pub fn prepare_for_stops(&self, via_tid: Tid) -> Result<(), FinisherError> {
        let mut finisher = self.finisher.lock();
        if finisher.is_none() {
            *finisher = Some(Finisher::install(self.pid, via_tid)?);
        }
        Ok(())
    }

    /// The process may have called `execve` since it was prepared.
    pub fn current_finisher(&self, via_tid: Tid) -> Option<Finisher> {
        let known = self.finisher.lock().filter(|finisher| finisher.is_in_place(via_tid));
        known.or_else(|| Finisher::install(self.pid, via_tid).ok())
    }

    pub fn note_mapped_bytes(&self, mapped_bytes: u64) {
        let mut cache = self.cache.lock();
        cache.is_stale |= std::mem::replace(&mut cache.mapped_bytes, mapped_bytes) != mapped_bytes;
    }

    /// Has the mappings read again if the new mapping overlaps known code. New code elsewhere is found by the first
    /// stack that leads there. Other files in that place are forgotten at once, since the process may exit before its
    /// mappings can be read.
    pub fn note_mapping(&self, range: Range<Address>, file: Option<&Path>) {
        let mut cache = self.cache.lock();
        if cache.regions.modules_in(range.clone()).next().is_some() {
            let remains = |region: &&Arc<MappingWithElfFile>| {
                let MemoryMapping { range: known, path, .. } = &region.mapping;
                known.end <= range.start || range.end <= known.start || file == Some(path)
            };
            cache.regions = ExecutableMappings(cache.regions.0.iter().filter(remains).cloned().collect());
            (cache.is_stale, cache.fresh_until) = (true, None);
        }
    }

    pub fn modules_on_stacks(&self) -> usize {
        self.cache.lock().regions.0.iter().filter(|region| region.module.get().is_some()).count()
    }

    pub fn regions(&self, via_tid: Tid) -> ExecutableMappings {
        let cache = self.cache.lock();
        if cache.is_stale && cache.fresh_until.is_none_or(|until| until < Instant::now()) {
            drop(cache);
            return self.reread_mappings(via_tid);
        }
        cache.regions.clone()
    }

    pub fn reread_mappings(&self, via_tid: Tid) -> ExecutableMappings {
        let began = Instant::now();
        let mappings = procfs::mappings(self.pid, via_tid);
        let (fresh_until, before) = (began + began.elapsed() * READ_TIME_DIVISOR, self.cache.lock().regions.clone());
        // `maps` is empty once the thread has exited.
        if mappings.is_empty() {
            return before;
        }
        let regions = mappings.into_iter().map(|mapping| match before.at(mapping.range.start) {
            Some(region) if region.mapping == mapping => region.clone(),
            _ => {
                let file =
                    mapping.is_code.then(|| open_module_file(&mapping, self.pid, via_tid, &self.interner)).flatten();
                Arc::new(MappingWithElfFile {
                    has_leak_checker: file.as_ref().is_some_and(|(_, image)| has_leak_checker(&mapping, image)),
                    cancels_threads: file.as_ref().is_some_and(|(_, image)| cancels_threads(image)),
                    mapping,
                    file,
                    header_mismatches: AtomicU8::new(0),
                    module: OnceLock::new(),
                })
            }
        });
        let (regions, mut cache) = (ExecutableMappings(regions.collect()), self.cache.lock());
        (cache.regions, cache.is_stale, cache.fresh_until) = (regions.clone(), false, Some(fresh_until));
        regions
    }

    pub fn mapped_at(&self, regions: &ExecutableMappings, address: Address, via_tid: Tid) -> Option<MappedCode> {
        let MappingWithElfFile { mapping, file, module, .. } =
            &**regions.at(address).filter(|region| region.mapping.is_code)?;
        let load_module = || {
            let ((identity, image), length) = (file.clone()?, mapping.range.end.0 - mapping.range.start.0);
            let elf_start = image.address_of_mapping(mapping.offset..mapping.offset.saturating_add(length))?;
            Some((self.interner.module(identity, image), elf_start))
        };
        Some(match module.get_or_init(load_module) {
            Some((code, elf_start)) => MappedCode::File(AddressInModule {
                module: code.clone(),
                address: elf_start.offset((address.0 - mapping.range.start.0) as i64),
            }),
            None => self.generated_function_at(address, via_tid).map_or(MappedCode::Anonymous, MappedCode::Generated),
        })
    }

    fn generated_function_at(&self, address: Address, via_tid: Tid) -> Option<Arc<JitFunction>> {
        let own = self.perf_map.lock().function_at(address, (self.pid, via_tid), &self.interner);
        own.or_else(|| {
            self.parent.as_ref().and_then(|parent| parent.generated_function_at(address, parent.pid.main_thread()))
        })
    }
}

impl MappingWithElfFile {
    /// Whether the process still has this file mapped here. Another library of the same size may have taken its place,
    /// but that library begins with other headers and another build id.
    fn is_current(&self, via_tid: Tid) -> bool {
        let Some(((_, elf_start), (at, head))) =
            self.module.get().and_then(Option::as_ref).and_then(|module| Some((module, module.0.image.head()?)))
        else {
            return true;
        };
        let (address, mut loaded) =
            (self.mapping.range.start.offset(at.0.wrapping_sub(elf_start.0) as i64), vec![0; head.len()]);
        match memory::read(via_tid, address, &mut loaded) {
            Ok(_) => loaded == head,
            Err(error) => error != Errno::EFAULT,
        }
    }
}

impl ExecutableMappings {
    fn at(&self, address: Address) -> Option<&Arc<MappingWithElfFile>> {
        let index = self.0.partition_point(|region| region.mapping.range.end <= address);
        self.0.get(index).filter(|region| region.mapping.range.contains(&address))
    }

    /// Whether these modules are still where they were when the mappings were read.
    pub fn are_current(&self, modules: &[ModuleId], via_tid: Tid) -> bool {
        const MISMATCH_LIMIT: u8 = 3;
        let needs_check = |region: &&Arc<MappingWithElfFile>| {
            matches!(region.module.get(), Some(Some((code, _))) if modules.contains(&code.id))
                && region.header_mismatches.load(Ordering::Relaxed) < MISMATCH_LIMIT
        };
        let replaced = self.0.iter().filter(needs_check).find(|region| !region.is_current(via_tid));
        replaced.inspect(|region| _ = region.header_mismatches.fetch_add(1, Ordering::Relaxed)).is_none()
    }

    /// Returns an item for each mapping that overlaps the range: its module if a stack has passed through it, or
    /// `None`.
    pub fn modules_in(&self, range: Range<Address>) -> impl Iterator<Item = Option<ModuleId>> {
        let from = &self.0[self.0.partition_point(|region| region.mapping.range.end <= range.start)..];
        let overlapping = from.iter().take_while(move |region| region.mapping.range.start < range.end);
        overlapping.map(|region| Some(region.module.get()?.as_ref()?.0.id))
    }

    pub fn has_leak_checker(&self) -> bool {
        self.0.iter().any(|region| region.has_leak_checker)
    }

    pub fn cancels_threads(&self) -> bool {
        self.0.iter().any(|region| region.cancels_threads)
    }

    pub fn is_managed(&self, address: Address) -> bool {
        self.at(address).is_some_and(|region| region.mapping.is_managed())
    }

    /// Returns the address of a variable that a library exports, if a stack has passed through that library.
    pub fn export(&self, library: &str, name: &str) -> Option<Address> {
        let is_library = |region: &&Arc<MappingWithElfFile>| {
            region.mapping.path.file_name().is_some_and(|file| file.to_string_lossy().starts_with(library))
        };
        let region = self.0.iter().find(is_library)?;
        let (code, elf_start) = region.module.get()?.as_ref()?;
        Some(region.mapping.range.start.offset(code.image.export(name)?.0.wrapping_sub(elf_start.0) as i64))
    }

    /// Returns an item for each mapping of a file's code, whether or not a stack has passed through it.
    pub fn files(&self) -> impl Iterator<Item = MappedElfFile<'_>> {
        self.0.iter().filter_map(|region| {
            let (MemoryMapping { range, offset, path, .. }, (_, image)) = (&region.mapping, region.file.as_ref()?);
            let elf_start = image.address_of_mapping(*offset..offset.saturating_add(range.end.0 - range.start.0))?;
            let load_bias = Address(range.start.0.wrapping_sub(elf_start.0));
            Some(MappedElfFile { name: path.file_name()?.to_string_lossy(), image, load_bias })
        })
    }

    pub fn is_same_reading(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn code(&self) -> impl Iterator<Item = &MemoryMapping> {
        self.0.iter().map(|region| &region.mapping).filter(|mapping| mapping.is_code)
    }
}
