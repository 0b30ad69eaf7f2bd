//! What the unwinder knows about one module. Each answer is computed once, for all processes that map the module.

use super::rule::UnwindRule;
use super::tables::UnwindTables;
use crate::arch::ElfAddress;
use crate::arch::argument_flow::{ArgumentHeldByRegister, arguments_at_call};
use crate::arch::code::{LONGEST_CALL, computed_jumps_in, is_in_bare_plt_entry, jumps_out, return_addresses_in};
use crate::arch::code_search::{CodeReference, CodeReferenceKind, references};
use crate::arch::frame_size::{StackFrameSize, frame_size};
use crate::arch::jit_frame::JitFrameLayout;
use crate::arch::signal_frame::is_bare_signal_return;
use crate::recording::ModuleId;
use crate::symbols::{ElfImage, FunctionList};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

/// Functions longer than this are not decoded.
const FUNCTION_SIZE_LIMIT: u64 = 1 << 20;
const LARGEST_VDSO: usize = 16 << 10;
/// This many bytes show what kind of code without CFI a thread is in.
const TELLING_BYTES: usize = 32;

pub struct ModuleUnwindInfo {
    pub id: ModuleId,
    pub image: Arc<ElfImage>,
    tables: UnwindTables,
    rules: PerAddressCache<Option<Arc<UnwindRule>>>,
    frame_sizes: PerAddressCache<StackFrameSize>,
    jump_targets: PerAddressCache<Arc<[ElfAddress]>>,
    computed_tail_calls: PerAddressCache<bool>,
    arguments: PerAddressCache<Option<ArgumentHeldByRegister>>,
    layouts: PerAddressCache<Option<JitFrameLayout>>,
}

struct PerAddressCache<T>(Mutex<FxHashMap<ElfAddress, T>>);

impl<T: Clone> PerAddressCache<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    /// Computes a missing value without holding the lock, so that a page fault in one thread stalls no other thread.
    fn get(&self, address: ElfAddress, compute: impl FnOnce() -> T) -> T {
        let known = self.0.lock().get(&address).cloned();
        known.unwrap_or_else(|| {
            let value = compute();
            self.0.lock().insert(address, value.clone());
            value
        })
    }
}

impl ModuleUnwindInfo {
    pub fn new(id: ModuleId, image: Arc<ElfImage>) -> Self {
        Self {
            id,
            tables: UnwindTables::of(&image),
            image,
            rules: PerAddressCache::new(),
            frame_sizes: PerAddressCache::new(),
            jump_targets: PerAddressCache::new(),
            computed_tail_calls: PerAddressCache::new(),
            arguments: PerAddressCache::new(),
            layouts: PerAddressCache::new(),
        }
    }

    pub(super) fn rule_at(&self, address: ElfAddress) -> Option<Arc<UnwindRule>> {
        self.rules.get(address, || {
            let rule = self.tables.rule_at(&self.image, address)?;
            // What lies above the CFA is there from the start, but the CFI names it only after the first instruction.
            let may_be_late = address == rule.function.start && rule.return_address_offset().is_none();
            let next =
                may_be_late.then(|| self.tables.rule_at(&self.image, address.offset(LONGEST_CALL as i64))).flatten();
            let next = next.filter(|next| next.function == rule.function && next.bytes_above_cfa() > 0);
            Some(Arc::new(next.unwrap_or(rule)))
        })
    }

    pub fn function_around(&self, address: ElfAddress) -> Option<ElfAddress> {
        Some(self.rule_at(address)?.function.start)
    }

    /// `at` must be the first byte of an instruction.
    pub(super) fn frame_size(&self, function: &Range<ElfAddress>, at: ElfAddress) -> StackFrameSize {
        self.frame_sizes.get(at, || frame_size(self.function_bytes(function), function.start, at))
    }

    /// Returns where a function has its arguments when it makes the call whose last byte is at `call`.
    pub(super) fn arguments_at_call(&self, call: ElfAddress) -> Option<ArgumentHeldByRegister> {
        self.arguments.get(call, || {
            let function = &self.rule_at(call)?.function;
            arguments_at_call(self.function_bytes(function), function.start, call.offset(1))
        })
    }

