//! Code that borrows a thread and gives it back by itself: for one system call, or while it waits for the debugger.
//!
//! It touches neither the stack nor the flags, so it works at any instruction and after a stack overflow.

use super::super::registers::{USER_CODE_SEGMENT, UserRegisters};
use crate::arch::Address;
use crate::arch::patch_types::{AgentEvent, ParkingAddresses, ParkingExtra, Trampoline};
use crate::debugger::gdb_hand_over::ParkedRegisterLayout;
use iced_x86::code_asm::*;
use std::mem::offset_of;
use std::time::Duration;

/// The registers that the code changes and restores, by gdb's names.
const RESTORED_REGISTERS: [&str; 9] = ["rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11"];
/// What dbgprof must be told of a thread to park it while the debugger has it.
pub const REGISTERS_FROM_DEBUGGER: [&str; 12] =
    ["rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "rip", "rsp", "orig_rax"];
/// The length of `mov REGISTER, VALUE`, and the offset of the value in it.
const LOAD: (u64, u64) = (10, 2);
/// `jmp *0(%rip)`, which the target's address follows.
const JUMP_THROUGH_NEXT_WORD: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

const NOP: u8 = 0x90;

/// Loads the registers of [`RESTORED_REGISTERS`], and jumps to the program counter.
fn restore(code: &mut CodeAssembler, UserRegisters(r): &UserRegisters) -> Result<(), IcedError> {
    let registers: [_; RESTORED_REGISTERS.len()] = [rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11];
    let values = [r.rax, r.rcx, r.rdx, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11];
    registers.into_iter().zip(values).try_for_each(|(register, value)| code.mov(register, value))?;
    code.db(&JUMP_THROUGH_NEXT_WORD)?;
    code.dq(&[r.rip])
}

impl UserRegisters {
    /// From the values of [`REGISTERS_FROM_DEBUGGER`].
    pub fn from_debugger(
        values: [u64; REGISTERS_FROM_DEBUGGER.len()],
        _read_word: impl FnOnce(Address) -> Option<u64>,
    ) -> Self {
        let Self(mut r) = Self::from_bytes([0; Self::SIZE]);
        [r.rax, r.rcx, r.rdx, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11, r.rip, r.rsp, r.orig_rax] = values;
        Self(libc::user_regs_struct { cs: USER_CODE_SEGMENT, ..r })
    }
}

pub struct SystemCallCode {
    pub bytes: Vec<u8>,
    /// The registers with which a thread starts the code.
    pub registers: UserRegisters,
    pub returns_to: Address,
}

impl SystemCallCode {
    /// No code is longer than this.
    pub const SIZE: u64 = 112;

    pub fn new(at: Address, number: i64, arguments: [u64; 6], afterwards: &UserRegisters) -> Result<Self, IcedError> {
        // The number is loaded by the code, because the return from `execve` overwrites the register.
        let mut code = CodeAssembler::new(64)?;
        code.mov(eax, number as u32)?;
        code.syscall()?;
        let returns_to = at.offset(code.assemble(at.0)?.len() as i64);
        restore(&mut code, afterwards)?;
        let mut registers = afterwards.at(at);
        let r = &mut registers.0;
        [r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9] = arguments;
        Ok(Self { bytes: code.assemble(at.0)?, registers, returns_to })
    }
}

/// The code in which one thread waits.
pub struct ParkingSlot;

impl ParkingSlot {
    const NAP: Duration = Duration::from_millis(10);
    const RESTORES_AT: u64 = 144;
    /// The bytes and the routine of [`ParkingAddresses::way_out`].
    pub const WAY_OUT: (i64, Option<&str>) = (0, None);
    pub const LAYOUT: ParkedRegisterLayout = ParkedRegisterLayout {
        registers: &RESTORED_REGISTERS,
        slot_size: 256,
        restores_at: Self::RESTORES_AT,
        first_value: Self::RESTORES_AT + LOAD.1,
        value_stride: LOAD.0,
        program_counter: Self::RESTORES_AT
            + LOAD.0 * RESTORED_REGISTERS.len() as u64
            + JUMP_THROUGH_NEXT_WORD.len() as u64,
    };

    pub fn code(
        at: Address,
        words: ParkingAddresses,
        afterwards: &UserRegisters,
        extra: Option<ParkingExtra>,
    ) -> Result<Vec<u8>, IcedError> {
        let mut code = CodeAssembler::new(64)?;
        let [mut again, mut after_whole_nap, mut leave] = [(); 3].map(|()| code.create_label());
        if let Some(ParkingExtra::LeavesOnError) = extra {
            code.test(eax, eax)?;
            code.jnz(at.0 + Self::LAYOUT.program_counter - JUMP_THROUGH_NEXT_WORD.len() as u64)?;
        }
        code.set_label(&mut again)?;
        for word in [words.stays, words.naps_left] {
            code.mov(rax, word.0)?;
            code.mov(ecx, dword_ptr(rax))?;
            code.jrcxz(leave)?;
        }
        // Unlike `nanosleep`, this keeps what the kernel has saved to go on with a wait that the parking interrupted.
        code.mov(eax, libc::SYS_ppoll as u32)?;
        code.mov(esi, 0)?;
        code.mov(rdx, words.rest_of_nap.0)?;
        code.mov(r10, rsi)?;
        code.syscall()?;
        code.mov(ecx, eax)?;
        code.jrcxz(after_whole_nap)?;
        code.jmp(again)?;
        code.set_label(&mut after_whole_nap)?;
        code.mov(dword_ptr(rdx + offset_of!(libc::timespec, tv_nsec)), Self::NAP.subsec_nanos())?;
        code.mov(rax, words.naps_left.0)?;
        code.mov(ecx, dword_ptr(rax))?;
        code.lea(ecx, rcx - 1)?;
        code.mov(dword_ptr(rax), ecx)?;
        code.jmp(again)?;
        code.set_label(&mut leave)?;
        code.mov(rax, words.is_parked.0)?;
        code.mov(dword_ptr(rax), 0)?;
        if let Some(ParkingExtra::Signal(signal)) = extra {
            code.mov(eax, libc::SYS_gettid as u32)?;
            code.syscall()?;
            code.mov(edi, eax)?;
            code.mov(esi, signal.0)?;
            code.mov(eax, libc::SYS_tkill as u32)?;
            code.syscall()?;
        }
        code.jmp(at.0 + Self::RESTORES_AT)?;
        let mut bytes = code.assemble(at.0)?;
        // The kernel steps back over two bytes if the debugger has moved the thread out of its nap.
        bytes.resize(Self::RESTORES_AT as usize, NOP);
        code.reset();
        restore(&mut code, afterwards)?;
        bytes.extend(code.assemble(at.0 + Self::RESTORES_AT)?);
        // The same holds for the next slot, if the debugger dies while it moves a thread there.
        bytes.resize(Self::LAYOUT.slot_size as usize, NOP);
        Ok(bytes)
    }

    /// The bytes to write so that a parked thread goes on at `pc`. With an event, it first tells the agent of that, and may use
    /// the spare slot for it.
    pub fn redirection(
        slot: Address,
        pc: Address,
        event: Option<(AgentEvent, Address)>,
    ) -> Result<Vec<(Address, Vec<u8>)>, IcedError> {
        let detour = event.map(|(event, spare)| Trampoline::detour(spare, event, pc).map(|code| (spare, code)));
        let next = event.map_or(pc, |(_, spare)| spare);
        let word = (slot.offset(Self::LAYOUT.program_counter as i64), next.0.to_ne_bytes().into());
        detour.into_iter().chain([Ok(word)]).collect()
    }

    /// For a thread that comes from a function which returns an error code. Unless it has one, it calls `function` in that
    /// one's place.
    pub fn calling(at: Address, function: Address, argument: u64, caller: Address) -> Result<Vec<u8>, IcedError> {
        let mut code = CodeAssembler::new(64)?;
        let mut leave = code.create_label();
        code.mov(rcx, caller.0)?;
        code.push(rcx)?;
        code.test(eax, eax)?;
        code.jnz(leave)?;
        code.mov(rdi, argument)?;
        code.mov(rcx, function.0)?;
        code.jmp(rcx)?;
        code.set_label(&mut leave)?;
        code.ret()?;
        code.assemble(at.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::SignalNumber;

    #[test]
    fn the_debugger_finds_the_registers_where_the_layout_says() {
        let mut registers = UserRegisters::from_bytes([0; UserRegisters::SIZE]);
        (registers.0.rax, registers.0.r11, registers.0.rip) = (1, 2, 3);
        let far = Address(0x7f00_0000_0000);
        let words =
            ParkingAddresses { stays: far, is_parked: far, naps_left: far, rest_of_nap: far, way_out: (far, None) };
        let code = ParkingSlot::code(far, words, &registers, Some(ParkingExtra::Signal(SignalNumber::ABORT))).unwrap();
        let word = |offset: u64| u64::from_le_bytes(*code[offset as usize..].first_chunk().unwrap());
        let ParkedRegisterLayout { first_value, value_stride, program_counter, slot_size, restores_at, .. } =
            ParkingSlot::LAYOUT;
        assert_eq!([first_value, first_value + 8 * value_stride, program_counter].map(word), [1, 2, 3]);
        assert!(code.len() as u64 <= slot_size && code[..restores_at as usize].ends_with(&[NOP; 2]));
        let call = SystemCallCode::new(far, libc::SYS_mmap, [0; 6], &registers).unwrap();
        assert!(call.bytes.len() as u64 <= SystemCallCode::SIZE);
    }
}
