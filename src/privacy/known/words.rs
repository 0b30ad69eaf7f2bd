//! Keeps of a tool's output only the words that the tool is known to print, and numbers.

use super::listed;
use crate::privacy::text::{LEFT_OUT, pattern};
use regex::{Captures, Regex};
use rustc_hash::FxHashSet;
use std::sync::LazyLock;

static WORDS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| listed(include_str!("words.txt")));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{Alphabetic}\d]+"));

/// The runs of letters in a text: `H`, `GB` and `HBM` in `H100 80GB HBM3`.
pub fn runs_of_letters(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|letters| !letters.is_empty())
}

pub fn are_all_known(text: &str) -> bool {
    runs_of_letters(text).all(is_known)
}

/// A single letter is a unit or a part of a model's name, and two can be a byte of a bus id.
fn is_known(letters: &str) -> bool {
    match letters.as_bytes() {
        [_] => true,
        [first, second] if first.is_ascii_hexdigit() && second.is_ascii_hexdigit() => true,
        _ => WORDS.contains(letters.to_ascii_lowercase().as_str()),
    }
}

pub fn only_known(text: &str) -> String {
    let replace = |word: &Captures| if are_all_known(&word[0]) { word[0].to_owned() } else { LEFT_OUT.to_owned() };
    WORD.replace_all(text, replace).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::device_attributes::PROPERTIES;
    use crate::cuda::variables;
    use crate::recording::SignalNumber;

    #[test]
    fn a_word_that_no_tool_prints_is_left_out() {
        assert_eq!(only_known("kernel: 6.1.0-kestrel7-amd64"), "kernel: 6.1.0-…-amd64");
        assert_eq!(only_known("NVIDIA A100-SXM4-80GB 00000000:AF:00.0"), "NVIDIA A100-SXM4-80GB 00000000:AF:00.0");
    }

    #[test]
    fn the_words_that_dbgprof_itself_records_are_known() {
        let signals = (1..=31).map(|number| SignalNumber(number).to_string());
        let names = PROPERTIES.iter().map(|(name, ..)| *name).chain(variables::ALL).map(String::from);
        for text in signals.chain(names) {
            assert_eq!(only_known(&text), text);
        }
    }
}
