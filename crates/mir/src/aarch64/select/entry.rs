//! What a function receives: its parameters, its variable arguments and its return address.

use super::Selector;
use super::address::Address;
use crate::aarch64::convention::{ARGUMENT_REGISTERS, Location, Locations};
use crate::aarch64::isa::{Access, Op, Register, Size};
use crate::generic::{self, CallKind};
use crate::ir::{
    Align, Attribute, Immediate, Operand, Origin, Passing, Place, Slot, SlotData, SlotKind, Type,
    Value,
};
use crate::{Error, Result};

#[derive(Default)]
pub struct Incoming {
    /// The bytes of stack that the named parameters take.
    pub stack_size: u32,
    /// The registers that may hold variable arguments, if the function has a use for them.
    pub unnamed: Vec<Operand>,
    /// The end of the saved `x` registers among those, and of the `q` registers, each with its
    /// distance from the first.
    save_areas: Option<[(Slot, i32); 2]>,
}

impl Selector<'_> {
    /// Gives each parameter of the entry block the place that it arrives in.
    pub(super) fn receive_parameters(&mut self) -> Result<()> {
        let params = self.function.signature.params.clone();
        let locations = Locations::of_call(&self.function.signature)?;
        self.incoming.stack_size = locations.stack_size;
        let names = std::mem::take(&mut self.function.blocks[self.block].params);
        let mut received = Vec::with_capacity(names.len());
        for ((name, param), &location) in names.iter().zip(&params).zip(&locations.each) {
            match (location, param.passing) {
                (Location::Register(register), _) => {
                    received.push(Operand::at(name.value, register.place()));
                }
                (Location::Stack(offset), Passing::Copied { size, .. }) => {
                    let slot = self.incoming_slot(offset, size, SlotKind::Object);
                    let address = Origin::Immediate(Immediate::Slot { slot, offset: 0 });
                    self.function.values.set_origin(name.value, address);
                }
                (Location::Stack(offset), _) => {
                    received.push(self.load_parameter(name.value, offset))
                }
            }
        }
        if self.function.signature.fixed.is_some() {
            self.receive_variable_arguments(&locations);
            received.extend(&self.incoming.unnamed);
        }
        self.function.blocks[self.block].params = received;
        Ok(())
    }

    /// A slot in the caller's frame, `offset` bytes above the stack pointer at the call.
    pub(super) fn incoming_slot(&mut self, offset: i32, size: u32, kind: SlotKind) -> Slot {
        let align = Align::STACK.at_offset(offset as u64);
        self.function
            .frame
            .slots
            .push(SlotData { offset: Some(offset), ..SlotData::new(size, align, kind) })
    }

    /// Defines `value` as a copy of a parameter on the stack, and gives that parameter.
    fn load_parameter(&mut self, value: Value, offset: i32) -> Operand {
        let ty = self.ty(value);
        let slot = self.incoming_slot(offset, ty.bytes(), SlotKind::Spill);
        let parameter = Operand::at(self.function.values.fresh(ty), Place::Slot(slot));
        self.function.values.set_origin(value, Origin::Copy(parameter.value));
        self.define(value, Op::Copy { access: Access::of(ty) }, &[parameter]);
        parameter
    }

    fn receive_variable_arguments(&mut self, locations: &Locations) {
        let has = |is_wanted: fn(generic::Op) -> bool| {
            self.definitions.insts().any(|inst| is_wanted(inst.op))
        };
        let reads = has(|op| op == generic::Op::VaStart);
        if !reads && !has(|op| matches!(op, generic::Op::Call { kind: CallKind::MustTail, .. })) {
            return;
        }
        let next_float = match self.function.has(Attribute::GeneralRegistersOnly) {
            true => ARGUMENT_REGISTERS,
            false => locations.next_float,
        };
        let mut receive = |ty: Type, first: u8, register: fn(u8) -> Register| {
            let size = u32::from(ARGUMENT_REGISTERS - first) * ty.bytes();
            let slot = self.function.frame.add_slot(if reads { size } else { 0 }, Align::of(ty));
            for (index, number) in (first..ARGUMENT_REGISTERS).enumerate() {
                let value = self.function.values.fresh(ty);
                self.incoming.unnamed.push(Operand::at(value, register(number).place()));
                if reads {
                    let to = Address::Slot { slot, offset: index as i32 * ty.bytes() as i32 };
                    self.store_to(to, value.into(), Access::of(ty), false);
                }
            }
            (slot, size as i32)
        };
        let general = receive(Type::I64, locations.next_general, Register::general);
        let float = receive(Type::F128, next_float, Register::float);
        self.incoming.save_areas = Some([general, float]);
    }

    /// Fills a `va_list`: the next argument on the stack, the ends of the two areas of saved
    /// registers, and the distances back from those ends to the next argument in each.
    pub(super) fn start_variable_arguments(&mut self, list: Value) -> Result<()> {
        let areas = self.incoming.save_areas;
        let [general, float] =
            areas.ok_or_else(|| Error::invalid("`va_start` without variable arguments"))?;
        let stack = self.incoming_slot(self.incoming.stack_size as i32, 0, SlotKind::Object);
        let base = self.register(list);
        for (field, (slot, offset)) in [(0, (stack, 0)), (8, general), (16, float)] {
            let address = self.compute(Type::I64, Op::SlotAddress { slot, offset }, &[]);
            self.store_to(Address::Offset { base, offset: field }, address, Access::X, false);
        }
        let back = |(_, size): (Slot, i32)| u64::from(-size as u32);
        let distances = self.integer(Size::X, back(general) | back(float) << 32);
        self.store_to(Address::Offset { base, offset: 24 }, distances, Access::X, false);
        Ok(())
    }

    /// Reads the frame record, which naming `fp` brings into being.
    pub(super) fn return_address(&mut self, result: Value) {
        let saved = Address::Offset { base: Register::FP.into(), offset: 8 };
        let signs = [Attribute::SignsSavedReturn, Attribute::SignsEveryReturn];
        if !signs.into_iter().any(|attribute| self.function.has(attribute)) {
            return self.load_from(result, saved, Access::X, false);
        }
        let signed = self.function.values.fresh(Type::I64);
        self.load_from(signed, saved, Access::X, false);
        self.define(result, Op::StripSignature, &[signed.into()]);
    }
}
