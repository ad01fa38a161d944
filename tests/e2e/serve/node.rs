//! `serve --node` with modules that a script loads as they are.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use testkit::{Build, Command, Output, Target, WasmEh, fixture, require_in_order};

use super::{Client, PATIENCE, converse_with, framed, module};

/// Runs a WASI command.
const WASI: &str = "
    process.removeAllListeners('warning');
    const { WASI } = require('wasi');
    const wasi = new WASI({ version: 'preview1', args: process.argv.slice(1), returnOnExit: true });
    const imports = { wasi_snapshot_preview1: wasi.wasiImport };
    process.exitCode = wasi.start(new WebAssembly.Instance(code, imports));";

/// Writes a script that has the compiled module in `code`, and returns its path.
fn script(build: &Build, module: &Path, body: &str) -> Result<String> {
    let file = serde_json::to_string(module)?;
    let code = format!("const code = new WebAssembly.Module(require('fs').readFileSync({file}));");
    Ok(build.write("main.js", code + body)?.display().to_string())
}

/// Serves a module to a client of our own.
fn with_client<T>(module: &Path, args: &[&str], act: impl Fn(Client) -> Result<T>) -> Result<T> {
    let dir = tempfile::tempdir()?;
    let socket = dir.path().join("socket");
    let serve = Command::varloc_debug("serve")?.arg(module).timeout(PATIENCE);
    let serve = serve.arg("--listen").arg(&socket).args(args);
    let mut server = serve.spawn()?;
    server.wait_until(|| Client::connect(&socket).is_ok())?;
    let result = act(Client::connect(&socket)?)?;
    server.wait()?;
    Ok(result)
}

/// The reply to a packet that lets the program go on.
fn next_stop(client: &mut Client) -> Result<String> {
    let mut reply = client.reply()?;
    while reply.contains("library") {
        reply = client.ask("c")?;
    }
    Ok(reply)
}

#[test]
fn lldb_steps_reads_and_writes_among_frames_of_javascript() -> Result<()> {
    let build = Build::new("serve-node-frames", Target::Wasm32)?;
    let source = fixture("serve/hosted.c");
    let compile = build.driver("cc")?.args(["-O2", "-g", "-msimd128", "-nostdlib"]);
    let compile = compile.arg("-Wl,--no-entry,--export=outer,--export=inner").arg(&source);
    let module = build.make(compile, &source, "wasm")?;
    let body = "
        const host = n => { try { throw '\\ud800' } catch { return own.inner(n, -2n, -0) + 1 } };
        const own = new WebAssembly.Instance(code, { env: { host } }).exports;
        console.error(own.outer(20));
        setTimeout(() => process.exit(own.inner(1, 0n, 0)));";
    let path = script(&build, &module, body)?;
    let lanes = "lanes = (1, 2, -3, 4)";
    let script: &[(&str, &[&str])] = &[
        ("frame info", &["JavaScript"]),
        ("breakpoint set --one-shot true --file hosted.c --line 13", &[]),
        ("continue", &["hosted.c:13"]),
        ("frame variable", &["small = 21", "wide = -2", "real = -0"]),
        ("bt", &["#0", "inner", "#1", "JavaScript", "#2", "outer", "#3", "JavaScript"]),
        ("frame select 2", &["hosted.c:19"]),
        ("frame variable", &["count = 20", "pair = ([0] = 20, [1] = 7)", lanes]),
        ("expression pair[1] = 100", &["100"]),
        ("frame select 0", &[]),
        ("finish", &["step out", "JavaScript"]),
        ("finish", &["step out", "outer"]),
        ("breakpoint set --one-shot true --file hosted.c --line 21", &[]),
        ("continue", &["hosted.c:21"]),
        ("frame variable answer", &["answer = 64"]),
        ("finish", &["step out", "JavaScript"]),
        ("stepi", &["inner(small=1"]),
        ("continue", &["exited with status = 3"]),
    ];
    converse_with(&build, &module, &["--node", &path], script)?;

    // The inspector's notices hold its secret.
    let serve = build.serve(&module, &["continue"])?.args(["--node", &path]);
    assert_eq!(build.try_step(&serve)?.stderr, "91\n");
    Ok(())
}

