//! Compares the Python frames in a recording with those that the program's own `traceback` reports.

use crate::support::{Job, RECORDING, Sandbox, cuda_gdb, in_repository, installed, wait_until};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::io::Read;

/// Debian's is stripped, not position-independent, and has no libpython.
const SYSTEM_PYTHON: &str = "/usr/bin/python3";
const FAST: [&str; 2] = ["--rate", "1000"];
/// With this many, the 1% that may lack their Python frames are more than one sample.
const ENOUGH_SAMPLES: usize = 300;

/// A function, its file and its line.
type PythonFrame = (String, String, u32);

/// What testprogs/python/stacks.py writes.
#[derive(Deserialize)]
struct Expected {
    stacks: Vec<Vec<PythonFrame>>,
    lines: HashSet<PythonFrame>,
}

#[derive(Clone, Debug, Default)]
struct Frame {
    has_module: bool,
    name: String,
    python: Option<PythonFrame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Source {
    Stop,
    PerfEvent,
    Asleep,
    Held,
}

#[derive(Debug)]
struct Sample {
    source: Source,
    is_complete: bool,
    /// The outermost comes first.
    frames: Vec<Frame>,
}

impl Sample {
    fn python_frames(&self) -> Vec<PythonFrame> {
        self.frames.iter().filter_map(|frame| frame.python.clone()).collect()
    }

    fn position_of(&self, name: &str) -> Option<usize> {
        self.frames.iter().position(|frame| frame.name == name)
    }

    /// The place in stacks.py, as the native frames tell it.
    fn place(&self) -> Option<usize> {
        self.frames.iter().find_map(|frame| frame.name.strip_prefix("place_")?.parse().ok())
    }

    /// Python frames are left out where the thread may have moved on: after a short wait, and after perf_event's copy.
    fn must_have_python_frames(&self) -> bool {
        self.place().is_some()
            && (self.source == Source::Stop
                || self.position_of("long_sleep").is_some() && self.source == Source::Asleep)
    }
}

/// dbgprof may still be writing the recording.
fn records(sandbox: &Sandbox) -> Vec<Value> {
    let (file, mut text) = (std::fs::read(sandbox.path(RECORDING)).unwrap_or_default(), Vec::new());
    let _ = flate2::read::MultiGzDecoder::new(&file[..]).read_to_end(&mut text);
    serde_json::Deserializer::from_slice(&text).into_iter().map_while(Result::ok).collect()
}

/// Leaves out the samples whose Python frames have not all got their names yet.
fn samples(records: &[Value]) -> Vec<Sample> {
    let of_kind = |kind| records.iter().filter_map(move |record| record.get(kind));
    let index = |id: &Value| id.as_u64().map(|id| id as usize);
    let mut frames: Vec<_> =
        of_kind("frame").map(|frame| Frame { has_module: frame["module"].is_u64(), ..Frame::default() }).collect();
    for names in of_kind("names") {
        let (frame, function) = (&mut frames[index(&names[0]).unwrap()], &names[1]["functions"][0]);
        frame.name = function["name"].as_str().unwrap_or_default().into();
        // `traceback` leaves out the classes and functions around a function.
        let own_name = frame.name.strip_prefix("py::").and_then(|name| name.rsplit('.').next());
        let (file, line) = (&function["source"]["file"], &function["source"]["line"]);
        frame.python = own_name.map(|name| (name.into(), file.as_str().unwrap().into(), line.as_u64().unwrap() as u32));
    }
    let stacks: Vec<_> = of_kind("stack").collect();
    let running =
        of_kind("catch").map(|it| (if it["held"] == 0 { Source::PerfEvent } else { Source::Stop }, &it["stack"]));
    let waiting = of_kind("tick").flat_map(|tick| tick["samples"].as_array()).flatten();
    let waiting = waiting.map(|it| (if it[1].get("held").is_some() { Source::Held } else { Source::Asleep }, &it[2]));
    let sample = |(source, stack)| {
        let stack = stacks[index(stack)?];
        let frames = stack["frames"].as_array().unwrap().iter().map(|id| frames[index(id).unwrap()].clone()).collect();
        Some(Sample { source, is_complete: stack["end"] == "complete", frames })
    };
    let is_named = |sample: &Sample| sample.frames.iter().all(|frame| frame.has_module || !frame.name.is_empty());
    running.chain(waiting).filter_map(sample).filter(is_named).collect()
}

fn conda_python(variable: &str, name: &str) -> String {
    installed(&std::env::var(variable).unwrap_or(name.into()))
}

/// The extension uses the stable ABI, so one build serves all versions.
fn sandbox_with_program() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.install("python/probe.c", &["-shared", "-fPIC", "-O0", &format!("-I{}", system_headers())], "probe.so");
    std::fs::copy(in_repository("testprogs/python/stacks.py"), sandbox.path("stacks.py")).unwrap();
    sandbox
}

/// Such as `python3.11`.
fn system_python_name() -> String {
    std::fs::canonicalize(SYSTEM_PYTHON).unwrap().file_name().unwrap().to_str().unwrap().into()
}

