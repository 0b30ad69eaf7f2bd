//! Finds what a name means if the function does not declare it. Where that is in doubt, the name is left to the debugger.

use super::syntax::Language;
use super::types::{Type, definition_of, enclosing_names};
use crate::symbols::DebugEntry;
use gimli::*;

/// Damaged debug info can make a class its own base.
const DEEPEST_INHERITANCE: usize = 32;

/// `blocks` are those around the place, the innermost first.
pub fn outer_variable<'d>(blocks: &[DebugEntry<'d>], name: &str, language: Language) -> Option<DebugEntry<'d>> {
    let depth = blocks.iter().position(|block| block.tag() != DW_TAG_lexical_block)?;
    let home = blocks[depth].origins().last()?;
    let around = std::iter::successors(home.parent(), DebugEntry::parent);
    let inner = blocks[..=depth].iter().flat_map(DebugEntry::origins);
    for scope in inner.chain(around).filter(|scope| scope.parent().is_some()) {
        if let Some(imported) = imported_into(&scope, name) {
            return imported;
        }
        // A namespace can be spread over many entries, and so is searched by its name.
        let Some(declared) = (scope.tag() != DW_TAG_namespace).then(|| declared_in(&scope, name, DEEPEST_INHERITANCE))
        else {
            break;
        };
        let Some(declared) = declared else { continue };
        let is_constant = [DW_TAG_template_value_parameter, DW_TAG_enumerator].contains(&declared.tag());
        return match scope.tag() {
            tag if is_constant || tag == DW_TAG_module => Some(declared),
            // The variable of a function around this one is in another frame.
            tag if [DW_TAG_subprogram, DW_TAG_lexical_block].contains(&tag) => None,
            _ => nearest_global(&home, name, &[enclosing_names(&declared)]),
        };
    }
    if language == Language::Fortran && !name.contains("::") {
        return in_only_module(&home, name);
    }
    let around = if name.starts_with("::") { Vec::new() } else { enclosing_names(&home) };
    let mut qualifiers: Vec<_> = name.trim_start_matches("::").split("::").map(String::from).collect();
    let last = qualifiers.pop()?;
    let paths: Vec<_> = (0..=around.len()).rev().map(|depth| [&around[..depth], &qualifiers].concat()).collect();
    nearest_global(&home, &last, &paths)
}

fn is_named(entry: &DebugEntry, name: &str) -> bool {
    entry.name().is_some_and(|own| own == name)
}

fn is_value(entry: &DebugEntry) -> bool {
    [DW_TAG_variable, DW_TAG_constant, DW_TAG_enumerator].contains(&entry.tag())
}

/// Looks among the enumerators of the scope's enumerations, and in the bases of a class, too.
fn declared_in<'d>(scope: &DebugEntry<'d>, name: &str, depth: usize) -> Option<DebugEntry<'d>> {
    let is_class = [DW_TAG_structure_type, DW_TAG_class_type].contains(&scope.tag());
    let children = if is_class { definition_of(scope)?.children() } else { scope.children() };
    let is_plain_enumeration =
        |child: &&DebugEntry| child.tag() == DW_TAG_enumeration_type && child.own(DW_AT_enum_class).is_none();
    let enumerators = children.iter().filter(is_plain_enumeration).flat_map(DebugEntry::children);
    let others = [DW_TAG_member, DW_TAG_formal_parameter, DW_TAG_template_value_parameter];
    let fits = |entry: &DebugEntry| (is_value(entry) || others.contains(&entry.tag())) && is_named(entry, name);
    let in_base = |child: &DebugEntry<'d>| match Type::of(child) {
        Type::Record(base) if child.tag() == DW_TAG_inheritance && depth > 0 => declared_in(&base, name, depth - 1),
        _ => None,
    };
    children.iter().cloned().chain(enumerators).find(fits).or_else(|| children.iter().find_map(in_base))
}

/// What Fortran's `use` or C++'s `using` has brought into the scope under this name. The inner `None` is for the debugger.
fn imported_into<'d>(scope: &DebugEntry<'d>, name: &str) -> Option<Option<DebugEntry<'d>>> {
    let children = scope.children();
    let modules: Vec<_> = children.iter().filter(|child| child.tag() == DW_TAG_imported_module).collect();
    let renamings = modules.iter().flat_map(|module| module.children());
    let single: Vec<_> = (children.iter().cloned().chain(renamings))
        .filter(|child| child.tag() == DW_TAG_imported_declaration)
        .filter_map(|import| Some((import.name(), import.target(DW_AT_import)?)))
        .collect();
    let fits = |(alias, target): &&(Option<String>, DebugEntry)| {
        alias.as_ref().map_or_else(|| is_named(target, name), |alias| alias == name)
    };
    if let Some((_, target)) = single.iter().find(fits) {
        return Some(Some(target.clone()).filter(is_value));
    }
    let is_renamed = single.iter().any(|(_, target)| is_named(target, name));
    let used =
        modules.iter().filter_map(|import| import.target(DW_AT_import)).filter(|used| used.tag() == DW_TAG_module);
    let used: Vec<_> = used.filter_map(|module| module.name()).collect();
    if used.is_empty() || is_renamed {
        return None;
    }
    let is_in_used = |entry: &DebugEntry| module_of(entry).is_some_and(|module| used.contains(&module));
    scope.named_in_each_unit(name).flatten().find(is_in_used).map(Some)
}

fn module_of(entry: &DebugEntry) -> Option<String> {
    entry.parent().filter(|parent| parent.tag() == DW_TAG_module)?.name()
}

/// A module of Fortran's passes on the names of those that it uses. That is followed only where a single module has the name.
fn in_only_module<'d>(home: &DebugEntry<'d>, name: &str) -> Option<DebugEntry<'d>> {
    let all: Vec<_> =
        home.named_in_each_unit(name).flatten().filter(|entry| is_value(entry) && module_of(entry).is_some()).collect();
    let first = all.iter().min_by_key(|entry| entry.own(DW_AT_declaration).is_some())?;
    all.iter().all(|entry| module_of(entry) == module_of(first)).then(|| first.clone())
}

/// `paths` are the namespaces and classes that may hold the name, the nearest first.
fn nearest_global<'d>(home: &DebugEntry<'d>, name: &str, paths: &[Vec<String>]) -> Option<DebugEntry<'d>> {
    let nearness = |entry: &DebugEntry| {
        let ancestors: Vec<_> = std::iter::successors(entry.parent(), DebugEntry::parent).collect();
        let path = enclosing_names(entry);
        // An enumeration and a module of Fortran's may be named, but need not be.
        let own = ancestors.first().filter(|parent| [DW_TAG_enumeration_type, DW_TAG_module].contains(&parent.tag()));
        let longer_path = own.and_then(DebugEntry::name).map(|own| [path.clone(), vec![own]].concat());
        let depth = paths.iter().position(|wanted| *wanted == path || Some(wanted) == longer_path.as_ref())?;
        let is_global = ancestors.iter().all(|scope| scope.tag() != DW_TAG_subprogram);
        (is_value(entry) && is_global).then_some((depth, entry.own(DW_AT_declaration).is_some()))
    };
    let nearest = |entries: Vec<DebugEntry<'d>>| {
        entries.into_iter().filter_map(|entry| Some((nearness(&entry)?, entry))).min_by_key(|&(nearness, _)| nearness)
    };
    home.named_in_each_unit(name).find_map(nearest).map(|(_, variable)| variable)
}
