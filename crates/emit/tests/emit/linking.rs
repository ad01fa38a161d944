//! Every sort of symbol and definition, through real linkers and into a running program.

use anyhow::Result;
use testkit::Command;
use varloc_emit::source::{self, Expression, Global, GlobalPart, ScopeKind};
use varloc_emit::*;

use crate::support::probe::{self, Probe, Reader};
use crate::support::source::Source;
use crate::support::{TARGETS, build, words};

/// A module, the source that it describes, and each function's debug information.
struct Unit {
    target: Target,
    has_own_sections: bool,
    module: Module,
    source: Source,
    debug: Vec<FunctionDebug>,
}

fn i32s(parameters: usize, results: usize) -> Signature {
    Signature {
        parameters: vec![ValueType::I32; parameters],
        results: vec![ValueType::I32; results],
    }
}

impl Unit {
    fn new(target: Target) -> Self {
        Unit {
            target,
            has_own_sections: true,
            module: Module::default(),
            source: Source::new(),
            debug: Vec::new(),
        }
    }

    fn symbol(&mut self, name: &str, kind: SymbolKind) -> SymbolId {
        let known = self.module.symbols.iter().find(|(_, symbol)| symbol.name == name);
        known.map(|(id, _)| id).unwrap_or_else(|| self.module.symbols.push(Symbol::new(name, kind)))
    }

    fn data(&mut self, name: &str, contents: Contents) -> (&mut Symbol, &mut Data) {
        let symbol = self.symbol(name, SymbolKind::Data);
        self.module.data.push(Data::new(symbol, contents, 4));
        (&mut self.module.symbols[symbol], self.module.data.last_mut().unwrap())
    }

    fn number(&mut self, name: &str, value: u32) -> &mut Symbol {
        self.data(name, Contents::Bytes(value.to_le_bytes().into())).0
    }

    /// A function with two blocks of two ranges each, and a variable in each block.
    fn function(&mut self, name: &str, code: Vec<u8>, holes: Vec<(u32, Reference)>) -> SymbolId {
        let symbol = self.symbol(name, SymbolKind::Function);
        self.module.symbols[symbol].signature = Some(Signature::default());
        let mut function = Function::new(symbol, code);
        function.relocations =
            holes.into_iter().map(|(offset, reference)| Relocation { offset, reference }).collect();
        self.module.functions.push(function);

        let mut debug = FunctionDebug::new(self.source.function(name, 1));
        let int = self.source.base("int", 4, gimli::DW_ATE_signed);
        let blocks = [2, 3]
            .map(|line| self.source.scope(ScopeKind::Block, Some(debug.subprogram.into()), line));
        let offsets = if self.target == Target::Wasm32 { [1, 7, 13] } else { [0, 4, 8] };
        for (offset, &block) in offsets.into_iter().zip(blocks.iter().cycle()) {
            debug.rows.push(Row::new(offset, Some(self.source.site(2, block, None))));
        }
        debug.variables = blocks.map(|block| self.source.variable("v", block, int).into()).into();
        let mut calculator = history::Calculator::new();
        calculator.assign(0, 0, None, Location::value(Origin::Constant(1), 32), []);
        debug.histories = calculator.finish(offsets[1]).unwrap();
        self.debug.push(debug);
        symbol
    }

    /// `void name(void) { puts(text); }`
    fn printer(&mut self, name: &str, text: &str) -> SymbolId {
        let (symbol, data) =
            self.data(&format!(".L.{name}"), Contents::Bytes(format!("{text}\0").into()));
        symbol.binding = Binding::Local;
        (data.alignment, data.is_read_only, data.is_mergeable) = (1, true, true);
        let text = Address::from(data.symbol);
        let puts = self.symbol("puts", SymbolKind::Function);
        if self.target == Target::Wasm32 {
            let fields = [(2, WasmField::Constant(text)), (8, WasmField::Callee(puts, i32s(1, 1)))];
            let code = vec![0, 0x41, 0, 0, 0, 0, 0, 0x10, 0, 0, 0, 0, 0, 0x1a, 0x0b];
            self.function(name, code, fields.map(|(at, field)| (at, Reference::Wasm(field))).into())
        } else {
            use Aarch64Field::{AddLow, Jump, Page};
            let fields = [(0, Page, text), (4, AddLow, text), (8, Jump, puts.into())];
            let holes = fields.map(|(at, field, to)| (at, Reference::Aarch64(field, to)));
            self.function(name, words(&[0x9000_0000, 0x9100_0000, 0x1400_0000]), holes.into())
        }
    }

    fn shared_printer(&mut self, text: &str) {
        let shared = self.printer("shared", text);
        let symbol = &mut self.module.symbols[shared];
        (symbol.binding, symbol.comdat) = (Binding::Weak, Some("shared".into()));
    }

