//! Keeps threads waiting, untraced, from dbgprof's detach until the debugger has attached.
//!
//! A stop by SIGSTOP would outlast dbgprof's death, and makes cuda-gdb's attach fail. So each thread naps in a loop, and
//! leaves the loop by itself unless dbgprof keeps telling it to stay.

use super::remote_call::{ProcessAccess, SystemCall};
use crate::arch::patching::{AgentEvent, ParkingAddresses, ParkingExtra, ParkingSlot};
use crate::arch::registers::{UserRegisters, WORD};
use crate::debugger::gdb_hand_over::{ParkedThreads, RedirectedReturn, StreamToDrain};
use crate::linux::memory::ProcessMemory;
use crate::linux::ptrace::Tracee;
use crate::linux::signals::SignalNumber;
use crate::linux::whole_calls::{Finisher, UnfinishedCall};
use crate::linux::{Address, Pid};
use anyhow::{Result, ensure};

/// Without dbgprof, a thread goes on after this many naps.
const NAPS_WITHOUT_RENEWAL: u32 = 200;

/// Nothing renews the stay of a thread that waits for the debugger to detach.
const NAPS_DURING_DETACH: u32 = 1000;
/// `fast-continue` has room for twice the threads of the latest attach, and so many more.
const SPARE_SLOTS: usize = 1024;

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
    finisher: Finisher,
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
    /// Each thread has 32 bits from here on. The rest of each slot's nap follows, then the unfinished calls,
    /// and then what each slot needs to leave.
    NapsLeft = 48,
}

impl ParkingArea {
    fn at(self, word: ParkingWord) -> Address {
        self.data.offset(word as i64)
    }

    fn map(process: &mut ProcessAccess, threads: usize, finisher: Finisher) -> Result<Self> {
        let code_size = (threads as u64 + 1) * ParkingSlot::LAYOUT.slot_size;
        let code = process.call(SystemCall::MapCode { near: Address(0), size: code_size })?;
        let data_size = Self { code, data: Address(0), threads, finisher }.way_out(threads + 1).0;
        Ok(Self { code, data: process.call(SystemCall::MapData { size: data_size })?, threads, finisher })
    }

    fn rest_of_nap(self, index: usize) -> Address {
        let first = self.at(ParkingWord::NapsLeft).offset(self.threads as i64 * WORD);
        first.offset((index * size_of::<libc::timespec>()) as i64)
    }

    fn unfinished_call(self, index: usize) -> Address {
        self.rest_of_nap(self.threads + 1).offset(index as i64 * UnfinishedCall::SIZE as i64)
    }

    fn way_out(self, index: usize) -> Address {
        Address(self.unfinished_call(self.threads).0.next_multiple_of(16)).offset(index as i64 * ParkingSlot::WAY_OUT.0)
    }

    fn words_of(self, index: usize) -> ParkingAddresses {
        use ParkingWord::*;
        ParkingAddresses {
            stays: self.at(if index == 0 { FirstStays } else { OthersStay }),
            is_parked: self.at(if index == 0 { FirstIsParked } else { OthersAreParked }),
            naps_left: self.at(NapsLeft).offset((index * size_of::<u32>()) as i64),
            rest_of_nap: self.rest_of_nap(index),
            way_out: (self.way_out(index), ParkingSlot::WAY_OUT.1.map(|routine| self.finisher.address_of(routine))),
        }
    }

    fn slot(self, index: usize) -> Address {
        self.code.offset(index as i64 * ParkingSlot::LAYOUT.slot_size as i64)
    }
}

pub struct ParkedProcess {
    /// dbgprof has moved the process into a group of its own.
    pub has_left_group: bool,
    pub finisher: Finisher,
    process: Pid,
    memory: ProcessMemory,
    area: ParkingArea,
    /// dbgprof cannot map memory while the debugger has the process.
    area_for_detach: ParkingArea,
    redirected_return: Option<RedirectedReturn>,
    /// The redirected return waits for the kernel, and is no slot like the others.
    awaits_kernel: bool,
}

/// The threads that the debugger has moved into slots before its detach. Dropping the value lets them go on.
pub struct ParkedForDetach {
    memory: ProcessMemory,
    area: ParkingArea,
    /// Where each goes on, and whether it has been stopped by the breakpoint there. The first slot is not used for a thread.
    threads: Vec<(Address, bool)>,
}

impl ParkedForDetach {
    pub fn slots(&self) -> impl Iterator<Item = Address> {
        (1..=self.threads.len()).map(|index| self.area.slot(index))
    }

