//! Reads the files of /proc. The sampler reads some thousands of times a second, so those are kept open and only a few
//! fields are parsed.

mod descriptors;
mod file;
mod identity;
mod maps;
mod queries;
mod stat;
mod status;
mod syscall;
mod thread_files;

pub use descriptors::{DescriptorKind, descriptor_blocks, descriptor_kind};
pub use file::ProcFile;
pub use identity::{ProcessIdsAndOwner, identity};
pub use maps::{MemoryMapping, ends_of_lasting_code, mapped_ranges, mappings};
pub use queries::{
    age_of, all_processes, arguments, auxiliary_value, bytes_written_by, executable, has_ended, is_alive, is_handling,
    is_own_thread, is_suspended, last_run_of, path_as_seen_by, stat_of, threads_of, tracer_of,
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