fn system_headers() -> String {
    format!("/usr/include/{}", system_python_name())
}

/// Lets stacks.py run until each of its busy places has Python frames, and each of `sources` has given some.
fn finish_and_compare(sandbox: &Sandbox, mut job: Job, sources: &[Source]) -> Vec<Value> {
    wait_until("the program has been to all its places", || sandbox.path("expected.json").exists());
    let expected: Expected = serde_json::from_str(&sandbox.read("expected.json")).unwrap();
    let mut size = 0;
    wait_until("all places have samples with Python frames", || {
        // Parsing takes long, and the file grows only a few times a second.
        if std::mem::replace(&mut size, sandbox.path(RECORDING).metadata().unwrap().len()) == size {
            return false;
        }
        let mut samples = samples(&records(sandbox));
        samples.retain(|sample| sample.place().is_some() && !sample.python_frames().is_empty());
        let places: HashSet<_> = samples.iter().filter_map(Sample::place).collect();
        let has_enough = samples.iter().filter(|sample| sample.must_have_python_frames()).count() >= ENOUGH_SAMPLES;
        // The last place is the breakpoint, which takes no time without a debugger.
        (0..expected.stacks.len() - 1).all(|place| places.contains(&place))
            && sources.iter().all(|&source| samples.iter().any(|sample| sample.source == source))
            && (has_enough || !sources.contains(&Source::Stop))
    });
    std::fs::write(sandbox.path("done"), "").unwrap();
    job.finish().succeeded();
    let records = records(sandbox);
    compare(&samples(&records), &expected);
    records.into_iter().filter_map(|record| Some(record.get("python")?[1].clone())).collect()
}

fn compare(samples: &[Sample], expected: &Expected) {
    let own_files: HashSet<_> = expected.lines.iter().map(|(_, file, _)| file).collect();
    for sample in samples {
        let frames = sample.python_frames();
        // Only `-X perf` gives frames that all lack a line.
        if frames.iter().all(|&(_, _, line)| line == 0) {
            continue;
        }
        for frame in frames.iter().filter(|(_, file, _)| own_files.contains(file)) {
            assert!(expected.lines.contains(frame), "{frame:?} is invented in {sample:?}");
        }
        if let Some(place) = sample.place() {
            assert_eq!(frames, expected.stacks[place], "in {sample:?}");
            if sample.is_complete {
                assert_interleaved(sample);
            }
        }
    }
    let required: Vec<_> = samples.iter().filter(|sample| sample.must_have_python_frames()).collect();
    let missing: Vec<_> =
        required.iter().filter(|sample| sample.python_frames() != expected.stacks[sample.place().unwrap()]).collect();
    assert!(missing.len() <= (required.len() / 100).max(3), "of {}, these have no frames: {missing:?}", required.len());
}

fn assert_interleaved(sample: &Sample) {
    for [caller, callee] in sample.frames.array_windows() {
        // A stripped file has no name for the cold part of the function.
        let is_eval = caller.name.starts_with("_PyEval_EvalFrame") || caller.has_module && caller.name.is_empty();
        assert!(callee.python.is_none() || !callee.has_module && (caller.python.is_some() || is_eval), "{sample:?}");
    }
    if let Some(native) = sample.position_of("call_back") {
        let name = |frame: &Frame| frame.python.clone().map(|(name, ..)| name);
        assert_eq!(sample.frames[..native].iter().rev().find_map(name).unwrap(), "through_c");
        assert_eq!(sample.frames[native..].iter().find_map(name).unwrap(), "called_back");
    }
}

/// Returns the recording's `python` records.
fn check(sandbox: &Sandbox, sampler: &str, command: &[&str], sources: &[Source]) -> Vec<Value> {
    let job = sandbox.start_run(&[&FAST[..], &["--sampler", sampler, "--"], command].concat());
    finish_and_compare(sandbox, job, sources)
}

fn check_alone(sampler: &str, command: &[&str]) -> Vec<Value> {
    check(&sandbox_with_program(), sampler, command, &[Source::Stop, Source::Asleep])
}

/// The debugger holds the program at a breakpoint now and then.
fn check_under(debugger: &str, sampler: &str, python: &str) -> Vec<Value> {
    let sandbox = sandbox_with_program();
    let commands = "set breakpoint pending on\nbreak breakpoint_here\ncommands\nshell sleep 0.02\ncontinue\nend\nrun\n";
    std::fs::write(sandbox.path("commands"), commands).unwrap();
    let command = [debugger, "-nx", "-batch", "-readnever", "-x", "commands", "--args", python, "stacks.py"];
    check(&sandbox, sampler, &command, &[Source::Stop, Source::Asleep, Source::Held])
}

#[test]
#[ignore = "needs Python 3.9"]
fn python_3_9_agrees_with_its_traceback() {
    let records = check_alone("ptrace", &[&conda_python("DBGPROF_PYTHON_3_9", "python3.9"), "stacks.py"]);
    assert_eq!(records, [json!({"version": "3.9", "has_frames": true, "script": "stacks.py"})]);
}

