//! The device code that nvcc embeds in a host binary.

/// The ELF section that holds it.
pub const SECTION: &str = ".nv_fatbin";
const MAGIC: u32 = 0xba55_ed50;
/// nvcc sets this flag for `-G`, and for neither `-g` nor `-lineinfo`.
const DEBUG_FLAG: u64 = 0x2;
const COMPRESSION_FLAGS: [(u64, FatbinCompression); 2] =
    [(0x2000, FatbinCompression::Lz4), (0x8000, FatbinCompression::Zstd)];
const CUBIN_KIND: u16 = 2;
const STORED_LENGTH_OFFSET: usize = 16;
const FLAGS_OFFSET: usize = 40;
const INFLATED_LENGTH_OFFSET: usize = 56;
/// Of a library with thousands of kernels, only this many entries are read.
const ENTRY_LIMIT: usize = 2000;

#[derive(Clone, Copy)]
pub enum FatbinCompression {
    Lz4,
    Zstd,
}

/// The code for one architecture.
pub struct FatbinEntry<'a> {
    /// It is machine code, and not PTX.
    pub is_cubin: bool,
    flags: u64,
    pub payload: &'a [u8],
    /// The method, and the length of the inflated payload.
    pub compression: Option<(FatbinCompression, usize)>,
}

impl FatbinEntry<'_> {
    pub fn is_debug_code(&self) -> bool {
        self.flags & DEBUG_FLAG != 0
    }
}

/// Whether any of the device code in the section was built with `-G`.
pub fn has_debug_code(section: &[u8]) -> bool {
    entries(section).any(|entry| entry.is_debug_code())
}

/// Whether the section has device code, and all of it is known to be built without `-G`.
pub fn lacks_debug_code(section: &[u8]) -> bool {
    (1..ENTRY_LIMIT).contains(&entries(section).count()) && !has_debug_code(section)
}

/// Containers follow one another, and so do the entries in each. Both have their payload's size at offset 8.
pub fn entries(mut rest: &[u8]) -> impl Iterator<Item = FatbinEntry<'_>> {
    fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
        bytes.get(offset..)?.first_chunk().copied()
    }
    let next = move || {
        while u32::from_le_bytes(field(rest, 0)?) == MAGIC {
            rest = rest.get(usize::from(u16::from_le_bytes(field(rest, 6)?)).max(1)..)?;
        }
        let (header, payload) = (u32::from_le_bytes(field(rest, 4)?), u64::from_le_bytes(field(rest, 8)?));
        let flags = u64::from_le_bytes(field(rest.get(..header as usize)?, FLAGS_OFFSET)?);
        let method = COMPRESSION_FLAGS.into_iter().find(|(flag, _)| flags & flag != 0).map(|(_, method)| method);
        let compression =
            method.zip(field(rest, INFLATED_LENGTH_OFFSET).map(|length| u64::from_le_bytes(length) as usize));
        let stored =
            if method.is_some() { u32::from_le_bytes(field(rest, STORED_LENGTH_OFFSET)?).into() } else { payload };
        let entry = FatbinEntry {
            is_cubin: field(rest, 0) == Some(CUBIN_KIND.to_le_bytes()),
            flags,
            payload: rest[header as usize..].get(..stored as usize).unwrap_or_default(),
            compression,
        };
        rest = rest.get(payload.checked_add(header.into())? as usize..).unwrap_or_default();
        Some(entry)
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
        assert_eq!(entries(&section).map(|entry| entry.flags).collect::<Vec<_>>(), [0x11, 0x8011, 0x8013]);
        assert_eq!(entries(&section[..50]).count() + entries(&[0; 200]).count(), 0);
    }
}