    /// Lets `resumption` choose another address for each thread to go on at. The first tells the agent of an event on its way.
    pub fn redirect(&self, resumption: impl Fn(Address, bool) -> Option<Address>, event: AgentEvent) -> Result<()> {
        for (index, (slot, &(pc, has_seen_breakpoint))) in self.slots().zip(&self.threads).enumerate() {
            let pc = resumption(pc, has_seen_breakpoint).unwrap_or(pc);
            for (at, bytes) in ParkingSlot::redirection(slot, pc, (index == 0).then_some((event, self.area.slot(0))))? {
                self.memory.write(at, &bytes)?;
            }
        }
        Ok(())
    }
}

impl Drop for ParkedForDetach {
    fn drop(&mut self) {
        let _ = self.memory.set_word(self.area.at(ParkingWord::OthersStay), 0);
    }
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
        let area = ParkingArea::map(process, usize::from(first.is_some()) + others.len(), finisher)?;
        let memory = ProcessMemory::open(process.thread)?;
        [FirstStays, OthersStay, FirstIsParked].into_iter().try_for_each(|word| memory.set_word(area.at(word), 1))?;
        let area_for_detach = ParkingArea::map(process, 2 * area.threads + SPARE_SLOTS, finisher)?;
        let parked = Self {
            has_left_group: false,
            finisher,
            memory,
            area,
            area_for_detach,
            redirected_return: None,
            awaits_kernel: false,
            process: process.pid,
        };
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
        let (area, words) = (self.area, self.area.words_of(index));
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
        let words = ParkingAddresses { naps_left, ..area.words_of(area.threads) };
        let (returned, extra) =
            (at_entry.at(Address(original)).with_result(0), returns_error_code.then_some(ParkingExtra::LeavesOnError));
        self.memory.set_word(naps_left, NAPS_WITHOUT_RENEWAL.into())?;
        self.memory.write(slot, &ParkingSlot::code(slot, words, &returned, extra)?)?;
        self.redirected_return = Some(RedirectedReturn { on_stack: at_entry.sp().0, slot: slot.0, original });
        Ok(self.memory.set_word(at_entry.sp(), slot.0)?)
    }

    /// Makes the thread that is about to enter a launch wait for the kernel before it returns.
    pub fn await_kernel_at_return(&mut self, at_entry: &UserRegisters, stream: &StreamToDrain) -> Result<()> {
        let (slot, original) = (self.area.slot(self.area.threads), self.memory.word(at_entry.sp())?);
        self.memory
            .write(slot, &ParkingSlot::calling(slot, Address(stream.synchronize), stream.stream, Address(original))?)?;
        self.redirected_return = Some(RedirectedReturn { on_stack: at_entry.sp().0, slot: slot.0, original });
        self.awaits_kernel = true;
        Ok(self.memory.set_word(at_entry.sp(), slot.0)?)
    }

    /// The address that the launching thread comes to once the awaited kernel has ended.
    pub fn end_of_kernel(&self) -> Option<Address> {
        self.redirected_return.filter(|_| self.awaits_kernel).map(|redirected| Address(redirected.original))
    }

    /// Writes a slot for each thread, which goes on with these registers. The flags are as for [`ParkedForDetach`].
    pub fn park_for_detach(&self, threads: Vec<(UserRegisters, bool)>) -> Result<ParkedForDetach> {
        let area = self.area_for_detach;
        ensure!(threads.len() < area.threads, "the program has started too many threads");
        let is_in_slot =
            |(registers, _): &(UserRegisters, bool)| (area.slot(0)..area.slot(area.threads)).contains(&registers.pc());
        ensure!(!threads.iter().any(is_in_slot), "an earlier one has failed");
        let memory = ProcessMemory::open(self.process.main_thread())?;
        memory.set_word(area.at(ParkingWord::OthersStay), 1)?;
        memory.write(area.at(ParkingWord::NapsLeft), &NAPS_DURING_DETACH.to_ne_bytes().repeat(threads.len() + 1))?;
        for (index, (registers, _)) in threads.first().into_iter().chain(&threads).enumerate() {
            memory.write(
                area.slot(index),
                &ParkingSlot::code(area.slot(index), area.words_of(index), registers, None)?,
            )?;
        }
        Ok(ParkedForDetach {
            memory,
            area,
            threads: threads.iter().map(|&(registers, flag)| (registers.pc(), flag)).collect(),
        })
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
            slots: area.slot(0).0
                ..area.slot(area.threads + usize::from(self.redirected_return.is_some() && !self.awaits_kernel)).0,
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
