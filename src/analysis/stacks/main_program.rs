//! Finds the user's code on a stack where paths alone show none, because the program itself is installed or has no file.

use super::calls::{FunctionOnStack, is_library_function};
use super::frameworks::RuntimeFramework;
use super::library_paths::{is_installed_package, python_package};
use super::owner::CodeCategory;

pub(super) fn mark_main_program_as_own(calls: &mut [FunctionOnStack]) {
    let own = match calls.iter().any(|call| call.framework == Some(RuntimeFramework::Python)) {
        true => typed_python(calls).or_else(|| installed_python(calls)),
        false => installed_native(calls),
    };
    own.into_iter().flatten().for_each(|index| calls[index].owner = CodeCategory::User);
}

fn python_file<'r>(call: &FunctionOnStack<'r>) -> Option<&'r str> {
    call.python_name().and(call.source()).map(|source| &*source.file)
}

fn indexes(calls: &[FunctionOnStack], fits: impl Fn(&FunctionOnStack) -> bool) -> Vec<usize> {
    (0..calls.len()).filter(|&index| calls[index].owner == CodeCategory::Library && fits(&calls[index])).collect()
}

/// A program given to `python -c` or on standard input has no file, like the code that libraries generate. It differs
/// from that by being the outermost Python code.
fn typed_python(calls: &[FunctionOnStack]) -> Option<Vec<usize>> {
    let typed = calls.iter().find_map(python_file).filter(|file| ["<string>", "<stdin>"].contains(file))?;
    Some(indexes(calls, |call| python_file(call) == Some(typed)))
}

/// The package that `python -m` or a command's small script has started, unless that runs a file of the user's in turn,
/// as pytest does.
fn installed_python(calls: &[FunctionOnStack]) -> Option<Vec<usize>> {
    let is_command_script = |call: &FunctionOnStack| {
        python_file(call).and_then(|file| file.rsplit_once("/bin/")).is_some_and(|(_, name)| !name.contains(['/', '.']))
    };
    let outermost = calls.iter().find(|call| call.python_name().is_some())?;
    let is_main_thread = ["<module>", "_run_module_as_main"].contains(&outermost.python_name()?);
    if !is_main_thread || calls.iter().any(|call| call.is_own() && call.source().is_some() && !is_command_script(call))
    {
        return None;
    }
    let package = python_package(calls.iter().filter_map(python_file).find(|file| is_installed_package(file))?);
    Some(indexes(calls, |call| python_file(call).is_some_and(|file| python_package(file) == package)))
}

/// An installed program that has debug info was built here, and its lines outside libraries are the user's.
fn installed_native(calls: &[FunctionOnStack]) -> Option<Vec<usize>> {
    let has_own_line = |call: &FunctionOnStack| {
        call.framework.is_none() && call.source().is_some() && !call.function.is_some_and(is_library_function)
    };
    (!calls.iter().any(FunctionOnStack::is_own)).then(|| indexes(calls, has_own_line))
}
