//! Tests the unwinder against elfutils' eu-stack. Real programs are stopped at random points, and each stack is unwound
//! twice: once from all registers, and once from the two registers that a peek has.
//!
//! `JUDGE_STOPS=10000 cargo test --lib judge -- --ignored --nocapture` compares more stacks.

use super::code::{AddressSpace, StackInterner};
use super::snapshot::ThreadUnwindInput;
use super::thread::SampledThread;
use crate::arch::registers::UnwindRegisters;
use crate::linux::procfs::ProcStateLetter;
use crate::linux::ptrace::Tracee;
use crate::linux::signals::SignalNumber;
use crate::linux::{Address, Pid};
use crate::recording::{RecordingWriter, StackEndReason, ThreadId};
use crate::symbols::anywhere_in;
use crate::unwind::{MappedCode, UnwoundStack};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Each program prints a line and then runs until it is killed. For x86-64, the distribution builds without frame pointers.
const PROGRAMS: &[&str] = &[
    r#"exec /usr/bin/python3 -uc 'import json, re; print()
while True: re.sub("a+", lambda m: "b", json.dumps(json.loads(json.dumps({"a": [1.5, str(id)] * 20})), indent=1))'"#,
    r#"exec perl -e '$| = 1; print "\n"; while (1) { my %h; $h{$_} = sprintf("%x", $_) =~ s/a/b/r for 1..999; @a = sort { $a <=> $b } keys %h }'"#,
    r#"exec bash -c 'echo; f() { local x=${1//1/22}; (($1 < 9)) && f $(($1 + 1)); }; while :; do f 1; done'"#,
    r#"printf 'echo \\n\nwhile 1\ninfo functions ^str.*cpy\ndisassemble qsort_r\nend\n' > script; exec gdb -nx -batch -ex 'shell echo' -ex 'set logging file /dev/null' -ex 'set logging redirect on' -ex 'set logging enabled on' -x script $(cc -print-file-name=libc.so.6)"#,
    r#"c++ -O0 -o app "$TESTPROGS/varied_frames.cpp" && exec ./app"#,
    r#"c++ -O2 -fno-omit-frame-pointer -o app "$TESTPROGS/varied_frames.cpp" && exec ./app"#,
    r#"c++ -O2 -fomit-frame-pointer -o app "$TESTPROGS/varied_frames.cpp" && exec ./app"#,
    #[cfg(target_arch = "aarch64")]
    r#"c++ -O2 -mbranch-protection=standard -o app "$TESTPROGS/varied_frames.cpp" && exec ./app"#,
    #[cfg(target_arch = "aarch64")]
    r#"c++ -O2 -fomit-frame-pointer -mbranch-protection=pac-ret+leaf -o app "$TESTPROGS/varied_frames.cpp" && exec ./app"#,
];

#[derive(Debug, Default)]
struct EuStackAgreementCounts {
    same: u32,
    /// These stacks are marked as cut, and are right as far as they go.
    cut: u32,
    /// These stacks are complete, and are right as far as eu-stack got before it gave up.
    longer: u32,
    wrong: u32,
}

struct KillChildOnDrop(Child);

impl Drop for KillChildOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn start(script: &str, directory: &std::path::Path) -> KillChildOnDrop {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script])
        .current_dir(directory)
        .env("TESTPROGS", concat!(env!("CARGO_MANIFEST_DIR"), "/testprogs/host"));
    // On Arm, eu-stack goes astray above the loader's lazy binding. A test in tests/cli covers those stacks.
    shell.envs(cfg!(target_arch = "aarch64").then_some(("LD_BIND_NOW", "1")));
    let mut program =
        KillChildOnDrop(shell.env_remove("DEBUGINFOD_URLS").stdout(Stdio::piped()).process_group(0).spawn().unwrap());
    std::io::Read::read_exact(program.0.stdout.as_mut().unwrap(), &mut [0]).expect(script);
    program
}

/// Returns the program counters, leaf first, and whether eu-stack reached the outermost frame.
fn eu_stack(pid: Pid) -> (Vec<Address>, bool) {
    let mut command = Command::new("eu-stack");
    // Once it has gone astray, eu-stack can repeat a frame for ever.
    command
        .args(["-q", "-1", "-n", "4000", "--debuginfo-path=/nowhere", "-p", &pid.to_string()])
        .env_remove("DEBUGINFOD_URLS");
    let output = command.output().expect("this test needs eu-stack; scripts/test installs it");
    let text = String::from_utf8(output.stdout).unwrap();
    let pcs = text.split_whitespace().filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    (pcs.map(Address).collect(), output.status.success())
}