    /// Returns the addresses outside the function at `start` to which it can jump without a call.
    pub(super) fn jump_targets(&self, start: ElfAddress) -> Arc<[ElfAddress]> {
        self.jump_targets.get(start, || match self.rule_at(start) {
            Some(rule) => jumps_out(self.function_bytes(&rule.function), rule.function.start).collect(),
            None => Arc::default(),
        })
    }

    /// Whether the function at `start` can leave by a jump through a pointer, on a processor that passes the return address in a
    /// register. A jump that is made while that address is on the stack belongs to a `switch`.
    pub(super) fn can_tail_call_through_pointer(&self, start: ElfAddress) -> bool {
        self.computed_tail_calls.get(start, || {
            let Some(rule) = self.rule_at(start) else { return false };
            let code = self.function_bytes(&rule.function);
            let has_no_frame = |jump| self.rule_at(jump).is_none_or(|rule| rule.return_address_offset().is_none());
            code.is_empty() || computed_jumps_in(code, rule.function.start).any(has_no_frame)
        })
    }

    pub(super) fn return_addresses_in(&self, function: &Range<ElfAddress>) -> impl Iterator<Item = ElfAddress> {
        return_addresses_in(self.function_bytes(function), function.start)
    }

    /// The layout of the frame at `pc` in a small module that has no CFI at all, as Arm's vDSO. A function starts at a symbol, or where
    /// a call leads, or a jump that leaves a symbol.
    pub(super) fn layout_without_cfi(&self, pc: ElfAddress) -> Option<JitFrameLayout> {
        self.layouts.get(pc, || {
            let is_bare = self.image.eh_frame_hdr().is_none() && !self.image.is_program;
            let text = self.image.section(".text").filter(|text| is_bare && text.data.bytes().len() <= LARGEST_VDSO)?;
            let list = FunctionList::of(&self.image, "".as_ref(), false);
            let symbols: Vec<_> =
                list.containing("").iter().map(|it| it.address..it.address.offset(it.size as i64)).collect();
            let leaves_symbol =
                |it: &CodeReference| symbols.iter().any(|code| code.contains(&it.from) && !code.contains(&it.to));
            let is_entry = |it: &CodeReference| match it.kind {
                CodeReferenceKind::Call => true,
                CodeReferenceKind::Jump => leaves_symbol(it),
                CodeReferenceKind::TakesAddress => false,
            };
            let entered = references(text.data.bytes(), text.address).filter(is_entry).map(|it| it.to);
            let ends = [text.address.offset(text.data.bytes().len() as i64)];
            let starts: BTreeSet<_> = entered.chain(symbols.iter().map(|code| code.start)).chain(ends).collect();
            let function = *starts.range(..=pc).next_back()?..*starts.range(pc.offset(1)..).next()?;
            Some(JitFrameLayout::of(self.function_bytes(&function), pc.0 - function.start.0))
        })
    }

    pub(super) fn is_bare_signal_return(&self, pc: ElfAddress) -> bool {
        is_bare_signal_return(|at| self.image.loaded(at, TELLING_BYTES), pc)
    }

    pub(super) fn is_in_bare_plt_entry(&self, pc: ElfAddress) -> bool {
        is_in_bare_plt_entry(|at| self.image.loaded(at, TELLING_BYTES), pc)
    }

    /// Returns the start of the function at `start`, and those of the parts that the compiler has split off from it. A
    /// function jumps into the middle of such a part, whereas a tail call jumps to a start.
    pub fn parts_of(&self, start: ElfAddress) -> Vec<ElfAddress> {
        let part_around = |&target| self.function_around(target).filter(|&part| part != target);
        let mut parts: Vec<_> = self.jump_targets(start).iter().filter_map(part_around).chain([start]).collect();
        parts.sort_unstable();
        parts.dedup();
        parts
    }

    fn function_bytes(&self, function: &Range<ElfAddress>) -> &[u8] {
        let length = function.end.0.saturating_sub(function.start.0);
        if length > FUNCTION_SIZE_LIMIT { &[] } else { self.image.loaded(function.start, length as usize) }
    }
}
