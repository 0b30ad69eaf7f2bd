//! NVIDIA's cuda-gdb, which is gdb with support for kernels. What holds for gdb holds for it too.

use super::gdb::{self, Gdb, is_version_number};
use super::interface::{
    Debugger, DebuggerActivity, DebuggerQueryCommand, DebuggerStartMethod, InternalBreakpointPurpose, any_starts_with,
};
use crate::recording::{DebuggerKind, DebuggerQuery, FunctionAndLine, ProcessRole, SignalNumber, SourceLocation};

/// With both commands, the program is not stopped for a CUDA call that fails.
pub const IGNORE_API_ERRORS: [&str; 2] = ["set cuda api_failures hide", "set cuda driver_logs off"];
/// The start of a line in the output of `show cuda` that is not a setting.
pub const COPYRIGHT_LINE: &str = "cuda copyright";

pub(super) const QUESTIONS: [DebuggerQueryCommand; 6] = {
    let [libraries, debuginfod, index_cache, breakpoints] = gdb::QUESTIONS;
    let statistics = (DebuggerQuery::Statistics, "maint print cuda_stats");
    [(DebuggerQuery::Settings, "show cuda"), libraries, debuginfod, index_cache, breakpoints, statistics]
};

/// The functions of cuda-gdb that read a module which has reached the GPU.
const MODULE_FUNCTIONS: [&str; 4] =
    ["cuda_module::", "cuda_elf_image", "cuda_state::create_module", "cuda_state::destroy_module"];

/// The functions of cuda-gdb that advance warps by single steps, and that prepare an `autostep`.
const STEPPING_FUNCTIONS: [&str; 3] =
    ["cuda_sstep_execute", "cuda_debugapi::single_step_warp", "cuda_initialize_autostep"];

#[derive(Debug)]
pub struct CudaGdb;

impl Debugger for CudaGdb {
    fn kind(&self) -> DebuggerKind {
        DebuggerKind::CudaGdb
    }

    fn name(&self) -> &'static str {
        "cuda-gdb"
    }

    /// `cuda-gdb` itself is a script, which ends by executing a file such as `cuda-gdb-python3.12-tui`.
    fn is_executable(&self, file_name: &str) -> bool {
        Gdb.is_executable(file_name) && file_name.contains("cuda-gdb")
    }

    fn version_in(&self, banner: &str) -> Option<String> {
        let is_title =
            |line: &str| line.starts_with("NVIDIA (R)") && (line.contains("cuda-gdb") || line.contains("Debugger"));
        // Older releases give the number a line of its own.
        let lines = banner.lines().skip(banner.lines().position(is_title)?).take(2);
        let number = lines.flat_map(str::split_whitespace).find(|word| is_version_number(word));
        Some(number.map_or("cuda-gdb".into(), |number| format!("cuda-gdb {number}")))
    }

    fn start_method(&self) -> DebuggerStartMethod {
        DebuggerStartMethod::GdbBatch(&QUESTIONS)
    }

    fn conda_package(&self) -> Option<&'static str> {
        Some("cuda-gdb")
    }

    fn init_file(&self) -> Option<&'static str> {
        Some("~/.cuda-gdbinit")
    }

    fn debugs_kernels(&self) -> bool {
        true
    }

    /// The driver starts this agent as a child of the debugged program.
    fn helper_role(&self, name: &str, _is_injected: bool) -> Option<ProcessRole> {
        (name.contains("NvDebugAgent") || name.contains("cudbgprocess")).then_some(ProcessRole::Helper)
    }

    /// The backend sends SIGURG to get cuda-gdb's attention.
    fn is_own_signal(&self, signal: SignalNumber) -> bool {
        signal == SignalNumber::URGENT
    }

    fn internal_breakpoint_in(&self, function: &str) -> Option<InternalBreakpointPurpose> {
        (function == "cudbgReportDriverApiError").then_some(InternalBreakpointPurpose::ApiError)
    }

    /// NVIDIA ships cuda-gdb with its symbols.
    fn activity_in(&self, functions: &[&str], _modules: &[&str]) -> DebuggerActivity {
        DebuggerActivity::shown([
            (DebuggerActivity::LOADS_MODULE, any_starts_with(functions, &MODULE_FUNCTIONS)),
            (
                DebuggerActivity::STEPS_OVER_BREAKPOINT,
                any_starts_with(functions, &["start_step_over"]) && any_starts_with(functions, &["cuda_"]),
            ),
            (DebuggerActivity::STEPS_GPU, any_starts_with(functions, &STEPPING_FUNCTIONS)),
            (DebuggerActivity::READS_MEMORY, any_starts_with(functions, &["cuda_read_memory"])),
        ])
    }
}

/// Whether the line warns of a call that has failed, or passes on an error from the driver's log.
pub(super) fn announces_cuda_error(line: &str) -> bool {
    ["Cuda API error detected: ", "Cuda Driver error detected: "].iter().any(|words| line.contains(words))
}

pub(super) fn failed_call_in(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("Cuda API error detected: ")?;
    Some(rest.split_once(" returned ")?.0)
}

/// cuda-gdb's name for the device exception that a line of its output announces.
pub(super) fn device_exception_in(line: &str) -> Option<&str> {
    let (_, name) = line.split_once("received signal CUDA_EXCEPTION_")?;
    Some(name.split_once(", ").map_or(name, |(_, words)| words).trim_end_matches('.'))
}

pub(super) fn source_in(text: &str) -> Option<SourceLocation> {
    let (file, line) = text.rsplit_once(':')?;
    Some(SourceLocation { file: file.into(), line: line.parse().ok()? })
}

/// The function and the line in a frame as the debugger prints it at a stop or in a backtrace.
pub(super) fn frame_in(line: &str) -> Option<FunctionAndLine> {
    let line =
        line.strip_prefix('#').map_or(line, |numbered| numbered.trim_start_matches(char::is_numeric).trim_start());
    let frame =
        line.split_once(" in ").filter(|(address, _)| address.starts_with("0x")).map_or(line, |(_, frame)| frame);
    let (function, rest) = frame.split_once("<<<").or_else(|| frame.split_once(" ("))?;
    let source = rest.rsplit_once(") at ").and_then(|(_, place)| source_in(place));
    let function = Some(crate::cpp_names::without_parameters(function).into());
    (source.is_some() || frame.contains("<<<")).then_some(FunctionAndLine { function, source })
}