/// V8 has no breakpoints on `block`, `loop` or `else`, which wasmtime has.
#[test]
fn breakpoints_are_hit_just_as_in_wasmtime() -> Result<()> {
    let build = Build::new("serve-node-breakpoints", Target::Wasm32)?;
    let loops = build.varloc(&build.clang(&fixture("serve/loops.c"), &["-O2"])?, &[])?;
    let main = build.write("main.c", "void branches(void); int main(void) { branches(); }")?;
    let branches = [main, fixture("serve/branches.s")];
    for (objects, functions) in
        [(&[loops][..], &["mix", "count_down"][..]), (&branches, &["branches"])]
    {
        let module = build.link(objects, &["-msimd128"])?;
        let path = script(&build, &module, WASI)?;
        let symbols = format!("--disassemble-symbols={}", functions.join(","));
        let listing = Command::new("llvm-objdump-22").arg(symbols).arg(&module).run()?;
        let instructions: Vec<(u64, &str)> = (listing.lines())
            .filter_map(|line| {
                let (offset, rest) = line.trim_start().split_once(": ")?;
                Some((u64::from_str_radix(offset, 16).ok()?, rest.split('\t').nth(1)?.trim()))
            })
            .collect();
        let is_silent = |name| ["block", "loop", "else", "end", "nop"].contains(&name);
        let mut rng = fastrand::Rng::with_seed(0);
        for (silent_share, other_share) in [(1.0, 0.0), (0.4, 0.0), (0.4, 0.15)] {
            let share = |name| if is_silent(name) { silent_share } else { other_share };
            let chosen = instructions.iter().filter(|&&(_, name)| rng.f32() < share(name));
            let offsets: Vec<u64> = chosen.map(|&(offset, _)| offset).collect();
            let expected = with_client(&module, &[], |client| stops(client, &offsets))?;
            let actual =
                with_client(&module, &["--node", &path], |client| stops(client, &offsets))?;
            ensure!(expected.len() > 2, "too few breakpoints were hit");
            assert_eq!(actual, expected, "with breakpoints at {offsets:x?}");
        }
    }
    Ok(())
}

/// Runs the program to its end, and returns each stop with some of its values.
fn stops(mut client: Client, offsets: &[u64]) -> Result<Vec<String>> {
    for offset in offsets {
        client.ask(&format!("Z0,{:x},1", (1 << 62) + offset))?;
    }
    let mut stops = Vec::new();
    loop {
        client.send(&framed(b"c"))?;
        let mut stop = next_stop(&mut client)?;
        if !stop.starts_with('T') {
            stops.push(stop);
            return Ok(stops);
        }
        for place in ["Local:0;0", "Local:0;1", "Local:0;2", "StackValue:0;0", "Global:0;0"] {
            stop += &format!(" {}", client.ask(&format!("qWasm{place}"))?);
        }
        stops.push(stop);
    }
}

#[test]
fn a_trap_stops_at_its_line() -> Result<()> {
    let (build, module) = module("node-traps", "traps.c", &[])?;
    let path = script(&build, &module, WASI)?;
    for (fault, signal, line) in
        [("divide", "SIGFPE", 15), ("load", "SIGSEGV", 17), ("abort", "SIGILL", 19)]
    {
        let serve = build.serve(&module, &["continue"])?.args(["--node", &path, "--", fault]);
        let Output { stdout, stderr, .. } = build.try_step(&serve)?;
        require_in_order(&stdout, &[signal, "count=2", &format!("traps.c:{line}:")])?;
        require_in_order(&stderr, &["wasm trap"])?;
    }
    Ok(())
}

#[test]
fn an_exception_in_the_legacy_encoding_ends_a_step() -> Result<()> {
    let build = Build::new("serve-node-throws", Target::Wasm32)?.with_wasm_eh(WasmEh::Legacy);
    let ir = build.clang(&fixture("serve/throws.cpp"), &["-O2"])?;
    let module = build.link_cxx(&[build.varloc(&ir, &[])?], &[])?;
    let path = script(&build, &module, WASI)?;
    let script: &[(&str, &[&str])] = &[
        ("b throws.cpp:23", &[]),
        ("continue", &["throws.cpp:23"]),
        ("next", &["step over", "throws.cpp:24"]),
        ("next", &["exception landed", "guarded"]),
        ("finish", &["exception landed", "throws.cpp:32"]),
        ("continue", &["exited with status = 0"]),
    ];
    converse_with(&build, &module, &["--node", &path], script).map(drop)
}

/// V8 takes this exception for uncaught, and shows it among the operands.
#[test]
fn a_handler_of_an_exception_from_javascript_has_only_its_own_operands() -> Result<()> {
    let build = Build::new("serve-node-catches", Target::Wasm32)?;
    let source = fixture("serve/catches.s");
    let clang = Command::new("clang-22").args(["--target=wasm32", "-mexception-handling", "-g"]);
    let clang = clang.args(["-nostdlib", "-Wl,--no-entry,--export=catches,--allow-undefined"]);
    let module = build.make(clang.arg(&source), &source, "wasm")?;
    let body = "new WebAssembly.Instance(code, { env: { fail() { throw 1 } } }).exports.catches()";
    let path = script(&build, &module, body)?;
    let script: &[(&str, &[&str])] = &[
        ("b catches.s:13", &[]),
        ("continue", &["breakpoint 1.1"]),
        ("process plugin packet send qWasmStackValue:0;0", &["response: 01000000"]),
        ("process plugin packet send qWasmStackValue:0;1", &["response: 02000000"]),
        ("process plugin packet send qWasmStackValue:0;2", &["response: 03000000"]),
    ];
    converse_with(&build, &module, &["--node", &path], script).map(drop)
}

