//! Reads what cuda-gdb prints about the GPU while it attaches, and in a backtrace after that.

use super::cuda_gdb::{device_exception_in, frame_in, source_in};
use crate::cpp_names::{demangle, without_parameters};
use crate::recording::{AttachOutcome, DebuggersGpuAnswer, FunctionAndLine};

/// The log may end anywhere, since the debugger can crash.
pub fn gpu_answer_in(log: &str, outcome: AttachOutcome) -> DebuggersGpuAnswer {
    let exception = log.lines().find_map(|line| line.strip_prefix("CUDA Exception: ").or(device_exception_in(line)));
    // The kernel has often run on for some lines after an exception, so its backtrace is the second choice.
    let frames = log.lines().find_map(frames_of_exception).unwrap_or_else(|| frames_on_gpu(log));
    DebuggersGpuAnswer {
        outcome,
        exception: exception.map(String::from),
        kernel: frames_on_gpu(log).last().or(frames.last()).and_then(|frame| frame.function.clone()),
        frames,
        grid: log.lines().find_map(grid_in),
    }
}

fn grid_in(line: &str) -> Option<u64> {
    let (_, rest) = line.strip_prefix("[Switching focus to CUDA kernel ")?.split_once(", grid ")?;
    rest.split(',').next()?.parse().ok()
}

/// Empty if the backtrace is a host thread's.
fn frames_on_gpu(log: &str) -> Vec<FunctionAndLine> {
    let lines: Vec<_> = log.lines().filter(|line| line.starts_with('#')).collect();
    let end = lines.iter().position(|line| line.contains("<<<")).map_or(0, |kernel| kernel + 1);
    let frame = |line: &&str| {
        frame_in(line).map(|frame| FunctionAndLine { function: frame.function.as_deref().map(plain), ..frame })
    };
    lines[..end].iter().filter_map(frame).collect()
}

/// The line is like `… at PC 0x7f00  scatter(float*)  (bugs.cu:5 in store inlined from bugs.cu:7)`. The innermost frame is first.
pub(super) fn frames_of_exception(line: &str) -> Option<Vec<FunctionAndLine>> {
    let (_, rest) = line.strip_prefix("The exception was triggered at PC ")?.split_once(' ')?;
    let (function, chain) = match rest.strip_prefix('(') {
        Some(chain) => ("", chain),
        None => rest.trim_start().split_once("  (").unwrap_or((rest, "")),
    };
    let frame = |link: &str| {
        let (place, name) = link.split_once(" in ").unwrap_or((link, function));
        FunctionAndLine { function: Some(plain(name)).filter(|name| !name.is_empty()), source: source_in(place) }
    };
    Some(chain.strip_suffix(')').unwrap_or(chain).split(" inlined from ").map(frame).collect())
}

/// Takes a symbol, or a name with its parameters and its return type.
fn plain(name: &str) -> String {
    let name = demangle(name.trim()).unwrap_or_else(|| without_parameters(name.trim()).into());
    name.strip_prefix("void ").unwrap_or(&name).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(answer: &DebuggersGpuAnswer) -> Vec<String> {
        let place = |frame: &FunctionAndLine| {
            format!("{} {}", frame.function.as_ref().unwrap(), frame.source.as_ref().unwrap())
        };
        answer.frames.iter().map(place).collect()
    }

    /// The texts are those of cuda-gdb 13.0.
    #[test]
    fn keeps_the_inline_chain_that_comes_before_an_abort() {
        let log = "CUDA Exception: Warp Illegal Address\n\
            The exception was triggered at PC 0x7fdfc37a0ae0  scatter(float*, int const*, int)  (bugs.cu:5 in _Z5storePflf inlined from bugs.cu:7)\n\
            terminate called after throwing an instance of 'std::out_of_range'\n";
        let answer = gpu_answer_in(log, AttachOutcome::Ended);
        assert_eq!(places(&answer), ["store bugs.cu:5", "scatter bugs.cu:7"]);
        assert_eq!(
            [answer.kernel, answer.exception],
            ["scatter", "Warp Illegal Address"].map(|text| Some(text.into()))
        );
        let triton = gpu_answer_in(
            "The exception was triggered at PC 0x7f88f37a45a0  scatter_kernel  (fault.py:6)",
            AttachOutcome::Ended,
        );
        assert_eq!(places(&triton), ["scatter_kernel fault.py:6"]);
    }

    #[test]
    fn a_running_kernel_has_a_grid_and_a_host_thread_is_no_kernel() {
        let log = "[Switching focus to CUDA kernel 0, grid 30395, block (0,0,0), thread (0,0,0), device 0, sm 124, warp 2, lane 0]\n\
            #0  0x00007fdcaf7a0aa0 in wait_for<<<(1,1,1),(32,1,1)>>> () at /src/bugs.cu:11\n";
        let answer = gpu_answer_in(log, AttachOutcome::Attached);
        assert_eq!((places(&answer), answer.grid), (vec!["wait_for bugs.cu:11".into()], Some(30395)));
        assert_eq!(gpu_answer_in("#0  main () at a.c:3\n", AttachOutcome::Attached), DebuggersGpuAnswer::default());
    }
}
