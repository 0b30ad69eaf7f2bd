//! However a binary was linked, and whatever happens to it, its code keeps its own names.

use crate::support::{
    RECORDING, Sandbox, each_way, in_repository, samplers, turns_for_milliseconds, variants, with_samplers_in_turn,
};

#[test]
#[ignore = "needs lld and musl"]
fn every_linker_and_libc_gives_the_same_names() {
    let (sandbox, source) = (Sandbox::new(), in_repository("testprogs/host/phases.c"));
    let builds = [
        "cc -fuse-ld=bfd -no-pie",
        "cc -fuse-ld=gold -pie",
        "cc -fuse-ld=lld -pie",
        "cc -fuse-ld=lld -no-pie",
        "cc -static",
        "cc -static-pie",
        "musl-gcc",
        "musl-gcc -static",
    ];
    for (build, sampler) in with_samplers_in_turn(&builds) {
        sandbox.shell(&format!("{build} -O1 -g -fno-inline -pthread -o app {}", source.display())).succeeded();
        for under in variants([&[][..]], [&["--under", "gdb"][..]]) {
            let summary = sandbox.run_with(sampler, &[under, &["./app", "0.1", "0", "0"]].concat()).succeeded().stderr;
            sandbox.assert_caught_in(";main;time_phase;compute;");
            assert!(sandbox.read(RECORDING).contains("phases.c"), "{build}: {summary}");
        }
    }
}

#[test]
fn libraries_that_follow_each_other_at_one_address_keep_their_own_time() {
    let sandbox = Sandbox::with("swap_libraries");
    for name in ["a", "b"] {
        sandbox.install(
            "host/swap_libraries.c",
            &["-shared", "-fPIC", &format!("-DNAME={name}")],
            &format!("lib{name}.so"),
        );
    }
    each_way(|way| {
        let stopwatch = sandbox.run(&[way, &["--rate", "500", "./swap_libraries"]].concat()).succeeded();
        let (folded, [a, b]) = (sandbox.folded(), ["a", "b"].map(|name| *stopwatch.figures(name).last().unwrap()));
        let share = folded.seconds_in(";enter;a;") / folded.seconds_in(";enter;");
        assert!((share - a / (a + b)).abs() < 0.12, "{way:?}: {share} against {a} and {b}: {}", stopwatch.stderr);
    });
}

#[test]
fn a_sample_is_never_named_after_a_library_that_came_later() {
    let sandbox = Sandbox::with("quick_swaps");
    for (flag, name) in [("-DA", "liba.so"), ("-DB", "libb.so")] {
        sandbox.install("host/quick_swaps.c", &["-shared", "-fPIC", "-fno-toplevel-reorder", flag], name);
    }
    sandbox.run_with("perf", &["./quick_swaps"]).succeeded();
    let folded = sandbox.folded();
    assert!(folded.seconds_in(";used;") > 0.0 && folded.seconds_in(";never;") == 0.0, "{folded:#?}");
}

#[test]
fn a_rebuild_in_mid_run_changes_no_name() {
    for sampler in samplers() {
        let sandbox = Sandbox::new();
        sandbox.install("host/hot_library.c", &["-shared", "-fPIC"], "libhot.so");
        sandbox.link_hot_library_user();
        sandbox.install("host/hot_library.c", &["-shared", "-fPIC", "-Dhidden_and_hot=impostor"], "rebuilt.so");
        // Root could open the old file through /proc at any time, so dbgprof runs as an ordinary user.
        let mut job =
            sandbox.start_as_ordinary_user(&format!("\"$DBGPROF\" run --sampler {sampler} -o {RECORDING} ./app go"));
        sandbox.wait_for_stack("main;usleep");
        sandbox.shell("rm app && mv rebuilt.so libhot.so && touch go").succeeded();
        job.finish().succeeded();
        sandbox.folded().assert_always_within(";enter;", ";main;enter;");
        assert!(sandbox.folded().seconds_in(";hidden_and_hot;") > 0.0 && !sandbox.read(RECORDING).contains("impostor"));
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_program_in_other_namespaces_has_the_names_of_the_file_that_it_sees() {
    let sandbox = Sandbox::with("debuggee");
    sandbox.shell("cp /bin/true app").succeeded();
    let turns = turns_for_milliseconds(3.0);
    let inside = |command| format!("mount --bind debuggee app && {command} ./app 50 {turns}");
    for (sampler, command) in [("perf", ""), ("ptrace", ""), ("perf", "gdb -batch -ex run --args")] {
        sandbox.run_with(sampler, &["unshare", "-Urmpf", "--mount-proc", "sh", "-c", &inside(command)]).succeeded();
        sandbox.assert_caught_in(";main;run;work;");
    }
    // dbgprof cannot borrow this debugger, because the thread has another id in the debugger's pid namespace.
    let output = sandbox
        .run_with("ptrace", &["unshare", "-Urmpf", "--mount-proc", "sh", "-c", &inside("gdb -batch -ex run --args")]);
    assert!(output.succeeded().said("pid namespace").stdout.contains("result"));
}

#[test]
fn damaged_elf_and_dwarf_give_less_and_do_no_harm() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    sandbox.install("host/hot_library.c", &["-shared", "-fPIC"], "libhot.so");
    sandbox.link_hot_library_user();
    let (sound, sections) =
        (std::fs::read(sandbox.path("libhot.so")).unwrap(), sandbox.shell("objdump -h libhot.so").stdout);
    let place = |name: &str| {
        let fields: Vec<_> =
            sections.lines().find(|line| line.contains(&format!(" {name} "))).unwrap().split_whitespace().collect();
        let [size, offset] = [2, 5].map(|field| usize::from_str_radix(fields[field], 16).unwrap());
        offset..offset + size
    };
    let names = [".eh_frame_hdr", ".eh_frame", ".debug_info", ".debug_abbrev", ".debug_line", ".debug_aranges"];
    let tables = place(".debug_line_str").end..sound.len();
    let mut damaged = vec![sound[..place(".debug_info").start + 20].to_vec()];
    damaged.extend(names.map(place).into_iter().chain([tables]).map(|range| {
        let mut bytes = sound.clone();
        (0..range.len() / 8).for_each(|_| bytes[random.usize(range.clone())] = random.u8(..));
        bytes
    }));
    for (bytes, sampler) in damaged.iter().zip(samplers().iter().cycle()) {
        std::fs::write(sandbox.path("libhot.so"), bytes).unwrap();
        let summary = sandbox.run_with(sampler, &["./app"]).succeeded().stderr;
        assert!(!summary.contains("panicked") && sandbox.report().last_run().cost("own") > 0.03, "{summary}");
    }
}
