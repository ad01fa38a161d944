//! Chooses a route for each parameter and result, and makes the signature of their scalars.

use super::route::{Route, natural_alignment};
use super::{VariableArguments, VectorAbi};
use crate::ir::{Align, Parameter, Passing, Signature, Type};
use crate::pass::Options;
use crate::{Error, Result};

/// How the values of a signature as it was get to and from the scalars that it has now.
pub struct Lowered {
    pub params: Vec<Route>,
    pub results: Results,
    /// Whether several `f16`s of one value go on the stack. They would lie two bytes apart there,
    /// which a signature cannot say.
    has_halves_on_stack: bool,
}

pub enum Results {
    Direct(Vec<Route>),
    /// A new first parameter points to where these results are stored.
    ///
    /// Later passes do that for most results that a target cannot return directly. But they store
    /// one scalar after another, which is wrong for a vector that is [spread
    /// out](Route::is_spread_out).
    InMemory(Vec<Parameter>),
}

impl Lowered {
    pub fn check(&self) -> Result<()> {
        match self.has_halves_on_stack {
            true => {
                Err(Error::unsupported("more of `half` in one value than the registers can hold"))
            }
            false => Ok(()),
        }
    }
}

impl VectorAbi {
    /// The route of a fixed parameter or a result.
    #[inline]
    pub(super) fn route(&self, ty: Type) -> Route {
        if !matches!(ty, Type::Vector(_) | Type::F16) {
            return Route::Direct;
        }
        match (self.packing)(ty) {
            Some(packing) if packing.register != ty => Route::Packed(packing),
            None if ty.is_vector() => Route::Lanes,
            _ => Route::Direct,
        }
    }

    pub(super) fn affects(&self, signature: &Signature) -> bool {
        let is_routed =
            |param: &Parameter| param.ty.is_vector() || self.route(param.ty) != Route::Direct;
        signature.params.iter().any(is_routed) || signature.results.iter().any(is_routed)
    }

    /// Leaves only scalars and legal vectors in `signature`. None if it had only scalars.
    pub(super) fn lower_signature(
        &self,
        signature: &mut Signature,
        pointer: Type,
        options: &Options,
    ) -> Option<Lowered> {
        if !self.affects(signature) {
            return None;
        }
        let old = signature.clone();
        signature.params.clear();
        let params: Vec<Route> = (0..old.params.len()).map(|at| self.parameter(&old, at)).collect();
        // The index of each parameter's first scalar, and then the number of them all.
        let mut starts = vec![0];
        for (param, &route) in old.params.iter().zip(&params) {
            signature.params.extend(scalars(param, route).map(|it| Parameter { offset: 0, ..it }));
            starts.push(signature.params.len());
        }
        signature.fixed = old.fixed.map(|fixed| starts[fixed as usize] as u32);
        for (index, (param, &route)) in old.params.iter().zip(&params).enumerate() {
            signature.params[starts[index]].passing = passing(param, route, &starts[index..]);
        }
        let has_halves_on_stack = self.has_halves_on_stack(&old.params, &params);

        let routes: Vec<Route> = old.results.iter().map(|result| self.route(result.ty)).collect();
        let routed = || old.results.iter().zip(&routes);
        signature.results = routed().flat_map(|(result, &route)| scalars(result, route)).collect();
        let mut results = Results::InMemory(old.results.clone());
        if routed().any(|(result, route)| route.is_spread_out(result.ty))
            && !(self.returns_directly)(options, &signature.results)
        {
            let address = Parameter { passing: Passing::ResultAddress, ..pointer.into() };
            signature.params.insert(0, address);
            signature.fixed = signature.fixed.map(|fixed| fixed + 1);
            signature.results.clear();
        } else {
            results = Results::Direct(routes);
        }
        Some(Lowered { params, results, has_halves_on_stack })
    }

    fn parameter(&self, signature: &Signature, index: usize) -> Route {
        let ty = signature.params[index].ty;
        let is_in_buffer = self.variable_arguments == VariableArguments::InBuffer
            && signature.fixed.is_some_and(|fixed| index >= fixed as usize);
        if is_in_buffer && ty.is_vector() { Route::Words } else { self.route(ty) }
    }

    fn has_halves_on_stack(&self, params: &[Parameter], routes: &[Route]) -> bool {
        let (mut floats, mut group_end) = (0, 0);
        params.iter().zip(routes).enumerate().any(|(index, (param, route))| {
            if let Passing::Group { count: count @ 2.., .. } = param.passing {
                group_end = index + usize::from(count);
            }
            let (scalar, count) = route.scalars(param.ty);
            floats += if scalar.is_float() || scalar.is_vector() { count } else { 0 };
            let is_widened_half = param.ty.lane() == Type::F16 && scalar == Type::F32;
            is_widened_half && (count > 1 || index < group_end) && floats > self.float_registers
        })
    }
}

/// The scalars that carry one parameter or result.
fn scalars(whole: &Parameter, route: Route) -> impl Iterator<Item = Parameter> {
    let (ty, count) = route.scalars(whole.ty);
    let each = match route {
        Route::Direct => Parameter { passing: Passing::Direct, ..*whole },
        Route::Lanes if !ty.is_float() => Parameter { extension: whole.extension, ..ty.into() },
        _ => ty.into(),
    };
    (0..count as u32).map(move |index| Parameter {
        offset: whole.offset.saturating_add(index * ty.bytes()),
        ..each
    })
}

/// How the first scalar of `param` is passed. `starts` are those of it and the later parameters.
fn passing(param: &Parameter, route: Route, starts: &[usize]) -> Passing {
    let scalar = route.scalars(param.ty).0;
    match (param.passing, route) {
        (_, Route::Words) => {
            let align = natural_alignment(param.ty).max(Align::of(scalar));
            Passing::Group { count: 1, align }
        }
        // Each wide lane will become a group of its own limbs.
        (Passing::Group { .. }, Route::Lanes) if scalar.bits() > 64 && !scalar.is_float() => {
            Passing::Direct
        }
        (Passing::Group { count, align }, _) => {
            let count = (starts[usize::from(count)] - starts[0]).try_into().unwrap_or(u16::MAX);
            let is_stated = align != Align::BYTE || route == Route::Direct && !scalar.is_vector();
            Passing::Group { count, align: if is_stated { align } else { Align::of(scalar) } }
        }
        (passing, _) => passing,
    }
}
