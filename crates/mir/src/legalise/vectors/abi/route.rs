//! The ways in which one value crosses a call.

use crate::generic::{Builder, Lanes};
use crate::ir::{Align, Type, Value};
use crate::legalise::vectors::bits::regroup;

/// How a vector or an `f16` travels in floating-point or vector registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Packing {
    /// The room that each lane takes, which may be more than it needs.
    pub lane_bits: u32,
    /// The float or the legal vector that fills one register.
    pub register: Type,
}

impl Packing {
    fn lanes_per_register(self) -> usize {
        (self.register.bits() / self.lane_bits) as usize
    }

    /// How many registers a `ty` takes.
    fn registers(self, ty: Type) -> usize {
        ty.lanes().div_ceil(self.lanes_per_register())
    }

    /// The lanes of a `ty`, each in its room.
    fn widened(self, ty: Type) -> Type {
        if self.lane_bits == ty.lane_bits() { ty } else { ty.with_lane(Type::int(self.lane_bits)) }
    }

    fn pack(self, b: &mut Builder<'_>, mut value: Value) -> Lanes {
        let (ty, wide) = (b.ty(value), self.widened(b.ty(value)));
        if wide != ty {
            value = b.bitcast(value, ty.as_integers());
            value = b.resize(value, wide, false);
        }
        let count = self.registers(ty);
        let each = self.lanes_per_register();
        if self.register.is_vector() {
            let one = |start: usize| {
                let indices = (start..start + each).map(|at| (at < ty.lanes()).then_some(at));
                let part = b.permute(value, indices);
                b.bitcast(part, self.register)
            };
            return (0..ty.lanes()).step_by(each).map(one).collect();
        }
        let room = count * each;
        if room > ty.lanes() {
            let zeros = b.constant(wide, 0);
            value = b.shuffle(value, zeros, (0..room).map(|index| index.min(ty.lanes())));
        }
        let all = if count == 1 { self.register } else { self.register.times(count) };
        let registers = b.bitcast(value, all);
        b.lanes(registers)
    }

    fn unpack(self, b: &mut Builder<'_>, ty: Type, registers: &[Value]) -> Value {
        let mut value = match registers {
            &[only] => only,
            _ if self.register.is_vector() => b.concatenate(registers),
            _ => b.build(registers),
        };
        let (wide, room) = (self.widened(ty), registers.len() * self.lanes_per_register());
        if room > ty.lanes() {
            value = b.bitcast(value, wide.lane().times(room));
            value = b.shuffle(value, value, 0..ty.lanes());
        }
        value = b.bitcast(value, wide);
        if wide != ty {
            value = b.resize(value, ty.as_integers(), false);
        }
        b.bitcast(value, ty)
    }
}

/// The alignment of a `ty` in memory. A vector is padded to a size that is the same power of two.
pub fn natural_alignment(ty: Type) -> Align {
    match Align::new(ty.bytes().next_power_of_two().into()) {
        Some(align) if ty.is_vector() => align,
        _ => Align::of(ty),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// As it is.
    Direct,
    /// Each lane as a scalar.
    Lanes,
    Packed(Packing),
    /// As the `i32`s that a store would leave in memory. Only a variable argument goes this way.
    Words,
}

impl Route {
    /// The type and the number of the scalars or legal vectors that carry a `ty`.
    pub fn scalars(self, ty: Type) -> (Type, usize) {
        match self {
            Route::Direct => (ty, 1),
            Route::Lanes => (ty.lane(), ty.lanes()),
            Route::Packed(packing) => (packing.register, packing.registers(ty)),
            Route::Words => (Type::I32, natural_alignment(ty).bytes().div_ceil(4) as usize),
        }
    }

    /// Whether storing those scalars one after another would differ from storing the `ty`.
    pub fn is_spread_out(self, ty: Type) -> bool {
        let (scalar, count) = self.scalars(ty);
        match self {
            Route::Direct | Route::Words => false,
            Route::Lanes => count > 1 && !scalar.bits().is_multiple_of(8),
            Route::Packed(packing) => {
                let bytes = count as u64 * u64::from(scalar.bytes());
                packing.lane_bits != ty.lane_bits() || bytes > natural_alignment(ty).bytes()
            }
        }
    }

    pub fn send(self, b: &mut Builder<'_>, value: Value) -> Lanes {
        match self {
            Route::Direct => Lanes::from_elem(value, 1),
            Route::Lanes => b.lanes(value),
            Route::Packed(packing) => packing.pack(b, value),
            Route::Words => {
                let (lanes, (word, count)) = (b.lanes(value), self.scalars(b.ty(value)));
                let mut words = regroup(b, &lanes, word);
                words.resize(count, b.constant(word, 0));
                words
            }
        }
    }

    /// The `ty` that has arrived as `scalars`.
    pub fn receive(self, b: &mut Builder<'_>, ty: Type, scalars: &[Value]) -> Value {
        match self {
            Route::Direct => scalars[0],
            Route::Lanes => b.build(scalars),
            Route::Packed(packing) => packing.unpack(b, ty, scalars),
            Route::Words => {
                let lanes = regroup(b, scalars, ty.lane());
                b.build(&lanes[..ty.lanes()])
            }
        }
    }
}
