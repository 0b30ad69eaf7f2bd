//! The worker threads that stop running threads. A stop can take tens of milliseconds to arrive, so each stop has a
//! worker to itself and the clock thread never waits for one.

use super::borrow::{BorrowableTracer, capture_by_borrow};
use super::seize::capture_by_seize;
use super::stop_result::ThreadStopResult;
use super::thread::{CpuLoad, SampledThread, ThreadStopRate};
use crate::linux::ptrace::SeizeError;
use crate::linux::whole_calls::{FinisherError, has_own_filter};
use crate::recording::{Record, RunningStackAttempt, SamplingObstacle, StopHazard};
use crate::sample::output::SamplerSharedState;
use crossbeam_channel::{Receiver, Sender};
use nix::errno::Errno;
use parking_lot::{RwLock, RwLockWriteGuard};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// A single refusal proves nothing: the kernel also refuses to stop a thread that is exiting or has just got a tracer.
const REFUSALS_UNTIL_DENIED: u32 = 25;
/// dbgprof's own threads keep a thread from its CPU for less than this.
const LONGEST_OWN_PREEMPTION: Duration = Duration::from_micros(600);
const PAUSE_AFTER_HAZARD: Duration = Duration::from_secs(1);
const WORKER_LIMIT: usize = 32;
/// A stop that has not arrived by then is left to the kernel, which undoes it when dbgprof exits.
const FINISH_TIMEOUT: Duration = Duration::from_secs(2);

/// Each stop holds a read lock on this.
static STOPS_IN_PROGRESS: RwLock<()> = RwLock::new(());

/// Lets the stops that are under way finish, and begins no other until the guard is dropped. If dbgprof were suspended
/// in the middle of a stop, the program or its debugger would stay stopped too.
pub fn pause_thread_stops() -> Option<RwLockWriteGuard<'static, ()>> {
    STOPS_IN_PROGRESS.try_write_for(FINISH_TIMEOUT)
}

#[derive(Clone)]
pub enum ThreadStopMethod {
    Seize,
    Borrow(Arc<BorrowableTracer>),
}

pub struct ThreadStopRequest {
    pub thread: Arc<SampledThread>,
    pub method: ThreadStopMethod,
    pub rate: ThreadStopRate,
    pub load: CpuLoad,
}

pub struct StopWorkerPool {
    requests: Sender<ThreadStopRequest>,
    shared: Arc<StopWorkerSharedState>,
    /// Each worker holds a clone of the sender, so the channel closes when the last worker has ended.
    alive: (Sender<()>, Receiver<()>),
}

struct StopWorkerSharedState {
    requests: Receiver<ThreadStopRequest>,
    workers: AtomicUsize,
    unfinished: AtomicUsize,
    output: Arc<SamplerSharedState>,
}

impl StopWorkerPool {
    pub fn new(output: Arc<SamplerSharedState>) -> Self {
        let (sender, requests) = crossbeam_channel::unbounded();
        let shared = Arc::new(StopWorkerSharedState {
            requests,
            workers: AtomicUsize::new(0),
            unfinished: AtomicUsize::new(0),
            output,
        });
        Self { requests: sender, shared, alive: crossbeam_channel::bounded(0) }
    }

    pub fn submit(&self, request: ThreadStopRequest) {
        let unfinished = self.shared.unfinished.fetch_add(1, Ordering::SeqCst) + 1;
        if self.shared.workers.load(Ordering::SeqCst) < unfinished.min(WORKER_LIMIT) {
            let (shared, alive) = (self.shared.clone(), self.alive.0.clone());
            self.shared.workers.fetch_add(1, Ordering::SeqCst);
            let started = std::thread::Builder::new().name("stopper".into()).spawn(move || {
                shared.serve();
                drop(alive);
            });
            if started.is_err() {
                self.shared.workers.fetch_sub(1, Ordering::SeqCst);
            }
        }
        let _ = self.requests.send(request);
    }

    /// Lets the stops that are under way finish.
    pub fn finish(self) {
        let Self { requests, shared, alive: (alive, all_ended) } = self;
        shared.requests.try_iter().for_each(drop);
        drop((requests, alive));
        let _ = all_ended.recv_timeout(FINISH_TIMEOUT);
    }
}

