//! The types of a condition's values, as the debug info describes them.

use super::obstacle::{Compiled, Obstacle, OrDebugger};
use crate::symbols::DebugEntry;
use gimli::*;

/// Damaged debug info can refer to itself.
const DEEPEST_TYPE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Integer { size: u8, is_signed: bool },
    Float,
    Double,
}

#[derive(Clone)]
pub enum Type<'d> {
    Scalar(Scalar),
    Pointer(Box<Type<'d>>),
    Reference(Box<Type<'d>>),
    /// A structure, a class or a union.
    Record(DebugEntry<'d>),
    /// The number says how many of its dimensions have been indexed.
    Array(DebugEntry<'d>, usize),
    /// Only the debugger knows it.
    Other,
}

pub struct Member<'d> {
    pub entry: DebugEntry<'d>,
    /// From the start of the whole record.
    pub bit_offset: u64,
    /// Only a bit field has this.
    pub bits: Option<u64>,
}

impl Scalar {
    pub const INT: Self = Self::Integer { size: 4, is_signed: true };
    pub const LONG: Self = Self::Integer { size: 8, is_signed: true };
    pub const ADDRESS: Self = Self::Integer { size: 8, is_signed: false };

    /// One of C's own types.
    pub fn named(words: &[&str]) -> Option<Self> {
        let has = |word| words.contains(&word);
        let size = [("char", 1), ("short", 2), ("long", 8)]
            .into_iter()
            .find(|&(word, _)| has(word))
            .map_or(4, |(_, size)| size);
        let is_integer = words.iter().all(|word| ["signed", "unsigned", "char", "short", "int", "long"].contains(word));
        match words {
            ["float"] => Some(Self::Float),
            ["double"] => Some(Self::Double),
            _ => (is_integer && !words.is_empty()).then_some(Self::Integer { size, is_signed: !has("unsigned") }),
        }
    }

    pub fn size(self) -> u8 {
        match self {
            Self::Integer { size, .. } => size,
            Self::Float => 4,
            Self::Double => 8,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Integer { is_signed: true, .. })
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Integer { .. })
    }

    fn of(entry: &DebugEntry) -> Option<Self> {
        let size = u8::try_from(entry.number(DW_AT_byte_size)?).ok().filter(|size| [1, 2, 4, 8].contains(size))?;
        let Some(AttributeValue::Encoding(encoding)) = entry.own(DW_AT_encoding) else { return None };
        let is_signed = [DW_ATE_signed, DW_ATE_signed_char].contains(&encoding);
        let is_unsigned = [DW_ATE_unsigned, DW_ATE_unsigned_char, DW_ATE_boolean, DW_ATE_UTF].contains(&encoding);
        match size {
            4 if encoding == DW_ATE_float => Some(Self::Float),
            8 if encoding == DW_ATE_float => Some(Self::Double),
            _ => (is_signed || is_unsigned).then_some(Self::Integer { size, is_signed }),
        }
    }
}

impl<'d> Type<'d> {
    /// The type of a variable or a member, or that of an array's elements.
    pub fn of(owner: &DebugEntry<'d>) -> Self {
        Self::described_by(owner.target(DW_AT_type), DEEPEST_TYPE)
    }

    #[expect(non_upper_case_globals, reason = "the names are DWARF's")]
    pub fn described_by(entry: Option<DebugEntry<'d>>, depth: usize) -> Self {
        let Some(entry) = entry.filter(|_| depth > 0) else { return Self::Other };
        let inner = || Self::described_by(entry.target(DW_AT_type), depth - 1);
        match entry.tag() {
            DW_TAG_base_type => Scalar::of(&entry).map_or(Self::Other, Self::Scalar),
            DW_TAG_typedef
            | DW_TAG_const_type
            | DW_TAG_volatile_type
            | DW_TAG_restrict_type
            | DW_TAG_atomic_type
            | DW_TAG_enumeration_type => inner(),
            DW_TAG_pointer_type => Self::Pointer(inner().into()),
            DW_TAG_reference_type | DW_TAG_rvalue_reference_type => Self::Reference(inner().into()),
            DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_union_type => Self::Record(entry),
            DW_TAG_array_type => Self::Array(entry, 0),
            _ => Self::Other,
        }
    }

    /// `None` if that is not known, or not known before the program runs.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Scalar(scalar) => Some(scalar.size().into()),
            Self::Pointer(_) | Self::Reference(_) => Some(Scalar::ADDRESS.size().into()),
            Self::Record(entry) => definition_of(entry)?.number(DW_AT_byte_size),
            Self::Array(entry, indexed) => {
                let count = |dimension: &DebugEntry| {
                    dimension
                        .number(DW_AT_count)
                        .or(dimension.number(DW_AT_upper_bound).map(|last| last.wrapping_add(1)))
                };
                dimensions_of(entry)
                    .iter()
                    .skip(*indexed)
                    .try_fold(Self::of(entry).size()?, |size, dimension| size.checked_mul(count(dimension)?))
            }
            Self::Other => None,
        }
    }
}

