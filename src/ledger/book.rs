//! Replays a run's ticks and books the time around each.

use super::cast::{Cast, Part};
use super::moment::{Actor, keep_owners};
use super::profile::{Behind, Detail, Entry, Profile, StackCounts};
use super::reading::{Reading, Readings};
use super::reasons::{Reason, Stop};
use super::sightings::Sightings;
use super::spans::spans;
use super::stops::Stops;
use super::{Cost, Path};
use crate::recording::{Fault, Growth, Micros, ProcessId, Run, Sample, StackId, State, ThreadId, Wait};
use std::collections::BTreeMap;

/// The share of the program's CPU time that makes a thread a leading one.
const LEADING_SHARE: f64 = 0.05;

type Key = (Path, Cost, Option<StackId>, Option<Detail>);

struct Book<'a, 'r> {
    run: &'r Run,
    readings: &'a Readings<'r>,
    cast: Cast,
    sightings: Vec<Sightings>,
    stops: Stops<'a, 'r>,
    growth: Growth,
    /// Each thread's latest sample, and its time.
    living: BTreeMap<ThreadId, (Micros, Sample)>,
    /// Seconds and switches.
    entries: BTreeMap<Key, (f64, f64)>,
    behind: BTreeMap<(Cost, ProcessId), f64>,
    stacks: StackCounts,
    samples: u64,
}

impl<'r> Profile<'r> {
    pub fn of(run: &'r Run, readings: &Readings<'r>) -> Self {
        let mut book = Book::new(run, readings);
        book.replay();
        let entry =
            |((path, cost, stack, detail), (seconds, switches))| Entry { path, cost, stack, detail, seconds, switches };
        let behind = |((cost, process), seconds)| Behind { cost, process, seconds };
        Self {
            run,
            program: book.cast.program_name(run).into(),
            is_debugged: book.cast.is_debugged,
            debugger: book.cast.debugger,
            entries: book.entries.into_iter().map(entry).collect(),
            behind: book.behind.into_iter().map(behind).collect(),
            stacks: book.stacks,
            samples: book.samples,
            growth: book.growth,
            has_interleaved_stops: book.stops.are_interleaved(),
        }
    }
}

impl<'a, 'r> Book<'a, 'r> {
    fn new(run: &'r Run, readings: &'a Readings<'r>) -> Self {
        let (cast, sightings, mut growth) = (Cast::of(run), Sightings::of(run), Growth::default());
        let of_program =
            run.threads.iter().zip(&sightings).filter(|(thread, _)| cast.part(thread.process) == Part::Program);
        of_program.for_each(|(_, seen)| growth += seen.growth);
        let (living, entries, behind, stacks) = Default::default();
        Self {
            run,
            readings,
            stops: Stops::of(run, &cast, readings),
            cast,
            sightings,
            growth,
            living,
            entries,
            behind,
            stacks,
            samples: 0,
        }
    }

    fn part(&self, thread: ThreadId) -> Part {
        self.cast.part(self.run.threads[thread.index()].process)
    }

    fn replay(&mut self) {
        const ROUNDING: f64 = 1e-7;
        let run = self.run;
        let mut left = run.wall().seconds();
        for (tick, seconds) in spans(run) {
            for sample in &tick.samples {
                match sample.state {
                    State::Gone => self.living.remove(&sample.thread),
                    _ => self.living.insert(sample.thread, (tick.at, *sample)),
                };
            }
            self.count_peeks();
            self.book_moment(tick.at, seconds);
            left -= seconds;
        }
        let suspended = run.end.as_ref().map_or(0.0, |end| end.suspended.seconds()).min(left);
        for (cost, seconds) in [(Cost::Suspended, suspended), (Cost::Unsampled, left - suspended)] {
            self.add((Path::None, cost, None, None), if seconds > ROUNDING { seconds } else { 0.0 }, 0.0);
        }
        for catch in &run.catches {
            if self.part(catch.thread) == Part::Program {
                self.stacks.count(catch.stack.map(|stack| self.readings.get(stack)));
            }
        }
    }

