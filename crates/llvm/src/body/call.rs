//! Calls, and how values cross them.

use smallvec::SmallVec;
use varloc_mir::generic::{CallKind, Op};
use varloc_mir::ir::{Architecture, Parameter, Passing, Signature, Type, Value};

use super::cast::{bits_of, regroup};
use super::intrinsic::Intrinsic;
use super::{Lowering, Scalars, Typed};
use crate::abi::{self, Packing};
use crate::error::{Fault, Result, quoted};
use crate::module::{Global, Meaning};
use crate::syntax::attributes::ValueAttributes;
use crate::syntax::function_attributes::FunctionAttributes;
use crate::syntax::types::Ty;

pub struct Argument {
    pub value: Typed,
    pub attributes: ValueAttributes,
    pub offset: usize,
}

pub type Arguments = SmallVec<[Argument; 6]>;

/// What a call says before its callee.
struct Heading {
    kind: CallKind,
    result: Ty,
    result_attributes: ValueAttributes,
    /// How many arguments of a variadic function are fixed.
    fixed: Option<usize>,
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn call(&mut self, first_word: &[u8]) -> Result<Typed> {
        let kind = match first_word {
            b"tail" if self.allows_tail_calls => CallKind::Tail,
            b"musttail" if !self.has_tail_call_instruction => {
                return Err(self.unsupported("a `musttail` call without the feature `tail-call`"));
            }
            b"musttail" => CallKind::MustTail,
            b"invoke" => CallKind::Invoke,
            _ => CallKind::Plain,
        };
        if !matches!(first_word, b"call" | b"invoke") {
            self.text.expect_word("call")?;
        }
        let result_attributes = ValueAttributes::parse_result(&mut self.text, &mut self.types)?;
        let start = self.text.offset();
        let (result, fixed) = self.types.parse_called(&mut self.text)?;
        if result != Ty::Void {
            self.types.check_value(result, start)?;
        }
        let heading = Heading { kind, result, result_attributes, fixed };
        let is_invoke = kind == CallKind::Invoke;
        if self.text.eat_word("asm") {
            if is_invoke {
                return Err(self.unsupported("inline assembly that unwinds"));
            }
            return self.assembly(result);
        }
        if self.text.peek() != b'@' {
            let callee = self.operand(self.types.pointer())?.scalars[0];
            return self.call_function(callee, None, &heading);
        }
        let start = self.text.offset();
        let global = self.context.globals.parse(&mut self.text)?;
        match global.meaning {
            Meaning::Symbol(symbol) => {
                global.unmet.map_or(Ok(()), |unmet| unmet.check(start))?;
                self.note_complaints(symbol, global);
                let callee = self.b.symbol_address(symbol);
                self.call_function(callee, Some(global), &heading)
            }
            Meaning::Intrinsic(Intrinsic::Exception(which)) => {
                let value = self.exceptional(which, is_invoke)?;
                self.types.check_same(result, value.ty, self.start).map(|()| value)
            }
            Meaning::Intrinsic(_) if is_invoke => {
                Err(self.unsupported("an `invoke` of this intrinsic"))
            }
            Meaning::Intrinsic(Intrinsic::Debug(form)) => self.debug_call(form),
            Meaning::Intrinsic(intrinsic) => self.intrinsic(intrinsic, result),
            Meaning::Reserved => {
                let name = quoted(&self.text.since(start)[1..]);
                Err(Fault::unsupported(start, format!("the intrinsic {name}")))
            }
        }
    }

