//! Puts constants and the addresses of symbols and slots in registers.
//!
//! A constant is made where it is used, and shared only
//! up to the next call or the block's end. A loop without calls has registers to spare, and its
//! first few constants are made once, before it.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::Selector;
use crate::aarch64::isa::{
    Access, AluOp, ConvertOp, Op, Precision, Reach, Register, Size, immediate,
};
use crate::analysis::{Cfg, Loops};
use crate::generic;
use crate::ir::{
    Attribute, Binding, Block, Definition, Immediate, Operand, Origin, Provenance, Symbol,
    ThreadLocal, Type, Value, Visibility,
};

/// How many constants one block, or one loop, keeps in registers at a time.
const SHARED: usize = 8;

/// How many vectors a loop keeps besides. They have more registers, and cost more to make.
const SHARED_VECTORS: usize = 16;

/// The linker reaches a symbol, but not any distance beyond it.
const MAX_SYMBOL_OFFSET: u32 = 1 << 20;

/// Something that needs no other value to be computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Constant {
    Immediate(Type, Immediate),
    /// The page of a symbol that is near.
    Page(Symbol, i32),
    Quad([u64; 2]),
    /// The bits of a vector, whatever its lanes, as the `f64` or `f128` that is as wide.
    Vector(Type, u128),
}

impl Constant {
    pub fn vector(width: u32, bits: u128) -> Constant {
        Constant::Vector(if width == 64 { Type::F64 } else { Type::F128 }, bits)
    }

    fn is_vector(self) -> bool {
        matches!(self, Constant::Vector(..))
    }
}

#[derive(Default)]
pub struct Constants {
    /// Those that the block has made. The one that was used last comes last.
    local: Vec<(Constant, Value)>,
    /// For each block of a loop without calls, the only block that enters the loop.
    preheaders: SecondaryMap<Block, PackedOption<Block>>,
    /// What has been added to each of those.
    hoisted: SecondaryMap<Block, Vec<(Constant, Value)>>,
}

impl Constants {
    pub fn new(function: &generic::Function, cfg: &Cfg, loops: Option<&Loops>) -> Self {
        let mut constants = Constants::default();
        let Some(loops) = loops else { return constants };
        let mut has_call = SecondaryMap::<Block, bool>::new();
        for &block in cfg.order().iter().rev() {
            let mut insts = function.blocks[block].insts.iter();
            has_call[block] |= insts.any(|inst| matches!(inst.op, generic::Op::Call { .. }));
            if let Some(header) = loops.enclosing(block) {
                has_call[header] |= has_call[block];
            }
        }
        for &block in cfg.order() {
            let Some(header) = loops.innermost(block).filter(|&header| !has_call[header]) else {
                continue;
            };
            constants.preheaders[block] = match *cfg.predecessors(header) {
                _ if block != header => constants.preheaders[header],
                [outside, next, ..] if cfg.rank(next) >= cfg.rank(header) => outside.into(),
                _ => None.into(),
            };
        }
        constants
    }

    /// Whether the block has some page or address of `symbol` at hand, but not this `page`.
    pub fn has_other_part(&self, symbol: Symbol, page: Constant) -> bool {
        let mut parts = self.local.iter().map(|&(made, _)| made).filter(|&made| match made {
            Constant::Page(own, _)
            | Constant::Immediate(_, Immediate::Symbol { symbol: own, .. }) => own == symbol,
            _ => false,
        });
        parts.clone().next().is_some() && parts.all(|part| part != page)
    }

    pub fn forget_local(&mut self) {
        self.local.clear();
    }
}

