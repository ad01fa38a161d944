//! Calls, tail calls, landing pads and returns.

use smallvec::SmallVec;

use super::Selector;
use super::address::Address;
use crate::aarch64::convention::{Location, Locations};
use crate::aarch64::isa::{Access, Op, Register, Registers};
use crate::generic::{self, CallKind, Inst};
use crate::ir::{
    Align, Convention, Definition, Immediate, Operand, Passing, SignatureId, Slot, SlotData,
    SlotKind, Symbol, SymbolData, Type, Value,
};
use crate::pass::Level;
use crate::{Error, Result};

type Operands = SmallVec<[Operand; 8]>;

impl Selector<'_> {
    pub(super) fn call(&mut self, inst: &Inst, id: SignatureId, kind: CallKind) -> Result<()> {
        let signature = &self.function.signatures[id];
        let (locations, convention) =
            (Locations::of_call(signature)?, trusted(signature.convention, kind));
        let registers = Locations::of_results(&signature.results)?;
        let results: Operands = (inst.result_values().zip(registers))
            .map(|(result, register)| Operand::at(result, register.place()))
            .collect();
        if locations.each.iter().any(|location| matches!(location, Location::Stack(_))) {
            let area = self.outgoing_area(locations.stack_size);
            self.pass_on_stack(inst, id, &locations, area)?;
        }
        let mut args = self.pass_in_registers(inst, &locations);
        let returns_twice = kind == CallKind::ReturnsTwice;
        let callee = self.as_callee(inst.arg(0));
        if callee.is_none() {
            args.insert(0, self.register(inst.arg(0)));
        }
        if kind == CallKind::Invoke {
            self.invoke(callee, convention, &results, &args);
        } else {
            let direct = callee.map(|symbol| Op::Call { symbol, returns_twice, convention });
            self.emit(
                direct.unwrap_or(Op::CallIndirect { returns_twice, convention }),
                &results,
                &args,
            );
        }
        self.constants.forget_local();
        Ok(())
    }

    /// The results are received in the block that the call returns to, which is still empty.
    fn invoke(
        &mut self,
        callee: Option<Symbol>,
        convention: Convention,
        results: &[Operand],
        args: &[Operand],
    ) {
        let [next, pad] = [0, 1].map(|edge| self.function.blocks[self.block].edges[edge].target);
        let action = self.actions[pad];
        let direct = callee.map(|symbol| Op::Invoke { symbol, action, convention });
        self.perform(direct.unwrap_or(Op::InvokeIndirect { action, convention }), args);
        if !results.is_empty() || self.definitions.is_never_reached(next) {
            let receive =
                crate::ir::Inst::new(Op::Receive, results, &[] as &[Value], self.from.moved());
            self.function.blocks[next].insts.push(receive);
        }
    }

    /// Fully optimised code has no trap after a call, or in the block that an `invoke` returns to.
    pub(super) fn dead_end(&mut self) {
        let follows_call = match &self.function.blocks[self.block].insts[..] {
            [.., last] if last.op.is_call() => true,
            [only] => only.op == Op::Receive && self.definitions.is_never_reached(self.block),
            _ => false,
        };
        let is_trusted = follows_call && self.level == Level::Optimised;
        self.perform(if is_trusted { Op::NoReturn } else { Op::Unreachable }, &[]);
    }

    pub(super) fn landing_pad(&mut self, inst: &Inst) {
        let arrives = |(value, number)| Operand::at(value, Register::general(number).place());
        let results: Operands = inst.result_values().zip(0..).map(arrives).collect();
        self.emit(Op::Receive, &results, &[]);
    }

    /// Ends the block with a jump, if `inst` is a call that must or may become one.
    pub(super) fn tail_call(&mut self, inst: &Inst, rest: &[Inst]) -> Result<bool> {
        let generic::Op::Call { signature, kind: kind @ (CallKind::Tail | CallKind::MustTail) } =
            inst.op
        else {
            return Ok(false);
        };
        if kind == CallKind::Tail && !self.can_be_sibling(inst, signature, rest)? {
            return Ok(false);
        }
        let locations = Locations::of_call(&self.function.signatures[signature])?;
        if locations.stack_size > self.incoming.stack_size {
            return Err(Error::unsupported(
                "a `musttail` call with more arguments than its caller",
            ));
        }
        if locations.stack_size > 0 {
            self.replace_own_arguments(inst, signature, &locations)?;
        }
        let mut args = self.pass_in_registers(inst, &locations);
        if kind == CallKind::MustTail {
            args.extend_from_slice(&self.incoming.unnamed);
        }
        let op = match self.as_callee(inst.arg(0)) {
            Some(symbol) => Op::TailCall { symbol },
            None => {
                let callee = self.register(inst.arg(0)).value;
                let register = self.tail_callee_register(&locations).ok_or_else(|| {
                    Error::unsupported("an indirect `musttail` call that leaves no register free")
                })?;
                args.insert(0, Operand::at(callee, register.place()));
                Op::TailCallIndirect
            }
        };
        self.perform(op, &args);
        self.function.blocks[self.block].end_early();
        Ok(true)
    }

    /// Whether all that follows the call is to return its results, which are where they belong.
    fn can_be_sibling(&self, call: &Inst, id: SignatureId, rest: &[Inst]) -> Result<bool> {
        let [next] = rest else { return Ok(false) };
        if self.level != Level::Optimised || next.op != generic::Op::Return {
            return Ok(false);
        }
        // The linker makes a call of a missing weak function do nothing, which a jump must not.
        let is_weak = |symbol| self.module.symbols[symbol].binding == crate::ir::Binding::Weak;
        let returned = Locations::of_results(&self.function.signature.results)?;
        let received = Locations::of_results(&self.function.signatures[id].results)?;
        let (own, called) = (&self.function.signature, &self.function.signatures[id]);
        let locations = Locations::of_call(called)?;
        let can_jump = match self.as_callee(call.arg(0)) {
            Some(symbol) => !is_weak(symbol),
            None => self.tail_callee_register(&locations).is_some(),
        };
        Ok(can_jump
            && locations.stack_size == 0
            && Registers::endangered(own.convention, called.convention).is_empty()
            && received.starts_with(&returned)
            && call.results().starts_with(next.args()))
    }

    /// A register for the target of a tail call: one that neither its arguments nor the epilogue need.
    fn tail_callee_register(&self, locations: &Locations) -> Option<Register> {
        let taken = Registers::preserved_by(self.function.signature.convention)
            | Registers::reserved_in(&self.function.frame);
        let is_free = |&register: &Register| {
            !taken.contains(register) && !locations.each.contains(&Location::Register(register))
        };
        (9..=15).chain([8, 19]).map(Register::general).find(is_free)
    }

    /// Puts the stack arguments of a tail call where this function's own arrived.
    fn replace_own_arguments(
        &mut self,
        inst: &Inst,
        id: SignatureId,
        locations: &Locations,
    ) -> Result<()> {
        let own = self.incoming_slot(0, locations.stack_size, SlotKind::Object);
        let params = &self.function.signatures[id].params;
        if !params.iter().any(|param| matches!(param.passing, Passing::Copied { .. })) {
            return self.pass_on_stack(inst, id, locations, own);
        }
        // An object to be copied may lie among what is about to be overwritten.
        let staging = self.function.frame.add_slot(locations.stack_size, Align::STACK);
        self.pass_on_stack(inst, id, locations, staging)?;
        let staged = Immediate::Slot { slot: staging, offset: 0 };
        let staged = self.function.values.immediate(Type::I64, staged);
        self.copy_to_slot(own, 0, staged, locations.stack_size)
    }

    fn as_callee(&self, callee: Value) -> Option<Symbol> {
        match self.function.values.as_immediate(callee)? {
            Immediate::Symbol { symbol, offset: 0 } if !self.avoids_linkage_table(symbol) => {
                Some(symbol)
            }
            _ => None,
        }
    }

    fn avoids_linkage_table(&self, symbol: Symbol) -> bool {
        let SymbolData { definition, is_near, .. } = &self.module.symbols[symbol];
        !is_near && matches!(definition, Definition::Function(it) if it.is_bound_eagerly)
    }

    fn outgoing_area(&mut self, size: u32) -> Slot {
        let slots = &mut self.function.frame.slots;
        let empty = SlotData::new(0, Align::STACK, SlotKind::Outgoing);
        let area = *self.outgoing.get_or_insert_with(|| slots.push(empty));
        slots[area].size = slots[area].size.max(size);
        area
    }

    fn pass_on_stack(
        &mut self,
        call: &Inst,
        id: SignatureId,
        locations: &Locations,
        slot: Slot,
    ) -> Result<()> {
        for (index, (&location, arg)) in
            locations.each.iter().zip(call.arg_values().skip(1)).enumerate()
        {
            let Location::Stack(offset) = location else { continue };
            let param = self.function.signatures[id].params[index];
            if let Passing::Copied { size, .. } = param.passing {
                self.copy_to_slot(slot, offset, arg, size)?;
            } else {
                let (source, access) = self.stored(arg, Access::of(param.ty));
                self.store_to(Address::Slot { slot, offset }, source, access, false);
            }
        }
        Ok(())
    }

    fn pass_in_registers(&mut self, call: &Inst, locations: &Locations) -> Operands {
        let mut args = Operands::new();
        for (&location, arg) in locations.each.iter().zip(call.arg_values().skip(1)) {
            if let Location::Register(register) = location {
                args.extend(self.in_register(arg, register));
            }
        }
        args
    }

    /// `value` as an operand that must be in `register`, unless any bits will do.
    fn in_register(&mut self, value: Value, register: Register) -> Option<Operand> {
        (!self.function.values.is_undefined(value))
            .then(|| Operand::at(self.own_register(value).value, register.place()))
    }

    /// Calls `memcpy`, which takes nothing on the stack and so disturbs no argument there.
    fn copy_to_slot(&mut self, slot: Slot, offset: i32, from: Value, size: u32) -> Result<()> {
        let symbol = self.module.symbols.find("memcpy");
        let symbol = symbol.ok_or_else(|| Error::invalid("`memcpy` is not declared"))?;
        let values = &mut self.function.values;
        let to = values.immediate(Type::I64, Immediate::Slot { slot, offset });
        let args = [to, from, values.constant(Type::I64, size.into())].into_iter().zip(0..);
        let args: Operands = args
            .filter_map(|(arg, number)| self.in_register(arg, Register::general(number)))
            .collect();
        let convention = Convention::Standard;
        self.perform(Op::Call { symbol, returns_twice: false, convention }, &args);
        Ok(())
    }

    pub(super) fn return_results(&mut self, inst: &Inst) -> Result<()> {
        let registers = Locations::of_results(&self.function.signature.results)?;
        let results: Operands = (inst.arg_values().zip(registers))
            .filter_map(|(result, register)| self.in_register(result, register))
            .collect();
        self.perform(Op::Return, &results);
        Ok(())
    }
}

/// The convention whose registers are sure to be there after a call. Neither the unwinder nor
/// `longjmp` restores more than the usual ones.
fn trusted(convention: Convention, kind: CallKind) -> Convention {
    match (convention, kind) {
        (Convention::PreserveNone, _) => convention,
        (_, CallKind::Invoke | CallKind::ReturnsTwice) => Convention::Standard,
        _ => convention,
    }
}
