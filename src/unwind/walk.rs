//! Walks a stack from a thread's registers to the thread's entry point.

use super::call_site::DecodedCallInstruction;
use super::frame_search::{FrameGuessVerdict, find_cfa};
use super::leaf_caller::find_caller;
use super::rule::UnwindRule;
use super::{AddressInModule, JitFunction, JitFunctionNameId, MappedCode, ThreadMemoryForUnwind};
use crate::arch::registers::{PUSHED_BY_CALL, UnwindRegisters, WORD};
use crate::arch::signal_frame::SignalFrame;
use crate::arch::{Address, ElfAddress};
use crate::recording::{DEPTH_LIMIT, ModuleId, StackEndReason};
use crate::symbols::anywhere_in;

/// Code without CFI counts as a module's entry point if it is within this many bytes after the entry address. The
/// dynamic loader's entry point has no CFI.
const LONGEST_ENTRY_POINT: u64 = 96;
/// Code without CFI counts as a leaf function that has not touched its stack if it is within this many bytes after the
/// target of a call. Examples are a PLT entry and the few instructions around `clone`.
const LONGEST_FRAMELESS_LEAF: u64 = 64;
/// The number of outermost frames that belong to libc's start-up code, which calls `main` or a thread's function
/// through a pointer.
const RUNTIME_START_FRAMES: usize = 3;

/// A stack frame whose function name has not been looked up yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct UnwoundFrame {
    pub module: Option<ModuleId>,
    pub address: ElfAddress,
    pub start: Option<ElfAddress>,
    /// A name that no file has: that of a JIT-compiled function, or that of a launch call with its kernel.
    pub name: Option<JitFunctionNameId>,
}

#[derive(Debug)]
pub struct UnwoundStack {
    /// The frames, with the innermost first. The stack of a thread in a debugger's displaced step has no frames and
    /// counts as complete.
    pub frames: Vec<UnwoundFrame>,
    /// The stack pointer of each frame in `frames`.
    pub stack_pointers: Vec<Address>,
    pub end: StackEndReason,
    /// The stack pointer of the outermost frame that was reached.
    pub outermost_sp: Address,
}

/// What a frame's program counter points at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ProgramCounterKind {
    /// The next instruction of a thread that was interrupted.
    Exact,
    /// The instruction after a call, which may belong to another line or function.
    ReturnAddress,
    /// The instruction after one of the calls that the function can be in.
    AnyReturnAddress,
}

/// Whether a guessed frame may be accepted because the frames above it confirm it. While those frames are being
/// checked, no further guess is accepted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FrameGuessPolicy {
    Allowed,
    Refused,
}

pub fn unwind(mut registers: UnwindRegisters, target: &mut impl ThreadMemoryForUnwind) -> UnwoundStack {
    let (mut frames, mut stack_pointers) = (Vec::new(), Vec::new());
    let mut pc_kind = ProgramCounterKind::Exact;
    let end = loop {
        if frames.len() == DEPTH_LIMIT {
            break StackEndReason::DepthLimit;
        }
        stack_pointers.push(registers.sp());
        match step(&registers, pc_kind, FrameGuessPolicy::Allowed, &mut frames, target) {
            Ok(caller) => (registers, pc_kind) = caller,
            Err(end) => break end,
        }
    };
    stack_pointers.truncate(frames.len());
    UnwoundStack { frames, stack_pointers, end, outermost_sp: registers.sp() }
}

/// Repeats the start of a walk, and returns the registers of the frame with this index and those of its caller.
pub(super) fn registers_of_frame(
    mut registers: UnwindRegisters,
    index: usize,
    target: &mut impl ThreadMemoryForUnwind,
) -> Option<(UnwindRegisters, UnwindRegisters)> {
    let (mut frames, mut pc_kind) = (Vec::new(), ProgramCounterKind::Exact);
    loop {
        let (caller, caller_pc_kind) =
            step(&registers, pc_kind, FrameGuessPolicy::Allowed, &mut frames, target).ok()?;
        if frames.len() > index {
            // An interrupted frame is not in a call.
            return (pc_kind == ProgramCounterKind::ReturnAddress).then_some((registers, caller));
        }
        (registers, pc_kind) = (caller, caller_pc_kind);
    }
}

