//! Everything that `dbgprof reach` says, and what it must remember to say each thing once.

use super::agent::{Decision, TargetCount};
use super::module_sites::ModuleSites;
use super::names::{FittingFunction, FittingName, NearNames};
use super::places::TargetPlaces;
use super::settings::ReachSettings;
use super::trigger::{CRASH_SIGNALS, MetTrigger, Trigger};
use crate::console::TerminalStatusLine;
use crate::cpp_names::{FunctionPattern, shorten};
use crate::linux::Pid;
use crate::linux::wait::ChildTermination;
use crate::recording::{BreakpointNumber, StopTrigger};
use crate::text;
use crate::text::printable;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

/// The names of a module with more symbols than this are not compared with an unknown name, which would take seconds.
const NEAR_NAME_SYMBOL_LIMIT: usize = 200_000;
const LISTED_CANDIDATE_LIMIT: usize = 20;
/// An unknown name is reported at most this often while the program runs.
const UNKNOWN_NAME_NOTICE_LIMIT: usize = 3;

const COST_OF_TRAPS: &str = "Each pass then stops the program, which is thousands of times slower";

pub struct Notices<'s> {
    settings: &'s ReachSettings,
    pub progress: TerminalStatusLine,
    start: Instant,
    said: BTreeSet<String>,
    /// The functions and kernels that are being counted.
    candidates: BTreeSet<String>,
    has_places: bool,
    near: NearNames,
    has_new_near_names: bool,
    unknown_name_notices: usize,
    has_unreadable_driver: bool,
    has_uncounted_function: bool,
    has_unwatched_process: bool,
}

impl<'s> Notices<'s> {
    pub fn new(settings: &'s ReachSettings) -> Self {
        Self {
            settings,
            progress: TerminalStatusLine::new(
                settings.target.as_ref().filter(|_| !settings.is_other_rank).map(|_| "reach"),
            ),
            start: Instant::now(),
            said: BTreeSet::new(),
            candidates: BTreeSet::new(),
            has_places: false,
            near: NearNames::default(),
            has_new_near_names: false,
            unknown_name_notices: 0,
            has_unreadable_driver: false,
            has_uncounted_function: false,
            has_unwatched_process: false,
        }
    }

    /// The same text is said only once.
    pub fn say(&mut self, text: String) {
        if !self.said.contains(&text) {
            self.progress.say(&format!("dbgprof: {}\n", printable(&text)));
            self.said.insert(text);
        }
    }