fn hazard_of_stopping(thread: &SampledThread, method: &ThreadStopMethod) -> Option<StopHazard> {
    let (pid, modules) = (thread.address_space.pid, thread.address_space.regions(thread.tid));
    Some(match method {
        _ if thread.whole_calls.has_lost_a_call() => StopHazard::UnfinishableCall,
        // LeakSanitizer does not work under a debugger anyway.
        ThreadStopMethod::Seize if modules.has_leak_checker() => StopHazard::LeakChecker,
        _ if thread.tid != pid.main_thread() && modules.cancels_threads() => StopHazard::Cancellation,
        _ if thread.files.status().is_some_and(|status| has_own_filter(thread.tid, &status)) => {
            StopHazard::SeccompFilter
        }
        _ => return None,
    })
}

impl StopWorkerSharedState {
    fn serve(&self) {
        for request in &self.requests {
            let outcome = self.try_stop(&request);
            // This worker may still be the tracer of the thread that ended. Only the worker's exit is sure to detach
            // it.
            let must_exit = outcome == Err(SeizeError::Ended);
            // The workers are counted down first. Otherwise `submit` could take this one for idle and start no other,
            // and its request would wait for good.
            self.workers.fetch_sub(must_exit.into(), Ordering::SeqCst);
            self.unfinished.fetch_sub(1, Ordering::SeqCst);
            if must_exit {
                return;
            }
        }
    }

    /// Whether a stop would leave the program as it is. If it would not, the thread is left alone for a while.
    fn is_harmless(&self, thread: &SampledThread, method: &ThreadStopMethod) -> Result<bool, SeizeError> {
        let hazard = match thread.address_space.prepare_for_stops(thread.tid) {
            Ok(()) => match hazard_of_stopping(thread, method) {
                None => return Ok(true),
                hazard => hazard,
            },
            Err(FinisherError::Gone) => return Ok(false),
            Err(FinisherError::Denied) => return Err(SeizeError::Refused(Errno::EPERM)),
            Err(FinisherError::NoRoom) => Some(StopHazard::NoFinisher),
            Err(FinisherError::Not64Bit) => None,
        };
        if let Some(hazard) = hazard {
            self.output.note_stop_hazard(hazard);
        }
        thread.stop_budget.lock().pause_until(Instant::now() + PAUSE_AFTER_HAZARD);
        Ok(false)
    }

    fn try_stop(&self, ThreadStopRequest { thread, method, rate, load }: &ThreadStopRequest) -> Result<(), SeizeError> {
        let _in_progress = STOPS_IN_PROGRESS.read();
        let (began, before) = (Instant::now(), thread.files.schedstat());
        let outcome = self.is_harmless(thread, method).and_then(|is_harmless| match method {
            _ if !is_harmless => Ok(ThreadStopResult::default()),
            ThreadStopMethod::Borrow(borrowable_tracer) => capture_by_borrow(thread, borrowable_tracer, &self.output),
            ThreadStopMethod::Seize => capture_by_seize(thread),
        });
        let (ThreadStopResult { stack, held, fault }, outcome) = match outcome {
            Ok(result) => (result, Ok(())),
            Err(error) => (ThreadStopResult::default(), Err(error)),
        };
        let waited =
            before.zip(thread.files.schedstat()).map(|(before, after)| after.queued.saturating_sub(before.queued));
        let was_queued = waited.is_some_and(|waited| waited > LONGEST_OWN_PREEMPTION);
        if stack.is_some() {
            thread.perf_coverage.lock().note_stack_by_stop(began);
        }
        let mut stop_budget = thread.stop_budget.lock();
        stop_budget.refusals =
            if outcome == Err(SeizeError::Refused(Errno::EPERM)) { stop_budget.refusals + 1 } else { 0 };
        if stop_budget.refusals >= REFUSALS_UNTIL_DENIED {
            self.output.note_obstacle(SamplingObstacle::PtraceDenied);
        }
        let is_borrow = matches!(method, ThreadStopMethod::Borrow(_));
        if is_borrow && !held.is_zero() {
            stop_budget.note_borrow(began, *rate);
        }
        // A borrow causes one more stop at the thread's next system call, which the debugger ends.
        let cost = if is_borrow { held * 3 / 2 } else { held };
        stop_budget.finish(began, cost, *rate, *load);
        self.output.send(Record::Catch(RunningStackAttempt {
            at: self.output.time_of(began),
            thread: thread.id,
            stack,
            held: held.into(),
            fault,
            was_queued,
        }));
        outcome
    }
}
