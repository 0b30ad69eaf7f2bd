//! NVIDIA's compute-sanitizer. It does not trace the program, but loads its own libraries into it.

use super::interface::{Debugger, DebuggerStartMethod};
use super::release::Release;
use crate::recording::{DebuggerKind, ProcessRole, Run};

pub const NAME: &str = "compute-sanitizer";

/// The version in CUDA 12.2. Later ones have new names for the kernel filters, and check child processes too.
const LAST_OLD_VERSION: Release = Release(2023, 2);
/// The version in CUDA 13.1, whose nvcc can put memcheck's tests into the code.
const FIRST_WITH_COMPILED_CHECKS: Release = Release(2025, 4);
pub const COMPILED_CHECKS: &str = "-fdevice-sanitize=memcheck";

/// The options that limit the check to a range of launches.
pub const SOME_LAUNCHES: &str = "--launch-skip N --launch-count M";

/// A regular expression for the options and values that hold nothing of the user's.
pub const IMPERSONAL_PATTERN: &str = r"^(?:--(?:tool|target-processes|kernel-(?:name|regex)(?:-exclude)?|launch-(?:count|skip))|-[cs](?:[ =]\d+)?|(?:--tool[ =])?(?:mem|race|init|sync)check|(?:--target-processes[ =])?all|--launch-(?:count|skip)[ =]\d+)$";
/// A regular expression for the start of an option whose value names the user's kernels.
pub const FILTER_PATTERN: &str = r"^--kernel-[a-z-]+[ =]";

#[derive(Debug)]
pub struct ComputeSanitizer;

impl Debugger for ComputeSanitizer {
    fn kind(&self) -> DebuggerKind {
        DebuggerKind::Sanitizer
    }

    fn name(&self) -> &'static str {
        NAME
    }

    fn is_executable(&self, file_name: &str) -> bool {
        file_name == NAME
    }

    fn version_in(&self, banner: &str) -> Option<String> {
        banner.lines().find(|line| line.starts_with("NVIDIA (R) Compute Sanitizer"))?;
        let number = banner.lines().find_map(|line| line.strip_prefix("Version ")?.split(' ').next());
        let release = number.map(|number| number.split('.').take(2).collect::<Vec<_>>().join("."));
        Some(release.map_or(NAME.into(), |release| format!("{NAME} {release}")))
    }

    fn start_method(&self) -> DebuggerStartMethod {
        DebuggerStartMethod::CommandPrefix(split_options)
    }

    fn conda_package(&self) -> Option<&'static str> {
        Some("cuda-sanitizer-api")
    }

    /// The launcher stands between the sanitizer and the program.
    fn helper_role(&self, name: &str, is_injected: bool) -> Option<ProcessRole> {
        (is_injected && name.starts_with("TreeLauncher")).then_some(ProcessRole::Debugger(self.kind()))
    }

    fn is_injection_variable(&self, name: &str) -> bool {
        name.starts_with("NV_SANITIZER_INJECTION_")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SanitizerTool {
    Memcheck,
    Racecheck,
    Initcheck,
    Synccheck,
}

/// How the sanitizer was started in one run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SanitizerSetup {
    /// `None` if dbgprof did not see the sanitizer's command line.
    pub tool: Option<SanitizerTool>,
    pub skips_children: bool,
    /// An option limits the check to some kernels or launches.
    pub has_filter: bool,
    /// Its toolkit has [`COMPILED_CHECKS`].
    pub has_compiled_checks: bool,
    is_old: bool,
}

impl SanitizerSetup {
    /// For a sanitizer that has not been run.
    pub const CURRENT: Self =
        Self { tool: None, skips_children: false, has_filter: false, has_compiled_checks: false, is_old: false };

    /// `None` for a run without the sanitizer.
    pub fn of(run: &Run) -> Option<Self> {
        run.processes.iter().find(|process| process.is_sanitized)?;
        let as_program = || {
            let (_, words) = run.start.command.split_first().filter(|(program, _)| program.ends_with(NAME))?;
            Some(own_options(words))
        };
        let options = run.start.under.as_ref().map(|under| &under.commands[..]).or_else(as_program);
        Some(Self::from_options(options.map(|options| options.join(" ")).as_deref(), run.debugger_version.as_deref()))
    }

