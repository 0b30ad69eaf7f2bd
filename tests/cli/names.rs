//! Names, lines and debug files.

use crate::support::{RECORDING, Sandbox, in_repository, wait_until};

/// Builds libhot.so, strips it, keeps its debug info as debug/libhot.debug, and builds a program that calls it.
fn with_stripped_library() -> Sandbox {
    let sandbox = Sandbox::new();
    let flags = ["-shared", "-fPIC", "-fno-toplevel-reorder", "-Wl,--build-id=0xabcdef01"];
    sandbox.install("host/hot_library.c", &flags, "libhot.so");
    sandbox
        .shell("mkdir debug && objcopy --only-keep-debug libhot.so debug/libhot.debug && strip libhot.so")
        .succeeded();
    sandbox.link_hot_library_user();
    sandbox
}

fn names_the_hot_function(sandbox: &Sandbox, options: &[&str]) -> bool {
    sandbox.run(&[options, &["./app"]].concat()).succeeded();
    sandbox.folded().seconds_in(";main;enter;hidden_and_hot;") > 0.0
}

#[test]
fn stripped_code_is_named_by_its_start_and_never_by_the_export_before_it() {
    let sandbox = with_stripped_library();
    let symbol = sandbox.shell("nm debug/libhot.debug | grep hidden_and_hot").succeeded().stdout;
    let start = u64::from_str_radix(symbol.split(' ').next().unwrap(), 16).unwrap();
    assert!(!names_the_hot_function(&sandbox, &[]));
    let folded = sandbox.folded();
    assert!(folded.seconds_in(&format!(";enter;libhot+{start:#x};")) > 0.0, "{folded:#?}");
    assert_eq!(folded.seconds_in("neighbour"), 0.0);
}

#[test]
fn a_debug_file_is_found_by_build_id() {
    let sandbox = with_stripped_library();
    sandbox.shell("mkdir -p debug/.build-id/ab && mv debug/libhot.debug debug/.build-id/ab/cdef01.debug").succeeded();
    assert!(names_the_hot_function(&sandbox, &["--debug-dir", "debug"]));
}

#[test]
fn a_debug_file_is_found_by_its_link_unless_it_is_another_builds() {
    let sandbox = with_stripped_library();
    sandbox.shell("objcopy --add-gnu-debuglink=debug/libhot.debug libhot.so && mv debug .debug").succeeded();
    assert!(names_the_hot_function(&sandbox, &[]));
    sandbox.install("host/hot_library.c", &["-shared", "-fPIC", "-Wl,--build-id=0x01020304"], ".debug/libhot.debug");
    assert!(!names_the_hot_function(&sandbox, &[]));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn cpp_is_demangled_with_its_inlined_calls_and_lines() {
    let sandbox = Sandbox::new();
    sandbox.install("host/names.cpp", &[], "names");
    sandbox.run(&["./names"]).succeeded().said("names.cpp:6");
    sandbox.folded().assert_always_within("relax", ";main;mesh::smooth<3>;mesh::relax;");
}

#[test]
#[ignore = "needs rustc and gfortran"]
fn rust_and_fortran_are_readable_with_their_lines() {
    let (sandbox, sources) = (Sandbox::new(), in_repository("testprogs/languages"));
    let builds =
        [("rustc", "-O", "names.rs", ";names::mesh::Grid<"), ("gfortran", "-O1", "names.f90", ";mesh::relax;")];
    for (compiler, flag, source, name) in builds {
        // The compiler runs with the real home directory, where rustup keeps it.
        let mut build = std::process::Command::new(compiler);
        sandbox
            .finish(build.current_dir(sandbox.path("")).args(["-g", flag, "-o", "app"]).arg(sources.join(source)))
            .succeeded();
        sandbox.run(&["./app"]).succeeded();
        assert!(
            sandbox.folded().seconds_in(name) > 0.0 && sandbox.folded().seconds_in("mesh::relax;") > 0.0,
            "{:#?}",
            sandbox.folded()
        );
        assert!(sandbox.read(RECORDING).contains(&format!(r#"{source}","line":"#)));
    }
}

#[test]
fn a_debuginfod_server_is_never_asked() {
    let (sandbox, server) = (with_stripped_library(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let run = format!(
        "DEBUGINFOD_URLS=http://{} \"$DBGPROF\" run -o {RECORDING} --under gdb ./app",
        server.local_addr().unwrap()
    );
    sandbox.shell(&run).succeeded();
    assert!(sandbox.folded().seconds_in(";libhot+0x") > 0.0);
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn a_library_that_is_rewritten_in_place_does_no_harm() {
    let sandbox = with_stripped_library();
    sandbox.shell("cp libhot.so spare").succeeded();
    sandbox
        .run(&["sh", "-c", "for i in 1 2 3; do ./app; : > libhot.so; sleep 0.1; cat spare > libhot.so; done"])
        .succeeded();
    assert!(sandbox.folded().seconds_in(";main;enter;") > 0.0);
}

#[test]
fn of_a_gigabyte_of_debug_info_only_the_sampled_unit_is_read() {
    let sandbox = Sandbox::with("debuggee");
    sandbox
        .shell(&format!("python3 {} debuggee", in_repository("testprogs/tools/widen_debug_info.py").display()))
        .succeeded();
    let mut job = sandbox.start_run(&["./debuggee", "1000000000", "100000"]);
    wait_until("lines are recorded", || sandbox.dbgprof(&["report", RECORDING]).stdout.contains("debuggee.c:"));
    // dbgprof maps the file, so the pages that it has touched show in its own mappings.
    let mappings = std::fs::read_to_string(format!("/proc/{}/smaps", job.worker())).unwrap();
    let kib = |field| {
        let line = mappings.split_once("/debuggee\n").unwrap().1.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    assert!(kib("Size:") > 1 << 20 && kib("Rss:") < 8 << 10, "{} KiB", kib("Rss:"));
    job.signal(nix::sys::signal::Signal::SIGTERM);
    job.finish();
}
