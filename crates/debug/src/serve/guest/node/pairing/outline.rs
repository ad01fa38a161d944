//! What pairing needs to know of a loaded module, beyond its code.

use anyhow::Result;
use rustc_hash::FxHashMap;
use wasmparser::{CompositeInnerType, ExternalKind, Parser, Payload};

use crate::image::{Code, Image};

#[derive(Default)]
pub struct Outline {
    /// The indices of the exported functions.
    pub exports: Vec<u32>,
    /// The entry of the function that runs first, to which wasm-bindgen adds code.
    start: Option<u64>,
    /// How many each function has, by its entry.
    parameters: FxHashMap<u64, u32>,
}

impl Outline {
    pub fn read(image: &Image) -> Result<Outline> {
        let mut outline = Outline::default();
        let entry = |index| image.function_with_index(index).map(|code| code.entry);
        let mut parameters_by_type = Vec::new();
        for payload in Parser::new(0).parse_all(&image.bytes) {
            match payload? {
                Payload::TypeSection(section) => {
                    for group in section {
                        parameters_by_type.extend(group?.types().map(|ty| {
                            match &ty.composite_type.inner {
                                CompositeInnerType::Func(ty) => ty.params().len() as u32,
                                _ => 0,
                            }
                        }));
                    }
                }
                Payload::FunctionSection(section) => {
                    for (ty, code) in section.into_iter().zip(image.functions()) {
                        let count = parameters_by_type.get(ty? as usize);
                        outline.parameters.extend(count.map(|&count| (code.entry, count)));
                    }
                }
                Payload::ExportSection(section) => {
                    for export in section {
                        let export = export?;
                        if export.kind == ExternalKind::Func {
                            outline.exports.push(export.index);
                        }
                        if export.name == "__wbindgen_start" {
                            outline.start = entry(export.index);
                        }
                    }
                }
                Payload::StartSection { func, .. } => outline.start = entry(func),
                _ => {}
            }
        }
        Ok(outline)
    }

    pub fn is_start(&self, function: &Code) -> bool {
        self.start == Some(function.entry)
    }

    pub fn parameters(&self, function: &Code) -> u32 {
        self.parameters.get(&function.entry).copied().unwrap_or(0)
    }
}
