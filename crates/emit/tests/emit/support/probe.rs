//! A function that stops with known values in every sort of place, and any variables on top.
//!
//! It is `void probe(u64 a, u64 b, double real, u32 low_a, u32 low_b, u64 *words)`, where `words`
//! points at `a` and `b` and is the frame base. It is called once in each of [`STATES`].

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use testkit::Build;
use varloc_emit::history::{Calculator, Fragment};
use varloc_emit::source::{ScopeId, TypeId};
use varloc_emit::*;

use super::source::Source;
use super::words;

/// The values of `a` and `b`, with the top bit of every width both set and clear in each.
pub const STATES: [[u64; 2]; 4] = [
    [0xfedc_ba98_f654_b2ec, 0x1122_3344_5566_7703],
    [0x0123_4566_09ab_4d6f, 0xffff_ffff_ffff_fff9],
    [0x8000_0001_8000_8080, 0xc3a5_9687_d869_a485],
    [0x7fff_fffe_7fff_7f7e, 0x7fff_fffe_7fff_7f7e],
];
pub const REAL: f64 = 2.5;

/// Who reads the variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    Lldb,
    /// On wasm, with the probe as the caller of the function that has stopped.
    LldbInCaller,
    Gdb,
    /// lldb, on wasmtime's translation of the DWARF.
    Wasmtime,
}

/// What a debugger printed for each variable, in one state.
pub type Shown = BTreeMap<String, String>;

pub struct Probe {
    pub source: Source,
    pub module: Module,
    pub options: Options,
    pub scope: ScopeId,
    pub function: Function,
    debug: FunctionDebug,
    calculator: Calculator<Location>,
}

impl Probe {
    pub fn new(options: Options) -> Self {
        use ValueType::*;
        let mut source = Source::new();
        let mut module = Module::default();
        let signature =
            Signature { parameters: vec![I64, I64, F64, I32, I32, I32], results: vec![] };
        let symbol = module.symbols.push(Symbol::new("probe", SymbolKind::Function));
        module.symbols[symbol].signature = Some(signature.clone());
        let scope = source.function("probe", 1);
        let mut debug = FunctionDebug::new(scope);
        let function = if options.target == Target::Wasm32 {
            // Passes its arguments on twice, so that an engine still has them at the first call.
            let call = [0x20, 0, 0x20, 1, 0x20, 2, 0x20, 3, 0x20, 4, 0x20, 5, 0x10, 0, 0, 0, 0, 0];
            let mut function = Function::new(symbol, [&[0][..], &call, &call, &[0x0b]].concat());
            let sink = module.symbols.push(Symbol::new("sink", SymbolKind::Function));
            let reference = Reference::Wasm(WasmField::Callee(sink, signature));
            function.relocations =
                [14, 32].map(|offset| Relocation { offset, reference: reference.clone() }).into();
            debug.frame_base = Some(FrameBase::Local(5));
            function
        } else {
            debug.frame_base = Some(FrameBase::Register(4));
            Function::new(symbol, words(&[0xd503_201f, 0xd503_201f, 0xd65f_03c0]))
        };
        let stop = stop_offset(options.target);
        let after = if options.target == Target::Wasm32 { 19 } else { 8 };
        for (offset, line) in [(stop, 2), (after, 3)] {
            debug.rows.push(Row::new(offset, Some(source.site(line, scope, None))));
        }
        Probe { source, module, options, scope, function, debug, calculator: Calculator::new() }
    }

    /// The places that hold at least the low `bits` of `a` (0) or `b` (1).
    pub fn places(&self, word: u16, bits: u32) -> Vec<Origin> {
        let mut places = vec![Origin::Memory(Base::Frame, (8 * word).into())];
        if self.options.target == Target::Aarch64 {
            places.extend([
                Origin::Register(word),
                Origin::Memory(Base::Register(4), (8 * word).into()),
            ]);
        } else {
            let narrow = (bits <= 32).then_some((u32::from(word) + 3, ValueType::I32));
            for (index, ty) in narrow.into_iter().chain([(word.into(), ValueType::I64)]) {
                places.extend([Origin::Local(index, ty), Origin::Stack(index, ty)]);
            }
        }
        places
    }

