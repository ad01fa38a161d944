//! What each value would point to if it were an address, and which objects others can reach.

use cranelift_entity::{EntitySet, SecondaryMap};
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{BinaryOp, Function, Inst, Op};
use varloc_mir::ir::{
    Definition, Flags, Immediate, Module, Parameter, Passing, PointerFlags, Slot, Symbol, Value,
    Values,
};

/// How many times the function is gone through, to follow pointers round loops.
const MAX_ROUNDS: usize = 3;

/// The object that an address lies in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Object {
    /// The address is null or undefined.
    Nothing,
    Slot(Slot),
    Global(Symbol),
    /// That of a `noalias` parameter or result, which no unrelated pointer reaches.
    Exclusive(Value),
    /// The same, where nothing writes it while the function runs.
    Frozen,
    /// One that existed before the function was called.
    Older,
    /// Any that has escaped: the address comes from memory or from a call.
    Escaped,
    #[default]
    Any,
}

impl Object {
    /// What an address points to if it may be either.
    fn or(self, other: Object) -> Object {
        use Object::{Escaped, Frozen, Global, Nothing, Older};
        match (self, other) {
            _ if self == other => self,
            (Nothing, it) | (it, Nothing) => it,
            (Global(_) | Older | Frozen, Global(_) | Older | Frozen) => Older,
            (Global(_) | Older | Frozen | Escaped, Global(_) | Older | Frozen | Escaped) => Escaped,
            _ => Object::Any,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Base {
    Value(Value),
    Slot(Slot),
    Symbol(Symbol),
}

/// An address as a constant distance from another.
#[derive(Clone, Copy)]
pub struct Address {
    pub base: Base,
    pub offset: i64,
    pub object: Object,
}

pub struct Addresses<'a> {
    module: &'a Module,
    known: SecondaryMap<Value, Known>,
    escaped_slots: EntitySet<Slot>,
    escaped_values: EntitySet<Value>,
    has_exclusives: bool,
}

#[derive(Clone, Copy, Default)]
struct Known {
    object: Object,
    /// The value that this is a constant distance from.
    from: Option<(Value, i32)>,
}

/// The code that makes one address of another. Only that is gone through more than once.
#[derive(Clone, Copy)]
enum Step<'f> {
    Inst(&'f Inst),
    Edge { param: Value, arg: Value, is_backward: bool },
}

impl<'a> Addresses<'a> {
    pub fn new(module: &'a Module, function: &Function, cfg: &Cfg) -> Self {
        let (escaped_slots, escaped_values, has_exclusives) = Default::default();
        let mut this = Addresses {
            module,
            known: function.value_map(),
            escaped_slots,
            escaped_values,
            has_exclusives,
        };
        let params = function.blocks[function.entry()].param_values();
        for (param, declared) in params.zip(&function.signature.params) {
            this.known[param].object = object_of_parameter(param, declared);
            this.has_exclusives |= this.known[param].object == Object::Exclusive(param);
        }
        this.assume_of_joins(function, cfg, Object::Nothing);
        let steps = this.steps(function, cfg);
        if !(0..MAX_ROUNDS).any(|_| this.propagate(function, &steps)) {
            this.assume_of_joins(function, cfg, Object::Any);
            this.propagate(function, &steps);
        }
        if this.has_exclusives || !function.frame.slots.is_empty() {
            this.find_escapes(function, cfg);
        }
        this
    }

    pub fn of(&self, values: &Values, value: Value) -> Address {
        let object = self.object(values, value);
        let (base, offset) = match (values.as_immediate(value), self.known[value].from) {
            (Some(Immediate::Slot { slot, offset }), _) => (Base::Slot(slot), offset),
            (Some(Immediate::Symbol { symbol, offset }), _) => (Base::Symbol(symbol), offset),
            (_, Some((base, offset))) => (Base::Value(base), offset),
            _ => (Base::Value(value), 0),
        };
        Address { base, offset: offset.into(), object }
    }

    #[inline]
    pub fn object(&self, values: &Values, value: Value) -> Object {
        match values.as_immediate(value) {
            None => self.known[value].object,
            Some(Immediate::Bits(0) | Immediate::Undefined) => Object::Nothing,
            Some(Immediate::Slot { slot, .. }) => Object::Slot(slot),
            Some(Immediate::Symbol { symbol, .. }) => {
                match self.module.symbols[symbol].definition {
                    Definition::Alias { .. } => Object::Older,
                    _ => Object::Global(symbol),
                }
            }
            Some(_) => Object::Escaped,
        }
    }

    /// Whether a call, or a pointer that comes from memory, may reach the object.
    pub fn has_escaped(&self, object: Object) -> bool {
        match object {
            Object::Slot(slot) => self.escaped_slots.contains(slot),
            Object::Exclusive(value) => self.escaped_values.contains(value),
            _ => true,
        }
    }

    pub fn may_be_the_same(&self, a: Object, b: Object) -> bool {
        use Object::{Any, Escaped, Exclusive, Frozen, Global, Nothing, Older, Slot};
        match (a, b) {
            // Null may be the base of an address that is really an integer.
            (Any | Nothing, _) | (_, Any | Nothing) => true,
            (Escaped, other) | (other, Escaped) => self.has_escaped(other),
            (Older | Frozen, Older | Frozen | Global(_)) | (Global(_), Older | Frozen) => true,
            (Slot(_) | Global(_) | Exclusive(_) | Older | Frozen, _) => a == b,
        }
    }

    /// Learns about the results of an instruction, which may be new or changed.
    pub fn note(&mut self, function: &Function, inst: &Inst) {
        let values = &function.values;
        match inst.op {
            Op::Advance | Op::Binary { op: BinaryOp::Add } => {
                let (start, distance) = (inst.arg(0), values.as_signed_constant(inst.arg(1)));
                let (base, before) = self.known[start].from.unwrap_or((start, 0));
                let offset = distance.and_then(|it| before.checked_add(it.try_into().ok()?));
                let stays_inside = inst.op == Op::Advance
                    || distance.is_some()
                    || function.facts.of(inst).flags.contains(Flags::IN_BOUNDS);
                let object = match self.object(values, start) {
                    Object::Nothing => Object::Any,
                    object if stays_inside => object,
                    _ => Object::Any,
                };
                self.known[inst.result()] = Known { object, from: offset.map(|it| (base, it)) };
            }
            Op::Select => {
                let [a, b] = [1, 2].map(|index| self.object(values, inst.arg(index)));
                self.known[inst.result()].object = a.or(b);
            }
            Op::Load { .. } => self.known[inst.result()].object = Object::Escaped,
            Op::ThreadLocalAddress { .. } => self.known[inst.result()].object = Object::Older,
            Op::Call { signature, .. } => {
                let declared = &function.signatures[signature].results;
                for (result, declared) in inst.result_values().zip(declared) {
                    let is_new = declared.facts.flags.contains(PointerFlags::NO_ALIAS);
                    let object = if is_new { Object::Exclusive(result) } else { Object::Escaped };
                    self.known[result].object = object;
                    self.has_exclusives |= is_new;
                }
            }
            _ => {}
        }
    }

    fn assume_of_joins(&mut self, function: &Function, cfg: &Cfg, object: Object) {
        let params = cfg.order()[1..].iter().flat_map(|&it| function.blocks[it].param_values());
        params.for_each(|param| self.known[param].object = object);
    }

    /// Notes the results that depend on no other address, and lists the code that makes the rest.
    fn steps<'f>(&mut self, function: &'f Function, cfg: &Cfg) -> Vec<Step<'f>> {
        let mut steps = Vec::with_capacity(function.values.count() / 2);
        for &id in cfg.order() {
            let block = &function.blocks[id];
            for inst in &block.insts {
                match inst.op {
                    Op::Advance | Op::Binary { op: BinaryOp::Add } | Op::Select => {
                        steps.push(Step::Inst(inst))
                    }
                    _ => self.note(function, inst),
                }
            }
            for edge in block.edges.iter().filter(|edge| !edge.args.is_empty()) {
                let is_backward = cfg.rank(edge.target) <= cfg.rank(id);
                let pairs = function.blocks[edge.target].param_values().zip(&edge.args);
                steps.extend(pairs.map(|(param, &arg)| Step::Edge { param, arg, is_backward }));
            }
        }
        steps
    }

