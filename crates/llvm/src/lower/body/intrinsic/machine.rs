//! The intrinsics that look at the machine itself: its frames, its registers and its caches.

use varloc_mir::generic::{BinaryOp, CallKind, Op};
use varloc_mir::ir::{Align, Assembly, Signature, Symbols, Traits, Type, Value};

use super::Call;
use crate::error::{Fault, Result};
use crate::lower::body::{Lowering, Typed};
use crate::model::Ty;

/// How many frames up a program may look. Each takes a load.
const MAX_DEPTH: u64 = 255;

/// Where FPCR has the rounding mode. Its numbers are those of `FLT_ROUNDS` less one, modulo 4.
const ROUNDING_SHIFT: u64 = 22;

const CLEAR_CACHE: &str = "__clear_cache";

#[derive(Clone, Copy, Debug)]
pub enum Machine {
    FrameAddress,
    ReturnAddress,
    /// As `FLT_ROUNDS` numbers them: towards zero, to the nearest, upwards, downwards.
    RoundingMode,
    SetRoundingMode,
    Counter,
    /// Makes the function save every register that its callers may have a value in.
    SaveRegisters,
    ClearCache,
    /// HWAddressSanitizer's comparison of tags. It has the index of the argument that is the address.
    CheckTag(usize),
}

impl Machine {
    /// Those that only AArch64 has code for, though no target is in their names.
    pub fn of_aarch64(name: &str) -> Option<Self> {
        Some(match name {
            "get.rounding" | "flt.rounds" => Machine::RoundingMode,
            "set.rounding" => Machine::SetRoundingMode,
            "readcyclecounter" | "readsteadycounter" => Machine::Counter,
            "eh.unwind.init" => Machine::SaveRegisters,
            "clear_cache" => Machine::ClearCache,
            _ => match name.strip_prefix("hwasan.check.memaccess")? {
                "" | ".shortgranules" => Machine::CheckTag(1),
                ".fixedshadow" | ".shortgranules.fixedshadow" => Machine::CheckTag(0),
                _ => return None,
            },
        })
    }

    /// Gives a symbol to each routine that it may call.
    pub fn declare_routines(self, symbols: &mut Symbols) {
        match self {
            Machine::ClearCache => _ = symbols.intern(CLEAR_CACHE),
            Machine::CheckTag(_) => {
                TagCheck::all().for_each(|check| _ = symbols.intern(&check.routine()))
            }
            _ => {}
        }
    }
}

/// The constant that describes an access to HWAddressSanitizer.
#[derive(Clone, Copy)]
struct TagCheck(u64);

impl TagCheck {
    const LOG2_SIZE: u64 = 0xf;
    const STORES: u64 = 1 << 4;
    const RECOVERS: u64 = 1 << 5;
    const HAS_WILD_TAG: u64 = 1 << 24;

    /// One for each routine.
    fn all() -> impl Iterator<Item = TagCheck> {
        let both = |bits| [TagCheck(bits), TagCheck(bits | Self::HAS_WILD_TAG)];
        (0..2 * Self::RECOVERS).flat_map(both)
    }

    /// The tag that matches any other.
    fn wild_tag(self) -> Option<u8> {
        (self.0 & Self::HAS_WILD_TAG != 0).then_some((self.0 >> 16) as u8)
    }

    fn routine(self) -> String {
        let choose = |bit, set, clear| if self.0 & bit != 0 { set } else { clear };
        format!(
            "__hwasan_{}{}{}{}",
            choose(Self::STORES, "store", "load"),
            1 << (self.0 & Self::LOG2_SIZE),
            choose(Self::HAS_WILD_TAG, "_match_all", ""),
            choose(Self::RECOVERS, "_noabort", ""),
        )
    }
}

