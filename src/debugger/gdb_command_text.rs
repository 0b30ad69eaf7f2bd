//! Tells from the text of a gdb command what kind of command it is. The text may be a command of the machine interface.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandKind {
    /// It lets the program run until something stops it, as `continue` does.
    Resume,
    /// It runs the program by single steps, as `next` does.
    Step,
    /// It runs the program to a place, as `finish` does.
    RunToPlace,
    /// It runs other commands, as `source` does.
    Container,
    /// The debugger works, and the program stands.
    Other,
}

/// Each command's name, its kind, and its other spellings.
const EXECUTION_COMMANDS: [(&str, CommandKind, &[&str]); 14] = [
    ("run", CommandKind::Resume, &["r", "ru", "-exec-run"]),
    ("start", CommandKind::Resume, &["starti"]),
    ("continue", CommandKind::Resume, &["c", "cont", "conti", "fg", "-exec-continue"]),
    ("signal", CommandKind::Resume, &[]),
    ("jump", CommandKind::Resume, &["j", "-exec-jump"]),
    ("next", CommandKind::Step, &["n", "-exec-next"]),
    ("step", CommandKind::Step, &["s", "-exec-step"]),
    ("nexti", CommandKind::Step, &["ni", "-exec-next-instruction"]),
    ("stepi", CommandKind::Step, &["si", "-exec-step-instruction"]),
    ("reverse-next", CommandKind::Step, &["rn"]),
    ("reverse-step", CommandKind::Step, &["rs"]),
    ("until", CommandKind::RunToPlace, &["u", "-exec-until"]),
    ("advance", CommandKind::RunToPlace, &["adv"]),
    ("finish", CommandKind::RunToPlace, &["fin", "-exec-finish"]),
];
/// Up to version 12, gdb's buffer for an `if` holds its `end` while the body runs.
const CONTAINERS: [&str; 11] =
    ["source", "while", "if", "end", "python", "py", "with", "pipe", "eval", "interpreter-exec", "-interpreter-exec"];

/// The words of gdb's own commands that are commonly slow. None of them is a name of the user's.
const GDB_WORDS: &str = "all all-registers apply args attach autostep awatch b backtrace blocks br break breakpoints bt call \
    catch commands condition contexts cuda d define delete detach devices disable disassemble display down dprintf dump enable \
    extended-remote f file find frame full functions gcore i ignore info kernel kernels kill l lanes line list locals output p \
    print printf ptype q quit rbreak record registers remote rwatch set sharedlibrary shell show sms source sources stop symbol \
    target tbreak thread threads types up variables warps watch whatis where x";

fn first_word(text: &str) -> &str {
    text.split([' ', '/']).next().unwrap_or_default()
}

fn execution_command(text: &str) -> Option<(&'static str, CommandKind)> {
    let word = first_word(text);
    let found = EXECUTION_COMMANDS.iter().find(|(name, _, others)| *name == word || others.contains(&word));
    found.map(|&(name, kind, _)| (name, kind))
}

pub fn kind_of(text: &str) -> CommandKind {
    match execution_command(text) {
        // Without a place to run to, `until` steps like `next`.
        Some(_) if text == "until" => CommandKind::Step,
        Some((_, kind)) => kind,
        None if CONTAINERS.contains(&first_word(text)) => CommandKind::Container,
        None => CommandKind::Other,
    }
}

/// The part of a command that may be shared. That is all of a command which only names places and variables of the program, or
/// which gives a setting a plain value. Of any other command it is the name.
pub fn shareable_part(text: &str) -> &str {
    const NAMING_COMMANDS: &str = "advance autostep awatch b backtrace br break bt call catch condition cuda d delete disable \
        disassemble display down dprintf enable f find frame handle hbreak i ignore info l list n next nexti output p print ptype \
        rbreak record rwatch s source step stepi tbreak thread u until up watch whatis x";
    const PLAIN_VALUES: [&str; 9] = ["on", "off", "auto", "unlimited", "none", "all", "application", "hide", "ignore"];
    let words: Vec<_> = text.split_whitespace().collect();
    match words[..] {
        ["set", setting, ref rest @ ..] => {
            let is_for_program = ["args", "environment"].iter().any(|name| name.starts_with(setting));
            let is_plain = |word: &&str| PLAIN_VALUES.contains(word) || word.parse::<u32>().is_ok();
            let name = setting.split('=').next().unwrap_or_default();
            match !is_for_program && rest.len() <= 3 && rest.last().is_some_and(is_plain) {
                true => text,
                false => &text[..text["set".len()..].find(name).unwrap_or(0) + "set".len() + name.len()],
            }
        }
        _ if text.starts_with(['!', '|']) => &text[..1],
        _ if NAMING_COMMANDS.split(' ').any(|name| name == first_word(text)) && !words.contains(&"apply") => text,
        // What `thread apply` runs is a command of its own.
        _ if words.contains(&"apply") => impersonal_start(text),
        _ => words.first().and_then(|word| word.split(['=', '(']).next()).unwrap_or_default(),
    }
}

