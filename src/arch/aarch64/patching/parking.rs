//! Code that borrows a thread and gives it back by itself: for one system call, or while it waits for the debugger.
//!
//! It touches neither the stack nor the flags, so it works at any instruction and after a stack overflow.

use super::super::instruction::{SP, assembled};
use super::super::registers::{BRANCH_TYPE, PC, UserRegisters, WORD};
use super::super::syscalls::{NUMBER, code_around, end_of_call_next_to};
use super::template::{EncodingError, filled};
use super::trampoline::CONDITION_FLAGS;
use crate::arch::Address;
use crate::arch::patch_types::{AgentEvent, ParkingAddresses, ParkingExtra};
use crate::debugger::gdb_hand_over::ParkedRegisterLayout;

/// The registers that a slot changes and restores, by gdb's names.
const RESTORED_REGISTERS: [&str; 5] = ["x0", "x1", "x2", "x3", "x8"];
/// What dbgprof must be told of a thread to park it while the debugger has it.
pub const REGISTERS_FROM_DEBUGGER: [&str; 8] = ["x0", "x1", "x2", "x3", "x8", "pc", "sp", "cpsr"];
/// The places of the first of them in [`UserRegisters::general`].
const INDEXES: [usize; 7] = [0, 1, 2, 3, NUMBER, PC, SP];

impl UserRegisters {
    /// From the values of [`REGISTERS_FROM_DEBUGGER`].
    pub fn from_debugger(
        values: [u64; REGISTERS_FROM_DEBUGGER.len()],
        read_word: impl FnOnce(Address) -> Option<u64>,
    ) -> Self {
        let blank = Self { state: (values[INDEXES.len()] as u32).into(), ..Self::from_perf([0; _]) };
        let registers = INDEXES.into_iter().zip(values).fold(blank, |all, (index, value)| all.with(index, value));
        match read_word(code_around(registers.pc())).and_then(|code| end_of_call_next_to(registers.pc(), code)) {
            // The first argument of a call that has returned is not known, so that call is not made again.
            Some(end) if end != registers.pc() => registers.in_call(end, values[0]),
            end => Self { is_at_call: end.is_some(), ..registers },
        }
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

    /// The thread runs the code after the call only if dbgprof dies meanwhile.
    pub fn new(
        at: Address,
        number: i64,
        arguments: [u64; 6],
        afterwards: &UserRegisters,
    ) -> Result<Self, EncodingError> {
        // The first argument is loaded by the code, because the return from `execve` overwrites the register.
        let template = assembled!(
            "ldr x0, 1f",
            "svc #0",
            "adr x17, 1f + 8",
            "ldp x0, x1, [x17]",
            "ldp x2, x3, [x17, #16]",
            "ldp x4, x5, [x17, #32]",
            "ldp x8, x17, [x17, #48]",
            "ret x17",
            "1: .quad -1, -1, -1, -1, -1, -1, -1, -1, -1",
        );
        let restored = [0, 1, 2, 3, 4, 5, NUMBER, PC].map(|index| afterwards.general[index]);
        let mut registers = afterwards.at(at).with_syscall_number(number);
        registers.general[..arguments.len()].copy_from_slice(&arguments);
        Ok(Self {
            bytes: filled(template, &[&arguments[..1], &restored].concat()),
            registers,
            returns_to: at.offset(8),
        })
    }
}

/// The code in which one thread waits.
pub struct ParkingSlot;

impl ParkingSlot {
    const RESTORES_AT: u64 = 256;
    const FIRST_VALUE: u64 = Self::RESTORES_AT + 32;
    const PROGRAM_COUNTER: u64 = Self::FIRST_VALUE + RESTORED_REGISTERS.len() as u64 * WORD as u64;
    /// The processor state, the options and the event follow the program counter.
    const EVENT: u64 = Self::PROGRAM_COUNTER + 3 * WORD as u64;
    /// The bytes and the routine of [`ParkingAddresses::way_out`]. The bytes are for a signal frame.
    pub const WAY_OUT: (i64, Option<&str>) = (4688, Some("leave_parking"));
    pub const LAYOUT: ParkedRegisterLayout = ParkedRegisterLayout {
        registers: &RESTORED_REGISTERS,
        slot_size: 512,
        restores_at: Self::RESTORES_AT,
        first_value: Self::FIRST_VALUE,
        value_stride: WORD as u64,
        program_counter: Self::PROGRAM_COUNTER,
    };

