//! `lower-vector-abi`: passes and returns vectors and `f16`s in the registers that the target's calling
//! convention has for them.
//!
//! It needs nothing. In signatures and inline assembly, it leaves only vectors that fill a register.
//! Each target describes its rules in a [`VectorAbi`]. On AArch64:
//!
//! ```text
//! %r: i32 = call (i16x2) -> i32 @f, %v    =>    %wide: i32x2 = zext %v
//!                                               %register: f64 = bitcast %wide
//!                                               %r: i32 = call (f64) -> i32 @f, %register
//! ```

mod route;
mod signature;

use smallvec::SmallVec;

pub use route::Packing;
use route::{Route, natural_alignment};
use signature::{Lowered, Results};

use crate::generic::{Builder, CallKind, Function, Inst, Lanes, Op, rewrite};
use crate::ir::{
    Align, BlockData, Definition, Facts, Flags, Module, Operand, Parameter, Position, Signature,
    SignatureId, Symbol, Type, Value, Values,
};
use crate::pass::{Context, Options};
use crate::{Error, Result};

/// How a target passes vectors and `f16`s.
pub struct VectorAbi {
    /// How a value of this type fills registers. None if each lane is passed as a scalar.
    pub packing: fn(Type) -> Option<Packing>,
    /// How many floats are passed in registers.
    pub float_registers: usize,
    pub variable_arguments: VariableArguments,
    /// Whether these scalars are returned without going through memory.
    pub returns_directly: fn(&Options, &[Parameter]) -> bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VariableArguments {
    /// They are passed as fixed ones are.
    LikeFixed,
    /// The caller lays them out in memory, where `va_arg` loads a whole vector.
    InBuffer,
}

impl VectorAbi {
    /// Gives the module's symbols the signatures that [`lower`](Self::lower) gives their bodies.
    pub fn lower_declarations(&self, module: &mut Module, options: &Options) {
        let pointer = module.pointer();
        let symbols: Vec<Symbol> = module.symbols.iter().map(|(symbol, _)| symbol).collect();
        for symbol in symbols {
            if let Definition::Function(function) = &mut module.symbols[symbol].definition
                && let Some(signature) = &mut function.signature
            {
                self.lower_signature(signature, pointer, options);
            }
        }
    }

    pub fn lower(&self, cx: &Context<'_>, function: &mut Function) -> Result<()> {
        let is_affected = |signature: &Signature| self.affects(signature);
        let has_assembly = !function.assemblies.is_empty();
        if !(is_affected(&function.signature)
            || function.signatures.values().any(is_affected)
            || has_assembly)
        {
            return Ok(());
        }
        let pointer = cx.module.pointer();
        let lower = |signature| self.lower_signature(signature, pointer, cx.options);
        let own = lower(&mut function.signature);
        let calls: Vec<Option<Lowered>> = function.signatures.values_mut().map(lower).collect();
        let call = |signature: SignatureId| calls[signature.as_u32() as usize].as_ref();
        let result_address = match &own {
            Some(own) => parameters(cx.module, function, own)?,
            None => None,
        };

        let is_chosen = |values: &Values, inst: &Inst| match inst.op {
            Op::Call { signature, .. } => call(signature).is_some(),
            Op::Return => own.is_some(),
            Op::Assembly { .. } => {
                inst.operands().iter().any(|it| self.route(values.ty(it.value)) != Route::Direct)
            }
            _ => false,
        };
        rewrite(cx.module, function, Type::I1, is_chosen, |b, inst| {
            match (inst.op, &own) {
                (Op::Call { signature, .. }, _) if let Some(lowered) = call(signature) => {
                    lower_call(b, inst, lowered, result_address)?;
                }
                (Op::Return, Some(own)) => lower_return(b, inst, &own.results, result_address),
                _ => self.lower_assembly(b, inst)?,
            }
            Ok(None)
        })?;
        function.apply_replacements();
        Ok(())
    }

