use super::*;
use crate::cuda::CudaPath;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{StackEndReason, StackId, ThreadState};

const PACKAGES: &str = "/venv/lib/python3.12/site-packages";
const LAUNCH: &str = "libcuda.so.1:cuLaunchKernel libcuda.so.1:";

fn with_class<T>(stack: &str, read: impl FnOnce(&StackClassification) -> T) -> T {
    let mut builder = TestRecordingBuilder::native();
    let main = builder.thread();
    builder
        .spend(0.01, &[(main, ThreadState::Running, &stack.replace("PACKAGES", PACKAGES).replace("LAUNCH", LAUNCH))]);
    let mut recording = builder.finish();
    recording.stacks[0].end = StackEndReason::BadFrame;
    read(ClassifiedStacks::of(&recording).get(StackId(0)))
}

/// The library call and the site, as `CALL from SITE`.
fn place(stack: &str) -> String {
    with_class(stack, |class| {
        let site = class.site.as_ref().map(ToString::to_string);
        [class.library_call.clone(), site].map(|part| part.unwrap_or("nothing".into())).join(" from ")
    })
}

#[test]
fn the_place_is_the_users_innermost_line_with_the_outermost_library_call() {
    let cases = [
        (
            "app:main@3 app:step@8 /usr/lib/libcublas.so.13:cublasSgemm_v2 /usr/lib/libcublas.so.13: LAUNCH",
            "cublasSgemm from step at app.cu:8",
        ),
        (
            "app:step@8 app:Kokkos::parallel_for<Push>@/src/extern/kokkos/parallel.hpp#70 LAUNCH",
            "Kokkos::parallel_for<Push> from step at app.cu:8",
        ),
        (
            "app:main@3 app:std::invoke@/usr/include/c++/12/functional#9 app:callback@20 LAUNCH",
            "nothing from callback at app.cu:20",
        ),
        ("app:main app:step app:thrust::reduce<float> LAUNCH", "thrust::reduce from step"),
        ("app:main@3 /lib64/libm-2.28.so:exp", "nothing from main at app.cu:3"),
        (
            "python3: py:fit@/src/a.py#4 py:_wrap@PACKAGES/kit/core.py#1 py:Model.run@PACKAGES/kit/core.py#9 PACKAGES/kit/c.so:go@7 LAUNCH",
            "kit.Model.run from py::fit at a.py:4",
        ),
        (
            "python3: py:<module>@<string>#1 py:draw@PACKAGES/kit/core.py#9 LAUNCH",
            "kit.draw from py::<module> at <string>:1",
        ),
        ("python3: py:fit@/src/a.py#4 py:Point.__init__@<string>#2", "Point.__init__ from py::fit at a.py:4"),
    ];
    cases.iter().for_each(|(stack, expected)| assert_eq!(place(stack), *expected));
}

#[test]
fn without_the_users_code_a_library_function_stands_in_only_if_it_says_where() {
    assert_eq!(place("/usr/bin/tool:main /usr/bin/tool:work libc.so.6:write"), "nothing from work");
    assert_eq!(place("python3: py:serve@PACKAGES/kit/main.py#5"), "nothing from py::serve at main.py:5");
    assert_eq!(place("python3: PACKAGES/kit/c.so:launch@7 LAUNCH"), "nothing from nothing");
    assert!(!with_class("/usr/bin/tool:main", |class| class.has_own_site()));
}

#[test]
fn a_users_function_that_is_named_like_cudas_is_not_the_driver() {
    for name in ["cudaInit", "cudaFreeBuffers", "cudaMemcpyHalo"] {
        let seen = with_class(&format!("app:main app:{name}"), |class| (class.path, class.in_driver));
        assert_eq!(seen, (CudaPath::None, false), "{name}");
        let inner = format!("app:main app:{name}@5 app:cudaDeviceSynchronize app:__cudart1");
        assert_eq!(with_class(&inner, |class| class.path), CudaPath::Sync);
        assert_eq!(place(&inner), format!("nothing from {name} at app.cu:5"));
    }
}

#[test]
fn a_go_stack_is_complete_at_the_start_of_its_goroutine() {
    assert_eq!(
        with_class("app:runtime.goexit.abi0 app:runtime.main app:main.main", |class| class.end),
        StackEndReason::Complete
    );
    assert_eq!(
        with_class("app:runtime.systemstack.abi0 app:runtime.gcDrain", |class| class.end),
        StackEndReason::BadFrame
    );
}

#[test]
fn an_installed_program_is_the_users_own_code() {
    let native = "/usr/local/lib/libacme.so:step@8 /usr/local/lib/libacme.so:thrust::fill<int>@/usr/include/thrust/fill.h#3 LAUNCH";
    assert_eq!(place(native), "thrust::fill from step at app.cu:8");
    let package = "py:fit@PACKAGES/acme/fit.py#4 py:draw@PACKAGES/kit/core.py#9 LAUNCH";
    for start in ["py:_run_module_as_main@<frozen>#1", "py:<module>@/venv/bin/acme#8"] {
        assert_eq!(place(&format!("python3: {start} {package}")), "kit.draw from py::fit at fit.py:4");
    }
    let under_a_runner = "python3: py:_run_module_as_main@<frozen>#1 py:run@PACKAGES/kit/run.py#2 py:test@/src/a.py#4";
    assert_eq!(place(&format!("{under_a_runner} py:draw@PACKAGES/kit/core.py#9")), "kit.draw from py::test at a.py:4");
}

#[test]
fn the_users_function_in_a_librarys_namespace_is_the_users() {
    assert_eq!(place("app:main@3 app:at::native::fused@9 LAUNCH"), "nothing from at::fused at app.cu:9");
}

/// The site of each stack in a recording that has them all.
fn sites(stacks: &[&str]) -> Vec<String> {
    let mut builder = TestRecordingBuilder::native();
    let main = builder.thread();
    for stack in stacks {
        builder.spend(0.01, &[(main, ThreadState::Running, &stack.replace("LAUNCH", LAUNCH))]);
    }
    let recording = builder.finish();
    let classified = ClassifiedStacks::of(&recording);
    (0..stacks.len())
        .map(|index| classified.get(StackId::from_index(index)).site.as_ref().unwrap().to_string())
        .collect()
}

#[test]
fn a_function_through_which_many_callers_reach_cuda_is_no_place() {
    let checked = |line| format!("app:main@3 app:step@{line} app:checked@50 libcuda.so.1:cuCtxSynchronize");
    let stacks = [10, 11, 12, 13].map(checked);
    assert_eq!(
        sites(&stacks.each_ref().map(String::as_str)),
        [10, 11, 12, 13].map(|line| format!("step at app.cu:{line}"))
    );
    assert_eq!(sites(&[&stacks[0]]), ["checked at app.cu:50"]);
}

#[test]
fn a_function_that_launches_its_callers_lambda_is_no_place() {
    let stack = "app:main@3 app:step@10 app:forall<step()::{lambda(int)#1}>@40 LAUNCH";
    assert_eq!(sites(&[stack]), ["step at app.cu:10"]);
}
