//! Where the record of each class of node has its fields.

use crate::bitcode::codes::metadata as code;
use crate::model::metadata::{Class, Key};

/// One field, by the index of its operand. A field that may be metadata holds its number plus 1.
#[derive(Clone, Copy)]
pub enum Slot {
    Number(u8, Key),
    Metadata(u8, Key),
    /// Metadata that lowering doesn't read. Other nodes may be reached only through it.
    Link(u8),
    /// A number before LLVM 21, and metadata if the first operand has the bit that is given last.
    Size(u8, Key, u8),
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub class: Class,
    /// The bits of the first operand that mark the form of the record as LLVM 14's or later.
    pub version: u64,
    /// Those that may be nodes are in the order that LLVM keeps them in, which isn't the record's.
    pub slots: &'static [Slot],
}

/// None for an unknown code. A tuple and an expression have no slots.
#[rustfmt::skip]
pub fn of(code: u64) -> Option<Layout> {
    use Key::*;
    use Slot::{Link, Metadata as M, Number as N};
    let (class, version, slots): (_, _, &[_]) = match code {
        code::FILE => (Class::File, 0, &[
            M(1, Filename), M(2, Directory), N(3, ChecksumKind), M(4, Checksum),
        ]),
        code::COMPILE_UNIT => (Class::CompileUnit, 0, &[
            M(2, File), M(3, Producer), M(9, Enums), M(10, RetainedTypes), M(12, Globals), Link(13),
            M(15, Macros), N(4, IsOptimised),
        ]),
        code::NAMESPACE => (Class::Namespace, 0, &[M(1, Scope), M(2, Name)]),
        code::MODULE => (Class::Module, 0, &[M(1, File), M(2, Scope), M(3, Name), N(7, Line)]),
        code::COMMON_BLOCK => (Class::CommonBlock, 0, &[
            M(1, Scope), Link(2), M(3, Name), M(4, File), N(5, Line),
        ]),
        code::SUBPROGRAM => (Class::Subprogram, 0b110, &[
            M(4, File), M(1, Scope), M(2, Name), M(3, LinkageName), M(6, Type), M(12, Unit),
            M(14, Declaration), M(15, RetainedNodes), Link(8), M(13, TemplateParameters), Link(17),
            Link(18), N(5, Line), N(7, ScopeLine), N(9, SubprogramFlags), N(10, VirtualIndex),
            N(11, Flags),
        ]),
        code::LEXICAL_BLOCK => (Class::LexicalBlock, 0, &[M(2, File), M(1, Scope), N(3, Line)]),
        code::LEXICAL_BLOCK_FILE => (Class::LexicalBlockFile, 0, &[M(2, File), M(1, Scope)]),

        code::LOCAL_VARIABLE => (Class::LocalVariable, 0b10, &[
            M(1, Scope), M(2, Name), M(3, File), M(5, Type), Link(9), N(4, Line), N(6, Argument),
            N(7, Flags), N(8, Align),
        ]),
        code::GLOBAL_VARIABLE => (Class::GlobalVariable, 0b100, &[
            M(1, Scope), M(2, Name), M(4, File), M(6, Type), M(3, LinkageName), M(9, Declaration),
            M(10, TemplateParameters), Link(12), N(5, Line), N(7, IsLocal), N(8, IsDefinition),
            N(11, Align),
        ]),
        code::GLOBAL_EXPRESSION => (Class::Other, 0, &[M(1, Variable), M(2, Expression)]),
        code::LABEL => (Class::Label, 0, &[M(1, Scope), M(2, Name), M(3, File), N(4, Line)]),
        code::IMPORTED_ENTITY => (Class::ImportedEntity, 0, &[
            M(2, Scope), M(3, Entity), M(5, Name), M(6, File), Link(7), N(1, Tag), N(4, Line),
        ]),

        code::BASIC_TYPE => (Class::BasicType, 0, &[
            M(2, Name), Slot::Size(3, Size, 0b10), N(1, Tag), N(4, Align), N(5, Encoding),
            N(6, Flags), N(8, DataSize),
        ]),
        code::FIXED_POINT_TYPE => (Class::FixedPointType, 0, &[
            M(2, Name), Slot::Size(3, Size, 0b10), N(1, Tag), N(4, Align), N(6, Flags),
        ]),
        code::STRING_TYPE => (Class::StringType, 0, &[
            M(2, Name), Slot::Size(6, Size, 0b10), Link(3), N(1, Tag), N(7, Align),
        ]),
        code::DERIVED_TYPE => (Class::DerivedType, 0, &[
            M(3, File), M(5, Scope), M(2, Name), Slot::Size(7, Size, 0b10),
            Slot::Size(9, Offset, 0b10), M(6, BaseType), M(11, ExtraData), Link(13), N(1, Tag),
            N(4, Line), N(8, Align), N(10, Flags),
        ]),
        code::COMPOSITE_TYPE => (Class::CompositeType, 0, &[
            M(3, File), M(5, Scope), M(2, Name), Slot::Size(7, Size, 0b100),
            Slot::Size(9, Offset, 0b100), M(6, BaseType), M(11, Elements), M(13, VtableHolder),
            M(14, TemplateParameters), M(16, Discriminator), M(17, DataLocation), M(18, Associated),
            M(19, Allocated), M(20, Rank), Link(21), Link(23), M(25, BitStride), N(1, Tag),
            N(4, Line), N(8, Align), N(10, Flags),
        ]),
        code::SUBRANGE_TYPE => (Class::SubrangeType, 0, &[
            M(2, File), M(4, Scope), M(1, Name), Slot::Size(5, Size, 0b10), M(8, BaseType), Link(9),
            Link(10), Link(11), M(12, Bias), N(3, Line), N(6, Align), N(7, Flags),
        ]),
        code::SUBROUTINE_TYPE => (Class::SubroutineType, 0, &[
            M(2, Types), N(1, Flags), N(3, Convention),
        ]),
        code::SUBRANGE => (Class::Other, 0b100, BOUNDS),
        code::GENERIC_SUBRANGE => (Class::Other, 0, BOUNDS),
        code::ENUMERATOR => (Class::Other, 0b100, &[M(2, Name)]),
        code::TEMPLATE_TYPE => (Class::TemplateTypeParameter, 0, &[
            M(1, Name), M(2, Type), N(3, Defaulted),
        ]),
        code::TEMPLATE_VALUE => (Class::Other, 0, &[
            M(2, Name), M(3, Type), M(5, Value), N(1, Tag), N(4, Defaulted),
        ]),

        code::MACRO => (Class::Macro, 0, &[M(3, Name), M(4, Value), N(1, Type), N(2, Line)]),
        code::MACRO_FILE => (Class::MacroFile, 0, &[M(3, File), M(4, Nodes), N(2, Line)]),
        code::OBJC_PROPERTY => (Class::Other, 0, &[Link(2), Link(7)]),
        code::EXPRESSION => (Class::Other, 0b110, &[]),
        code::TUPLE | code::DISTINCT_TUPLE | code::ARGUMENT_LIST | code::ASSIGN_ID
        | code::GENERIC => (Class::Other, 0, &[]),
        _ => return None,
    };
    Some(Layout { class, version, slots })
}

const BOUNDS: &[Slot] = &[
    Slot::Metadata(1, Key::Count),
    Slot::Metadata(2, Key::LowerBound),
    Slot::Metadata(3, Key::UpperBound),
    Slot::Metadata(4, Key::Stride),
];

/// What a slot holds in one record.
pub enum Content {
    Number(u64),
    /// Its number.
    Metadata(u64),
    Nothing,
}

impl Slot {
    /// An older LLVM's record may end before the slot, which is then empty.
    #[inline]
    pub fn read(self, operands: &[u64]) -> (Option<Key>, Content) {
        let operand = |index: u8| operands.get(usize::from(index)).copied().unwrap_or(0);
        let metadata =
            |index| operand(index).checked_sub(1).map_or(Content::Nothing, Content::Metadata);
        match self {
            Slot::Link(index) => (None, metadata(index)),
            Slot::Metadata(index, key) => (Some(key), metadata(index)),
            Slot::Size(index, key, bit) if operand(0) & u64::from(bit) != 0 => {
                (Some(key), metadata(index))
            }
            Slot::Number(index, key) | Slot::Size(index, key, _) => {
                (Some(key), Content::Number(operand(index)))
            }
        }
    }
}
