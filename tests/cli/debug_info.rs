//! Debug info is found in each form that distributions and build systems leave it in.

use crate::support::{RECORDING, Sandbox, in_repository};

/// `script` can call `build FLAGS…` to make libhot.so. Returns whether the hot function is named, and whether the
/// function that is inlined into it is named. Only DWARF has the name of the inlined one.
fn known_after(script: &str) -> (bool, bool) {
    let (sandbox, sources) = (Sandbox::new(), in_repository("testprogs/host").display().to_string());
    let build = format!(
        "build() {{ cc -O1 -g -shared -fPIC -fno-inline -c \"$@\" {sources}/hot_library.c -o hot.o && cc -shared \"$@\" hot.o -o libhot.so; }}"
    );
    let app = format!("cc -o app {sources}/hot_library_user.c -L. -lhot '-Wl,-rpath,$ORIGIN'");
    sandbox.shell(&format!("set -e; {build}; {script}; {app}")).succeeded();
    sandbox
        .finish(
            sandbox
                .command(crate::support::DBGPROF)
                .env_remove("XDG_CACHE_HOME")
                .args(["run", "-o", RECORDING, "./app"]),
        )
        .succeeded();
    let folded = sandbox.folded();
    (folded.seconds_in(";enter;hidden_and_hot;") > 0.0, folded.seconds_in(";hidden_and_hot;spin;") > 0.0)
}

const ALL: (bool, bool) = (true, true);

#[test]
fn compressed() {
    for method in ["zlib", "zlib-gnu", "zstd"] {
        assert_eq!(
            known_after(&format!("build; objcopy --compress-debug-sections={method} libhot.so")),
            ALL,
            "{method}"
        );
    }
}

#[test]
#[ignore = "needs xz"]
fn as_packed_symbols() {
    let script = "build; objcopy --only-keep-debug libhot.so mini; strip -g mini; xz mini; strip libhot.so; \
                  objcopy --add-section .gnu_debugdata=mini.xz libhot.so";
    assert_eq!(known_after(script), (true, false));
}

#[test]
fn in_the_cache_of_debuginfod_unless_it_is_another_builds() {
    let cached = |id| {
        format!(
            "build -Wl,--build-id=0x{id}; mkdir -p .cache/debuginfod_client/abcdef; cp libhot.so .cache/debuginfod_client/abcdef/debuginfo; \
             build -Wl,--build-id=0xabcdef; strip libhot.so"
        )
    };
    assert_eq!([known_after(&cached("abcdef")), known_after(&cached("123456"))], [ALL, (false, false)]);
}

#[test]
#[ignore = "needs dwz"]
fn shared_out_by_dwz() {
    let script = "build; cp libhot.so twin.so; mkdir shared; dwz -m shared/common -r libhot.so twin.so";
    assert_eq!(
        [known_after(script), known_after(&format!("{script}; cp twin.so shared/common"))],
        [ALL, (true, false)]
    );
}

#[test]
fn split_into_files_or_a_package_unless_they_are_another_builds() {
    assert_eq!(known_after("build -gsplit-dwarf"), ALL);
    assert_eq!(known_after("build -gsplit-dwarf -gdwarf-4; dwp -e libhot.so; rm hot.dwo"), ALL);
    assert_eq!(
        known_after("build -gsplit-dwarf -Dspin=other; mv hot.dwo old; build -gsplit-dwarf; mv old hot.dwo"),
        (true, false)
    );
}

#[test]
fn spread_over_units_by_link_time_optimisation() {
    assert_eq!(known_after("build -flto"), ALL);
}
