//! The code to which a patch branches. It counts a call or tells the agent of an event, and then runs the instructions that
//! the patch has displaced.
//!
//! It keeps every register. The offsets in it are those of `struct saved_registers`.

use super::super::finisher::SPARE;
use super::super::instruction::{LENGTH, LINK, SP, assembled};
use super::super::registers::{UserRegisters, without_signature};
use super::entry::FunctionEntry;
use super::jump::branch;
use super::moved_code::{MovedCode, move_to, size_when_moved};
use super::template::{EncodingError, filled};
use crate::arch::Address;
use crate::arch::patch_types::{AgentEvent, CountedEvent, SyscallEvents, SyscallSite, Trampoline, TrampolineKind};

type Built = Result<(Trampoline, Vec<u8>), EncodingError>;

/// A trampoline's own instructions take at most this many bytes.
const OWN_CODE_SIZE: u64 = 256;
/// A trampoline moves the stack pointer by this many bytes.
const SAVED_SIZE: i64 = 320;
pub(super) const CONDITION_FLAGS: u64 = 0xf << 28;

/// Code that grows at its end.
struct Code {
    start: Address,
    bytes: Vec<u8>,
}

impl Code {
    fn end(&self) -> Address {
        self.start.offset(self.bytes.len() as i64)
    }

    fn branch_to(&mut self, target: Address) -> Result<(), EncodingError> {
        self.bytes.extend(branch(self.end().0, target.0)?.to_le_bytes());
        Ok(())
    }

    /// If the agent has done the program's work, the thread goes on at `when_done`, or without that returns from its function.
    fn call_agent(&mut self, entry: Address, event: u64, when_done: Option<Address>) -> Result<(), EncodingError> {
        let until_done = assembled!(
            "sub sp, sp, #320",
            "stp x16, x17, [sp, #128]",
            "str x30, [sp, #240]",
            "ldr x16, 1f",
            "ldr x17, 2f",
            "blr x17",
            "b 3f",
            "1: .quad -1",
            "2: .quad -1",
            "3: ldr x30, [sp, #240]",
            "cbz x16, 4f + 4",
            "ldr x0, [sp, #256]",
            "ldp x16, x17, [sp, #128]",
            "add sp, sp, #320",
            "4:",
        );
        self.bytes.extend(filled(until_done, &[event, entry.0]));
        match when_done {
            Some(target) => self.branch_to(target)?,
            None => self.bytes.extend(assembled!("ret")),
        }
        self.bytes.extend(assembled!("ldp x16, x17, [sp, #128]", "add sp, sp, #320"));
        Ok(())
    }

    fn finish(self, kind: TrampolineKind, origins: Vec<(Address, Address)>) -> Built {
        Ok((Trampoline { code: self.start..self.end(), kind, origins }, self.bytes))
    }
}

impl Trampoline {
    pub fn size_for_function(entry: &FunctionEntry) -> u64 {
        OWN_CODE_SIZE + size_when_moved(&entry.displaced)
    }

    pub fn size_for_syscall(site: &SyscallSite) -> u64 {
        OWN_CODE_SIZE + size_when_moved(&site.displaced_at(Address(0)))
    }

    /// Counts the calls of a function. It enters the agent only from the limit on.
    pub fn counting(at: Address, entry: &FunctionEntry, counted: CountedEvent) -> Built {
        let template = assembled!(
            "sub sp, sp, #320",
            "stp x16, x17, [sp, #128]",
            "str x30, [sp, #240]",
            "ldr x16, 4f",
            "ldrb w17, [x16]",
            "cbz w17, 2f",
            "ldr x16, 4f + 8",
            "ldr x16, [x16]",
            "ldr x17, 4f + 16",
            "add x16, x16, x17",
            "1: ldxr x17, [x16]",
            "add x17, x17, #1",
            "stxr w30, x17, [x16]",
            "cbnz w30, 1b",
            "sub x17, x17, #1",
            "ldr x30, 4f + 24",
            "ldr x30, [x16, x30]",
            "cmp x17, x30",
            "b.lo 3f",
            "ldr x16, 4f + 32",
            "orr x16, x16, x17, lsl #8",
            "ldr x17, 4f + 40",
            "blr x17",
            "b 3f",
            "4: .quad -1, -1, -1, -1, -1, -1, -1",
            "2: ldr x16, 4b + 48",
            "ldrb w17, [x16]",
            "cbnz w17, 3f",
            "mov w17, #1",
            "strb w17, [x16]",
            "3: ldr x30, [sp, #240]",
            "ldp x16, x17, [sp, #128]",
            "add sp, sp, #320",
        );
        let values = [
            counted.is_counting.0,
            counted.counts.0,
            counted.count_offset as u64,
            (counted.limit_offset - counted.count_offset) as u64,
            counted.over_limit.event as u64,
            counted.over_limit.entry.0,
            counted.has_progressed.0,
        ];
        Self::before(at, entry, TrampolineKind::Function, |code| {
            code.bytes.extend(filled(template, &values));
            Ok(())
        })
    }

