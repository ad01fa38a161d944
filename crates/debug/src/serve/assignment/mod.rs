//! Decides whether the debugger may write to some memory.
//!
//! A write is *sound* if the program goes on as if its source had assigned the value there. Optimised
//! code breaks that: having read or written the memory once, it may keep the value in a local, fold it
//! into a constant, or have chosen a branch by it. DWARF says nothing of this. So a write is allowed only
//! if the code of each frame shows that it knows nothing of those bytes:
//!
//! - it is unoptimised; or
//! - neither it nor its callees have touched them yet; or
//! - they are a global's, and it is calling a function that assigns to that global.
//!
//! Unoptimised code has a trap of its own. rustc keeps an immutable variable in a local, and stores a
//! copy in the frame for debuggers, which nothing reads.

mod addresses;
mod footprint;

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use self::footprint::{Base, Kind, Touch};
use super::guest::Guest;
use super::own_code;
use crate::dwarf::{DebugInfo, Function, Variable};
use crate::image::{Code, Image};
use crate::machine::Place;
use crate::machine::wasm::code::Bodies;

/// The variable that has the bytes.
struct Owner<'a> {
    variable: &'a Variable,
    /// The number of its frame, and its bytes there. None for a global.
    home: Option<(usize, Range<u64>)>,
}

/// How a function can get at the bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// They are a global's, whose address is never taken.
    Name,
    NameOrPointer,
    Pointer,
}

struct Judge<'a> {
    image: &'a Image,
    info: &'a DebugInfo,
    guest: &'a dyn Guest,
    bodies: Bodies,
    /// Where each frame's variables are looked up.
    pcs: Vec<u64>,
    bytes: Range<u64>,
    /// By the function's entry.
    footprints: RefCell<FxHashMap<u64, Rc<[Touch]>>>,
}

/// Fails with the reason, unless the write is sound.
pub fn check(
    image: &Image,
    info: &DebugInfo,
    guest: &dyn Guest,
    stack: &[u64],
    bytes: Range<u64>,
) -> Result<()> {
    let pcs = stack.iter().enumerate().map(|(frame, pc)| pc - u64::from(frame > 0)).collect();
    let bodies = Bodies::validate(image)?;
    Judge { image, info, guest, bodies, pcs, bytes, footprints: RefCell::default() }.check()
}

impl<'a> Judge<'a> {
    fn check(&self) -> Result<()> {
        let Some(Owner { variable, home }) = self.owner() else {
            let what = format!("the memory at {:#x}", self.bytes.start);
            return self.check_frames(&what, 0..self.own_depth(), Reach::Pointer);
        };
        let what = format!("`{}`", variable.name);
        let qualifiers = self.info.types.qualifiers(variable.ty);
        ensure!(
            !qualifiers.is_const,
            "{what} is constant, so the compiler may have used its value already"
        );
        if qualifiers.is_volatile {
            return Ok(());
        }
        let Some((frame, home)) = home else {
            ensure!(
                !self.may_be_folded(variable),
                "no direct store to {what} is found in its optimised unit, so the compiler may have used its value already"
            );
            return self.check_frames(&what, 0..self.own_depth(), self.reach(variable)?);
        };
        let touches = self.footprint(self.function(frame)?)?;
        let escapes = is_touched(&touches, Kind::Escape, &home);
        ensure!(
            escapes || is_touched(&touches, Kind::Read, &home),
            "the program never reads {what} from there: that is a copy for the debugger"
        );
        // The frames further out are older than the variable.
        self.check_frames(&what, if escapes { 0 } else { frame }..frame + 1, Reach::Pointer)
    }

