//! Decides what the agent is to test at the launches of a kernel.

use super::agent::AgentTest;
use super::place_patches::LoadedModule;
use super::places::condition_at_launch;
use super::remote_call::{ProcessAccess, SystemCall};
use crate::conditions::{CompiledCondition, Condition};
use crate::linux::Address;
use anyhow::Result;

/// A breakpoint that `fast-continue` carries.
#[derive(Clone)]
pub struct KernelBreakpoint {
    /// The kernel's name without namespaces and template arguments, which the debugger writes in its own way.
    pub identifier: String,
    pub is_template: bool,
    pub condition: Option<Condition>,
    pub slot: usize,
}

/// The names of a kernel's parameters are in the debug info of the host. Without that, all is left to the debugger.
pub fn compiled_for_kernel(symbol: &str, condition: Option<&Condition>, modules: &[LoadedModule]) -> CompiledCondition {
    condition.map_or_else(CompiledCondition::default, |condition| {
        let mut with_kernels = modules.iter().filter(|module| module.sites.has_gpu_code());
        let compiled = with_kernels.find_map(|module| condition_at_launch(&module.sites, symbol, condition));
        compiled.and_then(Result::ok).unwrap_or_else(|| CompiledCondition::none_of(condition))
    })
}

impl KernelBreakpoint {
    pub fn test_for(&self, symbol: &str, modules: &[LoadedModule]) -> AgentTest {
        let test = AgentTest::without_addresses(
            &compiled_for_kernel(symbol, self.condition.as_ref(), modules),
            Some(self.slot),
        );
        // The breakpoint may be in another instance.
        if self.is_template { test.if_reached() } else { test }
    }
}

/// `first` is the word in which the agent expects the address of the first test.
pub fn give_tests_to_agent(tests: &[AgentTest], process: &mut ProcessAccess, first: Address) -> Result<()> {
    let mut next = None;
    for test in tests {
        let bytes = test.bytes(next);
        let at = process.call(SystemCall::MapData { size: bytes.len() as u64 })?;
        process.memory.write(at, &bytes)?;
        next = Some(at);
    }
    Ok(process.memory.set_word(first, next.map_or(0, |at| at.0))?)
}
