//! The directives that declare sections, symbols and features.

use std::collections::BTreeSet;

use object::elf;
use varloc_emit::{Binding, Visibility};
use varloc_mir::ir::Assembly;

use super::file::{File, Section, Symbol};
use crate::listing::Listing;

/// `SHF_AARCH64_PURECODE`, whose letter only the newest assemblers know.
const PURE_CODE: elf::SectionFlags = elf::SectionFlags(0x2000_0000);

const FLAGS: [(elf::SectionFlags, char); 10] = [
    (elf::SHF_ALLOC, 'a'),
    (elf::SHF_EXCLUDE, 'e'),
    (elf::SHF_WRITE, 'w'),
    (elf::SHF_EXECINSTR, 'x'),
    (elf::SHF_MERGE, 'M'),
    (elf::SHF_STRINGS, 'S'),
    (elf::SHF_TLS, 'T'),
    (elf::SHF_LINK_ORDER, 'o'),
    (elf::SHF_GROUP, 'G'),
    (elf::SHF_GNU_RETAIN, 'R'),
];

/// The features that LLVM's IR and `.arch_extension` both know, under each one's name.
#[rustfmt::skip]
const EXTENSIONS: [(&str, &str); 18] = [
    ("+aes", "aes"), ("+bf16", "bf16"), ("+crc", "crc"), ("+dotprod", "dotprod"), ("+fp16fml", "fp16fml"),
    ("+fullfp16", "fp16"), ("+i8mm", "i8mm"), ("+lse", "lse"), ("+mte", "memtag"), ("+pauth", "pauth"),
    ("+rand", "rng"), ("+rcpc", "rcpc"), ("+rdm", "rdma"), ("+sha2", "sha2"), ("+sha3", "sha3"),
    ("+sm4", "sm4"), ("+sve", "sve"), ("+sve2", "sve2"),
];

/// The label of an offset in a section.
pub fn label(section: usize, offset: u64) -> String {
    format!(".Lsec{section}_{offset:x}")
}

/// Brings back the features after `text`, if it has set them anew.
pub fn extensions_after(text: &str, features: &BTreeSet<&str>, out: &mut Listing) {
    if Assembly::has_directive(text, &[".arch", ".cpu"]) {
        extensions(features, out);
    }
}

pub fn extensions(features: &BTreeSet<&str>, out: &mut Listing) {
    for (_, name) in EXTENSIONS.iter().filter(|(feature, _)| features.contains(feature)) {
        out.line(format_args!(".arch_extension {name}"));
    }
}

/// Whether a section must stay apart from the usual one of its name, which has other flags.
pub fn is_special(section: &Section<'_>) -> bool {
    section.has(PURE_CODE) || section.has(elf::SHF_GNU_RETAIN)
}

/// Starts a section. With a `unique` number, it is a new one even if its name is not.
pub fn section(file: &File<'_>, section: &Section<'_>, unique: Option<usize>, out: &mut Listing) {
    let flags: String = match section.has(PURE_CODE) {
        true => format!("{:#x}", section.flags.0),
        false => FLAGS.iter().filter(|it| section.has(it.0)).map(|it| it.1).collect(),
    };
    let ty = match section.ty {
        elf::SHT_PROGBITS => "progbits",
        elf::SHT_NOBITS => "nobits",
        elf::SHT_NOTE => "note",
        elf::SHT_INIT_ARRAY => "init_array",
        elf::SHT_FINI_ARRAY => "fini_array",
        elf::SHT_PREINIT_ARRAY => "preinit_array",
        other => &format!("{:#x}", other.0),
    };
    let mut line = format!(".section\t{},\"{flags}\",@{ty}", Assembly::symbol(section.name));
    if section.has(elf::SHF_MERGE) {
        line += &format!(",{}", section.entry_size.max(1));
    }
    if section.has(elf::SHF_LINK_ORDER) {
        line +=
            &format!(",{}", if section.link == 0 { "0".into() } else { label(section.link, 0) });
    }
    if let Some((signature, is_comdat)) = section.group {
        let kind = if is_comdat { ",comdat" } else { "" };
        line += &format!(",{}{kind}", Assembly::symbol(file.symbols[signature].name));
    }
    line.extend(unique.map(|number| format!(",unique,{number}")));
    out.blank_line();
    out.line(line);
    if section.alignment > 1 && !section.has(elf::SHF_COMPRESSED) {
        align(section.alignment, out);
    }
}

/// Pads with zeros, even in code.
pub fn align(alignment: u64, out: &mut Listing) {
    out.line(format_args!(".p2align\t{}, 0", alignment.ilog2()));
}

/// All that there is to say of a symbol but its place and its size.
pub fn attributes(symbol: &Symbol<'_>, out: &mut Listing) {
    let name = Assembly::symbol(symbol.name);
    // The module's own assembly may define a local symbol that the rest only declares.
    let binding = match symbol.binding {
        elf::STB_WEAK => Some(".weak"),
        elf::STB_GLOBAL if symbol.section.is_some() => Some(".globl"),
        _ => None,
    };
    let visibility = match symbol.visibility {
        elf::STV_HIDDEN => Some(".hidden"),
        elf::STV_PROTECTED => Some(".protected"),
        _ => None,
    };
    for directive in binding.into_iter().chain(visibility) {
        out.line(format_args!("{directive}\t{name}"));
    }
    let ty = match symbol.ty {
        elf::STT_FUNC => "function",
        elf::STT_GNU_IFUNC => "gnu_indirect_function",
        elf::STT_OBJECT => "object",
        elf::STT_TLS => "tls_object",
        _ => return,
    };
    out.line(format_args!(".type\t{name},@{ty}"));
}

/// The same for a symbol that only the module's own assembly names.
pub fn declaration(own: &varloc_emit::Symbol, out: &mut Listing) {
    let binding = if own.binding == Binding::Weak { elf::STB_WEAK } else { elf::STB_GLOBAL };
    let visibility = match own.visibility {
        Visibility::Hidden => elf::STV_HIDDEN,
        Visibility::Protected => elf::STV_PROTECTED,
        _ => elf::STV_DEFAULT,
    };
    attributes(&Symbol { name: &own.name, binding, visibility, ..Symbol::default() }, out);
}