    /// Each nap takes 10 ms. A system call would clear SVE's registers, so a thread that may use them spins instead.
    pub fn code(
        _at: Address,
        words: ParkingAddresses,
        afterwards: &UserRegisters,
        extra: Option<ParkingExtra>,
    ) -> Result<Vec<u8>, EncodingError> {
        let (signal, (frame, Some(routine))) = (extra, words.way_out) else { return Err(EncodingError::Launch) };
        let signal = match signal {
            Some(ParkingExtra::LeavesOnError) => return Err(EncodingError::Launch),
            Some(ParkingExtra::Signal(signal)) => signal.0 as u64,
            None => 0,
        };
        let waiting = assembled!(
            "1: ldr x0, 6f",
            "ldr w0, [x0]",
            "cbz w0, 5f",
            "ldr x0, 6f + 8",
            "ldr w0, [x0]",
            "cbz w0, 5f",
            "ldr x2, 6f + 16",
            "cbz x2, 2f",
            // Unlike `nanosleep`, `ppoll` keeps what the kernel has saved to go on with a wait that the parking interrupted.
            "mov x1, #0",
            "mov x3, #0",
            "mov x8, #73",
            "svc #0",
            "cbnz x0, 1b",
            "mov x0, #0x9680",
            "movk x0, #0x98, lsl #16",
            "str x0, [x2, #8]",
            "b 4f",
            "2: mrs x3, cntfrq_el0",
            "mov x0, #100",
            "udiv x3, x3, x0",
            "mrs x2, cntvct_el0",
            "add x3, x2, x3",
            "3: wfe",
            "mrs x2, cntvct_el0",
            "sub x2, x2, x3",
            "tbnz x2, #63, 3b",
            "4: ldr x0, 6f + 8",
            "ldr w1, [x0]",
            "sub w1, w1, #1",
            "str w1, [x0]",
            "b 1b",
            "5: ldr x0, 6f + 24",
            "str wzr, [x0]",
            "ldr x1, 6f + 32",
            "cbz x1, 70b + 256",
            // gettid and tkill
            "mov x8, #178",
            "svc #0",
            "mov x8, #130",
            "svc #0",
            "b 70b + 256",
            "6: .quad -1, -1, -1, -1, -1",
        );
        let rest_of_nap = if afterwards.may_use_scalable_vectors() { 0 } else { words.rest_of_nap.0 };
        let mut bytes = filled(waiting, &[words.stays.0, words.naps_left.0, rest_of_nap, words.is_parked.0, signal]);
        bytes.resize(Self::RESTORES_AT as usize, 0);

        let leaving = assembled!("adr x1, 1f + 16", "ldr x2, 1f", "ldr x3, 1f + 8", "br x3", "1: .quad -1, -1");
        bytes.extend(filled(leaving, &[frame.0, routine.0]));
        let keeps_vectors = afterwards.may_use_scalable_vectors() && std::arch::is_aarch64_feature_detected!("sve");
        let keeps_deadline = afterwards.is_at_call && afterwards.general[NUMBER] as i64 == libc::SYS_restart_syscall;
        const SINGLE_STEP: u64 = 1 << 21;
        let state = afterwards.state & !(CONDITION_FLAGS | BRANCH_TYPE | SINGLE_STEP);
        let saved = INDEXES[..=RESTORED_REGISTERS.len()].iter().map(|&index| afterwards.general[index]);
        bytes.extend(
            saved.chain([state, u64::from(keeps_vectors) | u64::from(keeps_deadline) << 1]).flat_map(u64::to_le_bytes),
        );
        bytes.resize(Self::LAYOUT.slot_size as usize, 0);
        Ok(bytes)
    }

    /// The bytes to write so that a parked thread goes on at `pc`. With an event, it first tells the agent of that.
    pub fn redirection(
        slot: Address,
        pc: Address,
        event: Option<(AgentEvent, Address)>,
    ) -> Result<Vec<(Address, Vec<u8>)>, EncodingError> {
        let words = [(Self::PROGRAM_COUNTER, pc.0), (Self::EVENT, event.map_or(0, |(event, _)| event.event as u64))];
        Ok(words.map(|(offset, word)| (slot.offset(offset as i64), word.to_le_bytes().into())).into())
    }

    /// Only the launch of a kernel needs this.
    pub fn calling(
        _at: Address,
        _function: Address,
        _argument: u64,
        _caller: Address,
    ) -> Result<Vec<u8>, EncodingError> {
        Err(EncodingError::Launch)
    }
}
