//! Each form of location that is written, as each debugger prints it.

use anyhow::Result;
use gimli::{DW_ATE_boolean, DW_ATE_float, DW_ATE_signed, DW_ATE_unsigned};
use varloc_emit::history::Fragment;
use varloc_emit::source::{self, Expression, Operation, TypeId, TypeKind, Yield};
use varloc_emit::*;

use crate::support::build;
use crate::support::probe::{self, Probe, Reader};

/// What stands for a variable that has no value, or a member that has none.
const UNAVAILABLE: &str = "<optimized out>";

/// A probe, and what its variables are in the first state.
struct Forms {
    probe: Probe,
    expected: Vec<(String, String)>,
}

impl Forms {
    fn whole(&mut self, name: &str, ty: TypeId, location: Location, text: &str) {
        self.probe.add(name, ty, [(None, location)]);
        self.expected.push((name.into(), text.into()));
    }

    /// Each piece is an offset and a size in bits, and where those bits are.
    fn pieces(&mut self, name: &str, ty: TypeId, pieces: &[(u32, u32, Origin)], text: &str) {
        let piece = |&(offset, size, origin): &(u32, u32, Origin)| {
            (Some(Fragment { offset, size }), Location::value(origin, size))
        };
        self.probe.add(name, ty, pieces.iter().map(piece));
        self.expected.push((name.into(), text.into()));
    }

    fn scalars(&mut self) {
        let is_wasm = self.probe.options.target == Target::Wasm32;
        let source = &mut self.probe.source;
        let int = source.base("int", 4, DW_ATE_signed);
        let long = source.base("long long", 8, DW_ATE_signed);
        let huge = source.base("unsigned __int128", 16, DW_ATE_unsigned);
        let truth = source.base("_Bool", 1, DW_ATE_boolean);
        let (float, double) =
            (source.base("float", 4, DW_ATE_float), source.base("double", 8, DW_ATE_float));

        for (number, origin) in self.probe.places(0, 32).into_iter().enumerate() {
            self.whole(&format!("int{number}"), int, Location::value(origin, 32), "-162221332");
            self.whole(&format!("bit{number}"), truth, Location::value(origin, 1), "false");
            self.whole(&format!("huge{number}"), huge, Location::value(origin, 32), "4132745964");
        }
        for (number, origin) in self.probe.places(0, 64).into_iter().enumerate() {
            let text = (probe::STATES[0][0] as i64).to_string();
            self.whole(&format!("long{number}"), long, Location::value(origin, 64), &text);
        }
        let real = if is_wasm { Origin::Local(2, ValueType::F64) } else { Origin::Register(64) };
        self.whole("real", double, Location::value(real, 64), "2.5");

        let constants = [
            ("minus", int, -20_i32 as u32 as u128, 32, "-20"),
            ("wide_minus", long, -20_i64 as u64 as u128, 64, "-20"),
            ("wide_small", long, 7, 64, "7"),
            ("wide_plus_uconst", long, 0x23 << 32, 64, "150323855360"),
            ("widened", long, -20_i32 as u32 as u128, 32, "4294967276"),
            ("wide_large", long, 1 << 40, 64, "1099511627776"),
            ("huge_large", huge, 1 << 100 | 5, 128, "1267650600228229401496703205381"),
            ("single", float, (-1.5_f32).to_bits().into(), 32, "-1.5"),
            ("twice", double, 0.25_f64.to_bits().into(), 64, "0.25"),
            ("yes", truth, 1, 1, "true"),
        ];
        for (name, ty, value, bits, text) in constants {
            self.whole(name, ty, Location::value(Origin::Constant(value), bits), text);
        }

        let bits = 8 * u32::from(self.probe.options.target.address_size());
        let words = if is_wasm { Origin::Local(5, ValueType::I32) } else { Origin::Register(4) };
        let offset = Operation::Constant { bits: bits as u8, value: 8 };
        let second = [Operation::Operand(0), offset, Operation::Binary(source::BinaryOp::Add)];
        let loaded = [&second[..], &[Operation::Load(8), Operation::ZeroExtend(32)]].concat();
        for (name, origin) in [("pointer", words), ("frame", Origin::Address(Base::Frame, 0))] {
            let at = |operations, yields| {
                Location::new(Expression::new(operations, yields), [Operand { origin, bits }])
            };
            self.whole(&format!("at_{name}"), int, at(&second[..1], Yield::Address), "-162221332");
            self.whole(&format!("past_{name}"), int, at(&second, Yield::Address), "1432778499");
            self.whole(&format!("via_{name}"), int, at(&loaded, Yield::Value), "3");
        }
    }

    fn structures(&mut self) {
        let source = &mut self.probe.source;
        let short = source.base("short", 2, DW_ATE_signed);
        let int = source.base("int", 4, DW_ATE_signed);
        let pair = source.structure("pair", 8, &[("x", int, 0), ("y", int, 4)]);
        let padded =
            source.structure("padded", 12, &[("x", short, 0), ("y", int, 4), ("z", short, 8)]);
        let is_gdb = self.probe.options.debugger == Debugger::Gdb;
        let partly = |text| if is_gdb { text } else { UNAVAILABLE };
        let seven = Origin::Constant(7);

        for (number, b) in self.probe.places(1, 32).into_iter().enumerate() {
            let text = "{x = 1432778499, y = 7}";
            self.pieces(&format!("pair{number}"), pair, &[(0, 32, b), (32, 32, seven)], text);
            let pieces = [(0, 16, seven), (32, 32, b), (64, 16, b)];
            self.pieces(
                &format!("padded{number}"),
                padded,
                &pieces,
                "{x = 7, y = 1432778499, z = 30467}",
            );
        }
        self.pieces("head", pair, &[(0, 32, seven)], partly("{x = 7, y = <optimized out>}"));
        self.pieces("tail", pair, &[(32, 32, seven)], partly("{x = <optimized out>, y = 7}"));
        let odd = [(0, 31, seven), (32, 32, seven)];
        self.pieces("odd", pair, &odd, partly("{x = <optimized out>, y = 7}"));
        let all = Location::value(Origin::Constant(9 << 32 | 7), 64);
        self.whole("constant_pair", pair, all, "{x = 7, y = 9}");
    }

