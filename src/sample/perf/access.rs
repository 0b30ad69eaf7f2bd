//! Finds out what perf_event allows here, by trying it.

use crate::recording::PerfLimit;
use crate::sys::perf_event::{Event, Refusal, Scope};

pub struct PerfAccess {
    /// `None` if it cannot be used at all.
    pub scope: Option<Scope>,
    pub limit: Option<PerfLimit>,
    /// The machine's first event makes the kernel patch its scheduler, which takes many milliseconds. While this one is
    /// open, no thread's event has to wait for that.
    _first: Option<Event>,
}

impl PerfAccess {
    pub fn try_out() -> Self {
        let granted =
            |scope, limit| Event::try_out(scope).map(|event| Self { scope: Some(scope), limit, _first: Some(event) });
        let access =
            granted(Scope::WithKernel, None).or_else(|_| granted(Scope::UserOnly, Some(PerfLimit::NoKernelTime)));
        access.unwrap_or_else(|refusal| {
            let limit = if refusal == Refusal::Ring { PerfLimit::LockedMemory } else { PerfLimit::Refused };
            Self { scope: None, limit: Some(limit), _first: None }
        })
    }
}
