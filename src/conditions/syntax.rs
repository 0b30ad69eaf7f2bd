//! Parses a condition. What the parser does not know is left to the debugger, which also finds the mistakes in it.

use super::tokens::{Token, tokens_of};
use super::types::Scalar;
use std::ops::Range;

const LONGEST_CONDITION: usize = 4096;
/// The parser and the compiler go one call deeper for each operator.
const MOST_TOKENS_IN_PART: usize = 400;
const NAN_TESTS: [&str; 3] = ["isnan", "std::isnan", "ieee_is_nan"];

/// Those that bind most tightly come last.
const BINARY_OPERATORS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

const BINARY_OPERATORS_OF_RUST: [&[&str]; 9] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">="],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    C,
    Fortran,
    Rust,
}

#[derive(Clone, Debug)]
pub struct Condition {
    pub text: String,
    tokens: Vec<Token>,
    /// The tokens of each part that `&&` joins.
    parts: Vec<Range<usize>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    /// The bits of the value. Those of a float are a double's.
    Literal(u64, Scalar),
    Name(String),
    Member(Box<Expression>, String),
    /// Fortran's arrays have several indexes.
    Element(Box<Expression>, Vec<Expression>),
    /// A call, unless the program is in Fortran and this is an array.
    Call(Box<Expression>, Vec<Expression>),
    IsNan(Box<Expression>),
    /// To this type, or to a pointer to it through so many stars.
    Cast(Scalar, usize, Box<Expression>),
    Unary(&'static str, Box<Expression>),
    Binary(&'static str, Box<Expression>, Box<Expression>),
    Choice(Box<[Expression; 3]>),
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.len() > LONGEST_CONDITION || text.contains(char::is_control) {
            return Err(format!("a condition is one line of at most {LONGEST_CONDITION} bytes"));
        }
        let tokens = tokens_of(text);
        if let Some(token) = tokens.iter().find(|token| token.changes_a_value()) {
            return Err(format!("`{}` would change the program; to compare, write `==`", token.text));
        }
        let (mut depth, mut outermost) = (0, Vec::new());
        for (index, token) in tokens.iter().enumerate() {
            depth += token.nesting();
            outermost.extend((depth == 0).then_some((index, &*token.text)));
            if depth < 0 {
                break;
            }
        }
        if depth != 0 || tokens.is_empty() {
            return Err(if depth == 0 { "the condition is empty" } else { "its brackets do not match" }.into());
        }
        let is_conjunction = !outermost.iter().any(|(_, text)| ["||", "?", ","].contains(text));
        let ends = outermost.iter().filter(|(_, text)| is_conjunction && *text == "&&").map(|&(index, _)| index);
        let mut start = 0;
        let parts = ends.chain([tokens.len()]).map(|end| std::mem::replace(&mut start, end + 1)..end).collect();
        Ok(Self { text: text.into(), tokens, parts })
    }

    /// Each part's text, and its expression if the parser knows it.
    pub(super) fn parts(&self, language: Language) -> impl Iterator<Item = (&str, Option<Expression>)> {
        self.parts.iter().map(move |part| {
            let tokens = &self.tokens[part.clone()];
            let span = tokens.first().zip(tokens.last()).map_or(0..0, |(first, last)| first.span.start..last.span.end);
            let mut parser = Parser { tokens, language };
            let expression = (tokens.len() <= MOST_TOKENS_IN_PART).then(|| parser.choice()).flatten();
            (&self.text[span], expression.filter(|_| parser.tokens.is_empty()))
        })
    }

    /// The first name that cuda-gdb knows in a kernel only from debug info.
    pub fn first_kernel_variable(&self) -> Option<&str> {
        const BUILT_IN: [&str; 5] = ["threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"];
        let is_member = |index: usize| index > 0 && self.tokens[index - 1].text == ".";
        let names = self.tokens.iter().enumerate().filter(|&(index, token)| token.is_name() && !is_member(index));
        names.map(|(_, token)| &*token.text).find(|name| !name.starts_with('$') && !BUILT_IN.contains(name))
    }

    /// The condition without `isnan`, which gdb cannot call.
    pub fn for_debugger(&self) -> String {
        let (mut text, mut copied) = (String::new(), 0);
        for (index, name) in self.tokens.iter().enumerate().filter(|(_, token)| NAN_TESTS.contains(&&*token.text)) {
            let (rest, mut depth) = (&self.tokens[index + 1..], 0);
            let end = rest.iter().find(|token| {
                depth += token.nesting();
                depth == 0
            });
            if let Some(end) = end.filter(|end| end.text == ")" && name.span.start >= copied) {
                let argument = &self.text[name.span.end..end.span.end];
                text += &format!("{}(({argument} == {argument}) == 0)", &self.text[copied..name.span.start]);
                copied = end.span.end;
            }
        }
        text + &self.text[copied..]
    }
}

struct Parser<'t> {
    tokens: &'t [Token],
    language: Language,
}

