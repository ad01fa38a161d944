//! The routines of the C library that the optimiser knows.

use varloc_mir::ir::{MemoryEffects, ModRef, PointerFlags, Signature, Traits, Type};

#[derive(Clone, Copy)]
pub struct Routine {
    /// The result, then the parameters: `r` a pointer that is only read, `w` one that is written,
    /// `p` one that is returned, `n` a size or a `long`, `i` an `int`, `q` a `long long`, `f` and `d` floats.
    shape: &'static [u8],
    /// Whether it does nothing but read and write through its pointers.
    is_tame: bool,
    pub fold: Option<Fold>,
}

/// How a call may be done in line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Length,
    Equality,
    /// These three take the room at the destination as a last argument, if they are checked.
    Copy {
        overlapping: bool,
    },
    Fill,
    CopyString,
    Absolute,
    SquareRoot,
    Power,
    IntegerPower,
}

pub fn find(name: &str) -> Option<Routine> {
    use Fold::{
        Absolute, Copy, CopyString, Equality, Fill, IntegerPower, Length, Power, SquareRoot,
    };
    let tame = |shape: &'static str, fold| Routine { shape: shape.as_bytes(), is_tame: true, fold };
    // These may set `errno`, or end the program.
    let other = |shape, fold| Routine { is_tame: false, ..tame(shape, Some(fold)) };
    Some(match name {
        "strlen" => tame("nr", Some(Length)),
        "strnlen" => tame("nrn", None),
        "strcmp" => tame("irr", None),
        "strncmp" => tame("irrn", None),
        "memcmp" | "bcmp" => tame("irrn", Some(Equality)),
        "strchr" | "strrchr" => tame("pri", None),
        "memchr" | "memrchr" => tame("prin", None),
        "strstr" | "strpbrk" => tame("prr", None),
        "strspn" | "strcspn" => tame("nrr", None),

        "memcpy" => tame("pwrn", Some(Copy { overlapping: false })),
        "memmove" => tame("pwrn", Some(Copy { overlapping: true })),
        "memset" => tame("pwin", Some(Fill)),
        "strcpy" => tame("pwr", Some(CopyString)),
        "stpcpy" | "strcat" => tame("pwr", None),
        "strncpy" | "strncat" => tame("pwrn", None),
        "__memcpy_chk" => other("pwrnn", Copy { overlapping: false }),
        "__memmove_chk" => other("pwrnn", Copy { overlapping: true }),
        "__memset_chk" => other("pwinn", Fill),
        "__strcpy_chk" => other("pwrn", CopyString),

        "abs" => tame("ii", Some(Absolute)),
        "labs" => tame("nn", Some(Absolute)),
        "llabs" => tame("qq", Some(Absolute)),
        "sqrtf" => other("ff", SquareRoot),
        "sqrt" => other("dd", SquareRoot),
        "powf" => other("fff", Power),
        "pow" => other("ddd", Power),
        "__powisf2" => tame("ffi", Some(IntegerPower)),
        "__powidf2" => tame("ddi", Some(IntegerPower)),
        _ => return None,
    })
}

impl Routine {
    /// Whether a call with this signature means the library's routine.
    pub fn fits(&self, signature: &Signature, pointer: Type) -> bool {
        let ty = |letter: &u8| match letter {
            b'i' => Type::I32,
            b'q' => Type::I64,
            b'f' => Type::F32,
            b'd' => Type::F64,
            _ => pointer,
        };
        let Signature { results, params, fixed, traits, .. } = signature;
        !traits
            .intersects(Traits::NOT_BUILTIN | Traits::ASSUMES_NO_BUILTINS | Traits::STRICT_FLOATS)
            && (fixed, results.len()) == (&None, 1)
            && results.iter().chain(params).map(|it| it.ty).eq(self.shape.iter().map(ty))
    }

    /// Adds what is known of the routine to the signature of a call that [fits](Self::fits).
    pub fn describe(&self, signature: &mut Signature) {
        if !self.is_tame {
            return;
        }
        let arguments = if self.shape.contains(&b'w') { ModRef::ReadWrite } else { ModRef::Read };
        signature.effects =
            signature.effects.and(MemoryEffects { arguments, ..MemoryEffects::NONE });
        signature.traits |= Traits::NEVER_THROWS | Traits::TERMINATES;
        for (param, &letter) in signature.params.iter_mut().zip(&self.shape[1..]) {
            let flags = &mut param.facts.flags;
            if matches!(letter, b'r' | b'n') {
                *flags |= PointerFlags::NEVER_WRITTEN;
            }
            if matches!(letter, b'r' | b'w') && self.shape[0] != b'p' {
                *flags |= PointerFlags::NEVER_KEPT | PointerFlags::NEVER_RETURNED;
            }
        }
    }
}
