//! Declares instruction sets together with their spelling in MIR text.

/// Spells sets that `flags!` declared. As a field, one is written as the words of its flags.
macro_rules! spell_flags {
    ($($name:ty),*) => {$(
        impl $crate::text::Field for $name {
            const WORDS: &'static [&'static str] = Self::SPELLED;

            fn print(&self, out: &mut $crate::text::Printer<'_>) {
                let all = Self::EACH.iter().zip(Self::WORDS);
                let words: Vec<_> = all.filter(|it| self.contains(*it.0)).map(|it| *it.1).collect();
                out.write(&words.join(" "));
            }

            fn parse(input: &mut $crate::text::Parser<'_>) -> $crate::text::Parsed<Self> {
                let mut set = Self::EACH[input.one_of(Self::WORDS)?];
                while let Some(flag) = input.eat_keyword() {
                    set |= flag;
                }
                Ok(set)
            }

            fn named(word: &str) -> Option<Self> {
                Self::WORDS.iter().position(|&each| each == word).map(|index| Self::EACH[index])
            }

            fn omitted() -> Option<Self> {
                Some(Self::empty())
            }
        }
    )*};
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
