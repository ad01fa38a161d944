//! LLVM's types. Their sizes depend on the target, and are not known here.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::table::Table;
use crate::error::{Fault, Pos, Result};
use crate::{graph, limits};

/// An LLVM type. Two types are the same exactly if they are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    Label,
    Metadata,
    Token,
    Scalar(Scalar),
    Vector(Scalar, u16),
    /// An index into [`Types`].
    Aggregate(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Int(u16),
    Half,
    Bfloat,
    Float,
    Double,
    Fp128,
    /// Any pointer into address space 0, or to one of wasm's own variables. What a typed pointer
    /// points to is dropped.
    Pointer,
    /// wasm's references, which LLVM writes as pointers into address spaces of their own.
    ExternRef,
    FuncRef,
}

/// The address space of the globals and tables that are wasm's own.
pub const WASM_VARIABLES: u64 = 1;

/// The families of scalars that an instruction may ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
    Pointer,
    Reference,
}

impl Scalar {
    pub const I1: Scalar = Scalar::Int(1);

    #[inline]
    pub fn class(self) -> Class {
        match self {
            Scalar::Int(_) => Class::Integer,
            Scalar::Pointer => Class::Pointer,
            Scalar::ExternRef | Scalar::FuncRef => Class::Reference,
            _ => Class::Float,
        }
    }

    /// None for a pointer or a reference.
    pub fn bits(self) -> Option<u32> {
        match self {
            Scalar::Int(bits) => Some(bits.into()),
            Scalar::Half | Scalar::Bfloat => Some(16),
            Scalar::Float => Some(32),
            Scalar::Double => Some(64),
            Scalar::Fp128 => Some(128),
            Scalar::Pointer | Scalar::ExternRef | Scalar::FuncRef => None,
        }
    }
}

impl Ty {
    pub const I1: Ty = Ty::Scalar(Scalar::I1);
    pub const I8: Ty = Ty::Scalar(Scalar::Int(8));
    pub const I32: Ty = Ty::Scalar(Scalar::Int(32));
    pub const POINTER: Ty = Ty::Scalar(Scalar::Pointer);

    pub const FUNCREF: Ty = Ty::Scalar(Scalar::FuncRef);

    /// The type of a pointer into an address space.
    pub fn pointer_into(space: u64, pos: Pos) -> Result<Ty> {
        match space {
            0 | WASM_VARIABLES => Ok(Ty::POINTER),
            10 => Ok(Ty::Scalar(Scalar::ExternRef)),
            20 => Ok(Ty::FUNCREF),
            _ => Err(Fault::unsupported(pos, "address spaces")),
        }
    }

    pub fn integer(bits: u64, pos: Pos) -> Result<Ty> {
        match bits {
            0 => Err(Fault::malformed(pos, "an integer type has at least one bit")),
            1..=limits::INTEGER_BITS => Ok(Ty::Scalar(Scalar::Int(bits as u16))),
            _ => Err(too_many(pos, "an integer", bits, "bits", limits::INTEGER_BITS)),
        }
    }

    pub fn vector(lane: Ty, lanes: u64, pos: Pos) -> Result<Ty> {
        match (lanes, lane) {
            (_, Ty::Scalar(Scalar::Int(bits))) if bits > limits::LANE_BITS => {
                Err(too_many(pos, "a lane", bits.into(), "bits", limits::LANE_BITS.into()))
            }
            (_, Ty::Scalar(Scalar::ExternRef | Scalar::FuncRef)) => {
                Err(Fault::unsupported(pos, "a vector of references"))
            }
            (1..=limits::SCALARS, Ty::Scalar(lane)) => Ok(Ty::Vector(lane, lanes as u16)),
            (1.., Ty::Scalar(_)) => Err(too_many(pos, "a vector", lanes, "lanes", limits::SCALARS)),
            _ => Err(Fault::malformed(pos, "a vector holds one or more numbers or pointers")),
        }
    }

    /// A scalar itself, or each lane of a vector.
    #[inline]
    pub fn lane(self) -> Option<Scalar> {
        match self {
            Ty::Scalar(lane) | Ty::Vector(lane, _) => Some(lane),
            _ => None,
        }
    }

    #[inline]
    pub fn class(self) -> Option<Class> {
        self.lane().map(Scalar::class)
    }

    /// The number of lanes, counting anything but a vector as one.
    #[inline]
    pub fn lanes(self) -> usize {
        if let Ty::Vector(_, lanes) = self { lanes.into() } else { 1 }
    }

