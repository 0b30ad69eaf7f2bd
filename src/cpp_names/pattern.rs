//! Compares a function's name, as a user gives it to gdb, with the names that a program has.

use super::syntax::{bare, scopes, without_parameters};
use regex::Regex;
use std::sync::LazyLock;

/// What gdb and the demangler write differently, or a user may leave out.
static IGNORED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[abi:\w+\]|\bconst\b|\b(\d+)[uUlL]+\b|\s").expect("a fixed pattern"));

#[derive(Clone, Debug)]
pub struct FunctionPattern {
    pub text: String,
    scopes: Vec<String>,
    parameters: Option<String>,
    is_const: bool,
    /// The name starts with `::`.
    is_global: bool,
}

/// The better fit is the greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameFit {
    InnerScopesButConst,
    /// The function is in a namespace or a class that the pattern leaves out.
    InnerScopes,
    /// The method is `const`, and the pattern has its parameters without that word.
    WholeButConst,
    Whole,
}

impl FunctionPattern {
    pub fn new(text: &str) -> Self {
        let text = text.trim().trim_matches('\'');
        let name = without_parameters(text);
        let parameters = (name.len() < text.len()).then(|| comparable(&text[name.len()..]).replace("(void)", "()"));
        let relative = name.trim_start_matches("::");
        let scopes = scopes(relative).into_iter().map(comparable).collect();
        Self {
            text: text.into(),
            scopes,
            parameters,
            is_const: text.ends_with(" const"),
            is_global: relative.len() < name.len(),
        }
    }

    /// A word that the symbol of every function which fits contains. It is empty for an operator outside any class.
    pub fn word(&self) -> &str {
        let mut words = self.scopes.iter().rev().map(|scope| bare(scope).trim_start_matches('~'));
        let is_operator = |word: &str| word.strip_prefix("operator").is_some_and(|rest| !rest.starts_with('_'));
        words.find(|word| !is_operator(word)).unwrap_or_default()
    }

    /// `name` is the demangled symbol, and `parameters` its list of parameters if it has one.
    pub fn fit(&self, symbol: &str, name: &str, parameters: Option<&str>) -> Option<NameFit> {
        if symbol == self.text {
            return Some(NameFit::Whole);
        }
        let actual: Vec<_> = scopes(name).into_iter().map(comparable).collect();
        let left_out = actual.len().checked_sub(self.scopes.len()).filter(|&count| count == 0 || !self.is_global)?;
        let scope_fits = |(wanted, actual): (&String, &String)| wanted == actual || wanted == bare(actual);
        let parameters_fit = self.parameters.as_ref().zip(parameters).is_none_or(|(a, b)| *a == comparable(b));
        let is_const = parameters.is_some_and(|parameters| parameters.ends_with(" const"));
        if parameters_fit && (is_const || !self.is_const) && self.scopes.iter().zip(&actual[left_out..]).all(scope_fits)
        {
            return Some(match (left_out, self.parameters.is_some() && is_const != self.is_const) {
                (0, false) => NameFit::Whole,
                (0, true) => NameFit::WholeButConst,
                (_, false) => NameFit::InnerScopes,
                (_, true) => NameFit::InnerScopesButConst,
            });
        }
        // Fortran compilers add an underscore to a procedure that is in no module.
        (symbol.strip_suffix('_') == Some(&self.text)).then_some(NameFit::InnerScopes)
    }
}

/// The name without the arguments of its templates. It is the same for all instances of a template.
pub fn without_template_arguments(name: &str) -> String {
    scopes(name).into_iter().map(bare).collect::<Vec<_>>().join("::")
}

fn comparable(text: &str) -> String {
    IGNORED.replace_all(text, "$1").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(pattern: &str, name: &str) -> Option<NameFit> {
        FunctionPattern::new(pattern).fit("_Zsymbol", name, Some("(char const*, int)"))
    }

    #[test]
    fn takes_the_names_that_gdb_takes() {
        for whole in
            ["ns::flux", "ns::flux<3, float>", " ::ns::flux<3u,float> ", "'ns::flux(const char *, int)'", "_Zsymbol"]
        {
            assert_eq!(fit(whole, "ns::flux<3, float>"), Some(NameFit::Whole), "{whole}");
        }
        assert_eq!(fit("flux", "ns::flux<3, float>"), Some(NameFit::InnerScopes));
        assert_eq!(fit("Grid::operator()", "Grid<int>::operator()"), Some(NameFit::Whole));
        assert_eq!(fit("name", "(anonymous namespace)::name[abi:cxx11]"), Some(NameFit::InnerScopes));
        for other in ["lux", "::flux", "other::flux", "flux<4, float>", "flux(int)", "ns", ""] {
            assert_eq!(fit(other, "ns::flux<3, float>"), None, "{other}");
        }
    }

    #[test]
    fn const_tells_two_methods_apart() {
        let fits = |pattern| {
            ["(int)", "(int) const"].map(|list| FunctionPattern::new(pattern).fit("_Z", "A::get", Some(list)))
        };
        assert_eq!(fits("A::get(int) const"), [None, Some(NameFit::Whole)]);
        assert_eq!(fits("A::get(int)"), [Some(NameFit::Whole), Some(NameFit::WholeButConst)]);
    }

    #[test]
    fn the_word_is_a_part_of_the_symbol() {
        let word = |pattern| FunctionPattern::new(pattern).word().to_owned();
        assert_eq!(
            ["ns::flux<3>", "Grid::~Grid", "Grid::operator[]", "operator_count"].map(word),
            ["flux", "Grid", "Grid", "operator_count"]
        );
    }
}
