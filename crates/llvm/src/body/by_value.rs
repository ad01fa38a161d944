//! Hides the members of a parameter in memory that the optimiser may have left out of date.
//!
//! The memory of such a parameter is the function's own, so a store to it is deleted if nothing reads
//! it afterwards, and no record says that the source assigned it. Bytes are therefore sure to be
//! right only while some path will still read them.
//!
//! ```text
//!   #dbg_declare(%p, p)       p at %p
//!   %a = load %p              p.b at %p + 4       `p.a = 1` may have stood here
//!   %b = load %p + 4          p is unavailable
//! ```

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Function, Inst, Op};
use varloc_mir::ir::{Assignment, Block, Description, Record, RecordKind, Value};
use varloc_source::{
    BinaryOp, Expression, Fragment, Instance, Modifier, Operation, Program, ScopeKind, TypeId,
    TypeKind, VariableId, Yield,
};

use crate::lower::debug::DebugInfo;

/// A bit for each piece of the object.
type Pieces = u64;

/// How many of a function's parameters are followed. Any more are unavailable throughout.
const MAX_FOLLOWED: usize = 64;

/// `owned` are the addresses of the parameters whose memory nobody reads after the function returns.
pub fn lower(
    function: &mut Function,
    cfg: &Cfg,
    owned: &FxHashSet<Value>,
    debug: &DebugInfo,
    source: &Program,
) {
    if owned.is_empty() || !may_lack_stores(function, source) {
        return;
    }
    let entry = function.entry();
    let home = |record: &Record| {
        let Assignment { variable, fragment: None, description: Some(known) } =
            record.assignment()?
        else {
            return None;
        };
        let address = *known.operands.first().filter(|address| owned.contains(address))?;
        let bits: u32 = debug.extent(variable.id).bits?.try_into().ok()?;
        let is_home = known.expression == Expression::ADDRESS && is_assignable(source, *variable);
        is_home.then_some((*variable, address, bits))
    };
    let mut homes = Vec::new();
    function.blocks[entry].records.retain(|record| home(record).map(|it| homes.push(it)).is_none());
    function.has_untracked_variables |= homes.len() > MAX_FOLLOWED;
    for &(variable, address, bits) in homes.iter().take(MAX_FOLLOWED) {
        Object::new(function, cfg, variable, address, bits / 8).describe(function, cfg);
    }
}

/// `clang -Og`, which is known by its `llvm.fake.use`, does not delete dead stores.
fn may_lack_stores(function: &Function, source: &Program) -> bool {
    let kind = |scope| &source.scopes[scope].kind;
    let Some(ScopeKind::Subprogram(subprogram)) = function.subprogram.map(kind) else {
        return false;
    };
    matches!(subprogram.unit.map(kind), Some(ScopeKind::Unit(unit)) if unit.is_optimised)
        && !function.insts().any(|inst| inst.op == Op::Keep)
}

/// Whether this is a parameter of the function itself, and not `const`.
fn is_assignable(source: &Program, variable: Instance<VariableId>) -> bool {
    let data = &source.variables[variable.id];
    let is_constant = |ty: TypeId| {
        matches!(source.types[ty].kind, TypeKind::Derived { modifier: Modifier::Const, .. })
    };
    data.argument.is_some() && variable.inlined_at.is_none() && !data.ty.is_some_and(is_constant)
}

#[derive(Clone)]
struct Access {
    position: u32,
    bytes: Range<u32>,
    is_write: bool,
}

struct Object {
    variable: Instance<VariableId>,
    address: Value,
    /// The offsets at which the pieces start, and the size.
    cuts: Vec<u32>,
    accesses: SecondaryMap<Block, Vec<Access>>,
}

impl Object {
    fn new(
        function: &Function,
        cfg: &Cfg,
        variable: Instance<VariableId>,
        address: Value,
        size: u32,
    ) -> Self {
        let mut offsets = FxHashMap::from_iter([(address, 0u32)]);
        let mut accesses = SecondaryMap::<Block, Vec<Access>>::new();
        for &block in cfg.order() {
            for inst in &function.blocks[block].insts {
                for (index, arg) in inst.arg_values().enumerate() {
                    let Some(&start) = offsets.get(&arg) else { continue };
                    let end =
                        |length: u64| u64::from(start).saturating_add(length).min(size.into());
                    let (length, is_write) = match use_of(function, inst, index) {
                        Use::Advances(distance) => {
                            offsets.insert(inst.result(), end(distance) as u32);
                            continue;
                        }
                        Use::Reads(length) => (length, false),
                        Use::Writes(length) => (length, true),
                        // Nothing says how much a callee reads from a member's address.
                        Use::Passes if start == 0 => (u64::MAX, false),
                        Use::Passes | Use::Other => continue,
                    };
                    let position = inst.from.position.map_or(0, u32::from);
                    let bytes = start..end(length) as u32;
                    accesses[block].push(Access { position, bytes, is_write });
                }
            }
        }
        let ends = accesses.values().flatten().flat_map(|it| [it.bytes.start, it.bytes.end]);
        let mut cuts: Vec<u32> = ends.chain([0]).filter(|&cut| cut < size).collect();
        cuts.sort_unstable();
        cuts.dedup();
        cuts.truncate(Pieces::BITS as usize);
        cuts.push(size);
        Object { variable, address, cuts, accesses }
    }

