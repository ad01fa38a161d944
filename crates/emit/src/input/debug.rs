//! How one function's code relates to its source.

use varloc_history::Histories;
use varloc_source::{Instance, LabelId, ScopeId, SiteId, VariableId};

use crate::{Location, SymbolId, Target};

/// The debug information of one [`Function`](crate::Function), whose offsets it uses.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionDebug {
    /// The function in the source.
    pub subprogram: ScopeId,
    /// Where each run of instructions comes from. Offsets do not decrease, and of several rows at
    /// one offset the last counts. The addresses of blocks and inlined calls follow from the rows.
    /// Code before the first row belongs to the function's opening line.
    pub rows: Vec<Row>,
    /// What [`Base::Frame`](crate::Base::Frame) means.
    pub frame_base: Option<FrameBase>,
    /// The variable for each variable number in `histories`. Those not listed have no location.
    pub variables: Vec<Instance<VariableId>>,
    /// The label for each label number in `histories`.
    pub labels: Vec<Instance<LabelId>>,
    /// Where the variables and labels are.
    pub histories: Histories<Location>,
    /// Every call that the function makes, tail calls included, or else none of them. They give
    /// its callees their [entry values](crate::Origin::EntryValue).
    pub calls: Option<Vec<Call>>,
}

impl FunctionDebug {
    /// A function with no rows and no located variables.
    pub fn new(subprogram: ScopeId) -> Self {
        FunctionDebug {
            subprogram,
            rows: Vec::new(),
            frame_base: None,
            variables: Vec::new(),
            labels: Vec::new(),
            histories: Histories::default(),
            calls: None,
        }
    }

    /// Whether every place that it names is one that `target` has.
    pub(crate) fn suits(&self, target: Target) -> bool {
        let has_registers = target.description().has_registers;
        let has = |location: &Location| {
            let mut needs = location.operands.iter().filter_map(|it| it.origin.needs_registers());
            needs.all(|needs_registers| needs_registers == has_registers)
        };
        let spans = (0..self.variables.len() as u32).flat_map(|it| self.histories.variable(it));
        let mut arguments = self.calls.iter().flatten().flat_map(|call| &call.arguments);
        let has_base = self.frame_base.is_none_or(|base| match base {
            FrameBase::Local(_) | FrameBase::StackPointer => !has_registers,
            FrameBase::Register(_) | FrameBase::Cfa => has_registers,
        });
        has_base
            && spans.flat_map(|span| span.pieces).all(|piece| has(&piece.location))
            && arguments.all(|(_, location)| has_registers && has(location))
    }
}

/// The source of the instructions from one offset up to the next row's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The offset of the first instruction.
    pub offset: u32,
    /// Its source. With none it has line 0, in the scope of the row before.
    pub site: Option<SiteId>,
    /// Whether a debugger may stop here for this line.
    pub is_statement: bool,
    /// Whether a breakpoint on the function belongs here.
    pub is_prologue_end: bool,
    /// Whether the code has the site's line. Without that it has line 0, in the site's scope.
    pub has_line: bool,
    /// Whether a breakpoint belongs at this statement too, though an earlier row has its line.
    /// Debuggers take only a line's first row in each block, so this row gets a block of its own.
    pub is_copy: bool,
}

impl Row {
    /// A row at which a debugger may stop.
    pub fn new(offset: u32, site: Option<SiteId>) -> Self {
        Row {
            offset,
            site,
            is_statement: true,
            is_prologue_end: false,
            has_line: true,
            is_copy: false,
        }
    }
}

/// A call instruction, and the values that it passes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The offset just after the instruction.
    pub end: u32,
    /// The function that it calls, if it names one.
    pub callee: Option<SymbolId>,
    /// Whether the caller's frame is gone while the callee runs.
    pub is_tail: bool,
    /// Registers by DWARF number, each with how to work out the value that it passes. That must
    /// stay true until the call returns, so it may read nothing that the callee can change.
    pub arguments: Vec<(u16, Location)>,
}

impl Call {
    /// An ordinary call with no known arguments.
    pub fn new(end: u32, callee: Option<SymbolId>) -> Self {
        Call { end, callee, is_tail: false, arguments: Vec::new() }
    }
}

/// The address from which a function's stack slots are measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrameBase {
    /// The value of a WebAssembly local.
    Local(u32),
    /// The value of WebAssembly's `__stack_pointer`. It is wrong in callers' frames, so it suits
    /// only a function with no stack slots.
    StackPointer,
    /// The value of the register with this DWARF number.
    Register(u16),
    /// The canonical frame address, as the function's [`FrameRule`](crate::FrameRule)s give it.
    Cfa,
}
