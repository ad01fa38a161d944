//! What the test must know of each header, beyond what the header says.

use std::fmt;

use clap::ValueEnum;

use super::declarations::{Declaration, Parameter};
use crate::Target;

/// One of clang's headers of intrinsics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Header {
    /// `arm_neon.h` and `arm_fp16.h`.
    Neon,
    /// `arm_acle.h`.
    Acle,
    /// `wasm_simd128.h`.
    Simd128,
}

/// What a call passes for a parameter.
#[derive(Clone, Debug)]
pub(super) enum Argument {
    /// A seeded value of this type, with this kind of lanes.
    Seeded(String, char),
    /// A constant, from the first to the second.
    Between(i64, i64),
    /// A constant, whose range clang reports when it is given one outside.
    Checked,
    Text(&'static str),
}

const MEMORY: Argument = Argument::Text("MEMORY");

impl Header {
    /// Every header.
    pub const ALL: [Self; 3] = [Self::Neon, Self::Acle, Self::Simd128];

    pub(super) fn target(self) -> Target {
        if self == Self::Simd128 { Target::Wasm32 } else { Target::Aarch64 }
    }

    pub(super) fn files(self) -> &'static [&'static str] {
        match self {
            Self::Neon => &["arm_neon.h", "arm_fp16.h"],
            Self::Acle => &["arm_acle.h"],
            Self::Simd128 => &["wasm_simd128.h"],
        }
    }

    pub(super) fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Neon | Self::Acle => &["-march=armv8.6-a+fp16+fp16fml+crypto+sha3+sm4+memtag"],
            Self::Simd128 => &["-msimd128", "-mrelaxed-simd"],
        }
    }

    /// Whether `name` is for programs to call, and not a part of the header's workings.
    pub(super) fn offers(self, name: &str) -> bool {
        name.starts_with(match self {
            Self::Neon => "v",
            Self::Acle => "__",
            Self::Simd128 => "wasm_",
        })
    }

    /// Reasons not to call an intrinsic, each with parts of the names that it holds for.
    pub(super) fn left_out(self) -> &'static [(&'static str, &'static [&'static str])] {
        match self {
            Self::Neon => &[(
                "varloc and qemu 7 lack Armv8.9 and Armv9",
                &["mf8", "vluti", "vamax", "vamin", "vscale", "vldap1", "vstl1", "vmmlaq_f16"],
            )],
            Self::Acle => &[
                (
                    "varloc and qemu 7 lack these extensions",
                    &["64b", "sr128", "_range", "_mops_", "__gcs"],
                ),
                ("the result is random", &["__rndr"]),
                ("they need memory with tags", &["_get_tag", "_set_tag"]),
                ("clang 22 stores its result at twice its width", &["_exclude_tag"]),
                ("they may wait for ever", &["__wfi", "__wfe"]),
            ],
            Self::Simd128 => &[("varloc and wasmtime lack half floats", &["f16"])],
        }
    }

    /// What to pass for the parameter at `index`.
    pub(super) fn argument(self, of: &Declaration, index: usize) -> Option<Argument> {
        let (name, parameter) = (&of.name, &of.parameters[index]);
        Some(match (self, &parameter.ty) {
            (Self::Simd128, _) => simd_argument(name, parameter),
            (Self::Acle, _) if matches!(&**name, "__dmb" | "__dsb" | "__isb") => {
                Argument::Between(0, 15)
            }
            (_, Some(ty)) if ty.contains('*') => MEMORY,
            (_, Some(ty)) => Argument::Seeded(ty.clone(), lanes_of_type(ty)),
            (Self::Neon, None) if index == 0 => MEMORY,
            (Self::Neon, None) => Argument::Checked,
            (Self::Acle, None) => acle_argument(name, &parameter.name)?,
        })
    }

    /// The kind of lanes that an intrinsic gives.
    pub(super) fn result_lanes(self, of: &Declaration) -> char {
        match of.result.as_deref() {
            Some("v128_t") => lanes_in_name(&of.name).next().map_or('b', |it| it.0),
            ty => ty.map_or('b', lanes_of_type),
        }
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// For a parameter of a macro.
fn acle_argument(name: &str, parameter: &str) -> Option<Argument> {
    let seeded = |ty: &str| Argument::Seeded(ty.into(), lanes_of_type(ty));
    Some(match parameter {
        "addr" => MEMORY,
        "access_kind" | "retention_policy" => Argument::Between(0, 1),
        "cache_level" => Argument::Between(0, 3),
        "__tag_offset" => Argument::Between(0, 15),
        // Reading the one gives a constant, and writing the other does no harm.
        "sysreg" if name.contains("rsr") => Argument::Text("\"dczid_el0\""),
        "sysreg" => Argument::Text("\"fpsr\""),
        "v" if name.ends_with('f') => seeded("float"),
        "v" if name.ends_with("f64") => seeded("double"),
        "v" if name.ends_with('p') => MEMORY,
        "v" => seeded("uint64_t"),
        // With every tag excluded, the new one is zero.
        "__mask" => Argument::Text("0xffff"),
        "__ptr" | "__ptra" | "__ptrb" => seeded("char *"),
        _ => return None,
    })
}

fn simd_argument(name: &str, parameter: &Parameter) -> Argument {
    let (lanes, count) = lanes_in_name(name).last().unwrap_or(('b', 16));
    match parameter.ty.as_deref() {
        Some(ty) if ty.contains('*') => MEMORY,
        Some(_) if parameter.name == "__i" => {
            // `load16_lane` names its lanes by their width alone.
            let width = name.split('_').find_map(|it| {
                it.strip_prefix("load").or(it.strip_prefix("store"))?.parse::<i64>().ok()
            });
            Argument::Between(0, width.map_or(count, |width| 128 / width) - 1)
        }
        Some(_) if parameter.is_constant => Argument::Between(-100, 100),
        None if parameter.name.starts_with("__c") => Argument::Between(0, 2 * count - 1),
        Some("v128_t") | None => Argument::Seeded("v128_t".into(), lanes),
        Some(ty) => Argument::Seeded(ty.into(), lanes_of_type(ty)),
    }
}

/// The kind and number of lanes for each part of `name` that is like `f32x4`.
fn lanes_in_name(name: &str) -> impl Iterator<Item = (char, i64)> {
    name.split('_').filter_map(|part| {
        let (lane, count) = part.split_once('x')?;
        let kind = if lane.starts_with('f') { "float" } else { "int" };
        Some((lanes_of_type(&format!("{kind}{}", lane.get(1..)?)), count.parse().ok()?))
    })
}

/// The letter that `trial.h` has for the lanes of a type in C.
fn lanes_of_type(ty: &str) -> char {
    const KINDS: [(&str, char); 13] = [
        ("bfloat16", 'h'),
        ("float16", 'H'),
        ("float64", 'D'),
        ("double", 'D'),
        ("float", 'S'),
        ("int8", 'b'),
        ("poly8", 'b'),
        ("int16", 'h'),
        ("poly16", 'h'),
        ("int32", 's'),
        ("64", 'd'),
        ("long", 'd'),
        ("int", 's'),
    ];
    KINDS.iter().find(|it| ty.contains(it.0)).map_or('d', |it| it.1)
}
