//! What a function's first line says, to its own body and to its callers.

use super::attributes::ValueAttributes;
use super::layout::Layouts;
use crate::error::{Pos, Result};
use crate::model::{AttributeSet, Attributes, Convention, Function, Parameter, Properties, Ty};

/// A parameter or a result.
pub struct Formal {
    pub ty: Ty,
    pub attributes: ValueAttributes,
    pub pos: Pos,
}

pub struct Prototype {
    pub result: Formal,
    pub parameters: Vec<Formal>,
    pub is_variadic: bool,
    pub convention: Convention,
    pub attributes: AttributeSet,
}

impl Prototype {
    pub fn new(
        function: &Function,
        properties: &Properties,
        table: &Attributes,
        types: &Layouts,
    ) -> Result<Self> {
        let formal = |&Parameter { ty, attributes, pos }| {
            Ok(Formal { ty, attributes: ValueAttributes::new(table.get(attributes), types)?, pos })
        };
        Ok(Prototype {
            result: formal(&function.result)?,
            parameters: function.parameters.iter().map(formal).collect::<Result<_>>()?,
            is_variadic: function.is_variadic,
            convention: function.convention,
            attributes: properties.attributes,
        })
    }
}
