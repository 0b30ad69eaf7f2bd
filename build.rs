//! Decides whether this build can make recordings. If so, it compiles the code that dbgprof puts into programs, the
//! library that traces the GPU, the demo's workload and the demo's stand-in driver. None of them needs a CUDA toolkit.

use std::path::PathBuf;
use std::process::Command;

/// "dbgprof stand-in" in hexadecimal. Reports know the stand-in by it, and say that it is one.
const STAND_IN_BUILD_ID: &str = "64626770726f66207374616e642d696e";
const WHOLE_CALLS: &str = "src/linux/whole_calls";
const AGENT: &str = "src/reach/agent/c";
const AGENT_SOURCES: &str = "requests events counts conditions crashes quit_key signal_actions signal_stacks streams";
/// The agent has these only where it hooks the driver.
const DRIVER_SOURCES: &str = "kernels graphs launches probes";

fn main() {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let target = ["CARGO_CFG_TARGET_OS", "CARGO_CFG_TARGET_ARCH", "CARGO_CFG_TARGET_POINTER_WIDTH"].map(variable);
    let processor = format!("src/arch/{}/in_process", target[1]);
    for folder in ["testprogs/standin", "src/gpu/tracer", "src/arch/any_processor.h", WHOLE_CALLS, AGENT] {
        println!("cargo::rerun-if-changed={folder}");
    }
    println!("cargo::rustc-env=DBGPROF_STAND_IN_BUILD_ID={STAND_IN_BUILD_ID}");
    println!("cargo::rustc-check-cfg=cfg(capture)");
    let is_arm = target == ["linux", "aarch64", "64"] && variable("CARGO_CFG_TARGET_ENDIAN") == "little";
    if !(is_arm || target == ["linux", "x86_64", "64"]) || variable("CARGO_FEATURE_CAPTURE").is_empty() {
        return;
    }
    println!("cargo::rustc-cfg=capture");

    let out = PathBuf::from(variable("OUT_DIR"));
    let (driver, build_id) = (out.join("libcuda.so.1"), format!("-Wl,--build-id=0x{STAND_IN_BUILD_ID}"));
    let library = ["-O2", "-shared", "-fPIC", "-s", "-Wl,-soname,libcuda.so.1", &build_id, "libcuda.c", "-ldl"];
    run(demo_compiler().args(library).arg("-o").arg(&driver));
    let program = ["-O0", "-g", "-Wl,-rpath,$ORIGIN", "transport.c", "cudart.c"];
    run(demo_compiler().args(program).arg(&driver).arg("-o").arg(out.join("transport")));

    // CUPTI calls the tracer until the process ends, so it must never be unloaded.
    let options = ["-O2", "-std=gnu11", "-shared", "-fPIC", "-fvisibility=hidden", "-s", "-Wl,-z,nodelete", "-pthread"];
    let inputs = ["tracer.c", "totals.c", "other_profiler.c", "-ldl"];
    run(compiler_in("src/gpu/tracer").args(options).args(inputs).arg("-o").arg(out.join("tracer.so")));

    println!("cargo::rerun-if-changed={processor}");
    let finisher = [format!("{WHOLE_CALLS}/finish_transfer.c"), format!("{processor}/finisher_entry.S")];
    run(standalone_compiler(&processor, is_arm).arg("-Os").args(&finisher).arg("-o").arg(out.join("finisher.so")));
    let agent = AGENT_SOURCES
        .split(' ')
        .chain(DRIVER_SOURCES.split(' ').filter(|_| !is_arm))
        .map(|name| format!("{AGENT}/{name}.c"));
    let more = [format!("{WHOLE_CALLS}/finish_wait.c"), format!("{processor}/agent_entry.S")];
    run(standalone_compiler(&processor, is_arm)
        .arg("-O2")
        .args(agent)
        .args(finisher)
        .args(more)
        .arg("-o")
        .arg(out.join("agent.so")));
}

/// Compiles code that is copied into a program, where it has no C library and nothing relocates it.
fn standalone_compiler(processor: &str, is_arm: bool) -> Command {
    let mut command = compiler_in(".");
    command.args(["-std=gnu11", "-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fvisibility=hidden", "-s"]);
    command.args(["-fno-stack-protector", "-fno-jump-tables", "-mgeneral-regs-only"]);
    command.args(["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-U_FORTIFY_SOURCE", "-Wl,-z,defs"]);
    if is_arm {
        // The finisher can lie in a page whose functions need landing pads, and `finisher.rs` says why x17 is spared.
        command.args(["-mbranch-protection=bti", "-ffixed-x17", "-mno-outline-atomics", "-Wl,-z,max-page-size=65536"]);
        // Exported variables would otherwise be reached through a table of addresses.
        command.args(["-fPIE", "-Wl,-Bsymbolic"]);
    } else {
        command.args(["-fcf-protection=none", "-Wl,-z,max-page-size=4096"]);
    }
    command.args(["-Wall", "-I", processor]);
    command
}

fn compiler_in(folder: &str) -> Command {
    let mut command = Command::new(cc::Build::new().get_compiler().path());
    command.current_dir(folder);
    command
}

fn demo_compiler() -> Command {
    let mut command = compiler_in("testprogs/standin");
    // Every call must keep its frame, and every allocation must happen.
    command.args(["-fno-optimize-sibling-calls", "-fno-inline", "-fno-builtin"]);
    command
}

fn run(command: &mut Command) {
    if !command.status().is_ok_and(|status| status.success()) {
        println!("cargo::error=the C compiler failed: {command:?}");
    }
}
