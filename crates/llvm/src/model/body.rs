//! The body of one function: its blocks, instructions, operands and debug records.

use std::borrow::Cow;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use varloc_source::{LabelId, SiteId};

use super::Tables;
use super::attribute::AttributeSet;
use super::constant::ConstantId;
use super::instruction::{Call, CallId, CallKind, Instruction, Op};
use super::metadata::Reference;
use super::table::Span;
use super::types::Ty;
use crate::error::Pos;

/// A parameter or the result of an instruction. They are numbered in order, parameters first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalId(u32);
entity_impl!(LocalId);

/// Blocks are numbered in order. The first is the entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockId(u32);
entity_impl!(BlockId);

/// Instructions are numbered in order. Debug records, in either syntax, are not among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InstructionId(u32);
entity_impl!(InstructionId);

pub struct Body<'a> {
    /// They extend the module's.
    pub tables: Tables<'a>,
    pub locals: PrimaryMap<LocalId, Local>,
    pub blocks: PrimaryMap<BlockId, Block>,
    pub instructions: PrimaryMap<InstructionId, Instruction>,
    pub operands: Vec<Operand>,
    pub calls: PrimaryMap<CallId, Call<'a>>,
    /// In the order of their instructions.
    pub records: Vec<Record>,
    /// All but `!dbg`, in the order of their instructions.
    pub attachments: Vec<(InstructionId, Attachment<'a>)>,
}

#[derive(Clone, Copy)]
pub struct Local {
    pub ty: Ty,
    /// The first instruction that comes after its definition.
    pub(super) next: InstructionId,
    pub(super) block: BlockId,
}

pub struct Block {
    /// The last is its terminator.
    pub instructions: Span,
}

/// One use of a value.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// The type that the value has. That of a block is `label`.
    pub ty: Ty,
    pub value: Value,
    /// Only an argument of a call has any.
    pub attributes: AttributeSet,
    pub pos: Pos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Local(LocalId),
    Constant(ConstantId),
    Block(BlockId),
    /// An index of `extractvalue` or `insertvalue`. Its type is `void`.
    Index(u32),
    /// An argument of type `metadata`, by [where its node is](Reference::at), or 0.
    Metadata(u32),
    /// In a debug record, `!{}` or a value that the model cannot hold. Its type is `void`.
    Absent,
}

/// `!kind !node` on an instruction or a global.
pub struct Attachment<'a> {
    pub kind: Cow<'a, [u8]>,
    pub node: Reference,
    pub pos: Pos,
}

/// A debug record, or a call of `llvm.dbg.*`, which stood for one before LLVM 19.
pub struct Record {
    pub kind: RecordKind,
    /// The instruction that it precedes.
    pub before: InstructionId,
    /// The variable's location: one operand, or those of a `!DIArgList`. The address of a
    /// [`LinkedStore`] follows them.
    pub operands: Span,
    pub site: Option<SiteId>,
    /// Whether a definition of its location fails to dominate it. That is no error.
    pub is_dangling: bool,
    pub pos: Pos,
}

#[derive(Clone, Copy)]
pub enum RecordKind {
    Label(LabelId),
    /// `#dbg_declare`: the variable is at this address.
    Declare {
        variable: Reference,
        expression: Reference,
        is_list: bool,
    },
    /// `#dbg_value`, or `#dbg_assign` if it has a store.
    Value {
        variable: Reference,
        expression: Reference,
        is_list: bool,
        store: Option<LinkedStore>,
    },
}

/// What a `#dbg_assign` says beyond a `#dbg_value`.
#[derive(Clone, Copy)]
pub struct LinkedStore {
    /// The `!DIAssignID`.
    pub id: Reference,
    /// It applies to the address.
    pub expression: Reference,
}

impl Operand {
    #[inline]
    pub fn new(ty: Ty, value: Value, pos: Pos) -> Self {
        Operand { ty, value, attributes: AttributeSet::EMPTY, pos }
    }

    #[inline]
    pub fn block(block: BlockId, pos: Pos) -> Self {
        Operand::new(Ty::Label, Value::Block(block), pos)
    }

    #[inline]
    pub fn as_block(&self) -> Option<BlockId> {
        if let Value::Block(block) = self.value { Some(block) } else { None }
    }

    #[inline]
    pub fn as_constant(&self) -> Option<ConstantId> {
        if let Value::Constant(constant) = self.value { Some(constant) } else { None }
    }
}

impl Block {
    pub fn instruction_ids(&self) -> impl DoubleEndedIterator<Item = InstructionId> + use<> {
        self.instructions.range().map(InstructionId::new)
    }
}

impl Body<'_> {
    #[inline]
    pub fn operands(&self, span: Span) -> &[Operand] {
        &self.operands[span.range()]
    }

    pub fn terminator(&self, block: BlockId) -> &Instruction {
        &self.instructions[InstructionId::new(self.blocks[block].instructions.range().end - 1)]
    }

    /// The target of each edge from `block`, in the order of its terminator's operands.
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.operands(self.terminator(block).operands).iter().filter_map(Operand::as_block)
    }

    #[inline]
    pub fn is_invoke(&self, op: Op) -> bool {
        matches!(op, Op::Call(call) if self.calls[call].kind == CallKind::Invoke)
    }

    #[inline]
    pub fn is_terminator(&self, op: Op) -> bool {
        matches!(
            op,
            Op::Return
                | Op::Jump
                | Op::Branch
                | Op::Switch
                | Op::IndirectBranch
                | Op::Unreachable
                | Op::Resume
                | Op::CatchSwitch { .. }
                | Op::CatchReturn
                | Op::CleanupReturn
        ) || matches!(op, Op::Call(call) if matches!(self.calls[call].kind, CallKind::Invoke | CallKind::Branch(_)))
    }

    /// The operands of a record's location, and the address of its store if it has one.
    #[inline]
    pub fn location(&self, record: &Record) -> (&[Operand], Option<&Operand>) {
        match (record.kind, self.operands(record.operands)) {
            (RecordKind::Value { store: Some(_), .. }, [location @ .., address]) => {
                (location, Some(address))
            }
            (_, location) => (location, None),
        }
    }
}