    /// A constraint names one register, so each operand must fit in one.
    fn lower_assembly(&self, b: &mut Builder<'_>, inst: &Inst) -> Result<()> {
        let mut routes = Vec::new();
        for operand in inst.operands() {
            let ty = b.ty(operand.value);
            routes.push(self.route(ty));
            if self.route(ty).scalars(ty).1 != 1 {
                return Err(Error::unsupported(format!(
                    "an {ty} as an operand of inline assembly"
                )));
            }
        }
        let (result_routes, arg_routes) = routes.split_at(inst.results().len());
        let args = send_all(b, inst.arg_values(), arg_routes);
        let results = make_room(b, inst.result_values(), result_routes);
        push_like(b, inst, inst.op, &results, &args);
        receive_all(b, inst.result_values(), result_routes, &results);
        Ok(())
    }
}

/// Unpacks the function's own parameters. Gives the address for its results, if they go in memory.
fn parameters(module: &Module, function: &mut Function, own: &Lowered) -> Result<Option<Value>> {
    own.check()?;
    let entry = function.entry();
    let old: Vec<Value> = function.blocks[entry].param_values().collect();
    // The unpacking comes first in source order, so that the records find its results computed.
    let BlockData { insts, records, .. } = &mut function.blocks[entry];
    let (insts, records) = (std::mem::take(insts), std::mem::take(records));
    let b = &mut Builder::new(module, function, entry);
    b.from.position = Some(Position::MIN);
    let passed = make_room(b, old.iter().copied(), &own.params);
    receive_all(b, old.into_iter(), &own.params, &passed);
    let (pointer, is_needed) = (b.pointer(), matches!(own.results, Results::InMemory(_)));
    let address = is_needed.then(|| function.values.fresh(pointer));
    function.blocks[entry].params = address.into_iter().chain(passed).map(Operand::from).collect();
    let end = function.blocks[entry].insts.len();
    function.splice(entry, end, BlockData { insts, records, ..BlockData::default() });
    Ok(address)
}

fn lower_call(
    b: &mut Builder<'_>,
    inst: &Inst,
    lowered: &Lowered,
    own_result_address: Option<Value>,
) -> Result<()> {
    lowered.check()?;
    let mut args: SmallVec<[Value; 8]> = [inst.arg(0)].into_iter().collect();
    args.extend(send_all(b, inst.arg_values().skip(1), &lowered.params));
    match &lowered.results {
        Results::Direct(routes) => {
            let results = make_room(b, inst.result_values(), routes);
            push_like(b, inst, inst.op, &results, &args);
            // What a `musttail` call gives is returned as it is.
            if !is_must_tail(inst) {
                receive_all(b, inst.result_values(), routes, &results);
            }
        }
        Results::InMemory(_)
            if let Some(own) = own_result_address.filter(|_| is_must_tail(inst)) =>
        {
            args.insert(1, own);
            push_like(b, inst, inst.op, &[], &args);
        }
        Results::InMemory(members) => {
            let address = result_slot(b, members)?;
            args.insert(1, address);
            let mut op = inst.op;
            if let Op::Call { kind: kind @ CallKind::Tail, .. } = &mut op {
                *kind = CallKind::Plain;
            }
            push_like(b, inst, op, &[], &args);
            for (old, member) in inst.result_values().zip(members) {
                let field = b.field(address, member.offset.into());
                let new = b.load(member.ty, field, Align::BYTE);
                b.function.values.replace(old, new);
            }
        }
    }
    Ok(())
}

/// Appends `op` in place of `inst`. What it does to memory stays the same, and so do its facts.
fn push_like(b: &mut Builder<'_>, inst: &Inst, op: Op, results: &[Value], args: &[Value]) {
    let (mut new, facts) = (Inst::new(op, results, args, b.from), b.function.facts.of(inst));
    b.function.facts.state(&mut new, Facts { flags: Flags::empty(), ..facts });
    b.push(new);
}

fn is_must_tail(inst: &Inst) -> bool {
    matches!(inst.op, Op::Call { kind: CallKind::MustTail, .. })
}

/// The address of a new slot that the callee can store these results in.
fn result_slot(b: &mut Builder<'_>, members: &[Parameter]) -> Result<Value> {
    let (mut end, mut align) = (0, Align::BYTE);
    for member in members {
        end = end.max(u64::from(member.offset) + u64::from(member.ty.bytes()));
        align = align.max(natural_alignment(member.ty));
    }
    let size = align.round_up(end).try_into();
    Ok(b.new_slot(size.map_err(|_| Error::limit("results of 4 GiB or more"))?, align))
}

fn lower_return(b: &mut Builder<'_>, inst: &Inst, results: &Results, address: Option<Value>) {
    let tail_call = b.function.blocks[b.block].insts.last().filter(|last| is_must_tail(last));
    let returned = match (tail_call, results) {
        (Some(call), _) => call.result_values().collect(),
        (None, Results::Direct(routes)) => send_all(b, inst.arg_values(), routes),
        (None, Results::InMemory(members)) => {
            let address = address.expect("results in memory have an address");
            for (value, member) in inst.arg_values().zip(members) {
                let field = b.field(address, member.offset.into());
                b.store(field, value, Align::BYTE);
            }
            Lanes::new()
        }
    };
    b.perform(Op::Return, &returned);
}

/// The scalars in which `values` are passed.
fn send_all(b: &mut Builder<'_>, values: impl Iterator<Item = Value>, routes: &[Route]) -> Lanes {
    values.zip(routes).flat_map(|(value, route)| route.send(b, value)).collect()
}

/// Values for the scalars in which `values` will arrive.
fn make_room(b: &mut Builder<'_>, values: impl Iterator<Item = Value>, routes: &[Route]) -> Lanes {
    let mut scalars = Lanes::new();
    for (value, &route) in values.zip(routes) {
        match (route, route.scalars(b.ty(value))) {
            (Route::Direct, _) => scalars.push(value),
            (_, (ty, count)) => scalars.extend((0..count).map(|_| b.function.values.fresh(ty))),
        }
    }
    scalars
}

/// Replaces `values` with what has arrived in `scalars`.
fn receive_all(
    b: &mut Builder<'_>,
    values: impl Iterator<Item = Value>,
    routes: &[Route],
    mut scalars: &[Value],
) {
    for (value, &route) in values.zip(routes) {
        let ty = b.ty(value);
        let (own, rest) = scalars.split_at(route.scalars(ty).1);
        scalars = rest;
        if route != Route::Direct {
            let new = route.receive(b, ty, own);
            b.function.values.replace(value, new);
        }
    }
}