#[test]
#[ignore = "needs Python 3.10"]
fn python_3_10_agrees_with_perf_event() {
    let records = check_alone("perf", &[&conda_python("DBGPROF_PYTHON_3_10", "python3.10"), "-um", "stacks"]);
    assert_eq!(records, [json!({"version": "3.10", "has_frames": true, "module": "stacks"})]);
}

#[test]
#[ignore = "needs Python 3.12"]
fn python_3_12_agrees_and_its_own_perf_frames_are_not_doubled() {
    // The trampolines' names are in a file in /tmp, which the shell removes.
    let script = "\"$0\" -X perf stacks.py & wait $!; rm /tmp/perf-$!.map";
    check_alone("ptrace", &["sh", "-c", script, &conda_python("DBGPROF_PYTHON", "python3.12")]);
}

#[test]
#[ignore = "needs cuda-gdb"]
fn python_3_13_agrees_under_cuda_gdb() {
    let records = check_under(&cuda_gdb(), "ptrace", &conda_python("DBGPROF_PYTHON_3_13", "python3.13"));
    assert!(matches!(&records[..], [only] if only["version"].as_str().unwrap().starts_with("3.13.")), "{records:?}");
}

#[test]
#[ignore = "needs Python 3.15"]
fn python_3_15_agrees_by_its_own_offsets() {
    check_alone("ptrace", &[&conda_python("DBGPROF_PYTHON_3_15", "python3.15"), "stacks.py"]);
}

#[test]
#[ignore = "needs Python 3.14"]
fn python_3_14_agrees_without_the_gil() {
    let (sandbox, python) = (sandbox_with_program(), conda_python("DBGPROF_PYTHON_3_14T", "python3.14t"));
    let headers =
        sandbox.finish(sandbox.command(&python).args(["-c", "import sysconfig; print(sysconfig.get_path('include'))"]));
    sandbox.install(
        "python/probe.c",
        &["-shared", "-fPIC", "-O0", &format!("-I{}", headers.stdout.trim())],
        "probe.so",
    );
    let records = check(&sandbox, "ptrace", &[&python, "-X", "gil=0", "stacks.py"], &[Source::Stop, Source::Asleep]);
    assert!(records[0]["version"].as_str().unwrap().ends_with('t'), "{records:?}");
}

#[test]
#[cfg_attr(target_arch = "x86_64", ignore = "needs Python's headers")]
#[cfg_attr(target_arch = "aarch64", ignore = "Arm lacks this")]
fn a_stripped_python_agrees_under_gdb_with_perf_event() {
    // gdb embeds Python too, and gets no record.
    assert_eq!(check_under("gdb", "perf", SYSTEM_PYTHON).len(), 1);
}

#[test]
#[ignore = "needs Python's headers"]
fn a_libpython_agrees_for_an_ordinary_user_without_perf_event() {
    let sandbox = sandbox_with_program();
    let flags = [format!("-I{}", system_headers()), format!("-l{}", system_python_name())];
    sandbox.install("python/shared_python.c", &[&flags[0], &flags[1]], "python");
    sandbox.install("tools/without_perf_event.c", &[], "without_perf_event");
    let script =
        format!("PYTHONHOME=/usr ./without_perf_event $DBGPROF run -o {RECORDING} --rate 1000 ./python stacks.py");
    finish_and_compare(&sandbox, sandbox.start_as_ordinary_user(&script), &[Source::Stop, Source::Asleep]);
}

#[test]
#[ignore = "needs Python 3.9"]
fn a_fork_that_is_asleep_before_its_first_sample_has_frames_without_any_stop() {
    let sandbox = Sandbox::new();
    let script = "import os\ndef child(): os.read(os.pipe()[0], 1)\nos.wait() if os.fork() else child()\n";
    std::fs::write(sandbox.path("fork.py"), script).unwrap();
    let python = conda_python("DBGPROF_PYTHON_3_9", "python3.9");
    let _job = sandbox.start_run(&["--sampler", "passive", "--delay", "300ms", &python, "fork.py"]);
    let frame = |name: &str, line| (name.to_owned(), "fork.py".to_owned(), line);
    let without_directory = |(name, file, line): PythonFrame| (name, file.rsplit('/').next().unwrap().into(), line);
    wait_until("the child has its frames", || {
        let stacks = samples(&records(&sandbox)).into_iter().map(|sample| sample.python_frames());
        stacks.into_iter().any(|it| it.into_iter().map(without_directory).eq([frame("<module>", 3), frame("child", 2)]))
    });
}

#[test]
fn an_unknown_version_is_recorded_and_keeps_its_native_stacks() {
    let sandbox = Sandbox::new();
    sandbox.install("python/future_python.c", &["-rdynamic"], "python3.99");
    let mut job = sandbox.start_run(&["./python3.99", "train.py"]);
    sandbox.wait_for_stack(";main;PyEval_EvalFrameEx;");
    std::fs::write(sandbox.path("done"), "").unwrap();
    job.finish().succeeded();
    let python = records(&sandbox).into_iter().find_map(|record| Some(record.get("python")?[1].clone()));
    assert_eq!(python, Some(json!({"version": "3.99.1", "has_frames": false, "script": "train.py"})));
}
