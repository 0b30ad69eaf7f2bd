//! The commands with which gdb and cuda-gdb take over a program that `dbgprof reach` has parked.
//!
//! They use no Python, which some builds lack. docs/reach.md explains the steps.

use crate::recording::{Pid, SignalNumber};
use std::ops::Range;

/// The registers that a parked thread has saved, in the order in which its slot holds them.
pub const RESTORED_REGISTERS: [&str; 9] = ["rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11"];

/// Offsets in the slot of code in which one thread is parked. A slot is aligned to its size.
#[derive(Clone, Copy)]
pub struct ParkedRegisterLayout {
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
    /// The same for the other threads.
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
    /// The thread is about to enter the function, or to launch the kernel, that has this symbol.
    Breakpoint { symbol: String, earlier_work: Option<StreamToDrain> },
    /// The thread's next instruction faults again.
    Fault,
    /// The thread is in its place. The signal is one that it was about to get.
    InPlace(Option<SignalNumber>),
    /// The attach itself shows the place, as for a device exception.
    ByAttach,
}

/// The debugger's arguments up to the user's commands. `file_with` stores a script and returns its path. The last
/// step writes to `end_file`.
///
/// Each step is a command of its own, so that the threads get their registers back after a step has failed.
pub fn arguments<E>(
    pid: Pid,
    arrival: &Arrival,
    parked: &ParkedThreads,
    end_file: &str,
    mut file_with: impl FnMut(&str) -> Result<String, E>,
) -> Result<Vec<String>, E> {
    let in_c = |command: String| format!("with language c -- {command}");
    // After an attach the focus can be in a kernel, so `thread apply` selects a thread of the host.
    // This hides the warning that C is not the selected frame's language. Errors still show.
    let quietly = |command: String| format!("pipe {} | cat > /dev/null", in_c(command));
    let release = |word: u64| quietly(format!("thread apply 1 -q set var *(int *) {word:#x} = 0"));
    // From a script, the attach shows no prompt while cuda-gdb waits for the driver.
    let mut commands = vec![format!("source {}", file_with(&format!("attach {pid}"))?)];
    match arrival {
        Arrival::Breakpoint { symbol, earlier_work } => {
            if let Some(stream) = earlier_work {
                commands.push(quietly(format!("thread apply all -q source {}", file_with(&drain(stream, parked))?)));
            }
            let location = format!("-qualified -function '{}'", symbol.replace(['\'', '\n'], ""));
            let steps = [in_c(format!("tbreak {location}")), release(parked.first_stays), "continue".into()];
            commands.push(format!("source {}", file_with(&steps.join("\n"))?));
        }
        Arrival::Fault => {
            commands.push(format!("source {}", file_with(&format!("{}\ncontinue", release(parked.first_stays)))?));
        }
        Arrival::InPlace(_) | Arrival::ByAttach => {}
    }
    if let Some(RedirectedReturn { on_stack, slot, original }) = parked.redirected_return {
        let word = format!("*(long *) {on_stack:#x}");
        commands.push(quietly(format!("thread apply 1 -q set var {word} == {slot:#x} && ({word} = {original:#x})")));
    }
    if !parked.slots.is_empty() {
        let unpark = format!("thread apply all -q source {}", file_with(&unpark(parked))?);
        commands.extend([quietly(unpark), release(parked.first_stays)]);
    }
    if let Arrival::InPlace(signal) = arrival {
        commands.push("thread $_dbgprof_thread".into());
        commands.extend(signal.map(|signal| format!("queue-signal {signal}")));
    }
    commands.extend([release(parked.others_stay), format!("pipe echo over | cat > {end_file}")]);
    let options = commands.into_iter().flat_map(|command| ["-ex".into(), command]);
    Ok(["-q".into()].into_iter().chain(options).collect())
}

/// An earlier launch of the same kernel may still be queued, and would take the breakpoint. Waiting for a stream that is
/// being captured would make the capture fail.
fn drain(StreamToDrain { stream, is_capturing, synchronize }: &StreamToDrain, parked: &ParkedThreads) -> String {
    let ParkedThreads { layout, slots, scratch, .. } = parked;
    format!(
        "if ((long) $pc & -{}) == {:#x}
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
    let saved = |offset: u64| format!("*(long *) ($_dbgprof_slot + {offset})");
    let load = |(index, register)| {
        format!("  set var ${register} = {}\n", saved(layout.first_value + index * layout.value_stride))
    };
    let loads: String = (0..).zip(RESTORED_REGISTERS).map(load).collect();
    format!(
        "if (long) $pc >= {start:#x} && (long) $pc < {end:#x}
  set var $_dbgprof_slot = (long) $pc & -{}
  if $_dbgprof_slot == {start:#x}
    set var $_dbgprof_thread = $_thread
  end
  set var $pc = $_dbgprof_slot + {}
{loads}  set var $pc = {}
end
",
        layout.slot_size,
        layout.restores_at,
        saved(layout.program_counter),
    )
}
