//! Finds the separate file that holds a module's debug info. Nothing is ever fetched over the network.

use super::image::{ElfImage, hex};
use object::Object;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

/// A debug file and the path at which it was found.
pub type LocatedDebugFile = (ElfImage, PathBuf);

/// Looks by build id, then by `.gnu_debuglink`, then by the module's file name. A file that belongs to another build is
/// skipped.
pub fn find(module: &ElfImage, path: &Path, directories: &[PathBuf]) -> Option<LocatedDebugFile> {
    let by_id = module.build_id.as_deref().and_then(|id| by_build_id(id, directories));
    by_id.or_else(|| by_debug_link(module, path, directories)).or_else(|| unstripped_copy(module, path, directories))
}

/// Finds the file into which `dwz` moved the parts that several debug files share. Its name may be relative to the
/// debug file.
pub fn find_supplement(debug: &ElfImage, path: &Path, directories: &[PathBuf]) -> Option<ElfImage> {
    let (name, id) = debug.elf()?.gnu_debugaltlink().ok()??;
    let (id, real_path) = (hex(id), path.canonicalize().unwrap_or(path.into()));
    let by_name = open_with_build_id(real_path.parent()?.join(OsStr::from_bytes(name)), &id);
    by_name.or_else(|| by_build_id(&id, directories)).map(|(image, _)| image)
}

/// Unpacks MiniDebugInfo, a section that holds the symbols removed by stripping, compressed with xz.
pub fn mini_debug_info(module: &ElfImage) -> Option<ElfImage> {
    const LIMIT: u64 = 512 << 20;
    let (section, mut bytes) = (module.section(".gnu_debugdata")?, Vec::new());
    lzma_rust2::XzReader::new(section.data.bytes(), false).take(LIMIT).read_to_end(&mut bytes).ok()?;
    ElfImage::parse(bytes.into())
}

fn debug_roots(directories: &[PathBuf]) -> impl Iterator<Item = &Path> {
    directories.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_DIRECTORY)])
}

/// Returns the directories in which gdb keeps the debug files that it has downloaded.
fn debuginfod_caches() -> impl Iterator<Item = PathBuf> {
    let below = |variable, rest| Some(Path::new(&std::env::var_os(variable)?).join(rest));
    let locations = [
        ("DEBUGINFOD_CACHE_PATH", ""),
        ("XDG_CACHE_HOME", "debuginfod_client"),
        ("HOME", ".cache/debuginfod_client"),
        ("HOME", ".debuginfod_client_cache"),
    ];
    locations.into_iter().filter_map(move |(variable, rest)| below(variable, rest))
}

fn open_with_build_id(path: PathBuf, id: &str) -> Option<LocatedDebugFile> {
    ElfImage::open(&path).filter(|image| image.build_id.as_deref() == Some(id)).map(|image| (image, path))
}

fn by_build_id(id: &str, directories: &[PathBuf]) -> Option<LocatedDebugFile> {
    let (head, tail) = id.split_at_checked(2)?;
    let installed = debug_roots(directories).map(|root| root.join(format!(".build-id/{head}/{tail}.debug")));
    installed
        .chain(debuginfod_caches().map(|cache| cache.join(id).join("debuginfo")))
        .find_map(|path| open_with_build_id(path, id))
}

fn by_debug_link(module: &ElfImage, path: &Path, directories: &[PathBuf]) -> Option<LocatedDebugFile> {
    let (name, checksum) = module.elf()?.gnu_debuglink().ok()??;
    let module_directory = path.parent()?;
    let below_roots = debug_roots(directories)
        .flat_map(|root| [root.into(), root.join(module_directory.strip_prefix("/").unwrap_or(module_directory))]);
    [module_directory.into(), module_directory.join(".debug")]
        .into_iter()
        .chain(below_roots)
        .map(|directory: PathBuf| directory.join(OsStr::from_bytes(name)))
        .filter(|candidate| candidate != path)
        .filter_map(|candidate| Some((ElfImage::open(&candidate)?, candidate)))
        .find(|(debug, _)| match &module.build_id {
            Some(id) => debug.build_id.as_ref() == Some(id),
            None => crc32(debug.bytes()) == checksum,
        })
}

/// Looks for `NAME.debug` or `NAME` in the directories that the user gave.
fn unstripped_copy(module: &ElfImage, path: &Path, directories: &[PathBuf]) -> Option<LocatedDebugFile> {
    let (id, name) = (module.build_id.as_deref()?, path.file_name()?);
    let mut candidates =
        directories.iter().flat_map(|dir| [dir.join(name).with_added_extension("debug"), dir.join(name)]);
    candidates.find_map(|candidate| open_with_build_id(candidate, id))
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
