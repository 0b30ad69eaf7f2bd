//! The command line and the command language that gdb and cuda-gdb share.

use super::interface::DebuggerQueryCommand;
use crate::recording::{AutomaticRemedy, DebuggerQuery};
use std::ffi::OsString;

/// dbgprof's commands make the debugger print these marks, each at the start of a line. `gdb_output` reads them.
pub(super) const EXIT_MARK: &str = "dbgprof-exit-code ";
pub(super) const SIGNAL_MARK: &str = "dbgprof-exit-signal ";
pub(super) const COMMAND_MARK: &str = "dbgprof-command ";
pub(super) const FRAMES_MARK: &str = "dbgprof-frames";
pub(super) const QUERY_MARK: &str = "dbgprof-topic ";

/// A regular expression for the arguments and commands that hold nothing of the user's.
pub const IMPERSONAL_PATTERN: &str = concat!(
    r"^(?:-ex|-iex|-x|--?batch(?:-silent)?|-q|-nx|--args|run|continue",
    r"|set cuda [a-z_]+ (?:on|off|none|all|application|system|hide|ignore|stop)",
    r"|set (?:detach-on-fork (?:on|off)|follow-fork-mode (?:parent|child))",
    r"|handle(?: SIG[A-Z0-9]+)+(?: (?:no)?(?:stop|print|pass))+|catch (?:syscall|throw))$"
);
/// A regular expression for the first word of a command whose arguments are the user's own names.
pub const VERB_PATTERN: &str = r"^(?:b|br|[th]?break|dprintf|[ar]?watch|catch|ignore|set) ";

/// These take gdb's output back from a log that has all of it. `with` starts that log anew, which makes the change take effect.
const STOP_REDIRECTING: [&str; 3] =
    ["set logging overwrite off", "set logging redirect off", "with logging enabled off -- echo"];

/// A batch session has these whatever its user sets. With other values, the end of a child would be taken for the end of the
/// program.
const FORCED_SETTINGS: [(&str, &str); 2] = [("follow-fork-mode", "parent"), ("detach-on-fork", "on")];

/// A session with nobody at the prompt.
pub struct GdbBatchScript<'a> {
    /// The values of `--ex`, each with the path of a file that holds it. gdb marks an error in a file as such,
    /// which is the only sign that it has refused a command. A command that a file would read differently, as
    /// one of several lines, has none.
    pub user_commands: &'a [(&'a str, Option<String>)],
    pub remedy: &'a AutomaticRemedy,
    pub questions: &'a [DebuggerQueryCommand],
    /// The command line that gdb is to put before the program's.
    pub exec_wrapper: &'a str,
    /// The path of a file that holds [`run_to_the_end`].
    pub script: &'a str,
}

impl GdbBatchScript<'_> {
    /// The debugger's arguments. The program's executable must follow them.
    pub fn arguments(&self) -> Vec<OsString> {
        // Without pending breakpoints, a batch run refuses one in a library that is not loaded yet.
        let mut early: Vec<OsString> = vec!["set breakpoint pending on".into()];
        early.extend(["SHELL", "LINES", "COLUMNS"].map(restore));
        // A remedy must hold while the symbols load, and again after the user's own commands.
        early.extend(self.remedy.commands.iter().map(Into::into));

        let wrapper = format!("set exec-wrapper {}", self.exec_wrapper);
        let start_up = STOP_REDIRECTING.into_iter().chain(["set args", "set startup-with-shell on", &wrapper]);
        let users = self.user_commands.iter().enumerate().flat_map(|(index, (command, file))| {
            let [option, value] = file.as_deref().map_or(["-ex", command], |file| ["-x", file]);
            let own = ["-ex".into(), format!(r"echo \n{COMMAND_MARK}{index}\n"), option.into(), value.into()];
            // Without the wrapper, the program would not get its arguments.
            let repairs = STOP_REDIRECTING.into_iter().filter(|_| command.contains("logging")).chain([&*wrapper]);
            own.map(OsString::from).into_iter().chain(each_after("-ex", repairs))
        });
        let mut before = self.remedy.commands.clone();
        before.extend(self.remedy.environment.iter().map(|(name, value)| set_environment(name, value)));
        before.extend(FORCED_SETTINGS.map(|(name, value)| format!("set {name} {value}")));
        before.extend(self.ask(DebuggerQuery::Settings));

        let after = [DebuggerQuery::Breakpoints, DebuggerQuery::Statistics].map(|query| self.ask(query)).concat();
        let mut arguments = vec!["-batch".into()];
        arguments.extend(each_after("-iex", early));
        arguments.extend(each_after("-ex", start_up));
        arguments.extend(users);
        arguments.extend(each_after("-ex", before));
        arguments.extend(each_after("-x", [self.script]));
        arguments.extend(each_after("-ex", after));
        arguments.push("--args".into());
        arguments
    }

    /// These go on the command line, since an error would end a script, and not every version has every command.
    fn ask(&self, query: DebuggerQuery) -> Vec<String> {
        let (start, end) = (format!(r"echo \n{QUERY_MARK}{query:?}\n"), format!(r"echo \n{QUERY_MARK}over\n"));
        [start].into_iter().chain(commands_for(self.questions, query).map(String::from)).chain([end]).collect()
    }
}

