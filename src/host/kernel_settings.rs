//! Reads the kernel settings that limit tracing.

/// Returns `None` if the kernel has no Yama.
pub fn yama_scope() -> Option<i32> {
    setting("yama/ptrace_scope")
}

pub fn perf_event_paranoia() -> Option<i32> {
    setting("perf_event_paranoid")
}

fn setting(name: &str) -> Option<i32> {
    std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}
