//! The user's own `~/.gdbinit` applies, but does not change the program's work or hide its end.

use crate::support::{Sandbox, debuggers};

fn with_init_file(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    [".gdbinit", ".cuda-gdbinit"].iter().for_each(|name| std::fs::write(sandbox.path(name), text).unwrap());
    sandbox
}

#[test]
fn logging_with_redirect_keeps_its_log_and_the_exit_code() {
    for debugger in debuggers() {
        let sandbox = with_init_file(
            "set logging file log\nset logging overwrite on\nset logging redirect on\nset logging enabled on\necho early\n",
        );
        sandbox.run(&["--no-warm-up", "--under", &debugger, "sh", "-c", "exit 9"]).exited(9);
        assert!(sandbox.read("log").starts_with("early") && sandbox.read("log").contains("exited with code 011"));
    }
}

#[test]
fn commands_on_the_command_line_cannot_take_the_arguments_or_the_output_away() {
    let commands = ["set exec-wrapper env A=1", "set logging redirect on", "set logging enabled on"]
        .map(|command| ["--ex", command]);
    let arguments =
        [&["--no-warm-up", "--under", "gdb"], commands.as_flattened(), &["sh", "-c", "echo $0; exit 9", "word"]]
            .concat();
    assert_eq!(Sandbox::new().run(&arguments).exited(9).stdout, "word\nword\n");
}

#[test]
fn a_hook_that_quits_at_the_programs_end_keeps_its_status() {
    let hooks = [
        "define hook-stop\nif $_thread == 0\nquit\nend\nend\n",
        "python gdb.events.exited.connect(lambda event: gdb.execute('quit'))\n",
        "define hookpost-run\nquit\nend\n",
    ];
    for hook in hooks {
        let sandbox = with_init_file(hook);
        for (script, code) in [("true", 0), ("exit 9", 9), ("kill -KILL $$", 137)] {
            sandbox.run(&["--no-warm-up", "--under", "gdb", "sh", "-c", script]).exited(code).said("Saved to");
        }
    }
}

#[test]
fn both_runs_get_the_same_arguments_and_folder() {
    let settings = ["set args other < /no/file\ncd /usr\n", "set cwd /usr\n", "define hook-run\nset args other\nend\n"];
    for (text, debugger) in settings.into_iter().zip(debuggers().iter().cycle()) {
        let sandbox = with_init_file(text);
        sandbox.shell("cp /bin/sh show").succeeded();
        let program = [
            "./show",
            "-c",
            "echo $PWD $(pwd -P) $(tr '\\0' '|' < /proc/$$/cmdline | tail -c 9) $(head -c 6 /proc/$$/cmdline)",
            "",
            "a 'b",
        ];
        let output = sandbox.run(&[&["--no-warm-up", "--under", debugger], &program[..]].concat()).succeeded().stdout;
        let [alone, debugged] = output.lines().collect::<Vec<_>>()[..] else { panic!("{output}") };
        assert!(alone == debugged && alone.ends_with("||a 'b| ./show"), "{text}: {output}");
    }
}
