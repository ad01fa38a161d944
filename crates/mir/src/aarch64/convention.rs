//! AAPCS64: where arguments and results go.

use smallvec::SmallVec;

use super::isa::Register;
use crate::ir::{Align, Convention, Parameter, Passing, Signature, Type};
use crate::{Error, Result};

/// How many registers of each kind carry arguments.
pub const ARGUMENT_REGISTERS: u8 = 8;

/// More `x` registers for integers of 32 or 64 bits, which take them one by one.
#[derive(Clone, Copy, Default)]
struct Extra {
    before_usual: &'static [u8],
    after_usual: &'static [u8],
}

/// Those come first that the callee's own ordinary calls leave alone.
const PRESERVE_NONE: Extra = Extra {
    before_usual: &[20, 21, 22, 23, 24, 25, 26, 27, 28],
    after_usual: &[10, 11, 12, 13, 14, 9, 15],
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Register),
    /// This many bytes above the stack pointer at the call.
    Stack(i32),
}

/// The locations of a list of parameters or results.
#[derive(Debug, Default)]
pub struct Locations {
    pub each: SmallVec<[Location; 8]>,
    /// The first `x` register that is left.
    pub next_general: u8,
    /// The first `v` register that is left.
    pub next_float: u8,
    /// The bytes of stack that they take, a multiple of 8.
    pub stack_size: u32,
}

impl Locations {
    pub fn of_call(signature: &Signature) -> Result<Locations> {
        match (signature.convention, signature.fixed) {
            (Convention::PreserveNone, None) => Locations::new(&signature.params, PRESERVE_NONE),
            _ => Locations::of_params(&signature.params),
        }
    }

    pub fn of_params(params: &[Parameter]) -> Result<Locations> {
        Locations::new(params, Extra::default())
    }

    fn new(params: &[Parameter], mut extra: Extra) -> Result<Locations> {
        let mut locations = Locations::default();
        let has_extra = !extra.after_usual.is_empty();
        while let Some(param) = params.get(locations.each.len()) {
            match param.passing {
                Passing::Group { count: 1, align } if align < Align::of(Type::I32) => {
                    locations.add_group(&[*param], align)?
                }
                Passing::Direct | Passing::Group { .. } | Passing::ResultAddress
                    if has_extra
                        && matches!(param.ty, Type::Int(_))
                        && let Some(number) = locations.take_one(&mut extra) =>
                {
                    locations.each.push(Location::Register(Register::general(number)));
                }
                Passing::Direct => locations.add_group(&[*param], Align::of(param.ty))?,
                Passing::Group { count, align } => {
                    let rest = &params[locations.each.len()..];
                    locations.add_group(&rest[..usize::from(count).clamp(1, rest.len())], align)?;
                }
                Passing::ResultAddress => {
                    locations.each.push(Location::Register(Register::RESULT_ADDRESS))
                }
                Passing::Copied { size, align } => {
                    let offset = locations.reserve(size, align)?;
                    locations.each.push(Location::Stack(offset));
                }
            }
        }
        Ok(locations)
    }

    fn take_one(&mut self, extra: &mut Extra) -> Option<u8> {
        if let Some(&number) = extra.before_usual.split_off_first() {
            return Some(number);
        }
        if self.next_general < ARGUMENT_REGISTERS {
            self.next_general += 1;
            return Some(self.next_general - 1);
        }
        extra.after_usual.split_off_first().copied()
    }

    /// Results come back in the registers that they would be passed in.
    pub fn of_results(results: &[Parameter]) -> Result<SmallVec<[Register; 8]>> {
        let register = |location| match location {
            Location::Register(register) => Ok(register),
            Location::Stack(_) => {
                Err(Error::unsupported("more results than there are registers for"))
            }
        };
        Locations::of_params(results)?.each.into_iter().map(register).collect()
    }

    /// Puts `members` all in consecutive registers, or else all on the stack.
    fn add_group(&mut self, members: &[Parameter], align: Align) -> Result<()> {
        let is_float = members[0].ty.is_float();
        if !is_float && align >= Align::STACK {
            self.next_general = self.next_general.next_multiple_of(2);
        }
        let next = if is_float { &mut self.next_float } else { &mut self.next_general };
        let first = *next;
        if usize::from(first) + members.len() <= ARGUMENT_REGISTERS.into() {
            *next += members.len() as u8;
            let register = if is_float { Register::float } else { Register::general };
            (first..*next).for_each(|number| self.each.push(Location::Register(register(number))));
            return Ok(());
        }
        // Later arguments do not go back to fill the registers that this one left.
        *next = ARGUMENT_REGISTERS;
        let size = members.iter().map(|member| member.ty.bytes()).sum();
        let mut offset = self.reserve(size, align)?;
        for member in members {
            self.each.push(Location::Stack(offset));
            offset += member.ty.bytes() as i32;
        }
        Ok(())
    }

    fn reserve(&mut self, size: u32, align: Align) -> Result<i32> {
        let start = align.min(Align::STACK).round_up(self.stack_size.into());
        let end = start + u64::from(size).next_multiple_of(8);
        if end > 1 << 30 {
            return Err(Error::limit("more than 1 GiB of arguments"));
        }
        self.stack_size = end as u32;
        Ok(start as i32)
    }
}