pub fn dimensions_of<'d>(array: &DebugEntry<'d>) -> Vec<DebugEntry<'d>> {
    array.children().into_iter().filter(|child| child.tag() == DW_TAG_subrange_type).collect()
}

/// A unit may only declare a class that another defines.
pub fn definition_of<'d>(record: &DebugEntry<'d>) -> Option<DebugEntry<'d>> {
    let is_defined =
        |entry: &DebugEntry| entry.own(DW_AT_declaration).is_none() && entry.own(DW_AT_byte_size).is_some();
    if is_defined(record) {
        return Some(record.clone());
    }
    let (name, scopes) = (record.name()?, enclosing_names(record));
    record.named_in_each_unit(&name).flatten().find(|other| is_defined(other) && enclosing_names(other) == scopes)
}

/// The namespaces and classes around an entry's declaration, the outermost first.
pub fn enclosing_names(entry: &DebugEntry) -> Vec<String> {
    let around =
        std::iter::successors(entry.origins().last().and_then(|declaration| declaration.parent()), DebugEntry::parent);
    let qualifies =
        |scope: &DebugEntry| [DW_TAG_namespace, DW_TAG_structure_type, DW_TAG_class_type].contains(&scope.tag());
    let mut names: Vec<_> = around.filter(qualifies).filter_map(|scope| scope.name()).collect();
    names.reverse();
    names
}

/// Looks in the record's bases and in its members without a name too. `None` if it surely has no such member.
pub fn member_of<'d>(record: &DebugEntry<'d>, name: &str) -> Compiled<Option<Member<'d>>> {
    find_member(record, name, DEEPEST_TYPE)
}

fn find_member<'d>(record: &DebugEntry<'d>, name: &str, depth: usize) -> Compiled<Option<Member<'d>>> {
    let children = definition_of(record).filter(|_| depth > 0).or_debugger()?.children();
    if let Some(entry) =
        children.iter().find(|child| child.tag() == DW_TAG_variant_part || child.name().is_some_and(|own| own == name))
    {
        let is_in_object = entry.tag() == DW_TAG_member && entry.own(DW_AT_declaration).is_none();
        return is_in_object.then(|| Member::of(entry)).flatten().or_debugger().map(Some);
    }
    let is_opened = |child: &&DebugEntry| {
        child.tag() == DW_TAG_inheritance || (child.tag() == DW_TAG_member && child.name().is_none())
    };
    for part in children.iter().filter(is_opened) {
        let Type::Record(inner) = Type::of(part) else { return Err(Obstacle::NeedsDebugger) };
        if let Some(member) = find_member(&inner, name, depth - 1)? {
            return Ok(Some(Member {
                bit_offset: Member::of(part).or_debugger()?.bit_offset + member.bit_offset,
                ..member
            }));
        }
    }
    Ok(None)
}

impl<'d> Member<'d> {
    /// `None` for a virtual base, whose place is computed.
    fn of(entry: &DebugEntry<'d>) -> Option<Self> {
        let start =
            entry.own(DW_AT_data_member_location).map_or(Some(0), |offset| offset.udata_value())?.checked_mul(8)?;
        let bits = entry.number(DW_AT_bit_size);
        let bit_offset = match entry.number(DW_AT_bit_offset) {
            // Before DWARF 5, bits are counted from the top of the storage unit.
            Some(from_top) => (start + 8 * entry.number(DW_AT_byte_size)?).checked_sub(from_top.checked_add(bits?)?)?,
            None if entry.own(DW_AT_bit_offset).is_some() => return None,
            None => entry.number(DW_AT_data_bit_offset).unwrap_or(start),
        };
        Some(Self { entry: entry.clone(), bit_offset, bits })
    }
}
