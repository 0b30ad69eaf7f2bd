//! Decides whether the names that were read from the driver's kernel handles can be trusted. NVIDIA does not document where a
//! handle has its name, and the sampler tries the same place with every driver.

use crate::cpp_names::identifier;
use crate::cuda::driver::{is_driver_file, version_in_smi};
use crate::cuda::handles::has_checked_handles;
use crate::recording::{Frame, MachineFactKind, MachineFactText, Recording};
use rustc_hash::FxHashSet;

/// They are trusted with a driver that has been checked, and once one of them agrees with a launch stub or with the trace.
pub(super) fn are_handle_names_trusted(recording: &Recording) -> bool {
    let in_files = recording.modules.iter().filter_map(|module| module.file_name().strip_prefix("libcuda.so."));
    let in_smi = match recording.probes.get(&MachineFactKind::NvidiaSmi) {
        Some(MachineFactText::Text(table)) => version_in_smi(table),
        _ => None,
    };
    if in_files.chain(in_smi).any(has_checked_handles) {
        return true;
    }
    let kernels_in = |is_of_driver: bool| {
        let frames = recording.frames.iter().filter(move |frame| is_in_driver(frame, recording) == is_of_driver);
        frames.flat_map(|frame| &frame.naming.functions).filter_map(|function| function.kernel.as_deref())
    };
    let traced = recording.runs.iter().flat_map(|run| &run.gpu_trace).flat_map(|trace| &trace.kernels);
    let certain: FxHashSet<_> =
        kernels_in(false).chain(traced.filter_map(|kernel| kernel.name.as_deref())).map(identifier).collect();
    kernels_in(true).any(|name| certain.contains(identifier(name)))
}

pub(super) fn is_in_driver(frame: &Frame, recording: &Recording) -> bool {
    frame.module.is_some_and(|module| is_driver_file(recording.modules[module.index()].file_name()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::{ElfAddress, FrameFunctionNames, Function, Module, ModuleId};

    fn recording(driver: &str, in_handle: &str, in_stub: &str) -> Recording {
        let mut recording = Recording::default();
        for (index, (path, kernel)) in [(driver, in_handle), ("app", in_stub)].into_iter().enumerate() {
            recording.modules.push(Module { path: path.into(), ..Module::default() });
            let functions = vec![Function { kernel: Some(kernel.into()), ..Function::default() }];
            let naming = FrameFunctionNames { functions, callee: None };
            recording.frames.push(Frame {
                module: Some(ModuleId::from_index(index)),
                address: ElfAddress(0),
                start: None,
                naming,
            });
        }
        recording
    }

    #[test]
    fn an_unknown_drivers_names_count_once_one_agrees_with_a_stub() {
        assert!(are_handle_names_trusted(&recording("libcuda.so.580.178.04", "relax", "flux")));
        assert!(are_handle_names_trusted(&recording("libcuda.so.1", "flux<3>", "flux<3>")));
        assert!(!are_handle_names_trusted(&recording("libcuda.so.620.1", "sm_90", "flux")));
    }
}
