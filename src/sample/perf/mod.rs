//! The stacks of running threads through perf_event, which stops nothing. A thread gets its event when it is first seen
//! running and loses it when it has long been idle, so sleeping threads cost no descriptor and no locked memory.

mod access;
mod coverage;
mod watch;

pub use access::PerfAccess;
pub use coverage::Coverage;

use super::budget::Pace;
use super::log::Log;
use super::subject::Subject;
use crate::sys::perf_event::PerfScope;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use watch::Watch;

pub struct PerfReader {
    requests: Sender<(Arc<Subject>, Pace)>,
    thread: JoinHandle<()>,
}

impl PerfReader {
    pub fn start(scope: PerfScope, interval: Duration, log: Arc<Log>) -> std::io::Result<Self> {
        let (requests, received) = crossbeam_channel::unbounded();
        let thread =
            std::thread::Builder::new().name("perf".into()).spawn(move || serve(&received, scope, interval, &log))?;
        Ok(Self { requests, thread })
    }

    /// For a thread that is running. If the answer is no, only a stop gives its stack.
    pub fn covers(&self, subject: &Arc<Subject>, pace: Pace, now: Instant) -> bool {
        let mut coverage = subject.coverage.lock();
        if coverage.ask(now) {
            let _ = self.requests.send((subject.clone(), pace));
        }
        !coverage.needs_stops(now)
    }

    /// Reads what is left in the rings.
    pub fn finish(self) {
        drop(self.requests);
        let _ = self.thread.join();
    }
}

fn serve(requests: &Receiver<(Arc<Subject>, Pace)>, scope: PerfScope, interval: Duration, log: &Log) {
    crate::sys::scheduling::wake_promptly();
    let (mut watches, mut buffer) = (Vec::<Watch>::new(), Vec::new());
    loop {
        // Soon after a sample its process may have exited, or unloaded the library.
        let request = match watches.iter().map(Watch::patience).min() {
            Some(patience) => requests.recv_timeout(patience),
            None => requests.recv().map_err(Into::into),
        };
        watches.retain_mut(|watch| watch.read(&mut buffer, log));
        match request {
            Ok((subject, pace)) => watches.extend(Watch::open(&subject, pace, interval, scope, log)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
