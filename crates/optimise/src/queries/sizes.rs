//! How far an address is from the two ends of its object.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use varloc_mir::generic::{BinaryOp, Builder, Comparison, Function, Inst, Op};
use varloc_mir::ir::{Definition, Flags, Immediate, Module, SymbolData, Type, Value};

use crate::analysis::{direct_callee, is_exact};

/// How many values one query may look at. That also ends the search round a loop.
const BUDGET: u32 = 64;

/// Where an address comes from.
enum Source {
    /// It starts an object whose size is the product of these.
    Object(SmallVec<[Value; 2]>),
    Step {
        from: Value,
        distance: Value,
    },
    OneOf(Vec<Value>),
}

/// The bytes of an object before an address, and from it on. One is negative if it is outside.
#[derive(Clone, Copy)]
struct Room {
    before: i64,
    after: i64,
}

pub struct Sizes(FxHashMap<Value, Source>);

impl Sizes {
    pub fn new(module: &Module, function: &Function) -> Self {
        let mut sources = FxHashMap::default();
        for block in function.layout.iter().map(|&block| &function.blocks[block]) {
            let found = |inst: &Inst| source(module, function, inst).map(|it| (inst.result(), it));
            sources.extend(block.insts.iter().filter_map(found));
            for edge in &block.edges {
                for (param, &arg) in function.blocks[edge.target].param_values().zip(&edge.args) {
                    if let Source::OneOf(args) =
                        sources.entry(param).or_insert(Source::OneOf(vec![]))
                    {
                        args.push(arg);
                    }
                }
            }
        }
        Sizes(sources)
    }

    /// What an `objectsize` gives, if that is known.
    pub fn answer(&self, b: &mut Builder<'_>, query: &Inst) -> Option<Value> {
        let Op::ObjectSize { minimum, dynamic } = query.op else { return None };
        let (address, ty) = (query.arg(0), b.ty(query.result()));
        let choose = if minimum { i64::min } else { i64::max };
        let size = match self.room(b, address, choose, &mut { BUDGET }) {
            Some(Room { before: 0.., after: after @ 0.. }) => b.constant(b.pointer(), after as u64),
            Some(_) => b.constant(b.pointer(), 0),
            None if dynamic => self.computed(b, address)?,
            None => return None,
        };
        (ty.bits() >= b.pointer().bits()).then(|| b.resize(size, ty, false))
    }

    /// Where there are several ways to an address, `choose` picks among their answers.
    fn room(
        &self,
        b: &Builder<'_>,
        address: Value,
        choose: fn(i64, i64) -> i64,
        budget: &mut u32,
    ) -> Option<Room> {
        *budget = budget.checked_sub(1)?;
        let values = &b.function.values;
        let constant = |value| values.as_signed_constant(values.resolve(value));
        let address = values.resolve(address);
        match self.0.get(&address) {
            None => fixed(b, address),
            Some(Source::Object(factors)) => {
                let times = |size: i64, &it| size.checked_mul(constant(it).filter(|&it| it >= 0)?);
                Some(Room { before: 0, after: factors.iter().try_fold(1, times)? })
            }
            Some(&Source::Step { from, distance }) => {
                let (distance, room) = (constant(distance)?, self.room(b, from, choose, budget)?);
                let before = room.before.checked_add(distance)?;
                Some(Room { before, after: room.after.checked_sub(distance)? })
            }
            Some(Source::OneOf(addresses)) => {
                let rooms = addresses.iter().map(|&it| self.room(b, it, choose, budget));
                rooms.collect::<Option<Vec<_>>>()?.into_iter().reduce(|a, b| Room {
                    before: choose(a.before, b.before),
                    after: choose(a.after, b.after),
                })
            }
        }
    }

    /// Code for the answer, if there is only one way to the address.
    fn computed(&self, b: &mut Builder<'_>, mut address: Value) -> Option<Value> {
        let (pointer, mut distances) = (b.pointer(), Vec::new());
        let (start, factors) = loop {
            address = b.function.values.resolve(address);
            match self.0.get(&address) {
                Some(&Source::Step { from, distance }) if distances.len() < BUDGET as usize => {
                    distances.push(distance);
                    address = from;
                }
                Some(Source::Object(factors)) => break (0, factors.clone()),
                Some(_) => return None,
                None => {
                    let Room { before, after } = fixed(b, address)?;
                    break (before, smallvec![b.constant(pointer, (before + after) as u64)]);
                }
            }
        };
        let [mut size, mut offset, zero] = [1, start as u64, 0].map(|it| b.constant(pointer, it));
        for factor in factors {
            let factor = b.resize(factor, pointer, false);
            size = b.binary(BinaryOp::Mul, size, factor);
        }
        distances.into_iter().for_each(|it| offset = b.binary(BinaryOp::Add, offset, it));
        let is_inside = b.compare(Comparison::Ule, offset, size);
        let rest = b.binary(BinaryOp::Sub, size, offset);
        Some(b.select(is_inside, rest, zero))
    }
}

fn source(module: &Module, function: &Function, inst: &Inst) -> Option<Source> {
    // A sum of integers may lead from one object to another.
    let stays_inside = || {
        function.facts.of(inst).flags.contains(Flags::IN_BOUNDS)
            || function.values.as_constant(inst.arg(1)).is_some()
    };
    let step = || Source::Step { from: inst.arg(0), distance: inst.arg(1) };
    match inst.op {
        Op::Advance => Some(step()),
        Op::Binary { op: BinaryOp::Add } => stays_inside().then(step),
        Op::Select => Some(Source::OneOf(vec![inst.arg(1), inst.arg(2)])),
        Op::StackAllocate { .. } => Some(Source::Object(smallvec![inst.arg(0)])),
        Op::Call { .. } if inst.results().len() == 1 => {
            let callee = &module.symbols[direct_callee(function, inst)?];
            let Definition::Function(callee) = &callee.definition else { return None };
            let is_integer = |&arg: &Value| matches!(function.values.ty(arg), Type::Int(_));
            let factor =
                |&index: &u32| inst.arg_values().nth(index as usize + 1).filter(is_integer);
            let factors: SmallVec<_> =
                callee.size_parameters.iter().map(factor).collect::<Option<_>>()?;
            (!factors.is_empty()).then_some(Source::Object(factors))
        }
        _ => None,
    }
}

/// For an address in a slot, or in data that nothing can replace.
fn fixed(b: &Builder<'_>, address: Value) -> Option<Room> {
    let (size, offset) = match b.function.values.as_immediate(address)? {
        Immediate::Slot { slot, offset } => (b.function.frame.slots[slot].size.into(), offset),
        Immediate::Symbol { symbol, offset } => match &b.module.symbols[symbol] {
            data @ SymbolData { definition: Definition::Data(Some(it)), .. } if is_exact(data) => {
                (it.size.try_into().ok()?, offset)
            }
            _ => return None,
        },
        _ => return None,
    };
    Some(Room { before: offset.into(), after: i64::checked_sub(size, offset.into())? })
}
