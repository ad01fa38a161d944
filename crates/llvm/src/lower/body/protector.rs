//! Stack protectors: a guard above a function's objects, which must be intact when it returns.
//!
//! ```text
//!                        store guard, (load @__stack_chk_guard)
//! ...                    ...
//! return %x        =>    branch (load guard) == (load @__stack_chk_guard) -> leave, fail
//!                 leave: return %x
//!                  fail: call @__stack_chk_fail
//! ```

use rustc_hash::FxHashSet;
use varloc_mir::generic::{Builder, CallKind, Comparison, Function, Op, Ordering};
use varloc_mir::ir::{
    Align, Block, Definition, Extension, Immediate, Module, Provenance, Signature, SlotKind,
    Symbols, Value,
};

use crate::lower::function_attributes::{FunctionAttributes, Protection};
use crate::model::{Shape, Ty, Types};

const SECRET: &str = "__stack_chk_guard";
const FAILURE: &str = "__stack_chk_fail";
/// The least size of a buffer that `ssp` protects, unless the function names another.
const BUFFER_BYTES: u64 = 8;

/// Gives a symbol to what a protector needs of the C library.
pub fn declare_protector(symbols: &mut Symbols) {
    if symbols.find(SECRET).is_none() {
        let secret = symbols.intern(SECRET);
        symbols[secret].definition = Definition::Data(None);
    }
    symbols.intern(FAILURE);
}

/// Decides from a function's `alloca`s whether it gets a guard, by LLVM's rules.
#[derive(Clone, Copy)]
pub struct Protector {
    level: Protection,
    buffer_bytes: u64,
    has_buffer: bool,
}

impl Protector {
    pub fn new(attributes: &FunctionAttributes) -> Self {
        let buffer_bytes = attributes.buffer_bytes.unwrap_or(BUFFER_BYTES);
        Protector { level: attributes.protection, buffer_bytes, has_buffer: false }
    }

    /// Notes an `alloca` of `count` objects, or of a number that is not constant. Gives the kind of
    /// slot for it.
    pub fn allocate(&mut self, types: &Types, ty: Ty, count: Option<u64>) -> SlotKind {
        if self.level == Protection::None {
            return SlotKind::Object;
        }
        let is_strong = self.level >= Protection::Strong;
        let mut is_buffer = count.is_none_or(|n| n != 1 && (is_strong || n >= self.buffer_bytes));
        let (mut pending, mut seen) = (vec![ty], FxHashSet::default());
        while let Some(ty) = pending.pop().filter(|_| !is_buffer) {
            match types.shape(ty) {
                Some(&Shape::Array { element, count }) => {
                    is_buffer = is_strong || element == Ty::I8 && count >= self.buffer_bytes;
                }
                Some(Shape::Struct { fields, .. }) if seen.insert(ty) => pending.extend(fields),
                _ => {}
            }
        }
        self.has_buffer |= is_buffer;
        if is_buffer { SlotKind::Array } else { SlotKind::Object }
    }

    pub fn apply(&self, function: &mut Function, module: &Module) {
        let is_needed = match self.level {
            Protection::None => false,
            Protection::Buffers => self.has_buffer,
            Protection::Strong => self.has_buffer || takes_address(function),
            Protection::Always => true,
        };
        if is_needed {
            protect(function, module);
        }
    }
}

/// Whether the code does more with the address of an object than to load and store there.
fn takes_address(function: &Function) -> bool {
    let is_slot =
        |value| matches!(function.values.as_immediate(value), Some(Immediate::Slot { .. }));
    let mut edges = function.layout.iter().flat_map(|&block| &function.blocks[block].edges);
    edges.any(|edge| edge.args.iter().copied().any(is_slot))
        || function.insts().any(|inst| {
            let is_access = matches!(inst.op, Op::Load { .. } | Op::Store { .. });
            inst.arg_values().skip(is_access.into()).any(is_slot)
        })
}

fn protect(function: &mut Function, module: &Module) {
    if function.layout.iter().all(|&block| exit_of(function, block).is_none()) {
        return;
    }
    let (entry, failure) = (function.entry(), function.new_block());
    let mut b = Builder::new(module, function, entry);
    let symbol = |name| module.symbols.find(name).expect("these are declared up front");
    let (secret, callee) = (b.symbol_address(symbol(SECRET)), b.symbol_address(symbol(FAILURE)));
    let (memory, align) = (b.pointer(), Align::of(b.pointer()));
    let slot = b.function.frame.add_slot(memory.bytes(), align);
    b.function.frame.slots[slot].kind = SlotKind::Guard;
    let guard = b.function.values.immediate(memory, Immediate::Slot { slot, offset: 0 });

    for block in std::mem::take(&mut b.function.layout) {
        b.function.layout.push(block);
        if let Some(index) = exit_of(b.function, block) {
            check(&mut b, block, index, [guard, secret], failure);
        }
    }
    (b.block, b.from) = (failure, Provenance::default());
    b.function.layout.push(failure);
    b.call(callee, Signature::default(), CallKind::Plain, &[]);
    b.terminate(Op::Unreachable, &[], []);

    b.block = entry;
    let body = std::mem::take(&mut b.function.blocks[entry].insts);
    let value = load(&mut b, secret);
    b.perform(Op::Store { memory, align, ordering: Ordering::Volatile }, &[guard, value]);
    b.function.blocks[entry].insts.extend(body);
}

/// The index of the instruction with which `block` gives up the frame, if it does.
pub(super) fn exit_of(function: &Function, block: Block) -> Option<usize> {
    function.blocks[block]
        .insts
        .iter()
        .position(|inst| matches!(inst.op, Op::Return | Op::Call { kind: CallKind::MustTail, .. }))
}

/// Moves the instructions from `index` on to a block that only an intact guard leads to.
fn check(b: &mut Builder, block: Block, index: usize, addresses: [Value; 2], failure: Block) {
    let rest = b.function.blocks[block].insts.split_off(index);
    // An overflow may have reached a saved stack pointer, which the epilogue has no need of.
    b.function.blocks[block].insts.retain(|inst| inst.op != Op::StackRestore);
    (b.block, b.from) = (block, rest[0].from);
    let leave = b.split_off();
    b.function.blocks[leave].insts = rest;
    let [found, expected] = addresses.map(|address| load(b, address));
    let is_intact = b.compare(Comparison::Eq, found, expected);
    b.terminate(Op::Branch, &[is_intact], [leave.into(), failure.into()]);
}

fn load(b: &mut Builder, address: Value) -> Value {
    let (memory, align) = (b.pointer(), Align::of(b.pointer()));
    let op = Op::Load { memory, extension: Extension::None, align, ordering: Ordering::Volatile };
    b.emit(op, memory, &[address])
}