/// Whether a batch session undoes this `--ex`. gdb takes any unambiguous prefix of a setting's name and of its value.
pub fn is_overridden(command: &str) -> bool {
    const SHORTEST_PREFIX: usize = 3;
    let words: Vec<_> = command.split_whitespace().collect();
    let ["set", setting, value, ..] = words[..] else { return false };
    let is_named = |name: &str| setting.len() >= SHORTEST_PREFIX && name.starts_with(setting);
    let value = if ["1", "yes", "enable"].contains(&value) { "on" } else { value };
    let differs = |(name, forced): &(&str, &str)| is_named(name) && !forced.starts_with(value);
    FORCED_SETTINGS.iter().any(differs) || setting == "exec-wrapper"
}

/// The arguments that make the debugger print its settings without reading init files.
pub fn arguments_for_defaults(questions: &[DebuggerQueryCommand]) -> Vec<OsString> {
    let commands = commands_for(questions, DebuggerQuery::Settings);
    ["-nx".into(), "-batch".into()].into_iter().chain(each_after("-ex", commands)).collect()
}

/// The arguments that make a debugger run these commands before it reads the program's symbols.
pub fn early_commands(commands: &[String]) -> impl Iterator<Item = OsString> {
    each_after("-iex", commands)
}

pub fn set_environment(name: &str, value: &str) -> String {
    format!("set environment {name}={value}")
}

/// Whether a debugger with these arguments speaks its machine interface. gdb takes any prefix of `--interpreter`.
pub fn asks_for_mi(arguments: &[OsString]) -> bool {
    let own = arguments.iter().map(|argument| argument.to_string_lossy());
    let own: Vec<_> = own.take_while(|argument| argument.trim_start_matches('-') != "args").collect();
    let words: Vec<_> = own.iter().flat_map(|argument| argument.splitn(2, '=')).collect();
    words.windows(2).any(|pair| {
        let option = pair[0].trim_start_matches('-');
        pair[0].starts_with('-') && !option.is_empty() && "interpreter".starts_with(option) && pair[1].starts_with("mi")
    })
}

/// The program and its arguments, if a debugger's command line gives them with `--args`.
pub fn program_after_args(arguments: &[String]) -> Option<&[String]> {
    let option = arguments.iter().position(|argument| begins_program(argument))?;
    Some(&arguments[option + 1..]).filter(|program| !program.is_empty())
}

pub fn begins_program(option: &str) -> bool {
    ["--args", "-args"].contains(&option)
}

/// Whether the word after this option of gdb is a command.
pub fn takes_command(option: &str) -> bool {
    option.starts_with('-')
        && ["ex", "iex", "eval-command", "init-eval-command"].contains(&option.trim_start_matches('-'))
}

/// Whether a debugger with these arguments has no prompt.
pub fn is_batch(arguments: &[String]) -> bool {
    let options =
        arguments.iter().filter(|argument| argument.starts_with('-')).map(|option| option.trim_start_matches('-'));
    options.take_while(|option| *option != "args").any(|option| ["batch", "batch-silent"].contains(&option))
}

