//! Replays a run's ticks and books the time around each.

use super::cast::{Cast, Part};
use super::moment::{Actor, keep_owners};
use super::profile::{Behind, Entry, Profile, StackCounts};
use super::reading::Readings;
use super::sightings::Sightings;
use super::{Cost, Path};
use crate::recording::{Micros, ProcessId, Run, StackId, State, ThreadId, Wait};
use std::collections::BTreeMap;

/// A longer time between two ticks is one in which dbgprof did not run, unless the rate is that low.
const SHORTEST_GAP: Micros = Micros(50_000);
const GAP_IN_INTERVALS: u64 = 10;
/// The share of the program's CPU time that makes a thread a leading one.
const LEADING_SHARE: f64 = 0.05;

struct Book<'a, 'r> {
    run: &'r Run,
    readings: &'a Readings<'r>,
    cast: Cast,
    sightings: Vec<Sightings>,
    program_ran: f64,
    living: BTreeMap<ThreadId, (State, Option<StackId>)>,
    entries: BTreeMap<(Path, Cost, Option<StackId>), f64>,
    behind: BTreeMap<(Cost, ProcessId, Option<StackId>), f64>,
    stacks: StackCounts,
    samples: u64,
}

impl<'r> Profile<'r> {
    pub fn of(run: &'r Run, readings: &Readings<'r>) -> Self {
        let mut book = Book::new(run, readings);
        book.replay();
        Self {
            run,
            program: book.program_name(),
            is_debugged: book.cast.is_debugged,
            debugger: book.cast.debugger,
            entries: book
                .entries
                .into_iter()
                .map(|((path, cost, stack), seconds)| Entry { path, cost, stack, seconds })
                .collect(),
            behind: book
                .behind
                .into_iter()
                .map(|((cost, process, stack), seconds)| Behind { cost, process, stack, seconds })
                .collect(),
            stacks: book.stacks,
            samples: book.samples,
        }
    }
}

impl<'a, 'r> Book<'a, 'r> {
    fn new(run: &'r Run, readings: &'a Readings<'r>) -> Self {
        let (cast, sightings) = (Cast::of(run), Sightings::of(run));
        let of_program =
            run.threads.iter().zip(&sightings).filter(|(thread, _)| cast.part(thread.process) == Part::Program);
        let program_ran = of_program.map(|(_, seen)| seen.ran.seconds()).sum();
        let (living, entries, behind, stacks) = Default::default();
        Self { run, readings, cast, sightings, program_ran, living, entries, behind, stacks, samples: 0 }
    }

    fn part(&self, thread: ThreadId) -> Part {
        self.cast.part(self.run.threads[thread.index()].process)
    }

    /// With a debugger as the command, the program is the last thing that it ran.
    fn program_name(&self) -> String {
        let mut traced = self.run.processes.iter().enumerate().filter(|(index, process)| {
            process.traced
                && self.run.start.under.is_none()
                && self.cast.part(ProcessId::from_index(*index)) == Part::Program
        });
        let path = traced.next_back().map(|(_, process)| &process.executable).or(self.run.start.command.first());
        path.and_then(|path| path.rsplit('/').next()).unwrap_or_default().into()
    }

    /// A tick stands for the time up to halfway to its neighbours.
    fn replay(&mut self) {
        let (ticks, interval) = (&self.run.ticks, self.run.start.interval);
        let gap = SHORTEST_GAP.max(Micros(interval.0.saturating_mul(GAP_IN_INTERVALS)));
        let reach =
            |length: Micros, share: f64| if length > gap { interval.seconds() / 2.0 } else { length.seconds() * share };
        let mut booked = 0.0;
        for (index, tick) in ticks.iter().enumerate() {
            for sample in &tick.samples {
                match sample.state {
                    State::Gone => self.living.remove(&sample.thread),
                    state => self.living.insert(sample.thread, (state, sample.stack)),
                };
            }
            let before =
                index.checked_sub(1).map_or_else(|| reach(tick.at, 1.0), |last| reach(tick.at - ticks[last].at, 0.5));
            let after = ticks
                .get(index + 1)
                .map_or_else(|| reach(self.run.wall() - tick.at, 1.0), |next| reach(next.at - tick.at, 0.5));
            self.count_peeks();
            self.book_moment(tick.at, before + after);
            booked += before + after;
        }
        const ROUNDING: f64 = 1e-7;
        if self.run.wall().seconds() - booked > ROUNDING {
            self.add(Path::None, Cost::Unsampled, None, self.run.wall().seconds() - booked);
        }
        for catch in
            self.run.catches.iter().filter(|catch| self.part(catch.thread) == Part::Program).collect::<Vec<_>>()
        {
            count(&mut self.stacks, catch.stack, self.readings);
        }
    }

