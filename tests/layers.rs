//! Checks the imports under `src/`: a top-level module uses only those that `lib.rs` declares before it, and no files or
//! folders import each other in a circle. Test modules may import anything.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// These modules use only each other, and so never ask the operating system or a process for anything.
const PURE_MODULES: [&str; 9] =
    ["recording", "text", "launchers", "cpp_names", "cuda", "debugger", "analysis", "privacy", "report"];

/// A module or an item, counted from the crate's root: `["linux", "wait"]`.
type ItemPath = Vec<String>;

#[derive(Default)]
struct SourceFile {
    /// The modules that it declares, in order.
    children: Vec<String>,
    /// Every path in it that starts with `crate`, `super` or one of its children.
    paths: Vec<ItemPath>,
    /// The paths among those that stand in a `use` declaration.
    imports: Vec<ItemPath>,
}

struct Crate(BTreeMap<ItemPath, SourceFile>);

impl Crate {
    /// `read` returns the text of a module's file.
    fn parse(read: &dyn Fn(&[String]) -> String) -> Self {
        let (mut files, mut waiting) = (BTreeMap::new(), vec![ItemPath::new()]);
        while let Some(module) = waiting.pop() {
            let tokens = without_test_modules(tokens_of(read(&module).parse().unwrap()));
            let is_declaration = |three: &&[TokenTree]| is(&three[0], "mod") && is(&three[2], ";");
            let children = tokens.windows(3).filter(is_declaration).map(|three| three[1].to_string()).collect();
            let mut file = SourceFile { children, ..SourceFile::default() };
            file.scan(&tokens, &module);
            waiting.extend(file.children.iter().map(|child| joined(&module, child)));
            files.insert(module, file);
        }
        Self(files)
    }

    /// The module whose file defines the item, behind any re-exports.
    fn home_of(&self, path: &[String]) -> ItemPath {
        let depth = (0..=path.len()).rfind(|&depth| self.0.contains_key(&path[..depth])).unwrap();
        let is_reexport = |import: &&ItemPath| import.last() == path.get(depth) && **import != path[..=depth];
        match self.0[&path[..depth]].imports.iter().find(is_reexport) {
            Some(import) => self.home_of(import),
            None => path[..depth].to_vec(),
        }
    }

    /// Each pair is a module and another that it uses.
    fn uses(&self) -> BTreeSet<(ItemPath, ItemPath)> {
        let all =
            self.0.iter().flat_map(|(user, file)| file.paths.iter().map(|path| (user.clone(), self.home_of(path))));
        all.filter(|(user, used)| user != used).collect()
    }

    fn upward_imports(&self) -> Vec<String> {
        let layer =
            |module: &ItemPath| self.0[&Vec::new()].children.iter().position(|name| Some(name) == module.first());
        let upward = self.uses().into_iter().filter(|(user, used)| !user.is_empty() && layer(user) < layer(used));
        upward.map(|(user, used)| format!("{} uses {}", user.join("::"), used.join("::"))).collect()
    }

    /// The imports by which the analysis and the reports would depend on more than the recording.
    fn impure_imports(&self) -> Vec<String> {
        let is_pure = |module: &ItemPath| module.first().is_none_or(|name| PURE_MODULES.contains(&name.as_str()));
        let impure = self.uses().into_iter().filter(|(user, used)| !user.is_empty() && is_pure(user) && !is_pure(used));
        impure.map(|(user, used)| format!("{} uses {}", user.join("::"), used.join("::"))).collect()
    }

