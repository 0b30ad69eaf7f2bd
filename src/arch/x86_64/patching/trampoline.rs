//! The code to which a patched function jumps. It counts inside the program, and stops for dbgprof only at a limit.
//!
//! A thread stops by sending itself [`NOTIFYING_SIGNAL`], which its tracer sees. If dbgprof has died, the signal does
//! nothing, and the code that follows it lifts the counter's limit.

use super::entry::FunctionEntry;
use crate::arch::Address;
use crate::arch::registers::{UserRegisters, WORD};
use crate::arch::{SignalMask, SignalNumber};
use iced_x86::BlockEncoderOptions;
use iced_x86::code_asm::*;
use std::ops::Range;

/// It is ignored by default, and a program that handles it only looks at its terminal's size again.
pub const NOTIFYING_SIGNAL: SignalNumber = SignalNumber::WINCH;
/// Written to one of [`Trampoline::lock_prefixes`], it makes the count atomic.
pub const LOCK_PREFIX: u8 = 0xf0;
/// A write that is longer than this many bytes is not searched for a text.
const LONGEST_SEARCHED_WRITE: i32 = 1024;

/// Two words in the program: how many events it has counted, and how many pass before each further one stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter(pub Address);

impl Counter {
    pub const SIZE: u64 = 2 * WORD as u64;
    pub const NO_LIMIT: u64 = u64::MAX;

    pub fn limit(self) -> Address {
        self.0.offset(WORD)
    }
}

/// A hash table in the program with a word for each kernel handle, whose lowest bit says whether it is counted. The next
/// slot is tried if one is taken.
#[derive(Clone, Copy, Debug)]
pub struct HandleTable(pub Address);

impl HandleTable {
    pub const SLOTS: u64 = 1 << 16;
    pub const SIZE: u64 = Self::SLOTS * WORD as u64;
    const UNUSED_BITS: u32 = 4;

    /// The slots in which the program looks for this handle, in order.
    pub fn slots_for(self, handle: Address) -> impl Iterator<Item = Address> {
        (handle.0 >> Self::UNUSED_BITS..).map(move |index| self.0.offset((index % Self::SLOTS) as i64 * WORD))
    }

    pub fn entry(handle: Address, is_counted: bool) -> u64 {
        handle.0 ^ u64::from(is_counted)
    }
}

/// Which calls of a function are counted, and on which counter.
#[derive(Clone, Copy, Debug)]
pub enum HookCondition {
    Always(Counter),
    /// The function launches the kernel whose handle is its first or second argument.
    Launch {
        handle_argument: u8,
        table: HandleTable,
        launches: Counter,
        unknown_handles: Counter,
    },
    /// The function writes to its first argument, and counts if that is standard output or standard error.
    Output(Counter),
    /// As `Output`, for `write` itself. A write that holds one of the texts counts on `with_text` too.
    SearchedOutput {
        all: Counter,
        texts: [[u8; 8]; 2],
        with_text: Counter,
    },
}

#[derive(Clone, Debug)]
pub struct Trampoline {
    pub code: Range<Address>,
    /// Where a thread stands that has sent itself the signal.
    pub notifies_at: Address,
    /// Where the function's own instructions begin.
    pub displaced_at: Address,
    /// Counts are not atomic at first, which is faster while the process has one thread.
    pub lock_prefixes: Vec<Address>,
    origins: Vec<(Address, Address)>,
}

impl Trampoline {
    pub const SIZE: u64 = 512;
    const NOTIFYING_PART: usize = 384;

