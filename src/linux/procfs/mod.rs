//! Reads the files of /proc that the sampler needs. They are read thousands of times a second, so they are kept open
//! and only a few fields are parsed.

mod file;
mod identity;
mod maps;
mod queries;
mod stat;
mod status;
mod syscall;
mod thread_files;

pub use file::ProcFile;
pub use identity::{ProcessIdsAndOwner, identity};
pub use maps::{MemoryMapping, mapped_ranges, mappings};
pub use queries::{
    age_of, all_processes, arguments, executable, is_alive, is_handling, is_own_thread, is_suspended, stat_of,
    threads_of, tracer_of,
};
pub use stat::{ExecFingerprint, ProcStat, ProcStateLetter, SchedStat};
pub use status::ProcStatus;
pub use syscall::ProcSyscall;
pub use thread_files::ThreadProcFiles;

#[cfg(any(test, fuzzing))]
pub fn parse_all(text: &[u8]) {
    let _ = (ProcStat::parse(text), SchedStat::parse(text), ProcStatus::parse(text), ProcSyscall::parse(text));
    identity::parse(text);
    text.split(|&byte| byte == b'\n').filter_map(maps::parse).count();
}
