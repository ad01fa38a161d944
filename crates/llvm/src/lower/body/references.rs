//! wasm's references, globals and tables.
//!
//! LLVM loads and stores them as if they were in memory, which none of them can be. So once a body is
//! lowered, each access to a global becomes an operation, and each slot for a reference is promoted.
//!
//! ```text
//! store slot0, %r
//! %x = load slot0          =>    global.set @g %r
//! store @g, %x
//! ```

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{CallKind, Function, Inst, Op, TableAccess};
use varloc_mir::ir::{
    Block, Definition, Format, Immediate, Module, Provenance, RecordKind, Slot, Symbol, Type,
    Value, Values,
};
use varloc_source::SiteId;

use super::call::Argument;
use super::{Lowering, Members, Typed};
use crate::error::{Fault, Pos, Result};

/// The intrinsics for them.
#[derive(Clone, Copy, Debug)]
pub enum Referential {
    Null(Type),
    IsNull,
    Table(TableAccess),
    TableCopy,
}

impl Referential {
    /// `name` is what follows `llvm.wasm.`.
    pub fn named(name: &str) -> Option<Self> {
        let name =
            name.strip_suffix(".externref").or(name.strip_suffix(".funcref")).unwrap_or(name);
        Some(match name {
            "ref.null.extern" => Referential::Null(Type::ExternRef),
            "ref.null.func" => Referential::Null(Type::FuncRef),
            "ref.is_null.extern" | "ref.is_null.func" => Referential::IsNull,
            "table.get" => Referential::Table(TableAccess::Get),
            "table.set" => Referential::Table(TableAccess::Set),
            "table.size" => Referential::Table(TableAccess::Size),
            "table.grow" => Referential::Table(TableAccess::Grow),
            "table.fill" => Referential::Table(TableAccess::Fill),
            "table.copy" => Referential::TableCopy,
            _ => return None,
        })
    }
}

impl Lowering<'_, '_> {
    pub(super) fn referential(
        &mut self,
        which: Referential,
        arguments: &[Argument],
    ) -> Result<Typed> {
        let values: Members = arguments.iter().flat_map(|it| &it.value.members).copied().collect();
        let (op, args, (wanted, result)) = match (which, &values[..]) {
            (Referential::Null(ty), args) => (Op::NullReference, args, (Vec::new(), Some(ty))),
            (Referential::IsNull, args @ &[reference]) if self.b.ty(reference).is_reference() => {
                (Op::IsNull, args, (vec![self.b.ty(reference)], Some(Type::I32)))
            }
            (Referential::Table(access), [table, args @ ..]) => {
                let (table, element) = self.wasm_table(*table)?;
                (Op::TableAccess { access, table }, args, access.types(element))
            }
            (Referential::TableCopy, [to, from, args @ ..]) => {
                let ((to, element), (from, other)) =
                    (self.wasm_table(*to)?, self.wasm_table(*from)?);
                self.types.check_same(other.into(), element.into(), self.pos)?;
                (Op::TableCopy { to, from }, args, (vec![Type::I32; 3], None))
            }
            _ => {
                return Err(self.malformed("type error: these arguments do not fit this intrinsic"));
            }
        };
        if !args.iter().map(|&arg| self.b.ty(arg)).eq(wanted) {
            return Err(self.malformed("type error: these arguments do not fit this intrinsic"));
        }
        Ok(match result {
            Some(ty) => Typed::single(ty.into(), self.b.emit(op, ty, args)),
            None => {
                self.b.perform(op, args);
                Typed::void()
            }
        })
    }

    /// The table that `address` names, and the type of its elements.
    fn wasm_table(&self, address: Value) -> Result<(Symbol, Type)> {
        match variable(self.b.module, &self.b.function.values, address) {
            Some((symbol, Definition::Table(table))) => Ok((symbol, table.ty)),
            _ => Err(self.unsupported("a table that is not named directly")),
        }
    }
}

/// The global or the table that `address` is of.
fn variable<'m>(
    module: &'m Module,
    values: &Values,
    address: Value,
) -> Option<(Symbol, &'m Definition)> {
    let Immediate::Symbol { symbol, .. } = values.as_immediate(address)? else { return None };
    let definition = &module.symbols[symbol].definition;
    matches!(definition, Definition::Global(_) | Definition::Table(_))
        .then_some((symbol, definition))
}

/// Takes references and globals out of memory. The function starts at `pos`, and all its blocks are reachable.
pub fn settle(module: &Module, function: &mut Function, pos: Pos) -> Result<()> {
    let values = &function.values;
    let is_concerned =
        |value| values.ty(value).is_reference() || variable(module, values, value).is_some();
    if !values.iter().any(is_concerned) {
        return Ok(());
    }
    let unsupported =
        |construct: &str, site: Option<SiteId>| Fault::unsupported(pos, construct).at_site(site);
    if module.target().format != Format::Wasm {
        return Err(unsupported("address spaces", None));
    }
    access_globals(module, function);
    let promoted = promote(function);
    compute_nulls(function);
    function.apply_replacements();
    hide_from_debuggers(module, function);

    let values = &function.values;
    let lacks_address = |value| match values.as_immediate(value) {
        Some(Immediate::Slot { slot, .. }) => promoted.binary_search(&slot).is_ok(),
        _ => variable(module, values, value).is_some(),
    };
    for block in function.layout.iter().map(|&block| &function.blocks[block]) {
        for inst in &block.insts {
            let site = inst.from.site.expand();
            let passed = block.edges.iter().flat_map(|edge| &edge.args).copied();
            let passed = passed.filter(|_| std::ptr::eq(inst, &block.insts[block.insts.len() - 1]));
            if inst.arg_values().chain(passed).any(lacks_address) {
                return Err(unsupported(
                    "the address of a reference, or of a wasm global or table",
                    site,
                ));
            }
            if misuses_reference(values, inst) {
                return Err(unsupported("a reference in memory, or this operation on one", site));
            }
        }
    }
    Ok(())
}

