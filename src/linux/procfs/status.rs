//! Parses a thread's `status` file.

use super::stat::ProcStateLetter;
use crate::linux::Tid;
use crate::linux::signals::SignalMask;

#[derive(Clone, Copy, Debug)]
pub struct ProcStatus {
    pub state: ProcStateLetter,
    pub tracer: Option<Tid>,
    pub pending_for_thread: SignalMask,
    pub pending_for_process: SignalMask,
    pub blocked: SignalMask,
    pub caught: SignalMask,
    /// How often the thread gave up its CPU, to sleep or to stop.
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
    pub has_shadow_stack: bool,
    /// Before Linux 5.9, and in strict mode, this is at most one.
    pub seccomp_filters: u32,
}

impl ProcStatus {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let keys = [
            "State",
            "TracerPid",
            "SigPnd",
            "ShdPnd",
            "SigBlk",
            "SigCgt",
            "voluntary_ctxt_switches",
            "nonvoluntary_ctxt_switches",
            "x86_Thread_features",
            "Seccomp",
            "Seccomp_filters",
        ];
        let mut values = keys.map(|_| "");
        for line in text.split(|&byte| byte == b'\n').filter_map(|line| std::str::from_utf8(line).ok()) {
            if let Some((key, value)) = line.split_once(':')
                && let Some(index) = keys.iter().position(|&wanted| wanted == key)
            {
                values[index] = value.trim();
            }
        }
        let [
            state,
            tracer,
            for_thread,
            for_process,
            blocked,
            caught,
            voluntary_switches,
            involuntary_switches,
            features,
            seccomp_mode,
            seccomp_filters,
        ] = values;
        let mask = |digits| u64::from_str_radix(digits, 16).ok().map(SignalMask);
        Some(Self {
            state: ProcStateLetter::parse(state)?,
            tracer: Some(Tid(tracer.parse().ok()?)).filter(|&tid| tid != Tid(0)),
            pending_for_thread: mask(for_thread)?,
            pending_for_process: mask(for_process)?,
            blocked: mask(blocked)?,
            caught: mask(caught)?,
            voluntary_switches: voluntary_switches.parse().ok()?,
            involuntary_switches: involuntary_switches.parse().ok()?,
            has_shadow_stack: features.contains("shstk"),
            seccomp_filters: seccomp_filters.parse().unwrap_or(0).max(matches!(seccomp_mode, "1" | "2").into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_this_kernels_file() {
        let status = ProcStatus::parse(&std::fs::read("/proc/thread-self/status").unwrap()).unwrap();
        assert_eq!(status.state, ProcStateLetter::Running);
        assert!(!status.blocked.contains(crate::linux::signals::SignalNumber::KILL));
    }
}
