//! What the triple and the data layout say.

use varloc_mir::ir::{Align, Architecture, Features, Setjmp, Type};

use super::FunctionFeatures;
use super::triple::Triple;
use crate::error::{Fault, Pos, Result, quoted};
use crate::model::{Module, Setting};

/// What lowering needs to know besides the IR.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// It stands in for a missing triple, and must agree with one that is there.
    pub architecture: Option<Architecture>,
    /// Whether wasm functions return several values as such, and not through memory.
    pub has_multivalue: bool,
    /// The features of a wasm function that states none, and of a module with no function.
    pub wasm_features: Features,
    /// The features of an AArch64 function that states none.
    pub aarch64_features: FunctionFeatures,
    /// Whether wasm code must be position-independent, even if the module has no flag for that.
    pub is_position_independent: bool,
    /// How a wasm program's `longjmp` gets back to `setjmp`.
    pub setjmp: Setjmp,
    /// Whether a wasm program's exceptions are those of Emscripten's JavaScript.
    pub has_emscripten_exceptions: bool,
    /// Whether varloc's optimiser follows, and so can use bodies to inline and questions to answer.
    pub is_for_optimiser: bool,
    /// Whether it is known that LLVM's optimiser has not run.
    pub is_unoptimised: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub architecture: Architecture,
    pub triple: Triple,
    /// Whether wasm functions return several values as such.
    pub has_multivalue: bool,
    /// Of integers wider than 64 bits. On wasm it has changed between versions of LLVM.
    wide_align: Align,
    f128_align: Align,
}

impl Target {
    pub fn new(module: &Module, options: Options) -> Result<Self> {
        let triple = match module.triple.as_ref().filter(|triple| !triple.text.is_empty()) {
            Some(triple) => read_triple(triple, options.architecture)?,
            None => options.architecture.map(Triple::of).ok_or_else(|| {
                Fault::malformed(
                    Pos::default(),
                    "the file has no `target triple`; name one with --target",
                )
            })?,
        };
        let mut target = Target {
            architecture: triple.architecture,
            triple,
            has_multivalue: options.has_multivalue,
            wide_align: Align::STACK,
            f128_align: Align::STACK,
        };
        if let Some(Setting { text, pos }) = &module.data_layout
            && !text.is_empty()
            && !target.adopt(text)
        {
            let construct = format!("the data layout {} on this target", quoted(text.as_bytes()));
            return Err(Fault::unsupported(*pos, construct));
        }
        Ok(target)
    }

    /// Takes the alignments that vary from `layout`. False if the rest contradicts the architecture.
    fn adopt(&mut self, layout: &str) -> bool {
        self.wide_align = Align::of(Type::I64);
        let mut pointer_bits = Some(64);
        let is_possible = layout.split('-').all(|entry| {
            let mut fields = entry.split(':');
            let key = fields.next().unwrap_or_default();
            let bits = fields.next().and_then(|bits| bits.parse::<u64>().ok());
            match (key, bits.and_then(|bits| Align::new(bits / 8))) {
                ("p" | "p0", _) => pointer_bits = bits,
                ("i128", Some(align)) => self.wide_align = align,
                ("f128", Some(align)) => self.f128_align = align,
                ("i8" | "i16" | "i32" | "i64" | "f16" | "f32" | "f64" | "v64" | "v128", _) => {
                    return key[1..].parse().ok() == bits;
                }
                ("e" | "S128" | "A0" | "G0" | "P0", _) => {}
                ("i1" | "a", _) => return bits <= Some(8),
                ("m", _) => return entry == "m:e",
                // Other address spaces, native widths and the alignment of function pointers.
                _ => return key.starts_with(['p', 'n', 'F']),
            }
            true
        });
        is_possible && pointer_bits == Some(Type::pointer(self.architecture).bits().into())
    }

    pub fn align_of(&self, ty: Type) -> Align {
        match ty {
            Type::Int(65..) => self.wide_align,
            Type::F128 => self.f128_align,
            _ => Align::of(ty),
        }
    }
}

fn read_triple(Setting { text, pos }: &Setting, requested: Option<Architecture>) -> Result<Triple> {
    let triple = Triple::parse(text, *pos)?;
    if requested.is_some_and(|requested| requested != triple.architecture) {
        let shown = quoted(text.as_bytes());
        let message = format!("the IR was made for {shown}, which is not the target asked for");
        return Err(Fault::malformed(*pos, message));
    }
    Ok(triple)
}
