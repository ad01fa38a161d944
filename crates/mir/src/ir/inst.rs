//! Instructions and their operands.

use std::fmt::Debug;
use std::num::NonZeroU32;

use cranelift_entity::packed_option::{PackedOption, ReservedValue};
use varloc_source::SiteId;

use super::facts::FactsId;
use super::{SignatureId, Slot, Symbol, Type, Value};

/// What the passes that serve every instruction set need to know about an operation.
pub trait Opcode: Copy + Debug + Eq + Send + Sync + 'static {
    /// The operation that takes a block's only edge.
    const JUMP: Self;

    /// Whether it ends a block. Every block has exactly one such instruction, its last.
    fn is_terminator(self) -> bool;

    /// Whether it only marks out the code's structure at the start of a block. Branches to the
    /// block may skip it.
    fn is_marker(self) -> bool {
        false
    }

    /// For a terminator, the index of the edge that an exception takes. If the block has no such
    /// edge, the exception goes on to the caller.
    fn unwind_edge(self) -> Option<usize> {
        None
    }

    /// Whether it receives an exception. It starts a *pad*, a block that only unwind edges lead to.
    fn is_pad(self) -> bool {
        false
    }

    fn side_effect(self) -> SideEffect;

    /// What it calls, on a machine whose debuggers look for parameters in the caller's frame.
    fn call_site(self) -> Option<CallSite> {
        None
    }

    /// The type that MIR text assumes for a number that is argument `index`.
    fn literal_type(self, _index: usize) -> LiteralType {
        LiteralType::Peer
    }
}

/// Where a number in MIR text gets its type from. If there is no such thing, it is an `i32`.
#[derive(Clone, Copy, Debug)]
pub enum LiteralType {
    /// The first argument that is a `%value`, or else the first result.
    Peer,
    /// The first result.
    Result,
    /// A lane of the first result.
    ResultLane,
    Pointer,
    Exactly(Type),
    /// The function's result at the same index.
    Returned,
    Parameter(SignatureId, usize),
}

#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    /// None if the callee is the first argument.
    pub callee: Option<Symbol>,
    pub is_tail: bool,
}

/// How far an instruction may be moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SideEffect {
    /// It may go wherever its operands are, or be deleted if unused.
    None,
    /// It may be deleted if unused, and it touches no memory. But some operands make it trap, so it
    /// must not move to where it would otherwise not run.
    MayTrap,
    /// It may be deleted if unused, but not moved past a write.
    Reads,
    /// It stays, and stays in order with all that read or write. Terminators write.
    Writes,
}

/// Somewhere that a running function keeps a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// A machine register, by a number below 64 that its target gives it.
    Register(u8),
    /// A spill slot.
    Slot(Slot),
    /// A wasm local.
    Local(u32),
    /// A slot of the wasm operand stack, counted from the bottom of the function's.
    Stack(u32),
}

/// A value that an instruction reads or writes, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// After allocation this may be [unnamed](Self::unnamed), as in a copy that an allocator added.
    pub value: Value,
    /// Before allocation, where the value must be; after it, where it is.
    pub place: Option<Place>,
}

impl Operand {
    pub fn at(value: Value, place: Place) -> Self {
        Operand { value, place: Some(place) }
    }

    /// Whatever is in `place`.
    pub fn unnamed(place: Place) -> Self {
        Operand::at(Value::reserved_value(), place)
    }

    /// The value, unless the operand is [unnamed](Self::unnamed).
    #[inline]
    pub fn name(self) -> Option<Value> {
        (!self.value.is_reserved_value()).then_some(self.value)
    }
}

impl From<Value> for Operand {
    #[inline]
    fn from(value: Value) -> Self {
        Operand { value, place: None }
    }
}

/// The rank of an instruction in its block's source order, by which records find their place.
pub type Position = NonZeroU32;

/// Where an instruction comes from. All that one instruction turns into share its provenance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Provenance {
    pub site: PackedOption<SiteId>,
    /// None for an instruction that is not at its own place in source order: it was moved,
    /// recomputed or added by a pass. Within a block, positions never decrease.
    pub position: Option<Position>,
}