    fn from_options(options: Option<&str>, version: Option<&str>) -> Self {
        let value =
            |name| options?.split([' ', '=']).filter(|word| !word.is_empty()).skip_while(|word| *word != name).nth(1);
        let release = version.and_then(|version| Release::of(NAME, version));
        let is_old = release.is_some_and(|release| release <= LAST_OLD_VERSION);
        let tool = options.map(|_| match value("--tool") {
            Some("racecheck") => SanitizerTool::Racecheck,
            Some("initcheck") => SanitizerTool::Initcheck,
            Some("synccheck") => SanitizerTool::Synccheck,
            _ => SanitizerTool::Memcheck,
        });
        let is_filter = |word: &str| {
            let is_short = word.strip_prefix("-c").or(word.strip_prefix("-s"));
            is_short.is_some_and(|value| value.trim_start_matches('=').bytes().all(|byte| byte.is_ascii_digit()))
                || ["--kernel-", "--launch-count", "--launch-skip"].iter().any(|start| word.starts_with(start))
        };
        Self {
            tool,
            has_filter: options.is_some_and(|options| options.split(' ').any(is_filter)),
            skips_children: is_old && value("--target-processes").is_none(),
            has_compiled_checks: release >= Some(FIRST_WITH_COMPILED_CHECKS),
            is_old,
        }
    }

    /// The option that checks only the kernels whose mangled names contain `part`.
    pub fn only_kernel(self, part: &str) -> String {
        format!("{} kns={part}", self.kernel_option())
    }

    /// The option that checks all kernels but those whose mangled names contain `part`.
    pub fn without_kernel(self, part: &str) -> String {
        format!("{}-exclude kns={part}", self.kernel_option())
    }

    fn kernel_option(self) -> &'static str {
        if self.is_old { "--kernel-regex" } else { "--kernel-name" }
    }
}

/// The words before the program. A word is an option's value if it follows one that has no equals sign.
fn own_options(words: &[String]) -> &[String] {
    let takes_value =
        |word: &String| word.starts_with('-') && !word.contains('=') && !["-q", "--quiet"].contains(&&**word);
    let is_program = |&index: &usize| !words[index].starts_with('-') && (index == 0 || !takes_value(&words[index - 1]));
    &words[..(0..words.len()).find(is_program).unwrap_or(words.len())]
}

/// The options that check only the launch with this number among all launches, counted from 1.
pub fn one_launch(number: u64) -> String {
    format!("--launch-skip {} {}", number.saturating_sub(1), first_launches(1))
}

/// The option that checks only so many launches. Against its own help, the sanitizer counts the launches of all kernels for
/// this, also those that a filter on names leaves out.
pub fn first_launches(count: u64) -> String {
    format!("--launch-count {count}")
}

/// Each value of `--ex` is one option, with its own value after a space or an equals sign.
fn split_options(options: &[String]) -> Vec<String> {
    options.iter().flat_map(|option| option.trim().splitn(2, ' ')).map(|word| word.trim_start().into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_options_are_filters_unless_they_are_the_programs() {
        let has_filter = |line: &str| {
            let words: Vec<_> = line.split(' ').map(String::from).collect();
            SanitizerSetup::from_options(Some(&own_options(&words).join(" ")), None).has_filter
        };
        assert!(["-c 5 ./app", "--tool racecheck -s=10 ./app", "-s10 ./app"].into_iter().all(has_filter));
        assert!(!["python3 -c pass", "--tool=memcheck ./app -s 4", "--save log ./app"].into_iter().any(has_filter));
    }

    #[test]
    fn the_tool_and_the_version_decide_the_advice() {
        let setup = |options, version: &str| SanitizerSetup::from_options(options, Some(&format!("{NAME} {version}")));
        let (old, new) = (setup(Some("--tool=racecheck"), "2023.2"), setup(Some("--leak-check full"), "2023.3"));
        assert_eq!([old.tool, new.tool], [Some(SanitizerTool::Racecheck), Some(SanitizerTool::Memcheck)]);
        assert_eq!(
            [old.only_kernel("k"), old.without_kernel("k")],
            ["--kernel-regex kns=k", "--kernel-regex-exclude kns=k"]
        );
        assert_eq!(
            [new.only_kernel("k"), new.without_kernel("k")],
            ["--kernel-name kns=k", "--kernel-name-exclude kns=k"]
        );
        assert!(
            old.skips_children
                && !new.skips_children
                && !setup(Some("--target-processes all"), "2022.4").skips_children
        );
        assert_eq!(setup(None, "2025.3").tool, None);
        assert!(!new.has_filter && setup(Some("--tool racecheck --kernel-name=kns=a"), "2025.3").has_filter);
    }
}
