//! LLVM's debugger. dbgprof cannot start it, and only tells its processes from the program's.

/// Such as `lldb-17`, `lldb-server` and `lldb-dap`.
pub fn is_executable(file_name: &str) -> bool {
    file_name.split(['-', '.']).next() == Some("lldb")
}