#[test]
fn a_busy_or_idle_node_is_interrupted_and_ends_with_its_debugger() -> Result<()> {
    let (build, module) = module("node-interrupt", "traps.c", &[])?;
    let pid = build.dir().join("pid");
    let start = format!(
        "require('fs').writeFileSync({}, `${{process.pid}}`);",
        serde_json::to_string(&pid)?
    );
    for body in [WASI, "for (;;);", "setInterval(() => {}, 1e6)"] {
        let path = script(&build, &module, &[&start, body].concat())?;
        with_client(&module, &["--node", &path, "--", "spin"], |mut client| {
            let mut stops_since_start = 0;
            while stops_since_start < 3 {
                client.send(&framed(b"c"))?;
                std::thread::sleep(Duration::from_millis(20));
                client.send(b"\x03")?;
                let stop = next_stop(&mut client)?;
                ensure!(stop.starts_with("T02"), "{stop}");
                stops_since_start += usize::from(pid.exists());
            }
            client.send(&framed(b"c"))
        })?;
        // `tail` waits for a process that is not its child.
        let wait = Command::new("tail").args(["-f", "/dev/null", "-s", "0.05", "--pid"]);
        wait.arg(fs::read_to_string(&pid)?).timeout(PATIENCE).run()?;
        fs::remove_file(&pid)?;
    }
    Ok(())
}

#[test]
fn the_inspector_is_ours_alone() -> Result<()> {
    let (build, module) = module("node-private", "traps.c", &[])?;
    let port = build.dir().join("port");
    let body = format!(
        "if (!process.send) require('child_process').fork(__filename).on('exit', () => {{
            require('fs').writeFileSync({}, new URL(require('inspector').url()).host);
            {WASI}
        }});",
        serde_json::to_string(&port)?
    );
    let path = script(&build, &module, &body)?;
    with_client(&module, &["--node", &path, "--", "abort"], |mut client| {
        client.send(&framed(b"c"))?;
        next_stop(&mut client)?;
        let address = fs::read_to_string(&port)?;
        ensure!(address.starts_with("127.0.0.1:"), "{address}");
        // This is where node would publish the inspector's URL.
        let mut inspector = TcpStream::connect(&address)?;
        inspector.set_read_timeout(Some(PATIENCE))?;
        write!(inspector, "GET /json/list HTTP/1.1\r\nHost: {address}\r\n\r\n")?;
        let mut status = [0; 12];
        inspector.read_exact(&mut status)?;
        ensure!(status.ends_with(b" 404"), "{}", String::from_utf8_lossy(&status));
        Ok(())
    })
}

#[test]
fn what_goes_wrong_around_the_module_is_explained() -> Result<()> {
    let (build, module) = module("node-failures", "traps.c", &[])?;
    let path = script(&build, &module, "throw new Error('too soon')")?;
    let serve = build.serve(&module, &["continue"])?.args(["--node", &path]);
    let Output { stdout, stderr, .. } = build.try_step(&serve)?;
    require_in_order(&stdout, &["exited with status = 1"])?;
    require_in_order(&stderr, &["Error: too soon", "warning:", "ran neither"])?;

    let watching = build.serve(&module, &["watchpoint set expression -s 4 -- 1024"])?;
    let stderr = build.try_step(&watching.args(["--node", &path]))?.stderr;
    require_in_order(&stderr, &["refuses this watchpoint"])?;

    let output = build.try_step(&serve.env("VARLOC_NODE", "no-such-node"))?;
    assert_eq!(output.status.code(), Some(1));
    require_in_order(&output.stderr, &["can't find no-such-node; install Node.js"])?;

    let source = fixture("serve/hosted.c");
    let compile = build.driver("cc")?.args(["-g", "-nostdlib", "-Wl,--no-entry,--export=outer"]);
    let hosted = build.make(compile.arg(&source), &source, "wasm")?;
    let stderr = build.try_step(&build.serve(&hosted, &[])?)?.stderr;
    require_in_order(&stderr, &["imports env.host", "--node SCRIPT"]).context("no advice")
}