    fn write(mut self, version: DwarfVersion, is_finished: bool) -> Result<Vec<u8>, Error> {
        let mut options = Options::new(self.target);
        (options.dwarf_version, options.function_sections, options.data_sections) =
            (version, self.has_own_sections, self.has_own_sections);
        let emitter = Emitter::new(&self.source.program, options)?;
        for (function, debug) in self.module.functions.iter_mut().zip(&self.debug) {
            emitter.describe(function, debug)?;
        }
        if is_finished { emitter.wasm_module(self.module) } else { emitter.object(self.module) }
    }
}

fn first_unit(target: Target) -> Unit {
    let mut unit = Unit::new(target);
    let greet = unit.printer("greet", "hello");
    unit.printer("unused", "dropped");
    unit.printer("unused_too", "dropped");
    unit.shared_printer("first copy");
    for (name, priority) in
        [("last", Initialiser::DEFAULT_PRIORITY), ("early", 101), ("late", 1000)]
    {
        let up = unit.printer(&format!("{name}_up"), &format!("{name} up"));
        let down = unit.printer(&format!("{name}_down"), &format!("{name} down"));
        unit.module.constructors.push(Initialiser::new(up, priority));
        unit.module.destructors.push(Initialiser::new(down, priority));
    }

    let pair = unit.data("pair", Contents::Bytes(vec![1, 0, 0, 0, 2, 0, 0, 0])).1.symbol;
    let second = unit.symbol("second", SymbolKind::Data);
    unit.module.symbols[second].alias = Some(Address { symbol: pair, addend: 4 });
    unit.data("zeros", Contents::Zeros(4096));
    unit.data("common", Contents::Zeros(4)).0.binding = Binding::Common;
    unit.data("own_zero", Contents::Zeros(4)).0.is_thread_local = true;
    unit.number("own", 5).is_thread_local = true;
    unit.number("weak", 6).binding = Binding::Weak;
    let member = unit.number("member", 7);
    (member.section, member.is_retained) = (Some("set".into()), true);
    unit.symbol("never_mentioned", SymbolKind::Function);

    let missing = unit.symbol("missing", SymbolKind::Function);
    unit.module.symbols[missing].binding = Binding::Weak;
    let hidden = unit.number("hidden", 8);
    hidden.visibility = Visibility::Hidden;
    let hidden = unit.symbol("hidden", SymbolKind::Data);
    let size = u32::from(target.address_size());
    let table = unit.data("table", Contents::Bytes(vec![0; 4 * size as usize])).1;
    (table.alignment, table.is_read_only) = (size, true);
    let pointers = [greet.into(), Address { symbol: pair, addend: 4 }, missing.into()];
    let references =
        pointers.map(Reference::Pointer).into_iter().chain([Reference::Relative32(hidden.into())]);
    table.relocations = (0..)
        .zip(references)
        .map(|(index, reference)| Relocation { offset: size * index, reference })
        .collect();
    unit
}

const DRIVER: &str = r#"
#include <stdio.h>
extern int pair[2], second, zeros[1024], __start_set[], __stop_set[];
extern _Thread_local int own, own_zero;
extern const struct { void (*greet)(void); int *second; void (*missing)(void); int distance; } table;
int common, weak = 60;
void shared(void);
int main(void) {
    table.greet();
    shared();
    zeros[1023] += pair[0];
    printf("%d %d %d %d %d %d ", zeros[1023], second, *table.second, own, own_zero, common);
    printf("%d %d %d ", weak, !table.missing, *(int *)((char *)&table.distance + table.distance));
    printf("%d %d\n", *__start_set, (int)(__stop_set - __start_set));
}
"#;

const OUTPUT: &str = "early up\nlate up\nlast up\nhello\nfirst copy\n1 2 2 5 0 0 60 1 8 7 1\n\
                      last down\nlate down\nearly down\n";

#[test]
fn objects_link_and_run() -> Result<()> {
    let links: [(Target, &[&str]); 5] = [
        (Target::Wasm32, &[]),
        (Target::Aarch64, &[]),
        (Target::Aarch64, &["-pie"]),
        (Target::Aarch64, &["-fuse-ld=bfd"]),
        (Target::Aarch64, &["-fuse-ld=bfd", "-pie"]),
    ];
    for (number, (target, args)) in links.into_iter().enumerate() {
        for version in [DwarfVersion::V4, DwarfVersion::V5] {
            let build = build(&format!("link-{number}-{version:?}"), target)?;
            let mut second = Unit::new(target);
            second.shared_printer("second copy");
            let files = [
                build.write("first.o", first_unit(target).write(version, false)?)?,
                build.write("second.o", second.write(version, false)?)?,
                build.write("driver.c", DRIVER)?,
            ];
            build.verify(&files[0])?;
            let program = build.link(
                &files,
                &[args, &["-Wl,--gc-sections", "-Wall", "-Wextra", "-Werror"]].concat(),
            )?;
            assert_eq!(build.run(&program)?, OUTPUT);
            build.verify(&program)?;

            // Only the copy that was kept has addresses.
            let symbols = build.step(&Command::new("llvm-nm-22").arg(&program))?;
            assert!(!symbols.contains("unused") && !symbols.contains("never_mentioned"));
            let dump = build.dwarfdump(&program, &["--name=shared"])?;
            let is_live =
                |line: &&str| !line.contains("dead code") && !line.contains("(0x0000000000000000)");
            let starts = dump.lines().filter(|line| line.contains("DW_AT_low_pc"));
            // GNU ld points the debug information of a dropped group at the group that it kept.
            if !args.contains(&"-fuse-ld=bfd") {
                assert_eq!(starts.filter(is_live).count(), 1, "{dump}");
            }
        }
    }
    Ok(())
}

