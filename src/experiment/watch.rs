//! One run, from its start to its end.

use super::Plan;
use super::ending::Ending;
use super::progress::Progress;
use crate::host::Rank;
use crate::launch::{GdbSession, StartError, Under};
use crate::recording::{Cut, Debugger, Exit, Micros, Record, RunEnd, RunStart, SamplerKind};
use crate::sample::{Catalog, Family, Sampler, Stops, debugger_kind};
use crate::sys::Pid;
use crate::sys::signals::EndRequest;
use crate::sys::spawn::{Interrupts, Spawner};
use crate::sys::wait::reap_children;
use anyhow::{Context, Result, anyhow};
use std::sync::Arc;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(50);

pub struct Watcher<'a> {
    pub plan: &'a Plan,
    pub spawner: &'a Spawner,
    pub catalog: &'a Arc<Catalog>,
}

struct Running<'a> {
    root: Pid,
    start: Instant,
    gdb: Option<&'a mut GdbSession>,
    progress: Progress,
    /// The user's own debugger is the program, so the terminal and the decision to end are its.
    is_users_debugger: bool,
    /// Known once the root has ended.
    exit: Option<Exit>,
}

impl Watcher<'_> {
    pub fn alone(&self) -> Result<RunEnd> {
        let (program, start) = (&self.plan.program, Instant::now());
        let spawned = self.spawner.spawn(&mut program.command(), Interrupts::Inherited);
        let root = spawned.map_err(|error| StartError::from_spawn(program.name(), &error))?;
        self.record_start(None);
        let progress = Progress::new(if self.plan.under.is_some() { "alone" } else { "running" }, !self.plan.is_quiet);
        let is_users_debugger = self.plan.under.is_none() && debugger_kind(&program.path).is_some();
        self.follow(Running { root, start, gdb: None, progress, is_users_debugger, exit: None })
    }

    /// Also gives the debugger's failure, if it did not run the program to an end.
    pub fn debugged(&self, under: &Under) -> Result<(RunEnd, Option<anyhow::Error>)> {
        let (name, start) = (&under.debugger.name, Instant::now());
        let mut gdb = GdbSession::start(under, &self.plan.program, self.spawner)
            .with_context(|| format!("cannot start {name}"))?;
        self.record_start(Some(Debugger { name: name.clone(), commands: under.commands.clone() }));
        self.catalog.sink.send(Record::DebuggerVersion(under.debugger.version.clone()));
        let progress = Progress::new("debugged", !self.plan.is_quiet);
        let end = self.follow(Running {
            root: gdb.pid,
            start,
            gdb: Some(&mut gdb),
            progress,
            is_users_debugger: false,
            exit: None,
        })?;
        let failure = (end.exit.is_none() && end.cut.is_none()).then(|| match &gdb.transcript.last_words {
            Some(words) => anyhow!("{name} did not run the program to its end; it last said: {words}"),
            None => anyhow!("{name} did not run the program to its end"),
        });
        Ok((end, failure))
    }

    fn record_start(&self, under: Option<Debugger>) {
        let Plan { program, sampling, .. } = self.plan;
        self.catalog.sink.send(Record::Run(RunStart {
            command: program.arguments.iter().map(|argument| argument.to_string_lossy().into()).collect(),
            under,
            rank: Rank::from_environment().map(|rank| rank.number),
            sampler: if sampling.stops == Stops::Never { SamplerKind::Passive } else { SamplerKind::Ptrace },
            interval: sampling.interval.into(),
        }));
    }

    fn follow(&self, mut run: Running) -> Result<RunEnd> {
        let family = Family::of(run.root);
        let sampler = Sampler::start(run.root, run.start, self.plan.sampling, self.catalog.clone());
        let sampler =
            sampler.with_context(|| format!("cannot start sampling; the program runs on as process {}", run.root))?;
        let cut = self.sample_until_cut(&mut run, &sampler);
        let at = Micros::from(run.start.elapsed());
        let leaked_signals = sampler.finish();
        run.progress.hide();
        let mut end = RunEnd { at, exit: None, cut, leaked_signals };
        if run.exit.is_none() {
            // The program may take hours yet, and dbgprof may not live to see it.
            self.catalog.sink.send(Record::End(end.clone()));
            if run.is_users_debugger { self.outlast(&mut run) } else { self.end(&mut run, family) }
        }
        while self.relay(&mut run) {}
        end.exit = run.gdb.map_or(run.exit, |gdb| gdb.transcript.exit);
        self.catalog.sink.send(Record::End(end.clone()));
        Ok(end)
    }

    fn sample_until_cut(&self, run: &mut Running, sampler: &Sampler) -> Option<Cut> {
        loop {
            let left = self.plan.duration.map_or(POLL, |duration| duration.saturating_sub(run.start.elapsed()));
            let request = self.pause(run, left.min(POLL));
            run.is_users_debugger |= self.plan.under.is_none() && sampler.has_seen_debugger();
            match request {
                Some(request) if run.is_users_debugger => forward(request, run),
                Some(request) => return Some(Cut::Interrupted(request.signal)),
                None => {}
            }
            if let Some(exception) = run.gdb.as_ref().and_then(|gdb| gdb.transcript.device_exception.clone()) {
                return Some(Cut::DeviceException(exception));
            } else if run.exit.is_some() {
                return None;
            } else if left.is_zero() {
                return Some(Cut::Duration);
            } else if !run.is_users_debugger {
                run.progress.show(sampler.ticks());
            } else {
                run.progress.hide();
            }
        }
    }

    fn outlast(&self, run: &mut Running) {
        while run.exit.is_none() {
            self.pause(run, POLL).into_iter().for_each(|request| forward(request, run));
        }
    }

    fn end(&self, run: &mut Running, family: Family) {
        let mut ending = Ending::begin(family, run.gdb.is_some());
        while !ending.advance() {
            if self.pause(run, POLL).is_some() {
                ending.hurry();
            }
        }
        self.pause(run, Duration::ZERO);
    }

    /// Waits for something to happen, and deals with all but a request to end.
    fn pause(&self, run: &mut Running, longest: Duration) -> Option<EndRequest> {
        let request = self.spawner.inbox.wait(longest);
        run.exit = run.exit.or(reap_children(run.root).map(Exit::from));
        self.relay(run);
        request
    }

    /// Passes on what the debugger has said, and returns whether there was any.
    fn relay(&self, run: &mut Running) -> bool {
        let said = run.gdb.as_mut().map(|gdb| gdb.transcript.read_on()).unwrap_or_default();
        if !said.is_empty() && !self.plan.is_quiet {
            run.progress.say(&said);
        }
        !said.is_empty()
    }
}

/// The terminal has already sent its own signals to the debugger.
fn forward(request: EndRequest, run: &Running) {
    if !request.from_terminal && run.exit.is_none() {
        let _ = request.signal.send_to_process(run.root);
    }
}