/// Whether the command gives the terminal to another program that its user works in.
pub fn is_interactive(text: &str) -> bool {
    ["shell", "!"].contains(&text) || first_word(text) == "edit"
}

/// Whether the command's work is to show values, which is what pretty-printers do.
pub fn shows_values(text: &str) -> bool {
    let starts =
        ["-var-", "-data-evaluate-", "-stack-list-locals", "-stack-list-variables", "info locals", "info args"];
    ["p", "print", "output", "display"].contains(&first_word(text))
        || starts.iter().any(|start| text.starts_with(start))
}

impl CommandKind {
    pub fn runs_program(self) -> bool {
        matches!(self, Self::Resume | Self::Step | Self::RunToPlace)
    }
}

/// The name of a command of the machine interface, without its token and its arguments.
pub fn machine_command_in(line: &str) -> Option<&str> {
    let name = line.trim_start_matches(|c: char| c.is_ascii_digit()).split(' ').next()?;
    let words = name.strip_prefix('-')?;
    let is_name = words.contains('-')
        && words.split('-').all(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase()));
    is_name.then_some(name)
}

/// The text under which a command is listed. Spellings of one command get the same, and the program's arguments are dropped.
pub fn listed_text(typed: &str) -> String {
    const LENGTH_LIMIT: usize = 200;
    let words: Vec<_> = typed.lines().next().unwrap_or_default().split_whitespace().collect();
    let text = match (words.first().and_then(|word| execution_command(word)), &words[..]) {
        (Some((name, CommandKind::Resume)), _) => name.into(),
        (Some((name, _)), [_, arguments @ ..]) => [&[name], arguments].concat().join(" "),
        (_, ["set", what @ ("args" | "env" | "environment"), ..]) => format!("set {what}"),
        _ => words.join(" "),
    };
    if text.len() > LENGTH_LIMIT { format!("{}…", &text[..text.floor_char_boundary(LENGTH_LIMIT)]) } else { text }
}

/// The first words of a command, as far as they are gdb's own.
pub fn impersonal_start(text: &str) -> &str {
    if let Some(name) = machine_command_in(text) {
        return name;
    }
    let is_gdbs = |word: &str| GDB_WORDS.split(' ').any(|known| known == word);
    let (first, rest) = text.split_at(first_word(text).len());
    // After any other command, a word such as `frame` or `x` may be a variable's name.
    let has_subcommands = ["info", "i", "thread", "record", "target", "cuda"].contains(&first);
    let more = rest.split(' ').skip(1).take_while(|word| has_subcommands && rest.starts_with(' ') && is_gdbs(word));
    match is_gdbs(first) || kind_of(text) != CommandKind::Other {
        true => &text[..first.len() + more.map(|word| word.len() + 1).sum::<usize>()],
        false => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_command_are_listed_alike() {
        let listed =
            ["n", "-exec-next", " next  3 ", "r --password x", "set env KEY=x", "python\nimport os"].map(listed_text);
        assert_eq!(listed, ["next", "next", "next 3", "run", "set env", "python"]);
        assert_eq!(
            ["until", "until 7", "nextfoo"].map(kind_of),
            [CommandKind::Step, CommandKind::RunToPlace, CommandKind::Other]
        );
    }

    #[test]
    fn a_machine_command_loses_its_token_and_its_arguments() {
        let names =
            ["12-stack-list-frames --thread 2", "-O2 x", "--args", "-batch", "print -x-y"].map(machine_command_in);
        assert_eq!(names, [Some("-stack-list-frames"), None, None, None, None]);
    }

    #[test]
    fn only_gdbs_own_words_are_impersonal() {
        let starts =
            ["info cuda threads", "print frame", "x/9wx secret", "my_macro 1", "until a.c:7", "info line secret"];
        assert_eq!(starts.map(impersonal_start), ["info cuda threads", "print", "x", "", "until", "info line"]);
    }
}
