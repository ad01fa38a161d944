//! How LLVM's types lie in a target's memory, and the values of MIR that stand for them.

use std::ops::Deref;

use smallvec::{SmallVec, smallvec};
use varloc_mir::ir::{Align, Architecture, Type, Vector};

use super::target::Target;
use crate::error::{Fault, Pos, Result};
use crate::limits;
use crate::model::{Scalar, Shape, Ty, Types};

/// What the token of a pad stands for: the exception, its payload and its selector.
const TOKEN: [Type; 3] = [Type::Exception, Type::I32, Type::I32];

const _: () = assert!(limits::INTEGER_BITS == Type::MAX_BITS as u64);
const _: () = assert!(limits::LANE_BITS as u32 == Vector::MAX_LANE_BITS);
const _: () = assert!(limits::SCALARS == Vector::MAX_LANES as u64);

#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// The distance between two in an array.
    pub size: u64,
    pub align: Align,
}

/// The layout of an aggregate that has a size.
#[derive(Clone)]
pub struct AggregateLayout {
    whole: Layout,
    /// How many scalars and vectors it is made of.
    members: u64,
    /// For each field of a structure, the bytes and the members before it.
    starts: Vec<(u64, u64)>,
}

/// An element or field of an aggregate.
#[derive(Clone, Copy)]
pub struct Part {
    pub ty: Ty,
    pub offset: u64,
    /// How many of the aggregate's [members](Layouts::members) precede it.
    pub first_member: u64,
}

/// The types of a module or a function, with their layouts.
pub struct Layouts<'a> {
    types: &'a Types<'a>,
    pub target: Target,
    /// A function's are numbered on from its module's.
    inherited: &'a [Option<AggregateLayout>],
    own: Vec<Option<AggregateLayout>>,
}

impl<'a> Deref for Layouts<'a> {
    type Target = Types<'a>;

    #[inline]
    fn deref(&self) -> &Types<'a> {
        self.types
    }
}

impl<'a> Layouts<'a> {
    /// Lays out the types of a module, or those that a function adds to the `inherited` ones.
    pub fn new(
        types: &'a Types<'a>,
        target: Target,
        inherited: &'a [Option<AggregateLayout>],
    ) -> Result<Self> {
        let mut layouts =
            Layouts { types, target, inherited, own: vec![None; types.own_indices().len()] };
        for index in types.parts_first()? {
            layouts.own[index - inherited.len()] = layouts.lay_out(index)?;
        }
        Ok(layouts)
    }

    /// What the functions of a module inherit.
    pub fn into_own(self) -> Vec<Option<AggregateLayout>> {
        self.own
    }

    fn lay_out(&self, index: usize) -> Result<Option<AggregateLayout>> {
        let (parts, repeats, is_packed) = match self.shape(Ty::Aggregate(index as u32)) {
            Some(shape @ &Shape::Array { count, .. }) => (shape.parts(), count, false),
            Some(shape @ &Shape::Struct { is_packed, .. }) => (shape.parts(), 1, is_packed),
            _ => return Ok(None),
        };
        let (mut whole, mut members, mut starts) = (Layout::default(), 0_u64, Vec::new());
        for &ty in parts {
            let Some(part) = self.layout(ty) else { return Ok(None) };
            let align = if is_packed { Align::BYTE } else { part.align };
            let start = align.round_up(whole.size);
            starts.push((start, members));
            whole.size = start.saturating_add(part.size.saturating_mul(repeats));
            if whole.size > limits::TYPE_BYTES {
                return Err(Fault::limit(self.pos(index), "a type of more than 2^60 bytes"));
            }
            whole.align = whole.align.max(align);
            members = members.saturating_add(self.member_count(ty).saturating_mul(repeats));
        }
        whole.size = whole.align.round_up(whole.size);
        Ok(Some(AggregateLayout { whole, members, starts }))
    }

