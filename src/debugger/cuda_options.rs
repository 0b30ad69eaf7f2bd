//! The `set cuda` options that change a program's speed. Options come and go between versions, and so do their values.

use super::release::Release;
use std::collections::BTreeMap;

/// These two stop the program at each kernel launch.
pub const BREAK_ON_LAUNCH: &str = "break_on_launch";
pub const KERNEL_EVENTS: &str = "kernel_events";
/// This one takes the host's stack at each launch.
pub const LAUNCH_BACKTRACE: &str = "kernel_launch_backtrace";
/// This one makes each launch wait for its kernel.
pub const LAUNCH_BLOCKING: &str = "launch_blocking";

/// From this release on, `break_on_launch` is `on` or `off`.
const FIRST_RELEASE_WITH_SWITCHES: Release = Release(13, 4);

/// Each option has its values other than the default.
const SPEED_OPTIONS: [(&str, &[&str]); 5] = [
    (BREAK_ON_LAUNCH, &["application", "system", "all", "on"]),
    (KERNEL_EVENTS, &["application", "system", "all"]),
    (LAUNCH_BACKTRACE, &["on"]),
    ("api_failures", &["hide", "stop"]),
    ("driver_logs", &["off"]),
];

#[derive(Clone, Debug, Default)]
pub struct CudaOptions {
    /// The options that are known, each with its value unless that is the default.
    values: BTreeMap<&'static str, Option<&'static str>>,
    break_on_launch_is_switch: bool,
}

impl CudaOptions {
    /// `shown` is the session's answer to `show cuda`, which counts before the debugger's command line. An option that the answer
    /// lacks does not exist, and so is off.
    pub(super) fn of(command_line: &[String], shown: &str, version: Option<&str>) -> Self {
        let given = command_line.iter().filter_map(|argument| argument.strip_prefix("set cuda ")?.split_once(' '));
        let shown: BTreeMap<_, _> = options_in(shown).map(|(name, sentence)| (name, value_in(sentence))).collect();
        let known: BTreeMap<_, _> = match shown.contains_key("api_failures") || shown.contains_key(BREAK_ON_LAUNCH) {
            true => {
                SPEED_OPTIONS.iter().map(|&(name, _)| (name, shown.get(name).copied().unwrap_or_default())).collect()
            }
            false => given.map(|(name, value)| (name, value_in(value))).chain(shown).collect(),
        };
        let changed = |(name, values): (&'static str, &[&'static str])| {
            let value = known.get(name)?;
            Some((name, values.iter().copied().find(|other| other == value)))
        };
        let release = version.and_then(|version| Release::of("cuda-gdb", version));
        Self {
            values: SPEED_OPTIONS.into_iter().filter_map(changed).collect(),
            break_on_launch_is_switch: match known.get(BREAK_ON_LAUNCH) {
                Some(value) => ["on", "off"].contains(value),
                None => release >= Some(FIRST_RELEASE_WITH_SWITCHES),
            },
        }
    }

    /// Whether the option had another value than its default. `None` if that is not known.
    pub fn is_on(&self, name: &str) -> Option<bool> {
        self.values.get(name).map(Option::is_some)
    }

    /// The options that are known not to have their default, each with its value.
    pub fn changed(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        SPEED_OPTIONS.into_iter().filter_map(|(name, _)| Some((name, (*self.values.get(name)?)?)))
    }

    /// The value that turns off one of the options which act at each launch.
    pub fn off_value(&self, name: &str) -> &'static str {
        let is_switch = name == LAUNCH_BACKTRACE || (name == BREAK_ON_LAUNCH && self.break_on_launch_is_switch);
        if is_switch { "off" } else { "none" }
    }

    /// The command that turns such an option off.
    pub fn turn_off(&self, name: &str) -> String {
        set_option(name, self.off_value(name))
    }
}

/// The command that gives an option a value.
pub fn set_option(option: &str, value: &str) -> String {
    format!("set cuda {option} {value}")
}

/// Each option in the output of `show cuda`, with what that says about it.
pub(super) fn options_in(listing: &str) -> impl Iterator<Item = (&str, &str)> {
    listing.lines().filter_map(|line| line.strip_prefix("cuda ").unwrap_or(line).split_once(':'))
}

/// The value ends the sentence. Earlier words describe the option, and can be those of other values.
fn value_in(sentence: &str) -> &str {
    match sentence.split(|c: char| !c.is_alphanumeric()).rfind(|word| !word.is_empty()).unwrap_or_default() {
        "enabled" | "1" | "yes" => "on",
        "disabled" | "0" | "no" => "off",
        word => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(listing: &str) -> CudaOptions {
        CudaOptions::of(&[], listing, None)
    }

    #[test]
    fn only_the_last_word_is_the_value_and_a_missing_option_is_off() {
        let options = shown("cuda break_on_launch:  Break on every application kernel launch is off.");
        assert_eq!([BREAK_ON_LAUNCH, KERNEL_EVENTS].map(|name| options.is_on(name)), [Some(false); 2]);
        assert_eq!(options.turn_off(BREAK_ON_LAUNCH), "set cuda break_on_launch off");
    }

    #[test]
    fn reads_the_values_of_old_and_new_versions() {
        let old = shown("cuda break_on_launch:  Break on every kernel launch is set to 'all'.");
        assert_eq!(old.changed().collect::<Vec<_>>(), [(BREAK_ON_LAUNCH, "all")]);
        assert_eq!(old.off_value(BREAK_ON_LAUNCH), "none");
        let new = shown("cuda break_on_launch:  It is on.\ncuda kernel_launch_backtrace:  Collection is enabled.");
        assert_eq!(new.changed().collect::<Vec<_>>(), [(BREAK_ON_LAUNCH, "on"), (LAUNCH_BACKTRACE, "on")]);
    }

    #[test]
    fn without_an_answer_only_the_command_line_and_the_version_are_known() {
        let options = CudaOptions::of(&["set cuda driver_logs off".into()], "", Some("cuda-gdb 13.5"));
        assert_eq!(["driver_logs", BREAK_ON_LAUNCH].map(|name| options.is_on(name)), [Some(true), None]);
        assert_eq!(options.off_value(BREAK_ON_LAUNCH), "off");
    }
}
