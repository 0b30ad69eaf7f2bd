//! `thread-churn`: the debugger stops the program for each new thread.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::stops::StopReason;

pub(super) const CAUSE: Cause = Cause {
    name: "new threads",
    claim: |_| Claim::stops(|reason| reason == StopReason::NewThread),
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(|time| time.exceeds_ordinary_start()),
        describe,
        count,
        reproducer: |_| Some(ReproducerEvent::Thread),
    }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let observation = "It is held in clone. `set print thread-events off` hides the messages and keeps the stops.";
    Description {
        title: "The debugger stops the program for each new thread".into(),
        places: time.places(),
        evidence: vec![Evidence::Observation(observation)],
        remedies: vec![Advice::by_hand("start the threads once, and hand them work from a pool")],
    }
}

fn count(time: &CauseTime) -> Option<EventCount> {
    time.counted_in_run(FindingEventKind::Thread, time.inputs.ledger.run.session.announced.new_threads)
}

#[cfg(test)]
mod tests {
    use crate::analysis::analyze;
    use crate::analysis::diagnose::CauseId;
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
        assert_eq!((finding.id, finding.site().as_deref()), (CauseId::ThreadChurn, Some("spawn at app.cu:7")));
    }
}
