//! The device code that nvcc embeds in a host binary.

use super::image::ElfImage;

const MAGIC: u32 = 0xba55_ed50;
/// Set by `-G`, and by neither `-g` nor `-lineinfo`.
const DEBUG_FLAG: u64 = 0x2;
const FLAGS_OFFSET: usize = 40;
/// A library with thousands of kernels is judged by its first.
const ENTRY_LIMIT: usize = 2000;

/// Whether any of the module's device code was built with `-G`.
pub fn has_device_debug_code(image: &ElfImage) -> bool {
    image
        .section(".nv_fatbin")
        .is_some_and(|section| entry_flags(section.data.bytes()).any(|flags| flags & DEBUG_FLAG != 0))
}

/// Containers follow one another, and so do the entries in each. Both have their payload's size at offset 8.
pub(super) fn entry_flags(mut rest: &[u8]) -> impl Iterator<Item = u64> {
    fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
        bytes.get(offset..)?.first_chunk().copied()
    }
    let next = move || {
        while u32::from_le_bytes(field(rest, 0)?) == MAGIC {
            rest = rest.get(usize::from(u16::from_le_bytes(field(rest, 6)?)).max(1)..)?;
        }
        let (header, payload) = (u32::from_le_bytes(field(rest, 4)?), u64::from_le_bytes(field(rest, 8)?));
        let flags = u64::from_le_bytes(field(rest.get(..header as usize)?, FLAGS_OFFSET)?);
        rest = rest.get(payload.checked_add(header.into())? as usize..).unwrap_or_default();
        Some(flags)
    };
    std::iter::from_fn(next).take(ENTRY_LIMIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn container(flags: &[u64]) -> Vec<u8> {
        let entry = |flags: &u64| {
            [[2 | 64 << 32, 8, 0, 0, 0, *flags, 0, 0].map(u64::to_le_bytes).concat(), vec![0xff; 8]].concat()
        };
        let head = [u64::from(MAGIC) | 1 << 32 | 16 << 48, 72 * flags.len() as u64].map(u64::to_le_bytes).concat();
        head.into_iter().chain(flags.iter().flat_map(entry)).collect()
    }

    #[test]
    fn walks_all_entries_of_all_containers() {
        let section = [container(&[0x11, 0x8011]), container(&[]), container(&[0x8013])].concat();
        assert_eq!(entry_flags(&section).collect::<Vec<_>>(), [0x11, 0x8011, 0x8013]);
        assert_eq!(entry_flags(&section[..50]).count() + entry_flags(&[0; 200]).count(), 0);
    }
}