    /// The imports that are part of a circle among the files and folders of one folder.
    fn circular_imports(&self) -> Vec<String> {
        let as_siblings = |(user, used): &(ItemPath, ItemPath)| {
            let shared = user.iter().zip(used).take_while(|(a, b)| a == b).count();
            [user, used].map(|module| module[..module.len().min(shared + 1)].to_vec())
        };
        let uses = self.uses();
        let edges: BTreeSet<_> = uses.iter().map(as_siblings).collect();
        // A folder and its own `mod.rs` have the same path, so each folder's edges are followed apart from the others.
        let folder = |[from, to]: &[ItemPath; 2]| from.iter().zip(to).take_while(|(a, b)| a == b).count();
        let is_in_circle = |edge: &[ItemPath; 2]| {
            let mut reached = BTreeSet::from([&edge[1]]);
            let siblings = || edges.iter().filter(|other| folder(other) == folder(edge));
            while let Some([_, next]) = siblings().find(|[from, to]| reached.contains(from) && !reached.contains(to)) {
                reached.insert(next);
            }
            reached.contains(&edge[0])
        };
        let circular: BTreeSet<_> = edges.iter().filter(|edge| is_in_circle(edge)).collect();
        let imports = uses.iter().filter(|pair| circular.contains(&as_siblings(pair)));
        imports.map(|(user, used)| format!("{} uses {}", user.join("::"), used.join("::"))).collect()
    }
}

impl SourceFile {
    /// Works on tokens, and so also finds the paths inside macro calls.
    fn scan(&mut self, tokens: &[TokenTree], module: &[String]) {
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let before = |steps: usize, text| at.checked_sub(steps).is_some_and(|index| is(&tokens[index], text));
            let is_root = ["crate", "super", "self"].iter().any(|root| is(token, root))
                || self.children.iter().any(|child| is(token, child));
            if is_root && has_separator(tokens, at + 1) && !(before(1, ":") && before(2, ":")) {
                let (is_import, mut paths) = (before(1, "use"), Vec::new());
                at = read_path(tokens, at, module.to_vec(), &mut paths);
                self.imports.extend(paths.iter().filter(|_| is_import).cloned());
                self.paths.extend(paths);
                continue;
            }
            if let TokenTree::Group(group) = token {
                let inline = before(2, "mod").then(|| joined(module, &tokens[at - 1].to_string()));
                self.scan(&tokens_of(group.stream()), inline.as_deref().unwrap_or(module));
            }
            at += 1;
        }
    }
}

/// Reads `a::b::{c, d::e}` from `at` on, adds each path that it spells out, and returns the index after it.
fn read_path(tokens: &[TokenTree], mut at: usize, mut path: ItemPath, paths: &mut Vec<ItemPath>) -> usize {
    loop {
        match tokens.get(at) {
            Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
                let inner = tokens_of(group.stream());
                for branch in inner.split(|token| is(token, ",")).filter(|branch| !branch.is_empty()) {
                    read_path(branch, 0, path.clone(), paths);
                }
                return at + 1;
            }
            Some(token) if is(token, "crate") => path.clear(),
            Some(token) if is(token, "super") => drop(path.pop()),
            Some(TokenTree::Ident(name)) if name != "self" => path.push(name.to_string()),
            _ => {}
        }
        if !has_separator(tokens, at + 1) {
            paths.push(path);
            return at + 1;
        }
        at += 3;
    }
}

/// Removes each `#[cfg(test)] mod NAME;` and `#[cfg(test)] mod NAME { … }`.
fn without_test_modules(mut tokens: Vec<TokenTree>) -> Vec<TokenTree> {
    let is_test_module = |five: &[TokenTree]| {
        is(&five[0], "#") && is(&five[2], "mod") && five[1].to_string().replace(' ', "") == "[cfg(test)]"
    };
    while let Some(at) = tokens.windows(5).position(is_test_module) {
        tokens.drain(at..at + 5);
    }
    tokens
}

fn tokens_of(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(name) => name == text,
        TokenTree::Punct(mark) => text.chars().eq([mark.as_char()]),
        _ => false,
    }
}

fn has_separator(tokens: &[TokenTree], at: usize) -> bool {
    tokens.get(at..at + 2).is_some_and(|two| two.iter().all(|token| is(token, ":")))
}

fn joined(module: &[String], name: &str) -> ItemPath {
    [module, &[name.into()]].concat()
}