    fn check_frames(&self, what: &str, frames: Range<usize>, reach: Reach) -> Result<()> {
        let mut unoptimised_units = FxHashMap::default();
        for frame in frames {
            let Some(function) = self.image.function_at(self.pcs[frame]) else { continue };
            let is_unoptimised = self.info.function_at(function.entry).is_some_and(|it| {
                *unoptimised_units.entry(it.unit).or_insert_with(|| self.is_unoptimised(it.unit))
            });
            let touches = self.footprint(function)?;
            if !is_unoptimised && self.may_know(frame, &touches, reach) {
                let name =
                    self.info.function_at(function.entry).map_or(&function.name, |it| &it.name);
                bail!(
                    "`{name}` is optimised, and may go on using the old value of {what}; compile it with -O0"
                );
            }
            let assigns = |touch: &Touch| {
                touch.kind == Kind::Write && overlaps(touch, Base::Zero, &self.bytes)
            };
            if reach != Reach::Pointer && touches.iter().any(assigns) {
                break;
            }
        }
        Ok(())
    }

    /// Whether a call may come to a load or store that names the bytes.
    fn may_name(&self, callee: Option<u32>) -> bool {
        let (mut pending, mut seen) = (vec![callee], FxHashSet::default());
        while let Some(callee) = pending.pop() {
            let Some(index) = callee else { return true };
            let Some(function) =
                self.image.function_with_index(index).filter(|_| seen.insert(index))
            else {
                continue;
            };
            let Ok(touches) = self.footprint(function) else { return true };
            for touch in touches.iter() {
                match touch.kind {
                    Kind::Call(callee) => pending.push(callee),
                    _ if overlaps(touch, Base::Zero, &self.bytes) => return true,
                    _ => {}
                }
            }
        }
        false
    }

    /// An optimiser takes a global for a constant if it sees all its uses, and no store among them.
    fn may_be_folded(&self, global: &Variable) -> bool {
        let units = self.info.functions.iter().map(|function| function.unit);
        let unit = units.filter(|&unit| unit <= global.id).max().filter(|_| !global.is_external);
        let (Some(unit), Some(extent)) = (unit, self.global_extent(global)) else { return false };
        let assigns = |function: &Function| {
            let code = self.image.function_at(function.range.start);
            let touches = code.and_then(|code| self.footprint(code).ok());
            touches.is_some_and(|all| {
                all.iter().any(|it| it.kind == Kind::Write && overlaps(it, Base::Zero, &extent))
            })
        };
        !self.is_unoptimised(unit)
            && !self.info.functions.iter().filter(|it| it.unit == unit).any(assigns)
    }

    /// An array is indexed with no address taken.
    fn reach(&self, global: &Variable) -> Result<Reach> {
        let is_named = match self.global_extent(global) {
            Some(extent) if self.info.types.is_scalar(global.ty) => {
                !addresses::is_taken(self.image, &extent)?
            }
            _ => false,
        };
        Ok(if is_named { Reach::Name } else { Reach::NameOrPointer })
    }

    /// Whether a frame may have touched the bytes already.
    fn may_know(&self, frame: usize, touches: &[Touch], reach: Reach) -> bool {
        let in_frame = self
            .frame_base(frame)
            .map(|base| self.bytes.start.saturating_sub(base)..self.bytes.end.saturating_sub(base));
        let may_touch = |touch: &Touch| match (touch.kind, &touch.bytes) {
            // A call's result may be used again in place of a second call.
            (Kind::Call(callee), _) => reach != Reach::Name || self.may_name(callee),
            (_, None) => reach != Reach::Name,
            (_, Some((Base::Zero, _))) => overlaps(touch, Base::Zero, &self.bytes),
            (_, Some((Base::Frame, _))) if reach != Reach::Pointer => false,
            (_, Some((Base::Frame, _))) => {
                in_frame.as_ref().is_none_or(|it| overlaps(touch, Base::Frame, it))
            }
        };
        touches.iter().filter(|touch| touch.since <= self.pcs[frame]).any(may_touch)
    }

