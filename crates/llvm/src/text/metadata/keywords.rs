//! The numbers that the keywords of debug information stand for.

use std::sync::LazyLock;

use gimli::{DwAte, DwCc, DwLang, DwOp, DwTag};
use rustc_hash::FxHashMap;

use crate::model::metadata::{Flag, convention, language, operator};

/// Those that gimli doesn't know.
const OTHERS: [(&str, u64); 18] = [
    ("false", 0),
    ("true", 1),
    ("CSK_MD5", 1),
    ("DIFlagPublic", 3),
    ("DW_CC_LLVM_AAPCS", convention::AAPCS),
    ("DW_CC_LLVM_PreserveMost", convention::PRESERVE_MOST),
    ("DW_CC_LLVM_PreserveAll", convention::PRESERVE_ALL),
    ("DW_LNAME_C_plus_plus", language::CXX),
    ("DW_LNAME_Rust", language::RUST),
    ("DW_MACINFO_undef", gimli::DW_MACINFO_undef.0 as u64),
    ("DW_OP_LLVM_fragment", operator::FRAGMENT),
    ("DW_OP_LLVM_convert", operator::CONVERT),
    ("DW_OP_LLVM_tag_offset", operator::TAG_OFFSET),
    ("DW_OP_LLVM_entry_value", operator::ENTRY_VALUE),
    ("DW_OP_LLVM_arg", operator::ARGUMENT),
    ("DW_OP_LLVM_extract_bits_sext", operator::EXTRACT_SIGNED),
    ("DW_OP_LLVM_extract_bits_zext", operator::EXTRACT_UNSIGNED),
    ("DIFlagIndirectVirtualBase", 1 << Flag::Declaration as u8 | 1 << Flag::VirtualBase as u8),
];

static NUMBERS: LazyLock<FxHashMap<&[u8], u64>> = LazyLock::new(|| {
    let bytes = (0..=u8::MAX).flat_map(|code| {
        let names = [
            DwAte(code).static_string(),
            DwCc(code).static_string(),
            DwLang(code.into()).static_string(),
            DwOp(code).static_string(),
            DwTag(code.into()).static_string(),
        ];
        names.into_iter().flatten().map(move |name| (name, code.into()))
    });
    let gnu =
        [gimli::DW_TAG_GNU_template_template_param, gimli::DW_TAG_GNU_template_parameter_pack];
    let gnu = gnu.into_iter().filter_map(|tag| Some((tag.static_string()?, tag.0.into())));
    bytes.chain(gnu).chain(OTHERS).map(|(name, number)| (name.as_bytes(), number)).collect()
});

/// None for a keyword that lowering has no use for.
pub fn number(word: &[u8]) -> Option<u64> {
    Flag::from_name(word).map(Flag::mask).or_else(|| NUMBERS.get(word).copied())
}
