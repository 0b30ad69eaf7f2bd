//! `device-debug-build`: kernels built with `-G` are slow on the GPU, where the host cannot see it.

use crate::analysis::diagnose::{Note, words};
use crate::recording::Recording;

pub fn note(recording: &Recording) -> Option<Note> {
    let mut names: Vec<_> = recording
        .modules
        .iter()
        .filter(|module| module.has_device_debug_code)
        .map(|module| module.file_name())
        .collect();
    names.dedup();
    let summary = format!(
        "{} was built with -G, which slows kernels with or without a debugger; -lineinfo does not.",
        words::list(&names)
    );
    (!names.is_empty()).then_some(Note { id: "device-debug-build", summary })
}
