mod fixtures;
mod markers;

use super::*;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{
    DebuggerKind, DebuggerQuery, GpuProcess, GpuUsageSnapshot, Pid, PrivateUserAndHostNames, ProcessId, ProcessRole,
    Record, RecordedPythonInfo, ThreadState,
};

fn redacted(command: &[&str]) -> Vec<String> {
    let mut builder = TestRecordingBuilder::native();
    let [homes, users, hosts] = ["/data/u/al", "al", "node7.lab.example"].map(|name| vec![name.into()]);
    builder.add(Record::Identity(PrivateUserAndHostNames { homes, users, hosts }));
    let mut recording = builder.finish();
    recording.runs[0].start.command = command.iter().map(ToString::to_string).collect();
    redact(&mut recording, ArgumentValues::Kept, || unreachable!("the recording says whose it is"));
    recording.runs.remove(0).start.command
}

#[test]
fn secrets_go_in_each_form_that_they_are_given_in() {
    let forms: [&[&str]; 18] = [
        &["set env DB_PASSWORD two s3cr3t words"],
        &["--dsn=bob:s3cr3t@db/x"],
        &["--token-value=s3cr3t", "--passcode=s3cr3t"],
        &["configure", "set", "aws_secret_access_key", "s3cr3t"],
        &["--token=s3cr3t"],
        &["--password", "two s3cr3t words"],
        &["--api-key=two s3cr3t words"],
        &["--password", "-s3cr3t"],
        &["PGPASSWORD=s3cr3t"],
        &["-Dauth.accessKey=s3cr3t"],
        &["postgres://me:s3/cr3t@s3cr3t@db/main"],
        &["https://host/get?a=1&access_token=s3cr3t"],
        &["-H", "Authorization: Bearer s3cr3t"],
        &["-c", "./app --secret 'a s3cr3t' -v"],
        &["set environment HF_TOKEN s3cr3t"],
        &[r#"{"password": "s3cr3t"}"#],
        &["-u", "me:s3cr3t", "ghp_s3cr3t0123456789abcdef"],
        &["--token=s3cr3t", "out/s3cr3t.log"],
    ];
    for form in forms {
        let shown = redacted(form).join(" ");
        assert!(!shown.contains("cr3t") && shown.contains("[redacted]"), "{shown}");
    }
}

#[test]
fn ordinary_arguments_stay() {
    let arguments = [
        "--max-tokens=512",
        "--no-auth",
        "input",
        "--token",
        "--steps",
        "--keyframes",
        "30",
        "--password-file",
        "p",
        "break token.c:12 if key == 3",
        "malloc",
    ];
    assert_eq!(redacted(&arguments), arguments);
}

#[test]
fn names_go_as_whole_words() {
    let shown = redacted(&["-I/data/u/al/src", "/home/bo/x", "al_run", "NODE7:22", "node7.lab.example", "always"]);
    assert_eq!(shown, ["-I~/src", "/home/[user]/x", "[user]_run", "[host]:22", "[host]", "always"]);
}

#[test]
fn an_old_recording_is_taken_for_its_readers_and_for_whoever_has_a_home_in_it() {
    let mut recording = TestRecordingBuilder::native().finish();
    recording.runs[0].start.command = ["/home/carol/app", "--by=carol", "--on=mill"].map(String::from).into();
    redact(&mut recording, ArgumentValues::Kept, || PrivateUserAndHostNames {
        hosts: vec!["mill".into()],
        ..PrivateUserAndHostNames::default()
    });
    assert_eq!(recording.runs[0].start.command, ["/home/[user]/app", "--by=[user]", "--on=[host]"]);
}

#[test]
fn only_the_users_names_are_anonymized() {
    let mut builder = TestRecordingBuilder::debugged();
    let main = builder.thread();
    let stack = "/p/acme:main /p/acme:acme_step@8 /p/acme:cudaMemcpyAcme@9 /p/acme:acme_flux /p/acme:stub=acme_flux \
                 /p/acme:cudaLaunchKernel<Acme> /p/acme_env/libcuda.so.1:cuLaunchKernel /usr/lib/libz.so.1:deflate";
    builder.spend(0.1, &[(main, ThreadState::Running, stack)]);
    let listing = "Num Type Disp Enb What\n1       breakpoint     keep y   0x1 in acme_step\n\tstop only if acme < 0\n   p acme\n";
    builder.add(Record::Answer(DebuggerQuery::Breakpoints, listing.into()));
    let mut recording = builder.finish();
    anonymize(&mut recording);
    let mut texts = Vec::new();
    recording.edit_texts(&mut |_, text| texts.push(text.clone()));
    assert!(!texts.concat().to_lowercase().contains("acme"), "{texts:?}");
    for kept in
        ["main", "kernel_1", "__device_stub__kernel_1", "cudaLaunchKernel<…>", "libcuda.so.1", "deflate", "file_1.cu"]
    {
        assert!(texts.iter().any(|text| text == kept), "{kept} is not in {texts:?}");
    }
}

#[test]
fn a_python_script_and_a_module_are_the_users_names() {
    let mut builder = TestRecordingBuilder::native();
    let [script, module] = ["/home/bo/acme.py", "acme.train"].map(|name| Some(name.into()));
    builder.add(Record::Python(
        ProcessId(0),
        RecordedPythonInfo { version: "3.12.4".into(), has_frames: true, script, module },
    ));
    let mut recording = builder.finish();
    redact(&mut recording, ArgumentValues::Kept, PrivateUserAndHostNames::default);
    assert_eq!(recording.runs[0].python[&ProcessId(0)].script.as_deref(), Some("folder_1/acme.py"));
    anonymize(&mut recording);
    let saved = format!("{:?}", recording.records().collect::<Vec<_>>());
    assert!(saved.contains("3.12.4") && saved.contains("file_1.py") && !saved.contains("acme"), "{saved}");
}

#[test]
fn the_users_function_in_a_librarys_namespace_is_hidden_and_public_python_is_kept() {
    let mut builder = TestRecordingBuilder::native();
    let main = builder.thread();
    let python =
        "py:SGD.step@/home/bo/v/lib/python3.12/site-packages/torch/sgd.py#1 py:acme@/v/site-packages/acme/a.py#2";
    builder.spend(0.01, &[(main, ThreadState::Running, &format!("{python} app:at::native::acme@3 app:cutlass::acme"))]);
    let mut recording = builder.finish();
    anonymize(&mut recording);
    let saved = format!("{recording:?}");
    assert!(!saved.contains("acme") && !saved.contains("/bo/"), "{saved}");
    assert!(saved.contains("py::SGD.step") && saved.contains("/site-packages/torch/sgd.py"), "{saved}");
}

fn shared(command: &[&str], file_arguments: &[usize]) -> String {
    let mut recording = TestRecordingBuilder::native().finish();
    recording.runs[0].start.command = command.iter().map(ToString::to_string).collect();
    recording.runs[0].start.file_arguments = file_arguments.into();
    if command[0] == "env" {
        recording.runs[0].processes[0].role = ProcessRole::Debugger(DebuggerKind::Gdb);
    }
    redact(&mut recording, ArgumentValues::Hidden, PrivateUserAndHostNames::default);
    recording.runs[0].start.command.join(" ").replace("[redacted]", "?")
}

#[test]
fn only_option_names_sizes_and_existing_files_are_shared() {
    let kept = [
        "./app",
        "--steps",
        "100",
        "-j8",
        "--rate=1e-3",
        "-0.5",
        "-n=4",
        "model.depth=12",
        "-",
        "--",
        "in.dat",
        "--mesh=a.msh",
    ];
    assert_eq!(shared(&kept, &[10, 11]), kept.join(" "));
    let hidden =
        ["./app", "hunter2", "--login", "Tr0ub4dor", "-phunter2", "--x=abc", "LICENCE=abc", "c2VjcmV0=", "abcdefgh=="];
    assert_eq!(shared(&hidden, &[]), "./app ? --login ? -p? --x=? LICENCE=? ? ?");
    assert_eq!(
        shared(&["./app", "4111111111111111", "--pass", "1234", "https://hooks.example/app", "a b=c"], &[]),
        "./app ? --pass ? ? ?"
    );
}

#[test]
fn a_debuggers_command_line_keeps_its_commands_without_their_data() {
    let commands = ["break solve if n == 3", "set env KEYS abc", "r abc", "shell login abc", "call use(\"abc\")"];
    let commands = commands.map(|command| ["-ex", command]);
    assert_eq!(
        shared(
            &[&["env", "gdb", "-batch"], commands.as_flattened(), &["--args", "./app", "-ex", "abc"]].concat(),
            &[14]
        ),
        "env gdb -batch -ex break solve if n == 3 -ex set env -ex r -ex shell -ex call use(\"…\") --args ./app -e? ?"
    );
}

#[test]
fn a_programs_argument_is_no_debuggers_command() {
    assert_eq!(shared(&["./app", "gdb", "-ex", "abc", "/abc/app"], &[]), "./app ? -e? ? folder_1/app");
}

#[test]
fn a_number_stays_only_where_it_is_a_round_size() {
    let lines = [
        ("./app 2000 256 4711 8", "./app 2000 256 ? 8"),
        ("./app --pin 1000 20 -p10 -p 10 -p=10 -pin 10", "./app --pin ? ? -p? -p ? -p=? -p? ?"),
        ("./app --account=1000 PIN=10 user.id=7 pin 10", "./app --account=? PIN=? user.id=? ? ?"),
        ("./app --pin4711 --pin-47-11 --fp16 --pin -- 10", "./app --pin… --pin-… --fp16 --pin -- ?"),
        ("./app --steps 4711 --batch-size 64 -n 4", "./app --steps ? --batch-size 64 -n 4"),
    ];
    for (line, expected) in lines {
        assert_eq!(shared(&line.split(' ').collect::<Vec<_>>(), &[]), expected);
    }
}

#[test]
fn a_file_on_the_command_line_loses_its_folder_and_a_folder_is_hidden() {
    let command = ["/srv/kestrel/app", "--mesh=kestrel/a.msh", "kestrel", "-Ikestrel/", "../b.msh"];
    assert_eq!(shared(&command, &[1, 2, 3, 4]), "folder_1/app --mesh=folder_2/a.msh ? -I? ../b.msh");
}

#[test]
fn no_folder_stays_in_a_path_a_symbol_or_a_tools_output() {
    let mut builder = TestRecordingBuilder::native();
    let main = builder.thread();
    let stack = "py:fit@/kestrel/lib/python3.12/site-packages/model/kestrel/fit.py#2 /kestrel/app:main@kestrel/a.c#3 \
                 /kestrel/app:example.org/kestrel/grid.Sweep /usr/lib/kestrel/libgrid.so:grid::operator/ \
                 /usr/lib/x86_64-linux-gnu/libc.so.6:malloc";
    builder.spend(0.01, &[(main, ThreadState::Running, stack)]);
    builder.add(Record::DebuggerVersion("exec: /srv/big old kestrel/bin/cuda-gdb".into()));
    let mut recording = builder.finish();
    recording.frames[1].naming.functions[0].name = "each<(lambda at /srv/big kestrel/a.cu:3:9)>".into();
    redact(&mut recording, ArgumentValues::Hidden, PrivateUserAndHostNames::default);
    let saved = format!("{recording:?}");
    assert!(["kestrel", "big", " old"].iter().all(|folder| !saved.contains(folder)), "{saved}");
    let kept = [
        "/site-packages/model/",
        "/a.c\"",
        "(lambda at …/a.cu:3:9)",
        "…/grid.Sweep",
        "grid::operator/",
        "[installed]/folder_",
        "/usr/lib/x86_64-linux-gnu/libc.so.6",
    ];
    assert_eq!(kept.iter().find(|part| !saved.contains(**part)), None, "{saved}");
}

#[test]
fn a_thread_or_another_process_keeps_only_a_name_that_tells_nothing_new() {
    let mut builder = TestRecordingBuilder::native();
    let threads: [_; 5] = std::array::from_fn(|_| builder.thread());
    builder.spend(0.01, &[(threads[0], ThreadState::Running, "app:run_loader")]);
    let others = ["python3", "kestrel"].map(|name| GpuProcess { pid: Pid(7), name: Some(name.into()) }).into();
    builder.add(Record::Gpu(GpuUsageSnapshot {
        index: 0,
        name: "NVIDIA H200".into(),
        drives_display: false,
        has_program: true,
        others,
        is_seen_from_container: false,
    }));
    let mut recording = builder.finish();
    let names = ["app", "cuda-EvtHandlr", "Loader-3", "loader-4711", "kestrel"];
    for (thread, name) in recording.runs[0].threads.iter_mut().zip(names) {
        thread.name = name.into();
    }
    redact(&mut recording, ArgumentValues::Hidden, PrivateUserAndHostNames::default);
    let run = &recording.runs[0];
    let threads: Vec<_> = run.threads.iter().map(|thread| &thread.name).collect();
    assert_eq!(threads, ["app", "cuda-EvtHandlr", "Loader-3", "thread_1", "thread_2"]);
    let others: Vec<_> = run.gpus[0].others.iter().flat_map(|process| &process.name).collect();
    assert_eq!(others, ["python3", "process_1"]);
}

#[test]
fn no_role_folder_or_look_makes_the_users_code_public() {
    let mut builder = TestRecordingBuilder::debugged();
    let main = builder.thread();
    let stack = "/app:acme_forked /usr/bin/acme:acme_installed /usr/lib/libtorch_acme.so:acme_operator \
                 /app:acme_inlining@/usr/include/c++/12/vector#3 /app:PMPI_acme /app:cudaMallocAcme /app:__cudart12";
    builder.spend(0.01, &[(main, ThreadState::Running, stack)]);
    let mut recording = builder.finish();
    recording.runs[0].processes[0].role = ProcessRole::Helper;
    anonymize(&mut recording);
    let saved = format!("{recording:?}");
    assert!(!saved.to_lowercase().contains("acme") && !saved.contains("app"), "{saved}");
    assert!(saved.contains("__cudart12") && saved.contains("cudaFunction_"), "{saved}");
}
