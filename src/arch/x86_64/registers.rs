//! A thread's registers, both as the kernel's full set and as the partly known set that the unwinder works on.

use crate::arch::Address;
use gimli::{Register, X86_64};

pub const STACK_POINTER: Register = X86_64::RSP;
/// DWARF's return-address column, which in the leaf frame holds the program counter.
pub const PROGRAM_COUNTER: Register = X86_64::RA;
/// The registers that a function returns to its caller unchanged, unless its CFI says otherwise.
pub const CALLEE_SAVED: [Register; 6] = [X86_64::RBX, X86_64::RBP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];
/// The size in bytes of an address and of a stack slot.
pub const WORD: i64 = 8;
/// The number of bytes below the stack pointer that a function may use without moving the stack pointer.
pub const RED_ZONE: i64 = 128;
/// A call puts this many bytes on the stack. Where that is zero, the return address is in a register.
pub const PUSHED_BY_CALL: i64 = WORD;
/// What a debugger writes to set a breakpoint (`int3`).
pub const BREAKPOINT: [u8; 1] = [0xcc];
/// Until the debugger has reset its program counter, a thread that has hit a breakpoint is this many bytes past it.
pub const PAST_BREAKPOINT: i64 = 1;
/// The addresses of a process are below this.
pub const END_OF_ADDRESSES: u64 = 1 << 47;
pub const CFI_VENDOR: gimli::Vendor = gimli::Vendor::Default;
/// Selects the registers RAX to CS and R8 to R15, in perf_event's numbering.
pub const PERF_REGISTER_MASK: u64 = 0x7ff | 0xff << 16;
pub const PERF_REGISTER_COUNT: usize = PERF_REGISTER_MASK.count_ones() as usize;

pub(super) const USER_CODE_SEGMENT: u64 = 0x33;

/// Return addresses are not signed on this processor.
pub fn without_signature(return_address: u64) -> Address {
    Address(return_address)
}

/// The registers that a condition can read.
pub enum RegisterKind {
    General,
    Vector(u16),
}

impl RegisterKind {
    pub fn of(Register(number): Register) -> Option<Self> {
        let vector =
            (X86_64::XMM0.0..=X86_64::XMM15.0).contains(&number).then(|| Self::Vector(number - X86_64::XMM0.0));
        if number <= X86_64::R15.0 { Some(Self::General) } else { vector }
    }
}

/// A general register by gdb's name, if gdb takes it for a `long`.
pub fn register_named(name: &str) -> Option<Register> {
    X86_64::name_to_register(name)
        .filter(|&register| register.0 <= X86_64::R15.0 && ![X86_64::RSP, X86_64::RBP].contains(&register))
}

/// The registers of one stack frame, indexed by DWARF number. Any of them may be unknown, since /proc gives only the
/// program counter and the stack pointer of a sleeping thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct UnwindRegisters([Option<u64>; 17]);

impl UnwindRegisters {
    pub fn at(pc: Address, sp: Address) -> Self {
        let mut registers = Self::default();
        registers.set(PROGRAM_COUNTER, Some(pc.0));
        registers.set(STACK_POINTER, Some(sp.0));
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
        Address(self.get(PROGRAM_COUNTER).unwrap_or(0))
    }

    pub fn sp(&self) -> Address {
        Address(self.get(STACK_POINTER).unwrap_or(0))
    }

    /// The caller's registers, if the thread's function has not touched the stack or the return address.
    pub fn after_return(mut self, mut read_word: impl FnMut(Address) -> Option<u64>) -> Option<Self> {
        self.set(PROGRAM_COUNTER, Some(read_word(self.sp())?));
        self.set(STACK_POINTER, Some(self.sp().offset(WORD).0));
        Some(self)
    }

    /// The registers that a function can have to which the word in this slot of the stack returns, the likeliest first.
    pub fn returning_from(slot: Address, read_word: impl FnMut(Address) -> Option<u64>) -> Vec<Self> {
        Vec::from_iter(Self::at(Address(0), slot).after_return(read_word))
    }
}

/// The general registers of a stopped thread, as `PTRACE_GETREGS` gives them.
#[derive(Clone, Copy)]
pub struct UserRegisters(pub(super) libc::user_regs_struct);

impl UserRegisters {
    pub const SIZE: usize = size_of::<libc::user_regs_struct>();

    pub fn from_bytes(bytes: [u8; Self::SIZE]) -> Self {
        // SAFETY: the struct is made of u64 fields alone, so it has no padding and every bit pattern is valid.
        Self(unsafe { std::mem::transmute::<[u8; Self::SIZE], libc::user_regs_struct>(bytes) })
    }

    /// perf_event does not tell which system call the thread is in.
    pub fn from_perf(values: [u64; PERF_REGISTER_COUNT]) -> Self {
        let Self(mut r) = Self::from_bytes([0; Self::SIZE]);
        [
            r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.eflags, r.cs, r.r8, r.r9, r.r10, r.r11,
            r.r12, r.r13, r.r14, r.r15,
        ] = values;
        r.orig_rax = u64::MAX;
        Self(r)
    }

    pub fn from_kernel(registers: libc::user_regs_struct) -> Self {
        Self(registers)
    }

    pub fn for_kernel(self) -> libc::user_regs_struct {
        self.0
    }

    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        // SAFETY: as above, the struct has no padding.
        unsafe { std::mem::transmute::<libc::user_regs_struct, [u8; Self::SIZE]>(self.0) }
    }

    pub fn pc(&self) -> Address {
        Address(self.0.rip)
    }

    pub fn sp(&self) -> Address {
        Address(self.0.rsp)
    }

    /// Returns these registers with another program counter, at which the kernel restarts no system call.
    pub fn at(&self, pc: Address) -> Self {
        Self(libc::user_regs_struct { rip: pc.0, orig_rax: u64::MAX, ..self.0 })
    }

    /// Returns these registers with another program counter, and the same system call.
    pub fn with_pc(&self, pc: Address) -> Self {
        Self(libc::user_regs_struct { rip: pc.0, ..self.0 })
    }

    pub fn with_result(&self, rax: u64) -> Self {
        Self(libc::user_regs_struct { rax, ..self.0 })
    }

    /// Whether the current instruction was begun and will be tried again, as after a page fault.
    pub fn instruction_is_unfinished(&self) -> bool {
        const RESUME_FLAG: u64 = 1 << 16;
        self.0.eflags & RESUME_FLAG != 0
    }

    /// Returns false for a 32-bit process, whose registers and system calls are laid out differently.
    pub fn is_64_bit(&self) -> bool {
        self.0.cs == USER_CODE_SEGMENT
    }

    pub fn for_unwinding(&self) -> UnwindRegisters {
        let r = &self.0;
        let by_dwarf_number = [
            r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14,
            r.r15, r.rip,
        ];
        UnwindRegisters(by_dwarf_number.map(Some))
    }
}