    #[inline]
    fn aggregate(&self, ty: Ty) -> Option<&AggregateLayout> {
        let Ty::Aggregate(index) = ty else { return None };
        let index = index as usize;
        self.inherited
            .get(index)
            .unwrap_or_else(|| &self.own[index - self.inherited.len()])
            .as_ref()
    }

    #[inline]
    pub fn scalar(&self, scalar: Scalar) -> Type {
        scalar_type(scalar, self.target.architecture)
    }

    /// The type of a scalar, or of each lane of a vector.
    #[inline]
    pub fn lane(&self, ty: Ty) -> Option<Type> {
        ty.lane().map(|lane| self.scalar(lane))
    }

    /// The type of the one value that stands for a scalar or a vector.
    #[inline]
    pub fn member(&self, ty: Ty) -> Option<Type> {
        match ty {
            Ty::Scalar(scalar) => Some(self.scalar(scalar)),
            Ty::Vector(lane, lanes) => Some(self.scalar(lane).times(lanes.into())),
            _ => None,
        }
    }

    /// None for a type that has no size.
    #[inline]
    pub fn layout(&self, ty: Ty) -> Option<Layout> {
        let (bytes, align) = match ty {
            Ty::Scalar(scalar) => {
                let ty = self.scalar(scalar);
                (ty.bytes().into(), self.target.align_of(ty))
            }
            Ty::Vector(lane, lanes) => {
                let bytes = (u64::from(self.scalar(lane).bits()) * u64::from(lanes)).div_ceil(8);
                (bytes, Align::new(bytes.next_power_of_two())?)
            }
            _ => return Some(self.aggregate(ty)?.whole),
        };
        Some(Layout { size: align.round_up(bytes), align })
    }

    #[inline]
    pub fn sized(&self, ty: Ty, pos: Pos) -> Result<Layout> {
        self.layout(ty).ok_or_else(|| self.lacks(ty, "size", pos))
    }

    /// The alignment of an object that states none. LLVM's optimiser counts on it.
    pub fn preferred_alignment(&self, mut ty: Ty) -> Align {
        let least = self.layout(ty).map_or(Align::BYTE, |layout| layout.align);
        while let Some(&Shape::Array { element, .. }) = self.shape(ty) {
            ty = element;
        }
        least.max(match ty {
            Ty::Scalar(Scalar::Int(_)) => Align::of(Type::int(
                self.target.architecture.description().preferred_integer_bits.into(),
            )),
            _ if self.shape(ty).is_some() => Align::of(Type::I64),
            _ => Align::BYTE,
        })
    }

    /// How many values of MIR stand for one value of type `ty`.
    #[inline]
    pub fn value_count(&self, ty: Ty) -> usize {
        match ty {
            Ty::Scalar(_) => 1,
            Ty::Token => TOKEN.len(),
            _ => self.member_count(ty) as usize,
        }
    }

    fn member_count(&self, ty: Ty) -> u64 {
        self.aggregate(ty).map_or(ty.lane().is_some().into(), |aggregate| aggregate.members)
    }

    /// Element or field number `index` of an aggregate that has a size.
    pub fn part(&self, ty: Ty, index: u64) -> Option<Part> {
        let (aggregate, part) = (self.aggregate(ty)?, self.types.part(ty, index)?);
        let (offset, first_member) = match self.shape(ty)? {
            Shape::Array { .. } => {
                (self.layout(part)?.size * index, self.member_count(part).saturating_mul(index))
            }
            _ => aggregate.starts[index as usize],
        };
        Some(Part { ty: part, offset, first_member })
    }

    /// The scalars and vectors that make up a value, in order, each with its offset in memory.
    pub fn members(&self, ty: Ty) -> SmallVec<[(Type, u64); 2]> {
        let mut members = SmallVec::new();
        let mut path: SmallVec<[(Ty, u64, u64); 4]> = smallvec![(ty, 0, 0)];
        while let Some((ty, offset, next)) = path.pop() {
            if let Some(member) = self.member(ty) {
                members.push((member, offset));
            } else if let Some(part) = self.part(ty, next).filter(|_| self.member_count(ty) > 0) {
                path.extend([(ty, offset, next + 1), (part.ty, offset + part.offset, 0)]);
            }
        }
        members
    }