impl Selector<'_> {
    /// `value` in a register.
    pub(super) fn register(&mut self, value: Value) -> Operand {
        self.as_recomputable(value).map_or(value.into(), |constant| self.shared(constant))
    }

    /// `value` in a register, for an operand that may be `xzr`.
    pub(super) fn register_or_zero(&mut self, value: Value) -> Operand {
        if self.is_zero(value) { Register::ZERO.into() } else { self.register(value) }
    }

    /// `value` in a register that nothing else uses, if it is a constant. That is better where it
    /// must end up in one particular register.
    pub(super) fn own_register(&mut self, value: Value) -> Operand {
        let Some(constant) = self.as_recomputable(value) else { return value.into() };
        let register = self.materialise(constant);
        // A call site then says what it passes, and a join is found where its constant is.
        // Not so for a symbol, which lldb would not relocate.
        if let Constant::Immediate(_, Immediate::Bits(_) | Immediate::Slot { .. }) = constant {
            self.function.values.set_origin(register.value, Origin::Copy(value));
        }
        register
    }

    /// Whether all the bits of `value` are, or may as well be, zero.
    pub(super) fn is_zero(&self, value: Value) -> bool {
        matches!(
            self.function.values.as_immediate(value),
            Some(Immediate::Bits(0) | Immediate::Undefined)
        )
    }

    pub(super) fn integer(&mut self, size: Size, bits: u64) -> Operand {
        self.shared(Constant::Immediate(size.ty(), Immediate::Bits(bits)))
    }

    fn as_recomputable(&self, value: Value) -> Option<Constant> {
        let values = &self.function.values;
        let immediate = values.as_immediate(value)?;
        if let Some(bits) = values.vector_bits(value).filter(|_| immediate != Immediate::Undefined)
        {
            return Some(Constant::vector(values.ty(value).bits(), bits));
        }
        Some(match values.limbs(value) {
            Some(&[low, high]) => Constant::Quad([low, high]),
            _ => Constant::Immediate(values.ty(value), immediate),
        })
    }

    pub(super) fn shared(&mut self, constant: Constant) -> Operand {
        let find = |made: &[(Constant, Value)]| {
            made.iter().find(|(other, _)| *other == constant).map(|&(_, value)| value.into())
        };
        if let Some(preheader) = self.constants.preheaders[self.block].expand() {
            let hoisted = &self.constants.hoisted[preheader];
            if let Some(register) = find(hoisted) {
                return register;
            }
            let alike =
                hoisted.iter().filter(|(other, _)| other.is_vector() == constant.is_vector());
            if alike.count() < if constant.is_vector() { SHARED_VECTORS } else { SHARED } {
                return self.hoist(constant, preheader);
            }
        }
        let value = match self.constants.local.iter().position(|&(made, _)| made == constant) {
            Some(index) => self.constants.local.remove(index).1,
            None => self.materialise(constant).value,
        };
        if self.constants.local.len() == SHARED {
            self.constants.local.remove(0);
        }
        self.constants.local.push((constant, value));
        value.into()
    }

    fn hoist(&mut self, constant: Constant, preheader: Block) -> Operand {
        let register = self.at_end_of(preheader, |selector| selector.materialise(constant));
        self.constants.hoisted[preheader].push((constant, register.value));
        register
    }

    /// Adds instructions that leave the flags alone to a block that is done.
    pub(super) fn at_end_of(
        &mut self,
        block: Block,
        emit: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        let here = (self.block, self.from);
        (self.block, self.from) = (block, Provenance::default());
        let register = self.before_terminator(emit);
        (self.block, self.from) = here;
        register
    }

    pub(super) fn materialise_edge_arguments(&mut self) {
        let mut edges = std::mem::take(&mut self.function.blocks[self.block].edges);
        for arg in edges.iter_mut().flat_map(|edge| &mut edge.args) {
            if self.function.values.is_immediate(*arg) {
                *arg = self.before_terminator(|selector| selector.own_register(*arg)).value;
            } else if self.is_part_of_wider(*arg) {
                let (ty, source) = (self.ty(*arg), [(*arg).into()]);
                let copy = Op::Copy { access: Access::of(ty) };
                *arg = self.before_terminator(|selector| selector.compute(ty, copy, &source)).value;
            }
        }
        self.function.blocks[self.block].edges = edges;
    }

    /// Whether `value` has become the low bits of one that takes a larger spill slot. An edge cannot
    /// pass that, since an argument and its parameter may share a slot.
    fn is_part_of_wider(&self, value: Value) -> bool {
        self.ty(value).bits() <= 64 && self.ty(self.function.values.resolve(value)).bits() > 64
    }

    fn before_terminator(&mut self, emit: impl FnOnce(&mut Self) -> Operand) -> Operand {
        let terminator = self.function.blocks[self.block].insts.pop();
        let result = emit(self);
        self.function.blocks[self.block].insts.extend(terminator);
        result
    }

    fn materialise(&mut self, constant: Constant) -> Operand {
        match constant {
            Constant::Immediate(ty, Immediate::Bits(bits)) => self.number(ty, bits),
            Constant::Immediate(ty, Immediate::Symbol { symbol, offset }) => {
                self.symbol_address(ty, symbol, offset)
            }
            Constant::Immediate(ty, Immediate::Slot { slot, offset }) => {
                self.compute(ty, Op::SlotAddress { slot, offset }, &[])
            }
            Constant::Immediate(ty, _) => self.compute(ty, Op::Undefined, &[]),
            Constant::Page(symbol, offset) => {
                self.compute(Type::I64, Op::Page { symbol, offset, reach: Reach::Direct }, &[])
            }
            Constant::Vector(ty, bits) => self.vector_constant(ty, bits),
            Constant::Quad([low, 0]) => self.number(Type::F128, low),
            Constant::Quad([low, high]) => {
                let halves = [self.number(Type::F64, low), self.number(Type::I64, high)];
                self.compute(Type::F128, Op::InsertHigh, &halves)
            }
        }
    }

    /// A register that holds `bits`, and zeros above them.
    fn number(&mut self, ty: Type, bits: u64) -> Operand {
        let (size, precision) = (Size::of(ty), Precision::of(ty));
        if !ty.is_float() {
            return self.compute(ty, Op::Constant { size, bits }, &[]);
        }
        if let Some(encoded) = immediate::float(precision, bits) {
            return self.compute(ty, Op::FloatImmediate { precision, encoded }, &[]);
        }
        let source = if bits == 0 { Register::ZERO.into() } else { self.number(size.ty(), bits) };
        self.compute(ty, Op::Convert { op: ConvertOp::FromBits, size, precision }, &[source])
    }

    /// Whether `adrp` reaches this far past `symbol`, wherever the code is loaded.
    pub(super) fn is_near(&self, symbol: Symbol, offset: i32) -> bool {
        let data = &self.module.symbols[symbol];
        let is_defined = match self.module.symbols.definition(symbol) {
            Definition::Function(function) => function.is_defined,
            definition => *definition != Definition::Data(None),
        };
        let may_be_null = data.binding == Binding::Weak && !is_defined;
        let is_own = matches!(data.binding, Binding::Local | Binding::Private)
            || data.visibility == Visibility::Hidden;
        // The global offset table has room for a tag.
        let may_be_tagged = self.function.has(Attribute::TaggedGlobals)
            && matches!(self.module.symbols.definition(symbol), Definition::Data(_));
        (data.is_near || is_own)
            && !may_be_null
            && !may_be_tagged
            && offset.unsigned_abs() < MAX_SYMBOL_OFFSET
    }

    fn symbol_address(&mut self, ty: Type, symbol: Symbol, offset: i32) -> Operand {
        if self.is_near(symbol, offset) {
            return self.locate(symbol, offset, Reach::Direct);
        }
        if offset == 0 {
            return self.locate(symbol, 0, Reach::Got);
        }
        let start = self.symbol_address(ty, symbol, 0);
        let op = if offset < 0 { AluOp::Sub } else { AluOp::Add };
        let value = offset.unsigned_abs().into();
        if immediate::arithmetic(value).is_some() {
            return self.compute(ty, Op::Immediate { op, size: Size::X, value }, &[start]);
        }
        let distance = self.number(ty, value);
        self.compute(ty, Op::plain(op, Size::X), &[start, distance])
    }

    fn locate(&mut self, symbol: Symbol, offset: i32, reach: Reach) -> Operand {
        self.compute(Type::I64, Op::Locate { symbol, offset, reach }, &[])
    }

    pub(super) fn thread_local(&mut self, result: Value, symbol: Symbol) {
        let distance = match self.module.symbols[symbol].thread_local {
            Some(ThreadLocal::LocalExec) => {
                let thread = self.compute(Type::I64, Op::ThreadPointer, &[]);
                let high = self.compute(Type::I64, Op::AddHigh { symbol }, &[thread]);
                let add = Op::AddLow { symbol, offset: 0, reach: Reach::LocalExec };
                return self.define(result, add, &[high]);
            }
            Some(ThreadLocal::InitialExec) => self.locate(symbol, 0, Reach::InitialExec),
            Some(ThreadLocal::Dynamic) | None => {
                let distance = self.function.values.fresh(Type::I64);
                let fixed = Operand::at(distance, Register::general(0).place());
                self.emit(
                    Op::Locate { symbol, offset: 0, reach: Reach::Descriptor },
                    &[fixed],
                    &[],
                );
                distance.into()
            }
        };
        let thread = self.compute(Type::I64, Op::ThreadPointer, &[]);
        self.define(result, Op::plain(AluOp::Add, Size::X), &[thread, distance]);
    }
}
