//! Keeps threads waiting, untraced, from dbgprof's detach until the debugger has attached.
//!
//! A stop by SIGSTOP would outlast dbgprof's death, and makes cuda-gdb's attach fail. So each thread naps in a loop, and
//! leaves the loop by itself unless dbgprof keeps telling it to stay.

use super::remote_call::{ProcessAccess, SystemCall};
use crate::arch::patching::{ParkingAddresses, ParkingExtra, ParkingSlot};
use crate::arch::registers::{UserRegisters, WORD};
use crate::debugger::gdb_hand_over::{ParkedThreads, RedirectedReturn};
use crate::linux::memory::ProcessMemory;
use crate::linux::ptrace::Tracee;
use crate::linux::signals::SignalNumber;
use crate::linux::whole_calls::{Finisher, UnfinishedCall};
use crate::linux::{Address, Pid};
use anyhow::Result;

/// Without dbgprof, a thread goes on after this many naps.
const NAPS_WITHOUT_RENEWAL: u32 = 200;

pub struct ThreadToPark {
    pub tracee: Tracee,
    /// The registers with which it goes on in the program.
    pub registers: UserRegisters,
    /// It finishes this call before that.
    pub unfinished: Option<UnfinishedCall>,
}

/// The memory in the program that parking needs.
#[derive(Clone, Copy)]
struct ParkingArea {
    code: Address,
    data: Address,
    threads: usize,
}

/// Offsets in the data of a [`ParkingArea`].
#[derive(Clone, Copy)]
enum ParkingWord {
    FirstStays = 0,
    OthersStay = 8,
    Scratch = 16,
    NapsLeftAfterReturn = 24,
    FirstIsParked = 32,
    /// Nothing reads this.
    OthersAreParked = 40,
    /// Each thread has 32 bits from here on. The rest of each slot's nap follows, and then the unfinished calls.
    NapsLeft = 48,
}

impl ParkingArea {
    fn at(self, word: ParkingWord) -> Address {
        self.data.offset(word as i64)
    }

    fn map(process: &mut ProcessAccess, threads: usize) -> Result<Self> {
        let code_size = (threads as u64 + 1) * ParkingSlot::LAYOUT.slot_size;
        let code = process.call(SystemCall::MapCode { near: Address(0), size: code_size })?;
        let data_size = Self { code, data: Address(0), threads }.unfinished_call(threads).0;
        Ok(Self { code, data: process.call(SystemCall::MapData { size: data_size })?, threads })
    }

    fn rest_of_nap(self, index: usize) -> Address {
        let first = self.at(ParkingWord::NapsLeft).offset(self.threads as i64 * WORD);
        first.offset((index * size_of::<libc::timespec>()) as i64)
    }

    fn unfinished_call(self, index: usize) -> Address {
        self.rest_of_nap(self.threads + 1).offset(index as i64 * UnfinishedCall::SIZE as i64)
    }

    fn slot(self, index: usize) -> Address {
        self.code.offset(index as i64 * ParkingSlot::LAYOUT.slot_size as i64)
    }
}

pub struct ParkedProcess {
    /// dbgprof has moved the process into a group of its own.
    pub has_left_group: bool,
    pub finisher: Finisher,
    memory: ProcessMemory,
    area: ParkingArea,
    redirected_return: Option<RedirectedReturn>,
}

impl ParkedProcess {
    /// `first` has the registers of the thread through which the process is accessed, which is the one that has met the
    /// trigger, and a signal that it must still get. This also lets a debugger that dbgprof starts attach to the process.
    pub fn park(
        process: &mut ProcessAccess,
        first: Option<(UserRegisters, Option<SignalNumber>)>,
        others: &[ThreadToPark],
        finisher: Finisher,
    ) -> Result<Self> {
        use ParkingWord::*;
        // A kernel without Yama refuses this, and needs no such permission.
        let _ = process.call(SystemCall::AllowTracer(Pid::own()));
        let area = ParkingArea::map(process, usize::from(first.is_some()) + others.len())?;
        let memory = ProcessMemory::open(process.thread)?;
        [FirstStays, OthersStay, FirstIsParked].into_iter().try_for_each(|word| memory.set_word(area.at(word), 1))?;
        let parked = Self { has_left_group: false, finisher, memory, area, redirected_return: None };
        parked.renew();
        if let Some((registers, signal)) = first {
            parked.park_thread(0, process.stopped()?, &registers, signal)?;
        }
        for (index, ThreadToPark { tracee, registers, unfinished }) in (usize::from(first.is_some())..).zip(others) {
            let registers = match unfinished {
                Some(call) => {
                    finisher.enter_as_if_called(call, area.unfinished_call(index), registers, &parked.memory)?
                }
                None => *registers,
            };
            parked.park_thread(index, tracee, &registers, None)?;
        }
        Ok(parked)
    }