/// How the commands of dbgprof's scripts begin.
const OWN_STARTS: [&str; 6] =
    ["if $_", "while $_isvoid", r"echo \ndbgprof-", r#"printf "\ndbgprof-"#, "backtrace 8", "with logging "];

/// Whether this is a command with which dbgprof drives a batch session.
pub fn is_dbgprofs_own(command: &str, questions: &[DebuggerQueryCommand]) -> bool {
    OWN_STARTS.iter().chain(&["set "]).any(|start| command.starts_with(start))
        || questions.iter().any(|(_, question)| *question == command)
}

/// What a shared recording keeps of such a command, so that it is still known as dbgprof's. It has nothing of the user's.
pub fn recognizable_part_of_own(command: &str) -> Option<&'static str> {
    let mut questions = super::cuda_gdb::QUESTIONS.into_iter().map(|(_, question)| question);
    let start = OWN_STARTS.into_iter().find(|start| command.starts_with(start));
    start.or_else(|| questions.find(|question| *question == command))
}

pub(super) fn sets_breakpoint(command: &str) -> bool {
    ["b ", "br ", "break ", "tbreak ", "dprintf "].iter().any(|start| command.starts_with(start))
}

/// What a command may make the debugger stop the program for.
#[derive(Clone, Copy, Debug)]
pub(super) enum GdbCommandStopKind {
    /// The command neither sets an entry nor steps the program.
    Nothing,
    Breakpoint,
    Catchpoint,
    /// A watchpoint, or a command such as `next` or `source`, which can cause any kind of stop.
    Anything,
}

pub(super) fn effect_of(command: &str) -> GdbCommandStopKind {
    match command.split_whitespace().next().unwrap_or_default() {
        "set" | "unset" | "show" | "info" | "echo" | "handle" | "ignore" | "condition" | "r" | "run" | "c"
        | "continue" => GdbCommandStopKind::Nothing,
        "b" | "br" | "break" | "tbreak" | "dprintf" | "start" => GdbCommandStopKind::Breakpoint,
        "catch" | "tcatch" => GdbCommandStopKind::Catchpoint,
        _ => GdbCommandStopKind::Anything,
    }
}

fn commands_for(questions: &[DebuggerQueryCommand], wanted: DebuggerQuery) -> impl Iterator<Item = &'static str> {
    questions.iter().filter(move |(query, _)| *query == wanted).map(|&(_, command)| command)
}

fn each_after(option: &str, values: impl IntoIterator<Item = impl Into<OsString>>) -> impl Iterator<Item = OsString> {
    values.into_iter().flat_map(move |value| [option.into(), value.into()])
}

/// The command that gives the program dbgprof's value of a variable, where gdb would pass on a value of its own.
fn restore(variable: &str) -> OsString {
    match std::env::var_os(variable).filter(|value| !value.is_empty()) {
        Some(value) => [format!("set environment {variable}=").into(), value].into_iter().collect(),
        None => format!("unset environment {variable}").into(),
    }
}

/// A script that continues after every stop, and prints how the program ended.
///
/// It uses no Python, which some builds lack, and no operator, since those are the program's
/// language's. A `--ex` command may already have started the program, or run it to its end. The frames at the
/// first stop show the kernel of a failed `assert`, which the message of that stop does not.
pub fn run_to_the_end() -> String {
    format!(
        r#"if $_isvoid($_exitcode)
  if $_isvoid($_exitsignal)
    if $_thread
    else
      run
    end
  end
end
if $_isvoid($_exitcode)
  if $_isvoid($_exitsignal)
    echo \n{FRAMES_MARK}\n
    backtrace 8
    echo \n{QUERY_MARK}over\n
  end
end
while $_isvoid($_exitcode)
  if $_isvoid($_exitsignal)
    continue
  else
    printf "\n{SIGNAL_MARK}%d\n", $_exitsignal
    loop_break
  end
end
if $_isvoid($_exitsignal)
  printf "\n{EXIT_MARK}%d\n", $_exitcode
end
"#
    )
}
