//! Instruction selection: legal generic MIR to A64, still in SSA form.
//!
//! One walk translates each instruction where it stands, and looks back through the definitions of
//! its arguments for what it can absorb: a shift, an extension, an offset, a comparison. A sweep
//! then deletes what nothing uses any more. So no instruction moves, and none needs to know its
//! users.
//!
//! ```text
//! %2 = shl %1, 3                 %4 = ldr x [%0, %1, lsl 3]
//! %3 = add %0, %2        =>
//! %4 = load %3
//! ```
//!
//! Afterwards no operand is an immediate, the blocks are in their final order, and an operand has
//! a place only where the calling convention or inline assembly fixes one.

mod address;
mod arithmetic;
mod assembly;
mod atomic;
mod bits;
mod call;
mod cold;
mod condition;
mod constant;
mod definitions;
mod division;
mod edges;
mod entry;
mod float;
mod intrinsic;
mod order;
mod sweep;
mod vector;

use cranelift_entity::SecondaryMap;

use self::constant::Constants;
use self::definitions::Definitions;
use self::entry::Incoming;
use self::intrinsic::Lists;
use super::isa::{Access, AluOp, Condition, Function, Inst, Op, Register, Size};
use crate::analysis::{Cfg, Loops};
use crate::generic;
use crate::ir::{Block, Module, Operand, Provenance, Slot, Type, Value};
use crate::pass::{Context, Level};
use crate::{Error, Result};

pub fn select(context: &Context<'_>, mut source: generic::Function) -> Result<Function> {
    let level = context.options.level;
    if level != Level::Fast {
        edges::share(&mut source);
    }
    let cfg = Cfg::new(&source);
    let loops = (level != Level::Fast).then(|| Loops::new(&cfg));
    source.layout = order::blocks(&source, &cfg, loops.as_ref());
    if level != Level::Fast {
        cold::mark(&mut source, &cfg);
    }
    let constants = Constants::new(&source, &cfg, loops.as_ref());
    let mut actions = SecondaryMap::new();
    for &block in &source.layout {
        if let generic::Op::LandingPad { action } = source.blocks[block].insts[0].op {
            actions[block] = action;
        }
    }
    let (function, code) = source.take_insts();
    let mut selector = Selector {
        module: context.module,
        level,
        definitions: Definitions::new(&function, &code),
        block: function.entry(),
        from: Provenance::default(),
        flags: None,
        constants,
        emitted: function.value_map(),
        negations: SecondaryMap::new(),
        incoming: Incoming::default(),
        outgoing: None,
        lists: Lists::default(),
        actions,
        function,
    };
    selector.receive_parameters()?;
    for index in 0..selector.function.layout.len() {
        let block = selector.function.layout[index];
        selector.select_block(block, &code[block])?;
    }
    let mut function = selector.function;
    sweep::sweep(&mut function);
    Ok(function)
}

struct Selector<'a> {
    module: &'a Module,
    level: Level,
    definitions: Definitions<'a>,
    function: Function,
    /// Where instructions go.
    block: Block,
    /// Where they come from.
    from: Provenance,
    /// The truth value that the flags now hold, and how to read it from them.
    flags: Option<(Value, Condition)>,
    constants: Constants,
    /// The block and index of the machine instruction that defines each value.
    emitted: SecondaryMap<Value, Option<(Block, u32)>>,
    /// The negation of each vector that has been the count of a shift to the right.
    negations: SecondaryMap<Value, Option<Value>>,
    incoming: Incoming,
    /// The area for the stack arguments of calls.
    outgoing: Option<Slot>,
    lists: Lists,
    /// What each pad is entered for.
    actions: SecondaryMap<Block, u32>,
}

