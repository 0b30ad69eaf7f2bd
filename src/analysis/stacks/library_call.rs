//! Names the outermost library call below the user's code, as the user wrote it: `aten::linear`, `thrust::reduce`,
//! `cublasSgemm` or `import torch`.

use super::calls::{FunctionOnStack, operator_of};
use super::frameworks::{RuntimeFramework, operator_label};
use super::library_paths::{is_library_path, python_package};
use super::owner::CodeCategory;
use crate::cpp_names::shorten;
use crate::cuda::api::documented_name;

/// Functions with these in their names only pass a call on from Python to native code.
const BINDING_MARKS: [&str; 6] = ["_tp_", "vectorcall", "fastcall", "pybind11::", "nanobind::", "ffi_call"];

/// `calls` are those below the user's innermost function and above any CUDA call.
pub(super) fn library_call(calls: &[FunctionOnStack]) -> Option<String> {
    let is_librarys = |call: &&FunctionOnStack| {
        call.owner == CodeCategory::Library && call.framework != Some(RuntimeFramework::Python)
    };
    let mut library = calls.iter().filter(is_librarys);
    let outermost = library.clone().next()?;
    if outermost.is_python_import() {
        return Some(library.find_map(package_of).map_or("import".into(), |package| format!("import {package}")));
    }
    let by_module = || {
        package_of(outermost)
            .or(outermost.module.filter(|module| is_library_path(&module.path)).map(|module| module.short_name()))
            .map(String::from)
    };
    operator_of(calls).map(operator_label).or_else(|| library.find_map(public_name)).or_else(by_module)
}

/// The library's Python function through which the user's line reaches an operator, such as `torch.Linear.forward`. `calls` are
/// those of [`library_call`].
pub fn python_call_above_operator(calls: &[FunctionOnStack]) -> Option<String> {
    let operator = calls.iter().position(|call| call.operator().is_some())?;
    let in_python = calls[..operator].iter().filter(|call| call.python_name().is_some());
    in_python.take_while(|call| !call.is_python_import()).find_map(public_name)
}

fn package_of<'r>(call: &FunctionOnStack<'r>) -> Option<&'r str> {
    python_package(call.module.map(|module| &module.path).or(call.source().map(|source| &source.file))?)
}

/// `None` for a function that the library's users do not know by name.
fn public_name(call: &FunctionOnStack) -> Option<String> {
    let symbol = call.symbol()?;
    if let Some(name) = call.python_name().map(String::from).or_else(|| cython_name(symbol)) {
        let function = name.rsplit('.').next()?;
        let is_public = !name.contains('<') && (!function.starts_with('_') || function.ends_with("__"));
        return is_public.then(|| package_of(call).map_or(name.clone(), |package| format!("{package}.{name}")));
    }
    let is_public = !symbol.starts_with('_') && !BINDING_MARKS.iter().any(|mark| symbol.contains(mark));
    // cuBLAS and its relatives export versions such as `cublasSgemm_v2`.
    is_public.then(|| if symbol.contains("::") { shorten(symbol).into() } else { documented_name(symbol).into() })
}

/// The class or module, and the function, in a symbol that Cython made. `RawKernel.__call__` is the name in
/// `__pyx_pw_4cupy_5_core_3raw_9RawKernel_5__call__`.
fn cython_name(symbol: &str) -> Option<String> {
    let mut rest = ["__pyx_pw_", "__pyx_pf_", "__pyx_f_"].iter().find_map(|start| symbol.strip_prefix(start))?;
    let mut scope = None;
    // Each scope has its length in front. The function may have a serial number in front instead.
    loop {
        let name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = rest[..rest.len() - name.len()].parse().ok();
        let split = length.and_then(|length| name.split_at_checked(length));
        match split.and_then(|(inner, after)| Some((inner, after.strip_prefix('_')?))) {
            Some((inner, after)) if after.contains(char::is_alphabetic) => (scope, rest) = (Some(inner), after),
            _ => return Some(format!("{}.{name}", scope?)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_cythons_symbols() {
        let name = |symbol| cython_name(symbol).unwrap();
        assert_eq!(name("__pyx_pw_4cupy_5_core_3raw_9RawKernel_5__call__"), "RawKernel.__call__");
        assert_eq!(name("__pyx_pw_4cupy_5_core_3raw_9RawKernel_6__call__"), "RawKernel.__call__");
        assert_eq!(name("__pyx_pw_4cupy_5_core_4core_13_ndarray_base_129__mul__"), "_ndarray_base.__mul__");
        assert_eq!(name("__pyx_f_13cupy_backends_4cuda_3api_6driver_launchKernel"), "driver.launchKernel");
        assert_eq!(["__pyx_f_", "__pyx_pw_99é", "__Pyx_PyObject_Call"].map(cython_name), [None, None, None]);
    }
}
