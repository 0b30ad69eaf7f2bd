//! Hides text that looks like a secret: by the name that it is given to, by its place in a URL, or by its own shape.

use super::text::{HIDDEN, pattern};
use regex::Regex;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

/// A shorter secret is hidden only where it was given. Elsewhere it could be an ordinary word.
const SHORTEST_SOUGHT: usize = 6;
const MOST_SOUGHT: usize = 256;

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w.-]+"));
const VALUE: &str = r#"(?:(?i:bearer|basic|token) +)?("[^"]*"|'[^']*'|[^\s"':=]\S*)"#;
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"^["']? *[=:] *{VALUE}"#)));
static FOLLOWING: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^[ \t]+{VALUE}")));
static SHAPES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"://([^\s/@]*:\S*|[^\s/]+)@",
        r"(?:^|[\s=])[\w.-]+:([^\s/:@]+)@[\w(\[]",
        r"\b(?i:bearer) +([\w.~+/=-]{8,})",
        r"(?:^|\s)(?:-u|--user)[ =]([^\s:]+:\S+)",
        r"\b((?:gh[opsur]_|github_pat_|glpat-|hf_|sk-|xox[a-z]-|nvapi-|AKIA|ASIA|AIza)[\w-]{16,}|eyJ[\w-]{8,}\.[\w.-]+)",
    ]
    .map(pattern)
});

/// `--api-key`, `PGPASSWORD` and `authToken` name secrets. `--max-tokens`, `--keyframes` and `--password-file` do not.
fn is_secret_name(name: &str) -> bool {
    const LAST_WORDS: [&str; 10] = ["key", "pass", "pw", "pwd", "auth", "sig", "signature", "cookie", "creds", "pat"];
    const ENDINGS: [&str; 7] =
        ["token", "apikey", "accesskey", "privatekey", "authorization", "credential", "credentials"];
    const NOT_THE_SECRET: [&str; 12] =
        ["count", "limit", "size", "file", "path", "dir", "stdin", "c", "cc", "cpp", "cu", "h"];
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let last = name.rsplit(['-', '_', '.']).next().unwrap_or(name);
    let hump = last.rfind(char::is_uppercase).filter(|_| last.contains(char::is_lowercase)).unwrap_or(0);
    let (name, last) = (name.to_lowercase(), last[hump..].to_lowercase());
    LAST_WORDS.contains(&&*last)
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || ((["secret", "passw", "passphrase", "passcode"].iter().any(|part| name.contains(part))
            || name.contains("token-")
            || name.contains("token_"))
            && !NOT_THE_SECRET.contains(&&*last))
}

/// Whether the word after this one is a secret. `--no-auth` is a switch, and a bare `key` or `token` is an ordinary word.
fn takes_secret(word: &str) -> bool {
    let is_switch = ["--no-", "--skip-", "--use-", "--ask-"].iter().any(|start| word.starts_with(start));
    let is_telling =
        word.starts_with('-') || ["password", "_secret", "_token", "_key"].iter().any(|part| word.ends_with(part));
    is_secret_name(word) && is_telling && !is_switch
}

fn spans(text: &str) -> Vec<Range<usize>> {
    let named = NAME.find_iter(text).filter(|name| is_secret_name(name.as_str())).filter_map(|name| {
        let (before, after) = (text[..name.start()].trim_end(), &text[name.end()..]);
        // gdb takes the rest of the line for the value.
        if before.ends_with(" env") || before.ends_with(" environment") {
            let start = text.len() - after.trim_start_matches([' ', '=']).len();
            return Some(start..text[start..].find('\n').map_or(text.len(), |length| start + length));
        }
        let takes_next = takes_secret(name.as_str()) && !after.trim_start().starts_with("--");
        let value = ASSIGNED.captures(after).or_else(|| FOLLOWING.captures(after).filter(|_| takes_next))?.get(1)?;
        Some(name.end() + value.start()..name.end() + value.end())
    });
    let shaped =
        SHAPES.iter().flat_map(|shape| shape.captures_iter(text)).filter_map(|found| Some(found.get(1)?.range()));
    let mut spans: Vec<_> = named.chain(shaped).collect();
    spans.sort_by_key(|span| span.start);
    spans
}

/// The secrets that were found so far. They are also hidden in places where nothing marks them as secrets.
#[derive(Default)]
pub struct KnownSecrets(BTreeSet<String>);

impl KnownSecrets {
    fn learn(&mut self, secret: &str) {
        let secret = secret.trim_matches(['"', '\'']);
        for secret in [secret, secret.split_once(':').map_or(secret, |(_user, password)| password)] {
            if secret.len() >= SHORTEST_SOUGHT && secret != HIDDEN && self.0.len() < MOST_SOUGHT {
                self.0.insert(secret.into());
            }
        }
    }

    pub fn learn_from(&mut self, text: &str) {
        spans(text).into_iter().for_each(|span| self.learn(&text[span]));
    }

    /// In a command line a value reaches to the end of its argument, whatever it holds.
    pub fn take_from_arguments(&mut self, arguments: &mut [String]) {
        let is_name = |text: &str| NAME.find(text).is_some_and(|name| name.len() == text.len()) && is_secret_name(text);
        let mut option = String::new();
        for argument in arguments {
            let option = std::mem::replace(&mut option, argument.clone());
            let is_value = (is_name(&option) && takes_secret(&option) && !argument.starts_with("--"))
                || (["-u", "--user"].contains(&&*option) && argument.contains(':'));
            let assigned = argument.split_once('=').filter(|(name, _)| is_name(name)).map(|(name, _)| name.len() + 1);
            if let Some(start) = is_value.then_some(0).or(assigned) {
                self.learn(&argument[start..]);
                argument.replace_range(start.., HIDDEN);
            }
        }
    }

    pub fn hide(&self, text: &str) -> String {
        let mut spans = spans(text);
        let found = self.0.iter().flat_map(|secret| text.match_indices(secret)).map(|(at, found)| at..at + found.len());
        spans.extend(found.filter(|span| {
            !text[..span.start].ends_with(char::is_alphabetic) && !text[span.end..].starts_with(char::is_alphabetic)
        }));
        spans.sort_by_key(|span| span.start);
        let (mut shown, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                shown.extend([&text[done..span.start], HIDDEN]);
            }
            done = done.max(span.end);
        }
        shown + &text[done..]
    }
}
