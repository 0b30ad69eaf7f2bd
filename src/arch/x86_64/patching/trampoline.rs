//! The code to which a patch jumps. It counts a call or tells the agent of an event, and then runs the instructions that
//! the patch has displaced.
//!
//! It keeps every register, because compilers let a caller rely on the registers that a known callee does not use. The flags
//! are kept only in the middle of a function.

use super::super::injection::SYSCALL;
use super::super::registers::{RED_ZONE, UserRegisters, WORD};
use super::entry::FunctionEntry;
use super::moved_code::{MovedCode, move_to, size_when_moved};
use crate::arch::Address;
use crate::arch::patch_types::{AgentEvent, CountedEvent, SyscallEvents, SyscallSite, Trampoline, TrampolineKind};
use iced_x86::BlockEncoderOptions;
use iced_x86::code_asm::*;

/// A trampoline's own instructions take at most this many bytes.
const OWN_CODE_SIZE: u64 = 160;

/// The red zone and the flags. `stack_pointer_at_place` in processor.h has the same number.
const SKIPPED_AT_PLACE: i64 = RED_ZONE + WORD;

impl Trampoline {
    pub fn size_for_function(entry: &FunctionEntry) -> u64 {
        OWN_CODE_SIZE + size_when_moved(&entry.displaced)
    }

    pub fn size_for_syscall(site: &SyscallSite) -> u64 {
        OWN_CODE_SIZE + size_when_moved(&site.displaced_at(Address(0)))
    }

    /// Counts the calls of a function. It enters the agent only from the limit on.
    pub fn counting(at: Address, entry: &FunctionEntry, counted: CountedEvent) -> Result<(Self, Vec<u8>), IcedError> {
        let mut code = CodeAssembler::new(64)?;
        let [mut agent, mut add, mut uncounted, mut over_limit, mut pass, mut end] =
            [(); 6].map(|()| code.create_label());
        code.push(rax)?;
        code.push(rcx)?;
        code.mov(rcx, counted.is_counting.0)?;
        code.cmp(byte_ptr(rcx), 0)?;
        code.je(uncounted)?;
        code.mov(rcx, counted.counts.0)?;
        code.cmp(byte_ptr(rcx + counted.has_threads.0.wrapping_sub(counted.counts.0) as i32), 0)?;
        code.mov(rcx, qword_ptr(rcx))?;
        code.mov(eax, 1)?;
        code.je(add)?;
        const LOCK_PREFIX: u8 = 0xf0;
        code.db(&[LOCK_PREFIX])?;
        code.set_label(&mut add)?;
        code.xadd(qword_ptr(rcx + counted.count_offset), rax)?;
        code.cmp(rax, qword_ptr(rcx + counted.limit_offset))?;
        code.jae(over_limit)?;
        code.set_label(&mut pass)?;
        code.pop(rcx)?;
        code.pop(rax)?;
        code.jmp(end)?;

        code.set_label(&mut uncounted)?;
        let has_progressed = byte_ptr(rcx + counted.has_progressed.0.wrapping_sub(counted.is_counting.0) as i32);
        code.cmp(has_progressed, 0)?;
        code.jne(pass)?;
        code.mov(has_progressed, 1)?;
        code.jmp(pass)?;

        code.set_label(&mut agent)?;
        code.dq(&[counted.over_limit.entry.0])?;
        code.set_label(&mut over_limit)?;
        code.shl(rax, 8)?;
        code.or(rax, counted.over_limit.event)?;
        code.pop(rcx)?;
        code.xchg(qword_ptr(rsp), rax)?;
        code.call(qword_ptr(agent))?;
        code.add(rsp, WORD as i32)?;
        code.set_label(&mut end)?;
        code.zero_bytes()?;
        Self::before_function(at, code, entry)
    }

    /// Tells the agent of each call of a function. The agent can return from the function in its place.
    pub fn reporting(at: Address, entry: &FunctionEntry, event: AgentEvent) -> Result<(Self, Vec<u8>), IcedError> {
        let mut code = CodeAssembler::new(64)?;
        let mut end = code.create_label();
        call_agent(&mut code, event, 0)?;
        code.je(end)?;
        code.ret()?;
        code.set_label(&mut end)?;
        code.zero_bytes()?;
        Self::before_function(at, code, entry)
    }

