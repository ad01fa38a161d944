//! The hosts that wasm programs need beyond WASI, as scripts for node.
//!
//! Each gives its program `env.print`, which prints an `i64` on a line.

use std::path::Path;

use anyhow::Result;

use super::{Build, Command, fixture};

/// The bytes of memory that a program with threads gets.
const SHARED_BYTES: u32 = 1 << 20;

const PRINT: &str = "const fs = require('fs'), print = n => { fs.writeSync(1, n + '\\n') };";

/// Calls `thread(n)` in four workers, whose instances share a memory. Each gets the stack `stack(n)`.
const THREADS: &str = "
    const { Worker, workerData } = require('worker_threads');
    if (workerData) {
        const { code, memory, n } = workerData;
        const { exports } = new WebAssembly.Instance(code, { env: { memory, print } });
        exports.__stack_pointer.value = exports.stack(n);
        exports.thread(n);
    } else {
        const [file, pages] = process.argv.slice(1);
        const code = new WebAssembly.Module(fs.readFileSync(file));
        const memory = new WebAssembly.Memory({ initial: +pages, maximum: +pages, shared: true });
        for (const n of [0, 1, 2, 3])
            new Worker(process.execArgv.at(-1), { eval: true, workerData: { code, memory, n } });
    }";

/// Loads each module at bases of its own, as `DynamicLinking.md` says, and calls `run`. The first
/// definition of a name is the one in use.
const LOADER: &str = "
    const global = (n, mutable) => new WebAssembly.Global({ value: 'i32', mutable }, n);
    const table = new WebAssembly.Table({ element: 'anyfunc', initial: 400 });
    const symbols = {
        print, memory: new WebAssembly.Memory({ initial: 8 }),
        __indirect_function_table: table, __stack_pointer: global(1 << 16, true),
    };
    const got = {}, entries = new Proxy({}, { get: (_, name) => got[name] ??= global(0, true) });
    const loaded = process.argv.slice(1).map((file, index) => {
        const base = (index + 1) << 16, own = {
            __memory_base: global(base, false), __table_base: global(100 * (index + 1), false),
        };
        const late = name => (...args) => symbols[name](...args);
        const env = new Proxy({}, { get: (_, name) => own[name] ?? symbols[name] ?? late(name) });
        const code = new WebAssembly.Module(fs.readFileSync(file));
        const { exports } =
            new WebAssembly.Instance(code, { env, 'GOT.mem': entries, 'GOT.func': entries });
        for (const [name, it] of Object.entries(exports))
            symbols[name] ??= typeof it == 'function' ? it : base + it.value;
        return exports;
    });
    for (const [name, entry] of Object.entries(got)) {
        const it = symbols[name] ?? 0;
        entry.value = typeof it == 'function' ? table.grow(1, it) : it;
    }
    for (const step of ['__wasm_apply_data_relocs', '__wasm_call_ctors'])
        [...loaded].reverse().forEach(exports => exports[step]?.());
    symbols.run();";

/// The part of Emscripten's library that exceptions and `longjmp` need, for types without bases.
const EMSCRIPTEN: &str = "
    let own, chosen, thrown, type;
    const word = name => new Int32Array(own.memory.buffer, own[name].value, 1);
    const setThrew = (threw, value) => {
        if (!word('__THREW__')[0]) [word('__THREW__')[0], word('__threwValue')[0]] = [threw, value];
    };
    const invoke = name => (index, ...args) => {
        const stack = own.__stack_pointer.value;
        try { return own.__indirect_function_table.get(index)(...args) } catch (error) {
            if (error !== 'unwind') throw error;
            own.__stack_pointer.value = stack;
            setThrew(1, 0);
            if (name[7] == 'j') return 0n;
        }
    };
    const unwind = () => { throw 'unwind' };
    const find = (...types) => (chosen = types.find(it => it == type) ?? type, thrown);
    const library = {
        print, getTempRet0: () => chosen, setTempRet0: it => chosen = it, llvm_eh_typeid_for: it => it,
        __cxa_allocate_exception: () => own.__heap_base.value, __cxa_begin_catch: it => it,
        __cxa_throw: (...it) => ([thrown, type] = it, unwind()), __cxa_end_catch() {},
        __cxa_rethrow: unwind, __resumeException: unwind,
        emscripten_longjmp: (buffer, value) => (setThrew(buffer, value || 1), unwind()),
        emscripten_return_address: depth => 1000 + depth,
    };
    const env = new Proxy({}, { get: (_, name) => library[name]
        ?? (name.startsWith('invoke_') ? invoke(name)
        : name.startsWith('__cxa_find_matching_catch_') ? find : () => { throw name }) });
    const code = new WebAssembly.Module(fs.readFileSync(process.argv[1]));
    (own = new WebAssembly.Instance(code, { env }).exports).run();";

/// Runs `script`, with `fs` and `print` at hand.
pub fn node(script: &str) -> Command {
    Command::new("node").args(["--no-warnings", "-e"]).arg([PRINT, script].concat())
}

impl Build {
    /// Builds `fixtures/wasm/proposals/threads.c` with `compiler`, runs it in four threads, and gives
    /// what it prints.
    pub fn run_four_threads(&self, compiler: Command) -> Result<String> {
        let source = fixture("wasm/proposals/threads.c");
        let link = format!(
            "-Wl,--no-entry,--import-undefined,--import-memory,--export=__stack_pointer,\
             --initial-memory={SHARED_BYTES},--max-memory={SHARED_BYTES}"
        );
        let command = compiler.args(["-pthread", "-nostdlib", "-Wl,--shared-memory", &link]);
        let module = self.make(command.arg(&source), &source, "wasm")?;
        self.verify(&module)?;
        self.step(&node(THREADS).arg(module).arg((SHARED_BYTES >> 16).to_string()))
    }

    /// Calls `run` in a module for Emscripten, which exports all that it has, and gives what it prints.
    pub fn run_as_emscripten(&self, module: &Path) -> Result<String> {
        self.step(&node(EMSCRIPTEN).arg(module))
    }

    /// Loads position-independent modules, calls `run`, and gives what they print.
    pub fn run_loaded(&self, modules: &[impl AsRef<Path>]) -> Result<String> {
        self.step(&node(LOADER).args(modules.iter().map(AsRef::as_ref)))
    }
}
