//! Recognises CPython among a process's files. It needs only exported symbols, which stripping leaves.

use super::debug_offsets::{DEBUG_OFFSETS_BYTES, published_layout};
use super::layout::{CPythonStructLayout, layout_of};
use crate::arch::Address;
use crate::sample::stacks::code::MappedElfFile;
use crate::symbols::ElfImage;

/// A function that each version was the first to export, for the versions that have no `Py_Version`.
const FIRST_EXPORTS: [(&str, u8, u8); 6] = [
    ("PyIter_Send", 3, 10),
    ("PyCMethod_New", 3, 9),
    ("PyConfig_Read", 3, 8),
    ("PyContext_New", 3, 7),
    ("PyOS_FSPath", 3, 6),
    ("PyCapsule_New", 2, 7),
];

pub struct PythonInterpreter {
    pub version: String,
    /// `None` if dbgprof cannot read this version's frames.
    pub internals: Option<PythonRuntimeAddresses>,
}

pub struct PythonRuntimeAddresses {
    pub layout: CPythonStructLayout,
    /// The address of `_PyRuntime`.
    pub runtime: Address,
    /// The address of `PyCode_Type`.
    pub code_type: Address,
    /// The address of `_PyEval_EvalFrameDefault`.
    pub eval_function: Address,
}

impl PythonInterpreter {
    /// `files` are the executable and then any libpython. That is the order in which the dynamic loader looks for a
    /// symbol, and an executable may hold its own copy of a library's variable.
    pub fn find(files: &[MappedElfFile]) -> Option<Self> {
        let home = files.iter().find(|file| file.image.export("PyEval_EvalFrameEx").is_some())?;
        let (version, layout) = version_of(home.image);
        let variable = |name| files.iter().find_map(|file| file.export(name));
        let internals = layout.and_then(|layout| {
            Some(PythonRuntimeAddresses {
                layout,
                runtime: variable("_PyRuntime")?,
                code_type: variable("PyCode_Type")?,
                eval_function: home.export("_PyEval_EvalFrameDefault")?,
            })
        });
        Some(Self { version, internals })
    }
}

fn version_of(image: &ElfImage) -> (String, Option<CPythonStructLayout>) {
    let exports = |name| image.export(name).is_some();
    if let Some(&number) = image.export("Py_Version").and_then(|at| image.loaded(at, 4).first_chunk()) {
        let (version, listed) = numbered_version(u32::from_le_bytes(number), exports("_Py_DecRefShared"));
        let published =
            image.export("_PyRuntime").and_then(|at| published_layout(image.loaded(at, DEBUG_OFFSETS_BYTES)));
        return (version, published.or(listed));
    }
    let is_python_2 = exports("PyString_FromString");
    match FIRST_EXPORTS.into_iter().find(|&(name, major, _)| exports(name) && is_python_2 == (major == 2)) {
        Some((_, major, minor)) => (format!("{major}.{minor}"), layout_of(major, minor)),
        None => (if is_python_2 { "2" } else { "3" }.into(), None),
    }
}

/// `number` is `PY_VERSION_HEX`. Alphas and betas have other layouts than the release.
fn numbered_version(number: u32, is_free_threaded: bool) -> (String, Option<CPythonStructLayout>) {
    let [major, minor, micro, release] = number.to_be_bytes();
    let (suffix, is_stable) = match (release >> 4, release & 15) {
        (0xa, serial) => (format!("a{serial}"), false),
        (0xb, serial) => (format!("b{serial}"), false),
        (0xc, serial) => (format!("rc{serial}"), true),
        _ => (String::new(), true),
    };
    let version = format!("{major}.{minor}.{micro}{suffix}{}", if is_free_threaded { "t" } else { "" });
    (version, layout_of(major, minor).filter(|_| is_stable))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_releases_before_3_13_have_a_listed_layout() {
        for (number, is_free_threaded, version, is_known) in [
            (0x030b_02f0, false, "3.11.2", true),
            (0x030c_00c1, false, "3.12.0rc1", true),
            (0x030c_00b2, false, "3.12.0b2", false),
            (0x030d_01f0, true, "3.13.1t", false),
            (0x0363_00f0, false, "3.99.0", false),
        ] {
            let (name, layout) = numbered_version(number, is_free_threaded);
            assert_eq!((&*name, layout.is_some()), (version, is_known));
        }
    }
}