impl Lowering<'_, '_> {
    pub(super) fn machine(&mut self, op: Machine, call: &Call) -> Result<Typed> {
        match op {
            Machine::FrameAddress | Machine::ReturnAddress => {
                let depth = self.constant_argument(call, 0)?;
                return self.address_in_frame(op, depth).map(|it| Typed::single(Ty::POINTER, it));
            }
            Machine::RoundingMode => {
                let control = self.tabled("aarch64.get.fpcr", Type::I64.into(), &[])?.members[0];
                return Ok(self.computed(|b| {
                    let field = b.binary_with(BinaryOp::LShr, control, ROUNDING_SHIFT);
                    let field = b.resize(field, Type::I32, false);
                    let mode = b.binary_with(BinaryOp::Add, field, 1);
                    b.binary_with(BinaryOp::And, mode, 3)
                }));
            }
            Machine::SetRoundingMode => {
                let mode = self.size_argument(call, 0, false)?;
                let control = self.tabled("aarch64.get.fpcr", Type::I64.into(), &[])?.members[0];
                let b = &mut self.b;
                let field = b.binary_with(BinaryOp::Sub, mode, 1);
                let field = b.binary_with(BinaryOp::And, field, 3);
                let field = b.binary_with(BinaryOp::Shl, field, ROUNDING_SHIFT);
                let others = b.binary_with(BinaryOp::And, control, !(3 << ROUNDING_SHIFT));
                let control = b.binary(BinaryOp::Or, others, field);
                return self.tabled("aarch64.set.fpcr", Ty::Void, &[control]);
            }
            Machine::Counter => return self.read_named("cntvct_el0".to_owned()),
            Machine::SaveRegisters => {
                let general = (19..=28).map(|number| format!("x{number}"));
                let clobbers = general.chain((8..=15).map(|number| format!("d{number}"))).collect();
                let assembly =
                    self.b.function.assemblies.push(Assembly { clobbers, ..Assembly::default() });
                self.b.perform(Op::Assembly { assembly, invoke: false }, &[]);
            }
            Machine::ClearCache => {
                let range = [self.pointer_argument(call, 0)?, self.pointer_argument(call, 1)?];
                self.call_for_effect(CLEAR_CACHE, &range);
            }
            Machine::CheckTag(index) => {
                let check = TagCheck(self.constant_argument(call, index + 1)?);
                let mut args = vec![self.pointer_argument(call, index)?];
                args.extend(check.wild_tag().map(|tag| self.b.constant(Type::I32, tag.into())));
                self.call_for_effect(&check.routine(), &args);
            }
        }
        Ok(Typed::void())
    }

    /// The frame or return address of the function that is `depth` calls above this one.
    fn address_in_frame(&mut self, op: Machine, depth: u64) -> Result<Value> {
        let (b, is_return) = (&mut self.b, matches!(op, Machine::ReturnAddress));
        let pointer = b.pointer();
        if depth == 0 {
            return Ok(b.emit(
                if is_return { Op::ReturnAddress } else { Op::FrameAddress },
                pointer,
                &[],
            ));
        } else if !b.module.target().has_frame_records {
            return Ok(b.constant(pointer, 0));
        } else if depth > MAX_DEPTH {
            return Err(Fault::limit(self.pos, format!("a frame more than {MAX_DEPTH} calls up")));
        }
        let (own, align) = (b.emit(Op::FrameAddress, pointer, &[]), Align::of(pointer));
        let record = (0..depth).fold(own, |record, _| b.load(pointer, record, align));
        if !is_return {
            return Ok(record);
        }
        let field = b.field(record, pointer.bytes().into());
        let signed = b.load(pointer, field, align);
        Ok(b.emit(Op::StripSignature, pointer, &[signed]))
    }

    fn call_for_effect(&mut self, routine: &str, args: &[Value]) {
        let params: Vec<_> = args.iter().map(|&arg| self.b.ty(arg)).collect();
        let signature = Signature { traits: Traits::NEVER_THROWS, ..Signature::of(&params, &[]) };
        let callee = self.b.routine(routine);
        self.b.call(callee, signature, CallKind::Plain, args);
    }
}