    fn count_peeks(&mut self) {
        for (&thread, &(state, stack)) in &self.living {
            if matches!(state, State::Asleep(_) | State::Held(_) | State::Suspended)
                && self.part(thread) == Part::Program
            {
                count(&mut self.stacks, stack, self.readings);
            }
        }
    }

    fn add(&mut self, path: Path, cost: Cost, stack: Option<StackId>, seconds: f64) {
        if seconds > 0.0 {
            *self.entries.entry((path, cost, stack)).or_default() += seconds;
        }
    }

    fn book_moment(&mut self, at: Micros, seconds: f64) {
        let mut actors = self.actors(at);
        let debugger_is = |wanted: State| {
            self.living.iter().any(|(&thread, &(state, _))| state == wanted && self.part(thread) == Part::Debugger)
        };
        let is_still = actors.iter().all(|actor| matches!(actor.state, State::Held(_)));
        let set_aside = match () {
            () if is_still && debugger_is(State::Suspended) => Some(Cost::Suspended),
            () if is_still && debugger_is(State::Asleep(Wait::User)) => Some(Cost::Prompt),
            () if actors.is_empty() => Some(if self.cast.is_debugged { Cost::Startup } else { Cost::Unknown }),
            () => None,
        };
        if let Some(cost) = set_aside {
            self.add(Path::None, cost, None, seconds);
            return self.book_behind(cost, at, seconds);
        }
        keep_owners(&mut actors);
        let costs: Vec<_> =
            actors.iter().map(|actor| self.book_actor(actor, at, seconds / actors.len() as f64)).collect();
        self.samples += u64::from(costs.iter().any(|cost| !cost.is_set_aside()));
        for cost in costs {
            self.book_behind(cost, at, seconds / actors.len() as f64);
        }
    }

    /// The program's threads, without those of the driver.
    fn actors(&self, at: Micros) -> Vec<Actor<'a>> {
        let actor = |(&id, &(state, stack)): (&ThreadId, &(State, Option<StackId>))| {
            let (thread, seen) = (&self.run.threads[id.index()], &self.sightings[id.index()]);
            let counts = self.part(id) == Part::Program || (self.part(id) == Part::Wrapper && state == State::Running);
            let stack = stack.or_else(|| seen.nearest(state, at)).map(|stack| (stack, self.readings.get(stack)));
            let is_main = self.run.processes[thread.process.index()].pid.main_thread() == thread.tid;
            let is_drivers =
                !is_main && stack.map_or(thread.name.starts_with("cuda"), |(_, reading)| reading.is_drivers_own);
            let is_leading = is_main || seen.ran.seconds() >= LEADING_SHARE * self.program_ran;
            (counts && !is_drivers).then_some(Actor { thread: id, state, stack, is_leading, ran: seen.ran })
        };
        self.living.iter().filter_map(actor).collect()
    }

    /// Returns the main cost.
    fn book_actor(&mut self, actor: &Actor, at: Micros, mut seconds: f64) -> Cost {
        let (stack, reading) = actor.stack.unzip();
        let cost = match actor.state {
            State::Suspended => Cost::Suspended,
            State::Held(_) if reading.is_some_and(|reading| reading.is_loading_program) => Cost::Startup,
            State::Held(_) => Cost::Stopped,
            State::Observed => Cost::Observer,
            State::Asleep(_) | State::Gone => reading.map_or(Cost::Blocked, |reading| reading.cost(false)),
            State::Running => {
                let shares = self.sightings[actor.thread.index()].shares(at);
                self.add(actor.path(), Cost::Observer, stack, seconds * shares.observer);
                self.add(actor.path(), Cost::Queued, stack, seconds * shares.queued);
                seconds *= 1.0 - shares.observer - shares.queued;
                reading.map_or(Cost::Unknown, |reading| reading.cost(true))
            }
        };
        self.add(if cost.is_set_aside() { Path::None } else { actor.path() }, cost, stack, seconds);
        cost
    }

    fn book_behind(&mut self, cost: Cost, at: Micros, seconds: f64) {
        if !matches!(cost, Cost::Stopped | Cost::Backend | Cost::Startup) {
            return;
        }
        for (&thread, _) in self.living.iter().filter(|(_, (state, _))| *state == State::Running) {
            if matches!(self.part(thread), Part::Debugger | Part::Helper) {
                let stack = self.sightings[thread.index()].nearest(State::Running, at);
                *self.behind.entry((cost, self.run.threads[thread.index()].process, stack)).or_default() += seconds;
            }
        }
    }
}

