//! The arguments and the result of a call of an intrinsic, checked against what it expects.

use varloc_mir::ir::{Type, Value};

use super::Call;
use crate::error::{Fault, Result};
use crate::lower::body::call::Argument;
use crate::lower::body::{Lowering, Typed};
use crate::model::{Class, Shape, Ty, expect_class};

impl Lowering<'_, '_> {
    pub(super) fn argument<'c>(&self, call: &'c Call, index: usize) -> Result<&'c Argument> {
        let missing = || self.malformed("type error: this call has too few arguments");
        call.arguments.get(index).ok_or_else(missing)
    }

    pub(super) fn argument_as<'c>(
        &self,
        call: &'c Call,
        index: usize,
        ty: Ty,
    ) -> Result<&'c Typed> {
        let Argument { value, pos, .. } = self.argument(call, index)?;
        self.types.check_same(value.ty, ty, *pos).map(|()| value)
    }

    pub(super) fn argument_of<'c>(
        &self,
        call: &'c Call,
        index: usize,
        class: Class,
    ) -> Result<&'c Typed> {
        let Argument { value, pos, .. } = self.argument(call, index)?;
        expect_class(&self.types, value.ty, class, *pos).map(|()| value)
    }

    /// An argument that is not a vector.
    pub(super) fn scalar_argument(&self, call: &Call, index: usize, class: Class) -> Result<Value> {
        let value = self.argument_of(call, index, class)?.members[0];
        self.argument_as(call, index, self.b.ty(value).lane().into()).map(|_| value)
    }

    /// The first argument, which is a float or a vector of floats.
    pub(super) fn float_argument(&self, call: &Call) -> Result<Value> {
        Ok(self.argument_of(call, 0, Class::Float)?.members[0])
    }

    pub(super) fn pointer_argument(&self, call: &Call, index: usize) -> Result<Value> {
        Ok(self.argument_as(call, index, Ty::POINTER)?.members[0])
    }

    pub(super) fn constant_argument(&self, call: &Call, index: usize) -> Result<u64> {
        let value = self.scalar_argument(call, index, Class::Integer)?;
        let fault = || Fault::malformed(call.arguments[index].pos, "this must be a constant");
        self.b.as_constant(value).ok_or_else(fault)
    }

    /// An integer argument, made as wide as a pointer.
    pub(super) fn size_argument(
        &mut self,
        call: &Call,
        index: usize,
        signed: bool,
    ) -> Result<Value> {
        let value = self.scalar_argument(call, index, Class::Integer)?;
        Ok(self.b.resize(value, self.b.pointer(), signed))
    }

    /// The type of each lane of the result, which must be an integer.
    pub(super) fn integer_result(&self, call: &Call) -> Result<Type> {
        expect_class(&self.types, call.result, Class::Integer, self.pos)?;
        Ok(self.types.value_types(call.result)[0].lane())
    }

    /// The type of the result, which must be a structure of these two.
    pub(super) fn pair_result(&self, call: &Call, pair: [Ty; 2]) -> Result<Ty> {
        if matches!(self.types.shape(call.result), Some(Shape::Struct { fields, .. }) if *fields == pair)
        {
            return Ok(call.result);
        }
        let [first, second, found] = [pair[0], pair[1], call.result].map(|ty| self.types.shown(ty));
        Err(self.malformed(format!("type error: expected a {first} and a {second}, found {found}")))
    }
}
