//! What a target triple says.

use varloc_mir::ir::Architecture;

use crate::error::{Fault, Pos, Result, quoted};
use crate::tables::TRIPLE_PARTS;

/// The first version of Android whose loader knows thread-local variables.
const ANDROID_WITH_TLS: u32 = 29;

#[derive(Clone, Copy, Debug)]
pub struct Triple {
    pub architecture: Architecture,
    /// The system, if it keeps thread-local variables behind `__emutls_get_address`.
    pub emulates_tls: Option<&'static str>,
    pub reserves_x18: bool,
    pub is_emscripten: bool,
}

impl Triple {
    /// No particular system.
    pub fn of(architecture: Architecture) -> Self {
        Triple { architecture, emulates_tls: None, reserves_x18: false, is_emscripten: false }
    }

    /// `text` is at `pos` in the file.
    pub fn parse(text: &str, pos: Pos) -> Result<Self> {
        let shown = quoted(text.as_bytes());
        let mut parts = text.split('-');
        let mut triple = Triple::of(match parts.next() {
            // Only rustc has the second name, for WebAssembly 1.0.
            Some("wasm32" | "wasm32v1") => Architecture::Wasm32,
            Some("aarch64" | "arm64") => Architecture::Aarch64,
            _ => {
                let advice = "make the IR with --target=wasm32-wasi or --target=aarch64-linux-gnu";
                return Err(Fault::unsupported(pos, format!("the target {shown}; {advice}")));
            }
        });
        for (index, part) in parts.enumerate() {
            let name = part.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
            let version = part[name.len()..].split('.').next().and_then(|it| it.parse().ok());
            triple.reserves_x18 |= matches!(name, "android" | "fuchsia" | "liteos" | "ohos");
            match name {
                "android" if version >= Some(ANDROID_WITH_TLS) => {}
                "android" => triple.emulates_tls = Some("Android before API level 29"),
                "liteos" | "ohos" => triple.emulates_tls = Some("OpenHarmony"),
                "emscripten" => triple.is_emscripten = true,
                "" => {}
                // A vendor may have any name.
                _ if index == 0 && TRIPLE_PARTS.decision(name.as_bytes()).is_none() => {}
                _ => {
                    if let Some(unmet) = TRIPLE_PARTS.unmet(name.as_bytes()) {
                        return Err(Fault::unsupported(pos, format!("{unmet} in {shown}")));
                    }
                }
            }
        }
        Ok(triple)
    }
}
