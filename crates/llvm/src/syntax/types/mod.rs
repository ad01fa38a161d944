//! LLVM's types, and how they lie in memory.

mod parse;
mod walk;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use varloc_mir::ir::{Align, Architecture, Type};

use super::Name;
use crate::error::{Fault, Result};
use crate::limits;
use crate::target::Target;
pub use parse::default_address_space;
pub use walk::{Step, Walk};

/// An LLVM type. Two types are the same exactly if they are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    Label,
    Metadata,
    /// It may be in memory, but not in a value.
    Bfloat,
    Scalar(Scalar),
    Vector(Scalar, u16),
    /// An index into [`Types`].
    Aggregate(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub ty: Type,
    pub is_pointer: bool,
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        Ty::Scalar(Scalar { ty, is_pointer: false })
    }
}

/// The families of scalars that an instruction may ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
    Pointer,
}

impl Scalar {
    pub fn class(self) -> Class {
        match self.ty {
            _ if self.is_pointer => Class::Pointer,
            Type::Int(_) => Class::Integer,
            _ => Class::Float,
        }
    }
}

impl Ty {
    /// A scalar itself, or each lane of a vector.
    pub fn lane(self) -> Option<Scalar> {
        match self {
            Ty::Scalar(lane) | Ty::Vector(lane, _) => Some(lane),
            _ => None,
        }
    }

    pub fn class(self) -> Option<Class> {
        self.lane().map(Scalar::class)
    }

    /// The number of lanes, counting anything but a vector as one.
    pub fn lanes(self) -> usize {
        if let Ty::Vector(_, lanes) = self { lanes.into() } else { 1 }
    }

