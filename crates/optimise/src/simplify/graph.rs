//! How each value so far is computed, and the making of new ones.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::{PackedOption, ReservedValue};
use rustc_hash::{FxBuildHasher, FxHashMap};
use varloc_mir::analysis::{Cfg, Dominators, Scoped};
use varloc_mir::generic::{BinaryOp, Function, Inst, Op};
use varloc_mir::ir::{Block, Flags, Immediate, Provenance, Type, Value, low_bits};

use super::latest::Latest;
use super::loads::Contents;
use super::ranges::{Outcomes, Range};
use crate::analysis::{Memory, Point};
use crate::pass::Context;

/// How deep rules may call on other rules.
const MAX_DEPTH: u32 = 6;

/// An operation with no effect. Two that are equal give the same value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    /// Those beyond the operation's own are reserved values.
    pub args: [Value; 3],
}

impl Node {
    fn new(op: Op, ty: Type, flags: Flags, given: impl Iterator<Item = Value>) -> Self {
        let mut args = [Value::reserved_value(); 3];
        args.iter_mut().zip(given).for_each(|(arg, given)| *arg = given);
        Node { op, ty, flags, args }
    }
}

#[derive(Clone, Copy, Default)]
struct Definition {
    node: Option<Node>,
    block: PackedOption<Block>,
    /// The bits that are known to be zero.
    zeros: u64,
    /// For an immediate, the first that was seen of those equal to it.
    leader: PackedOption<Value>,
}

pub struct Graph<'a> {
    pub cx: &'a Context<'a>,
    pub function: &'a mut Function,
    pub cfg: &'a Cfg,
    pub tree: &'a Dominators,
    /// Where instructions go, and where they come from.
    pub point: Point,
    pub from: Provenance,
    pub has_cut_edges: bool,
    pub memory: Memory<'a>,
    pub contents: Contents,
    /// What the branches that lead here say about a value, and about two values.
    pub ranges: Scoped<Value, Option<Range>>,
    pub relations: Latest<[Value; 2], Outcomes>,
    definitions: SecondaryMap<Value, Definition>,
    /// The last value of each node. An earlier one can't dominate what is still to come.
    numbers: FxHashMap<Node, Value>,
    immediates: FxHashMap<(Type, Immediate), Value>,
    depth: u32,
}

impl<'a> Graph<'a> {
    pub fn new(
        cx: &'a Context<'a>,
        function: &'a mut Function,
        cfg: &'a Cfg,
        tree: &'a Dominators,
    ) -> Self {
        Graph {
            point: Point { block: function.entry(), index: 0 },
            from: Provenance::default(),
            has_cut_edges: false,
            memory: Memory::new(cx.module, cx.summaries, function, cfg),
            contents: Contents::default(),
            ranges: Scoped::with_capacity(function.values.count()),
            relations: Latest::default(),
            definitions: function.value_map(),
            numbers: FxHashMap::with_capacity_and_hasher(function.inst_count() / 2, FxBuildHasher),
            immediates: FxHashMap::with_capacity_and_hasher(function.layout.len(), FxBuildHasher),
            depth: 0,
            cx,
            function,
            cfg,
            tree,
        }
    }

    pub fn enter(&mut self, block: Block) {
        self.point = Point { block, index: 0 };
        self.ranges.enter(block, self.tree);
        for param in self.function.blocks[block].param_values() {
            self.definitions[param].block = block.into();
        }
    }

    /// The best name for a value here, which is a constant if a branch has shown it to be one.
    #[inline]
    pub fn operand(&mut self, value: Value) -> Value {
        let value = self.function.values.resolve(value);
        match self.ranges[value] {
            Some(Range { min, max }) if min == max => self.constant(self.ty(value), min),
            _ => self.leader(value),
        }
    }

    /// The same for the argument of an edge, where a constant would cost a move.
    pub fn passed(&mut self, value: Value) -> Value {
        let value = self.function.values.resolve(value);
        if self.ty(value) == Type::I1 { self.operand(value) } else { self.leader(value) }
    }

    /// The one name of all equal immediates.
    #[inline]
    pub fn leader(&mut self, value: Value) -> Value {
        let Some(immediate) = self.function.values.as_immediate(value) else { return value };
        let key = (self.ty(value), immediate);
        let leader = &mut self.definitions[value].leader;
        if leader.is_none() {
            *leader = (*self.immediates.entry(key).or_insert(value)).into();
        }
        leader.unwrap()
    }

    pub fn immediate(&mut self, ty: Type, immediate: Immediate) -> Value {
        let values = &mut self.function.values;
        *self.immediates.entry((ty, immediate)).or_insert_with(|| values.immediate(ty, immediate))
    }