    /// One round. Says whether the edges that lead backwards brought nothing new.
    fn propagate(&mut self, function: &Function, steps: &[Step<'_>]) -> bool {
        let mut is_settled = true;
        for &step in steps {
            match step {
                Step::Inst(inst) => self.note(function, inst),
                Step::Edge { param, arg, is_backward } => {
                    let old = self.known[param].object;
                    let new = old.or(self.object(&function.values, arg));
                    is_settled &= new == old || !is_backward;
                    self.known[param].object = new;
                }
            }
        }
        is_settled
    }

    /// An object escapes wherever its address goes that this analysis does not follow.
    fn find_escapes(&mut self, function: &Function, cfg: &Cfg) {
        let values = &function.values;
        for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
            for inst in &block.insts {
                let accessed = match inst.op {
                    Op::Compare { .. } | Op::Lifetime { .. } | Op::MemoryCopy { .. } => continue,
                    Op::Load { .. } | Op::Store { .. } | Op::MemoryFill { .. } => 1,
                    _ => 0,
                };
                for (index, arg) in inst.arg_values().enumerate().skip(accessed) {
                    let follower = match inst.op {
                        Op::Advance | Op::Binary { .. } if index == 0 => Some(inst.result()),
                        Op::Select => Some(inst.result()),
                        _ => None,
                    };
                    self.flow(values, arg, follower);
                }
            }
            for edge in block.edges.iter().filter(|edge| !edge.args.is_empty()) {
                for (param, &arg) in function.blocks[edge.target].param_values().zip(&edge.args) {
                    self.flow(values, arg, Some(param));
                }
            }
        }
    }

    #[inline]
    fn flow(&mut self, values: &Values, address: Value, follower: Option<Value>) {
        match self.object(values, address) {
            object if follower.is_some_and(|it| self.known[it].object == object) => false,
            Object::Slot(slot) => self.escaped_slots.insert(slot),
            Object::Exclusive(value) => self.escaped_values.insert(value),
            _ => false,
        };
    }
}

fn object_of_parameter(param: Value, declared: &Parameter) -> Object {
    let flags = declared.facts.flags;
    match declared.passing {
        Passing::Copied { .. } => Object::Exclusive(param),
        _ if flags.contains(PointerFlags::NO_ALIAS | PointerFlags::NEVER_WRITTEN) => Object::Frozen,
        _ if flags.contains(PointerFlags::NO_ALIAS) => Object::Exclusive(param),
        _ => Object::Older,
    }
}
