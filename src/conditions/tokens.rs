//! Splits a condition into tokens. Fortran's operators become those of C.

use regex::Regex;
use std::ops::Range;
use std::sync::LazyLock;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?i:\.(?:and|or|not|eq|ne|lt|le|gt|ge|true|false)\.)",
        r"0[xX][0-9a-fA-F]+\w*",
        r"(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?\w*",
        r"(?:::)?[$\p{L}_][\w$]*(?:::[\p{L}_]\w*)*",
        r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"#,
        r"<<=|>>=|->|\+\+|--|\*\*|<<|>>|&&|\|\||[-+*/%&|^<>=!]=|\S",
    ];
    Regex::new(&format!("^(?:{})", forms.join("|"))).expect("a fixed pattern")
});

const FORTRAN_OPERATORS: [(&str, &str); 12] = [
    (".and.", "&&"),
    (".or.", "||"),
    (".not.", "not"),
    (".eq.", "=="),
    (".ne.", "!="),
    ("/=", "!="),
    (".lt.", "<"),
    (".le.", "<="),
    (".gt.", ">"),
    (".ge.", ">="),
    (".true.", "true"),
    (".false.", "false"),
];

#[derive(Clone, Debug)]
pub struct Token {
    pub text: String,
    /// Where it stands in the condition.
    pub span: Range<usize>,
}

pub fn tokens_of(condition: &str) -> Vec<Token> {
    let (mut tokens, mut start) = (Vec::<Token>::new(), 0);
    loop {
        start = condition.len() - condition[start..].trim_start().len();
        let rest = &condition[start..];
        let Some(mut text) = TOKEN.find(rest).map(|found| found.as_str()) else { return tokens };
        let follows_operand = tokens
            .last()
            .is_some_and(|last| last.span.end == start && (last.is_name() || [")", "]"].contains(&&*last.text)));
        let after_point = text.split_once('.').filter(|(whole, _)| whole.parse::<u64>().is_ok());
        if let Some((whole, _)) = after_point.filter(|(whole, _)| fortran_operator_at(&rest[whole.len()..]).is_some()) {
            // `1.and.` is no float.
            text = whole;
        } else if follows_operand && text.starts_with('.') && fortran_operator_at(text).is_none() {
            // Nor is a field of a tuple, as in `pair.0`.
            text = ".";
        }
        let as_in_c = fortran_operator_at(text).unwrap_or(text);
        tokens.push(Token { text: as_in_c.into(), span: start..start + text.len() });
        start += text.len();
    }
}

fn fortran_operator_at(text: &str) -> Option<&'static str> {
    let fits = |(name, _): &&(&str, &str)| text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    FORTRAN_OPERATORS.iter().find(fits).map(|&(_, in_c)| in_c)
}

impl Token {
    pub fn is_name(&self) -> bool {
        self.text.trim_start_matches("::").starts_with(|first: char| first.is_alphabetic() || "_$".contains(first))
    }

    pub fn changes_a_value(&self) -> bool {
        ["++", "--"].contains(&&*self.text)
            || (self.text.ends_with('=') && !["==", "!=", "<=", ">="].contains(&&*self.text))
    }

    /// How the depth of brackets changes.
    pub fn nesting(&self) -> i32 {
        i32::from(["(", "[", "{"].contains(&&*self.text)) - i32::from([")", "]", "}"].contains(&&*self.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_belongs_to_a_float_an_operator_or_a_field() {
        let texts = |text| tokens_of(text).into_iter().map(|token| token.text).collect::<Vec<_>>().join(" ");
        assert_eq!(texts("n.GT.1.and.x/=1.5d0"), "n > 1 && x != 1.5d0");
        assert_eq!(texts("pair.0<.5e-3||::ns::p->q>=0x1e+1"), "pair . 0 < .5e-3 || ::ns::p -> q >= 0x1e + 1");
    }
}