    /// A constant, truncated or zero-extended to `ty`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        match ty.lane_bits() {
            width @ ..=64 => self.immediate(ty, Immediate::Bits(low_bits(bits, width))),
            _ => self.function.values.constant(ty, bits),
        }
    }

    pub fn truth(&mut self, holds: bool) -> Value {
        self.constant(Type::I1, holds.into())
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.values.ty(value)
    }

    pub fn bits(&self, value: Value) -> u32 {
        self.ty(value).bits()
    }

    /// The value of a constant that fits in 64 bits, whatever its type.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        let values = &self.function.values;
        values.as_constant(value).or_else(|| match values.limbs(value)? {
            [low, high @ ..] if high.iter().all(|&limb| limb == 0) => Some(*low),
            _ => None,
        })
    }

    pub fn node(&self, value: Value) -> Option<Node> {
        self.definitions[value].node
    }

    /// The operands, if `value` is the result of `op`.
    pub fn as_binary(&self, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
        let node = self.definitions[value].node.as_ref()?;
        let is_op = node.op == Op::Binary { op } || (node.op, op) == (Op::Advance, BinaryOp::Add);
        is_op.then_some((node.args[0], node.args[1]))
    }

    /// The same, where the second operand is a constant.
    pub fn as_binary_with(&self, value: Value, op: BinaryOp) -> Option<(Value, u64)> {
        let (a, b) = self.as_binary(value, op)?;
        Some((a, self.as_constant(b)?))
    }

    /// The operand, if `value` is the result of `op`.
    pub fn as_unary(&self, value: Value, op: Op) -> Option<Value> {
        self.definitions[value].node.as_ref().filter(|node| node.op == op).map(|node| node.args[0])
    }

    /// The bits of an integer of at most 64 that may be set.
    pub fn ones(&self, value: Value) -> u64 {
        let unknown = || low_bits(!self.definitions[value].zeros, self.bits(value));
        self.function.values.as_constant(value).unwrap_or_else(unknown)
    }

    /// Whether `value` exists on every way into `block`.
    pub fn is_defined_before(&self, value: Value, block: Block) -> bool {
        let home = self.definitions[value].block.expand();
        home.is_none_or(|home| home != block && self.tree.dominates(home, block))
    }

    /// A better value for the result of an instruction with no effect, if there is one.
    pub fn pure(&mut self, inst: &Inst) -> Option<Value> {
        if inst.args().len() > 3 {
            return None;
        }
        let (result, flags) = (inst.result(), self.function.facts.of(inst).flags);
        let node = Node::new(inst.op, self.ty(result), flags, inst.arg_values());
        self.improve(node).or_else(|| {
            self.define(result, node);
            None
        })
    }

    /// The value of an operation, for which it adds an instruction only if it must.
    pub fn make(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        let node = Node::new(op, ty, flags, args.iter().copied());
        self.improve(node).unwrap_or_else(|| {
            let result = self.function.values.fresh(ty);
            let mut inst = Inst::new(op, &[result], args, self.from);
            self.function.facts.state(&mut inst, flags.into());
            self.define(result, node);
            self.push(inst);
            result
        })
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.make(Op::Binary { op }, self.ty(a), Flags::empty(), &[a, b])
    }

    /// `a op constant`.
    pub fn binary_with(&mut self, op: BinaryOp, a: Value, constant: u64) -> Value {
        let b = self.constant(self.ty(a), constant);
        self.binary(op, a, b)
    }

    pub fn unary(&mut self, op: Op, ty: Type, a: Value) -> Value {
        self.make(op, ty, Flags::empty(), &[a])
    }

    /// Appends an instruction to the present block, as it is.
    pub fn push(&mut self, inst: Inst) {
        for result in inst.result_values() {
            self.definitions[result].block = self.point.block.into();
        }
        self.memory.addresses.note(self.function, &inst);
        self.function.blocks[self.point.block].insts.push(inst);
    }

    fn improve(&mut self, node: Node) -> Option<Value> {
        self.depth += 1;
        let rewritten = (self.depth <= MAX_DEPTH).then(|| self.rewrite(node)).flatten();
        self.depth -= 1;
        rewritten.or_else(|| self.find(&node))
    }

    fn find(&self, node: &Node) -> Option<Value> {
        let known = self.numbers.get(node).copied()?;
        self.tree
            .dominates(self.definitions[known].block.unwrap(), self.point.block)
            .then_some(known)
    }

    fn define(&mut self, value: Value, node: Node) {
        let zeros = !self.possible_ones(node);
        self.definitions[value] = Definition { node: Some(node), zeros, ..Definition::default() };
        self.numbers.insert(node, value);
    }

    /// Applies the first rule that fits.
    fn rewrite(&mut self, node: Node) -> Option<Value> {
        let Node { op, ty, args: [a, b, c], .. } = node;
        let is_scalar = |value: Value| value.is_reserved_value() || !self.ty(value).is_vector();
        if ty.is_vector() || !is_scalar(a) {
            return self.vector(node);
        }
        match op {
            Op::Advance => self.arithmetic(BinaryOp::Add, node),
            Op::Binary { op } => self.arithmetic(op, node),
            Op::RotateLeft | Op::Bits { .. } | Op::MultiplyHigh { .. } => {
                self.count_or_rotate(node)
            }
            Op::Compare { relation } => self.comparison(relation, a, b),
            Op::Select => self.selection(a, b, c),
            Op::ZeroExtend => self.zero_extension(a, ty),
            Op::SignExtend => self.sign_extension(a, ty),
            Op::Truncate => self.truncation(a, ty),
            Op::Bitcast => self.bitcast(a, ty),
            _ => self.float(node),
        }
    }
}
