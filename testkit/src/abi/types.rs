//! Random C types, weighted towards the edges of the calling conventions.

use fastrand::Rng;

/// A type that holds one value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scalar {
    pub(super) name: &'static str,
    pub(super) class: Class,
    pub(super) bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Class {
    Bool,
    Integer,
    Pointer,
    Real,
}

const fn scalar(name: &'static str, class: Class, bytes: u32) -> Scalar {
    Scalar { name, class, bytes }
}

const BYTE: Scalar = scalar("uint8_t", Class::Integer, 1);
const INT: Scalar = scalar("int32_t", Class::Integer, 4);
const FLOAT: Scalar = scalar("float", Class::Real, 4);
const DOUBLE: Scalar = scalar("double", Class::Real, 8);
const REALS: [Scalar; 3] = [FLOAT, DOUBLE, scalar("long double", Class::Real, 16)];
const INTEGERS: [Scalar; 8] = [
    scalar("int8_t", Class::Integer, 1),
    BYTE,
    scalar("int16_t", Class::Integer, 2),
    scalar("uint16_t", Class::Integer, 2),
    INT,
    scalar("uint32_t", Class::Integer, 4),
    scalar("int64_t", Class::Integer, 8),
    scalar("uint64_t", Class::Integer, 8),
];
const OTHERS: [Scalar; 4] = [
    scalar("_Bool", Class::Bool, 1),
    scalar("void *", Class::Pointer, 8),
    scalar("__int128_t", Class::Integer, 16),
    scalar("__uint128_t", Class::Integer, 16),
];

/// A C type with a name of one word, or a scalar's.
#[derive(Clone, Debug)]
pub(super) struct Type {
    pub(super) name: String,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Scalar(Scalar),
    Vector(Scalar, u32),
    Array(Box<Type>, u32),
    Struct(Vec<Type>),
    Union(Vec<Type>),
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self { name: scalar.name.into(), shape: Shape::Scalar(scalar) }
    }
}

impl Type {
    /// The scalars that make up a value called `path`. Of a union, one member is chosen.
    pub(super) fn leaves(&self, path: &str, random: &mut Rng) -> Vec<(String, Scalar)> {
        match &self.shape {
            Shape::Scalar(scalar) => vec![(path.into(), *scalar)],
            Shape::Vector(lane, count) => {
                (0..*count).map(|i| (format!("{path}[{i}]"), *lane)).collect()
            }
            Shape::Array(element, count) => {
                (0..*count).flat_map(|i| element.leaves(&format!("{path}[{i}]"), random)).collect()
            }
            Shape::Struct(members) => members
                .iter()
                .enumerate()
                .flat_map(|(i, member)| member.leaves(&format!("{path}.m{i}"), random))
                .collect(),
            Shape::Union(members) => {
                let i = random.u32(..members.len() as u32);
                members[i as usize].leaves(&format!("{path}.m{i}"), random)
            }
        }
    }

    /// What the type becomes as a variable argument.
    pub(super) fn promoted(self) -> Self {
        match self.shape {
            Shape::Scalar(Scalar { class: Class::Real, bytes: 4, .. }) => DOUBLE.into(),
            Shape::Scalar(Scalar { bytes: ..4, .. }) => INT.into(),
            _ => self,
        }
    }
}

/// Which extensions to C a type may use.
#[derive(Clone, Copy)]
pub(super) struct Extensions {
    pub(super) vectors: bool,
    /// `packed` and `aligned`.
    pub(super) attributes: bool,
}

/// Makes types, and collects their definitions.
pub(super) struct Types {
    pub(super) random: Rng,
    pub(super) definitions: Vec<String>,
}

enum Keyword {
    Struct,
    Union,
}

impl Types {
    /// A type that a function can take or return.
    pub(super) fn any(&mut self, may_use: Extensions) -> Type {
        self.nested(2, may_use)
    }

    /// A type that takes one general register, to use those up.
    pub(super) fn integer_filler(&mut self) -> Type {
        self.pick(&INTEGERS).into()
    }