    fn pattern(&self) -> Option<&'s FunctionPattern> {
        self.settings.target.as_ref().map(|target| &target.pattern)
    }

    fn name(&self) -> &'s str {
        self.pattern().map_or("", |pattern| &pattern.text)
    }

    pub fn show_progress(&self, count: TargetCount) {
        if let Some(target) = &self.settings.target {
            self.progress
                .show_count(count.events, &format!("of {} {}", text::count(target.hit.get()), self.unit(count, 2)));
        }
    }

    pub fn ambiguity(&self, candidates: &BTreeSet<&str>) -> String {
        let listed: Vec<_> = candidates.iter().take(LISTED_CANDIDATE_LIMIT).map(|name| format!("'{name}'")).collect();
        let rest = if candidates.len() > listed.len() { ", and more" } else { "" };
        format!("`{}` is ambiguous. Give --at one of: {}{rest}", self.name(), listed.join(", "))
    }

    /// `module` is where the function is, and `None` for a kernel that the driver has named.
    pub fn found(&mut self, name: &FittingName, module: Option<&ModuleSites>) {
        // The stub of a kernel shows no parameters.
        let is_known =
            |known: &String| known == &name.candidate || crate::cpp_names::without_parameters(&name.candidate) == known;
        if self.candidates.iter().any(is_known) {
            return;
        }
        let place = module.map_or("among the launched kernels".into(), |module| format!("in {}", module.name()));
        if !self.candidates.is_empty() {
            self.say(format!(
                "`{}` is ambiguous: it also fits '{}' {place}, which is counted too",
                self.name(),
                name.candidate
            ));
        } else if self.unknown_name_notices > 0 {
            self.say(format!("found {} {place}", shorten(&name.name)));
        }
        self.candidates.insert(name.candidate.clone());
    }

    pub fn several_source_files(&mut self, module: &ModuleSites) {
        self.say(format!(
            "several source files of {} have their own `{}`; their calls are counted together",
            module.name(),
            self.name()
        ));
    }

    pub fn found_places(&mut self, places: &TargetPlaces) {
        self.has_places = true;
        places.remarks.iter().for_each(|remark| self.say(remark.clone()));
    }

    pub fn mistake_in_condition(&mut self, module: &ModuleSites, mistake: &str) -> String {
        (self.has_places, self.has_uncounted_function) = (true, true);
        format!("cannot test the condition at {} in {}: {mistake}", self.name(), module.name())
    }

    pub fn tested_on_gpu(&mut self, part: &str) {
        self.say(format!(
            "only cuda-gdb can test `{part}`, which can take seconds in each launch for which the rest holds. \
             dbgprof tests the arguments of a kernel that was built with -G, or with -g from a source that has not changed"
        ));
    }

    pub fn needs_traps(&mut self, reason: &anyhow::Error) {
        self.say(format!("{reason:#}, so the debugger takes over when that function is first called. {COST_OF_TRAPS}"));
    }

    pub fn falls_back_to_traps(&mut self, reason: &anyhow::Error) {
        self.progress.say(&format!(
            "fast-continue continues as usual, because {}. {COST_OF_TRAPS}\n",
            printable(&format!("{reason:#}"))
        ));
    }

    pub fn breakpoint_was_deleted(&mut self, number: BreakpointNumber) {
        self.say(format!(
            "the debugger has deleted breakpoint {} at its detach; it keeps those on a function or a line",
            number.0
        ));
    }

    pub fn reads_terminal(&mut self) {
        self.progress.say("fast-continue continues as usual, because the program needs the terminal.\n");
    }

    pub fn replays_graph(&mut self) {
        self.progress.say("fast-continue continues as usual, because the program replays a CUDA graph, whose launches it cannot test.\n");
    }

    fn is_found(&self) -> bool {
        !self.candidates.is_empty() || self.has_places
    }

    fn is_line(&self) -> bool {
        self.settings.target.as_ref().is_some_and(|target| target.line.is_some())
    }

    fn unit(&self, count: TargetCount, number: u64) -> &'static str {
        let kind = if count.are_launches { 2 } else { usize::from(self.is_line()) };
        [["call", "calls"], ["pass", "passes"], ["launch", "launches"]][kind][usize::from(number != 1)]
    }

    fn has_condition(&self) -> bool {
        self.settings.target.as_ref().is_some_and(|target| target.condition.is_some())
    }

    pub fn cannot_patch(&mut self, module: &ModuleSites, error: &anyhow::Error) {
        self.say(format!("cannot patch {}, so the trigger may be missed: {error:#}", module.name()));
    }

    pub fn cannot_follow(&mut self, executable: &Path, error: &anyhow::Error) {
        self.has_unwatched_process = true;
        self.say(format!("cannot follow {}, so the trigger may be missed: {error:#}", executable.display()));
    }

    pub fn not_watched(&mut self, executable: &Path, reason: &str) {
        self.has_unwatched_process = true;
        let name = executable.file_name().unwrap_or_default().display();
        self.say(format!("{name} and what it starts are not watched, because {reason}"));
    }

    pub fn no_terminal(&mut self) {
        let debugger = &self.settings.debugger.name;
        self.say(format!("there is no terminal, so {debugger} runs only the commands of --ex, as with --batch"));
    }

    pub fn later_device_exception(&mut self, process: Pid) {
        self.say(format!("a kernel of process {process} raised a device exception after the trigger"));
    }

    pub fn killed_stuck_process(&mut self, process: Pid) {
        self.say(format!("process {process} was killed, because the driver would keep it waiting for a debugger"));
    }

    pub fn no_such_rank(&mut self, rank: u32) {
        self.say(format!("the debugger was not started: no process on this machine was rank {rank}"));
    }

    pub fn cannot_count(&mut self, function: &FittingFunction, reason: &dyn std::fmt::Display) {
        self.has_uncounted_function = true;
        self.say(format!("cannot count {}: {reason}", shorten(&function.name.name)));
    }

    pub fn uncounted_graph(&mut self) {
        self.has_uncounted_function = true;
        self.say(
            "not all launches of a CUDA graph can be counted: it has a conditional node, or the driver does not list its kernels. \
             To stop before its Nth replay, give `--at cuGraphLaunch --hit N`"
                .into(),
        );
    }

    pub fn unhooked_driver(&mut self) {
        let stalls =
            if self.settings.stall.is_some() { " No stall is reported, but Ctrl-\\ shows the job." } else { "" };
        self.say(format!(
            "on Arm, dbgprof sees no launches and no faults on the GPU. A kernel is reached only at its host function.{stalls}"
        ));
    }

    pub fn note_unreadable_driver(&mut self) {
        self.has_unreadable_driver = true;
    }

    /// Looks for near names in a module that has nothing which fits.
    pub fn searched(&mut self, module: &ModuleSites) {
        let Some(pattern) =
            self.pattern().filter(|_| !self.is_found() && !self.is_line() && !module.is_of_the_system())
        else {
            return;
        };
        let functions = module.function_list();
        if functions.symbol_count() < NEAR_NAME_SYMBOL_LIMIT {
            self.has_new_near_names |=
                self.near.consider(pattern, functions.containing("").iter().map(|function| function.symbol));
        }
    }

    pub fn other_kernel_launched(&mut self, symbol: &str) {
        if let Some(pattern) = self.pattern().filter(|_| !self.is_found()) {
            self.has_new_near_names |= self.near.consider(pattern, [symbol].into_iter());
            self.report_unknown_name();
        }
    }

    /// Call this whenever a program has finished loading libraries.
    pub fn report_unknown_name(&mut self) {
        let has_news = std::mem::take(&mut self.has_new_near_names) || self.unknown_name_notices == 0;
        if self.pattern().is_some()
            && !self.settings.is_other_rank
            && !self.is_found()
            && has_news
            && self.unknown_name_notices < UNKNOWN_NAME_NOTICE_LIMIT
        {
            self.unknown_name_notices += 1;
            let missing = if self.is_line() { "no debug info has code at" } else { "no function or kernel is named" };
            self.say(format!(
                "{missing} `{}` so far{}. A library or a kernel that is loaded later may still bring it",
                self.name(),
                self.near_names()
            ));
        }
    }

    fn near_names(&self) -> String {
        let names = self.near.names();
        if names.is_empty() { String::new() } else { format!(" (near names: {})", names.join(", ")) }
    }

    pub fn job_stopped(&mut self, trigger: StopTrigger) {
        let event = match trigger {
            StopTrigger::Stall(limit) => format!(
                "the job has made no progress for {}",
                humantime::format_duration(Duration::from_micros(limit.0))
            ),
            _ => "this is the job as it is now".into(),
        };
        if !self.settings.is_other_rank {
            self.progress.say(&format!("dbgprof: {event}, after {:.2} s\n", self.start.elapsed().as_secs_f64()));
        }
    }

    pub fn search_ended_by_session(&mut self) {
        self.say("--at and --after-output no longer apply, since dbgprof does not see what the program does under a debugger".into());
    }

    pub fn watches_again(&mut self, process: Pid) {
        self.progress.say(&format!("dbgprof: process {process} runs on, and dbgprof watches it again\n"));
    }

    pub fn skipped_libraries(&mut self, count: usize) {
        self.say(format!("the debugger skips the symbols of large Python packages ({count} of its libraries); `sharedlibrary` reads them"));
    }

    pub fn handing_over(&mut self, met: &MetTrigger, rank: Option<u32>, debugs_gpu: bool) {
        let MetTrigger { trigger, process, .. } = met;
        self.progress.hide();
        let hit = self.settings.target.as_ref().map_or_else(String::new, |target| text::count(target.hit.get()));
        let event = match (trigger, &met.handled) {
            (_, Some(crash)) => Some(format!("the program received {}", crash.signal)),
            (Trigger::Breakpoint { decision: Decision::ByDebugger, .. }, _) => {
                Some("the rest of the condition is to be tested".into())
            }
            (
                Trigger::Breakpoint { decision: Decision::Traps, .. }
                | Trigger::Launch { decision: Decision::Traps, .. },
                _,
            ) => Some("only a breakpoint of the debugger's can go on from here".into()),
            (Trigger::Call { .. } | Trigger::Breakpoint { .. } | Trigger::Launch { .. }, _) => {
                let count = TargetCount { events: 1, are_launches: matches!(trigger, Trigger::Launch { .. }) };
                let unit = self.unit(count, 1);
                Some(match self.has_condition() {
                    true if hit == "1" => format!("the condition held in a {unit} of {}", self.name()),
                    true => format!("the condition held in {hit} {} of {}", self.unit(count, 2), self.name()),
                    false => format!("reached {unit} {hit} of {}", self.name()),
                })
            }
            (Trigger::Output, _) => Some("reached the line of output".into()),
            (Trigger::Crash { signal, .. }, _) => Some(format!("the program received {signal}")),
            (Trigger::Failure, _) => Some("the program is about to end with a panic".into()),
            (Trigger::DeviceException, _) => Some("a kernel raised a device exception".into()),
            (Trigger::Stall | Trigger::Request | Trigger::Resumption, _) => None,
        };
        let rank = rank.map_or_else(String::new, |rank| format!(" (rank {rank})"));
        let (seconds, debugger) = (self.start.elapsed().as_secs_f64(), &self.settings.debugger.name);
        let handler = if met.handled.is_some() { ", and its handler is about to end it" } else { "" };
        let event = event.map_or_else(String::new, |event| format!("{event} after {seconds:.2} s{handler}; "));
        self.progress.say(&format!(
            "dbgprof: {}\n",
            printable(&format!("{event}{debugger} takes over process {process}{rank}"))
        ));
        if let (&Trigger::Launch { launches_early: early @ 1.., .. }, Some(target), true) =
            (trigger, &self.settings.target, debugs_gpu)
        {
            let first = text::count(target.hit.get().saturating_sub(early));
            self.say(format!("it stops in launch {first}, which is this kernel's first in that replay of its graph"));
        }
        if matches!(trigger, Trigger::Launch { decision: Decision::Traps, .. }) && debugs_gpu {
            self.say("dbgprof cannot tell which launches matter, as with a graph or a line outside a kernel's own body, so the program runs at cuda-gdb's speed".into());
        }
        if matches!(trigger, Trigger::Launch { .. }) && !debugs_gpu {
            self.say(
                "it stops at the launch on the host, because stopping in a kernel takes cuda-gdb and a GPU".into(),
            );
        }
    }

    /// `has_output` says that no line is still awaited.
    pub fn never_triggered(&mut self, count: TargetCount, has_output: bool, end: ChildTermination) {
        self.progress.hide();
        let missed_crash = CRASH_SIGNALS.into_iter().find(|&signal| end == ChildTermination::Killed(signal));
        let text = match &self.settings.target {
            _ if self.has_unwatched_process && (missed_crash.is_some() || count.events == 0) => {
                "no trigger was met while the program could be watched".into()
            }
            _ if let Some(signal) = missed_crash => format!(
                "{signal} ended the program where no signal handler could run, as in a thread that blocks it. \
                 To see such a crash, run the program under the debugger from its start"
            ),
            _ if !has_output => "no line of the program's output matched --after-output".into(),
            None => match end {
                ChildTermination::Exited(0) => "the program did not crash".into(),
                ChildTermination::Exited(code) => {
                    format!("the program exited with code {code}, and dbgprof saw no crash that led to it")
                }
                ChildTermination::Killed(signal) => format!("the program was ended by {signal}"),
            },
            Some(_) if !self.is_found() && self.is_line() => {
                format!("the program had no code at `{}`. A line needs a build with -g", self.name())
            }
            Some(_) if !self.is_found() => format!(
                "the program had no function or kernel named `{}`{}. {}",
                self.name(),
                self.near_names(),
                match self.has_unreadable_driver {
                    true =>
                        "A driver from before CUDA 12.3 may not tell the names of kernels that are compiled at run time",
                    false =>
                        "Without debug info, a function that is inlined everywhere or whose symbol was stripped cannot be found",
                }
            ),
            Some(_) if self.has_uncounted_function => format!("not all calls of {} could be counted", self.name()),
            Some(target) if count.events >= target.hit.get() => {
                format!("the process ended before it could be stopped in that {}", self.unit(count, 1))
            }
            Some(_) if count.events == 0 && self.has_condition() => {
                format!(
                    "the condition never held at {}. Without --if, dbgprof tells whether the program comes there",
                    self.name()
                )
            }
            Some(target) => format!(
                "there {} {} {} of {}{}{}, and --hit is {}",
                if count.events == 1 { "was" } else { "were" },
                text::count(count.events),
                self.unit(count, count.events),
                self.name(),
                if self.has_condition() { " for which the condition held" } else { "" },
                if self.settings.after_output.is_some() { " after the line of output" } else { "" },
                text::count(target.hit.get())
            ),
        };
        self.say(format!("the debugger was not started: {text}"));
    }
}