fn misuses_reference(values: &Values, inst: &Inst) -> bool {
    match inst.op {
        Op::Call { kind: CallKind::MustTail, .. } => values.ty(inst.arg(0)).is_reference(),
        Op::Call { .. } | Op::Return | Op::Select | Op::Keep | Op::NullReference | Op::IsNull => {
            false
        }
        Op::GetGlobal { .. } | Op::SetGlobal { .. } | Op::TableAccess { .. } => false,
        _ => inst.operands().iter().any(|operand| values.ty(operand.value).is_reference()),
    }
}

fn access_globals(module: &Module, function: &mut Function) {
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        let (Op::Load { memory, .. } | Op::Store { memory, .. }) = inst.op else { continue };
        let values = &function.values;
        let Some((global, Definition::Global(own))) = variable(module, values, inst.arg(0)) else {
            continue;
        };
        if own.ty == memory
            && values.as_immediate(inst.arg(0))
                == Some(Immediate::Symbol { symbol: global, offset: 0 })
        {
            let op = if inst.results().is_empty() {
                Op::SetGlobal { global }
            } else {
                Op::GetGlobal { global }
            };
            *inst = Inst::new(op, inst.results(), &inst.args()[1..], inst.from);
        }
    }
}

/// What the blocks do with one reference in a slot.
#[derive(Default)]
struct Cell {
    /// The last value that each block stores.
    stored: FxHashMap<Block, Value>,
    /// The loads of what it held as their block began.
    loads: Vec<(Block, Value)>,
}

/// Removes the accesses to references in slots, and gives those slots in order.
fn promote(function: &mut Function) -> Vec<Slot> {
    let Function { layout, blocks, values, .. } = &mut *function;
    let mut cells = BTreeMap::<(Slot, i32, Type), Cell>::new();
    for &block in layout.iter() {
        blocks[block].insts.retain(|inst| {
            let (Op::Load { memory, .. } | Op::Store { memory, .. }) = inst.op else { return true };
            let address = values.as_immediate(inst.arg(0)).filter(|_| memory.is_reference());
            let Some(Immediate::Slot { slot, offset }) = address else { return true };
            let cell = cells.entry((slot, offset, memory)).or_default();
            match (inst.op, cell.stored.get(&block)) {
                (Op::Store { .. }, _) => _ = cell.stored.insert(block, inst.arg(1)),
                (_, Some(&stored)) => values.replace(inst.result(), stored),
                (_, None) => cell.loads.push((block, inst.result())),
            }
            false
        });
    }
    let cfg = Cfg::new(function);
    for (&(_, _, ty), Cell { stored, loads }) in &cells {
        let sources = loads.iter().flat_map(|&(block, _)| cfg.predecessors(block)).copied();
        let mut live = cfg.live_in(sources, |block| stored.contains_key(&block));
        live.extend(loads.iter().map(|&(block, _)| block));
        live.sort_unstable_by_key(|&block| cfg.rank(block));
        live.dedup();
        let at_start = function.carry(&cfg, ty, stored, &live);
        loads.iter().for_each(|(block, loaded)| function.values.replace(*loaded, at_start[block]));
    }
    let slots: Vec<_> = cells.into_keys().map(|(slot, ..)| slot).collect();
    let Function { blocks, values, .. } = function;
    for block in blocks.values_mut() {
        block.insts.retain(|inst| {
            let is_promoted = |address| matches!(values.as_immediate(address), Some(Immediate::Slot { slot, .. }) if slots.binary_search(&slot).is_ok());
            !(matches!(inst.op, Op::Lifetime { .. }) && is_promoted(inst.arg(0)))
        });
    }
    slots
}

/// Passes take an immediate for a number, so each null is the result of an instruction.
fn compute_nulls(function: &mut Function) {
    let mut nulls = BTreeMap::new();
    for value in function.values.iter() {
        let ty = function.values.ty(value);
        if ty.is_reference() && function.values.as_constant(value).is_some() {
            let null = *nulls.entry(ty).or_insert_with(|| function.values.fresh(ty));
            function.values.replace(value, null);
        }
    }
    let compute =
        |null| Inst::new(Op::NullReference, &[null], &[] as &[Value], Provenance::default());
    function.insert_moved(function.entry(), 0, nulls.into_values().map(compute).collect());
}

/// No debugger can show a reference, and a global of wasm's has no address to show.
fn hide_from_debuggers(module: &Module, function: &mut Function) {
    let values = &function.values;
    let is_hidden = |&value: &Value| {
        values.ty(value).is_reference() || variable(module, values, value).is_some()
    };
    for record in function.blocks.values_mut().flat_map(|block| &mut block.records) {
        if let RecordKind::Assign(assignment) | RecordKind::Declare(assignment) = &mut record.kind {
            assignment.description.take_if(|known| known.operands.iter().any(is_hidden));
        }
    }
}