    /// Variables in and pointing at data, which AArch64 may load anywhere.
    fn symbols(&mut self) {
        let Probe { source, module, .. } = &mut self.probe;
        let int = source.base("int", 4, DW_ATE_signed);
        let character = source.base("char", 1, gimli::DW_ATE_signed_char);
        let pointer =
            TypeKind::Derived { modifier: source::Modifier::Pointer, base: Some(character) };
        let pointer = source.ty("", 0, pointer);
        let mut define = |name: &str, is_retained| {
            let mut symbol = Symbol::new(name, SymbolKind::Data);
            symbol.is_retained = is_retained;
            let symbol = module.symbols.push(symbol);
            module.data.push(Data::new(symbol, Contents::Bytes(b"\x2a\0\0\0text\0".into()), 4));
            symbol
        };
        let (kept, droppable) = (define("kept", true), define("droppable", false));
        let bits = 8 * u32::from(self.probe.options.target.address_size());
        let text = |symbol| Location::value(Origin::Symbol(Address { symbol, addend: 4 }), bits);
        let options = &self.probe.options;
        let is_shown = options.target == Target::Wasm32 || options.debugger == Debugger::Gdb;
        let origin = Origin::Symbol(kept.into());
        self.whole(
            "in_data",
            int,
            Location::new(Expression::ADDRESS, [Operand { origin, bits }]),
            "42",
        );
        self.whole("to_data", pointer, text(kept), if is_shown { "\"text\"" } else { UNAVAILABLE });
        self.whole("to_droppable", pointer, text(droppable), UNAVAILABLE);
    }
}

/// Spells a value as gdb does, and leaves out the number in a pointer to a string.
fn normalise(text: &str) -> String {
    match text.find('"') {
        _ if text.starts_with("<no location") => UNAVAILABLE.into(),
        Some(quote) => text[quote..].into(),
        None => text.replace('(', "{").replace(')', "}"),
    }
}

/// wasmtime cannot translate pieces, the operand stack or 64-bit arithmetic, and wraps pointers in
/// structures. It may leave those variables out, but not give them other values.
fn is_beyond_wasmtime(shown: &probe::Shown, name: &str) -> bool {
    let is_essential =
        ["int0", "int1", "int3", "long1", "real", "minus", "wide_small", "via_frame"];
    let is_missing =
        shown.get(name).is_some_and(|text| text.starts_with('<') || text.contains("__ptr"));
    is_missing && !is_essential.contains(&name)
}

fn check(target: Target, reader: Reader, debugger: Debugger, link: &[&str]) -> Result<()> {
    for (version, lists) in
        [(DwarfVersion::V4, false), (DwarfVersion::V4, true), (DwarfVersion::V5, true)]
    {
        let build = build(&format!("forms-{reader:?}-{debugger:?}-{version:?}-{lists}"), target)?;
        let mut options = Options::new(target);
        (options.dwarf_version, options.debugger) = (version, debugger);
        let mut forms = Forms { probe: Probe::new(options), expected: Vec::new() };
        forms.scalars();
        forms.structures();
        forms.symbols();
        let program = probe::link(&build, &forms.probe.object(lists)?, link)?;
        build.verify(&program)?;

        let command = if reader == Reader::Gdb { "info locals" } else { "frame variable" };
        let shown = probe::read(&build, reader, &program, command)?.swap_remove(0);
        let differences: Vec<_> = (forms.expected.iter())
            .filter(|(name, text)| shown.get(name).is_none_or(|shown| normalise(shown) != *text))
            .filter(|(name, _)| reader != Reader::Wasmtime || !is_beyond_wasmtime(&shown, name))
            .map(|(name, text)| format!("{name} is {:?}, not {text}", shown.get(name)))
            .collect();
        assert!(differences.is_empty(), "{}:\n{}", build.dir().display(), differences.join("\n"));
    }
    Ok(())
}

#[test]
fn in_gdb() -> Result<()> {
    check(Target::Aarch64, Reader::Gdb, Debugger::Gdb, &["-pie"])?;
    check(Target::Aarch64, Reader::Gdb, Debugger::Lldb, &["-fuse-ld=bfd"])
}

#[test]
fn in_lldb_on_aarch64() -> Result<()> {
    check(Target::Aarch64, Reader::Lldb, Debugger::Lldb, &[])
}

#[test]
fn in_lldb_on_wasm() -> Result<()> {
    check(Target::Wasm32, Reader::Lldb, Debugger::Lldb, &[])?;
    check(Target::Wasm32, Reader::LldbInCaller, Debugger::Lldb, &[])
}

#[test]
fn in_wasmtime() -> Result<()> {
    check(Target::Wasm32, Reader::Wasmtime, Debugger::Lldb, &[])
}