impl Selector<'_> {
    fn select_block(&mut self, block: Block, insts: &[generic::Inst]) -> Result<()> {
        self.block = block;
        self.flags = None;
        self.constants.forget_local();
        self.function.blocks[block].insts.reserve(insts.len() + 2);
        for (index, inst) in insts.iter().enumerate() {
            self.from = inst.from;
            let blame = |error: Error| error.at(inst.from.site.expand());
            if self.tail_call(inst, &insts[index + 1..]).map_err(blame)? {
                return Ok(());
            }
            self.select_inst(inst).map_err(blame)?;
        }
        self.materialise_edge_arguments();
        Ok(())
    }

    fn select_inst(&mut self, inst: &generic::Inst) -> Result<()> {
        use generic::Op as Generic;
        match inst.op {
            _ if self.is_on_vectors(inst) => self.vector(inst)?,
            Generic::Binary { op } => self.binary(op, inst.result(), inst.arg(0), inst.arg(1)),
            Generic::Advance => self.add(inst.result(), inst.arg(0), inst.arg(1)),
            Generic::MultiplyHigh { signed } => self.direct(division::high_product(signed), inst),
            Generic::RotateLeft => self.rotate_left(inst.result(), inst.arg(0), inst.arg(1)),
            Generic::Bits { op } => self.bits(op, inst.result(), inst.arg(0)),
            Generic::Compare { .. } | Generic::FloatCompare { .. } => self.truth(inst.result()),
            Generic::Select => self.choose(inst.result(), inst.arg(0), inst.arg(1), inst.arg(2)),
            Generic::ZeroExtend => self.widen(inst.result(), inst.arg(0), false),
            Generic::SignExtend => self.widen(inst.result(), inst.arg(0), true),
            Generic::SignExtendLow { bits } => self.sign_extend(inst.result(), inst.arg(0), bits),
            Generic::Truncate => self.rename(inst.result(), inst.arg(0)),
            Generic::Bitcast => self.bitcast(inst.result(), inst.arg(0)),
            Generic::FloatBinary { op } => self.float_binary(op, inst),
            Generic::FloatUnary { op } => self.float_unary(op, inst),
            Generic::MultiplyAdd => self.float_multiply_add(inst),
            Generic::FloatConvert => self.float_convert(inst),
            Generic::FloatToInt { signed } => self.float_to_int(signed, inst),
            Generic::IntToFloat { signed } => self.int_to_float(signed, inst),
            Generic::Pin => self.pin(inst.result(), inst.arg(0)),
            Generic::SignalNan => self.signal_nan(inst),
            Generic::Load { memory, extension, ordering, .. } => {
                self.load(inst.result(), inst.arg(0), single_access(memory)?, extension, ordering);
            }
            Generic::Store { memory, ordering, .. } => {
                self.store(inst.arg(0), inst.arg(1), single_access(memory)?, ordering);
            }
            Generic::AtomicUpdate { op, memory, ordering } => {
                self.atomic_update(inst, op, memory, ordering)?
            }
            Generic::CompareExchange { memory, ordering, failure } => {
                self.compare_exchange(inst, memory, ordering.join(failure))?;
            }
            Generic::Fence { .. } => self.perform(Op::Barrier, &[]),
            Generic::StackAllocate { align } => self.direct(Op::StackAllocate { align }, inst),
            Generic::StackSave => self.read_register(inst.result(), Register::SP),
            Generic::StackRestore => self.direct(Op::StackRestore, inst),
            Generic::VaStart => self.start_variable_arguments(inst.arg(0))?,
            Generic::ThreadLocalAddress { symbol } => self.thread_local(inst.result(), symbol),
            Generic::FrameAddress => self.read_register(inst.result(), Register::FP),
            Generic::ReturnAddress => self.return_address(inst.result()),
            Generic::StripSignature => self.direct(Op::StripSignature, inst),
            Generic::ThreadPointer => self.direct(Op::ThreadPointer, inst),
            Generic::Call { signature, kind } => self.call(inst, signature, kind)?,
            Generic::LandingPad { .. } => self.landing_pad(inst),
            Generic::Assembly { assembly, .. } => self.assembly(inst, assembly)?,
            Generic::Intrinsic { intrinsic } => self.intrinsic(inst, intrinsic),
            Generic::Keep => self.keep(inst),
            Generic::Stop => self.perform(Op::Stop { nop: true }, &[]),
            Generic::Trap { resumable, check } => {
                // These are LLVM's codes, which kernels and debuggers tell apart.
                let plain = if resumable { 0xf000 } else { 1 };
                let code = check.map_or(plain, |check| 0x5500 | u16::from(check));
                self.perform(Op::Break { code }, &[]);
            }
            Generic::Jump => self.perform(Op::Jump, &[]),
            Generic::Branch => self.branch(inst.arg(0)),
            Generic::Table => self.table(inst.arg(0)),
            Generic::Return => self.return_results(inst)?,
            Generic::Unreachable => self.dead_end(),
            Generic::Catch
            | Generic::Payload { .. }
            | Generic::ExceptionTable
            | Generic::Throw { .. }
            | Generic::Rethrow
            | Generic::GetGlobal { .. }
            | Generic::SetGlobal { .. }
            | Generic::TableAccess { .. }
            | Generic::TableCopy { .. }
            | Generic::NullReference
            | Generic::IsNull
            | Generic::MemorySize
            | Generic::MemoryGrow => return Err(Error::invalid("an operation that only wasm has")),
            Generic::MemoryCopy { .. }
            | Generic::MemoryFill { .. }
            | Generic::Lifetime { .. }
            | Generic::IsConstant
            | Generic::ObjectSize { .. }
            | Generic::Switch
            | Generic::Splat
            | Generic::Build
            | Generic::Extract
            | Generic::Insert
            | Generic::Shuffle
            | Generic::Reduce { .. }
            | Generic::Lanes { .. }
            | Generic::Absolute
            | Generic::SaturateToInt { .. }
            | Generic::Shift { .. }
            | Generic::Widen { .. }
            | Generic::Narrow { .. }
            | Generic::Bitmask => {
                return Err(Error::invalid("an operation that legalising should have replaced"));
            }
        }
        Ok(())
    }

    fn table(&mut self, index: Value) {
        let edges = &self.function.blocks[self.block].edges;
        let unchecked =
            self.level != Level::Fast && self.definitions.is_never_reached(edges[0].target);
        if !unchecked {
            let cases = self.function.values.constant(Type::I32, edges.len() as u64 - 1);
            self.alu(AluOp::SubSetFlags, Size::W, Register::ZERO.into(), index, cases);
        }
        let index = self.register(index);
        self.perform(Op::Table { unchecked }, &[index]);
    }

    fn keep(&mut self, inst: &generic::Inst) {
        let values = &self.function.values;
        let kept = inst.args().iter().filter(|arg| !values.is_immediate(arg.value));
        self.perform(Op::Keep, &kept.copied().collect::<Vec<_>>());
    }

    fn read_register(&mut self, result: Value, register: Register) {
        self.define(result, Op::Copy { access: Access::X }, &[register.into()]);
    }

    /// Lets the register of `value`, whose low bits are `result`, serve for both.
    fn rename(&mut self, result: Value, value: Value) {
        let value = self.register(value).value;
        self.function.values.replace(result, value);
    }

    fn ty(&self, value: Value) -> Type {
        self.function.values.ty(value)
    }

    fn size(&self, value: Value) -> Size {
        Size::of(self.ty(value))
    }

    fn as_constant(&self, value: Value) -> Option<u64> {
        self.function.values.as_constant(value)
    }

    fn as_signed_constant(&self, value: Value) -> Option<i64> {
        self.function.values.as_signed_constant(value)
    }

    fn emit(&mut self, op: Op, results: &[Operand], args: &[Operand]) {
        if op.writes_flags() {
            self.flags = None;
        }
        let insts = &mut self.function.blocks[self.block].insts;
        if let [Operand { value, place: None }] = *results {
            self.emitted[value] = Some((self.block, insts.len() as u32));
        }
        insts.push(Inst::new(op, results, args, self.from));
    }

    fn define(&mut self, result: Value, op: Op, args: &[Operand]) {
        self.emit(op, &[result.into()], args);
    }

    /// Emits an instruction whose result the generic code has no name for.
    fn compute(&mut self, ty: Type, op: Op, args: &[Operand]) -> Operand {
        let result = self.function.values.fresh(ty);
        self.define(result, op, args);
        result.into()
    }

    fn perform(&mut self, op: Op, args: &[Operand]) {
        self.emit(op, &[], args);
    }

    /// Translates `inst` to one operation with the same operands, all in registers.
    fn direct(&mut self, op: Op, inst: &generic::Inst) {
        let args: smallvec::SmallVec<[Operand; 3]> =
            inst.arg_values().map(|arg| self.register(arg)).collect();
        self.emit(op, inst.results(), &args);
    }
}

fn single_access(memory: Type) -> Result<Access> {
    let access = Access::of(memory);
    if access.bytes() != memory.bytes() {
        return Err(Error::unsupported(format!("an atomic access of {} bits", memory.bits())));
    }
    Ok(access)
}