    /// The scalar or vector of this shape that holds `lane`.
    #[inline]
    pub fn with_lane(self, lane: Scalar) -> Ty {
        match self {
            Ty::Vector(_, lanes) => Ty::Vector(lane, lanes),
            _ => Ty::Scalar(lane),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Array { element: Ty, count: u64 },
    Struct { fields: Vec<Ty>, is_packed: bool },
    Opaque,
}

impl Shape {
    /// The fields of a structure, or the one type that an array repeats.
    pub fn parts(&self) -> &[Ty] {
        match self {
            Shape::Array { element, .. } => std::slice::from_ref(element),
            Shape::Struct { fields, .. } => fields,
            Shape::Opaque => &[],
        }
    }
}

struct Aggregate {
    shape: Shape,
    /// Where it is first written.
    pos: Pos,
    /// How many scalars it holds, at any depth. None if it has an opaque part.
    scalars: Option<u64>,
}

/// The arrays and structures of a module, or those that one function adds to its module's.
#[derive(Default)]
pub struct Types<'a> {
    aggregates: Table<'a, Aggregate>,
    /// Those that have no name, of which there is one for each shape.
    literal: FxHashMap<Shape, Ty>,
    inherited_literal: Option<&'a FxHashMap<Shape, Ty>>,
}

impl<'a> Types<'a> {
    pub fn extending(module: &'a Types<'a>) -> Self {
        Types {
            aggregates: Table::extending(&module.aggregates),
            literal: FxHashMap::default(),
            inherited_literal: Some(&module.literal),
        }
    }

    /// Adds a named structure, which is opaque until it is [defined](Self::define).
    pub fn declare(&mut self, pos: Pos) -> Ty {
        Ty::Aggregate(self.aggregates.push(Aggregate { shape: Shape::Opaque, pos, scalars: None }))
    }

    /// Gives a named structure its fields. [`complete`](Self::complete) must follow the last.
    pub fn define(&mut self, named: Ty, shape: Shape) {
        if let Ty::Aggregate(index) = named {
            self.aggregates.own_mut(index as usize).shape = shape;
        }
    }

    /// Finds out which types have sizes, now that the named structures are defined.
    pub fn complete(&mut self) -> Result<()> {
        for index in self.parts_first()? {
            let scalars = self.sum_scalars(&self.aggregates[index].shape);
            self.aggregates.own_mut(index).scalars = scalars;
        }
        Ok(())
    }

    /// The indices of this table's own aggregates.
    pub fn own_indices(&self) -> Range<usize> {
        self.aggregates.own_numbers()
    }

    /// The same, each after those that it contains.
    pub fn parts_first(&self) -> Result<Vec<usize>> {
        let Range { start: first, end } = self.own_indices();
        let parts = |own: usize| {
            self.aggregates[first + own].shape.parts().iter().filter_map(move |part| match part {
                Ty::Aggregate(inner) => (*inner as usize).checked_sub(first),
                _ => None,
            })
        };
        let order = graph::postorder(end - first, parts).map_err(|own| {
            Fault::malformed(self.aggregates[first + own].pos, "this type contains itself")
        })?;
        Ok(order.into_iter().map(|own| first + own).collect())
    }

    /// The array, or the structure without a name, that has this shape.
    pub fn intern(&mut self, shape: Shape, pos: Pos) -> Ty {
        let inherited = self.inherited_literal.and_then(|literal| literal.get(&shape));
        if let Some(&ty) = inherited.or_else(|| self.literal.get(&shape)) {
            return ty;
        }
        let aggregate = Aggregate { scalars: self.sum_scalars(&shape), shape: shape.clone(), pos };
        let ty = Ty::Aggregate(self.aggregates.push(aggregate));
        self.literal.insert(shape, ty);
        ty
    }

    fn sum_scalars(&self, shape: &Shape) -> Option<u64> {
        let repeats = match *shape {
            Shape::Array { count, .. } => count,
            Shape::Struct { .. } => 1,
            Shape::Opaque => return None,
        };
        shape.parts().iter().try_fold(0_u64, |sum, &part| {
            Some(sum.saturating_add(self.scalars(part)?.saturating_mul(repeats)))
        })
    }

    #[inline]
    fn scalars(&self, ty: Ty) -> Option<u64> {
        match ty {
            Ty::Void | Ty::Label | Ty::Metadata | Ty::Token => None,
            Ty::Aggregate(index) => self.aggregates[index as usize].scalars,
            _ => Some(ty.lanes() as u64),
        }
    }

    #[inline]
    pub fn shape(&self, ty: Ty) -> Option<&Shape> {
        if let Ty::Aggregate(index) = ty {
            Some(&self.aggregates[index as usize].shape)
        } else {
            None
        }
    }

    /// Where aggregate number `index` is first written.
    pub fn pos(&self, index: usize) -> Pos {
        self.aggregates[index].pos
    }

