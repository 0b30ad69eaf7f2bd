//! The device code that nvcc embeds in a host binary.

/// The ELF section that holds it.
pub const SECTION: &str = ".nv_fatbin";
const MAGIC: u32 = 0xba55_ed50;
/// nvcc sets this flag for `-G`, and for neither `-g` nor `-lineinfo`.
const DEBUG_FLAG: u64 = 0x2;
const FLAGS_OFFSET: usize = 40;
/// Of a library with thousands of kernels, only this many entries are read.
const ENTRY_LIMIT: usize = 2000;

/// Whether any of the device code in the section was built with `-G`.
pub fn has_debug_code(section: &[u8]) -> bool {
    entry_flags(section).any(|flags| flags & DEBUG_FLAG != 0)
}

/// Containers follow one another, and so do the entries in each. Both have their payload's size at offset 8.
fn entry_flags(mut rest: &[u8]) -> impl Iterator<Item = u64> {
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
