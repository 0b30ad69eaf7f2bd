//! Writes the `struct test` with which the agent decides at a place, or at a kernel's launch.

use crate::conditions::{AddressesInProcess, CompiledCondition};
use crate::linux::Address;

/// Who decides whether the program stays stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u64)]
pub enum Decision {
    /// The agent has tested everything.
    Certain,
    /// The same, but the launch need not come to the breakpoint. If it does not, the program runs alone again.
    IfReached,
    /// The debugger tests the rest. If that does not hold, the program runs alone again.
    ByDebugger,
    /// The agent cannot test the place itself, so the program stays under the debugger.
    Traps,
}

#[derive(Clone)]
pub struct AgentTest {
    /// The slot that has the hits to ignore. Without one, a hit counts for `--hit`.
    breakpoint: Option<usize>,
    pub decision: Decision,
    instructions: Vec<[u64; 2]>,
}

impl AgentTest {
    pub fn new(condition: &CompiledCondition, addresses: &AddressesInProcess, breakpoint: Option<usize>) -> Self {
        let (instructions, is_whole) = condition.instructions(addresses);
        Self { breakpoint, decision: if is_whole { Decision::Certain } else { Decision::ByDebugger }, instructions }
    }

    /// For a condition that reads no global variable.
    pub fn without_addresses(condition: &CompiledCondition, breakpoint: Option<usize>) -> Self {
        Self::new(condition, &AddressesInProcess { bias: Address(0), global: &|_, _| None }, breakpoint)
    }

    /// It hands the program over the first time.
    pub fn for_traps() -> Self {
        Self { decision: Decision::Traps, ..Self::without_addresses(&CompiledCondition::default(), Some(0)) }
    }

    pub fn if_reached(self) -> Self {
        Self { decision: if self.decision == Decision::Certain { Decision::IfReached } else { self.decision }, ..self }
    }

    /// It hands the program over each time that it holds, since only the debugger knows whether that is a hit.
    pub fn uncounted(self) -> Self {
        Self { breakpoint: Some(0), ..self }
    }

    pub fn bytes(&self, next: Option<Address>) -> Vec<u8> {
        let head =
            [self.breakpoint.map_or(u64::MAX, |slot| slot as u64), self.decision as u64, next.map_or(0, |next| next.0)];
        head.iter().chain(self.instructions.as_flattened()).flat_map(|word| word.to_ne_bytes()).collect()
    }
}