    /// The type of element or field number `index` of an aggregate.
    pub fn part(&self, ty: Ty, index: u64) -> Option<Ty> {
        match self.shape(ty)? {
            &Shape::Array { element, count } => (index < count).then_some(element),
            shape => shape.parts().get(usize::try_from(index).ok()?).copied(),
        }
    }

    /// How many parts an aggregate has, or how many lanes a vector.
    pub fn part_count(&self, ty: Ty) -> Option<u64> {
        match (ty, self.shape(ty)) {
            (Ty::Vector(_, lanes), _) => Some(lanes.into()),
            (_, Some(Shape::Array { count, .. })) => Some(*count),
            (_, Some(Shape::Struct { fields, .. })) => Some(fields.len() as u64),
            _ => None,
        }
    }

    /// How many scalars a `ty` holds, at any depth. It is 0 for a type that has no size.
    #[inline]
    pub fn scalar_count(&self, ty: Ty) -> u64 {
        self.scalars(ty).unwrap_or(0)
    }

    /// Checks that memory can hold a `ty`.
    #[inline]
    pub fn check_sized(&self, ty: Ty, pos: Pos) -> Result<()> {
        self.scalars(ty).map(drop).ok_or_else(|| self.lacks(ty, "size", pos))
    }

    /// Checks that an instruction can compute a `ty`.
    #[inline]
    pub fn check_value(&self, ty: Ty, pos: Pos) -> Result<()> {
        if let Ty::Scalar(_) = ty { Ok(()) } else { self.check_compound(ty, pos) }
    }

    fn check_compound(&self, ty: Ty, pos: Pos) -> Result<()> {
        match self.scalars(ty) {
            None => Err(Fault::malformed(pos, format!("no value is a {}", self.shown(ty)))),
            Some(scalars) if scalars > limits::SCALARS => {
                Err(too_many(pos, "a value", scalars, "scalars", limits::SCALARS))
            }
            Some(_) => Ok(()),
        }
    }

    /// Checks that what is at `pos` has the type that its place calls for.
    #[inline(always)]
    pub fn check_same(&self, found: Ty, expected: Ty, pos: Pos) -> Result<()> {
        if found == expected { Ok(()) } else { Err(self.mismatch(found, expected, pos)) }
    }

    #[cold]
    pub fn mismatch(&self, found: Ty, expected: Ty, pos: Pos) -> Fault {
        let (found, expected) = (self.shown(found), self.shown(expected));
        Fault::malformed(pos, format!("type error: expected {expected}, found {found}"))
    }

    #[cold]
    pub fn lacks(&self, ty: Ty, what: &str, pos: Pos) -> Fault {
        Fault::malformed(pos, format!("{} has no {what}", self.shown(ty)))
    }

    /// The type as a message shows it.
    pub fn shown(&self, ty: Ty) -> String {
        format!("`{}`", self.spelling(ty, 2))
    }

    fn spelling(&self, ty: Ty, depth: u32) -> String {
        match ty {
            Ty::Void => "void".into(),
            Ty::Label => "label".into(),
            Ty::Metadata => "metadata".into(),
            Ty::Token => "token".into(),
            Ty::Scalar(Scalar::Bfloat) => "bfloat".into(),
            Ty::Scalar(Scalar::Int(bits)) => format!("i{bits}"),
            Ty::Scalar(Scalar::Half) => "half".into(),
            Ty::Scalar(Scalar::Float) => "float".into(),
            Ty::Scalar(Scalar::Double) => "double".into(),
            Ty::Scalar(Scalar::Fp128) => "fp128".into(),
            Ty::Scalar(Scalar::Pointer) => "ptr".into(),
            Ty::Scalar(Scalar::ExternRef) => "ptr addrspace(10)".into(),
            Ty::FUNCREF => "ptr addrspace(20)".into(),
            Ty::Vector(lane, lanes) => {
                format!("<{lanes} x {}>", self.spelling(Ty::Scalar(lane), 0))
            }
            Ty::Aggregate(_) => match self.shape(ty) {
                _ if depth == 0 => "…".into(),
                Some(Shape::Array { element, count }) => {
                    format!("[{count} x {}]", self.spelling(*element, depth - 1))
                }
                Some(Shape::Struct { fields, .. }) => {
                    let fields = fields.iter().map(|&field| self.spelling(field, depth - 1));
                    format!("{{ {} }}", fields.take(8).collect::<Vec<_>>().join(", "))
                }
                _ => "opaque".into(),
            },
        }
    }
}

fn too_many(pos: Pos, what: &str, count: u64, unit: &str, limit: u64) -> Fault {
    Fault::limit(pos, format!("{what} of {count} {unit}; the limit is {limit}"))
}
