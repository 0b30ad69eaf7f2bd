//! A thread's registers, both as the kernel's full set and as the partly known set that the unwinder works on.

use super::instruction::{FRAME_POINTER, LINK, SP};
use crate::arch::Address;
use gimli::{AArch64 as R, Register};

pub const STACK_POINTER: Register = R::SP;
pub const PROGRAM_COUNTER: Register = R::PC;
/// The registers that a function returns to its caller unchanged, unless its CFI says otherwise.
pub const CALLEE_SAVED: [Register; 11] =
    [R::X19, R::X20, R::X21, R::X22, R::X23, R::X24, R::X25, R::X26, R::X27, R::X28, R::X29];
/// The size in bytes of an address and of a stack slot.
pub const WORD: i64 = 8;
/// dbgprof leaves this many bytes below the stack pointer alone. Linux has no red zone on Arm, but Go keeps a word there.
pub const RED_ZONE: i64 = 32;
/// A call puts this many bytes on the stack. The return address is in a register.
pub const PUSHED_BY_CALL: i64 = 0;
/// What a debugger writes to set a breakpoint (`brk #0`).
pub const BREAKPOINT: [u8; 4] = 0xd420_0000_u32.to_le_bytes();
/// A thread that has hit a breakpoint still stands at it.
pub const PAST_BREAKPOINT: i64 = 0;
/// The addresses of a process are below this, unless it asks for higher ones.
pub const END_OF_ADDRESSES: u64 = 1 << 48;
pub const CFI_VENDOR: gimli::Vendor = gimli::Vendor::AArch64;
/// x0 to x30, the stack pointer and the program counter. DWARF, perf_event, ptrace and signal frames all have them in this order.
pub const PERF_REGISTER_COUNT: usize = 33;
pub const PERF_REGISTER_MASK: u64 = (1 << PERF_REGISTER_COUNT) - 1;

pub(super) const PC: usize = SP + 1;
/// The bits of the processor state that tell what kind of jump has led to the next instruction.
pub(super) const BRANCH_TYPE: u64 = 3 << 10;
const STATE_OF_32_BIT_CODE: u64 = 1 << 4;

/// A function can sign its return address in the upper bits. The processor knows which bits these are in all processes.
pub fn without_signature(mut return_address: u64) -> Address {
    // SAFETY: this is `xpaclri`, which changes only x30, and does nothing on a processor without pointer authentication.
    unsafe { std::arch::asm!("hint #7", inout("x30") return_address, options(pure, nomem, nostack, preserves_flags)) };
    Address(return_address)
}

/// The registers that a condition can read.
pub enum RegisterKind {
    General,
    Vector(u16),
}

impl RegisterKind {
    pub fn of(Register(number): Register) -> Option<Self> {
        let vector = (R::V0.0..=R::V31.0).contains(&number).then(|| Self::Vector(number - R::V0.0));
        if number <= R::SP.0 { Some(Self::General) } else { vector }
    }
}

/// A general register by gdb's name, if gdb takes it for a `long`.
pub fn register_named(name: &str) -> Option<Register> {
    (0..=R::X30.0).find(|number| name == format!("x{number}")).map(Register)
}

/// The registers of one stack frame, indexed by DWARF number. Any of them may be unknown, since /proc gives only the
/// program counter and the stack pointer of a sleeping thread.
#[derive(Clone, Copy, Debug)]
pub struct UnwindRegisters([Option<u64>; PERF_REGISTER_COUNT]);

impl Default for UnwindRegisters {
    fn default() -> Self {
        Self([None; _])
    }
}

impl UnwindRegisters {
    pub fn at(pc: Address, sp: Address) -> Self {
        let mut registers = Self::default();
        (registers.0[PC], registers.0[SP]) = (Some(pc.0), Some(sp.0));
        registers
    }

    pub fn get(&self, register: Register) -> Option<u64> {
        *self.0.get(usize::from(register.0))?
    }

    /// Registers that unwinding has no use for (vector registers) are ignored.
    pub fn set(&mut self, register: Register, value: Option<u64>) {
        if let Some(slot) = self.0.get_mut(usize::from(register.0)) {
            *slot = value;
        }
    }

    pub fn pc(&self) -> Address {
        Address(self.0[PC].unwrap_or(0))
    }