impl Provenance {
    /// For an instruction of the same source that runs at some other time.
    pub fn moved(self) -> Self {
        Provenance { position: None, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst<Op> {
    pub op: Op,
    pub from: Provenance,
    /// See [`FactTable`](super::FactTable).
    pub(super) facts: PackedOption<FactsId>,
    operands: Operands,
}

/// How many operands an instruction holds without allocating.
const INLINE: usize = 3;

/// The results, then the arguments. With these, a generic instruction is no larger than a cache line.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Operands {
    /// Those beyond the first `count` are unnamed, and have no place.
    Few {
        results: u8,
        count: u8,
        all: [Operand; INLINE],
    },
    Many {
        results: u32,
        all: Box<[Operand]>,
    },
}

impl Operands {
    /// All of them, and how many are results.
    #[inline]
    fn get(&self) -> (&[Operand], usize) {
        match self {
            Operands::Few { results, count, all } => (&all[..(*count).into()], (*results).into()),
            Operands::Many { results, all } => (all, *results as usize),
        }
    }

    #[inline]
    fn get_mut(&mut self) -> (&mut [Operand], usize) {
        match self {
            Operands::Few { results, count, all } => {
                (&mut all[..(*count).into()], (*results).into())
            }
            Operands::Many { results, all } => (all, *results as usize),
        }
    }
}

impl<Op> Inst<Op> {
    /// Results and arguments are [`Value`]s or [`Operand`]s.
    #[inline]
    pub fn new(
        op: Op,
        results: &[impl Into<Operand> + Copy],
        args: &[impl Into<Operand> + Copy],
        from: Provenance,
    ) -> Self {
        let count = results.len() + args.len();
        let operand = |index: usize| match results.get(index) {
            Some(&result) => result.into(),
            None => args
                .get(index - results.len())
                .map_or(Value::reserved_value().into(), |&arg| arg.into()),
        };
        let operands = match count {
            ..=INLINE => {
                let all = [operand(0), operand(1), operand(2)];
                Operands::Few { results: results.len() as u8, count: count as u8, all }
            }
            _ => Operands::Many {
                results: results.len() as u32,
                all: (0..count).map(operand).collect(),
            },
        };
        Inst { op, from, facts: None.into(), operands }
    }

    /// An instruction with no results.
    pub fn consuming(op: Op, args: &[impl Into<Operand> + Copy], from: Provenance) -> Self {
        Inst::new(op, &[] as &[Value], args, from)
    }

    /// An instruction with no operands.
    pub fn bare(op: Op, from: Provenance) -> Self {
        Inst::consuming(op, &[] as &[Value], from)
    }

    /// The same operands under another operation, perhaps of another instruction set. It has no facts.
    pub fn with_op<New>(self, op: New) -> Inst<New> {
        Inst { op, from: self.from, facts: None.into(), operands: self.operands }
    }

    #[inline]
    pub fn results(&self) -> &[Operand] {
        let (all, results) = self.operands.get();
        &all[..results]
    }

    #[inline]
    pub fn results_mut(&mut self) -> &mut [Operand] {
        let count = self.results().len();
        &mut self.operands_mut()[..count]
    }

    #[inline]
    pub fn args(&self) -> &[Operand] {
        let (all, results) = self.operands.get();
        &all[results..]
    }

    #[inline]
    pub fn args_mut(&mut self) -> &mut [Operand] {
        self.facts = None.into();
        self.equal_args_mut()
    }

    /// The arguments, for putting equal values in their place. The facts stay.
    #[inline]
    pub fn equal_args_mut(&mut self) -> &mut [Operand] {
        let (all, results) = self.operands.get_mut();
        &mut all[results..]
    }

    /// The results, then the arguments.
    #[inline]
    pub fn operands(&self) -> &[Operand] {
        self.operands.get().0
    }

    /// Like the other ways to change operands, this forgets the instruction's facts.
    #[inline]
    pub fn operands_mut(&mut self) -> &mut [Operand] {
        self.facts = None.into();
        self.operands.get_mut().0
    }

    /// The first result.
    #[inline]
    pub fn result(&self) -> Value {
        self.results()[0].value
    }

    #[inline]
    pub fn arg(&self, index: usize) -> Value {
        self.args()[index].value
    }

    pub fn result_values(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator {
        self.results().iter().map(|result| result.value)
    }

    pub fn arg_values(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator {
        self.args().iter().map(|arg| arg.value)
    }
}
