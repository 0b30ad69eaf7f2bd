//! Fills in code that the assembler has made when dbgprof was built.

/// A template has `.quad -1` for each value. No instruction has these bits.
const PLACEHOLDER: [u8; 8] = [0xff; 8];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodingError {
    #[error("an instruction refers to an address that is out of reach from its copy")]
    OutOfReach,
    #[error("an instruction cannot be moved")]
    Unmovable,
    #[error("dbgprof cannot hold a launch on Arm")]
    Launch,
}

/// Puts the values in the place of the first run of placeholders.
pub(super) fn filled(template: &[u8], values: &[u64]) -> Vec<u8> {
    let is_first = |&offset: &usize| template[offset..].starts_with(&PLACEHOLDER.repeat(values.len()));
    let first = (0..template.len()).step_by(4).find(is_first).expect("the template has a placeholder for each value");
    let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    [&template[..first], &bytes, &template[first + bytes.len()..]].concat()
}
