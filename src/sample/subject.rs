//! A sampled thread, as the clock's thread and the threads that stop it share it.

use super::borrow::History;
use super::budget::Budget;
use super::procfs::ThreadFiles;
use super::space::Space;
use crate::recording::ThreadId;
use crate::sys::{Address, Tid};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Subject {
    pub id: ThreadId,
    pub tid: Tid,
    pub space: Arc<Space>,
    pub files: ThreadFiles,
    pub budget: Mutex<Budget>,
    pub borrows: Mutex<History>,
    /// Zero until a complete stack has shown it.
    stack_top: AtomicU64,
    /// Counts the beginnings and the ends of dbgprof's stops, so it is odd during one.
    stop_marks: AtomicU64,
}

/// Lives as long as a stop of the thread may be dbgprof's own.
pub struct OwnStop<'a>(&'a AtomicU64);

impl Drop for OwnStop<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

impl Subject {
    pub fn new(id: ThreadId, tid: Tid, space: Arc<Space>) -> Arc<Self> {
        Arc::new(Self {
            id,
            tid,
            files: ThreadFiles::new(space.pid, tid),
            space,
            budget: Mutex::default(),
            borrows: Mutex::default(),
            stack_top: AtomicU64::new(0),
            stop_marks: AtomicU64::new(0),
        })
    }

    pub fn stack_top(&self) -> Option<Address> {
        Some(Address(self.stack_top.load(Ordering::Relaxed))).filter(|&top| top != Address(0))
    }

    pub fn set_stack_top(&self, top: Option<Address>) {
        self.stack_top.store(top.unwrap_or_default().0, Ordering::Relaxed);
    }

    pub fn mark_own_stop(&self) -> OwnStop<'_> {
        self.stop_marks.fetch_add(1, Ordering::SeqCst);
        OwnStop(&self.stop_marks)
    }

    /// Also says whether one of dbgprof's own stops overlapped the look.
    pub fn look<T>(&self, look: impl FnOnce() -> T) -> (T, bool) {
        let before = self.stop_marks.load(Ordering::SeqCst);
        let seen = look();
        (seen, before % 2 == 1 || self.stop_marks.load(Ordering::SeqCst) != before)
    }
}