impl EuStackAgreementCounts {
    fn add(&mut self, thread: &SampledThread, ours: &UnwoundStack, (theirs, is_complete): &(Vec<Address>, bool)) {
        let regions = thread.address_space.regions(thread.tid);
        // On Arm, PLT entries and the return from a signal handler have no CFI. Above them, eu-stack finds only a leaf's caller.
        let without_cfi = ours.frames.iter().position(|frame| cfg!(target_arch = "aarch64") && frame.start.is_none());
        let (theirs, is_complete) = match without_cfi {
            Some(0) if theirs.get(1) != theirs.first() => (&theirs[..theirs.len().min(2)], false),
            Some(index) => (&theirs[..theirs.len().min(index + 1)], false),
            None => (&theirs[..], *is_complete),
        };
        // A caller is recorded by the last byte of its call, and an interrupted frame by its program counter.
        let agree = ours.frames.iter().zip(theirs).all(|(frame, pc)| {
            // On Arm, the kernel has moved a thread back whose system call is to be made again.
            [0, -1].into_iter().chain(cfg!(target_arch = "aarch64").then_some(4)).any(|back| {
                match thread.address_space.mapped_at(&regions, pc.offset(back), thread.tid) {
                    Some(MappedCode::File(at)) => {
                        let function =
                            at.module.function_around(at.address).filter(|&start| Some(start) == frame.start);
                        Some(at.module.id) == frame.module
                            && (at.address == frame.address || function.map(anywhere_in) == Some(frame.address))
                    }
                    _ => false,
                }
            })
        });
        let count = match (ours.frames.len().cmp(&theirs.len()), ours.end == StackEndReason::Complete) {
            (std::cmp::Ordering::Equal, _) if agree => &mut self.same,
            (std::cmp::Ordering::Less, false) if agree => &mut self.cut,
            (std::cmp::Ordering::Greater, true) if agree && !is_complete && !theirs.is_empty() => &mut self.longer,
            _ => {
                eprintln!("ours: {ours:x?}\ntheirs: {theirs:x?}");
                &mut self.wrong
            }
        };
        *count += 1;
    }
}

#[test]
#[ignore = "needs eu-stack"]
fn stacks_agree_with_eu_stack() {
    let stops: u32 = std::env::var("JUDGE_STOPS").map_or(210, |count| count.parse().unwrap());
    let (directory, writer) =
        (tempfile::tempdir().unwrap(), RecordingWriter::start(tempfile::tempfile().unwrap()).unwrap());
    let interner = StackInterner::new(writer.sink(), Vec::new()).unwrap();
    let [mut with_all, mut with_pc_and_sp] = [(); 2].map(|()| EuStackAgreementCounts::default());
    for &script in PROGRAMS {
        let program = start(script, directory.path());
        let pid = Pid(program.0.id() as i32);
        let thread = SampledThread::new(
            ThreadId(0),
            pid.main_thread(),
            AddressSpace::new(pid, interner.clone(), None),
            Default::default(),
        );
        let await_stop = || {
            while thread.files.stat().expect(script).state != ProcStateLetter::Stopped {
                assert_ne!(thread.files.stat().unwrap().state, ProcStateLetter::Dead, "{script}");
                std::thread::yield_now();
            }
        };
        for _ in 0..stops.div_ceil(PROGRAMS.len() as u32) {
            // This sleep waits for nothing. It picks the random point at which the program is stopped.
            std::thread::sleep(Duration::from_micros(fastrand::u64(200..1500)));
            SignalNumber::STOP.send_to_process(pid).unwrap();
            await_stop();
            // A new thread does the tracing, since this thread would also be told of the stops of its children.
            let registers = std::thread::spawn(move || Tracee::stop(pid.main_thread()).unwrap().registers().unwrap());
            let all = registers.join().unwrap().for_unwinding();
            await_stop();
            let theirs = eu_stack(pid);
            await_stop();
            thread.address_space.reread_mappings(thread.tid);
            for (registers, counts) in
                [(all, &mut with_all), (UnwindRegisters::at(all.pc(), all.sp()), &mut with_pc_and_sp)]
            {
                counts.add(&thread, &ThreadUnwindInput::take(&thread, registers).walk(|| ()).0, &theirs);
            }
            SignalNumber::CONT.send_to_process(pid).unwrap();
        }
        println!("so far, with all registers: {with_all:?}; with two: {with_pc_and_sp:?}");
    }
    // At most 0.1% of stacks may differ with all registers, and 0.5% with two. A short run may have one more.
    assert!(
        with_all.wrong + with_all.cut <= stops / 1000 + u32::from(stops < 1000)
            && with_pc_and_sp.wrong <= stops.div_ceil(200)
    );
}
