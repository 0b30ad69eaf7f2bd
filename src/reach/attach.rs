//! One attach of the debugger to a parked process. `fast-continue` makes further ones.

use super::attach_watch::{AttachWatch, LONGEST_IDLE_ATTACH};
use super::large_libraries::LibraryChoice;
use super::parking::ParkedProcess;
use super::trigger::MetTrigger;
use crate::debugger::breakpoint_listing::{self, ListedBreakpoint};
use crate::debugger::gdb_hand_over::{Arrival, FrameToSelect, HandOverPlan, Resumption, RetestEnd};
use crate::debugger::gpu_answer::gpu_answer_in;
use crate::host::SharedFile;
use crate::linux::Pid;
use crate::linux::signals::SignalNumber;
use crate::recording::{AttachOutcome, DebuggersGpuAnswer};
use std::io;

pub struct Attach {
    pub met: MetTrigger,
    pub parked: ParkedProcess,
    pub arrival: Arrival,
    pub debugs_gpu: bool,
    pub libraries: Option<LibraryChoice>,
    pub has_hung: bool,
    /// The debugger writes to these files after the attach and after its last step, even if the attach has failed.
    end_of_attach: SharedFile,
    end_of_steps: SharedFile,
    /// What the debugger says about the GPU, or its breakpoints before it tests a condition.
    log: SharedFile,
    watch: Option<AttachWatch>,
}

impl Attach {
    pub fn new(met: MetTrigger, parked: ParkedProcess, arrival: Arrival, debugs_gpu: bool) -> io::Result<Self> {
        let file = || SharedFile::with_contents([]);
        let (end_of_attach, end_of_steps, log) = (file()?, file()?, file()?);
        Ok(Self {
            met,
            parked,
            arrival,
            debugs_gpu,
            libraries: None,
            has_hung: false,
            end_of_attach,
            end_of_steps,
            log,
            watch: None,
        })
    }

    /// The debugger keeps the program for so many passes in which the rest of a condition does not hold.
    pub fn plan(&self, resumption: Option<Resumption>, passes_in_debugger: u64) -> HandOverPlan<'_> {
        let end_at = |(address, ignored)| RetestEnd { address, ignored, listing_file: self.log.path() };
        let on_host = self.met.trigger.undecided_place().map(|place| (place.0, passes_in_debugger));
        HandOverPlan {
            pid: self.met.process,
            arrival: self.arrival.clone(),
            parked: self.parked.for_debugger(),
            frame: self
                .met
                .handled
                .as_ref()
                .map(|crash| FrameToSelect { pc: crash.interrupted.pc().0, sp: crash.interrupted.sp().0 }),
            libraries: self.libraries.as_ref().map(|choice| &choice.needed),
            log_file: self.asks_about_gpu().then(|| self.log.path()),
            attach_end_file: self.end_of_attach.path(),
            end_file: self.end_of_steps.path(),
            retest_end: on_host.or(self.parked.end_of_kernel().map(|place| (place.0, 0))).map(end_at),
            resumption,
        }
    }

    /// Whether the attach itself tells where the GPU is.
    pub fn asks_about_gpu(&self) -> bool {
        matches!(self.arrival, Arrival::ByAttach)
    }

    pub fn is_attached(&self) -> bool {
        is_marked(&self.end_of_attach)
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap_or_default()).into()
    }

    /// It is complete once the debugger has attached or ended.
    pub fn gpu_answer(&self) -> Option<DebuggersGpuAnswer> {
        let outcome = match () {
            () if self.has_hung => AttachOutcome::Hung(LONGEST_IDLE_ATTACH.into()),
            () if self.is_attached() => AttachOutcome::Attached,
            () => AttachOutcome::Ended,
        };
        self.asks_about_gpu().then(|| gpu_answer_in(&self.log(), outcome))
    }

    /// The last is the one with which dbgprof ends the test.
    pub fn breakpoints_before_retest(&self) -> Vec<ListedBreakpoint> {
        breakpoint_listing::parse(&self.log())
    }

    /// `is_without_gpu` says that a cuda-gdb attaches to a program that has no driver.
    pub fn attend(&mut self, debugger: Pid, awaits_user: bool, is_without_gpu: bool) {
        if self.debugs_gpu
            && !self.is_attached()
            && self.watch.get_or_insert_with(|| AttachWatch::start(debugger)).hangs(awaits_user)
        {
            self.has_hung = SignalNumber::KILL.send_to_process(debugger).is_ok();
        }
        // From version 13.1, cuda-gdb waits five seconds for that driver, and looks at the clock only when something wakes it.
        if is_without_gpu && !is_marked(&self.end_of_steps) {
            let _ = SignalNumber::CHILD.send_to_process(debugger);
        }
    }
}

fn is_marked(mark: &SharedFile) -> bool {
    mark.file.metadata().is_ok_and(|file| file.len() > 0)
}
