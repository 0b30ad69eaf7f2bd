//! The commands with which gdb and cuda-gdb take over a program that `dbgprof reach` has parked.
//!
//! They use no Python, which some builds lack. docs/internals/reach.md explains the steps.

use super::gdb_fast_continue::{self, GO_ON, LIST_BREAKPOINTS, NOTE_STOPPED_THREAD, StepHelper};
use super::gdb_script::{Commands, GdbScripts};
use crate::recording::{BreakpointNumber, Pid, SignalNumber};
use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

const DEEPEST_KERNEL_STACK: u32 = 32;

/// Offsets in the slot of code in which one thread is parked. A slot is aligned to its size.
#[derive(Clone, Copy)]
pub struct ParkedRegisterLayout {
    /// The registers that a parked thread has saved, in the order in which its slot holds them.
    pub registers: &'static [&'static str],
    pub slot_size: u64,
    /// The code from here on loads the saved registers and leaves.
    pub restores_at: u64,
    pub first_value: u64,
    pub value_stride: u64,
    pub program_counter: u64,
}

/// The addresses in the program that the debugger reads and writes.
#[derive(Clone)]
pub struct ParkedThreads {
    pub layout: ParkedRegisterLayout,
    /// The first slot is that of the thread which met the trigger.
    pub slots: Range<u64>,
    /// That thread goes on when the integer at this address is zero.
    pub first_stays: u64,
    /// That thread sets the integer at this address to zero as it goes on.
    pub first_is_parked: u64,
    /// The other threads go on when the integer at this address is zero.
    pub others_stay: u64,
    /// An integer that a called function may write to.
    pub scratch: u64,
    pub redirected_return: Option<RedirectedReturn>,
}

/// A return address that leads to a slot.
#[derive(Clone, Copy)]
pub struct RedirectedReturn {
    pub on_stack: u64,
    pub slot: u64,
    pub original: u64,
}

/// The driver's functions with which the debugger waits for the work that a stream already has.
#[derive(Clone, Copy, Debug)]
pub struct StreamToDrain {
    pub stream: u64,
    pub is_capturing: u64,
    pub synchronize: u64,
}

/// How the debugger gets from the parked thread to the place that the user wants to see.
#[derive(Clone, Debug)]
pub enum Arrival {
    /// The thread is about to come to this location.
    Place(String),
    /// The thread is about to launch a kernel. Without a new breakpoint, the user has one there.
    Kernel { breakpoint: Option<NewBreakpoint>, earlier_work: Option<StreamToDrain> },
    /// All threads go on, and the debugger tests its breakpoints as usual. With `is_at_place`, the thread stands at one of them.
    Retest { breakpoint: Option<NewBreakpoint>, is_at_place: bool },
    /// The thread's next instruction faults again.
    Fault,
    /// The thread is in its place. The signal is one that it was about to get.
    InPlace(Option<SignalNumber>),
    /// The attach itself shows the place, as for a device exception.
    ByAttach,
}

/// A temporary one.
#[derive(Clone, Debug)]
pub struct NewBreakpoint {
    pub location: String,
    pub condition: Option<String>,
    pub ignored: u64,
}

/// A silent breakpoint at which the debugger asks dbgprof whether the program is to run alone again.
pub struct RetestEnd {
    pub address: u64,
    pub ignored: u64,
    /// The debugger lists its breakpoints to this file before it lets the program run.
    pub listing_file: String,
}

/// What an attach at the end of `fast-continue` has besides.
pub struct Resumption {
    pub ignore_counts: Vec<(BreakpointNumber, u64)>,
    /// cuda-gdb lets the program and its kernels run while it attaches.
    pub disabled_meanwhile: Vec<BreakpointNumber>,
}

/// The frame that is selected in the end.
#[derive(Clone, Copy)]
pub struct FrameToSelect {
    pub pc: u64,
    pub sp: u64,
}

pub struct HandOverPlan<'p> {
    pub pid: Pid,
    pub arrival: Arrival,
    pub parked: ParkedThreads,
    pub frame: Option<FrameToSelect>,
    /// The file names of the only libraries whose symbols the attach reads.
    pub libraries: Option<&'p BTreeSet<String>>,
    /// What the attach prints goes to this file too, and a backtrace after it.
    pub log_file: Option<String>,
    /// The debugger writes to these files after the attach and after the last step, even if the attach has failed.
    pub attach_end_file: String,
    pub end_file: String,
    pub retest_end: Option<RetestEnd>,
    pub resumption: Option<Resumption>,
}

pub fn location_of_symbol(symbol: &str) -> String {
    format!("-qualified {}", location_of_function(symbol))
}

pub fn location_of_function(name: &str) -> String {
    format!("-function '{}'", name.replace(['\'', '\n'], ""))
}

pub fn location_of_line(file: &str, line: u32) -> String {
    format!("-source '{}' -line {line}", file.replace(['\'', '\n'], ""))
}

