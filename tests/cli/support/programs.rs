//! Compiles each test program once, and keeps it in Cargo's directory for temporary test files.

use super::in_repository;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// It is linked statically, so that an `LD_PRELOAD` which is meant for the command does not act on the supervisor.
pub static SUPERVISOR: LazyLock<PathBuf> = LazyLock::new(|| compiled("tools/supervisor.c", &["-static"]));

/// Returns the compiler's command for a file of `testprogs`.
pub fn compiler(source: &str) -> Command {
    let mut compiler = Command::new(if source.ends_with(".cpp") { "c++" } else { "cc" });
    compiler.args(["-O1", "-g", "-pthread", "-fno-inline", "-fno-builtin", "-Wall", "-Werror", "-I"]);
    compiler.arg(in_repository("testprogs/host")).arg(in_repository("testprogs").join(source));
    compiler
}

/// Returns the path of the compiled file. It is built again if the command, the source or a header has changed.
pub fn compiled(source: &str, flags: &[&str]) -> PathBuf {
    let mut compiler = compiler(source);
    compiler.args(flags);
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("programs");
    std::fs::create_dir_all(&directory).unwrap();
    let program = directory.join(format!("{:016x}", hash_of_inputs(&compiler, source)));

    // The lock works between threads and between processes, since cargo-nextest runs each test in its own process.
    let lock = File::create(program.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !program.exists() {
        let unfinished = program.with_extension("unfinished");
        let output = compiler.arg("-o").arg(&unfinished).output().expect("this test needs a C and C++ compiler");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        std::fs::rename(unfinished, &program).unwrap();
    }
    program
}

fn hash_of_inputs(compiler: &Command, source: &str) -> u64 {
    let files = std::fs::read_dir(in_repository("testprogs/host")).unwrap().map(|entry| entry.unwrap().path());
    let mut inputs: Vec<_> = files.filter(|path| path.extension().is_some_and(|extension| extension == "h")).collect();
    inputs.sort();
    inputs.push(in_repository("testprogs").join(source));
    let mut hasher = DefaultHasher::new();
    compiler.get_args().for_each(|argument| argument.hash(&mut hasher));
    inputs.iter().for_each(|path| std::fs::read(path).unwrap().hash(&mut hasher));
    hasher.finish()
}
