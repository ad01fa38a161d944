//! Which section each definition goes to.

use std::collections::BTreeMap;

use object::write::{Object, SectionId};
use object::{FileFlags, SectionFlags, SectionKind, elf};
use rustc_hash::FxHashMap;

use crate::{Contents, Data, Error, Function, Module, Reference, Relocation, Symbol, SymbolId};

/// The most padding and zeros that a file may spell out. It is all held in memory.
const MAX_FILLER_BYTES: u64 = 128 << 20;

/// `SHF_AARCH64_PURECODE`
const PURE_CODE: elf::SectionFlags = elf::SectionFlags(0x2000_0000);

/// What a section holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Class {
    Code,
    /// Code that may not be read.
    PureCode,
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
    pub(super) fn of_function(function: &Function) -> Class {
        if function.is_execute_only { Class::PureCode } else { Class::Code }
    }

    pub(super) fn of_data(data: &Data, module: &Module) -> Class {
        let symbol = &module.symbols[data.symbol];
        let may_take_no_room = match &symbol.section {
            Some(name) => {
                data.is_in_bss || is_in_family(name, ".bss") || is_in_family(name, ".tbss")
            }
            None => !data.is_read_only || symbol.is_thread_local,
        };
        let is_distance = |hole: &Relocation| {
            matches!(hole.reference, Reference::Relative32(_) | Reference::Relative64(_))
        };
        match (symbol.is_thread_local, may_take_no_room && data.is_zero()) {
            (true, true) => Class::ThreadLocalZero,
            (true, false) => Class::ThreadLocal,
            (false, true) => Class::Zero,
            _ if !data.is_read_only => Class::Writable,
            _ if data.is_mergeable_string(symbol) => Class::Strings,
            _ if data.relocations.iter().all(is_distance) => Class::ReadOnly,
            // The linker protects `.data.rel.ro` by its name, which a named section lacks.
            _ if symbol.section.is_some() && module.is_position_dependent => Class::ReadOnly,
            _ => Class::Relocated,
        }
    }

    /// The class of each data object. Those in one named section get the same if they can, and so
    /// keep their order: programs read such a section as an array.
    pub(super) fn of_all_data(module: &Module) -> Vec<Class> {
        let own = module.data.iter().map(|data| Class::of_data(data, module));
        let named = |data: &Data| module.symbols[data.symbol].section.as_deref();
        let mut shared = FxHashMap::<&str, Class>::default();
        for (data, class) in module.data.iter().zip(own.clone()) {
            if let Some(name) = named(data).filter(|_| class.is_ordinary_data()) {
                let known = shared.entry(name).or_insert(class);
                *known = if *known == class { class } else { Class::Writable };
            }
        }
        let class = |(data, own): (&Data, Class)| match named(data) {
            Some(name) if own.is_ordinary_data() => shared[name],
            _ => own,
        };
        module.data.iter().zip(own).map(class).collect()
    }

    fn is_ordinary_data(self) -> bool {
        matches!(self, Class::ReadOnly | Class::Relocated | Class::Writable | Class::Zero)
    }

    /// The usual name and the kind of such a section, and its flags beside `SHF_ALLOC`.
    fn traits(self) -> (&'static str, SectionKind, elf::SectionFlags) {
        let (write, tls) = (elf::SHF_WRITE, elf::SHF_WRITE | elf::SHF_TLS);
        match self {
            Class::Code => (".text", SectionKind::Text, elf::SHF_EXECINSTR),
            Class::PureCode => (".text", SectionKind::Text, elf::SHF_EXECINSTR | PURE_CODE),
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

/// What tells one section from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key<'a> {
    name: String,
    class: Class,
    group: Option<&'a str>,
    linked_to: Option<SymbolId>,
    /// The one symbol that it holds, if the linker must keep that.
    retains: Option<&'a str>,
}

impl<'a> Key<'a> {
    pub(super) fn new(name: String, class: Class, group: Option<&'a str>) -> Self {
        Key { name, class, group, linked_to: None, retains: None }
    }

    /// The section for a symbol's definition. If it `is_apart`, no other symbol's is there.
    pub(super) fn of_symbol(symbol: &'a Symbol, class: Class, is_apart: bool) -> Self {
        let usual = class.traits().0;
        let is_apart = is_apart && class != Class::Strings
            || symbol.comdat.is_some()
            || symbol.linked_to.is_some();
        let name = match &symbol.section {
            Some(name) => name.clone(),
            None if is_apart => format!("{usual}.{}", symbol.name),
            None => usual.to_owned(),
        };
        Key {
            linked_to: symbol.linked_to,
            retains: symbol.is_retained.then_some(&symbol.name),
            ..Key::new(name, class, symbol.comdat.as_deref())
        }
    }
}

/// The sections of code and data. They are the file's first.
#[derive(Default)]
pub(super) struct Sections<'a> {
    known: FxHashMap<Key<'a>, SectionId>,
    pub(super) groups: BTreeMap<&'a str, Vec<SectionId>>,
    /// Each in the order of the file, with the symbol that it is linked to.
    pub(super) all: Vec<(SectionId, Option<SymbolId>)>,
}

impl<'a> Sections<'a> {
    pub(super) fn get(&mut self, object: &mut Object<'_>, key: Key<'a>) -> SectionId {
        *self.known.entry(key).or_insert_with_key(|key| {
            let (_, kind, mut sh_flags) = key.class.traits();
            sh_flags |= elf::SHF_ALLOC;
            let id = object.add_section(Vec::new(), key.name.as_bytes().into(), kind);
            self.all.push((id, key.linked_to));
            if let Some(group) = key.group {
                sh_flags |= elf::SHF_GROUP;
                self.groups.entry(group).or_default().push(id);
            }
            if key.linked_to.is_some() {
                sh_flags |= elf::SHF_LINK_ORDER;
            }
            if key.retains.is_some() {
                // GNU ld heeds this flag only in a file that claims GNU's extensions.
                sh_flags |= elf::SHF_GNU_RETAIN;
                let e_flags = elf::FileFlags(0);
                object.flags =
                    FileFlags::Elf { os_abi: elf::ELFOSABI_GNU, abi_version: 0, e_flags };
            }
            let sh_type = if kind.is_bss() { elf::SHT_NOBITS } else { section_type(&key.name) };
            object.section_mut(id).flags = SectionFlags::Elf { sh_type, sh_flags };
            id
        })
    }
}

/// Stops a small module from asking for a huge file, before any of it is built.
pub(super) fn check_filler(module: &Module, classes: &[Class]) -> Result<(), Error> {
    let code = module.functions.iter().map(|function| (function.symbol, function.alignment, 0));
    let data = module.data.iter().zip(classes).map(|(data, class)| {
        let is_spelt_out = !class.traits().1.is_bss();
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
