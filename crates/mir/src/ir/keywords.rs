//! Enums and sets of flags of which each member is one word in MIR text and in messages.

/// As a field of an operation, a keyword is written as its word alone.
pub trait Keyword: Copy + PartialEq + 'static {
    /// The variants, and their words in the same order.
    const ALL: &'static [Self];
    const SPELLED: &'static [&'static str];

    /// The variant that is left out.
    fn usual() -> Option<Self>;

    fn word(self) -> &'static str {
        let index = Self::ALL.iter().position(|&each| each == self);
        Self::SPELLED[index.expect("every variant has a word")]
    }
}

/// Declares an enum without fields that is a [`Keyword`]. Its `#[default]` variant is the usual one.
macro_rules! keywords {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident {
            $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $vis enum $name {
            $($(#[$variant_meta])* $variant,)*
        }

        spell_keywords!($name { $($(#[$variant_meta])* $variant = $word,)* });
    };
}

/// The spelling that [`keywords!`] gives, for an enum that is declared elsewhere.
macro_rules! spell_keywords {
    ($name:ty { $($(#[$meta:meta])* $variant:ident = $word:literal,)* }) => {
        impl $crate::ir::Keyword for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),*];
            const SPELLED: &'static [&'static str] = &[$($word),*];

            fn usual() -> Option<Self> {
                $($(if stringify!($meta) == "default" {
                    return Some(Self::$variant);
                })*)*
                None
            }
        }
    };
}

/// Declares a set of flags, each with the number of its bit and its word.
macro_rules! flags {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident: $bits:ty {
            $($(#[$($flag_meta:tt)*])* $flag:ident = $bit:literal $word:literal,)*
        }
    ) => {
        bitflags::bitflags! {
            $(#[$meta])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            $vis struct $name: $bits {
                $($(#[$($flag_meta)*])* const $flag = 1 << $bit;)*
            }
        }

        impl $name {
            /// The flags, and their words in the same order.
            pub(crate) const EACH: &'static [Self] = &[$(Self::$flag),*];
            pub(crate) const SPELLED: &'static [&'static str] = &[$($word),*];
        }
    };
}

spell_keywords!(super::Architecture { Wasm32 = "wasm32", Aarch64 = "aarch64", });
