//! `thread-churn`: the debugger stops the program for each new thread.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;

pub const ID: CauseId = CauseId("thread-churn");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::NewThread);
    Some(
        unclaimed
            .take_unusual_stops(ID, "The debugger stops the program for each new thread", &selected)?
            .with_evidence(Evidence::Observation(
                "It is held in clone. `set print thread-events off` hides the messages and keeps the stops.",
            ))
            .with_remedy("start the threads once, and hand them work from a pool"),
    )
}

#[cfg(test)]
mod tests {
    use crate::analysis::analyze;
    use crate::recording::builder::TestRecordingBuilder;
    use crate::recording::{ObservedStopKind, ThreadState};

    #[test]
    fn stops_for_new_threads_are_found_at_the_line_that_starts_them() {
        let mut builder = TestRecordingBuilder::debugged();
        let main = builder.thread();
        builder.trap = Some(ObservedStopKind::NewThread);
        builder.spend(2.0, &[(main, ThreadState::Held(None), "app:main app:spawn@7 libc.so.6:clone3")]);
        builder.spend(1.0, &[(main, ThreadState::Running, "app:main")]);
        let recording = builder.finish();
        let finding = analyze(&recording, None).unwrap().diagnosis.findings.remove(0);
        assert_eq!((finding.id, finding.site().as_deref()), (super::ID, Some("spawn at app.cu:7")));
    }
}