    fn park_thread(
        &self,
        index: usize,
        tracee: &Tracee,
        afterwards: &UserRegisters,
        signal: Option<SignalNumber>,
    ) -> Result<()> {
        use ParkingWord::*;
        let area = self.area;
        let words = ParkingAddresses {
            stays: area.at(if index == 0 { FirstStays } else { OthersStay }),
            is_parked: area.at(if index == 0 { FirstIsParked } else { OthersAreParked }),
            naps_left: area.at(NapsLeft).offset((index * size_of::<u32>()) as i64),
            rest_of_nap: area.rest_of_nap(index),
        };
        let slot = area.slot(index);
        self.memory.write(slot, &ParkingSlot::code(slot, words, afterwards, signal.map(ParkingExtra::Signal))?)?;
        Ok(tracee.set_registers(&afterwards.at(slot))?)
    }

    /// Makes the thread that is about to enter a launch wait again when the launch returns, for at most two seconds. The
    /// breakpoint of a kernel is also in its host function, and the next launch could hit that before the kernel starts.
    pub fn park_again_at_return(&mut self, at_entry: &UserRegisters, returns_error_code: bool) -> Result<()> {
        use ParkingWord::*;
        let (area, original) = (self.area, self.memory.word(at_entry.sp())?);
        let (slot, naps_left) = (area.slot(area.threads), area.at(NapsLeftAfterReturn));
        let words = ParkingAddresses {
            stays: area.at(OthersStay),
            is_parked: area.at(OthersAreParked),
            naps_left,
            rest_of_nap: area.rest_of_nap(area.threads),
        };
        let (returned, extra) =
            (at_entry.at(Address(original)).with_result(0), returns_error_code.then_some(ParkingExtra::LeavesOnError));
        self.memory.set_word(naps_left, NAPS_WITHOUT_RENEWAL.into())?;
        self.memory.write(slot, &ParkingSlot::code(slot, words, &returned, extra)?)?;
        self.redirected_return = Some(RedirectedReturn { on_stack: at_entry.sp().0, slot: slot.0, original });
        Ok(self.memory.set_word(at_entry.sp(), slot.0)?)
    }

    /// Tells the threads to stay. This does nothing once the process has ended.
    pub fn renew(&self) {
        let _ = self
            .memory
            .write(self.area.at(ParkingWord::NapsLeft), &NAPS_WITHOUT_RENEWAL.to_ne_bytes().repeat(self.area.threads));
    }

    /// Whether the debugger has not yet given the threads their registers back.
    pub fn is_waiting(&self) -> bool {
        self.memory.word(self.area.at(ParkingWord::OthersStay)).is_ok_and(|stays| stays != 0)
    }

    /// The process has neither ended nor called `execve`.
    pub fn is_alive(&self) -> bool {
        self.memory.is_alive()
    }

    pub fn for_debugger(&self) -> ParkedThreads {
        let area = self.area;
        ParkedThreads {
            layout: ParkingSlot::LAYOUT,
            slots: area.slot(0).0..area.slot(area.threads + usize::from(self.redirected_return.is_some())).0,
            redirected_return: self.redirected_return,
            first_stays: area.at(ParkingWord::FirstStays).0,
            first_is_parked: area.at(ParkingWord::FirstIsParked).0,
            others_stay: area.at(ParkingWord::OthersStay).0,
            scratch: area.at(ParkingWord::Scratch).0,
        }
    }
}

impl Drop for ParkedProcess {
    fn drop(&mut self) {
        for word in [ParkingWord::FirstStays, ParkingWord::OthersStay] {
            let _ = self.memory.set_word(self.area.at(word), 0);
        }
    }
}
