//! Room for fields that later versions add.

/// The type of a field that stands for those to come. Unlike `#[non_exhaustive]`, it leaves a struct
/// literal possible, as long as that ends with `..Default::default()`.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NonExhaustive(());