    pub fn add(
        &mut self,
        name: &str,
        ty: TypeId,
        pieces: impl IntoIterator<Item = (Option<Fragment>, Location)>,
    ) {
        let number = self.debug.variables.len() as u32;
        self.debug.variables.push(self.source.variable(name, self.scope, ty).into());
        for (fragment, location) in pieces {
            self.calculator.assign(0, number, fragment, location, []);
        }
    }

    /// With `lists`, the variables end before the function does.
    pub fn object(mut self, lists: bool) -> Result<Vec<u8>> {
        let size = self.function.code.len() as u32;
        self.debug.histories = self.calculator.finish(size - u32::from(lists))?;
        let emitter = Emitter::new(&self.source.program, self.options)?;
        emitter.describe(&mut self.function, &self.debug)?;
        self.module.functions.push(self.function);
        Ok(emitter.object(self.module)?)
    }
}

/// The offset of line 2. On wasm it is the call, with all six values on the operand stack.
pub fn stop_offset(target: Target) -> u32 {
    if target == Target::Wasm32 { 13 } else { 4 }
}

/// Links a probe's object with a `main` that calls it in each state.
pub fn link(build: &Build, object: &[u8], args: &[&str]) -> Result<PathBuf> {
    const PARAMETERS: &str = "(u64 a, u64 b, double c, unsigned d, unsigned e, u64 *f)";
    let mut driver = format!(
        "typedef unsigned long long u64;
        void probe{PARAMETERS};
        void sink{PARAMETERS} {{ (void)a, (void)b, (void)c, (void)d, (void)e, (void)f; }}
        static void run(u64 a, u64 b) {{ probe(a, b, {REAL}, a, b, (u64[]){{a, b}}); }}
        int main(void) {{"
    );
    for [a, b] in STATES {
        write!(driver, "run({a:#x}, {b:#x});")?;
    }
    let files = [build.write("probe.o", object)?, build.write("driver.c", driver + "}")?];
    build.link(&files, &[&["-Wall", "-Wextra", "-Werror"], args].concat())
}

/// Stops a linked probe in each state, and runs `command` there.
pub fn read(
    build: &Build,
    reader: Reader,
    program: &std::path::Path,
    command: &str,
) -> Result<Vec<Shown>> {
    const MARK: &str = "= 123456789";
    let mark = if reader == Reader::Gdb { "print 123456789" } else { "expression 123456789" };
    let (breakpoint, visit) = match reader {
        // The probe calls `sink` twice.
        Reader::LldbInCaller => ("b sink", &["continue", "up", command, mark, "continue"][..]),
        _ => ("b test.c:2", &["continue", command, mark][..]),
    };
    let commands = [vec![breakpoint], visit.repeat(STATES.len())].concat();
    let transcript = match reader {
        Reader::Gdb => build.debug(testkit::Debugger::Gdb, program, &commands)?,
        Reader::Lldb | Reader::LldbInCaller => {
            build.debug(testkit::Debugger::Lldb, program, &commands)?
        }
        Reader::Wasmtime => build.debug_natively(program, &commands)?,
    };
    build.write("transcript", &transcript)?;
    let states: Vec<_> = transcript.split(MARK).take(STATES.len()).map(parse).collect();
    assert_eq!(states.len(), STATES.len(), "{transcript}");
    Ok(states)
}

/// Reads `name = value` lines. lldb puts a type before each, and may spread a value over lines.
fn parse(transcript: &str) -> Shown {
    let transcript = transcript.replace("{\n  ", "{").replace("\n  ", ", ").replace("\n}", "}");
    let pairs = transcript.lines().filter_map(|line| line.split_once(" = "));
    pairs
        .filter_map(|(name, value)| Some((name.split(' ').next_back()?.into(), value.into())))
        .collect()
}