#[test]
fn dropping_a_whole_text_section_leaves_valid_dwarf() -> Result<()> {
    let mut unit = Unit::new(Target::Aarch64);
    for name in ["unused", "unused_too"] {
        unit.printer(name, "dropped");
    }
    unit.has_own_sections = false;
    let build = build("dropped-text", Target::Aarch64)?;
    let files = [
        build.write("unused.o", unit.write(DwarfVersion::V4, false)?)?,
        build.write("driver.c", "int main(void) {}")?,
    ];
    build.verify(&build.link(&files, &["-Wl,--gc-sections"])?)
}

#[test]
fn a_shared_library_links_and_runs() -> Result<()> {
    for linker in ["-fuse-ld=lld", "-fuse-ld=bfd"] {
        let build = build(&format!("shared{linker}"), Target::Aarch64)?;
        let mut unit = Unit::new(Target::Aarch64);
        unit.printer("greet", "hello");
        let object = build.write("library.o", unit.write(DwarfVersion::V5, false)?)?;
        let library = build.link(&[object], &["-shared", linker])?;
        let headers = build.step(&Command::new("llvm-readelf-22").arg("-l").arg(&library))?;
        assert!(headers.lines().any(|line| line.contains("GNU_STACK") && line.contains(" RW ")));
        let driver = build.write("driver.c", "void greet(void); int main(void) { greet(); }")?;
        assert_eq!(build.run(&build.link(&[driver, library], &["-pie"])?)?, "hello\n");
    }
    Ok(())
}

#[test]
fn aarch64_fields_and_data_in_code_have_their_names() -> Result<()> {
    use Aarch64Field::*;
    let fields = [
        (Call, "CALL26"),
        (Jump, "JUMP26"),
        (Page, "ADR_PREL_PG_HI21"),
        (AddLow, "ADD_ABS_LO12_NC"),
        (Access8Low, "LDST8_ABS_LO12_NC"),
        (Access16Low, "LDST16_ABS_LO12_NC"),
        (Access32Low, "LDST32_ABS_LO12_NC"),
        (Access64Low, "LDST64_ABS_LO12_NC"),
        (Access128Low, "LDST128_ABS_LO12_NC"),
        (GotPage, "ADR_GOT_PAGE"),
        (GotLow, "LD64_GOT_LO12_NC"),
        (LocalExecHigh, "TLSLE_ADD_TPREL_HI12"),
        (LocalExecLow, "TLSLE_ADD_TPREL_LO12_NC"),
        (InitialExecPage, "TLSIE_ADR_GOTTPREL_PAGE21"),
        (InitialExecLow, "TLSIE_LD64_GOTTPREL_LO12_NC"),
        (DescriptorPage, "TLSDESC_ADR_PAGE21"),
        (DescriptorLoad, "TLSDESC_LD64_LO12"),
        (DescriptorAdd, "TLSDESC_ADD_LO12"),
        (DescriptorCall, "TLSDESC_CALL"),
    ];
    let mut unit = Unit::new(Target::Aarch64);
    let to = Address { symbol: unit.symbol("x", SymbolKind::Data), addend: 16 };
    let holes = (0..).step_by(4).zip(fields.map(|(field, _)| Reference::Aarch64(field, to)));
    unit.function("f", words(&[0xd503_201f; 20]), holes.collect());
    unit.module.functions[0].data_offset = Some(4 * 19);

    let build = build("fields", Target::Aarch64)?;
    let listing =
        build.disassemble(&build.write("fields.o", unit.write(DwarfVersion::V4, false)?)?)?;
    let found = listing
        .lines()
        .filter_map(|line| line.split_once("R_AARCH64_")?.1.strip_suffix("\tx+0x10"));
    assert!(found.eq(fields.map(|(_, name)| name)), "{listing}");
    assert_eq!((listing.matches("nop").count(), listing.matches(".word").count()), (19, 1));
    Ok(())
}

