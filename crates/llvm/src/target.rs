//! What the triple and the data layout say.

use varloc_mir::ir::{Align, Architecture, Type};

use crate::error::{Fault, Result, quoted};

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub architecture: Architecture,
    /// Of integers wider than 64 bits. On wasm it has changed between versions of LLVM.
    wide_align: Align,
    f128_align: Align,
}

/// The string of a `target` line, with its offset.
pub type Setting<'a> = Option<(usize, &'a [u8])>;

impl Target {
    pub fn new(triple: Setting, layout: Setting, requested: Option<Architecture>) -> Result<Self> {
        let architecture = match triple.filter(|(_, triple)| !triple.is_empty()) {
            Some((offset, triple)) => architecture_of(triple, requested, offset)?,
            None => requested.ok_or_else(|| {
                Fault::malformed(0, "the file has no `target triple`; name one with --target")
            })?,
        };
        let mut target =
            Target { architecture, wide_align: Align::STACK, f128_align: Align::STACK };
        if let Some((offset, layout)) = layout.filter(|(_, layout)| !layout.is_empty()) {
            target.adopt(&String::from_utf8_lossy(layout)).ok_or_else(|| {
                let layout = quoted(layout);
                Fault::unsupported(offset, format!("the data layout {layout} on this target"))
            })?;
        }
        Ok(target)
    }

    /// None if the layout contradicts the architecture.
    fn adopt(&mut self, layout: &str) -> Option<()> {
        self.wide_align = Align::of(Type::I64);
        let mut pointer_bits = 64;
        for entry in layout.split('-') {
            let mut fields = entry.split(':');
            let (key, bits) = (fields.next()?, fields.next().and_then(|bits| bits.parse().ok()));
            match key {
                "E" => return None,
                "p" | "p0" => pointer_bits = bits?,
                "i128" => self.wide_align = Align::new(bits? / 8)?,
                "f128" => self.f128_align = Align::new(bits? / 8)?,
                "i8" | "i16" | "i32" | "i64" | "f32" | "f64" if key[1..].parse().ok() != bits => {
                    return None;
                }
                _ => {}
            }
        }
        (pointer_bits == self.architecture.pointer().bits().into()).then_some(())
    }

    pub fn align_of(&self, ty: Type) -> Align {
        match ty {
            Type::Int(65..) => self.wide_align,
            Type::F128 => self.f128_align,
            _ => Align::of(ty),
        }
    }
}

fn architecture_of(
    triple: &[u8],
    requested: Option<Architecture>,
    offset: usize,
) -> Result<Architecture> {
    let shown = quoted(triple);
    let architecture =
        Architecture::of_triple(&String::from_utf8_lossy(triple)).ok_or_else(|| {
            let advice = "make the IR with --target=wasm32-wasi or --target=aarch64-linux-gnu";
            Fault::unsupported(offset, format!("the target {shown}; {advice}"))
        })?;
    if requested.is_some_and(|requested| requested != architecture) {
        let message = format!("the IR was made for {shown}, which is not the target asked for");
        return Err(Fault::malformed(offset, message));
    }
    Ok(architecture)
}
