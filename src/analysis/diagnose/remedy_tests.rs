//! The first remedy depends on what the recording shows. docs/internals/remedies.md has the measurement behind each choice.

use super::CauseId;
use crate::analysis::analyze;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{ObservedStopKind, Recording, SignalNumber, ThreadState};

fn remedies(recording: &Recording, id: CauseId) -> Vec<String> {
    let findings = analyze(recording, None).unwrap().diagnosis.findings;
    let finding = findings.into_iter().find(|finding| finding.id == id).unwrap();
    finding.remedies.into_iter().map(|remedy| remedy.action).collect()
}

/// A run that is held many times, each time briefly, with this trap and this stack.
fn stopping(trap: ObservedStopKind, stack: &str) -> Recording {
    let mut builder = TestRecordingBuilder::debugged();
    let main = builder.thread();
    builder.trap = Some(trap);
    for _ in 0..20 {
        builder.spend(0.1, &[(main, ThreadState::Held(None), stack)]);
        builder.spend(0.02, &[(main, ThreadState::Running, "app:main")]);
    }
    builder.finish()
}

#[test]
fn a_jit_is_hidden_in_the_way_that_fits_its_file() {
    let first = |stack| remedies(&stopping(ObservedStopKind::Breakpoint, stack), CauseId::JitRegistration).remove(0);
    assert!(first("python3:main libllvmlite.so:__jit_debug_register_code").starts_with("`set auto-solib-add off`"));
    assert!(first("app:main app:__jit_debug_register_code").contains("`objcopy -N __jit_debug_descriptor"));
}

#[test]
fn only_a_signal_that_the_program_sends_is_to_be_sent_less_often() {
    let first =
        |signal, stack| remedies(&stopping(ObservedStopKind::Signal(signal), stack), CauseId::Signals).remove(0);
    assert!(first(SignalNumber::SEGV, "java:main libjvm.so:").contains("gdb -p PID`"));
    assert!(first(SignalNumber(14), "app:main libc.so.6:raise").starts_with("have fewer SIGALRMs sent"));
    assert!(first(SignalNumber::URGENT, "app:runtime.goexit app:main.work").starts_with("`GODEBUG=asyncpreemptoff=1`"));
}