    fn count_peeks(&mut self) {
        for (_, sample) in self.living.values() {
            let is_still = matches!(sample.state, State::Asleep(_) | State::Held(_) | State::Suspended);
            if is_still && self.part(sample.thread) == Part::Program {
                self.stacks.count(sample.stack.map(|stack| self.readings.get(stack)));
            }
        }
    }

    fn add(&mut self, key: Key, seconds: f64, switches: f64) {
        if seconds > 0.0 {
            let sums = self.entries.entry(key).or_default();
            *sums = (sums.0 + seconds, sums.1 + switches);
        }
    }

    fn debuggers_threads(&self) -> impl Iterator<Item = &Sample> {
        self.living.values().map(|(_, sample)| sample).filter(|sample| self.part(sample.thread) == Part::Debugger)
    }

    fn book_moment(&mut self, at: Micros, seconds: f64) {
        let mut actors = self.actors(at);
        let is_still = actors.iter().all(|actor| matches!(actor.state, State::Held(_)));
        let debugger_is = |state| is_still && self.debuggers_threads().any(|sample| sample.state == state);
        let set_aside = match () {
            () if debugger_is(State::Suspended) => Some(Cost::Suspended),
            () if self.run.start.under.is_none() && debugger_is(State::Asleep(Wait::User)) => Some(Cost::Prompt),
            () if actors.is_empty() => Some(if self.cast.is_debugged { Cost::Startup } else { Cost::Unknown }),
            () => None,
        };
        match set_aside {
            Some(Cost::Startup) => return self.book_startup(at, seconds),
            Some(cost) => return self.add((Path::None, cost, None, None), seconds, 0.0),
            None => keep_owners(&mut actors),
        }
        let seconds = seconds / actors.len() as f64;
        let costs: Vec<_> = actors.iter().map(|actor| self.book_actor(actor, at, seconds)).collect();
        self.samples += u64::from(costs.iter().any(|cost| !cost.is_set_aside()));
        for cost in costs.into_iter().filter(|cost| matches!(cost, Cost::Stopped | Cost::Backend)) {
            self.book_behind(cost, seconds);
        }
    }

    fn stack_of(&self, sample: &Sample, at: Micros) -> Option<(StackId, &'a Reading<'r>)> {
        let nearest = || Some(self.sightings[sample.thread.index()].nearest(sample.state, at)?.0);
        sample.stack.or_else(nearest).map(|stack| (stack, self.readings.get(stack)))
    }

