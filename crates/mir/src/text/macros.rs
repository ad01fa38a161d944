//! Declares enums together with their spelling in MIR text.

/// An enum without fields, each variant of which is one word. As a field of an operation it is
/// written as that word alone, and its `#[default]` variant is left out.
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
        impl $crate::text::Field for $name {
            const WORDS: &'static [&'static str] = &[$($word),*];

            fn print(&self, out: &mut $crate::text::Printer<'_>) {
                out.write(match self { $(Self::$variant => $word,)* });
            }

            fn parse(input: &mut $crate::text::Parser<'_>) -> $crate::text::Parsed<Self> {
                Ok([$(Self::$variant),*][input.one_of(Self::WORDS)?])
            }

            fn named(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }

            fn omitted() -> Option<Self> {
                $($(if stringify!($meta) == "default" {
                    return Some(Self::$variant);
                })*)*
                None
            }
        }
    };
}

/// A set of flags, each with the number of its bit and its word. As a field it is written as the
/// words of the flags that are set.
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

        impl $crate::text::Field for $name {
            const WORDS: &'static [&'static str] = &[$($word),*];

            fn print(&self, out: &mut $crate::text::Printer<'_>) {
                let all = [$((Self::$flag, $word)),*].into_iter();
                let words: Vec<_> = all.filter(|it| self.contains(it.0)).map(|it| it.1).collect();
                out.write(&words.join(" "));
            }

            fn parse(input: &mut $crate::text::Parser<'_>) -> $crate::text::Parsed<Self> {
                let mut set = [$(Self::$flag),*][input.one_of(Self::WORDS)?];
                while let Some(flag) = input.eat_keyword() {
                    set |= flag;
                }
                Ok(set)
            }

            fn named(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$flag),)*
                    _ => None,
                }
            }

            fn omitted() -> Option<Self> {
                Some(Self::empty())
            }
        }
    };
}

/// The operations of an instruction set. Each is written as its mnemonic, then its
/// [fields](crate::text::Field).
///
/// An operation with an empty mnemonic is named by its first field, which must be a keyword
/// without a default. No word may name two operations.
macro_rules! instruction_set {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident {
            $(
                $(#[$variant_meta:meta])*
                $variant:ident $({ $($field:ident: $ty:ty),* $(,)? })? = $mnemonic:literal,
            )*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $vis enum $name {
            $($(#[$variant_meta])* $variant $({ $($field: $ty),* })?,)*
        }

        spell_variants!($name, "an operation" { $($variant $({ $($field: $ty),* })? = $mnemonic,)* });
    };
}

/// The spelling that [`instruction_set!`] gives, for an enum that is declared elsewhere.
macro_rules! spell_variants {
    (
        $name:ty, $expected:literal {
            $($variant:ident $({ $($field:ident: $ty:ty),* })? = $mnemonic:literal,)*
        }
    ) => {
        impl $crate::text::Field for $name {
            const SPELLINGS: &'static [$crate::text::Spelling] = &[$($crate::text::Spelling {
                mnemonic: $mnemonic,
                fields: &[$($((stringify!($field), <$ty as $crate::text::Field>::WORDS)),*)?],
            }),*];

            fn print(&self, out: &mut $crate::text::Printer<'_>) {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        out.variant($mnemonic) $($(.field(stringify!($field), $field))*)?;
                    })*
                }
            }

            fn parse(input: &mut $crate::text::Parser<'_>) -> $crate::text::Parsed<Self> {
                let mut spellings = Self::SPELLINGS.iter();
                $(if spellings.next().is_some_and(|spelling| input.eat_mnemonic(spelling)) {
                    $(
                        $(let mut $field = None;)*
                        while $(input.field(stringify!($field), &mut $field)?)||* {}
                    )?
                    return Ok(Self::$variant $({
                        $($field: input.required(stringify!($field), $field)?),*
                    })?);
                })*
                Err(input.expected($expected))
            }
        }
    };
}