/// The debugger's arguments up to the user's commands.
pub fn arguments(
    mut plan: HandOverPlan,
    helper: Option<&StepHelper>,
    scripts: &mut GdbScripts,
) -> io::Result<Vec<String>> {
    plan.retest_end.take_if(|_| helper.is_none() || !scripts.has_with);
    let [definition, more_steps] = gdb_fast_continue::definition(helper, scripts)?;
    let commands = [vec![definition], steps(&plan, scripts)?, vec![more_steps]].concat();
    let options = commands.into_iter().flat_map(|command| ["-ex".into(), command]);
    Ok(["-q".into()].into_iter().chain(options).collect())
}

/// Each step is a command of its own, so that on the command line the threads get their registers back after one has failed.
pub fn steps(plan: &HandOverPlan, scripts: &mut GdbScripts) -> io::Result<Commands> {
    let HandOverPlan { arrival, parked, end_file, resumption, .. } = plan;
    let disabled = resumption.iter().flat_map(|resumption| &resumption.disabled_meanwhile);
    let for_disabled = |command| disabled.clone().map(move |number| format!("{command} {}", number.0));
    let mut commands: Commands = for_disabled("disable").chain(["set non-stop off".into()]).collect();
    commands.extend(attach(plan, scripts)?);
    if let Arrival::Kernel { earlier_work: Some(stream), .. } = arrival {
        commands.extend(scripts.in_each_thread(&drain(stream, parked))?);
    }
    commands.extend(for_disabled("enable"));
    let ignore_counts = resumption.iter().flat_map(|resumption| &resumption.ignore_counts);
    commands.extend(ignore_counts.map(|(number, count)| scripts.hidden(format!("ignore {} {count:#x}", number.0))));
    commands.extend(arrive(plan, scripts)?);
    if let Some(RedirectedReturn { on_stack, slot, original }) = parked.redirected_return {
        let word = format!("*(long *) {on_stack:#x}");
        commands.extend(scripts.on_host(&format!("set var {word} == {slot:#x} && ({word} = {original:#x})"))?);
    }
    if !parked.slots.is_empty() {
        commands.push("set var $_dbgprof_thread = $_dbgprof_nothing".into());
        commands.extend(scripts.in_each_thread(&unpark(parked))?);
        commands.extend(release(parked.first_stays, scripts)?);
        // The focus stays in a kernel that the attach has found.
        if !matches!(arrival, Arrival::ByAttach) {
            let select = scripts.source("if $_isvoid($_dbgprof_thread)\nelse\n  thread $_dbgprof_thread\nend\n")?;
            commands.push(if matches!(arrival, Arrival::Retest { .. }) { scripts.hidden(select) } else { select });
        }
    }
    // gdb never passes on a SIGTRAP.
    if let Arrival::InPlace(Some(signal)) = arrival
        && *signal != SignalNumber::TRAP
    {
        commands.push(format!("queue-signal {signal}"));
    }
    commands.extend(release(parked.others_stay, scripts)?);
    if let Some(FrameToSelect { pc, sp }) = plan.frame {
        let search = format!("while $pc != {pc:#x} || $sp != {sp:#x}\n  up-silently\nend\nframe\n");
        let search = scripts.source(&search)?;
        commands.extend(scripts.in_c(vec![search]));
    }
    let mut commands = scripts.keeping_settings(commands)?;
    commands.push(scripts.mark(end_file));
    if let Arrival::Retest { breakpoint, is_at_place } = arrival {
        commands.extend(set_breakpoints(breakpoint.as_ref(), plan, scripts)?);
        // `continue` can step over the breakpoint at which a thread stands.
        let run = if *is_at_place { scripts.testing_condition("jump *$pc")? } else { "continue".into() };
        commands.extend([run, NOTE_STOPPED_THREAD.into()]);
    }
    commands.extend(plan.retest_end.as_ref().map(|_| GO_ON.into()));
    Ok(commands)
}

/// A condition is in the language of its place.
fn set_breakpoints(new: Option<&NewBreakpoint>, plan: &HandOverPlan, scripts: &mut GdbScripts) -> io::Result<Commands> {
    let mut commands = Vec::new();
    if let Some(NewBreakpoint { location, condition, ignored }) = new {
        // The variables of a kernel are not known before the driver has loaded it.
        let force = if scripts.has_forced_conditions { " -force-condition" } else { "" };
        let condition = condition.as_ref().map(|condition| format!("{force} if {condition}")).unwrap_or_default();
        commands = scripts.with("breakpoint pending", "on", vec![format!("tbreak {location}{condition}")]);
        commands.extend(
            (*ignored > 0).then(|| scripts.hidden(format!("ignore $bpnum {:#x}", (*ignored).min(i32::MAX as u64)))),
        );
    }
    if let Some(RetestEnd { address, ignored, listing_file }) = &plan.retest_end {
        let script =
            scripts.source(&format!("tbreak *{address:#x}\nignore $bpnum {ignored:#x}\ncommands\nsilent\nend\n"))?;
        commands.extend(scripts.on_host(&script)?);
        commands.push(format!("pipe {LIST_BREAKPOINTS} | cat > {listing_file}"));
    }
    Ok(commands)
}

