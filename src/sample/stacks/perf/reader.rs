//! The thread that opens perf events and reads their ring buffers.

use super::thread_event::ThreadPerfEvent;
use crate::linux::perf_event::PerfPrivilegeScope;
use crate::sample::output::SamplerSharedState;
use crate::sample::stacks::thread::{SampledThread, ThreadStopRate};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub struct PerfEventReader {
    requests: Sender<(Arc<SampledThread>, ThreadStopRate)>,
    thread: JoinHandle<()>,
}

impl PerfEventReader {
    pub fn start(
        scope: PerfPrivilegeScope,
        interval: Duration,
        output: Arc<SamplerSharedState>,
    ) -> std::io::Result<Self> {
        let (requests, received) = crossbeam_channel::unbounded();
        let thread = std::thread::Builder::new()
            .name("perf".into())
            .spawn(move || serve(&received, scope, interval, &output))?;
        Ok(Self { requests, thread })
    }

    /// Returns whether perf_event samples this running thread, and has an event opened for it if necessary. If the
    /// answer is no, only a stop gives the thread's stack.
    pub fn covers(&self, thread: &Arc<SampledThread>, rate: ThreadStopRate, now: Instant) -> bool {
        let mut perf_coverage = thread.perf_coverage.lock();
        if perf_coverage.note_running(now) {
            let _ = self.requests.send((thread.clone(), rate));
        }
        !perf_coverage.needs_stops(now)
    }

    /// Reads the samples that are left in the ring buffers, and ends the thread.
    pub fn finish(self) {
        drop(self.requests);
        let _ = self.thread.join();
    }
}

fn serve(
    requests: &Receiver<(Arc<SampledThread>, ThreadStopRate)>,
    scope: PerfPrivilegeScope,
    interval: Duration,
    output: &SamplerSharedState,
) {
    crate::linux::scheduling::wake_promptly();
    let (mut events, mut buffer) = (Vec::<ThreadPerfEvent>::new(), Vec::new());
    loop {
        // Samples are read promptly, since their process may soon exit or unload a library on the stack.
        let request = match events.iter().map(ThreadPerfEvent::read_interval).min() {
            Some(read_interval) => requests.recv_timeout(read_interval),
            None => requests.recv().map_err(Into::into),
        };
        events.retain_mut(|event| event.read(&mut buffer, output));
        match request {
            Ok((thread, rate)) => events.extend(ThreadPerfEvent::open(&thread, rate, interval, scope, output)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