    /// The program's threads, without those of the driver.
    fn actors(&self, at: Micros) -> Vec<Actor<'a>> {
        let actor = |(_, sample): &(Micros, Sample)| {
            let (id, state) = (sample.thread, sample.state);
            if self.part(id) != Part::Program && (self.part(id), state) != (Part::Wrapper, State::Running) {
                return None;
            }
            let (thread, ran) = (&self.run.threads[id.index()], self.sightings[id.index()].growth.ran);
            let stack = self.stack_of(sample, at);
            let is_main = self.run.processes[thread.process.index()].pid.main_thread() == thread.tid;
            let is_drivers =
                !is_main && stack.map_or(thread.name.starts_with("cuda"), |(_, reading)| reading.is_drivers_own);
            let is_leading = is_main || ran.seconds() >= LEADING_SHARE * self.growth.ran.seconds();
            (!is_drivers).then_some(Actor { thread: id, state, stack, is_leading, ran })
        };
        self.living.values().filter_map(actor).collect()
    }

    /// Returns the main cost.
    fn book_actor(&mut self, actor: &Actor, at: Micros, mut seconds: f64) -> Cost {
        let ((stack, reading), path) = (actor.stack.unzip(), actor.path());
        let (seen, (since, sample)) = (&self.sightings[actor.thread.index()], self.living[&actor.thread]);
        let (window, fault) = (seen.window(at), seen.nearest(State::Running, at).and_then(|(_, fault)| fault));
        let (cost, detail) = match actor.state {
            State::Suspended => (Cost::Suspended, None),
            State::Held(_) if reading.is_some_and(|reading| reading.is_loading_program) => {
                self.book_startup(at, seconds);
                return Cost::Startup;
            }
            State::Held(_) if self.awaits_debuginfod(at) => {
                (Cost::Stopped, Some(Detail::Stop(Stop { reason: Reason::Debuginfod, stack })))
            }
            State::Held(_) => (Cost::Stopped, self.stops.explain(since, sample.stack).map(Detail::Stop)),
            State::Observed => (Cost::Observer, None),
            State::Asleep(_) | State::Gone => {
                let fault = (actor.state == State::Asleep(Wait::Fault)).then(|| fault.unwrap_or(Fault::Ordinary));
                (reading.map_or(Cost::Blocked, |reading| reading.cost(false)), fault.map(Detail::Fault))
            }
            State::Running => {
                let waking = || self.stops.nearest(at).filter(|_| window.is_storm_of_stops()).map(Detail::Stop);
                let why_queued = window.is_contended().then_some(Detail::Contention).or_else(waking);
                self.add((path, Cost::Observer, stack, None), seconds * window.observer_share(), 0.0);
                self.add((path, Cost::Queued, stack, why_queued), seconds * window.queued_share(), 0.0);
                seconds *= 1.0 - window.observer_share() - window.queued_share();
                (reading.map_or(Cost::Unknown, |reading| reading.cost(true)), fault.map(Detail::Fault))
            }
        };
        let is_new_halt = since == at && matches!(actor.state, State::Held(_) | State::Asleep(_));
        let path = if cost.is_set_aside() { Path::None } else { path };
        self.add((path, cost, stack, detail), seconds, if is_new_halt { window.switches_per_halt() } else { 0.0 });
        cost
    }

    fn awaits_debuginfod(&self, at: Micros) -> bool {
        self.debuggers_threads()
            .filter_map(|sample| self.stack_of(sample, at))
            .any(|(_, reading)| reading.debugger.asks_debuginfod)
    }

    /// A debugger that computes before the program runs is reading symbols, unless it is running a script.
    fn book_startup(&mut self, at: Micros, seconds: f64) {
        let is_gdb =
            |sample: &&Sample| self.cast.is_debugger_itself(self.run, self.run.threads[sample.thread.index()].process);
        let runs_script =
            |sample: &&Sample| self.stack_of(sample, at).is_some_and(|(_, reading)| reading.debugger.runs_python);
        let busy = self
            .debuggers_threads()
            .filter(|sample| sample.state == State::Running)
            .filter(is_gdb)
            .filter(|sample| !runs_script(sample));
        let computing = busy
            .map(|sample| 1.0 - self.sightings[sample.thread.index()].window(at).queued_share())
            .fold(0.0, f64::max);
        let (reason, share) =
            if self.awaits_debuginfod(at) { (Reason::Debuginfod, 1.0) } else { (Reason::SymbolLoad, computing) };
        self.add(
            (Path::None, Cost::Startup, None, Some(Detail::Stop(Stop { reason, stack: None }))),
            seconds * share,
            0.0,
        );
        self.add((Path::None, Cost::Startup, None, None), seconds * (1.0 - share), 0.0);
    }

    fn book_behind(&mut self, cost: Cost, seconds: f64) {
        for (_, sample) in self.living.values().filter(|(_, sample)| sample.state == State::Running) {
            if matches!(self.part(sample.thread), Part::Debugger | Part::Helper) {
                *self.behind.entry((cost, self.run.threads[sample.thread.index()].process)).or_default() += seconds;
            }
        }
    }
}
