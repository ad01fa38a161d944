//! Calls of functions.

use smallvec::SmallVec;
use varloc_mir::generic::{CallKind, Op};
use varloc_mir::ir::{Attribute, Feature, Immediate, Passing, Signature, Traits, Value};

use super::intrinsic::Intrinsic;
use super::{Callee, Lowering, Members, Typed};
use crate::error::{Fault, Pos, Result, quoted};
use crate::lower::attributes::ValueAttributes;
use crate::lower::function_attributes::FunctionAttributes;
use crate::lower::prototype::Prototype;
use crate::lower::signatures;
use crate::model::{self, AttributeSet, Call, Constant, GlobalId, Operand, Scalar, Ty};

pub struct Argument {
    pub value: Typed,
    pub attributes: ValueAttributes,
    pub pos: Pos,
}

pub type Arguments = SmallVec<[Argument; 6]>;

/// A `call` or an `invoke`, with its operands told apart.
pub struct CallSite<'a> {
    pub call: &'a Call<'a>,
    pub attributes: &'a FunctionAttributes,
    pub arguments: &'a [Operand],
    /// Those of all its bundles.
    pub bundled: &'a [Operand],
    /// Where an `invoke` returns to, and where it unwinds to.
    pub destinations: Option<&'a [Operand; 2]>,
}

/// The C library's functions that return twice. None throws, though some headers do not say so.
const RETURNING_TWICE: [&str; 6] =
    ["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext", "vfork"];