fn attach(plan: &HandOverPlan, scripts: &mut GdbScripts) -> io::Result<Commands> {
    // From a script, the attach shows no prompt while cuda-gdb waits for the driver.
    let mut commands = vec![scripts.source(&format!("attach {}", plan.pid))?];
    if scripts.has_with {
        commands = scripts.with("print thread-events", "off", commands);
    }
    if let Some(libraries) = plan.libraries.filter(|_| scripts.has_with) {
        commands = scripts.with("auto-solib-add", "off", commands);
        commands.push(scripts.source(&format!("sharedlibrary {}", pattern_of(libraries)))?);
    }
    if plan.resumption.is_some() && plan.log_file.is_none() {
        commands = commands.into_iter().map(|command| scripts.hidden(command)).collect();
    }
    if let Some(file) = &plan.log_file {
        commands = scripts.logged(file, commands)?;
        commands.push(format!("pipe backtrace {DEEPEST_KERNEL_STACK:#x} | cat >> {file}"));
    }
    commands.push(scripts.mark(&plan.attach_end_file));
    Ok(commands)
}

/// gdb knows a library by the name of a link, which has another version than the file. Its regular expressions are grep's.
fn pattern_of(libraries: &BTreeSet<String>) -> String {
    let stem = |name: &String| {
        let stem = name.split(['.', '-']).next().unwrap_or_default().chars();
        format!("/{}[-.][^/]*$", stem.map(|c| if c.is_ascii_alphanumeric() { c } else { '.' }).collect::<String>())
    };
    libraries.iter().map(stem).collect::<Vec<_>>().join(r"\|")
}

fn release(word: u64, scripts: &mut GdbScripts) -> io::Result<Commands> {
    scripts.on_host(&format!("set var *(int *) {word:#x} = 0"))
}

/// Lets the thread that has met the trigger run to its place.
fn arrive(plan: &HandOverPlan, scripts: &mut GdbScripts) -> io::Result<Commands> {
    let parked = &plan.parked;
    let breakpoint = match &plan.arrival {
        // A signal handler may call the function while the thread is still parked.
        Arrival::Place(location) => {
            let command = format!("tbreak {location} if !*(int *) {:#x}", parked.first_is_parked);
            scripts.in_c(scripts.with("breakpoint pending", "off", vec![command]))
        }
        Arrival::Kernel { breakpoint, .. } => set_breakpoints(breakpoint.as_ref(), plan, scripts)?,
        Arrival::Fault => Vec::new(),
        Arrival::Retest { .. } | Arrival::InPlace(_) | Arrival::ByAttach => return Ok(Vec::new()),
    };
    let (breakpoint, release) = (breakpoint.join("\n"), release(parked.first_stays, scripts)?.join("\n"));
    // A signal or a catchpoint can stop the program before the thread has left its slot.
    let look =
        scripts.on_host(&format!("set var $_dbgprof_is_parked = *(int *) {:#x}", parked.first_is_parked))?.join("\n");
    let run = format!("while $_dbgprof_is_parked\ncontinue\n{NOTE_STOPPED_THREAD}\n{look}\nend");
    Ok(vec![scripts.source(&format!("{breakpoint}\n{release}\n{look}\n{run}\n"))?])
}

/// An earlier launch of the same kernel may still be queued, and would take the breakpoint. Waiting for a stream that is
/// being captured would make the capture fail.
fn drain(StreamToDrain { stream, is_capturing, synchronize }: &StreamToDrain, parked: &ParkedThreads) -> String {
    let ParkedThreads { layout, slots, scratch, .. } = parked;
    format!(
        "if ((long) $pc & -{:#x}) == {:#x}
  if ((int (*)(long, long)) {is_capturing:#x})({stream:#x}, {scratch:#x}) == 0 && *(int *) {scratch:#x} == 0
    call (void) ((int (*)(long)) {synchronize:#x})({stream:#x})
  end
end
",
        layout.slot_size, slots.start
    )
}

/// Gives the selected thread its registers back if it is parked. The thread is first sent to the code that does the same,
/// so it goes on correctly if the debugger dies at any line.
fn unpark(ParkedThreads { layout, slots: Range { start, end }, .. }: &ParkedThreads) -> String {
    let saved = |offset: u64| format!("*(long *) ($_dbgprof_slot + {offset:#x})");
    let load = |(index, register)| {
        format!("  set var ${register} = {}\n", saved(layout.first_value + index * layout.value_stride))
    };
    let loads: String = (0..).zip(layout.registers).map(load).collect();
    format!(
        "if (long) $pc >= {start:#x} && (long) $pc < {end:#x}
  set var $_dbgprof_slot = (long) $pc & -{:#x}
  if $_dbgprof_slot == {start:#x}
    set var $_dbgprof_thread = $_thread
  end
  set var $pc = $_dbgprof_slot + {:#x}
{loads}  set var $pc = {}
end
",
        layout.slot_size,
        layout.restores_at,
        saved(layout.program_counter),
    )
}
