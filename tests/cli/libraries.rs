//! Programs that reach CUDA through a library. The recordings are of the programs in testprogs/cuda, on a real GPU and
//! without perf_event.

use crate::support::{Sandbox, fixture};
use serde_json::Value;

const RECORDINGS: [&str; 5] = ["pytorch", "cupy", "triton", "thrust", "lambdas"];

fn render(name: &str, format: &str, options: &[&str]) -> String {
    Sandbox::new().render(&fixture(&format!("libraries/{name}.dbgprof")), format, options)
}

fn finding(name: &str, id: &str, options: &[&str]) -> Value {
    let report: Value = serde_json::from_str(&render(name, "json", options)).unwrap();
    report["findings"].as_array().unwrap().iter().find(|finding| finding["id"] == id).unwrap().clone()
}

#[test]
fn launches_are_placed_at_the_users_line_with_the_library_call_beside_it() {
    let expected = [
        ("pytorch", "train.py", "aten::linear", 15),
        ("pytorch", "train.py", "aten::mm", 24),
        ("cupy", "cupy_loop.py", "cupy.RawKernel.__call__", 21),
        ("triton", "triton_loop.py", "triton.JITFunction.run", 22),
        ("thrust", "thrust_solver.cu", "cublasSgemm", 20),
        ("thrust", "thrust_solver.cu", "thrust::transform<saxpy>", 22),
    ];
    for (name, file, library_call, line) in expected {
        let launches = finding(name, "launch-overhead", &[]);
        let places = launches["places"].as_array().unwrap();
        let is_in_file = |place: &&Value| place["file"].as_str().is_some_and(|path| path.ends_with(file));
        let in_file: f64 = places.iter().filter(is_in_file).map(|place| place["seconds"].as_f64().unwrap()).sum();
        assert!(in_file > 0.85 * launches["seconds"].as_f64().unwrap(), "{launches:#}");
        assert!(launches["where"].as_str().unwrap().contains(&format!(" at {file}:")), "{launches:#}");
        assert!(
            places.iter().any(|place| place["library_call"] == library_call && place["line"] == line),
            "{launches:#}"
        );
    }
}

#[test]
fn the_summary_names_the_script_and_its_kernels_within_100_columns() {
    let expected: [&[&str]; 5] = [
        &["train.py", "import torch"],
        &["cupy_loop.py", "cupy.RawKernel.__call__", "launch diffuse"],
        &["triton_loop.py", "relax in triton.JITFunction.run"],
        &["thrust_solver", "thrust::transform<saxpy>", "sm80_xmma_gemm"],
        &["lambdas", "each<main::lambda#1>", "grid::sweep<4, grid::smooth::lambda#1>"],
    ];
    for (name, texts) in RECORDINGS.into_iter().zip(expected) {
        let summary = render(name, "text", &[]);
        assert!(summary.starts_with(texts[0]) && texts.iter().all(|text| summary.contains(text)), "{summary}");
        assert!(summary.lines().all(|line| line.chars().count() <= 100), "{summary}");
        assert!(
            ["THRUST_", "Unvdl", "__pyx", "%  cuLaunchKernel"].iter().all(|raw| !summary.contains(raw)),
            "{summary}"
        );
    }
}

#[test]
fn the_json_and_the_page_have_a_kernels_full_name() {
    let full = "cub::CUB_300001_SM_900::detail::transform::transform_kernel";
    let launches = finding("thrust", "launch-overhead", &[]);
    let is_transform = |place: &&Value| place["short_kernel"] == "cub::transform::transform_kernel<saxpy>";
    let transform = launches["places"].as_array().unwrap().iter().find(is_transform).unwrap();
    assert!(transform["kernel"].as_str().unwrap().starts_with(full), "{transform:#}");
    let page = render("thrust", "html", &[]);
    assert!(page.contains(&format!("<code>{full}")), "the page lacks the full name");
    assert!(
        page.contains(r#"["cublasSgemm_v2","libcublas","library"]"#)
            && page.contains(r#"["step","thrust_solver","user"]"#)
    );
}

/// The kernel's symbol on the GPU is `_Z4eachIZ4mainEUliE_EvT_`, which differs from the name in its stub.
#[test]
fn the_sanitizers_filter_is_a_part_of_the_kernels_symbol() {
    let remedy = finding("lambdas", "sanitizer", &[])["remedies"].to_string();
    let filters: Vec<_> = remedy.split("kns=").skip(1).map(|rest| rest.split('`').next().unwrap()).collect();
    assert_eq!(filters, ["each"]);
}

#[test]
fn anonymized_library_code_is_still_library_code() {
    for name in ["cupy", "triton", "thrust"] {
        let lines = |options| {
            let launches = finding(name, "launch-overhead", options);
            launches["places"].as_array().unwrap().iter().take(3).map(|place| place["line"].clone()).collect::<Vec<_>>()
        };
        assert_eq!(lines(&["--anonymize"]), lines(&[]), "{name}");
        // PyTorch has files of its own whose names begin like the kernel's.
        let page = render(name, "html", &["--anonymize"]).replace("relaxed_", "");
        let own = ["simulate", "diffuse", "relax", "saxpy", "_loop.py", "thrust_solver", "/tmp/demo"];
        assert_eq!(own.iter().find(|name| page.contains(**name)), None);
    }
}