    fn call_function(
        &mut self,
        callee: Value,
        global: Option<&Global>,
        heading: &Heading,
    ) -> Result<Typed> {
        let mut arguments = Arguments::new();
        self.arguments_of(heading.kind, &mut arguments)?;
        let of_call = self.call_attributes()?;
        self.funclet()?;
        if heading.fixed.is_some_and(|fixed| fixed > arguments.len()) {
            return Err(self.malformed("type error: this call has too few arguments"));
        }
        let has_simd = self.context.has_simd && !global.is_some_and(|it| it.is_private);
        let effects = global.map_or(of_call.effects, |global| global.effects.max(of_call.effects));
        self.memory_uses.call(&self.b, effects);
        let (mut signature, mut args) = (Signature::default(), Scalars::new());
        signature.params.reserve_exact(arguments.len());
        signature.fixed = heading.fixed.map(|_| 0);
        for (index, Argument { value, attributes, offset }) in arguments.iter().enumerate() {
            self.types.check_value(value.ty, *offset)?;
            let formal = global.and_then(|global| global.formals.get(index));
            let formal = formal.filter(|formal| formal.ty == value.ty);
            let attributes = formal.map_or(*attributes, |formal| attributes.or(&formal.attributes));
            let is_in_buffer = heading.fixed.is_some_and(|fixed| index >= fixed)
                && self.b.module.architecture == Architecture::Wasm32;
            if is_in_buffer && is_aligned_apart(value.ty) {
                self.send_in_buffer(value, &mut signature, &mut args);
                continue;
            }
            if has_simd {
                abi::check_without_simd(&self.types, value.ty, *offset)?;
            }
            abi::add_parameter(&mut signature, &self.types, value.ty, &attributes, *offset)?;
            self.send(value, &mut args);
            if heading.fixed.is_some_and(|fixed| index < fixed) {
                signature.fixed = Some(args.len() as u32);
            }
            if value.ty == self.types.pointer() && attributes.copied.is_none() {
                let declared = formal.map(|formal| formal.attributes.access).unwrap_or_default();
                let access = attributes.access.and(declared).within(effects);
                self.homes.pass(&self.b, value.scalars[0], access);
                self.memory_uses.pass(&self.b, args.len(), access);
            }
        }
        let Heading { kind, result, ref result_attributes, .. } = *heading;
        abi::set_result(&mut signature, &self.types, result, result_attributes, self.start)?;
        if has_simd {
            abi::check_without_simd(&self.types, result, self.start)?;
        }
        let result_address = self.room_for_result(result, kind)?;
        args.insert_many(0, result_address);
        let kind =
            if kind == CallKind::Tail && result_address.is_some() { CallKind::Plain } else { kind };
        let returns_twice =
            of_call.returns_twice || global.is_some_and(|known| known.returns_twice);
        let never_unwinds = of_call.never_unwinds || global.is_some_and(|it| it.never_unwinds);
        let kind = match kind {
            CallKind::Invoke if returns_twice => {
                return Err(self.unsupported("an `invoke` of a function that returns twice"));
            }
            _ if returns_twice => CallKind::ReturnsTwice,
            CallKind::Plain | CallKind::Tail if never_unwinds && self.has_wasm_pads() => {
                CallKind::NoUnwind
            }
            _ => kind,
        };
        if kind == CallKind::MustTail {
            self.flow.must_return.get_or_insert(self.start);
        }
        let results = self.b.call(callee, signature, kind, &args);
        let destination = (kind == CallKind::Invoke).then(|| self.end_with_invoke()).transpose()?;
        let value = match result_address {
            // A return follows, which has nothing left to do.
            Some(_) if kind == CallKind::MustTail => self.uniform(result, 0),
            Some(address) => self.load_plainly(result, address),
            None => self.receive(result, &mut results.into_iter()),
        };
        if let Some(destination) = destination {
            self.terminate(Op::Jump, &[], [destination])?;
        }
        Ok(value)
    }

    /// Where the callee is to store its result, if that is demoted.
    #[inline]
    fn room_for_result(&mut self, ty: Ty, kind: CallKind) -> Result<Option<Value>> {
        if !abi::is_demoted(&self.types, ty) {
            return Ok(None);
        }
        if kind == CallKind::MustTail {
            let fault = || self.malformed("a `musttail` call must have its caller's result");
            return self.result_address.map(Some).ok_or_else(fault);
        }
        let layout = self.types.sized(ty, self.start)?;
        self.new_slot(layout.size, layout.align).map(Some)
    }

    /// Passes a variable argument on wasm as `va_arg` will read it: as it lies in memory.
    fn send_in_buffer(&mut self, value: &Typed, signature: &mut Signature, passed: &mut Scalars) {
        let mut words = value.scalars.clone();
        if let (Ty::Vector(..), Some(layout)) = (value.ty, self.types.layout(value.ty)) {
            words = regroup(&mut self.b, &words, Type::I32);
            words.resize(layout.size.div_ceil(4) as usize, self.b.constant(Type::I32, 0));
        }
        let first = signature.params.len();
        signature.params.extend(words.iter().map(|&word| Parameter::from(self.b.ty(word))));
        let align = abi::variable_alignment(&self.types, value.ty);
        signature.params[first].passing = Passing::Group { count: 1, align };
        passed.extend(words);
    }