    /// The scalar or vector of this shape that holds `ty`.
    pub fn with_lane(self, ty: Type) -> Ty {
        match self {
            Ty::Vector(_, lanes) => Ty::Vector(Scalar { ty, is_pointer: false }, lanes),
            _ => ty.into(),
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
    fn parts(&self) -> &[Ty] {
        match self {
            Shape::Array { element, .. } => std::slice::from_ref(element),
            Shape::Struct { fields, .. } => fields,
            Shape::Opaque => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// The distance between two in an array.
    pub size: u64,
    pub align: Align,
    /// How many values stand for one of this type.
    pub scalars: u64,
    has_bfloat: bool,
}

struct Aggregate {
    shape: Shape,
    /// Where it is first written.
    offset: usize,
    /// None if it has an opaque part.
    layout: Option<Layout>,
    /// For each field of a structure, the bytes and the scalars before it.
    starts: Vec<(u64, u64)>,
}

/// An element or field of an aggregate.
#[derive(Clone, Copy)]
pub struct Part {
    pub ty: Ty,
    pub offset: u64,
    /// How many of the aggregate's scalars precede it.
    pub first_scalar: u64,
}

/// The aggregates of a module, or those that one function adds to its module's.
pub struct Types<'a> {
    pub target: Target,
    pointer: Ty,
    module: Option<&'a Types<'a>>,
    /// The index of the first of `aggregates`.
    first: u32,
    aggregates: Vec<Aggregate>,
    unnamed: FxHashMap<Shape, Ty>,
    named: FxHashMap<Name<'a>, Ty>,
    /// Whether the named structures, which may refer to later ones, have all been read.
    is_complete: bool,
}

impl<'a> Types<'a> {
    fn empty(target: Target) -> Self {
        Types {
            target,
            pointer: Ty::Scalar(Scalar {
                ty: Type::pointer(target.architecture),
                is_pointer: true,
            }),
            module: None,
            first: 0,
            aggregates: Vec::new(),
            unnamed: FxHashMap::default(),
            named: FxHashMap::default(),
            is_complete: true,
        }
    }

    /// A table for one function, which leaves the module's untouched.
    pub fn extending(module: &'a Types<'a>) -> Self {
        let first = module.aggregates.len() as u32;
        Types { module: Some(module), first, ..Types::empty(module.target) }
    }

    pub fn pointer(&self) -> Ty {
        self.pointer
    }

    /// The structure `{ first, second }`, which is what some instructions give.
    pub fn pair(&mut self, first: Ty, second: Ty, offset: usize) -> Result<Ty> {
        self.intern(Shape::Struct { fields: vec![first, second], is_packed: false }, offset)
    }

    fn intern(&mut self, shape: Shape, offset: usize) -> Result<Ty> {
        let shared = self.module.and_then(|module| module.unnamed.get(&shape));
        if let Some(&ty) = shared.or_else(|| self.unnamed.get(&shape)) {
            return Ok(ty);
        }
        let ty = self.add(shape.clone(), offset);
        self.unnamed.insert(shape, ty);
        if self.is_complete {
            self.lay_out(self.aggregates.len() - 1)?;
        }
        Ok(ty)
    }

    fn add(&mut self, shape: Shape, offset: usize) -> Ty {
        self.aggregates.push(Aggregate { shape, offset, layout: None, starts: Vec::new() });
        Ty::Aggregate(self.first + self.aggregates.len() as u32 - 1)
    }

    fn aggregate(&self, ty: Ty) -> Option<&Aggregate> {
        let Ty::Aggregate(index) = ty else { return None };
        match index.checked_sub(self.first) {
            Some(own) => self.aggregates.get(own as usize),
            None => self.module?.aggregates.get(index as usize),
        }
    }

    fn lay_out_all(&mut self) -> Result<()> {
        let parts = |index: usize| {
            self.aggregates[index].shape.parts().iter().filter_map(|part| match part {
                Ty::Aggregate(inner) => Some(*inner as usize),
                _ => None,
            })
        };
        let order = crate::graph::postorder(self.aggregates.len(), parts).map_err(|index| {
            Fault::malformed(self.aggregates[index].offset, "this type contains itself")
        })?;
        order.into_iter().try_for_each(|index| self.lay_out(index))
    }

    fn lay_out(&mut self, index: usize) -> Result<()> {
        let Aggregate { shape, offset, .. } = &self.aggregates[index];
        let (repeats, is_packed) = match *shape {
            Shape::Array { count, .. } => (count, false),
            Shape::Struct { is_packed, .. } => (1, is_packed),
            Shape::Opaque => return Ok(()),
        };
        let (mut whole, mut starts) = (Layout::default(), Vec::new());
        for &part in shape.parts() {
            let Some(part) = self.layout(part) else { return Ok(()) };
            let align = if is_packed { Align::BYTE } else { part.align };
            let start = align.round_up(whole.size);
            starts.push((start, whole.scalars));
            whole.size = start.saturating_add(part.size.saturating_mul(repeats));
            if whole.size > limits::TYPE_BYTES {
                return Err(Fault::limit(*offset, "a type of more than 2^60 bytes"));
            }
            whole.align = whole.align.max(align);
            whole.scalars = whole.scalars.saturating_add(part.scalars.saturating_mul(repeats));
            whole.has_bfloat |= part.has_bfloat;
        }
        whole.size = whole.align.round_up(whole.size);
        (self.aggregates[index].layout, self.aggregates[index].starts) = (Some(whole), starts);
        Ok(())
    }

    /// None for a type that has no size.
    #[inline]
    pub fn layout(&self, ty: Ty) -> Option<Layout> {
        let (bytes, align) = match ty {
            Ty::Scalar(scalar) => (scalar.ty.bytes().into(), self.target.align_of(scalar.ty)),
            Ty::Bfloat => (2, Align::of(Type::I16)),
            Ty::Vector(lane, lanes) => {
                let bytes = (u64::from(lane.ty.bits()) * u64::from(lanes)).div_ceil(8);
                (bytes, Align::new(bytes.next_power_of_two())?)
            }
            _ => return self.aggregate(ty)?.layout,
        };
        let (size, scalars) = (align.round_up(bytes), ty.lanes() as u64);
        Some(Layout { size, align, scalars, has_bfloat: ty == Ty::Bfloat })
    }

    #[inline]
    pub fn sized(&self, ty: Ty, offset: usize) -> Result<Layout> {
        self.layout(ty).ok_or_else(|| self.lacks(ty, "size", offset))
    }

    /// The alignment of an object that states none. LLVM's optimiser counts on it.
    pub fn preferred_alignment(&self, mut ty: Ty) -> Align {
        let least = self.layout(ty).map_or(Align::BYTE, |layout| layout.align);
        while let Some(&Shape::Array { element, .. }) = self.shape(ty) {
            ty = element;
        }
        least.max(match ty {
            Ty::Scalar(Scalar { ty: Type::Int(_), .. })
                if self.target.architecture == Architecture::Aarch64 =>
            {
                Align::of(Type::I32)
            }
            _ if self.shape(ty).is_some() => Align::of(Type::I64),
            _ => Align::BYTE,
        })
    }

    #[cold]
    pub fn lacks(&self, ty: Ty, what: &str, offset: usize) -> Fault {
        Fault::malformed(offset, format!("{} has no {what}", self.shown(ty)))
    }

    /// Checks that a list of scalars can stand for a `ty`.
    #[inline]
    pub fn check_value(&self, ty: Ty, offset: usize) -> Result<()> {
        if let Ty::Scalar(_) = ty { Ok(()) } else { self.check_compound(ty, offset) }
    }

    fn check_compound(&self, ty: Ty, offset: usize) -> Result<()> {
        match self.layout(ty) {
            None => Err(Fault::malformed(offset, format!("no value is a {}", self.shown(ty)))),
            Some(layout) if layout.has_bfloat => Err(bfloat(offset)),
            Some(Layout { scalars, .. }) if scalars > limits::SCALARS => {
                Err(too_many(offset, "a value", scalars, "scalars", limits::SCALARS))
            }
            Some(_) => Ok(()),
        }
    }

    #[inline]
    pub fn scalar_count(&self, ty: Ty) -> usize {
        match ty {
            Ty::Scalar(_) => 1,
            _ => self.layout(ty).map_or(0, |layout| layout.scalars as usize),
        }
    }

    pub fn shape(&self, ty: Ty) -> Option<&Shape> {
        self.aggregate(ty).map(|aggregate| &aggregate.shape)
    }

    /// Element or field number `index` of an aggregate that has a size.
    pub fn part(&self, ty: Ty, index: u64) -> Option<Part> {
        let aggregate = self.aggregate(ty)?;
        let (ty, (offset, first_scalar)) = match aggregate.shape {
            Shape::Array { element, count } => {
                let each = self.layout(element).filter(|_| index < count)?;
                (element, (each.size * index, each.scalars.saturating_mul(index)))
            }
            ref shape => {
                let index = usize::try_from(index).ok()?;
                (*shape.parts().get(index)?, *aggregate.starts.get(index)?)
            }
        };
        Some(Part { ty, offset, first_scalar })
    }

    /// The scalars and vectors that make up a value, in order, each with its offset in memory.
    pub fn members(&self, ty: Ty) -> SmallVec<[(Ty, u64); 2]> {
        let mut members = SmallVec::new();
        let mut path: SmallVec<[(Ty, u64, u64); 4]> = smallvec![(ty, 0, 0)];
        while let Some((ty, offset, next)) = path.pop() {
            if ty.lane().is_some() {
                members.push((ty, offset));
            } else if let Some(part) = self.part(ty, next).filter(|_| self.scalar_count(ty) > 0) {
                path.extend([(ty, offset, next + 1), (part.ty, offset + part.offset, 0)]);
            }
        }
        members
    }

    /// The type of each scalar of a value.
    pub fn scalars(&self, ty: Ty) -> SmallVec<[Type; 4]> {
        if let Some(lane) = ty.lane() {
            return smallvec![lane.ty; ty.lanes()];
        }
        self.members(ty).into_iter().flat_map(|(member, _)| self.scalars(member)).collect()
    }

    /// The type as a message shows it.
    pub fn shown(&self, ty: Ty) -> String {
        format!("`{}`", self.spelling(ty, 2))
    }

    fn spelling(&self, ty: Ty, depth: u32) -> String {
        match ty {
            Ty::Void => "void".into(),
            Ty::Label => "label".into(),
            Ty::Scalar(Scalar { ty: Type::Exception, .. }) => "token".into(),
            Ty::Metadata => "metadata".into(),
            Ty::Bfloat => "bfloat".into(),
            Ty::Scalar(Scalar { ty: Type::F16, .. }) => "half".into(),
            Ty::Scalar(Scalar { is_pointer: true, .. }) => "ptr".into(),
            Ty::Scalar(Scalar { ty: Type::F32, .. }) => "float".into(),
            Ty::Scalar(Scalar { ty: Type::F64, .. }) => "double".into(),
            Ty::Scalar(Scalar { ty: Type::F128, .. }) => "fp128".into(),
            Ty::Scalar(Scalar { ty, .. }) => ty.to_string(),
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

    /// Checks that what is written at `offset` has the type that its place calls for.
    #[inline(always)]
    pub fn check_same(&self, found: Ty, expected: Ty, offset: usize) -> Result<()> {
        if found == expected { Ok(()) } else { Err(self.mismatch(found, expected, offset)) }
    }

    #[cold]
    fn mismatch(&self, found: Ty, expected: Ty, offset: usize) -> Fault {
        let (found, expected) = (self.shown(found), self.shown(expected));
        Fault::malformed(offset, format!("type error: expected {expected}, found {found}"))
    }
}

fn bfloat(offset: usize) -> Fault {
    Fault::unsupported(offset, "the type `bfloat`")
}

fn too_many(offset: usize, what: &str, count: u64, unit: &str, limit: impl Into<u64>) -> Fault {
    Fault::limit(offset, format!("{what} of {count} {unit}; the limit is {}", limit.into()))
}
