//! Which section each definition goes to.

use std::collections::BTreeMap;

use object::write::{Object, SectionId};
use object::{FileFlags, SectionFlags, SectionKind, elf};
use rustc_hash::FxHashMap;

use crate::{Contents, Data, Error, Module, Reference, Relocation, Symbol};

/// The most padding and zeros that a file may spell out. It is all held in memory.
const MAX_FILLER_BYTES: u64 = 128 << 20;

/// What a section holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Class {
    Code,
    Strings,
    ReadOnly,
    /// Read-only once the dynamic linker has filled in its pointers.
    Relocated,
    Writable,
    Zero,
    ThreadLocal,
    ThreadLocalZero,
}

impl Class {
    pub(super) fn of_data(data: &Data, symbol: &Symbol) -> Class {
        let allows_zero = |name: &String| is_in_family(name, ".bss") || is_in_family(name, ".tbss");
        let is_zero = data.is_zero() && symbol.section.as_ref().is_none_or(allows_zero);
        let is_distance = |hole: &Relocation| matches!(hole.reference, Reference::Relative32(_));
        match (symbol.is_thread_local, is_zero) {
            (true, true) => Class::ThreadLocalZero,
            (true, false) => Class::ThreadLocal,
            (false, true) => Class::Zero,
            _ if !data.is_read_only => Class::Writable,
            _ if data.is_mergeable_string(symbol) => Class::Strings,
            _ if data.relocations.iter().all(is_distance) => Class::ReadOnly,
            _ => Class::Relocated,
        }
    }

    /// The usual name and the kind of such a section, and its flags beside `SHF_ALLOC`.
    fn traits(self) -> (&'static str, SectionKind, elf::SectionFlags) {
        let (write, tls) = (elf::SHF_WRITE, elf::SHF_WRITE | elf::SHF_TLS);
        match self {
            Class::Code => (".text", SectionKind::Text, elf::SHF_EXECINSTR),
            Class::Strings => {
                (".rodata.str1.1", SectionKind::ReadOnlyString, elf::SHF_MERGE | elf::SHF_STRINGS)
            }
            Class::ReadOnly => (".rodata", SectionKind::ReadOnlyData, elf::SHF_ALLOC),
            Class::Relocated => (".data.rel.ro", SectionKind::ReadOnlyDataWithRel, write),
            Class::Writable => (".data", SectionKind::Data, write),
            Class::Zero => (".bss", SectionKind::UninitializedData, write),
            Class::ThreadLocal => (".tdata", SectionKind::Tls, tls),
            Class::ThreadLocalZero => (".tbss", SectionKind::UninitializedTls, tls),
        }
    }
}

/// The sections of code and data.
#[derive(Default)]
pub(super) struct Sections<'a> {
    /// Each by its name, class, COMDAT group, and whether it is retained.
    known: FxHashMap<(String, Class, Option<&'a str>, bool), SectionId>,
    pub(super) groups: BTreeMap<&'a str, Vec<SectionId>>,
}

impl<'a> Sections<'a> {
    /// The section for a symbol's definition. If it `is_apart`, no other symbol's is there.
    pub(super) fn of_symbol(
        &mut self,
        object: &mut Object<'_>,
        symbol: &'a Symbol,
        class: Class,
        is_apart: bool,
    ) -> SectionId {
        let usual = class.traits().0;
        let is_apart = is_apart && class != Class::Strings || symbol.comdat.is_some();
        let name = match &symbol.section {
            Some(name) => name.clone(),
            None if is_apart => format!("{usual}.{}", symbol.name),
            None => usual.to_owned(),
        };
        self.named(object, name, class, symbol.comdat.as_deref(), symbol.is_retained)
    }

    pub(super) fn named(
        &mut self,
        object: &mut Object<'_>,
        name: String,
        class: Class,
        group: Option<&'a str>,
        is_retained: bool,
    ) -> SectionId {
        *self.known.entry((name, class, group, is_retained)).or_insert_with_key(|(name, ..)| {
            let (_, kind, mut sh_flags) = class.traits();
            sh_flags |= elf::SHF_ALLOC;
            let id = object.add_section(Vec::new(), name.as_bytes().into(), kind);
            if let Some(group) = group {
                sh_flags |= elf::SHF_GROUP;
                self.groups.entry(group).or_default().push(id);
            }
            if is_retained {
                // GNU ld heeds this flag only in a file that claims GNU's extensions.
                sh_flags |= elf::SHF_GNU_RETAIN;
                let e_flags = elf::FileFlags(0);
                object.flags =
                    FileFlags::Elf { os_abi: elf::ELFOSABI_GNU, abi_version: 0, e_flags };
            }
            let sh_type = if kind.is_bss() { elf::SHT_NOBITS } else { section_type(name) };
            object.section_mut(id).flags = SectionFlags::Elf { sh_type, sh_flags };
            id
        })
    }
}

/// Stops a small module from asking for a huge file, before any of it is built.
pub(super) fn check_filler(module: &Module) -> Result<(), Error> {
    let code = module.functions.iter().map(|function| (function.symbol, function.alignment, 0));
    let data = module.data.iter().map(|data| {
        let is_spelt_out = !Class::of_data(data, &module.symbols[data.symbol]).traits().1.is_bss();
        match data.contents {
            Contents::Zeros(size) if is_spelt_out => (data.symbol, data.alignment, size),
            _ => (data.symbol, data.alignment, 0),
        }
    });
    let mut total = 0;
    for (symbol, alignment, zeros) in code.chain(data) {
        total += u64::from(alignment) + zeros;
        if total > MAX_FILLER_BYTES {
            let problem = "takes the file's padding and zeros past 128 MiB";
            return Err(Error::limit(&module.symbols[symbol], problem));
        }
    }
    Ok(())
}

fn section_type(name: &str) -> elf::SectionType {
    let special = [
        (".init_array", elf::SHT_INIT_ARRAY),
        (".fini_array", elf::SHT_FINI_ARRAY),
        (".preinit_array", elf::SHT_PREINIT_ARRAY),
        (".note", elf::SHT_NOTE),
    ];
    let found = special.into_iter().find(|(family, _)| is_in_family(name, family));
    found.map_or(elf::SHT_PROGBITS, |(_, ty)| ty)
}

/// Whether `name` is `family`, or that and a suffix after a dot.
fn is_in_family(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