    /// Tells the agent of each pass of any instruction. `value` is added to the event, above its lowest byte.
    pub fn at_place(
        at: Address,
        entry: &FunctionEntry,
        event: AgentEvent,
        value: Address,
    ) -> Result<(Self, Vec<u8>), IcedError> {
        let (trampoline, bytes) = Self::before_function(at, call_agent_anywhere(event, value)?, entry)?;
        Ok((Self { kind: TrampolineKind::Place, ..trampoline }, bytes))
    }

    /// Code that tells the agent of an event, and then goes on at an address.
    pub(super) fn detour(at: Address, event: AgentEvent, afterwards: Address) -> Result<Vec<u8>, IcedError> {
        let mut code = call_agent_anywhere(event, Address(0))?;
        code.jmp(afterwards.0)?;
        code.assemble(at.0)
    }

    fn before_function(
        at: Address,
        mut code: CodeAssembler,
        entry: &FunctionEntry,
    ) -> Result<(Self, Vec<u8>), IcedError> {
        let mut bytes = code.assemble(at.0)?;
        let moved = move_to(at.offset(bytes.len() as i64), &entry.displaced, true)?;
        bytes.extend(moved.bytes);
        Ok((
            Self { code: at..at.offset(bytes.len() as i64), kind: TrampolineKind::Function, origins: moved.origins },
            bytes,
        ))
    }

    /// Tells the agent of a system call, which the agent can make in the program's place. Otherwise the program's own
    /// instruction makes it, so that a thread which waits in the call has a stack that any unwinder can read.
    pub fn for_syscall(
        at: Address,
        (site, start): (&SyscallSite, Address),
        events: SyscallEvents,
    ) -> Result<(Self, Vec<u8>), IcedError> {
        let MovedCode { mut bytes, origins } = move_to(at, &site.displaced_at(start), false)?;
        let after_call = site.end_at(start);
        let mut code = CodeAssembler::new(64)?;
        call_agent(&mut code, events.before, RED_ZONE)?;
        code.jne(after_call.0)?;
        match events.in_child {
            Some(in_child) => {
                code.syscall()?;
                code.test(rax, rax)?;
                code.jnz(after_call.0)?;
                call_agent(&mut code, in_child, RED_ZONE)?;
                code.jmp(after_call.0)?;
            }
            None => code.jmp(after_call.0 - SYSCALL.len() as u64)?,
        }
        bytes.extend(code.assemble_options(at.0 + bytes.len() as u64, BlockEncoderOptions::NONE)?.inner.code_buffer);
        Ok((Self { code: at..at.offset(bytes.len() as i64), kind: TrampolineKind::SystemCall, origins }, bytes))
    }
}

fn call_agent_anywhere(event: AgentEvent, value: Address) -> Result<CodeAssembler, IcedError> {
    let mut code = CodeAssembler::new(64)?;
    let [mut agent, mut number, mut call] = [(); 3].map(|()| code.create_label());
    code.jmp(call)?;
    code.set_label(&mut agent)?;
    code.dq(&[event.entry.0])?;
    code.set_label(&mut number)?;
    code.dq(&[value.0 << 8 | event.event as u64])?;
    code.set_label(&mut call)?;
    code.lea(rsp, rsp - RED_ZONE)?;
    code.pushfq()?;
    code.push(qword_ptr(number))?;
    code.call(qword_ptr(agent))?;
    // This is faster than `popfq`. The sum overflows if the overflow flag was set, and `sahf` restores the other flags.
    code.mov(qword_ptr(rsp), rax)?;
    code.movzx(eax, word_ptr(rsp + WORD))?;
    code.rol(ax, 8)?;
    code.and(al, 0x08)?;
    code.add(al, 0x78)?;
    code.sahf()?;
    code.pop(rax)?;
    code.lea(rsp, rsp + SKIPPED_AT_PLACE)?;
    Ok(code)
}