    /// The types of the values of MIR that stand for one value of type `ty`.
    pub fn value_types(&self, ty: Ty) -> SmallVec<[Type; 4]> {
        match self.member(ty) {
            Some(only) => smallvec![only],
            None if ty == Ty::Token => TOKEN[..].into(),
            None => self.members(ty).into_iter().map(|(member, _)| member).collect(),
        }
    }
}

/// Pointers are integers in MIR. A `bfloat` is kept and passed as an `f16`, but never computed as one.
#[inline]
pub fn scalar_type(scalar: Scalar, architecture: Architecture) -> Type {
    match scalar {
        Scalar::Int(bits) => Type::Int(bits),
        Scalar::Half | Scalar::Bfloat => Type::F16,
        Scalar::Float => Type::F32,
        Scalar::Double => Type::F64,
        Scalar::Fp128 => Type::F128,
        Scalar::Pointer => Type::pointer(architecture),
        Scalar::ExternRef => Type::ExternRef,
        Scalar::FuncRef => Type::FuncRef,
    }
}

/// The number that is held in a `ty`, which is an integer or a float.
impl From<Type> for Scalar {
    fn from(ty: Type) -> Self {
        match ty {
            Type::ExternRef => Scalar::ExternRef,
            Type::FuncRef => Scalar::FuncRef,
            Type::F16 => Scalar::Half,
            Type::F32 => Scalar::Float,
            Type::F64 => Scalar::Double,
            Type::F128 => Scalar::Fp128,
            _ => Scalar::Int(ty.bits() as u16),
        }
    }
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        match ty {
            Type::Vector(vector) => Ty::Vector(vector.lane().into(), vector.lanes() as u16),
            _ => Ty::Scalar(ty.into()),
        }
    }
}

/// An alignment that varloc must bring about.
pub fn required_alignment(bytes: u64, pos: Pos) -> Result<Align> {
    Align::new(bytes).ok_or_else(|| match bytes.is_power_of_two() {
        true => Fault::limit(pos, "an alignment of more than 1 GiB"),
        false => Fault::malformed(pos, "an alignment must be a power of two"),
    })
}

/// An alignment that an address is said to have. LLVM gives a null pointer one of 4 GiB.
#[inline]
pub fn known_alignment(bytes: u64) -> Align {
    Align::new(bytes.min(limits::FRAME_BYTES)).unwrap_or(Align::BYTE)
}

/// Follows the indices of a `getelementptr` down through a type.
pub struct Walk {
    ty: Ty,
    is_first: bool,
}

/// What one index adds to an address.
pub enum Step {
    Field(u64),
    /// The index, times this size.
    Scaled(u64),
}

impl Walk {
    pub fn new(source: Ty) -> Self {
        Walk { ty: source, is_first: true }
    }

    /// Takes the next index, whose value is given if it is a constant.
    #[inline]
    pub fn step(&mut self, types: &Layouts, index: Option<u64>, pos: Pos) -> Result<Step> {
        self.ty = match (self.ty, types.shape(self.ty)) {
            (ty, _) if std::mem::take(&mut self.is_first) => ty,
            (Ty::Vector(lane, _), _) => Ty::Scalar(lane),
            (_, Some(&Shape::Array { element, .. })) => element,
            (ty, _) => {
                let field = index.and_then(|index| types.part(ty, index));
                let field = field.ok_or_else(|| types.lacks(ty, "such field", pos))?;
                self.ty = field.ty;
                return Ok(Step::Field(field.offset));
            }
        };
        Ok(Step::Scaled(types.sized(self.ty, pos)?.size))
    }
}
