//! Debug records: what the source program does to its variables, between instructions.
//!
//! Records are kept beside a block's instructions, not among them, and name values, not places.
//! So a pass can move, replace and delete instructions without ever looking at one.

use smallvec::SmallVec;
use varloc_source::{Expression, Fragment, Instance, LabelId, Program, SiteId, VariableId};

use super::{AssignmentId, Slot, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The record takes effect just after the last instruction of its block whose
    /// [position](super::Position) is at most this, or at the block's start if there is none.
    pub after: u32,
    pub kind: RecordKind,
    /// Present on an assignment that `track-assignments` has yet to resolve: LLVM's `#dbg_assign`.
    pub link: Option<Box<Link>>,
}

/// Ties an assignment of the source to the stores that carry it out, wherever those now are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub assignment: AssignmentId,
    pub home: Home,
}

/// Where a whole variable starts in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// The offset is negative if the slot holds only a later part of the variable.
    Slot { slot: Slot, offset: i32 },
    /// At an address that is not a slot's.
    Elsewhere,
    /// The optimiser has lost the address.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// From here to its next record, the variable is as described.
    Assign(Assignment),
    /// The variable lives at the described address for as long as it exists. A parameter is there
    /// only from here on, since until now nothing has stored it.
    Declare(Assignment),
    Label(Instance<LabelId>),
    /// The source starts a statement here. Only a function that
    /// [has statements](super::Attribute::HasStatements) stops at these.
    Statement(SiteId),
    /// A call returns here, to a statement that is not over. Only `-Og` has these.
    Resume(SiteId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub variable: Instance<VariableId>,
    /// None for the whole variable.
    pub fragment: Option<Fragment>,
    /// None if the optimiser lost the value.
    pub description: Option<Description>,
}

/// An expression with its operands. Each operand has the width of its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Description {
    pub expression: Expression,
    pub operands: SmallVec<[Value; 2]>,
}

impl Record {
    pub fn new(after: u32, kind: RecordKind) -> Self {
        Record { after, kind, link: None }
    }

    #[inline]
    pub fn assignment(&self) -> Option<&Assignment> {
        match &self.kind {
            RecordKind::Assign(assignment) | RecordKind::Declare(assignment) => Some(assignment),
            RecordKind::Label(_) | RecordKind::Statement(_) | RecordKind::Resume(_) => None,
        }
    }

    #[inline]
    pub fn assignment_mut(&mut self) -> Option<&mut Assignment> {
        match &mut self.kind {
            RecordKind::Assign(assignment) | RecordKind::Declare(assignment) => Some(assignment),
            RecordKind::Label(_) | RecordKind::Statement(_) | RecordKind::Resume(_) => None,
        }
    }

    /// The statement that starts or resumes here.
    #[inline]
    pub fn site(&self) -> Option<SiteId> {
        match self.kind {
            RecordKind::Statement(site) | RecordKind::Resume(site) => Some(site),
            _ => None,
        }
    }

    /// The inlined call that the record belongs to.
    pub fn inlined_at(&self, source: &Program) -> Option<SiteId> {
        match &self.kind {
            RecordKind::Assign(it) | RecordKind::Declare(it) => it.variable.inlined_at,
            RecordKind::Label(label) => label.inlined_at,
            RecordKind::Statement(site) | RecordKind::Resume(site) => {
                source.sites[*site].inlined_at
            }
        }
    }

    /// The values that the record names.
    #[inline]
    pub fn operands(&self) -> &[Value] {
        let description = self.assignment().and_then(|assignment| assignment.description.as_ref());
        description.map_or(&[], |description| &description.operands)
    }
}
