//! Calls of the intrinsics that the target's tables list.

use smallvec::SmallVec;
use varloc_mir::generic::{Inst, Op};
use varloc_mir::intrinsics::Intrinsic;
use varloc_mir::ir::{Type, Value};

use super::Call;
use crate::error::Result;
use crate::lower::body::{Lowering, Members, Typed};
use crate::model::Ty;

impl Call {
    /// The members of all its arguments.
    pub(super) fn values(&self) -> Members {
        self.arguments.iter().flat_map(|argument| &argument.value.members).copied().collect()
    }
}

impl Lowering<'_, '_> {
    /// Calls the overload of `name` that suits the types.
    pub(super) fn tabled(&mut self, name: &str, result: Ty, args: &[Value]) -> Result<Typed> {
        self.first_that_suits(name, Intrinsic::overloads(name), result, args)
    }

    /// The `candidates` are overloads of `name`.
    pub(super) fn first_that_suits(
        &mut self,
        name: &str,
        mut candidates: impl Iterator<Item = Intrinsic>,
        result: Ty,
        args: &[Value],
    ) -> Result<Typed> {
        let results =
            if result == Ty::Void { SmallVec::new() } else { self.types.value_types(result) };
        let types: SmallVec<[Type; 4]> = args.iter().map(|&arg| self.b.ty(arg)).collect();
        let intrinsic =
            candidates.find(|it| it.has_signature(&results, &types)).ok_or_else(|| {
                let [from, to] = [&types, &results].map(|types| listed(types));
                self.unsupported(format!("the intrinsic `llvm.{name}` from ({from}) to ({to})"))
            })?;
        let checked = intrinsic.check_constants(&self.b.function.values, args);
        checked.map_err(|error| self.malformed(error.to_string()))?;
        let members: Members = results.iter().map(|&ty| self.b.function.values.fresh(ty)).collect();
        self.b.push(Inst::new(Op::Intrinsic { intrinsic }, &members, args, self.b.from));
        Ok(Typed { ty: result, members })
    }
}

fn listed(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}
