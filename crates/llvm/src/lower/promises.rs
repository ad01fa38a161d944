//! What attributes promise about a function and its pointers, as the facts of a MIR signature.

use varloc_mir::ir::{MemoryEffects, ModRef, PointerFacts, PointerFlags, Signature, Traits, Type};

use crate::model::{self, Argument};

/// What one attribute of a parameter or a result says.
pub fn of_pointer(name: &[u8], argument: &Argument) -> PointerFacts {
    let mut facts = PointerFacts::default();
    match (name, argument) {
        (b"noalias", _) => facts.flags = PointerFlags::NO_ALIAS,
        (b"nonnull", _) => facts.flags = PointerFlags::NOT_NULL,
        (b"writeonly", _) => facts.flags = PointerFlags::NEVER_READ,
        (b"readonly", _) => facts.flags = PointerFlags::NEVER_WRITTEN,
        (b"readnone", _) => facts.flags = PointerFlags::NEVER_READ | PointerFlags::NEVER_WRITTEN,
        (b"nocapture", _) => facts.flags = PointerFlags::NEVER_KEPT | PointerFlags::NEVER_RETURNED,
        (_, Argument::Captures { other, result }) => {
            facts.flags.set(PointerFlags::NEVER_KEPT, !other.provenance);
            facts.flags.set(PointerFlags::NEVER_RETURNED, !other.provenance && !result.provenance);
        }
        (b"dead_on_return", _) => facts.flags = PointerFlags::DEAD_ON_RETURN,
        (b"dereferenceable", &Argument::Number(bytes)) => {
            facts.dereferenceable = bytes.try_into().unwrap_or(0);
        }
        (b"initializes", Argument::Ranges(ranges)) => {
            let run = |&(start, end)| u32::try_from(start).ok().zip(u32::try_from(end).ok());
            let mut runs = ranges.iter().map_while(run);
            facts.initialised = runs.next().unwrap_or_default();
            facts.initialised_end = runs.last().unwrap_or(facts.initialised).1;
        }
        _ => {}
    }
    facts
}

/// What one attribute of a function says of memory. Those before `memory` are LLVM 15's and older.
pub fn effects(name: &[u8], argument: &Argument) -> MemoryEffects {
    let only =
        |arguments, inaccessible| MemoryEffects { arguments, inaccessible, ..MemoryEffects::NONE };
    match (name, argument) {
        (b"readnone", _) => MemoryEffects::NONE,
        (b"readonly", _) => MemoryEffects::everywhere(ModRef::Read),
        (b"writeonly", _) => MemoryEffects::everywhere(ModRef::Write),
        (b"argmemonly", _) => only(ModRef::ReadWrite, ModRef::None),
        (b"inaccessiblememonly", _) => only(ModRef::None, ModRef::ReadWrite),
        (b"inaccessiblemem_or_argmemonly", _) => only(ModRef::ReadWrite, ModRef::ReadWrite),
        (_, Argument::Memory(effects)) => MemoryEffects {
            arguments: mod_ref(effects.arguments),
            inaccessible: mod_ref(effects.inaccessible),
            errno: mod_ref(effects.errno),
            other: mod_ref(effects.other),
        },
        _ => MemoryEffects::default(),
    }
}

fn mod_ref(model::ModRef { reads, writes }: model::ModRef) -> ModRef {
    match (reads, writes) {
        (false, false) => ModRef::None,
        (true, false) => ModRef::Read,
        (false, true) => ModRef::Write,
        (true, true) => ModRef::ReadWrite,
    }
}

/// The trait that an attribute of a function stands for, if any.
pub fn traits(name: &[u8]) -> Traits {
    match name {
        b"alwaysinline" => Traits::ALWAYS_INLINE,
        b"inlinehint" => Traits::INLINE_HINT,
        b"noinline" => Traits::NO_INLINE,
        b"optnone" => Traits::NO_OPTIMISING,
        b"optsize" => Traits::SMALL,
        b"minsize" => Traits::SMALLEST,
        b"cold" => Traits::COLD,
        b"hot" => Traits::HOT,
        b"nobuiltin" => Traits::NOT_BUILTIN,
        b"builtin" => Traits::BUILTIN,
        b"noduplicate" => Traits::NO_DUPLICATING,
        b"nomerge" => Traits::NO_MERGING,
        b"convergent" => Traits::CONVERGENT,
        b"strictfp" => Traits::STRICT_FLOATS,
        b"null_pointer_is_valid" => Traits::NULL_IS_VALID,
        b"noreturn" => Traits::NEVER_RETURNS,
        b"nounwind" => Traits::NEVER_THROWS,
        b"willreturn" => Traits::TERMINATES,
        b"mustprogress" => Traits::PROGRESSES,
        b"norecurse" => Traits::NEVER_RECURSES,
        b"nofree" => Traits::NEVER_FREES,
        b"nosync" => Traits::NEVER_SYNCHRONISES,
        b"speculatable" => Traits::SPECULATABLE,
        _ => Traits::empty(),
    }
}

/// The signature of a routine that lowering calls in the place of an instruction or an intrinsic.
/// Like those, it touches no object of the program's that it is not given.
pub fn routine_signature(params: &[Type], results: &[Type]) -> Signature {
    let effects = MemoryEffects { other: ModRef::None, ..MemoryEffects::default() };
    Signature { effects, ..Signature::of(params, results) }
}
