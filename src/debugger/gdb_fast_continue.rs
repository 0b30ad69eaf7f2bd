//! The scripts behind `fast-continue`, a command that `dbgprof reach` gives gdb and cuda-gdb.
//!
//! The command is a loop. Each turn describes the session to a helper process, and runs the *step* that dbgprof answers with.

use super::breakpoint_listing::{self, ListedBreakpoint};
use super::gdb_script::GdbScripts;
use super::release::Release;
use std::io;

/// A step that ends with this command is followed by another.
pub const GO_ON: &str = "set var $_dbgprof_goes_on = 1";
/// This follows each command with which dbgprof lets the program run.
pub const NOTE_STOPPED_THREAD: &str = "set var $_dbgprof_stopped = $_thread";
pub const LIST_BREAKPOINTS: &str = "with print address on -- info breakpoints";

const HELP: &str = "Continue to the enabled breakpoints at the program's own speed.
The debugger detaches, dbgprof tests the breakpoints inside the program, and the debugger attaches again.
Ctrl-C, a crash and the program's end bring the prompt back too. Any other signal goes to the program, with no stop.";

/// How the debugger reaches dbgprof.
pub struct StepHelper {
    /// A shell command that takes a description, and prints the next step.
    pub command: String,
    /// It proves that a description is the debugger's.
    pub secret: String,
    /// The file that holds the latest step.
    pub step_file: String,
    pub registers: &'static [&'static str],
}

/// What the debugger has said about its session.
pub struct SessionDescription {
    /// The user has just typed the command.
    pub is_new: bool,
    /// The selected thread, and the one that the latest stop was reported for. They have seen the breakpoint at which they stand.
    pub stopped_threads: Vec<u64>,
    /// The debugger's number for each thread, and then its registers.
    pub threads: Vec<Vec<u64>>,
    pub breakpoints: Vec<ListedBreakpoint>,
    /// A thread is in a function that the debugger has called. Only the debugger knows where that returns to.
    pub is_in_call: bool,
}

/// Returns the commands that define `fast-continue`, and that run further steps after one which ends with [`GO_ON`].
pub fn definition(helper: Option<&StepHelper>, scripts: &mut GdbScripts) -> io::Result<[String; 2]> {
    let (body, more_steps) = match helper.filter(|_| scripts.has_with) {
        Some(helper) => {
            let steps = steps(helper, scripts)?;
            (format!("set var $_dbgprof_is_new = 1\n{GO_ON}\n{steps}"), steps)
        }
        None => (as_usual("it needs gdb 9 or later, and a dbgprof without file capabilities"), "echo".into()),
    };
    let refusal = saying("fast-continue takes no count. To skip hits, give `ignore BREAKPOINT COUNT` first.");
    let start = ["is_new", "goes_on", "stopped"].map(|name| format!("set var $_dbgprof_{name} = 0\n")).concat();
    let script = format!(
        "{start}define fast-continue\ndont-repeat\nif $argc\n{refusal}\nelse\n{body}\nend\nend\ndocument fast-continue\n{HELP}\nend\n"
    );
    Ok([scripts.source(&script)?, more_steps])
}

fn steps(
    StepHelper { command, secret, step_file, registers }: &StepHelper,
    scripts: &mut GdbScripts,
) -> io::Result<String> {
    // gdb casts a register of flags only after a sum.
    let values: String = registers.iter().map(|register| format!(", (long) (${register} + 0)")).collect();
    let of_thread = scripts.source(&format!(
        "select-frame 0\nprintf \"thread %x{}\\n\", $_thread{values}\n",
        " %lx".repeat(registers.len())
    ))?;
    let description = scripts.source(&format!(
        "printf \"{secret} %x %x %x\\n\", $_dbgprof_is_new, $_thread, $_dbgprof_stopped\nthread apply all -q -s {of_thread}\nmaintenance print dummy-frames\n{LIST_BREAKPOINTS}\n"
    ))?;
    let description = scripts.in_c(vec![description]).concat();
    scripts.source(&format!(
        "while $_dbgprof_goes_on
  set var $_dbgprof_goes_on = 0
  pipe {description} | {command} > {step_file}
  set var $_dbgprof_is_new = 0
  source {step_file}
end
"
    ))
}

impl SessionDescription {
    /// `None` unless the text has the secret.
    pub fn parse(text: &str, secret: &str) -> Option<Self> {
        let numbers = |line: &str| {
            line.split_whitespace().map(|word| u64::from_str_radix(word, 16).ok()).collect::<Option<Vec<_>>>()
        };
        let first = numbers(text.lines().find_map(|line| line.strip_prefix(secret))?)?;
        Some(Self {
            is_new: *first.first()? != 0,
            stopped_threads: first[1..].into(),
            threads: text.lines().filter_map(|line| numbers(line.strip_prefix("thread ")?)).collect(),
            breakpoints: breakpoint_listing::parse(text),
            is_in_call: text.lines().any(|line| line.starts_with("0x") && line.contains(": id={")),
        })
    }
}

/// Release 12.1 does not, and those up to 12.8 have not been looked at.
pub fn keeps_breakpoints_at_detach(version: &str) -> bool {
    Release::of("cuda-gdb", version).is_none_or(|release| release >= Release(12, 9))
}

/// The command that prints a line.
pub fn saying(text: &str) -> String {
    format!("echo {}\\n", crate::text::printable(text).replace('\\', r"\\"))
}

/// Commands that say why the program stays under the debugger, and let it run there.
pub fn as_usual(reason: &str) -> String {
    format!("{}\ncontinue", saying(&format!("fast-continue continues as usual, because {reason}.")))
}

/// The step that moves each thread, which is given by its number, to an address, and then detaches.
pub fn leaving(moves: &[(u64, u64)], scripts: &mut GdbScripts) -> io::Result<String> {
    let mut commands = Vec::new();
    if !moves.is_empty() {
        let cases = moves.iter().map(|(thread, address)| {
            format!("if $_thread == {thread:#x}\n  select-frame 0\n  set var $pc = {address:#x}\nend\n")
        });
        // gdb then tries to unwind the thread, and can fail. With -s it goes on to the next.
        let script = scripts.source(&cases.collect::<String>())?;
        commands = scripts
            .in_c(vec![format!("thread apply all -q -s {script}")])
            .into_iter()
            .map(|command| scripts.hidden(command))
            .collect();
        // gdb aborts if it cannot find the selected frame again afterwards.
        commands.insert(0, "select-frame 0".into());
    }
    commands.extend([scripts.hidden("detach".into()), GO_ON.into()]);
    Ok(commands.join("\n"))
}

/// A breakpoint's commands can give `fast-continue`, which writes a new step while gdb has not yet seen the end of the old one.
/// So each step is one line of the same length.
pub fn step_line(commands: &str, scripts: &mut GdbScripts) -> io::Result<String> {
    Ok(format!("{:<80}\n", scripts.source(&format!("if 1\n{commands}\nend\n"))?))
}