/// The names in the code and in its strings that only one processor has.
fn processor_names_in(source: &str) -> Vec<String> {
    const NAMES: &str = "iced_x86 X86_64 AArch64 user_regs_struct asm orig_rax rax rbx rcx rdx rsi rdi rbp rsp rip eflags \
                         SYS_epoll_wait SYS_poll SYS_select SYS_fork SYS_vfork SYS_pause";
    fn words_in(tokens: Vec<TokenTree>) -> Vec<String> {
        let words_of = |token| match token {
            TokenTree::Group(group) => words_in(tokens_of(group.stream())),
            token => token.to_string().split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from).collect(),
        };
        tokens.into_iter().flat_map(words_of).collect()
    }
    let mut words = words_in(without_test_modules(tokens_of(source.parse().unwrap())));
    words.retain(|word| NAMES.split_whitespace().any(|name| name == word));
    words
}

fn source_of(module: &[String]) -> String {
    let base = Path::new("src").join(module.join("/"));
    let files = [base.join("lib.rs"), base.join("mod.rs"), base.with_extension("rs")];
    files.iter().find_map(|file| std::fs::read_to_string(file).ok()).unwrap()
}

fn dbgprof() -> Crate {
    Crate::parse(&source_of)
}

#[test]
fn no_module_uses_one_that_is_declared_after_it() {
    let upward = dbgprof().upward_imports();
    assert!(upward.is_empty(), "these imports go against the order in lib.rs:\n{}", upward.join("\n"));
}

#[test]
fn the_analysis_and_the_reports_use_nothing_of_the_capture_or_the_machine() {
    let impure = dbgprof().impure_imports();
    assert!(impure.is_empty(), "these imports leave the pure modules:\n{}", impure.join("\n"));
}

#[test]
fn no_files_or_folders_import_each_other_in_a_circle() {
    let circular = dbgprof().circular_imports();
    assert!(circular.is_empty(), "these imports are part of a circle:\n{}", circular.join("\n"));
}

#[test]
fn only_arch_names_a_processors_registers_and_instructions() {
    let mut found = Vec::new();
    for module in dbgprof().0.into_keys().filter(|module| module.first().is_some_and(|name| name != "arch")) {
        let names = processor_names_in(&source_of(&module));
        found.extend(names.into_iter().map(|name| format!("{} has {name}", module.join("::"))));
    }
    assert!(found.is_empty(), "these belong in src/arch:\n{}", found.join("\n"));
    assert_eq!(
        processor_names_in(r#"fn f() { g(r.rax, "set $rip"); } #[cfg(test)] mod t { use iced_x86; }"#),
        ["rax", "rip"]
    );
}

#[test]
fn the_checks_find_what_they_look_for() {
    let with = |extra: (&'static str, &'static str)| {
        let files = [
            ("", "mod low; mod high;"),
            ("low", "mod a; mod b; mod c; pub use a::A; pub use c::C;"),
            ("low::a", "use super::b::B; mod tests { use super::*; }"),
            ("low::b", "use super::{C, c::{self, D}};"),
            ("high", "use crate::low::A;"),
            extra,
        ];
        Crate::parse(&|module| files.iter().filter(|file| file.0 == module.join("::")).map(|file| file.1).collect())
    };
    let sound = with(("low::c", "// use super::A;"));
    assert_eq!((sound.upward_imports().len(), sound.circular_imports().len(), sound.uses().len()), (0, 0, 5));
    let upward = with(("low::c", "fn f() { assert!(crate::high::g()) }"));
    assert_eq!(upward.upward_imports(), ["low::c uses high"]);
    let in_test = with(("low::c", "#[cfg(test)] mod tests { use crate::{high::g, low::A}; }"));
    assert_eq!((in_test.upward_imports().len(), in_test.circular_imports().len()), (0, 0));
    let impure = Crate::parse(&|module| match module.join("::").as_str() {
        "" => "mod platform; mod analysis;".into(),
        "analysis" => "use crate::platform::identity;".into(),
        _ => String::new(),
    });
    assert_eq!(impure.impure_imports(), ["analysis uses platform"]);
    let circle = with(("low::c", "use super::A;"));
    assert_eq!(circle.circular_imports(), ["low::a uses low::b", "low::b uses low::c", "low::c uses low::a"]);
    assert_eq!(with(("low::c", "use super::defined_in_mod_rs;")).circular_imports().len(), 5);
}