    /// Returns the trampoline and its bytes. It keeps every register but the flags, because compilers let a caller rely
    /// on the registers that a known callee does not use.
    pub fn build(at: Address, entry: &FunctionEntry, condition: HookCondition) -> Result<(Self, Vec<u8>), IcedError> {
        let notifying_part = at.offset(Self::NOTIFYING_PART as i64);
        let mut counting = CountingCode { code: CodeAssembler::new(64)?, notifying_part, lock_prefixes: Vec::new() };
        let mut pass = counting.code.create_label();
        counting.code.push(rax)?;
        counting.code.push(rcx)?;
        counting.count_if(condition, pass)?;
        counting.code.set_label(&mut pass)?;
        counting.code.pop(rcx)?;
        counting.code.pop(rax)?;
        let counted = counting.code.assemble_options(at.0, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?;
        let address_of = |label: &CodeLabel| counted.label_ip(label).map(Address);
        let lock_prefixes = counting.lock_prefixes.iter().map(address_of).collect::<Result<_, _>>()?;

        let displaced_at = at.offset(counted.inner.code_buffer.len() as i64);
        let moved = entry.moved_to(displaced_at)?;
        let (notifying, notifies_at) = notifying_code(notifying_part, address_of(&pass)?)?;
        let mut bytes = [counted.inner.code_buffer, moved.bytes].concat();
        bytes.resize(Self::NOTIFYING_PART, 0);
        bytes.extend(notifying);
        let code = at..at.offset(Self::SIZE as i64);
        Ok((Self { code, notifies_at, displaced_at, lock_prefixes, origins: moved.origins }, bytes))
    }

    /// The address from which the instruction at `pc` was moved here.
    pub fn origin_of(&self, pc: Address) -> Option<Address> {
        self.origins.iter().find(|(new, _)| *new == pc).map(|&(_, old)| old)
    }
}

/// The first part of a trampoline, which may change `rax` and `rcx`.
struct CountingCode {
    code: CodeAssembler,
    notifying_part: Address,
    lock_prefixes: Vec<CodeLabel>,
}

impl CountingCode {
    fn count_if(&mut self, condition: HookCondition, pass: CodeLabel) -> Result<(), IcedError> {
        match condition {
            HookCondition::Always(counter) => self.count(counter),
            HookCondition::Launch { handle_argument, table, launches, unknown_handles } => {
                let mut unknown = self.code.create_label();
                self.look_up(if handle_argument == 0 { rdi } else { rsi }, table, pass, unknown)?;
                self.count(launches)?;
                self.code.jmp(pass)?;
                self.code.set_label(&mut unknown)?;
                self.count(unknown_handles)
            }
            HookCondition::Output(counter) => {
                self.code.lea(eax, rdi - libc::STDOUT_FILENO)?;
                self.code.cmp(eax, libc::STDERR_FILENO - libc::STDOUT_FILENO)?;
                self.code.ja(pass)?;
                self.count(counter)
            }
            HookCondition::SearchedOutput { all, texts, with_text } => {
                self.count_if(HookCondition::Output(all), pass)?;
                self.search(texts, pass)?;
                self.count(with_text)
            }
        }
    }

    /// At the limit, this leaves with the counter in `rcx` and the number of earlier events in `rax`.
    fn count(&mut self, counter: Counter) -> Result<(), IcedError> {
        let code = &mut self.code;
        let mut prefix = code.create_label();
        code.mov(rcx, counter.0.0)?;
        code.mov(eax, 1)?;
        code.set_label(&mut prefix)?;
        code.nop()?;
        code.xadd(qword_ptr(rcx), rax)?;
        code.cmp(rax, qword_ptr(rcx + WORD))?;
        self.lock_prefixes.push(prefix);
        code.jae(self.notifying_part.0)
    }

    /// Goes on if the handle is counted.
    fn look_up(
        &mut self,
        handle: AsmRegister64,
        table: HandleTable,
        pass: CodeLabel,
        unknown: CodeLabel,
    ) -> Result<(), IcedError> {
        let code = &mut self.code;
        let mut next_slot = code.create_label();
        code.test(handle, handle)?;
        code.jz(pass)?;
        code.mov(rax, handle)?;
        code.shr(rax, HandleTable::UNUSED_BITS)?;
        code.set_label(&mut next_slot)?;
        code.and(eax, HandleTable::SLOTS as u32 - 1)?;
        code.mov(rcx, table.0.0)?;
        code.mov(rcx, qword_ptr(rcx + rax * 8))?;
        code.inc(eax)?;
        code.test(rcx, rcx)?;
        code.jz(unknown)?;
        code.xor(rcx, handle)?;
        code.jz(pass)?;
        code.cmp(rcx, 1)?;
        code.jne(next_slot)
    }

