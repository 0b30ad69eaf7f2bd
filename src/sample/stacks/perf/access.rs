//! Finds out what perf_event allows here, by trying it.

use crate::linux::perf_event::{PerfEvent, PerfOpenError, PerfPrivilegeScope};
use crate::recording::PerfRestriction;

pub struct PerfAccess {
    /// This is `None` if perf_event cannot be used at all.
    pub scope: Option<PerfPrivilegeScope>,
    pub limit: Option<PerfRestriction>,
    /// The machine's first event makes the kernel patch its scheduler, which takes many milliseconds. While this event
    /// is open, no thread's event has to wait for that.
    _first_event: Option<PerfEvent>,
}

impl PerfAccess {
    pub fn try_out() -> Self {
        let granted = |scope, limit| {
            PerfEvent::try_out(scope).map(|event| Self { scope: Some(scope), limit, _first_event: Some(event) })
        };
        let access = granted(PerfPrivilegeScope::WithKernel, None)
            .or_else(|_| granted(PerfPrivilegeScope::UserOnly, Some(PerfRestriction::NoKernelTime)));
        access.unwrap_or_else(|error| {
            let limit =
                if error == PerfOpenError::Ring { PerfRestriction::LockedMemory } else { PerfRestriction::Refused };
            Self { scope: None, limit: Some(limit), _first_event: None }
        })
    }
}