    /// DWARF doesn't say. But an optimiser would have given some variable a value that is not in memory,
    /// and would not have left a number in the frame whose address nothing takes.
    fn is_unoptimised(&self, unit: usize) -> bool {
        let functions = || self.info.functions.iter().filter(move |function| function.unit == unit);
        let is_value =
            |variable: &Variable| variable.location.entries().any(|(_, it)| it.is_value());
        let has_needless_home = |function: &Function| {
            let code = self.image.function_at(function.range.start);
            let Some(touches) = code.and_then(|code| self.footprint(code).ok()) else {
                return false;
            };
            function.own_variables().any(|variable| {
                let types = &self.info.types;
                let is_plain =
                    types.is_scalar(variable.ty) && !types.qualifiers(variable.ty).is_volatile;
                let mut homes = variable
                    .location
                    .entries()
                    .filter_map(|(_, it)| self.extent(variable, it.frame_offset()?));
                is_plain && homes.any(|home| !is_touched(&touches, Kind::Escape, &home))
            })
        };
        !functions().flat_map(Function::own_variables).any(is_value)
            && functions().any(has_needless_home)
    }

    fn owner(&self) -> Option<Owner<'a>> {
        let holds = |extent: &Range<u64>, base: u64| {
            (base.saturating_add(extent.start)..base.saturating_add(extent.end))
                .contains(&self.bytes.start)
        };
        let global = self
            .info
            .statics
            .iter()
            .find(|it| self.global_extent(it).is_some_and(|it| holds(&it, 0)));
        let local = |(frame, &pc): (usize, &u64)| {
            let (function, base) = (self.info.function_at(pc)?, self.frame_base(frame)?);
            function.scopes_at(pc).flat_map(|scope| &scope.variables).find_map(|variable| {
                let home = self.extent(variable, variable.location.at(pc)?.frame_offset()?)?;
                holds(&home, base).then_some(Owner { variable, home: Some((frame, home)) })
            })
        };
        let global = global.map(|variable| Owner { variable, home: None });
        global.or_else(|| self.pcs.iter().enumerate().find_map(local))
    }

    /// How many frames there are, without those that start the program and know nothing of its data.
    fn own_depth(&self) -> usize {
        let is_own =
            |&pc: &u64| self.image.function_at(pc).is_some_and(|it| own_code::is_in(self.info, it));
        self.pcs.iter().rposition(is_own).map_or(self.pcs.len(), |frame| frame + 1)
    }

    fn global_extent(&self, variable: &Variable) -> Option<Range<u64>> {
        self.extent(variable, variable.location.fixed()?.address()?)
    }

    fn extent(&self, variable: &Variable, start: u64) -> Option<Range<u64>> {
        Some(start..start.checked_add(self.info.types.size(variable.ty?)?)?)
    }

    fn function(&self, frame: usize) -> Result<&'a Code> {
        self.image.function_at(self.pcs[frame]).context("a frame is in no function")
    }

    /// The local that points to the frame of the function at `pc`.
    fn frame_local(&self, pc: u64) -> Option<u32> {
        let mut bases = self.info.function_at(pc)?.frame_base.entries();
        bases.find_map(|(_, base)| base.local())
    }

    fn frame_base(&self, frame: usize) -> Option<u64> {
        let local = self.frame_local(self.pcs[frame])?;
        Some(self.guest.read(frame, Place::Local(local))?.bits as u64)
    }

    fn footprint(&self, function: &Code) -> Result<Rc<[Touch]>> {
        if let Some(known) = self.footprints.borrow().get(&function.entry) {
            return Ok(Rc::clone(known));
        }
        let validator = self.bodies.validator(function);
        let touches: Rc<[Touch]> =
            footprint::find(self.image, function, validator, self.frame_local(function.entry))?
                .into();
        self.footprints.borrow_mut().insert(function.entry, Rc::clone(&touches));
        Ok(touches)
    }
}

/// Whether any instruction does this to some bytes of the frame.
fn is_touched(touches: &[Touch], kind: Kind, home: &Range<u64>) -> bool {
    touches.iter().any(|touch| touch.kind == kind && overlaps(touch, Base::Frame, home))
}

fn overlaps(touch: &Touch, base: Base, bytes: &Range<u64>) -> bool {
    let overlaps = |own: &Range<u64>| own.start.max(bytes.start) < own.end.min(bytes.end);
    touch.bytes.as_ref().is_some_and(|(own_base, own)| *own_base == base && overlaps(own))
}
