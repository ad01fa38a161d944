//! Entry values: a parameter that a function has overwritten may still be known to its caller.
//!
//! Each call says how to work out the values that it passes in registers, from what the callee
//! cannot change. A debugger looks there when a location asks for a register's value on entry.

use cranelift_entity::SecondaryMap;
use smallvec::smallvec;
use varloc_source::Expression;

use super::Code;
use super::assignments::Binding;
use super::locate::Locator;
use super::names::{Name, Names};
use crate::ir::{CallSite, Inst, Opcode, Operand, Place, Type, Value};

/// The register and the value of an operand, if it is an integer in a register.
fn in_register(names: &Names<'_>, operand: &Operand) -> Option<(u8, Value)> {
    match (operand.place?, operand.name()?) {
        (Place::Register(register), value) if matches!(names.values.ty(value), Type::Int(_)) => {
            Some((register, value))
        }
        _ => None,
    }
}

/// Has the arguments of calls tracked, and gives the register that each named parameter arrived in.
///
/// A function that makes a tail call has no entry values. That call might come round to it again,
/// and a debugger would then read the arguments of the first call as those of the second.
pub fn prepare<Op: Opcode>(
    code: &Code<'_, Op>,
    names: &mut Names<'_>,
) -> SecondaryMap<Name, Option<u8>> {
    let mut makes_tail_call = false;
    for inst in code.function.insts() {
        let Some(call) = inst.op.call_site() else { continue };
        makes_tail_call |= call.is_tail;
        for arg in inst.args() {
            in_register(names, arg).map(|(_, value)| names.intern(value));
        }
    }
    let mut arrivals = SecondaryMap::new();
    for param in
        code.function.blocks[code.function.entry()].params.iter().filter(|_| !makes_tail_call)
    {
        if let Some((register, value)) = in_register(names, param)
            && let Some(name) = names.find(value)
        {
            arrivals[name] = Some(register);
        }
    }
    arrivals
}

/// Every call, without its arguments. A debugger that missed a tail call might rebuild the frames
/// of some other chain of calls.
pub fn without_arguments<Op: Opcode>(code: &Code<'_, Op>) -> Vec<varloc_emit::Call> {
    let sites = code.function.insts().map(|inst| inst.op.call_site()).enumerate();
    sites.filter_map(|(index, site)| Some(bare(site?, code.trace.extent(index).end))).collect()
}

fn bare(site: CallSite, end: u32) -> varloc_emit::Call {
    let mut call = varloc_emit::Call::new(end, site.callee.map(Into::into));
    call.is_tail = site.is_tail;
    call
}

/// Describes a call that ends at `end`. The locator must see only what survives the callee.
pub fn describe<Op>(
    locator: &mut Locator<'_, Op>,
    inst: &Inst<Op>,
    site: CallSite,
    end: u32,
) -> varloc_emit::Call {
    let mut call = bare(site, end);
    let names = locator.names;
    let args = &inst.args()[usize::from(site.callee.is_none())..];
    for (register, value) in args.iter().filter_map(|arg| in_register(names, arg)) {
        let Some(name) = names.find(value) else { continue };
        let binding = Binding {
            expression: Expression::VALUE,
            operands: smallvec![(name, names.ty(name).bits())],
        };
        // After a tail call no register and no slot is this function's.
        let location =
            locator.locate(&binding).filter(|_| !site.is_tail || locator.found.reads.is_empty());
        call.arguments
            .extend(location.map(|location| ((locator.code.dwarf_register)(register), location)));
    }
    call
}