impl Parser<'_> {
    fn take(&mut self, wanted: &[&'static str]) -> Option<&'static str> {
        let found = wanted.iter().find(|&&text| self.tokens.first().is_some_and(|token| token.text == text))?;
        self.tokens = &self.tokens[1..];
        Some(found)
    }

    fn choice(&mut self) -> Option<Expression> {
        let test = self.binary(0)?;
        if self.take(&["?"]).is_none() {
            return Some(test);
        }
        let first = self.choice()?;
        self.take(&[":"])?;
        Some(Expression::Choice(Box::new([test, first, self.choice()?])))
    }

    fn binary(&mut self, level: usize) -> Option<Expression> {
        let is_rust = self.language == Language::Rust;
        let levels: &[_] = if is_rust { &BINARY_OPERATORS_OF_RUST } else { &BINARY_OPERATORS };
        let Some(&operators) = levels.get(level) else { return self.unary() };
        // Fortran's `.not.` binds less tightly than a comparison.
        if operators == ["|"] && self.take(&["not"]).is_some() {
            return Some(Expression::Unary("!", self.binary(level)?.into()));
        }
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.take(operators) {
            let right = self.binary(level + 1)?;
            // Rust's `!` also complements an integer, which the debug info does not tell from a truth value here.
            let has_negation = [&left, &right].iter().any(|operand| matches!(operand, Expression::Unary("!", _)));
            if is_rust && has_negation && !["&&", "||"].contains(&operator) {
                return None;
            }
            left = Expression::Binary(operator, left.into(), right.into());
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Expression> {
        if let Some(operator) = self.take(&["-", "+", "!", "~", "*", "&", "**"]) {
            let operand = self.unary()?.into();
            return Some(match operator {
                "**" => Expression::Unary("*", Expression::Unary("*", operand).into()),
                _ => Expression::Unary(operator, operand),
            });
        }
        if let Some((scalar, stars)) = self.cast() {
            return Some(Expression::Cast(scalar, stars, self.unary()?.into()));
        }
        let mut operand = self.primary()?;
        let suffixes: &[_] =
            if self.language == Language::Fortran { &["[", "(", ".", "->", "%"] } else { &["[", "(", ".", "->"] };
        while let Some(suffix) = self.take(suffixes) {
            operand = match (suffix, operand) {
                ("[", array) => Expression::Element(array.into(), self.list("]")?),
                ("(", Expression::Name(name)) if NAN_TESTS.contains(&&*name) => {
                    let [argument] = self.list(")")?.try_into().ok()?;
                    Expression::IsNan(argument.into())
                }
                ("(", function) => Expression::Call(function.into(), self.list(")")?),
                (_, whole) => {
                    let member = self.tokens.split_off_first()?;
                    match member.text.parse::<u32>() {
                        Ok(field) if suffix == "." => Expression::Member(whole.into(), format!("__{field}")),
                        Ok(divisor) => Expression::Binary(
                            "%",
                            whole.into(),
                            Expression::Literal(divisor.into(), Scalar::INT).into(),
                        ),
                        Err(_) => Expression::Member(whole.into(), member.is_name().then(|| member.text.clone())?),
                    }
                }
            };
        }
        Some(operand)
    }

    fn list(&mut self, end: &'static str) -> Option<Vec<Expression>> {
        let mut items = vec![self.choice()?];
        while self.take(&[",", end])? == "," {
            items.push(self.choice()?);
        }
        Some(items)
    }

    fn cast(&mut self) -> Option<(Scalar, usize)> {
        let inside = self.tokens.first().filter(|first| first.text == "(").map(|_| &self.tokens[1..])?;
        let length = inside.iter().position(|token| token.text == ")")?;
        let (stars, words): (Vec<_>, Vec<_>) =
            inside[..length].iter().map(|token| &*token.text).partition(|text| text.starts_with('*'));
        let scalar = Scalar::named(&words)?;
        self.tokens = &inside[length + 1..];
        Some((scalar, stars.concat().len()))
    }

    fn primary(&mut self) -> Option<Expression> {
        if self.take(&["("]).is_some() {
            return self.choice().filter(|_| self.take(&[")"]).is_some());
        }
        let token = self.tokens.split_off_first()?;
        let integer = |value| Some(Expression::Literal(value, Scalar::INT));
        match token.text.as_bytes() {
            b"true" => integer(1),
            b"false" | b"nullptr" | b"NULL" => integer(0),
            &[b'\'', character @ ..0x80, b'\''] if self.language != Language::Fortran => integer(character.into()),
            _ if token.is_name() => Some(Expression::Name(token.text.clone())),
            [b'0', b'0'..=b'9', ..] if self.language == Language::Rust => None,
            _ => number(&token.text.to_ascii_lowercase()),
        }
    }
}

fn number(text: &str) -> Option<Expression> {
    let digits = text.trim_end_matches(['u', 'l']);
    let (is_unsigned, is_long) = (text[digits.len()..].contains('u'), text[digits.len()..].contains('l'));
    let radix = match digits.strip_prefix("0x") {
        Some(digits) => (digits, 16),
        None => (digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    if let Ok(value) = u64::from_str_radix(radix.0, radix.1) {
        let fits = |&(size, is_signed): &(u8, bool)| {
            let may_be_unsigned = is_unsigned || radix.1 != 10 || size == 8;
            (size == 8 || !is_long)
                && value <= u64::MAX >> (64 - 8 * size + u8::from(is_signed))
                && if is_signed { !is_unsigned } else { may_be_unsigned }
        };
        let (size, is_signed) = [(4, true), (4, false), (8, true), (8, false)].into_iter().find(fits)?;
        return Some(Expression::Literal(value, Scalar::Integer { size, is_signed }));
    }
    let text = text.contains(['.', 'e', 'd']).then(|| text.replace('d', "e"))?;
    Some(match text.strip_suffix('f') {
        Some(digits) => Expression::Literal(f64::from(digits.parse::<f32>().ok()?).to_bits(), Scalar::Float),
        None => Expression::Literal(text.parse::<f64>().ok()?.to_bits(), Scalar::Double),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Vec<(String, bool)> {
        Condition::parse(text)
            .unwrap()
            .parts(Language::C)
            .map(|(text, parsed)| (text.into(), parsed.is_some()))
            .collect()
    }

    #[test]
    fn only_an_outermost_conjunction_is_split() {
        let known = |text: &str| (text.to_owned(), true);
        assert_eq!(
            parts("a && (b && c) && $_streq(s, \"&&\")"),
            [known("a"), known("(b && c)"), ("$_streq(s, \"&&\")".into(), false)]
        );
        assert_eq!(parts("a && b || c"), [known("a && b || c")]);
    }

    #[test]
    fn what_would_change_the_program_or_the_command_is_refused() {
        for text in ["step = 9000", "step++ > 3", "a <<= 1", "(a", "a)(", " ", "a\nshell id"] {
            assert!(Condition::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn the_debugger_gets_a_comparison_in_place_of_isnan() {
        let text = Condition::parse("n > 1 && !isnan(p[f(0)])").unwrap().for_debugger();
        assert_eq!(text, "n > 1 && !(((p[f(0)]) == (p[f(0)])) == 0)");
    }

    #[test]
    fn a_literal_has_the_type_that_c_gives_it() {
        let types = ["7", "0x80000000", "2147483648", "7ul", "010", "1e3", "1.5f"].map(|text| match number(text) {
            Some(Expression::Literal(_, scalar)) => scalar,
            _ => panic!("{text}"),
        });
        let unsigned = Scalar::Integer { size: 4, is_signed: false };
        assert_eq!(
            types,
            [Scalar::INT, unsigned, Scalar::LONG, Scalar::ADDRESS, Scalar::INT, Scalar::Double, Scalar::Float]
        );
    }
}
