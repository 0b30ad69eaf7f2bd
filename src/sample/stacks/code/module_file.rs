//! Opens the file behind an executable mapping. The file is opened as soon as the mapping is seen, since a rebuild may
//! remove it long before a stack first passes through it.

use super::interner::{FileIdentity, StackInterner};
use crate::linux::mapped_file::SharedBytes;
use crate::linux::procfs::{self, MemoryMapping};
use crate::linux::{Address, Pid, Tid, memory};
use crate::symbols::ElfImage;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub fn open_module_file(
    mapping: &MemoryMapping,
    pid: Pid,
    via_tid: Tid,
    interner: &StackInterner,
) -> Option<(FileIdentity, Arc<ElfImage>)> {
    let path = path_to(mapping, pid, via_tid);
    let modified = path.as_ref().and_then(|path| path.metadata().ok()?.modified().ok());
    let identity = FileIdentity { path: mapping.path.clone(), inode: mapping.inode, modified };
    let image = interner.image(&identity, || {
        if mapping.path == Path::new("[vdso]") {
            let mut bytes = vec![0; (mapping.range.end.0 - mapping.range.start.0) as usize];
            memory::read(via_tid, mapping.range.start, &mut bytes).ok()?;
            return ElfImage::parse(SharedBytes::from(bytes));
        }
        ElfImage::open(&path?)
    })?;
    Some((identity, image))
}

/// Whether the module is, or has built in, the runtime of LeakSanitizer or AddressSanitizer.
pub fn has_leak_checker(mapping: &MemoryMapping, image: &ElfImage) -> bool {
    const LIBRARIES: [&str; 3] = ["libasan.", "liblsan.", "libclang_rt.asan"];
    let name = mapping.path.file_name().unwrap_or_default().to_string_lossy();
    // The runtime starts itself from this section, which few other programs have.
    let may_have_it_built_in = image.is_program && image.has_section(".preinit_array");
    LIBRARIES.iter().any(|library| name.starts_with(library))
        || (may_have_it_built_in && image.symbol("__lsan_do_leak_check").is_some())
}

/// Whether the module has both destructors and a call of `pthread_cancel`.
pub fn cancels_threads(image: &ElfImage) -> bool {
    image.has_section(".gcc_except_table") && image.needs("pthread_cancel")
}

pub fn own_libc() -> Option<PathBuf> {
    let own = Pid::own();
    procfs::mappings(own, own.main_thread()).into_iter().find(MemoryMapping::is_libc).map(|mapping| mapping.path)
}

/// Returns a path to exactly the file that is mapped, which may have been replaced or be in another mount namespace.
fn path_to(mapping: &MemoryMapping, pid: Pid, via_tid: Tid) -> Option<PathBuf> {
    let Address(start) = mapping.range.start;
    let relative = mapping.path.strip_prefix("/").ok()?;
    let by_name = Path::new(&format!("/proc/{via_tid}/root")).join(relative);
    let executable = PathBuf::from(format!("/proc/{via_tid}/exe"));
    let privileged = PathBuf::from(format!("/proc/{pid}/map_files/{start:x}-{:x}", mapping.range.end.0));
    let is_mapped = |path: &&PathBuf| path.metadata().is_ok_and(|file| file.ino() == mapping.inode);
    let found = [&by_name, &executable, &mapping.path, &privileged].into_iter().find(is_mapped).cloned();
    // Stacked file systems can give one file two inode numbers.
    found.or((!mapping.is_deleted).then_some(by_name))
}