/// Checks a guess at a caller's registers by unwinding from them. If the registers belong to a call that returned long
/// ago, then the real return address is further up the stack, and it too follows a call through a pointer. So a guess
/// is right only if the rest of the stack is complete and has no such call.
fn check_guess(mut registers: UnwindRegisters, target: &mut impl ThreadMemoryForUnwind) -> FrameGuessVerdict {
    let (mut frames, mut first_unproven) = (Vec::new(), None);
    while frames.len() < DEPTH_LIMIT {
        let callee = target.locate(registers.pc().offset(-1));
        match step(&registers, ProgramCounterKind::ReturnAddress, FrameGuessPolicy::Refused, &mut frames, target) {
            Ok((caller, _)) => registers = caller,
            Err(StackEndReason::Complete)
                if first_unproven.is_none_or(|index| index + RUNTIME_START_FRAMES >= frames.len()) =>
            {
                return FrameGuessVerdict::Confirmed;
            }
            Err(StackEndReason::Complete) => return FrameGuessVerdict::Inconclusive,
            Err(_) => return FrameGuessVerdict::Refuted,
        }
        let function = callee
            .zip(frames.last().and_then(|frame| frame.start))
            .map(|(at, address)| AddressInModule { address, ..at });
        match DecodedCallInstruction::returning_to(registers.pc(), target).zip(function) {
            Some((call, function)) if call.leads_to(&function, target) => {}
            _ => _ = first_unproven.get_or_insert(frames.len()),
        }
    }
    FrameGuessVerdict::Inconclusive
}

/// Appends the frame that has these registers to `frames`, and returns its caller's registers.
fn step<T: ThreadMemoryForUnwind>(
    registers: &UnwindRegisters,
    pc_kind: ProgramCounterKind,
    guess_policy: FrameGuessPolicy,
    frames: &mut Vec<UnwoundFrame>,
    target: &mut T,
) -> Result<(UnwindRegisters, ProgramCounterKind), StackEndReason> {
    let adjustment = if pc_kind == ProgramCounterKind::Exact { 0 } else { 1 };
    let at = match target.mapped_at(registers.pc().offset(-adjustment)).ok_or(StackEndReason::BadFrame)? {
        MappedCode::File(at) => at,
        MappedCode::Generated(function) => {
            frames.push(UnwoundFrame { name: Some(function.name), ..UnwoundFrame::default() });
            return Ok((
                caller_of_jit_function(&function, registers, target).ok_or(StackEndReason::NoUnwindInfo)?,
                ProgramCounterKind::ReturnAddress,
            ));
        }
        MappedCode::Anonymous => {
            frames.push(UnwoundFrame::default());
            return Err(StackEndReason::NoUnwindInfo);
        }
    };
    let rule = at.module.rule_at(at.address);
    frames.push(UnwoundFrame {
        module: Some(at.module.id),
        address: match &rule {
            Some(rule) if pc_kind == ProgramCounterKind::AnyReturnAddress => anywhere_in(rule.function.start),
            _ => at.address,
        },
        start: rule.as_ref().map(|rule| rule.function.start),
        name: None,
    });
    if at.module.is_bare_signal_return(at.address.offset(adjustment)) {
        return Ok((interrupted_by_signal(registers.sp(), target)?, ProgramCounterKind::Exact));
    }
    let Some(rule) = rule else { return step_without_cfi(&at, registers, pc_kind, target) };
    if rule.is_outermost() {
        return Err(StackEndReason::Complete);
    }
    let cfa = match rule.cfa(registers, &mut |at| target.stack_word(at)) {
        Err(StackEndReason::MissingRegister) => {
            let instruction = AddressInModule { address: at.address.offset(adjustment), ..at };
            let check_cfa = |cfa, target: &mut T| match rule.caller(cfa, registers, &mut |at| target.stack_word(at)) {
                Ok(caller) if guess_policy == FrameGuessPolicy::Allowed => check_guess(caller, target),
                _ => FrameGuessVerdict::Inconclusive,
            };
            find_cfa(&rule, &instruction, registers.sp(), target, check_cfa).ok_or(StackEndReason::MissingRegister)
        }
        cfa => cfa,
    }?;
    let caller = match rule.caller(cfa, registers, &mut |at| target.stack_word(at)) {
        Err(StackEndReason::MissingRegister)
            if pc_kind == ProgramCounterKind::Exact && rule.return_address_offset().is_none() =>
        {
            let leaf = registers.pc().offset(rule.function.start.0.wrapping_sub(at.address.0) as i64);
            return caller_of_leaf(&rule, (leaf, cfa), *registers, target);
        }
        caller => caller,
    }?;
    if rule.is_signal_frame {
        // The interrupted code may be on another stack.
        return Ok((caller, ProgramCounterKind::Exact));
    }
    // The stack pointer must rise, or the walk could loop. Only a leaf function can keep its return address in a
    // register and have no frame at all, as `vfork` does.
    let sp_rises =
        caller.sp() > registers.sp() || (caller.sp() == registers.sp() && pc_kind == ProgramCounterKind::Exact);
    if sp_rises { Ok((caller, ProgramCounterKind::ReturnAddress)) } else { Err(StackEndReason::BadFrame) }
}

fn interrupted_by_signal(
    frame: Address,
    target: &mut impl ThreadMemoryForUnwind,
) -> Result<UnwindRegisters, StackEndReason> {
    let mut words = [0; SignalFrame::WORDS];
    for (index, word) in (0..).zip(&mut words) {
        *word = target.stack_word(frame.offset(index * WORD)).ok_or(StackEndReason::UnreadableMemory)?;
    }
    Ok(SignalFrame::parse(&words).ok_or(StackEndReason::BadFrame)?.interrupted.for_unwinding())
}

