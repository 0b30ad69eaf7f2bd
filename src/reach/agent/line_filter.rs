//! Turns the pattern of `--after-output` into a table, with which the agent passes over the lines that cannot match. Asking
//! dbgprof about each line would take ten times as long as writing it.

use super::layout::FILTER_STATES;
use regex::bytes::Regex;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson;
use regex_automata::util::{start, syntax};
use rustc_hash::FxHashMap;

// `c/streams.c` has the same first states.
const NEVER_MATCHES: u16 = 0;
const MAY_MATCH: u16 = 1;
const LINE_START: u16 = 2;
const CACHE_BYTES: usize = 32 << 20;

/// An automaton that accepts every line which matches. It accepts others too if the pattern is too large for it.
pub struct LineFilter {
    /// For each state, whether a line that ends there may match.
    pub(super) accepts: Vec<u8>,
    pub(super) transitions: Vec<[u16; 256]>,
}

impl LineFilter {
    pub fn of(pattern: &Regex) -> Self {
        let accepting_all = || Self { accepts: vec![0, 1, 1], transitions: vec![[MAY_MATCH; 256]; 3] };
        Self::built_from(pattern.as_str()).unwrap_or_else(accepting_all)
    }

    fn built_from(pattern: &str) -> Option<Self> {
        // Clearing the cache would give the states other ids, so the automaton fails instead.
        let options =
            DFA::config().unicode_word_boundary(true).cache_capacity(CACHE_BYTES).minimum_cache_clear_count(Some(0));
        let mut builder = DFA::builder();
        builder.configure(options).syntax(syntax::Config::new().utf8(false));
        let automaton = builder.thompson(thompson::Config::new().utf8(false)).build(pattern).ok()?;
        let mut cache = automaton.create_cache();
        let first = automaton.start_state(&mut cache, &start::Config::new()).ok()?;

        let mut filter = Self { accepts: vec![0, 1], transitions: vec![[NEVER_MATCHES; 256], [MAY_MATCH; 256]] };
        let mut states = vec![first];
        let mut numbers = FxHashMap::from_iter([(first, LINE_START)]);
        while let Some(&state) = states.get(filter.accepts.len() - usize::from(LINE_START)) {
            let mut number_of = |next: LazyStateID| match () {
                () if next.is_dead() => NEVER_MATCHES,
                () if next.is_match() || next.is_quit() => MAY_MATCH,
                () if !numbers.contains_key(&next) && states.len() + usize::from(LINE_START) == FILTER_STATES => {
                    MAY_MATCH
                }
                () => *numbers.entry(next).or_insert_with(|| {
                    states.push(next);
                    LINE_START + states.len() as u16 - 1
                }),
            };
            let mut row = [NEVER_MATCHES; 256];
            for byte in 0..=u8::MAX {
                row[usize::from(byte)] = number_of(automaton.next_state(&mut cache, state, byte).ok()?);
            }
            filter.transitions.push(row);
            filter.accepts.push(automaton.next_eoi_state(&mut cache, state).ok()?.is_match().into());
        }
        Some(filter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn may_match(filter: &LineFilter, line: &[u8]) -> bool {
        let end =
            line.iter().fold(LINE_START, |state, &byte| filter.transitions[usize::from(state)][usize::from(byte)]);
        filter.accepts[usize::from(end)] != 0
    }

    const LINES: [&[u8]; 8] =
        [b"", b"step 5", b"step 50", b"a step 5", b"STEP 7 loss nan", "é step 5".as_bytes(), b"\xff step 5", b"loss"];

    #[test]
    fn an_ordinary_pattern_lets_exactly_its_lines_through() {
        for pattern in ["^step 5$", "step 5", r"(?i)^step \d+ loss (nan|inf)", "^$", "", "loss$|^é"] {
            let regex = Regex::new(pattern).unwrap();
            let filter = LineFilter::of(&regex);
            assert_eq!(LINES.map(|line| may_match(&filter, line)), LINES.map(|line| regex.is_match(line)), "{pattern}");
        }
    }

    #[test]
    fn a_pattern_that_is_too_much_for_the_table_loses_no_line() {
        for pattern in [r"\bstep\b", r"\w{4} \w{1,30}$", r"[st].{4}.{0,14}5"] {
            let regex = Regex::new(pattern).unwrap();
            let filter = LineFilter::of(&regex);
            assert!(filter.accepts.len() <= FILTER_STATES);
            assert!(LINES.iter().filter(|line| regex.is_match(line)).all(|line| may_match(&filter, line)), "{pattern}");
        }
    }
}
