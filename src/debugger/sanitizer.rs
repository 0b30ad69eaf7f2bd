//! NVIDIA's compute-sanitizer. It does not trace the program, but loads its own libraries into it.

use super::interface::{Debugger, DebuggerStartMethod};
use crate::recording::{DebuggerKind, ProcessRole};

const NAME: &str = "compute-sanitizer";

/// The option that limits the check to some kernels.
pub const KERNEL_OPTION: &str = "--kernel-name";
/// The options that limit the check to a range of launches.
pub const SOME_LAUNCHES: &str = "--launch-skip N --launch-count M";

#[derive(Debug)]
pub struct ComputeSanitizer;

impl Debugger for ComputeSanitizer {
    fn kind(&self) -> DebuggerKind {
        DebuggerKind::Sanitizer
    }

    fn name(&self) -> &'static str {
        NAME
    }

    fn is_executable(&self, file_name: &str) -> bool {
        file_name == NAME
    }

    fn version_in(&self, banner: &str) -> Option<String> {
        banner.lines().find(|line| line.starts_with("NVIDIA (R) Compute Sanitizer"))?;
        let number = banner.lines().find_map(|line| line.strip_prefix("Version ")?.split(' ').next());
        let release = number.map(|number| number.split('.').take(2).collect::<Vec<_>>().join("."));
        Some(release.map_or(NAME.into(), |release| format!("{NAME} {release}")))
    }

    fn start_method(&self) -> DebuggerStartMethod {
        DebuggerStartMethod::CommandPrefix(split_options)
    }

    fn conda_package(&self) -> Option<&'static str> {
        Some("cuda-sanitizer-api")
    }

    /// The launcher stands between the sanitizer and the program.
    fn helper_role(&self, name: &str, is_injected: bool) -> Option<ProcessRole> {
        (is_injected && name.starts_with("TreeLauncher")).then_some(ProcessRole::Debugger(self.kind()))
    }

    fn is_injection_variable(&self, name: &str) -> bool {
        name.starts_with("NV_SANITIZER_INJECTION_")
    }
}

/// The option that checks only the kernels whose mangled names contain `part`.
pub fn only_kernel(part: &str) -> String {
    format!("{KERNEL_OPTION} kns={part}")
}

/// The option that checks all kernels but those whose mangled names contain `part`.
pub fn without_kernel(part: &str) -> String {
    format!("--kernel-name-exclude kns={part}")
}

/// Each value of `--ex` is one option, with its own value after a space or an equals sign.
fn split_options(options: &[String]) -> Vec<String> {
    options.iter().flat_map(|option| option.trim().splitn(2, ' ')).map(|word| word.trim_start().into()).collect()
}
