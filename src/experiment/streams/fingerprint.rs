//! Stands for output of any size, so that two outputs can be compared without having both.

use flate2::Crc;
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputFingerprint {
    pub length: u64,
    checksum: u32,
}

impl OutputFingerprint {
    pub fn of(mut output: impl Read) -> io::Result<Self> {
        let mut writer = FingerprintWriter::default();
        io::copy(&mut output, &mut writer)?;
        Ok(writer.fingerprint())
    }
}

#[derive(Default)]
pub struct FingerprintWriter {
    length: u64,
    checksum: Crc,
}

impl FingerprintWriter {
    pub fn add(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        self.checksum.update(bytes);
    }

    pub fn fingerprint(&self) -> OutputFingerprint {
        OutputFingerprint { length: self.length, checksum: self.checksum.sum() }
    }
}

impl Write for FingerprintWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
