//! Reads a kernel's symbol from its handle.

use crate::arch::Address;
use crate::arch::registers::WORD;
use crate::cuda::handles::{HANDLE_TAGS, LONGEST_SYMBOL, SYMBOL_IN_HANDLE, is_symbol};
use std::ffi::CStr;

/// Most symbols fit in the first length.
const READ_LENGTHS: [usize; 2] = [512, LONGEST_SYMBOL];

/// Returns `None` if the memory does not look like a handle, as when a program passes an invalid one. `read` fills the
/// buffer up to the first unmapped page, and returns the number of bytes read.
pub fn read_kernel_symbol(handle: Address, read: impl Fn(Address, &mut [u8]) -> Option<usize>) -> Option<String> {
    let bytes_at = |address, length| {
        let mut bytes = vec![0; length];
        let length = read(address, &mut bytes)?;
        bytes.truncate(length);
        Some(bytes)
    };
    let fields = bytes_at(handle, SYMBOL_IN_HANDLE + WORD as usize)?;
    if !HANDLE_TAGS.contains(&u32::from_ne_bytes(*fields.first_chunk()?)) {
        return None;
    }
    let address = Address(u64::from_ne_bytes(*fields.get(SYMBOL_IN_HANDLE..)?.first_chunk()?));
    let symbol = READ_LENGTHS.into_iter().find_map(|length| {
        Some(CStr::from_bytes_until_nul(&bytes_at(address, length)?).ok()?.to_string_lossy().into_owned())
    })?;
    is_symbol(&symbol).then_some(symbol)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads from a memory that has a handle at address 0, and ends with the symbol's bytes.
    fn symbol_of(tag: u64, symbol: &[u8]) -> Option<String> {
        let memory = [&tag.to_ne_bytes(), &16u64.to_ne_bytes(), symbol].concat();
        read_kernel_symbol(Address(0), |at, buffer| std::io::Read::read(&mut memory.get(at.0 as usize..)?, buffer).ok())
    }

    #[test]
    fn reads_short_and_long_symbols_of_both_kinds_of_handle() {
        assert_eq!(symbol_of(1, b"relax\0rest").as_deref(), Some("relax"));
        let long = "x".repeat(5000);
        assert_eq!(symbol_of(2, format!("{long}\0").as_bytes()), Some(long));
    }

    #[test]
    fn other_memory_gives_no_symbol() {
        assert_eq!(symbol_of(3, b"relax\0"), None);
        for bytes in [&b"unterminated"[..], b"\0", b"two words\0", b"\xf0\x7f\0", b""] {
            assert_eq!(symbol_of(1, bytes), None);
        }
    }
}
