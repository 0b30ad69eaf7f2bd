//! Tells the numbers that are sizes or counts from those that may be a PIN, an account or a key.

use super::text::{LEFT_OUT, pattern};
use regex::Regex;
use std::sync::LazyLock;

/// The last words of the options whose numbers say how much work a program does.
const SIZE_WORDS: &str = "batch blocks bs count depth dim epochs frames gpus height interval iter iterations iters j jobs \
    layers len length level n node nodes np nproc ntasks nx ny nz o procs ranks rate repeat repeats rounds samples size \
    steps streams threads timeout tokens warmup width workers";

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[+-]?([0-9]{1,12}\.?[0-9]{0,12}|\.[0-9]{1,12})(?:[eE][+-]?[0-9]{1,2})?$"));
static LONG_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d(?:[._-]?\d){2,}"));

/// Whether the text is a number with at most two digits besides the zeros at its ends, or a power of two. People choose
/// such numbers for sizes, and there are too few of them to identify anything.
pub fn is_round(text: &str) -> bool {
    const MOST_DIGITS: usize = 2;
    let Some(number) = NUMBER.captures(text) else { return false };
    let digits = number[1].replace('.', "");
    digits.trim_matches('0').len() <= MOST_DIGITS || text.parse().is_ok_and(u64::is_power_of_two)
}

/// Whether an option or a variable is named for a size, as `--batch-size=` and `OMP_NUM_THREADS=` are.
pub fn names_size(option: &str) -> bool {
    let last_word = option.trim_end_matches('=').rsplit(['-', '_', '.']).next().unwrap_or_default();
    SIZE_WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(last_word))
}

/// Leaves out a value that was written onto a name, as in `--pin1234`. The digits of `--fp16` stay.
pub fn without_long_numbers(name: &str) -> String {
    LONG_NUMBER.replace_all(name, LEFT_OUT).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_number_has_two_telling_digits_or_is_a_power_of_two() {
        let round = ["0", "42", "1500", "-0.5", "0.0025", "1e-3", "65536", "4194304"];
        assert_eq!(round.iter().find(|number| !is_round(number)), None);
        let others = ["123", "1001", "4711", "3.14", "0x10", "12a", "", "1e123"];
        assert_eq!(others.iter().find(|number| is_round(number)), None);
    }
}