    fn pieces(&self, is_member: impl Fn(u32, u32) -> bool) -> Pieces {
        let pieces = self.cuts.windows(2).enumerate();
        pieces.filter(|(_, ends)| is_member(ends[0], ends[1])).map(|(index, _)| 1 << index).sum()
    }

    /// What will be read before an access, given what will be after it.
    fn live_before(&self, live: Pieces, Access { bytes, is_write, .. }: &Access) -> Pieces {
        match is_write {
            true => live & !self.pieces(|start, end| start < bytes.end && bytes.start < end),
            false => live | self.pieces(|start, end| bytes.start <= start && end <= bytes.end),
        }
    }

    /// What will be read after each block.
    fn liveness(&self, function: &Function, cfg: &Cfg) -> SecondaryMap<Block, Pieces> {
        let mut leaving = SecondaryMap::new();
        let mut pending = function.layout.clone();
        while let Some(block) = pending.pop() {
            let accesses = self.accesses[block].iter();
            let live = accesses.rfold(leaving[block], |live, it| self.live_before(live, it));
            for &source in cfg.predecessors(block) {
                if live & !leaving[source] != 0 {
                    leaving[source] |= live;
                    pending.push(source);
                }
            }
        }
        leaving
    }

    fn describe(&self, function: &mut Function, cfg: &Cfg) {
        let leaving = self.liveness(function, cfg);
        let bits = function.values.ty(self.address).bits() as u8;
        for &block in cfg.order() {
            let (mut live, mut changes) = (leaving[block], Vec::new());
            for access in self.accesses[block].iter().rev() {
                let before = self.live_before(live, access);
                changes.extend((before != live).then_some((access.position, live)));
                live = before;
            }
            let sources = cfg.predecessors(block);
            if sources.is_empty() || sources.iter().any(|&source| leaving[source] != live) {
                changes.push((0, live));
            }
            let records = &mut function.blocks[block].records;
            for &(after, live) in changes.iter().rev() {
                let assign = |assignment| Record::new(after, RecordKind::Assign(assignment));
                records.extend(self.assignments(live, bits).map(assign));
            }
            if !changes.is_empty() {
                records.sort_by_key(|record| record.after);
            }
        }
    }

    /// Says that these pieces are in memory, and no others. An address has `bits` bits.
    fn assignments(&self, live: Pieces, bits: u8) -> impl Iterator<Item = Assignment> {
        let assign = |fragment, expression: Option<Expression>| Assignment {
            variable: self.variable,
            fragment,
            description: expression
                .map(|expression| Description { expression, operands: smallvec![self.address] }),
        };
        let is_whole = live == self.pieces(|_, _| true);
        let known = (0..).zip(self.cuts.windows(2));
        let known = known.filter(move |(index, _)| !is_whole && live >> index & 1 == 1);
        let pieces = known.map(move |(_, ends)| {
            let fragment = Fragment { offset: 8 * ends[0], size: 8 * (ends[1] - ends[0]) };
            let distance = Operation::Constant { bits, value: ends[0].into() };
            let sum = [Operation::Operand(0), distance, Operation::Binary(BinaryOp::Add)];
            assign(Some(fragment), Some(Expression::new(&sum, Yield::Address)))
        });
        std::iter::once(assign(None, is_whole.then_some(Expression::ADDRESS))).chain(pieces)
    }
}

/// What an instruction does with an address, in bytes.
enum Use {
    Advances(u64),
    Reads(u64),
    Writes(u64),
    Passes,
    Other,
}

fn use_of(function: &Function, inst: &Inst, index: usize) -> Use {
    let constant = |index| function.values.as_constant(inst.arg(index));
    match (inst.op, index) {
        (Op::Advance | Op::Binary { op: BinaryOp::Add }, 0) => {
            constant(1).map_or(Use::Other, Use::Advances)
        }
        (Op::Load { memory, .. }, 0) => Use::Reads(memory.bytes().into()),
        (Op::MemoryCopy { .. }, 1) => Use::Reads(constant(2).unwrap_or(0)),
        (Op::Store { memory, .. }, 0) => Use::Writes(memory.bytes().into()),
        (Op::MemoryCopy { .. } | Op::MemoryFill { .. }, 0) => {
            Use::Writes(constant(2).unwrap_or(u64::MAX))
        }
        (Op::Call { .. } | Op::Assembly { .. }, _) => Use::Passes,
        _ => Use::Other,
    }
}
