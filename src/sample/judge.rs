//! An outside judge of stacks. Real programs are stopped at random points, and each stack is compared with that of
//! elfutils' eu-stack: once from all registers, and once from the two that a peek has.
//!
//! `JUDGE_STOPS=10000 cargo test --lib judge -- --nocapture` is the long form.

use super::catalog::StackInterner;
use super::procfs::Letter;
use super::snapshot::Snapshot;
use super::space::Space;
use super::subject::Subject;
use crate::recording::{RecordingWriter, StackEnd, ThreadId};
use crate::sys::ptrace::Tracee;
use crate::sys::registers::Registers;
use crate::sys::signals::SignalNumber;
use crate::sys::{Address, Pid};
use crate::unwind::{MappedCode, UnwoundStack};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Each runs until it is killed, after it has printed a line. The distribution builds without frame pointers.
const PROGRAMS: [&str; 7] = [
    r#"exec /usr/bin/python3 -uc 'import json, re; print()
while True: re.sub("a+", lambda m: "b", json.dumps(json.loads(json.dumps({"a": [1.5, str(id)] * 20})), indent=1))'"#,
    r#"exec perl -e '$| = 1; print "\n"; while (1) { my %h; $h{$_} = sprintf("%x", $_) =~ s/a/b/r for 1..999; @a = sort { $a <=> $b } keys %h }'"#,
    r#"exec bash -c 'echo; f() { local x=${1//1/22}; (($1 < 9)) && f $(($1 + 1)); }; while :; do f 1; done'"#,
    r#"printf 'echo \\n\nwhile 1\ninfo functions ^str.*cpy\ndisassemble qsort_r\nend\n' > script; exec gdb -nx -batch -ex 'shell echo' -ex 'set logging file /dev/null' -ex 'set logging redirect on' -ex 'set logging enabled on' -x script $(cc -print-file-name=libc.so.6)"#,
    r#"c++ -O0 -o app "$TESTPROGS/varied_frames.cpp" && exec ./app"#,
    r#"c++ -O2 -fno-omit-frame-pointer -o app "$TESTPROGS/varied_frames.cpp" && exec ./app"#,
    r#"c++ -O2 -o app "$TESTPROGS/varied_frames.cpp" && exec ./app"#,
];

#[derive(Debug, Default)]
struct Tally {
    same: u32,
    /// Marked as cut, and right as far as it goes.
    cut: u32,
    /// Complete, and right as far as eu-stack got before it gave up.
    longer: u32,
    wrong: u32,
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn start(script: &str, directory: &std::path::Path) -> Running {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script])
        .current_dir(directory)
        .env("TESTPROGS", concat!(env!("CARGO_MANIFEST_DIR"), "/testprogs/host"));
    let mut program =
        Running(shell.env_remove("DEBUGINFOD_URLS").stdout(Stdio::piped()).process_group(0).spawn().unwrap());
    std::io::Read::read_exact(program.0.stdout.as_mut().unwrap(), &mut [0]).expect(script);
    program
}

/// The program counters, leaf first, and whether eu-stack reached the end.
fn eu_stack(pid: Pid) -> (Vec<Address>, bool) {
    let mut command = Command::new("eu-stack");
    command
        .args(["-q", "-1", "-n", "0", "--debuginfo-path=/nowhere", "-p", &pid.to_string()])
        .env_remove("DEBUGINFOD_URLS");
    let output = command.output().expect("this test needs eu-stack; scripts/test installs it");
    let text = String::from_utf8(output.stdout).unwrap();
    let counters = text.split_whitespace().filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    (counters.map(Address).collect(), output.status.success())
}

impl Tally {
    fn add(&mut self, subject: &Subject, ours: &UnwoundStack, (theirs, is_whole): &(Vec<Address>, bool)) {
        let regions = subject.space.regions(subject.tid);
        // A caller is recorded by the last byte of its call, and a frame that was interrupted as it is.
        let agree = ours.places.iter().zip(theirs).all(|(place, counter)| {
            [0, -1].into_iter().any(|back| match subject.space.mapped_at(&regions, counter.offset(back), subject.tid) {
                Some(MappedCode::File(at)) => (Some(at.code.id), at.address) == (place.module, place.address),
                _ => false,
            })
        });
        let count = match (ours.places.len().cmp(&theirs.len()), ours.end == StackEnd::Complete) {
            (std::cmp::Ordering::Equal, _) if agree => &mut self.same,
            (std::cmp::Ordering::Less, false) if agree => &mut self.cut,
            (std::cmp::Ordering::Greater, true) if agree && !is_whole && !theirs.is_empty() => &mut self.longer,
            _ => {
                eprintln!("ours: {ours:x?}\ntheirs: {theirs:x?}");
                &mut self.wrong
            }
        };
        *count += 1;
    }
}

#[test]
fn stacks_agree_with_eu_stack() {
    let stops: u32 = std::env::var("JUDGE_STOPS").map_or(210, |count| count.parse().unwrap());
    let (directory, writer) =
        (tempfile::tempdir().unwrap(), RecordingWriter::start(tempfile::tempfile().unwrap()).unwrap());
    let catalog = StackInterner::new(writer.sink(), Vec::new()).unwrap();
    let [mut with_all, mut with_two] = [(); 2].map(|()| Tally::default());
    for script in PROGRAMS {
        let program = start(script, directory.path());
        let pid = Pid(program.0.id() as i32);
        let subject = Subject::new(ThreadId(0), pid.main_thread(), Space::new(pid, catalog.clone(), None));
        let await_stop = || {
            while subject.files.stat().expect(script).letter != Letter::Stopped {
                assert_ne!(subject.files.stat().unwrap().letter, Letter::Dead, "{script}");
                std::thread::yield_now();
            }
        };
        for _ in 0..stops.div_ceil(PROGRAMS.len() as u32) {
            // Not a wait for anything: it picks the point.
            std::thread::sleep(Duration::from_micros(fastrand::u64(200..1500)));
            SignalNumber::STOP.send_to_process(pid).unwrap();
            await_stop();
            // From a thread that has no children, whose stops it would be told of too.
            let registers = std::thread::spawn(move || Tracee::stop(pid.main_thread()).unwrap().registers().unwrap());
            let all = registers.join().unwrap().for_unwinding();
            await_stop();
            let theirs = eu_stack(pid);
            await_stop();
            subject.space.reread(subject.tid);
            for (registers, tally) in [(all, &mut with_all), (Registers::at(all.pc(), all.sp()), &mut with_two)] {
                tally.add(&subject, &Snapshot::take(&subject, registers).walk(|| ()).0, &theirs);
            }
            SignalNumber::CONT.send_to_process(pid).unwrap();
        }
    }
    println!("with all registers: {with_all:?}\nwithout RBP: {with_two:?}");
    // The goals are 0.1% and 0.5%. A short run may have one stack more.
    assert!(
        with_all.wrong + with_all.cut <= stops / 1000 + u32::from(stops < 1000)
            && with_two.wrong <= stops.div_ceil(200)
    );
}