    /// A type that takes one floating-point register.
    pub(super) fn real_filler(&mut self) -> Type {
        self.pick(&REALS[..2]).into()
    }

    fn nested(&mut self, depth: u32, may_use: Extensions) -> Type {
        match self.random.u32(..if depth == 0 { 9 } else { 18 }) {
            0..3 => self.pick(&INTEGERS).into(),
            3..5 => self.pick(&OTHERS).into(),
            8 if may_use.vectors => self.vector(),
            5..9 => self.pick(&REALS).into(),
            9..11 => self.bytes(may_use),
            11..14 => self.homogeneous(may_use),
            kind => {
                let members =
                    (0..self.random.u32(1..4)).map(|_| self.member(depth - 1, may_use)).collect();
                self.record(
                    if kind == 14 { Keyword::Union } else { Keyword::Struct },
                    members,
                    may_use,
                )
            }
        }
    }

    fn member(&mut self, depth: u32, may_use: Extensions) -> Type {
        let member = self.nested(depth, may_use);
        let count = self.random.u32(1..4);
        if self.random.u32(..6) == 0 { self.array(member, count) } else { member }
    }

    /// A struct of any size around those that fit in registers.
    fn bytes(&mut self, may_use: Extensions) -> Type {
        let count =
            if self.random.bool() { self.random.u32(1..18) } else { self.random.u32(1..41) };
        let bytes = self.array(BYTE.into(), count);
        self.record(Keyword::Struct, vec![bytes], may_use)
    }

    /// Up to five of one floating or vector type, which is one more than AArch64 passes in registers.
    fn homogeneous(&mut self, may_use: Extensions) -> Type {
        let element = if may_use.vectors && self.random.u32(..4) == 0 {
            self.vector()
        } else {
            self.pick(&REALS).into()
        };
        let count = self.random.u32(1..6);
        let members = if self.random.bool() {
            vec![self.array(element, count)]
        } else {
            vec![element; count as usize]
        };
        self.record(Keyword::Struct, members, may_use)
    }

    fn vector(&mut self) -> Type {
        let lane = if self.random.bool() { self.pick(&INTEGERS) } else { self.pick(&REALS[..2]) };
        let bytes = self.pick(&[8, 16]);
        let definition =
            |name: &str| format!("{} {name} __attribute__((vector_size({bytes})))", lane.name);
        self.define(Shape::Vector(lane, bytes / lane.bytes), definition)
    }

    fn array(&mut self, element: Type, count: u32) -> Type {
        let element_name = element.name.clone();
        self.define(Shape::Array(element.into(), count), |name| {
            format!("{element_name} {name}[{count}]")
        })
    }

    fn record(&mut self, keyword: Keyword, members: Vec<Type>, may_use: Extensions) -> Type {
        let aligned = format!(" __attribute__((aligned({})))", self.pick(&[2, 4, 8, 16, 32]));
        let (on_record, on_first_member) = match self.random.u32(..12) {
            _ if !may_use.attributes => ("", ""),
            0 => (" __attribute__((packed))", ""),
            1 => (aligned.as_str(), ""),
            2 => ("", aligned.as_str()),
            _ => ("", ""),
        };
        let declare = |(i, member): (_, &Type)| {
            format!(" {} m{i}{};", member.name, if i == 0 { on_first_member } else { "" })
        };
        let body: String = members.iter().enumerate().map(declare).collect();
        let (keyword, shape) = match keyword {
            Keyword::Struct => ("struct", Shape::Struct(members)),
            Keyword::Union => ("union", Shape::Union(members)),
        };
        self.define(shape, |name| format!("{keyword}{on_record} {{{body} }} {name}"))
    }

    fn define(&mut self, shape: Shape, declaration: impl Fn(&str) -> String) -> Type {
        let name = format!("T{}", self.definitions.len());
        self.definitions.push(format!("typedef {};\n", declaration(&name)));
        Type { name, shape }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.u32(..choices.len() as u32) as usize]
    }
}
