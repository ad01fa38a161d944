//! The assembler that a caller supplies.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use crate::{Compression, Target};

type Run = dyn Fn(&AssemblerInput<'_>) -> Result<Assembled, String> + Send + Sync + RefUnwindSafe;

/// A way to run LLVM's assembler, as `clang -c -x assembler -` does.
///
/// For WebAssembly, turn off its check of types with `-Wa,--no-type-check`.
///
/// It is called only for a module that has assembly in it, and then at most four times.
#[derive(Clone)]
pub struct Assembler(Arc<Run>);

/// What an [`Assembler`] is given.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AssemblerInput<'a> {
    /// The whole module as assembly text.
    pub text: &'a str,
    /// The machine.
    pub target: Target,
    /// The processor by LLVM's name, if the module names one.
    pub processor: Option<&'a str>,
    /// The features that the text may use, by LLVM's names, as in `+crc`.
    pub features: &'a [&'a str],
    /// How to compress the object's debug sections, if at all.
    pub compression: Option<Compression>,
}

/// What an [`Assembler`] has made.
#[derive(Clone, Debug, Default)]
pub struct Assembled {
    /// The object, unless the text has errors.
    pub object: Option<Vec<u8>>,
    /// Its errors and warnings. Those that start with `<stdin>:LINE:` are traced to the source.
    pub messages: String,
}

impl Assembler {
    /// `run` fails, with the reason, only if it cannot run the assembler at all.
    pub fn new(
        run: impl Fn(&AssemblerInput<'_>) -> Result<Assembled, String>
        + Send
        + Sync
        + RefUnwindSafe
        + 'static,
    ) -> Self {
        Assembler(Arc::new(run))
    }

    pub(crate) fn run(&self, input: &AssemblerInput<'_>) -> Result<Assembled, String> {
        (self.0)(input)
    }
}

impl fmt::Debug for Assembler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Assembler")
    }
}

/// An assembler equals only its own clones.
impl PartialEq for Assembler {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Assembler {}
