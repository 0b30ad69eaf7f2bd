//! How many events a reproducer makes, and how large each is, so that one costs what one of the program's did.

use crate::analysis::diagnose::{Finding, FindingEventCountAndCost, ReproducerEvent};
use crate::analysis::ledger::RunLedger;
use crate::debugger::gdb_command_text::CommandKind;
use crate::report::words;

/// A reproducer makes fewer events than the program if those would take longer than this, in seconds.
const LONGEST_RUN: f64 = 30.0;
/// How long it runs if the program's events were not counted.
const USUAL_RUN: f64 = 4.0;
const MOST_EVENTS: f64 = 2e6;
/// Each stepping command has a line of its own.
const MOST_STEPS: f64 = 100.0;

/// In less time than this, all the steps together may get too few samples for a finding.
#[cfg(capture)]
const SHORTEST_STEPPING: f64 = 0.5;

// The seconds that cuda-gdb 13.0 and gdb 13.1 took on the machines of docs/internals/measurements.md.
const STOP_OF_THE_GPU: f64 = 0.095;
const WARP_AT_A_BREAKPOINT: f64 = 0.004;
const FIRST_DEVICE_LINE: f64 = 0.65;
const DEVICE_LINE: f64 = 0.05;
const DEVICE_TURN: f64 = 0.12;
const HOST_TURN: f64 = 0.8e-3;
const HOST_CALL_WITH_CONTEXT: f64 = 0.045;

#[derive(Clone, Copy)]
pub struct ReproducerWorkload {
    pub events: u64,
    /// The warps of a launch that hits a breakpoint, or how often all stepped lines together test a loop's condition
    /// or call a function. Otherwise one.
    pub size: u64,
    /// What one event is expected to take under the debugger.
    pub seconds_each: f64,
    /// Whether that is the program's figure, and not a usual one.
    is_measured: bool,
    /// The program's own events, if they were counted.
    pub of_program: Option<FindingEventCountAndCost>,
}

impl ReproducerWorkload {
    pub fn of(finding: &Finding, event: ReproducerEvent, subject: &RunLedger, has_context: bool) -> Self {
        let of_program = finding.events;
        // Quick commands can go unseen, so a report gives this as no count. They take little of the time, though.
        let steps = subject.commands.iter().filter(|command| event.is_step() && command.kind == CommandKind::Step);
        let steps_seen = Some(steps.map(|command| command.count).sum::<u64>() as f64).filter(|&count| count > 0.0);
        let switches: f64 = finding.entries.iter().map(|entry| entry.switches).sum();
        let has_switches = switches >= 1.0 && !event.stops_in_kernel() && !event.is_step();
        let measured_each = match of_program {
            Some(events) => Some(events.each),
            None if has_switches => Some(finding.seconds * event.context_switches() / switches),
            None => steps_seen.map(|count| finding.seconds / count),
        };
        let seconds_each = measured_each.unwrap_or(event.usual_seconds(has_context));
        let wanted = match of_program {
            Some(events) if events.is_exact => events.count as f64,
            Some(events) => words::rounded_estimate(events.count) as f64,
            None => steps_seen.unwrap_or((USUAL_RUN / seconds_each).max(30.0)),
        };
        let most = if event.is_step() { MOST_STEPS } else { MOST_EVENTS };
        let events = match event.fixed_count() {
            Some(count) if of_program.is_none() => count.into(),
            _ => wanted.min(most).min(LONGEST_RUN / seconds_each).max(1.0).floor(),
        };
        let all = seconds_each.min(LONGEST_RUN) * events;
        let seconds_per_size = match event {
            ReproducerEvent::DeviceBreakpoint(_) => WARP_AT_A_BREAKPOINT * events,
            ReproducerEvent::DeviceStep => DEVICE_TURN,
            ReproducerEvent::HostStepOverCalls => HOST_CALL_WITH_CONTEXT,
            _ => HOST_TURN,
        };
        let size = size_for(event, all / seconds_per_size - fixed_cost(event, events));
        Self { events: events as u64, size, seconds_each, is_measured: measured_each.is_some(), of_program }
    }

    /// How often the reproducer's loop turns.
    pub fn repeats(&self, event: ReproducerEvent) -> u64 {
        if event.is_step() { 1 } else { self.events.div_ceil(event.per_turn()) }
    }

    /// The size, divided as evenly as it can be among the lines that are stepped over.
    pub fn line_sizes(&self) -> impl Iterator<Item = u64> {
        (0..self.events).map(|line| self.size * (line + 1) / self.events - self.size * line / self.events)
    }

    /// The cost of stepping and of warps differs much between machines. Given what an event took, this returns the
    /// workload whose events are as much smaller or larger. `None` if no change is needed.
    #[cfg(capture)]
    pub fn adjusted_to(&self, event: ReproducerEvent, measured_each: f64) -> Option<Self> {
        const CLOSE_ENOUGH: f64 = 0.15;
        let wanted_each = self.is_measured.then_some(self.seconds_each)?.min(LONGEST_RUN);
        let shortest_each = if event.is_step() { SHORTEST_STEPPING / self.events as f64 } else { 0.0 };
        let factor = (wanted_each.max(shortest_each) / measured_each).clamp(0.05, 20.0);
        let fixed = fixed_cost(event, self.events as f64);
        let size = size_for(event, (self.size as f64 + fixed) * factor - fixed);
        ((factor - 1.0).abs() > CLOSE_ENOUGH && size != self.size).then_some(Self { size, ..*self })
    }

    /// Returns a workload with `factor` times the work. Each step has its own line and command, so steps get longer and not
    /// more.
    #[cfg(capture)]
    pub fn times(&self, event: ReproducerEvent, factor: u64) -> Self {
        if event.is_step() {
            Self { size: self.size.max(self.events) * factor, ..*self }
        } else {
            Self { events: self.events * factor, ..*self }
        }
    }
}

/// The nearest size that the reproducer can have.
fn size_for(event: ReproducerEvent, wanted: f64) -> u64 {
    match event {
        ReproducerEvent::DeviceBreakpoint(_) => wanted.round().max(1.0) as u64,
        _ if event.is_step() => wanted.round() as u64,
        _ => 1,
    }
}

/// What the events would cost at a size of zero, in units of the size.
fn fixed_cost(event: ReproducerEvent, events: f64) -> f64 {
    match event {
        ReproducerEvent::DeviceBreakpoint(_) => STOP_OF_THE_GPU / WARP_AT_A_BREAKPOINT,
        ReproducerEvent::DeviceStep => (FIRST_DEVICE_LINE + events * DEVICE_LINE) / DEVICE_TURN,
        ReproducerEvent::HostStep => events,
        _ => 0.0,
    }
}
