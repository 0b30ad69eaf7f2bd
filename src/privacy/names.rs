//! Hides the user's home directory, user name and host name.

use super::text::pattern;
use crate::recording::PrivateUserAndHostNames;
use regex::{Captures, Regex, RegexBuilder};
use std::sync::LazyLock;

/// Names that identify nobody, and that a report needs as ordinary words.
const ORDINARY: &str = "root localhost nobody user admin ubuntu debian linux test guest app dev usr lib bin tmp opt \
                        local home main none free exit set run cuda nvidia gpu gdb debug debugger driver dbgprof";

static ANY_HOME: LazyLock<Regex> = LazyLock::new(|| pattern(r"/(?:home|Users)/([\w.@-]+)"));

pub fn owners_of_homes(text: &str) -> impl Iterator<Item = String> {
    ANY_HOME.captures_iter(text).map(|found| found[1].into())
}

pub struct PrivateNamePatterns {
    homes: Option<Regex>,
    hosts: Option<Regex>,
    users: Option<Regex>,
}

impl PrivateNamePatterns {
    pub fn of(PrivateUserAndHostNames { homes, users, hosts }: &PrivateUserAndHostNames) -> Self {
        let is_telling =
            |name: &&str| name.len() > 1 && !ORDINARY.split(' ').any(|word| word.eq_ignore_ascii_case(name));
        let hosts = hosts.iter().flat_map(|host| [host, host.split('.').next().unwrap_or(host)]);
        Self {
            homes: any_of(homes.iter().map(|home| home.trim_end_matches('/')).filter(|home| home.len() > 1)),
            hosts: any_of(hosts.filter(is_telling)),
            users: any_of(users.iter().map(String::as_str).filter(is_telling)),
        }
    }

    pub fn hide(&self, text: &str) -> String {
        let text = replace_words(self.homes.as_ref(), text, "~");
        let text = ANY_HOME.replace_all(&text, "/home/[user]");
        replace_words(self.users.as_ref(), &replace_words(self.hosts.as_ref(), &text, "[host]"), "[user]")
    }
}

/// A pattern for any of the words. Where several match, it takes the longest.
fn any_of<'a>(words: impl Iterator<Item = &'a str>) -> Option<Regex> {
    const LONGEST: usize = 1024;
    const MOST: usize = 64;
    let mut words: Vec<_> = words.filter(|word| word.len() <= LONGEST).collect();
    words.sort_by_key(|word| (std::cmp::Reverse(word.len()), *word));
    words.dedup();
    let choices: Vec<_> = words.into_iter().take(MOST).map(regex::escape).collect();
    choices.first()?;
    RegexBuilder::new(&choices.join("|")).case_insensitive(true).size_limit(usize::MAX).build().ok()
}

/// Replaces only whole words: `al` is replaced in `al_run`, but not in `malloc`.
fn replace_words(words: Option<&Regex>, text: &str, with: &str) -> String {
    let replace = |found: &Captures| {
        let found = found.get_match();
        let goes_on = text[found.end()..].starts_with(char::is_alphabetic);
        let began_before = !found.as_str().starts_with('/') && text[..found.start()].ends_with(char::is_alphabetic);
        if goes_on || began_before { found.as_str() } else { with }.to_owned()
    };
    words.map_or(text.into(), |words| words.replace_all(text, replace).into())
}
