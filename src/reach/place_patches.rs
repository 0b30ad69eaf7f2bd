//! Patches the places of one module at which the agent tests a condition.

use super::agent::AgentTest;
use super::hooks::ProcessHooks;
use super::module_sites::ModuleSites;
use super::names::TAKES_SCALABLE_VECTORS;
use super::remote_call::{ProcessAccess, is_gone};
use super::search::TriggerSearch;
use crate::arch::patching::BranchTargets;
use crate::conditions::{AddressesInProcess, CompiledCondition};
use crate::linux::procfs::{self, MemoryMapping};
use crate::linux::{Address, ElfAddress, Pid, Tid};
use anyhow::Result;
use std::rc::Rc;

/// A module as one process has it.
#[derive(Clone)]
pub struct LoadedModule {
    pub sites: Rc<ModuleSites>,
    pub mapping: MemoryMapping,
    /// Where its address zero would be.
    pub bias: Address,
    pub is_executable: bool,
}

/// A place for which there is no patch.
pub struct UnpatchedPlace {
    /// Where its function starts, if that is known.
    pub function: Option<ElfAddress>,
    pub error: anyhow::Error,
}

impl LoadedModule {
    /// The executable comes first.
    pub fn all_in(process: Pid, thread: Tid, search: &mut TriggerSearch) -> Vec<Self> {
        let executable = procfs::executable(process, thread).unwrap_or_default();
        let mappings =
            procfs::mappings(process, thread).into_iter().filter(|mapping| mapping.is_code && mapping.inode != 0);
        let loaded = |mapping: MemoryMapping| {
            let is_executable = mapping.path == executable;
            let sites = search.module(&mapping, thread, is_executable)?;
            let start = sites
                .image
                .address_of_mapping(mapping.offset..mapping.offset + (mapping.range.end.0 - mapping.range.start.0))?;
            Some(Self { sites, bias: Address(mapping.range.start.0.wrapping_sub(start.0)), mapping, is_executable })
        };
        let mut all: Vec<_> = mappings.filter_map(loaded).collect();
        all.sort_by_key(|module| !module.is_executable);
        all
    }

    pub fn address_of(&self, address: ElfAddress) -> Address {
        self.bias.offset(address.0 as i64)
    }

    /// `all` are the modules of the process.
    pub fn test_for(&self, condition: &CompiledCondition, breakpoint: Option<usize>, all: &[Self]) -> AgentTest {
        let global = |symbol: &str, has_own: bool| {
            let mut asked = all.iter().filter(|module| module.is_executable || !has_own);
            asked.find_map(|module| Some(module.address_of(module.sites.image.export(symbol)?)))
        };
        AgentTest::new(condition, &AddressesInProcess { bias: self.bias, global: &global }, breakpoint)
    }

    /// Returns the places that cannot be patched. With `may_be_running`, a signal handler can return between any two instructions.
    pub fn patch_places(
        &self,
        hooks: &mut ProcessHooks,
        process: &mut ProcessAccess,
        mut places: Vec<(ElfAddress, AgentTest)>,
        may_be_running: bool,
    ) -> Result<Vec<UnpatchedPlace>> {
        let list = self.sites.function_list();
        let mut functions = list.containing("");
        functions.retain(|function| function.size > 0);
        functions.sort_by_key(|function| function.address);
        places.sort_by_key(|&(address, _)| std::cmp::Reverse(address));
        let whole = |symbol: &'_ str| symbol.split(".cold").next().unwrap_or_default().to_owned();
        let (mut unpatched, mut above, mut known) = (Vec::new(), ElfAddress(u64::MAX), None);
        for (address, test) in places {
            let before = &functions[..functions.partition_point(|function| function.address <= address)];
            let function = before.last().filter(|function| address.0 - function.address.0 < function.size);
            let start = function.map(|function| function.address);
            known.take_if(|(known_start, _)| *known_start != start);
            let (_, targets) = known.get_or_insert_with(|| {
                let name = function.map(|function| whole(function.symbol)).unwrap_or_default();
                let parts = functions
                    .iter()
                    .filter(|part| function.is_some() && part.symbol.starts_with(&name) && whole(part.symbol) == name);
                let parts: Vec<_> = parts
                    .map(|part| (part.address, self.sites.image.loaded(part.address, part.size as usize)))
                    .collect();
                (start, BranchTargets::of(&parts))
            });
            // Two tests at one address follow each other.
            let room = targets.room_at(address).min((std::mem::replace(&mut above, address).0 - address.0) as usize);
            let takes_vectors = function.is_some_and(|function| function.takes_scalable_vectors);
            let patched = match takes_vectors.then_some(TAKES_SCALABLE_VECTORS).or(targets.obstacle_at(address)) {
                Some(obstacle) => Err(anyhow::Error::msg(obstacle)),
                None => hooks.patch_place(process, self.address_of(address), room, &test, may_be_running),
            };
            match patched {
                Err(error) if is_gone(&error) => return Err(error),
                Err(error) => unpatched.push(UnpatchedPlace { function: start, error }),
                Ok(()) => {}
            }
        }
        Ok(unpatched)
    }
}