    /// Tells the agent of each call of a function. The agent can return from the function in its place.
    pub fn reporting(at: Address, entry: &FunctionEntry, event: AgentEvent) -> Built {
        Self::before(at, entry, TrampolineKind::Function, |code| code.call_agent(event.entry, event.event as u64, None))
    }

    /// Tells the agent of each pass of any instruction. `value` is added to the event, above its lowest byte.
    pub fn at_place(at: Address, entry: &FunctionEntry, event: AgentEvent, value: Address) -> Built {
        Self::before(at, entry, TrampolineKind::Place, |code| {
            code.call_agent(event.entry, value.0 << 8 | event.event as u64, None)
        })
    }

    fn before(
        at: Address,
        entry: &FunctionEntry,
        kind: TrampolineKind,
        own_code: impl FnOnce(&mut Code) -> Result<(), EncodingError>,
    ) -> Built {
        let undoing = entry.displaced[0].undoing_signature();
        let mut code = Code { start: at, bytes: undoing.into_iter().flat_map(u32::to_le_bytes).collect() };
        own_code(&mut code)?;
        let MovedCode { bytes, origins } = move_to(code.end(), &entry.displaced, true)?;
        code.bytes.extend(bytes);
        code.finish(kind, origins)
    }

    /// Tells the agent of a system call, which the agent can make in the program's place. Otherwise the program's own
    /// instruction makes it, so that a thread which waits in the call has a stack that any unwinder can read.
    pub fn for_syscall(at: Address, (site, start): (&SyscallSite, Address), events: SyscallEvents) -> Built {
        let MovedCode { bytes, origins } = move_to(at, &site.displaced_at(start), false)?;
        let (mut code, after_call) = (Code { start: at, bytes }, site.end_at(start));
        code.call_agent(events.before.entry, events.before.event as u64, Some(after_call))?;
        let Some(in_child) = events.in_child else {
            code.branch_to(after_call.offset(-LENGTH))?;
            return code.finish(TrampolineKind::SystemCall, origins);
        };
        // The result takes the place of the flags of `clone`. The agent needs only CLONE_VM of them.
        code.bytes.extend(assembled!(
            "tbz x0, #8, 1f",
            "svc #0",
            "cbnz x0, 2f",
            "mov x0, #0x100",
            "b 2f + 4",
            "1: svc #0",
            "cbz x0, 2f + 4",
            "2:",
        ));
        code.branch_to(after_call)?;
        code.call_agent(in_child.entry, in_child.event as u64, None)?;
        code.bytes.extend(assembled!("mov x0, #0"));
        code.branch_to(after_call)?;
        code.finish(TrampolineKind::SystemCall, origins)
    }
}

/// The `struct saved_registers` of a thread that is in the agent.
pub struct SavedRegisters {
    pub at: Address,
    pub words: [u64; Self::WORDS],
}

impl SavedRegisters {
    pub const WORDS: usize = 34;

    /// An address in the trampoline that the thread has come from.
    pub fn return_address(&self) -> Address {
        Address(self.words[33])
    }

    /// What the agent has set as the result of the call.
    pub fn result(&self) -> i64 {
        self.words[32] as i64
    }

    /// The registers with which the thread came to the trampoline, and this program counter. `in_agent` are those that it
    /// has now.
    pub fn restored(&self, in_agent: &UserRegisters, trampoline: &Trampoline, pc: Address) -> UserRegisters {
        let mut registers = in_agent.at(pc).with(SP, self.at.offset(SAVED_SIZE).0);
        registers.general[..SP].copy_from_slice(&self.words[..SP]);
        registers.state = registers.state & !CONDITION_FLAGS | self.words[31];
        registers.is_at_call = true;
        if trampoline.kind == TrampolineKind::SystemCall {
            registers.with_result(self.result() as u64)
        } else {
            registers
        }
    }
}

impl UserRegisters {
    /// Returns from the function at whose first instruction the thread stands.
    pub fn returned<E>(&self, _read_word: impl FnOnce(Address) -> Result<u64, E>) -> Result<Self, E> {
        Ok(self.at(without_signature(self.general[LINK])))
    }

    /// Puts a thread that stands after a system call before it.
    pub fn before_system_call(&self) -> Self {
        self.at(self.pc().offset(-LENGTH))
    }

    /// Sends a program that has not run yet to the agent's `start_agent`.
    pub fn starting_with_agent(&self, start_agent: Address) -> Self {
        self.at(start_agent).with(SPARE, self.pc().0)
    }
}