    /// Goes on if the buffer of a `write` holds one of the texts.
    fn search(&mut self, texts: [[u8; 8]; 2], pass: CodeLabel) -> Result<(), IcedError> {
        let code = &mut self.code;
        let (mut next_byte, mut found) = (code.create_label(), code.create_label());
        code.cmp(rdx, LONGEST_SEARCHED_WRITE)?;
        code.ja(pass)?;
        code.lea(rcx, rdx - (WORD - 1))?;
        code.set_label(&mut next_byte)?;
        code.dec(rcx)?;
        code.js(pass)?;
        for text in texts {
            code.mov(rax, u64::from_le_bytes(text))?;
            code.cmp(rax, qword_ptr(rsi + rcx))?;
            code.je(found)?;
        }
        code.jmp(next_byte)?;
        code.set_label(&mut found)
    }
}

/// The registers that the system calls of [`notifying_code`] change, apart from `rax` and `rcx`.
const SAVED: [AsmRegister64; 5] = [rdi, rsi, rdx, r10, r11];

/// Returns the code, and the address at which the signal arrives. The thread may have the signal blocked.
fn notifying_code(at: Address, pass: Address) -> Result<(Vec<u8>, Address), IcedError> {
    let mut code = CodeAssembler::new(64)?;
    let mut notified = code.create_label();
    let system_call =
        |code: &mut CodeAssembler, number: i64| code.mov(eax, number as u32).and_then(|()| code.syscall());
    SAVED.into_iter().chain([rcx, rax]).try_for_each(|register| code.push(register))?;
    code.push(0)?;
    code.push(1i32 << (NOTIFYING_SIGNAL.0 - 1))?;
    code.mov(edi, libc::SIG_UNBLOCK)?;
    code.mov(rsi, rsp)?;
    code.lea(rdx, rsp + WORD)?;
    code.mov(r10d, size_of::<SignalMask>() as u32)?;
    system_call(&mut code, libc::SYS_rt_sigprocmask)?;
    system_call(&mut code, libc::SYS_gettid)?;
    code.mov(edi, eax)?;
    code.mov(esi, NOTIFYING_SIGNAL.0)?;
    system_call(&mut code, libc::SYS_tkill)?;

    code.set_label(&mut notified)?;
    code.mov(edi, libc::SIG_SETMASK)?;
    code.mov(rsi, rdx)?;
    code.xor(edx, edx)?;
    system_call(&mut code, libc::SYS_rt_sigprocmask)?;
    code.add(rsp, 3 * WORD as i32)?;
    code.pop(rcx)?;
    code.mov(qword_ptr(rcx + WORD), Counter::NO_LIMIT as i32)?;
    SAVED.into_iter().rev().try_for_each(|register| code.pop(register))?;
    code.jmp(pass.0)?;
    let assembled = code.assemble_options(at.0, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?;
    let notifies_at = Address(assembled.label_ip(&notified)?);
    Ok((assembled.inner.code_buffer, notifies_at))
}

/// What a thread that stands at [`Trampoline::notifies_at`] has on its stack.
pub struct Notification {
    pub counter: Counter,
    /// How many events the counter had before this one.
    pub earlier_events: u64,
    pub signal_mask: SignalMask,
    /// The registers with which the function was entered, but for the program counter.
    pub registers: UserRegisters,
}

impl Notification {
    pub const STACK_WORDS: usize = 11;

    pub fn from_stack(mut registers: UserRegisters, stack: [u64; Self::STACK_WORDS]) -> Self {
        let r = &mut registers.0;
        let (mask, earlier_events, counter);
        [_, mask, earlier_events, counter, r.r11, r.r10, r.rdx, r.rsi, r.rdi, r.rcx, r.rax] = stack;
        (r.rsp, r.orig_rax) = (r.rsp + size_of_val(&stack) as u64, u64::MAX);
        Self { counter: Counter(Address(counter)), earlier_events, signal_mask: SignalMask(mask), registers }
    }
}