    /// Reads the list in brackets. An argument that is metadata has no scalars.
    pub(super) fn arguments(&mut self, arguments: &mut Arguments) -> Result<()> {
        self.arguments_of(CallKind::Plain, arguments)
    }

    fn arguments_of(&mut self, kind: CallKind, arguments: &mut Arguments) -> Result<()> {
        self.text.expect(b'(')?;
        while self.text.next_item(b')', arguments.is_empty())? {
            let offset = self.text.offset();
            // A thunk passes on its variable arguments, as any `musttail` call in MIR does.
            if kind == CallKind::MustTail && self.text.eat_exactly("...") {
                return self.text.expect(b')');
            }
            if self.text.eat_word("metadata") {
                self.context.metadata.reference(&mut self.text)?;
                let value = Typed { ty: Ty::Metadata, ..Typed::void() };
                arguments.push(Argument { value, attributes: ValueAttributes::default(), offset });
                continue;
            }
            let ty = self.types.parse_value(&mut self.text)?;
            let attributes = ValueAttributes::parse(&mut self.text, &mut self.types)?;
            arguments.push(Argument { value: self.operand(ty)?, attributes, offset });
        }
        Ok(())
    }

    /// Only the end of the line tells these from the next instruction.
    pub(super) fn call_attributes(&mut self) -> Result<FunctionAttributes<'a>> {
        let mut attributes = FunctionAttributes::default();
        while !self.text.starts_line()
            && self.text.peek_word() != b"to"
            && attributes.parse_one(&mut self.text, &self.context.groups)?
        {}
        attributes.check(self.start).map(|()| attributes)
    }

    /// Appends the scalars in which `value` is passed or returned.
    #[inline]
    pub(super) fn send(&mut self, value: &Typed, passed: &mut Scalars) {
        if abi::as_plain(value.ty).is_some() {
            return passed.push(value.scalars[0]);
        }
        let mut rest = &value.scalars[..];
        for (member, _) in self.types.members(value.ty) {
            let lanes = rest.split_off(..member.lanes()).unwrap_or_default();
            let Some(packing) = Packing::of(member, self.b.module.architecture) else {
                passed.extend_from_slice(lanes);
                continue;
            };
            let widen = |&lane| {
                let bits = bits_of(&mut self.b, lane);
                self.b.resize(bits, Type::int(packing.lane_bits), false)
            };
            let lanes: Scalars = lanes.iter().map(widen).collect();
            passed.extend(regroup(&mut self.b, &lanes, packing.register));
        }
    }

    /// The value of type `ty` that comes in the next of `passed`.
    #[inline]
    pub(super) fn receive(&mut self, ty: Ty, passed: &mut impl Iterator<Item = Value>) -> Typed {
        let mut scalars = Scalars::new();
        if ty == Ty::Void || abi::as_plain(ty).is_some() {
            scalars.extend(passed.take(1));
            return Typed { ty, scalars };
        }
        for (member, _) in self.types.members(ty) {
            let packing = Packing::of(member, self.b.module.architecture);
            let (Some(packing), Some(lane)) = (packing, member.lane()) else {
                scalars.extend(passed.take(member.lanes()));
                continue;
            };
            let registers: Scalars = passed.take(packing.registers(member)).collect();
            let lanes = regroup(&mut self.b, &registers, Type::int(packing.lane_bits));
            for &bits in &lanes[..member.lanes()] {
                let bits = self.b.resize(bits, Type::int(lane.ty.bits()), false);
                scalars.push(self.b.bitcast(bits, lane.ty));
            }
        }
        Typed { ty, scalars }
    }
}

/// Whether the data layout may align a `ty` otherwise than MIR aligns its scalars.
fn is_aligned_apart(ty: Ty) -> bool {
    matches!(ty, Ty::Vector(..)) || abi::as_plain(ty) == Some(Type::F128)
}