impl<'a> Lowering<'a, '_> {
    pub(super) fn call(&mut self, call: &'a Call<'a>, operands: &'a [Operand]) -> Result<Typed> {
        let callee = &operands[0];
        let (arguments, rest) = operands[1..].split_at(call.argument_count as usize);
        let (rest, targets) = rest.split_at(rest.len() - call.kind.branch_count());
        let (bundled, destinations) = match rest.split_last_chunk() {
            Some((bundled, last)) if call.kind == model::CallKind::Invoke => (bundled, Some(last)),
            _ => (rest, None),
        };
        let attributes = self.function_attributes(call.attributes)?;
        attributes.check(self.pos)?;
        let site = CallSite { call, attributes, arguments, bundled, destinations };
        match callee.as_constant().map(|id| self.body.tables.constants.get(id)) {
            Some(Constant::Assembly(assembly)) => self.assembly(assembly, &site, targets),
            _ if !targets.is_empty() => {
                Err(self.unsupported("a `callbr` of anything but assembly"))
            }
            Some(&Constant::Global(global)) => self.call_global(global, callee.pos, &site),
            _ => {
                let callee = self.scalar(callee)?;
                self.call_function(callee, None, &site)
            }
        }
    }

    /// The call names `global` at `pos`.
    fn call_global(&mut self, global: GlobalId, pos: Pos, site: &CallSite) -> Result<Typed> {
        match (&self.context.callees[global], self.context.addresses.symbol(global)) {
            (Callee::Function(prototype), Some(symbol)) => {
                self.function_attributes(prototype.attributes)?.check(pos)?;
                let callee = self.b.symbol_address(symbol);
                self.call_function(callee, Some(prototype), site)
            }
            (_, Some(symbol)) => {
                let callee = self.b.symbol_address(symbol);
                self.call_function(callee, None, site)
            }
            (&Callee::Intrinsic(intrinsic), _) => {
                let value = match intrinsic {
                    Intrinsic::Exception(which) => self.exceptional(which, site)?,
                    _ if site.destinations.is_some() => {
                        return Err(self.unsupported("an `invoke` of this intrinsic"));
                    }
                    _ => self.intrinsic(intrinsic, site)?,
                };
                self.types.check_same(site.call.result, value.ty, self.pos).map(|()| value)
            }
            _ => {
                let name = quoted(self.input.module.globals[global].name.text());
                Err(Fault::unsupported(pos, format!("the intrinsic {name}")))
            }
        }
    }

    /// The kind of call that the IR asks for, as far as this function allows it.
    fn requested_kind(&self, call: &Call) -> Result<CallKind> {
        Ok(match call.kind {
            model::CallKind::Tail if self.allows_tail_calls => CallKind::Tail,
            model::CallKind::MustTail if self.definition.features.forbids_tail_calls => {
                return Err(self.unsupported("a `musttail` call without the feature `tail-call`"));
            }
            model::CallKind::MustTail => CallKind::MustTail,
            model::CallKind::Invoke => CallKind::Invoke,
            _ => CallKind::Plain,
        })
    }

    fn call_function(
        &mut self,
        callee: Value,
        prototype: Option<&Prototype>,
        site: &CallSite,
    ) -> Result<Typed> {
        let (kind, &Call { result, result_attributes, fixed, .. }) =
            (self.requested_kind(site.call)?, site.call);
        let fixed = fixed.map(|fixed| fixed as usize);
        let mut arguments = Arguments::new();
        self.arguments(site, &mut arguments)?;
        self.funclet(site)?;
        let of_call = site.attributes;
        let of_callee =
            self.function_attributes(prototype.map_or(AttributeSet::EMPTY, |it| it.attributes))?;
        let (traits, effects) =
            (of_call.traits | of_callee.traits, of_call.effects.and(of_callee.effects));
        let convention = signatures::convention(site.call.convention, &self.types);
        let (mut signature, mut args) =
            (Signature { convention, traits, effects, ..Signature::default() }, Members::new());
        signature.params.reserve_exact(arguments.len());
        signature.fixed = fixed.map(|_| 0);
        for (index, Argument { value, attributes, pos }) in arguments.iter().enumerate() {
            self.types.check_value(value.ty, *pos)?;
            let formal = prototype.and_then(|prototype| prototype.parameters.get(index));
            let formal = formal.filter(|formal| formal.ty == value.ty);
            let attributes = formal.map_or(*attributes, |formal| attributes.or(&formal.attributes));
            let is_variable = fixed.is_some_and(|fixed| index >= fixed);
            signatures::add_parameter(&mut signature, &self.types, value.ty, &attributes, *pos)?;
            if is_variable && value.ty == Ty::Scalar(Scalar::Fp128) {
                // `va_arg` will follow the data layout, which may align it otherwise than MIR does.
                let align = signatures::variable_alignment(&self.types, value.ty);
                signature.params[args.len()].passing = Passing::Group { count: 1, align };
            }
            args.extend_from_slice(&value.members);
            if fixed.is_some_and(|fixed| index < fixed) {
                signature.fixed = Some(args.len() as u32);
            }
        }
        let result_attributes = &self.value_attributes(result_attributes)?;
        signatures::set_result(&mut signature, &self.types, result, result_attributes, self.pos)?;
        let name = match self.b.function.values.as_immediate(callee) {
            Some(Immediate::Symbol { symbol, .. }) => &*self.b.module.symbols[symbol].name,
            _ => "",
        };
        let is_setjmp = self.b.module.directives.setjmp.lowers(name);
        let returns_twice = is_setjmp || of_call.returns_twice || of_callee.returns_twice;
        let never_unwinds = traits.contains(Traits::NEVER_THROWS);
        let kind = match kind {
            CallKind::Invoke if is_setjmp || returns_twice && RETURNING_TWICE.contains(&name) => {
                self.handlers.setjmps.insert(self.b.block);
                kind
            }
            CallKind::Invoke if returns_twice => {
                return Err(
                    self.unsupported("an `invoke` of a function that returns twice and may throw")
                );
            }
            _ if returns_twice => CallKind::ReturnsTwice,
            CallKind::Plain | CallKind::Tail if never_unwinds && self.has_wasm_pads() => {
                CallKind::NoUnwind
            }
            _ => kind,
        };
        let must_return_here = site.call.kind == model::CallKind::NoTail || !self.allows_tail_calls;
        if must_return_here && self.b.module.has_feature(Feature::TailCall) {
            self.b.function.add_attribute(Attribute::NoTailCalls);
        }
        if kind == CallKind::MustTail {
            self.flow.must_return.get_or_insert(self.pos);
        }
        let results = self.b.call(callee, signature, kind, &args);
        if let Some(destinations) = site.destinations {
            let destination = self.end_with_invoke(destinations);
            self.terminate(Op::Jump, &[], [destination])?;
        }
        Ok(Typed { ty: result, members: results[..].into() })
    }

    /// Lowers a call's arguments into `lowered`. One that is metadata has no members.
    pub(super) fn arguments(&mut self, site: &CallSite, lowered: &mut Arguments) -> Result<()> {
        for argument in site.arguments {
            let value = match argument.ty {
                Ty::Metadata => Typed { ty: Ty::Metadata, ..Typed::void() },
                ty => self
                    .types
                    .check_value(ty, argument.pos)
                    .and_then(|()| self.operand(argument))?,
            };
            let attributes = self.value_attributes(argument.attributes)?;
            lowered.push(Argument { value, attributes, pos: argument.pos });
        }
        Ok(())
    }

    #[inline]
    fn value_attributes(&self, set: AttributeSet) -> Result<ValueAttributes> {
        ValueAttributes::new(self.body.tables.attributes.get(set), &self.types)
    }
}
