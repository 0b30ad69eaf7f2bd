//! Has the driver load the tracer into one run. The library and its totals are files in memory, so nothing is left behind.

use super::cupti_files::cupti_files;
use super::totals;
use crate::arch::PROCESSOR;
use crate::cuda::driver::INJECTION_VARIABLE;
use crate::host::SharedFile;
use crate::launch::TargetProgram;
use crate::recording::{GpuTrace, GpuTraceGap, Processor};
use nix::time::ClockId;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::Instant;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tracer.so"));

pub enum GpuTracer {
    Ready { library: SharedFile, totals: SharedFile, cupti_files: OsString, timeline_start: Instant },
    NotLoaded(GpuTraceGap),
}

impl GpuTracer {
    pub fn prepare(program: &TargetProgram, debugger: Option<&Path>, is_asked_for: bool) -> io::Result<Self> {
        // The driver loads one library only, and the user's own choice stands.
        if std::env::var_os(INJECTION_VARIABLE).is_some_and(|library| !library.is_empty() && library != "none") {
            return Ok(Self::NotLoaded(GpuTraceGap::InjectionInUse));
        }
        // There the tracer cannot make way for a profiler of the program's own.
        if PROCESSOR == Processor::Arm64 && !is_asked_for {
            return Ok(Self::NotLoaded(GpuTraceGap::CannotWatchCupti));
        }
        let (library, totals) = (SharedFile::with_contents(LIBRARY)?, SharedFile::with_contents([])?);
        let timeline_start = Instant::now();
        totals::initialize(&totals.file, ClockId::CLOCK_MONOTONIC.now()?.into())?;
        let files: Vec<_> = cupti_files(program, debugger).into_iter().map(OsString::from).collect();
        Ok(Self::Ready { library, totals, cupti_files: files.join("\n".as_ref()), timeline_start })
    }

    /// The variables to add to the program's environment.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        let Self::Ready { library, totals, cupti_files, .. } = self else { return Vec::new() };
        vec![
            (INJECTION_VARIABLE, library.path().into()),
            ("DBGPROF_GPU_TOTALS", totals.path().into()),
            ("DBGPROF_CUPTI_FILES", cupti_files.clone()),
        ]
    }

    pub fn finish(self, run_start: Instant) -> io::Result<GpuTrace> {
        match self {
            Self::Ready { library, totals, timeline_start, .. } => {
                let trace = totals::read(&totals.file, (run_start - timeline_start).into());
                // A process that the program left behind may start CUDA later, and must not find other files under these numbers.
                std::mem::forget((library.file, totals.file));
                trace
            }
            Self::NotLoaded(gap) => Ok(GpuTrace { gap: Some(gap), ..GpuTrace::default() }),
        }
    }
}