#[test]
fn a_debugger_finds_globals_whole_split_and_shrunk() -> Result<()> {
    for target in TARGETS {
        let mut probe = Probe::new(Options::new(target));
        let int = probe.source.base("int", 4, gimli::DW_ATE_signed);
        let pair = probe.source.structure("pair", 8, &[("x", int, 0), ("y", int, 4)]);
        let mut global = |name: &str, ty, constant| {
            let global = Global { name: name.into(), ty: Some(ty), constant, ..Global::default() };
            probe.source.program.globals.push(global)
        };
        let half = |offset| Some(source::Fragment { offset, size: 32 });
        let load = [source::Operation::Operand(0), source::Operation::Load(1)];
        let split = global("split", pair, None);
        global("folded", int, Some(-4_i32 as u32 as u64));
        let parts = [
            (global("whole", int, None), None, Expression::ADDRESS, 11),
            (split, half(32), Expression::ADDRESS, 13),
            (split, half(0), Expression::ADDRESS, 12),
            (global("shrunk", int, None), None, Expression::new(&load, source::Yield::Value), 3),
        ];
        for (global, fragment, expression, value) in parts {
            let mut symbol = Symbol::new(format!("data{value}"), SymbolKind::Data);
            symbol.is_retained = true;
            let symbol = probe.module.symbols.push(symbol);
            let mut data = Data::new(symbol, Contents::Bytes(vec![value, 0, 0, 0]), 4);
            data.globals.push(GlobalPart::new(global, fragment, expression));
            probe.module.data.push(data);
        }
        let build = build("globals", target)?;
        let program = probe::link(&build, &probe.object(false)?, &[])?;
        let (reader, command) = (Reader::Lldb, "target variable whole split shrunk folded");
        let shown = probe::read(&build, reader, &program, command)?.swap_remove(0);
        let values = ["whole", "split", "shrunk", "folded"].map(|name| shown[name].as_str());
        assert_eq!(values, ["11", "(x = 12, y = 13)", "1", "-4"]);
    }
    Ok(())
}

#[test]
fn a_finished_module_runs_with_no_linker() -> Result<()> {
    use WasmField::*;
    let mut unit = Unit::new(Target::Wasm32);
    let total = unit.data("total", Contents::Zeros(4)).1.symbol;
    let exit = unit.symbol("exit", SymbolKind::Function);
    unit.module.symbols[exit].import_module = Some("wasi_snapshot_preview1".into());
    unit.module.symbols[exit].import_name = Some("proc_exit".into());
    let missing = unit.symbol("missing", SymbolKind::Function);
    unit.module.symbols[missing].binding = Binding::Weak;
    let mut assemble = |name: &str, parts: Vec<(&[u8], Option<WasmField>)>| {
        let (mut code, mut holes) = (vec![0], Vec::new());
        for (bytes, field) in parts {
            code.extend(bytes);
            if let Some(field) = field {
                holes.push((code.len() as u32, Reference::Wasm(field)));
                code.extend([0; 5]);
            }
        }
        unit.function(name, [code, vec![0x0b]].concat(), holes)
    };

    // Each of these does `total = 4 * total + digit`.
    let [one, two, three] = [1, 2, 3].map(|digit| {
        let compute = [0x41, 4, 0x6c, 0x41, digit, 0x6a, 0x36, 2];
        let parts = vec![
            (&[0x41, 0, 0x41][..], Some(Constant(total.into()))),
            (&[0x28, 2, 0], None),
            (&compute, Some(Offset(total.into()))),
        ];
        assemble(&format!("digit{digit}"), parts)
    });
    let start = vec![
        (&[0x41][..], Some(Constant(missing.into()))),
        (&[0x04, 0x40, 0x10], Some(Callee(missing, i32s(0, 0)))),
        (&[0x0b, 0x23], Some(StackPointer)),
        (&[0x41, 4, 0x6b, 0x41, 0, 0x36, 2, 0, 0x41], Some(Constant(three.into()))),
        (&[0x11], Some(Type(i32s(0, 0)))),
        (&[], Some(Table)),
        (&[0x41, 0, 0x28, 2], Some(Offset(total.into()))),
        (&[0x10], Some(Callee(exit, i32s(1, 0)))),
    ];
    assemble("_start", start);
    unit.module.constructors = vec![Initialiser::new(two, 200), Initialiser::new(one, 100)];

    let build = build("finished", Target::Wasm32)?;
    let module = build.write("finished.wasm", unit.write(DwarfVersion::V4, true)?)?;
    build.verify(&module)?;
    assert_eq!(build.try_step(&build.runner(&module, &[])?)?.status.code(), Some(16 + 2 * 4 + 3));
    assert!(build.disassemble(&module)?.contains("<digit2>:"));
    Ok(())
}
