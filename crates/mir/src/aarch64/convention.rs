//! AAPCS64: where arguments and results go.

use smallvec::SmallVec;

use super::isa::Register;
use crate::ir::{Align, Parameter, Passing};
use crate::{Error, Result};

/// How many registers of each kind carry arguments.
pub const ARGUMENT_REGISTERS: u8 = 8;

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
    pub fn of_params(params: &[Parameter]) -> Result<Locations> {
        let mut locations = Locations::default();
        while let Some(param) = params.get(locations.each.len()) {
            match param.passing {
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