/// `leaf` is the start of a function whose return address is in a register that is not known.
fn caller_of_leaf<T: ThreadMemoryForUnwind>(
    rule: &UnwindRule,
    (leaf, cfa): (Address, Address),
    mut registers: UnwindRegisters,
    target: &mut T,
) -> Result<(UnwindRegisters, ProgramCounterKind), StackEndReason> {
    // The start of the function at this return address, the call that it returns to in turn, and the end of its frame.
    let frame_above = |pc: Address, target: &mut T| {
        let (caller, mut frames) = (UnwindRegisters::at(pc, cfa), Vec::new());
        let (above, _) =
            step(&caller, ProgramCounterKind::ReturnAddress, FrameGuessPolicy::Refused, &mut frames, target).ok()?;
        let start = pc.offset(frames[0].start?.0.wrapping_sub(frames[0].address.0 + 1) as i64);
        Some((start, DecodedCallInstruction::returning_to(above.pc(), target)?, above.sp()))
    };
    let is_confirmed = |pc, target: &mut T| match frame_above(pc, target) {
        Some((_, call, _)) if call.is_computed() => {
            matches!(check_guess(UnwindRegisters::at(pc, cfa), target), FrameGuessVerdict::Confirmed)
        }
        above => above.is_some_and(|(start, call, _)| call.destinations(target).known.contains(&start)),
    };
    let found = find_caller((leaf, cfa), target, |pc, target| Some(frame_above(pc, target)?.2), is_confirmed);
    // A tail call through a pointer can have led to another function, whose frame has the same size and return address.
    let found = found.filter(|found| {
        let call = frame_above(found.return_address, target).map(|(_, call, _)| call);
        call.is_some_and(|call| call.is_computed() || !call.destinations(target).can_be_others)
    });
    let found = found.ok_or(StackEndReason::MissingRegister)?;
    registers.set(rule.return_address, Some(found.return_address.0));
    let kind =
        if found.is_one_of_several { ProgramCounterKind::AnyReturnAddress } else { ProgramCounterKind::ReturnAddress };
    Ok((rule.caller(cfa, &registers, &mut |at| target.stack_word(at))?, kind))
}

/// Returns `None` unless the return address that is found follows a call instruction.
fn caller_of_jit_function(
    function: &JitFunction,
    registers: &UnwindRegisters,
    target: &mut impl ThreadMemoryForUnwind,
) -> Option<UnwindRegisters> {
    let caller = function.caller(registers, |at| target.stack_word(at))?;
    let follows_call = match target.mapped_at(caller.pc().offset(-1))? {
        MappedCode::File(_) => DecodedCallInstruction::returning_to(caller.pc(), target).is_some(),
        MappedCode::Generated(function) => function.has_call_before(caller.pc()),
        MappedCode::Anonymous => false,
    };
    follows_call.then_some(caller)
}

/// Handles the two kinds of code that commonly have no CFI: a module's entry point, and a leaf function without a
/// frame.
fn step_without_cfi(
    at: &AddressInModule,
    registers: &UnwindRegisters,
    pc_kind: ProgramCounterKind,
    target: &mut impl ThreadMemoryForUnwind,
) -> Result<(UnwindRegisters, ProgramCounterKind), StackEndReason> {
    let caller = registers.after_return(|at| target.stack_word(at)).filter(|_| pc_kind == ProgramCounterKind::Exact);
    if pc_kind == ProgramCounterKind::Exact && at.module.is_in_bare_plt_entry(at.address) {
        return caller.map(|caller| (caller, ProgramCounterKind::ReturnAddress)).ok_or(StackEndReason::MissingRegister);
    }
    let next = at.address.offset(i64::from(pc_kind != ProgramCounterKind::Exact));
    if let Some(layout) = (PUSHED_BY_CALL == 0).then(|| at.module.layout_without_cfi(next)).flatten() {
        let caller = layout.caller(registers, |at| target.stack_word(at));
        let caller = caller.filter(|caller| DecodedCallInstruction::returning_to(caller.pc(), target).is_some());
        return Ok((caller.ok_or(StackEndReason::NoUnwindInfo)?, ProgramCounterKind::ReturnAddress));
    }
    let entry = at.module.image.entry;
    if entry != ElfAddress(0) && at.address.0.wrapping_sub(entry.0) < LONGEST_ENTRY_POINT {
        return Err(StackEndReason::Complete);
    }
    let is_called_nearby = |caller: &UnwindRegisters| {
        let call = DecodedCallInstruction::returning_to(caller.pc(), target);
        call.is_some_and(|call| call.targets_just_before(at, LONGEST_FRAMELESS_LEAF, target))
    };
    caller
        .filter(is_called_nearby)
        .map(|caller| (caller, ProgramCounterKind::ReturnAddress))
        .ok_or(StackEndReason::NoUnwindInfo)
}
