//! Finds the separate file that holds a module's debug info. Nothing is ever fetched over the network.

use super::image::{Image, hex};
use object::Object;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

/// By build id, then by `.gnu_debuglink`. A file that belongs to another build is passed over.
pub fn find(module: &Image, path: &Path, directories: &[PathBuf]) -> Option<Image> {
    let by_id = module.build_id.as_deref().and_then(|id| by_build_id(id, directories));
    by_id.or_else(|| by_link(module, path, directories)).or_else(|| unstripped_copy(module, path, directories))
}

/// The file into which `dwz` moved what several debug files share.
pub fn find_supplement(debug: &Image, directories: &[PathBuf]) -> Option<Image> {
    let (name, id) = debug.elf()?.gnu_debugaltlink().ok()??;
    let id = hex(id);
    with_id(Path::new(OsStr::from_bytes(name)), &id).or_else(|| by_build_id(&id, directories))
}

fn roots(directories: &[PathBuf]) -> impl Iterator<Item = &Path> {
    directories.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_DIRECTORY)])
}

fn with_id(path: &Path, id: &str) -> Option<Image> {
    Image::open(path).filter(|image| image.build_id.as_deref() == Some(id))
}

fn by_build_id(id: &str, directories: &[PathBuf]) -> Option<Image> {
    let (head, tail) = id.split_at_checked(2)?;
    roots(directories).find_map(|root| with_id(&root.join(format!(".build-id/{head}/{tail}.debug")), id))
}

fn by_link(module: &Image, path: &Path, directories: &[PathBuf]) -> Option<Image> {
    let (name, checksum) = module.elf()?.gnu_debuglink().ok()??;
    let home = path.parent()?;
    let below_roots =
        roots(directories).flat_map(|root| [root.into(), root.join(home.strip_prefix("/").unwrap_or(home))]);
    [home.into(), home.join(".debug")]
        .into_iter()
        .chain(below_roots)
        .map(|directory: PathBuf| directory.join(OsStr::from_bytes(name)))
        .filter(|candidate| candidate != path)
        .filter_map(|candidate| Image::open(&candidate))
        .find(|debug| match &module.build_id {
            Some(id) => debug.build_id.as_ref() == Some(id),
            None => crc32(debug.bytes()) == checksum,
        })
}

/// `NAME` or `NAME.debug` in a directory that the user gave.
fn unstripped_copy(module: &Image, path: &Path, directories: &[PathBuf]) -> Option<Image> {
    let (id, name) = (module.build_id.as_deref()?, path.file_name()?);
    let mut candidates =
        directories.iter().flat_map(|dir| [dir.join(name).with_added_extension("debug"), dir.join(name)]);
    candidates.find_map(|candidate| with_id(&candidate, id))
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
