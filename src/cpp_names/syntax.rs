//! Splits a demangled name into its scopes and template arguments. Any text is accepted, since a recording may hold a
//! name that was cut off.

/// The parts of `a::b<c::d>::e`, which are `a`, `b<c::d>` and `e`.
pub(super) fn scopes(name: &str) -> Vec<&str> {
    split_outside_brackets(name, "::")
}

/// A scope without its template arguments, parameters and ABI tag.
pub(super) fn bare(scope: &str) -> &str {
    let start = operator_length(scope).unwrap_or(usize::from(scope.starts_with('(')));
    scope[start..].find(['<', '(', '[']).map_or(scope, |end| &scope[..start + end]).trim_end()
}

/// The template arguments of one scope.
pub(super) fn arguments(scope: &str) -> Vec<&str> {
    let Some(inside) = scope[bare(scope).len()..].trim_start().strip_prefix('<') else { return Vec::new() };
    let list = split_outside_brackets(inside, ">")[0];
    split_outside_brackets(list, ",").into_iter().map(str::trim).filter(|argument| !argument.is_empty()).collect()
}

/// A function's own name, without scopes and template arguments. It is always a part of the mangled symbol too. The name
/// may also be a symbol that could not be demangled.
pub fn identifier(name: &str) -> &str {
    last_identifier_in_symbol(name).unwrap_or_else(|| scopes(name).last().copied().map_or(name, bare))
}

/// Whether a lambda is among the function's own template arguments. On the host, nvcc puts a wrapper in the place of one.
pub fn takes_lambda(name: &str) -> bool {
    const LAMBDA_MARKS: [&str; 3] = ["{lambda", "__nv_dl_wrapper_t", "__nv_hdl_wrapper_t"];
    let own_arguments = scopes(name).last().copied().map(arguments).unwrap_or_default();
    own_arguments.iter().any(|argument| LAMBDA_MARKS.iter().any(|mark| argument.contains(mark)))
}

/// A name as a debugger writes it, without the list of parameters at its end.
pub fn without_parameters(name: &str) -> &str {
    let (name, mut depth) = (name.trim_end_matches(" const"), 0);
    let opens_list = |&(_, c): &(usize, char)| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0
    };
    let start = name.ends_with(')').then(|| name.char_indices().rev().find(opens_list)).flatten();
    start.map(|(at, _)| &name[..at]).filter(|rest| !rest.ends_with("operator")).unwrap_or(name)
}

/// In a symbol, each scope of the name has its length in front, and the template arguments follow the last.
fn last_identifier_in_symbol(symbol: &str) -> Option<&str> {
    let (mut rest, mut last) = (symbol.strip_prefix("_Z")?.trim_start_matches(['N', 'L']), None);
    loop {
        let after_length = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = rest[..rest.len() - after_length.len()].parse().ok();
        let Some((scope, after)) = length.and_then(|length| after_length.split_at_checked(length)) else { return last };
        (last, rest) = (Some(scope), after.strip_prefix('L').unwrap_or(after));
    }
}

/// The length of an operator's name at the start of the text. Its brackets do not open or close anything.
fn operator_length(text: &str) -> Option<usize> {
    let symbols = ["()", "[]", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">", ","];
    let after = text.strip_prefix("operator")?;
    symbols.iter().find(|symbol| after.starts_with(**symbol)).map(|symbol| "operator".len() + symbol.len())
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut next, mut depth) = (Vec::new(), 0, 0, 0_usize);
    for (at, c) in text.char_indices() {
        if at < next {
            continue;
        }
        if let Some(length) = operator_length(&text[at..]).filter(|_| at == 0 || text[..at].ends_with(':')) {
            next = at + length;
        } else if depth == 0 && text[at..].starts_with(separator) {
            parts.push(&text[start..at]);
            (start, next) = (at + separator.len(), at + separator.len());
        } else if "<({[".contains(c) {
            depth += 1;
        } else if ">)}]".contains(c) {
            depth = depth.saturating_sub(1);
        }
    }
    parts.push(&text[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_only_outside_brackets() {
        assert_eq!(scopes("a::b<c::d>::operator<<<e::f>"), ["a", "b<c::d>", "operator<<<e::f>"]);
        assert_eq!(scopes("f(a::b)::{lambda(c::d)#1}::operator()"), ["f(a::b)", "{lambda(c::d)#1}", "operator()"]);
        assert_eq!(arguments("pair<map<a, b>, void (*)(c, d)> const"), ["map<a, b>", "void (*)(c, d)"]);
        assert_eq!(arguments("cut<a, b<c"), ["a", "b<c"]);
    }

    #[test]
    fn a_lambda_does_not_take_itself() {
        let takes = ["forall<step()::{lambda(int)#1}>", "each<2, __nv_dl_wrapper_t<tag, int> >"];
        let others = ["main::{lambda()#1}::operator()", "sweep<4, float>", "run<f()::{lambda()#1}>::stop"];
        assert_eq!(takes.map(takes_lambda), [true; 2]);
        assert_eq!(others.map(takes_lambda), [false; 3]);
    }

    #[test]
    fn the_identifier_is_the_same_in_a_name_and_in_a_symbol() {
        let names = [
            "sweep",
            "grid::sweep<4, std::less<int> >",
            "(anonymous namespace)::sweep",
            "box<int>::sweep[abi:cxx11]",
            "_Z5sweepIZ4mainEUnvdl1_PFivE4main1_PfEvT_",
            "_ZN4gridL5sweepILi4EEEvi",
        ];
        assert_eq!(names.map(identifier), ["sweep"; 6]);
        assert_eq!(["_Z99cut", "", "é<", "(é"].map(identifier), ["_Z99cut", "", "é", "(é"]);
    }
}
