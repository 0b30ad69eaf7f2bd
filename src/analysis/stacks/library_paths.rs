//! Tells from its path whether a source file or a module is library code: code from the system's folders, from an
//! installed package or from the CUDA toolkit, and code that a library generated.

use crate::cuda::libraries::{TOOLKIT_TARGETS, is_in_install_directory};
use regex::{Regex, bytes};
use std::sync::LazyLock;

/// `--anonymize` puts this before the new name of a library's file, so that it stays library code.
pub const ANONYMIZED_LIBRARY_FOLDER: &str = "[installed]/";

/// Matches the folder that holds Python's packages or its standard library.
const PYTHON_FOLDER: &str = r"/(?:site-packages|dist-packages|lib(?:64)?/python3\.\d+t?)/";

/// Every report needs this pattern, and it compiles much faster without Unicode classes.
static LIBRARY_PATH: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let patterns = [
        r"^/(?:usr/(?:local/)?)?(?:lib|lib32|lib64|libexec|include)/",
        r"^/(?:usr/)?s?bin/|^/nix/store/|^/opt/(?:nvidia|intel|rh|cray)/",
        PYTHON_FOLDER,
        r"/\.?(?:conda|(?:ana|mini)conda\d?|miniforge\d?|(?:micro)?mamba(?:forge)?|pixi)/(?:envs/[^/]+/)?(?:lib|include)/",
        r"/opt/spack/|/_deps/|/(?:third[_-]?|3rd)party/|/vcpkg_installed/|/\.conan2?/|/\.cargo/(?:registry|git)/",
        r"/pkg/mod/|^/usr/(?:local|share)/go[-/]",
        r"/\.triton/|/__triton_launcher\.|/torchinductor_[^/]*/",
    ];
    bytes::RegexBuilder::new(&patterns.join("|")).unicode(false).build().expect("a fixed pattern")
});

pub fn is_library_path(path: &str) -> bool {
    // Python gives code without a file a name such as `<frozen importlib._bootstrap>`. IPython does so for its cells.
    (path.starts_with('<') && !path.starts_with("<ipython-input"))
        || LIBRARY_PATH.is_match(path.as_bytes())
        || path_in_system_headers(path).is_some()
        || is_in_install_directory(path)
        || path.starts_with(ANONYMIZED_LIBRARY_FOLDER)
}

/// If the file is a header of the system or of the CUDA toolkit, or is in Rust's standard library, returns the end of
/// its path from the folder that shows this.
pub fn path_in_system_headers(file: &str) -> Option<&str> {
    let has_version = |part: &&str| {
        let next = part.strip_prefix("/include/c++/").map(|rest| rest.trim_start_matches('v'));
        next.is_none_or(|next| next.starts_with(|c: char| c.is_ascii_digit()))
    };
    let marks = ["/usr/include/", "/include/c++/", "/rustc/"];
    marks.iter().chain(&TOOLKIT_TARGETS).filter_map(|mark| Some(&file[file.find(mark)?..])).find(has_version)
}

/// Whether the file is in a Python package that is not part of the standard library.
pub fn is_installed_package(path: &str) -> bool {
    path.contains("/site-packages/") || path.contains("/dist-packages/")
}

/// The name by which a Python program imports the package that holds this file, such as `torch`.
pub fn python_package(path: &str) -> Option<&str> {
    static AFTER_LAST_FOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r".*{PYTHON_FOLDER}(?:lib-dynload/)?(\w+)")).expect("a fixed pattern"));
    Some(AFTER_LAST_FOLDER.captures(path)?.get(1)?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn installed_code_is_library_code_and_a_project_is_not() {
        let installed = [
            "/usr/lib/x86_64-linux-gnu/libfftw3.so.3",
            "/lib64/libm-2.28.so",
            "/usr/local/cuda-13.0/lib64/libcublas.so.13",
            "/opt/hpc/cuda/targets/x86_64-linux/include/thrust/reduce.h",
            "~/venv/lib/python3.12/site-packages/torch/nn/modules/linear.py",
            "~/.local/share/uv/python/cpython-3.13/lib/python3.13/threading.py",
            "~/miniconda3/envs/ml/lib/libopenblas.so.0",
            "/src/build/_deps/fmt-src/include/fmt/format.h",
            "~/.triton/cache/AB12/__triton_launcher.cpython-312-x86_64-linux-gnu.so",
            "/usr/lib/go-1.19/src/runtime/proc.go",
            "<frozen importlib._bootstrap>",
        ];
        installed.iter().for_each(|path| assert!(is_library_path(path), "{path}"));
        let own = [
            "/usr/src/app/train.py",
            "~/solver/lib/libsolver.so",
            "~/solver/include/c++/grid.h",
            "~/lib/python3_tools/plot.py",
            "~/anaconda_project/lib/model.py",
            "/usr/local/bin/solver",
            "/usr/local/cuda-samples/solver",
            "<ipython-input-3-abcdef>",
            "~/.cache/torch_extensions/py312/fused/fused.so",
        ];
        own.iter().for_each(|path| assert!(!is_library_path(path), "{path}"));
    }

    #[test]
    fn a_package_is_named_as_it_is_imported() {
        let paths = ["/v/lib/python3.12/site-packages/torch/nn/linear.py", "/usr/lib/python3.9/random.py", "/src/a.py"];
        assert_eq!(paths.map(python_package), [Some("torch"), Some("random"), None]);
    }
}