    pub fn sp(&self) -> Address {
        Address(self.0[SP].unwrap_or(0))
    }

    /// The caller's registers, if the thread's function has not touched the stack or the return address.
    pub fn after_return(mut self, _read_word: impl FnMut(Address) -> Option<u64>) -> Option<Self> {
        self.0[PC] = Some(without_signature(self.0[LINK].take()?).0);
        Some(self)
    }

    /// The registers that a function can have to which the word in this slot of the stack returns, the likeliest first. The word
    /// before has its frame pointer, and its stack pointer is lower only by the arguments that it passes on the stack.
    pub fn returning_from(slot: Address, mut read_word: impl FnMut(Address) -> Option<u64>) -> Vec<Self> {
        const LARGEST_ARGUMENTS: i64 = 128;
        let Some((frame_pointer, return_address)) = read_word(slot.offset(-WORD)).zip(read_word(slot)) else {
            return Vec::new();
        };
        let stack_pointers = (0..=LARGEST_ARGUMENTS).step_by(16).map(|size| Address(frame_pointer).offset(-size));
        let with = |sp| {
            let mut registers = Self::at(without_signature(return_address), sp);
            registers.0[FRAME_POINTER] = Some(frame_pointer);
            registers
        };
        stack_pointers.take_while(|&sp| sp > slot).map(with).collect()
    }
}

/// The general registers of a stopped thread. A system call that a stop has interrupted is shown as x86-64 shows it: the thread
/// stands after the call, and its result can be a code that asks for a restart.
#[derive(Clone, Copy)]
pub struct UserRegisters {
    pub(super) general: [u64; PERF_REGISTER_COUNT],
    pub(super) state: u64,
    /// The thread is returning from a system call with this first argument, whose register now has the result.
    pub(super) first_argument: Option<u64>,
    /// The thread is next to a system call or at a hook, where SVE's registers hold nothing. Each system call clears them.
    pub(super) is_at_call: bool,
    /// A handler on a signal stack may have ended the call, and `first_argument` is then wrong. The finisher finds that out.
    pub(super) may_follow_handler: bool,
}

impl UserRegisters {
    pub const SIZE: usize = size_of::<libc::user_regs_struct>();

    pub fn from_bytes(bytes: [u8; Self::SIZE]) -> Self {
        let word = |index: usize| u64::from_ne_bytes(bytes.as_chunks().0[index]);
        Self { state: word(PERF_REGISTER_COUNT), ..Self::from_perf(std::array::from_fn(word)) }
    }

    pub fn from_perf(general: [u64; PERF_REGISTER_COUNT]) -> Self {
        Self { general, state: 0, first_argument: None, is_at_call: false, may_follow_handler: false }
    }

    pub fn of_32_bit_thread() -> Self {
        Self { state: STATE_OF_32_BIT_CODE, ..Self::from_perf([0; _]) }
    }

    pub(super) fn to_bytes(self) -> Vec<u8> {
        self.general.into_iter().chain([self.state]).flat_map(u64::to_ne_bytes).collect()
    }

    pub fn pc(&self) -> Address {
        Address(self.general[PC])
    }

    pub fn sp(&self) -> Address {
        Address(self.general[SP])
    }

    pub(super) fn with(mut self, register: usize, value: u64) -> Self {
        self.general[register] = value;
        self
    }

    /// Returns these registers with another program counter, at which the kernel restarts no system call.
    pub fn at(&self, pc: Address) -> Self {
        Self { first_argument: None, may_follow_handler: false, state: self.state & !BRANCH_TYPE, ..self.with_pc(pc) }
    }

    /// Returns these registers with another program counter, and the same system call.
    pub fn with_pc(&self, pc: Address) -> Self {
        self.with(PC, pc.0)
    }

    pub fn with_result(&self, result: u64) -> Self {
        self.with(0, result)
    }

    pub fn may_use_scalable_vectors(&self) -> bool {
        !self.is_at_call
    }

    /// Returns false for a 32-bit process, whose registers and system calls are laid out differently.
    pub fn is_64_bit(&self) -> bool {
        self.state & STATE_OF_32_BIT_CODE == 0
    }

    pub fn for_unwinding(&self) -> UnwindRegisters {
        UnwindRegisters(self.general.map(Some))
    }
}