fn count(counts: &mut StackCounts, stack: Option<StackId>, readings: &Readings) {
    counts.taken += u64::from(stack.is_some());
    counts.complete += u64::from(stack.is_some_and(|stack| readings.get(stack).is_complete));
    counts.missed += u64::from(stack.is_none());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::Recording;
    use crate::recording::builder::Builder;

    const LAUNCH: &str = "app:main app:step@8 app:stub=flux app:cudaLaunchKernel libcuda.so.1:";

    fn assert_rows(recording: &Recording, expected: &[(Path, Cost, f64)]) {
        let profile = Profile::of(&recording.runs[0], &Readings::of(recording));
        for &(path, cost, seconds) in expected {
            let booked = profile.seconds(|entry| (entry.path, entry.cost) == (path, cost));
            assert!((booked - seconds).abs() < 0.02, "{path:?} × {cost:?}: {:?}", profile.rows());
        }
        assert!((profile.seconds(|_| true) - recording.runs[0].wall().seconds()).abs() < 1e-6);
    }

    #[test]
    fn the_first_cost_that_fits_wins() {
        let mut builder = Builder::debugged();
        let main = builder.thread();
        builder.spend(
            1.0,
            &[(main, State::Running, &format!("{LAUNCH} libcudadebugger.so.1: libc.so.6:free libc.so.6:"))],
        );
        builder.spend(2.0, &[(main, State::Asleep(Wait::Lock), &format!("{LAUNCH} libcudadebugger.so.1: libc.so.6:"))]);
        builder.spend(3.0, &[(main, State::Running, LAUNCH)]);
        builder.spend(4.0, &[(main, State::Held(None), &format!("{LAUNCH} libc.so.6:free"))]);
        let costs = [(Cost::Allocator, 1.0), (Cost::Backend, 2.0), (Cost::Driver, 3.0), (Cost::Stopped, 4.0)];
        assert_rows(&builder.finish(), &costs.map(|(cost, seconds)| (Path::Launch, cost, seconds)));
    }

    #[test]
    fn only_working_threads_share_a_moment() {
        let mut builder = Builder::native();
        let [main, first, second, parked, drivers] = std::array::from_fn(|_| builder.thread());
        let idle = [
            (main, State::Asleep(Wait::Join), "app:main libc.so.6:pthread_join"),
            (parked, State::Asleep(Wait::Lock), "libc.so.6:clone app:pool"),
            (drivers, State::Running, "libc.so.6:clone libcuda.so.1:"),
        ];
        builder.spend(
            2.0,
            &[&idle[..], &[(first, State::Running, "app:a"), (second, State::Running, "app:b libc.so.6:malloc")]]
                .concat(),
        );
        let waits = [(first, State::Asleep(Wait::Event), "app:a app:cudaDeviceSynchronize"), (second, State::Gone, "")];
        builder.spend(1.0, &waits);
        let rows = [(Path::None, Cost::Own, 1.0), (Path::None, Cost::Allocator, 1.0), (Path::Sync, Cost::Blocked, 1.0)];
        assert_rows(&builder.finish(), &rows);
    }

    #[test]
    fn a_stack_fills_in_for_its_own_state_and_only_nearby() {
        let mut builder = Builder::native();
        let main = builder.thread();
        builder.spend(0.5, &[(main, State::Running, LAUNCH)]);
        builder.spend(0.5, &[(main, State::Asleep(Wait::Other), "")]);
        builder.spend(2.0, &[(main, State::Running, "")]);
        let rows =
            [(Path::Launch, Cost::Driver, 1.0), (Path::None, Cost::Blocked, 0.5), (Path::None, Cost::Unknown, 1.5)];
        assert_rows(&builder.finish(), &rows);
    }

    #[test]
    fn gaps_and_waits_for_a_cpu_have_their_own_rows() {
        let mut builder = Builder::native();
        let main = builder.thread();
        builder.spend_queued(1.0, 0.25, &[(main, State::Running, "app:main")]);
        builder.pause(Micros::SECOND);
        let rows = [(Cost::Own, 0.75), (Cost::Queued, 0.25), (Cost::Unsampled, 1.0)];
        assert_rows(&builder.finish(), &rows.map(|(cost, seconds)| (Path::None, cost, seconds)));
    }

    #[test]
    fn setting_up_inside_the_first_call_is_not_that_calls_cost() {
        let mut builder = Builder::native();
        let main = builder.thread();
        builder.spend(1.0, &[(main, State::Running, "app:main app:cudaMalloc app:__cudart1 libcuda.so.1:cuInit")]);
        builder.spend(1.0, &[(main, State::Running, "app:main app:cudaCheck app:cudaStreamCreate app:__cudart1")]);
        assert_rows(&builder.finish(), &[(Path::Setup, Cost::Driver, 1.0), (Path::Other, Cost::Driver, 1.0)]);
    }
}
