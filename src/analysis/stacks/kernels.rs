//! The names under which a report shows the kernels of a recording.

use crate::cpp_names::{identifier, is_in_library_namespace, shorten_distinctly};
use crate::cuda::extended_lambdas;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeSet;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelName {
    pub full: String,
    /// As short as it can be while it differs from the other kernels of the recording.
    pub short: String,
    /// The kernel's own name without scopes and arguments, which its mangled symbol is sure to contain.
    pub identifier: String,
    /// Whether the kernel is a library's, such as one of CUB's.
    pub is_librarys: bool,
}

/// The keys are the names as the recording has them.
pub(super) fn kernel_names<'r>(recorded: impl Iterator<Item = &'r str>) -> FxHashMap<&'r str, KernelName> {
    let recorded: BTreeSet<_> = recorded.collect();
    let full_name = |name: &'r str| (name, extended_lambdas::demangle(name).map_or(Cow::from(name), Cow::from));
    // A kernel that takes a lambda has one name in its stub and another in the driver. Those two must not be told apart.
    let (of_stubs, others): (Vec<_>, Vec<_>) =
        recorded.into_iter().map(full_name).partition(|(name, full)| name != full);
    distinct_names(of_stubs).chain(distinct_names(others)).collect()
}

/// Each kernel comes with its recorded name and its full name.
fn distinct_names<'r>(kernels: Vec<(&'r str, Cow<'r, str>)>) -> impl Iterator<Item = (&'r str, KernelName)> {
    let short = shorten_distinctly(&kernels.iter().map(|(_, full)| &**full).collect::<Vec<_>>());
    let name = |recorded, full: Cow<str>, short| KernelName {
        identifier: identifier(recorded).into(),
        is_librarys: is_in_library_namespace(&full),
        full: full.into(),
        short,
    };
    kernels.into_iter().zip(short).map(move |((recorded, full), short)| (recorded, name(recorded, full, short)))
}
