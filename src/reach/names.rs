//! Finds the functions and kernels that the name after `--at` means, and the names that are near it.

use crate::arch::ElfAddress;
use crate::cpp_names::{self, FunctionPattern, NameFit};
use crate::cuda::extended_lambdas;
use crate::cuda::stubs::is_stub;
use crate::symbols::{DefinedFunction, ElfImage, FunctionList, demangle, launched_kernel, without_clone_suffix};
use std::collections::BTreeSet;

/// How many near names are listed.
const NEAR_NAME_LIMIT: usize = 6;
const IS_RESOLVER: &str = "its code is chosen when the program starts (it is a GNU indirect function)";
pub const TAKES_SCALABLE_VECTORS: &str =
    "the function takes SVE's registers, which a stop would clear; give its caller";

/// A function or a kernel whose name fits.
#[derive(Clone, Debug)]
pub struct FittingName {
    pub fit: NameFit,
    /// The name without parameters.
    pub name: String,
    /// What the user can give to `--at` to get only this one. The instances of a template have the same.
    pub candidate: String,
}

#[derive(Clone, Debug)]
pub struct FittingFunction {
    pub symbol: String,
    pub address: ElfAddress,
    pub size: u64,
    pub name: FittingName,
    /// The function is the host's side of a kernel.
    pub launches_kernel: bool,
    /// Why its entry cannot be patched.
    pub obstacle: Option<&'static str>,
}

impl FittingName {
    pub fn of(pattern: &FunctionPattern, symbol: &str) -> Option<Self> {
        let name = extended_lambdas::demangle(symbol).unwrap_or_else(|| demangle(symbol));
        let parameters = cpp_names::parameters(without_clone_suffix(symbol));
        // A report shows a kernel that takes a lambda under a short name.
        let as_reported = || pattern.fit(symbol, &cpp_names::shorten(&name), parameters.as_deref());
        let fit = pattern.fit(symbol, &name, parameters.as_deref()).or_else(as_reported)?;
        let plain = cpp_names::without_template_arguments(&name);
        let candidate =
            if name.contains('<') && plain != name { plain } else { plain + &parameters.unwrap_or_default() };
        Some(Self { fit, name, candidate })
    }

    pub fn is_template(&self) -> bool {
        !self.candidate.starts_with(&self.name)
    }
}

/// Returns the functions of a module that fit best, one for each address.
pub fn fitting_functions(
    pattern: &FunctionPattern,
    functions: &FunctionList,
    image: &ElfImage,
) -> Vec<FittingFunction> {
    let listed = functions.containing(pattern.word());
    let with_stubs = listed.iter().filter_map(|function| launched_kernel(function.symbol));
    let with_stubs: BTreeSet<_> =
        with_stubs.map(|kernel| extended_lambdas::demangle(&kernel).unwrap_or(kernel)).collect();
    // The two names of a kernel differ in how they write a lambda.
    let templates: BTreeSet<_> =
        with_stubs.iter().map(|kernel| cpp_names::without_template_arguments(kernel)).collect();
    let has_stub = |name: &FittingName| {
        with_stubs.contains(&name.name)
            || (name.name.contains(extended_lambdas::HOST_WRAPPER) && templates.contains(&name.candidate))
    };
    let fitting = |function: &DefinedFunction| {
        let (name, launches_kernel) = match launched_kernel(function.symbol) {
            Some(kernel) => (FittingName::of(pattern, &kernel)?, true),
            None if is_stub(function.symbol) || function.symbol.contains(".cold") => return None,
            None => {
                // A kernel has a host function of its own name, which calls the stub unless that was inlined.
                let name = FittingName::of(pattern, function.symbol).filter(|name| !has_stub(name))?;
                (name, image.registers_kernel(function.symbol))
            }
        };
        let DefinedFunction { symbol, address, size, is_resolver, takes_scalable_vectors } = *function;
        let obstacle = is_resolver.then_some(IS_RESOLVER).or(takes_scalable_vectors.then_some(TAKES_SCALABLE_VECTORS));
        Some(FittingFunction { symbol: symbol.into(), address, size, name, launches_kernel, obstacle })
    };
    let mut found: Vec<_> = listed.iter().filter_map(fitting).collect();
    let best = found.iter().map(|function| function.name.fit).max();
    found.retain(|function| Some(function.name.fit) == best);
    // The compiler splits the rest of a function off as `f.part.0`, which `f` itself calls. A virtual destructor has a
    // second form that calls the first, and then frees the object.
    let repeats_a_call = |function: &FittingFunction| {
        function.symbol.contains(".part.") || (function.name.name.contains('~') && function.symbol.ends_with("D0Ev"))
    };
    if !found.iter().all(repeats_a_call) {
        found.retain(|function| !repeats_a_call(function));
    }
    found.sort_by_key(|function| function.address);
    found.dedup_by_key(|function| function.address);
    found
}

/// The names that differ least from the one that the user gave.
#[derive(Default)]
pub struct NearNames(BTreeSet<(usize, String)>);

impl NearNames {
    /// Returns whether the list has changed.
    pub fn consider<'s>(&mut self, pattern: &FunctionPattern, symbols: impl Iterator<Item = &'s str>) -> bool {
        let (wanted, before) = (pattern.word().to_lowercase(), self.0.clone());
        let most_edits = (wanted.len() / 3).max(1);
        for symbol in symbols {
            let kernel = launched_kernel(symbol);
            let word = cpp_names::identifier(kernel.as_deref().unwrap_or(without_clone_suffix(symbol))).to_lowercase();
            let edits = (word.len().abs_diff(wanted.len()) <= most_edits).then(|| strsim::osa_distance(&word, &wanted));
            let is_part = wanted.len() > 3 && word.contains(&wanted) && !is_stub(&word);
            if let Some(distance) = edits.filter(|&edits| edits <= most_edits).or(is_part.then_some(most_edits + 1)) {
                // If the name itself is right, the user may have spelled its parameters differently.
                let parameters =
                    cpp_names::parameters(symbol).filter(|_| distance == 0 && kernel.is_none()).unwrap_or_default();
                self.0.insert((
                    distance,
                    cpp_names::shorten(&kernel.unwrap_or_else(|| demangle(symbol))).into_owned() + &parameters,
                ));
                if self.0.len() > NEAR_NAME_LIMIT {
                    self.0.pop_last();
                }
            }
        }
        self.0 != before
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(_, name)| name.as_str()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overloads_are_two_candidates_and_instances_are_one() {
        let candidate = |pattern, symbol| FittingName::of(&FunctionPattern::new(pattern), symbol).unwrap().candidate;
        assert_eq!(
            ["_ZN2ns4stepEi", "_ZN2ns4stepEd.isra.0"].map(|symbol| candidate("step", symbol)),
            ["ns::step(int)", "ns::step(double)"]
        );
        assert_eq!(["_Z4fluxILi3EEvPf", "_Z4fluxILi4EEvPf"].map(|symbol| candidate("flux", symbol)), ["flux", "flux"]);
    }

    #[test]
    fn lists_slips_of_the_keyboard_and_longer_names() {
        let mut near = NearNames::default();
        let symbols = ["main", "_ZN4tide5relaxEv", "_Z26__device_stub__Z5RelaxPfifPfif", "relxa_all", "release"];
        assert!(near.consider(&FunctionPattern::new("ns::relxa"), symbols.into_iter()));
        assert_eq!(near.names(), ["Relax", "tide::relax", "relxa_all"]);
    }
}
