//! Reads the version of nvcc from the device code that it has built. A file that has only PTX does not show it.

use crate::cuda::fatbin::{self, FatbinCompression, FatbinEntry};
use crate::recording::NvccVersion;
use regex::bytes::Regex;
use std::borrow::Cow;
use std::io::Read;
use std::sync::LazyLock;

/// A larger cubin is passed over, and so are those after the first few.
const CUBIN_BYTES_LIMIT: usize = 64 << 20;
const CUBIN_LIMIT: usize = 4;

pub(super) fn nvcc_version_in(section: &[u8]) -> Option<NvccVersion> {
    let cubins = fatbin::entries(section).filter(|entry| entry.is_cubin).take(CUBIN_LIMIT);
    cubins.filter_map(|entry| inflated(&entry, CUBIN_BYTES_LIMIT)).find_map(|cubin| version_of(&cubin))
}

pub(super) fn inflated<'a>(entry: &FatbinEntry<'a>, limit: usize) -> Option<Cow<'a, [u8]>> {
    let Some((method, length)) = entry.compression else { return Some(entry.payload.into()) };
    let mut cubin = vec![0; Some(length).filter(|&length| length <= limit)?];
    match method {
        FatbinCompression::Lz4 => drop(lz4_flex::block::decompress_into(entry.payload, &mut cubin).ok()?),
        FatbinCompression::Zstd => {
            ruzstd::decoding::StreamingDecoder::new(entry.payload).ok()?.read_exact(&mut cubin).ok()?
        }
    }
    Some(cubin.into())
}

/// A recent cubin has a note with nvcc's banner. An older one has the release in its ELF version, as 124 for 12.4.
fn version_of(cubin: &[u8]) -> Option<NvccVersion> {
    static BANNER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"Cuda compilation tools, release [0-9.]+, V([0-9]+)\.([0-9]+)\.([0-9]+)").expect("a fixed pattern")
    });
    const ELF_VERSION_OFFSET: usize = 20;
    if let Some(found) = BANNER.captures(cubin) {
        let [major, minor, build] = found.extract().1.map(|digits| str::from_utf8(digits).ok()?.parse().ok());
        return Some(NvccVersion { major: major?, minor: minor?, build });
    }
    let release = u32::from_le_bytes(*cubin.get(ELF_VERSION_OFFSET..)?.first_chunk()?);
    (90..130).contains(&release).then_some(NvccVersion { major: release / 10, minor: release % 10, build: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A fatbin with one cubin.
    fn version(payload: &[u8], flags: u64, inflated_length: usize) -> Option<String> {
        let (stored, padded) = (payload.len() as u64, payload.len().next_multiple_of(8) as u64);
        let container = [0xba55_ed50 | 1 << 32 | 16 << 48, 64 + padded];
        let entry = [2 | 64 << 32, padded, stored, 0, 0, flags, 0, inflated_length as u64];
        let mut section: Vec<_> =
            container.into_iter().chain(entry).flat_map(u64::to_le_bytes).chain(payload.iter().copied()).collect();
        section.resize(80 + padded as usize, 0);
        nvcc_version_in(&section).map(|version| version.to_string())
    }

    #[test]
    fn the_version_is_read_from_plain_and_compressed_cubins_of_both_kinds() {
        let (new, old) = (
            [&[0; 64][..], b"Cuda compilation tools, release 13.0, V13.0.88\0"].concat(),
            [[0; 20], [124, 0, 0, 0].repeat(5).try_into().unwrap()].concat(),
        );
        let zstd = ruzstd::encoding::compress_to_vec(&new[..], ruzstd::encoding::CompressionLevel::Fastest);
        assert_eq!(version(&new, 0x11, 0).unwrap(), "13.0.88");
        assert_eq!(version(&zstd, 0x8013, new.len()).unwrap(), "13.0.88");
        assert_eq!(version(&lz4_flex::block::compress(&old), 0x2013, old.len()).unwrap(), "12.4");
        assert_eq!([version(&zstd, 0x8013, usize::MAX), version(&[0; 64], 0x11, 0)], [None, None]);
    }
}
