//! The threads that stop running threads. A stop can take tens of milliseconds to arrive, so each has a thread to
//! itself and the clock never waits for one.

use super::borrow::{self, Lender};
use super::budget::Pace;
use super::log::Log;
use super::seize;
use super::subject::Subject;
use crate::recording::{PageFaultKind, Record, SamplingObstacle, StackCapture, StackId};
use crate::sys::ptrace::TraceeError;
use crate::sys::registers::UserRegisters;
use crossbeam_channel::{Receiver, Sender};
use nix::errno::Errno;
use parking_lot::{RwLock, RwLockWriteGuard};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// The kernel refuses a stop for a passing reason too: the thread is exiting, or has just got a tracer.
const REFUSALS_IN_A_DENIAL: u32 = 25;
/// dbgprof's own threads keep a thread from its CPU for less than this.
const LONGEST_OWN_PREEMPTION: Duration = Duration::from_micros(600);
const THREAD_LIMIT: usize = 32;
/// A stop that has not arrived by then is left to the kernel, which undoes it when dbgprof exits.
const PATIENCE_AT_END: Duration = Duration::from_secs(2);

/// Read-locked during each stop.
static STOPS: RwLock<()> = RwLock::new(());

/// Lets the stops that are under way finish, and begins none until the guard is dropped. Suspended in the middle of
/// one, dbgprof would keep the program or its debugger standing.
pub fn pause_thread_stops() -> Option<RwLockWriteGuard<'static, ()>> {
    STOPS.try_write_for(PATIENCE_AT_END)
}

#[derive(Clone)]
pub enum Way {
    Seize,
    Borrow(Arc<Lender>),
}

pub struct Job {
    pub subject: Arc<Subject>,
    pub way: Way,
    pub pace: Pace,
}

/// What came of one try.
#[derive(Default)]
pub struct Caught {
    pub stack: Option<StackId>,
    pub held: Duration,
    pub fault: Option<PageFaultKind>,
}

/// A thread works on, in the kernel or in a CPU's queue, while a stop is slow to arrive. Only the last of that wait can
/// be time that it stood still before dbgprof woke up.
pub fn time_held(asked: Instant, seen_stopped: Instant, released: Instant) -> Duration {
    const LONGEST_WAKE_UP: Duration = Duration::from_micros(100);
    (seen_stopped - asked).min(LONGEST_WAKE_UP) + (released - seen_stopped)
}

/// A stop that came too late finds the thread asleep. Its stack would pass sleeping time off as running time.
pub fn is_running_stack(registers: &UserRegisters) -> bool {
    registers.is_64_bit() && !registers.was_asleep()
}

pub struct Stoppers {
    jobs: Sender<Job>,
    pool: Arc<Pool>,
    /// Each thread holds a clone, so the channel closes when the last has ended.
    alive: (Sender<()>, Receiver<()>),
}

struct Pool {
    jobs: Receiver<Job>,
    threads: AtomicUsize,
    unfinished: AtomicUsize,
    log: Arc<Log>,
}

impl Stoppers {
    pub fn new(log: Arc<Log>) -> Self {
        let (sender, jobs) = crossbeam_channel::unbounded();
        let pool = Arc::new(Pool { jobs, threads: AtomicUsize::new(0), unfinished: AtomicUsize::new(0), log });
        Self { jobs: sender, pool, alive: crossbeam_channel::bounded(0) }
    }

    pub fn submit(&self, job: Job) {
        let unfinished = self.pool.unfinished.fetch_add(1, Ordering::SeqCst) + 1;
        if self.pool.threads.load(Ordering::SeqCst) < unfinished.min(THREAD_LIMIT) {
            let (pool, alive) = (self.pool.clone(), self.alive.0.clone());
            self.pool.threads.fetch_add(1, Ordering::SeqCst);
            let started = std::thread::Builder::new().name("stopper".into()).spawn(move || {
                pool.serve();
                drop(alive);
            });
            if started.is_err() {
                self.pool.threads.fetch_sub(1, Ordering::SeqCst);
            }
        }
        let _ = self.jobs.send(job);
    }

    /// Lets the stops that are under way finish.
    pub fn finish(self) {
        let Self { jobs, pool, alive: (alive, all_ended) } = self;
        pool.jobs.try_iter().for_each(drop);
        drop((jobs, alive));
        let _ = all_ended.recv_timeout(PATIENCE_AT_END);
    }
}

impl Pool {
    fn serve(&self) {
        for job in &self.jobs {
            let outcome = self.attempt(&job);
            self.unfinished.fetch_sub(1, Ordering::SeqCst);
            // This thread may still be the tracer of the one that ended. Only its own exit is sure to undo that.
            if outcome == Err(TraceeError::Ended) {
                break;
            }
        }
        self.threads.fetch_sub(1, Ordering::SeqCst);
    }

    fn attempt(&self, Job { subject, way, pace }: &Job) -> Result<(), TraceeError> {
        let _under_way = STOPS.read();
        let (began, before) = (Instant::now(), subject.files.schedule());
        let outcome = match way {
            Way::Borrow(lender) => borrow::catch(subject, lender, &self.log),
            Way::Seize => seize::catch(subject),
        };
        let (Caught { stack, held, fault }, outcome) = match outcome {
            Ok(caught) => (caught, Ok(())),
            Err(lost) => (Caught::default(), Err(lost)),
        };
        let waited =
            before.zip(subject.files.schedule()).map(|(before, after)| after.queued.saturating_sub(before.queued));
        let was_queued = waited.is_some_and(|waited| waited > LONGEST_OWN_PREEMPTION);
        if stack.is_some() {
            subject.coverage.lock().note_stack_by_stop(began);
        }
        let mut budget = subject.budget.lock();
        budget.refusals = if outcome == Err(TraceeError::Refused(Errno::EPERM)) { budget.refusals + 1 } else { 0 };
        if budget.refusals >= REFUSALS_IN_A_DENIAL {
            self.log.obstacle(SamplingObstacle::PtraceDenied);
        }
        // A borrow leaves the thread one more stop, at its next system call, which the debugger ends.
        let cost = if matches!(way, Way::Borrow(_)) { held * 3 / 2 } else { held };
        budget.settle(began, cost, *pace);
        self.log.send(Record::Catch(StackCapture {
            at: self.log.time_of(began),
            thread: subject.id,
            stack,
            held: held.into(),
            fault,
            was_queued,
        }));
        outcome
    }
}
