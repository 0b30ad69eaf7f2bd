//! The functions of two recordings, matched by module and name and never by address.

use crate::analysis::ledger::RunLedger;
use crate::analysis::stacks::{ClassifiedStacks, FunctionOnStack};
use crate::recording::Recording;
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

/// Identifies a function across recordings.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionKey<'r> {
    pub name: Cow<'r, str>,
    pub module: &'r str,
}

/// Gives the same function the same key in two recordings. The default leaves all names as they are.
#[derive(Default)]
pub struct FunctionMatcher<'r> {
    /// The program's file name before and after. The two may differ.
    programs: Option<(&'r str, &'r str)>,
    /// Modules that were rebuilt between the recordings, so that their offsets cannot be compared.
    rebuilt: FxHashSet<&'r str>,
}

impl<'r> FunctionMatcher<'r> {
    pub fn of(before: (&'r Recording, &'r str), after: (&'r Recording, &'r str)) -> Self {
        let mut matcher = Self { programs: Some((before.1, after.1)), ..Self::default() };
        let builds = |recording: &'r Recording| {
            let modules = recording.modules.iter();
            // NVIDIA's debugger library has no build id, and its version in its file name.
            modules.map(|module| {
                (matcher.module(module.short_name()), module.build_id.as_deref().unwrap_or(module.file_name()))
            })
        };
        let earlier: FxHashMap<_, _> = builds(before.0).collect();
        let rebuilt = builds(after.0).filter(|(module, build)| earlier.get(module).is_some_and(|other| other != build));
        matcher.rebuilt = rebuilt.map(|(module, _)| module).collect();
        matcher
    }

    fn module(&self, name: &'r str) -> &'r str {
        self.programs.filter(|&(before, _)| before == name).map_or(name, |(_, after)| after)
    }

    pub fn key(&self, call: &FunctionOnStack<'r>) -> FunctionKey<'r> {
        let module = self.module(call.module_name());
        let name = match call.symbol() {
            None if self.rebuilt.contains(module) => format!("{module} (unnamed functions)").into(),
            None if module != call.module_name() => call.name().replacen(call.module_name(), module, 1).into(),
            _ => call.name(),
        };
        FunctionKey { name, module }
    }

    /// Keys have the name of the program after. A function that only the program before has must not be shown under it.
    pub fn rename_to_program_before(&self, key: &mut FunctionKey<'r>) {
        if let Some((before, after)) = self.programs.filter(|&(_, after)| after == key.module) {
            if let Some(rest) = key.name.strip_prefix(after).filter(|rest| rest.starts_with(['+', ' '])) {
                key.name = format!("{before}{rest}").into();
            }
            key.module = before;
        }
    }

    /// Each function's seconds, including its callees. A recursive function counts once for a stack.
    pub fn seconds(&self, ledger: &RunLedger, stacks: &ClassifiedStacks<'r>) -> FxHashMap<FunctionKey<'r>, f64> {
        let mut sums = FxHashMap::default();
        for (stack, seconds) in ledger.by_stack() {
            let calls = stack.map(|stack| stacks.calls(stack)).unwrap_or_default();
            for key in calls.iter().map(|call| self.key(call)).collect::<FxHashSet<_>>() {
                *sums.entry(key).or_default() += seconds;
            }
        }
        sums
    }
}
