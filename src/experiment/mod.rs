//! Which runs to make, and seeing each through.

mod destination;
mod ending;
mod progress;
mod watch;

pub use destination::Destination;

use crate::host::Rank;
use crate::launch::{Input, Program, Under};
use crate::recording::{Cut, Recording, RunEnd, Writer};
use crate::sample::{Catalog, Settings};
use crate::sys::spawn::Spawner;
use anyhow::{Context, Result, bail};
use std::path::PathBuf;
use std::time::Duration;

pub struct Plan {
    pub program: Program,
    pub under: Option<Under>,
    pub duration: Option<Duration>,
    pub sampling: Settings,
    pub debug_directories: Vec<PathBuf>,
    pub is_quiet: bool,
}

/// A plan that nothing known stands in the way of.
pub struct Experiment {
    pub plan: Plan,
    input: Option<Input>,
}

pub struct Outcome {
    pub recording: Recording,
    pub last_run: RunEnd,
    /// What went wrong after the program had started. The recording still holds what was measured.
    pub failure: Option<anyhow::Error>,
}

impl Experiment {
    pub fn new(plan: Plan) -> Result<Self> {
        if let (Some(_), Some(Rank { variable, .. })) = (&plan.under, Rank::from_environment()) {
            bail!(
                "--under runs the program twice, which one rank of a parallel job cannot do ({variable} is set); \
                 give the debugger as the program: dbgprof run -- cuda-gdb -batch -ex run --args PROGRAM"
            );
        }
        Ok(Self { input: plan.under.is_some().then(Input::for_several_runs).transpose()?, plan })
    }

    /// For a program that reads nothing and has no peers, and so can always run again.
    pub fn self_contained(plan: Plan) -> Self {
        Self { plan, input: None }
    }

    pub fn conduct(&self, destination: &Destination) -> Result<Outcome> {
        let spawner = Spawner::new().context("cannot prepare to start the program")?;
        let writer = destination.file().and_then(Writer::start).with_context(|| destination.cannot_write())?;
        let catalog = Catalog::new(writer.sink(), self.plan.debug_directories.clone())?;
        let watcher = watch::Watcher { plan: &self.plan, spawner: &spawner, catalog: &catalog };
        self.announce();

        let (mut last_run, mut failure) = (watcher.alone()?, None);
        if let Some(under) = &self.plan.under
            && !matches!(last_run.cut, Some(Cut::Interrupted(_)))
        {
            self.input.as_ref().map_or(Ok(()), Input::rewind).context("cannot rewind standard input")?;
            (last_run, failure) = watcher.debugged(under)?;
        }
        catalog.wait_for_names();
        let written = writer.finish().and_then(|()| destination.deliver()).with_context(|| destination.cannot_write());
        match (destination.read_back(), written) {
            (Ok(recording), written) => Ok(Outcome { recording, last_run, failure: written.err().or(failure) }),
            (Err(error), written) => written.and(Err(error)),
        }
    }

    fn announce(&self) {
        let Plan { program, under: Some(under), is_quiet: false, .. } = &self.plan else { return };
        let (name, debugger) = (program.name().display(), &under.debugger.version);
        progress::say(&format!("dbgprof: running {name} 2 times: alone, then under {debugger}\n"));
        if !program.interpreter.is_empty() {
            progress::say(&format!(
                "dbgprof: {name} is a script: {debugger} follows what it starts by exec, but not its children\n"
            ));
        }
    }
}
