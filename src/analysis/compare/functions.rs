//! The functions of two recordings, matched by module and name and never by address.

use crate::analysis::ledger::RunLedger;
use crate::analysis::stacks::{ClassifiedStacks, FunctionCall};
use crate::recording::Recording;
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionKey<'r> {
    pub name: Cow<'r, str>,
    pub module: &'r str,
}

/// How the names of two recordings are brought together. The default leaves them as they are.
#[derive(Default)]
pub struct FunctionMatcher<'r> {
    /// The program before and after, which may be two files.
    programs: Option<(&'r str, &'r str)>,
    /// Modules that are other builds in the two, so that an offset means nothing across them.
    rebuilt: FxHashSet<&'r str>,
}

impl<'r> FunctionMatcher<'r> {
    pub fn of(before: (&'r Recording, &'r str), after: (&'r Recording, &'r str)) -> Self {
        let mut alignment = Self { programs: Some((before.1, after.1)), ..Self::default() };
        let builds = |recording: &'r Recording| {
            let modules = recording.modules.iter();
            // NVIDIA's debugger library has no build id, and its version in its file name.
            modules.map(|module| {
                (alignment.module(module.short_name()), module.build_id.as_deref().unwrap_or(module.file_name()))
            })
        };
        let earlier: FxHashMap<_, _> = builds(before.0).collect();
        let rebuilt = builds(after.0).filter(|(module, build)| earlier.get(module).is_some_and(|other| other != build));
        alignment.rebuilt = rebuilt.map(|(module, _)| module).collect();
        alignment
    }

    fn module(&self, name: &'r str) -> &'r str {
        self.programs.filter(|&(before, _)| before == name).map_or(name, |(_, after)| after)
    }

    pub fn key(&self, call: &FunctionCall<'r>) -> FunctionKey<'r> {
        let module = self.module(call.module_name());
        let name = match call.symbol() {
            None if self.rebuilt.contains(module) => format!("{module} (unnamed functions)").into(),
            None if module != call.module_name() => call.name().replacen(call.module_name(), module, 1).into(),
            _ => call.name(),
        };
        FunctionKey { name, module }
    }

    /// Each function's seconds with its callees. One that recurses counts once.
    pub fn seconds(&self, profile: &RunLedger, readings: &ClassifiedStacks<'r>) -> FxHashMap<FunctionKey<'r>, f64> {
        let mut sums = FxHashMap::default();
        for (stack, seconds) in profile.by_stack() {
            let calls = stack.map(|stack| readings.calls(stack)).unwrap_or_default();
            for key in calls.iter().map(|call| self.key(call)).collect::<FxHashSet<_>>() {
                *sums.entry(key).or_default() += seconds;
            }
        }
        sums
    }
}