/// Leaves the zero flag set unless the agent has done the program's work.
fn call_agent(code: &mut CodeAssembler, event: AgentEvent, skipped_stack: i64) -> Result<(), IcedError> {
    let [mut agent, mut call] = [(); 2].map(|()| code.create_label());
    code.jmp(call)?;
    code.set_label(&mut agent)?;
    code.dq(&[event.entry.0])?;
    code.set_label(&mut call)?;
    code.lea(rsp, rsp - skipped_stack)?;
    code.push(event.event)?;
    code.call(qword_ptr(agent))?;
    code.cmp(qword_ptr(rsp), 0)?;
    code.lea(rsp, rsp + skipped_stack + WORD)
}

/// The `struct saved_registers` of a thread that is in the agent.
pub struct SavedRegisters {
    pub at: Address,
    pub words: [u64; Self::WORDS],
}

impl SavedRegisters {
    /// The last is the word after the structure, which has the flags if the trampoline keeps them.
    pub const WORDS: usize = 18;

    /// An address in the trampoline that the thread has come from.
    pub fn return_address(&self) -> Address {
        Address(self.words[15])
    }

    /// What the agent has set as the result of the call.
    pub fn result(&self) -> i64 {
        self.words[10] as i64
    }

    /// The registers with which the thread came to the trampoline, and this program counter. `in_agent` are those that it
    /// has now.
    pub fn restored(&self, in_agent: &UserRegisters, trampoline: &Trampoline, pc: Address) -> UserRegisters {
        let UserRegisters(mut r) = in_agent.at(pc);
        [
            r.r15,
            r.r14,
            r.r13,
            r.r12,
            r.rbp,
            r.rbx,
            r.r11,
            r.r10,
            r.r9,
            r.r8,
            r.rax,
            r.rcx,
            r.rdx,
            r.rsi,
            r.rdi,
            _,
            _,
            _,
        ] = self.words;
        let skipped_stack = match trampoline.kind {
            TrampolineKind::Function => 0,
            TrampolineKind::Place => SKIPPED_AT_PLACE,
            TrampolineKind::SystemCall => RED_ZONE,
        };
        r.rsp = self.at.offset(size_of_val(&self.words) as i64 - WORD + skipped_stack).0;
        if trampoline.kind == TrampolineKind::Place {
            r.eflags = self.words[Self::WORDS - 1];
        }
        UserRegisters(r)
    }
}

impl UserRegisters {
    /// Returns from the function at whose first instruction the thread stands.
    pub fn returned<E>(&self, read_word: impl FnOnce(Address) -> Result<u64, E>) -> Result<Self, E> {
        let caller = Address(read_word(self.sp())?);
        Ok(Self(libc::user_regs_struct { rsp: self.sp().offset(WORD).0, ..self.at(caller).0 }))
    }

    /// Puts a thread that stands after a system call before it.
    pub fn before_system_call(&self) -> Self {
        self.at(self.pc().offset(-(SYSCALL.len() as i64)))
    }

    /// Sends a program that has not run yet to the agent's `start_agent`.
    pub fn starting_with_agent(&self, start_agent: Address) -> Self {
        Self(libc::user_regs_struct { rcx: self.0.rip, ..self.at(start_agent).0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agent_knows_where_the_displaced_instructions_are() {
        let (function, event) = ([0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3], AgentEvent { entry: Address(1), event: 1 });
        let entry = &FunctionEntry::examine(&function, Address(0x10_0000), 6).unwrap()[0];
        let (trampoline, bytes) = Trampoline::reporting(Address(0x20_0000), entry, event).unwrap();
        let after_call = bytes.windows(2).position(|opcode| opcode == [0xff, 0x15]).unwrap() as u64 + 6;
        let distance = trampoline.origins[0].0.0 - trampoline.code.start.0 - after_call;
        assert!(include_str!("../in_process/processor.h").contains(&format!("TO_DISPLACED_CODE {distance}\n")));
    }
}
