//! Real lldb debugs modules through `varloc-debug serve`, and other clients can't make it panic.

mod assignment;
mod bindgen;
mod expressions;
mod failures;
mod instrumented;
mod node;
mod rust;
mod stepping;
mod vectors;
mod watchpoints;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use testkit::{Build, Command, Output, Rust, Target, fixture, require_in_order};

const PATIENCE: Duration = Duration::from_secs(120);

/// Compiles one of `fixtures/serve/` at `-O2`.
fn module(test: &str, file: &str, args: &[&str]) -> Result<(Build, PathBuf)> {
    let build = Build::new(&format!("serve-{test}"), Target::Wasm32)?;
    let object = build.varloc(&build.clang(&fixture("serve").join(file), &["-O2"])?, args)?;
    let module = build.link(&[object], &[])?;
    Ok((build, module))
}

/// The same module, for wasmtime's guest debugging, which runs components too. `serve` uses that for
/// a module that may have more DWARF in another file.
fn with_guest_debugging(build: &Build, module: &Path) -> Result<PathBuf> {
    let section = b"\0\x16\x13external_debug_info\x01-";
    build.write("uninstrumented.wasm", [&std::fs::read(module)?, &section[..]].concat())
}

/// Runs each command, and requires that its output has these texts, in order.
fn converse(build: &Build, module: &Path, script: &[(&str, &[&str])]) -> Result<String> {
    converse_with(build, module, &[], script)
}

/// The same, with more arguments for `serve`.
fn converse_with(
    build: &Build,
    module: &Path,
    args: &[&str],
    script: &[(&str, &[&str])],
) -> Result<String> {
    let commands: Vec<&str> = script.iter().map(|&(command, _)| command).collect();
    let transcript =
        build.step(&Rust::get()?.provide(build.serve(module, &commands)?.args(args))?)?;
    let prompts = transcript.split("(lldb) ");
    let replies: Vec<&str> =
        prompts.skip_while(|it| !it.starts_with("process connect")).skip(1).collect();
    ensure!(replies.len() == script.len(), "lldb ended early\n{transcript}");
    for (reply, (_, expected)) in replies.iter().zip(script) {
        build.explain(require_in_order(reply, expected))?;
    }
    Ok(transcript)
}

#[test]
fn lldb_breaks_steps_and_reads() -> Result<()> {
    let (build, module) = module("session", "session.c", &[])?;
    let script: &[(&str, &[&str])] = &[
        ("breakpoint set --file session.c --line 18", &["session.c:18"]),
        ("continue", &["stop reason = breakpoint 1.1", "session.c:18"]),
        ("next", &["step over", "session.c:19"]),
        ("step", &["step in", "add(amount=5)"]),
        ("bt", &["#0", "add(amount=5)", "#1", "session.c:19", "_start"]),
        ("up", &["session.c:19"]),
        ("frame variable first", &["first = 4"]),
        ("down", &["add(amount=5)"]),
        ("finish", &["step out", "main"]),
        ("breakpoint set --name add --condition 'amount == 150'", &["Breakpoint 2"]),
        ("continue", &["add(amount=150)"]),
        ("target variable total", &["total = 11184"]),
        ("expression total = -34825", &["-34825"]),
        ("expression &total", &["(int *)"]),
        ("memory read --format c-string greeting", &["\"the total is\""]),
        ("continue", &["exited with status = 3"]),
    ];
    let transcript = converse(&build, &module, script)?;
    require_in_order(&transcript, &["the total is -26100\n"])
}

#[test]
fn lldb_reads_the_operand_stack() -> Result<()> {
    let (build, module) = module("operands", "operands.c", &[])?;
    let dwarf = build.dwarfdump(&module, &["--name=i", "--name=j"])?;
    let slots = ["\"i\"", "DW_OP_WASM_location 0x2 0x0", "\"j\"", "DW_OP_WASM_location 0x2 0x1"];
    require_in_order(&dwarf, &slots)?;
    let script: &[(&str, &[&str])] = &[
        ("b operands.c:14", &[]),
        ("b output", &[]),
        ("continue", &["operands.c:14"]),
        ("frame variable", &["i = 41", "j = 42"]),
        ("continue", &["output(a=41, b=42)"]),
        ("up", &["operands.c:14"]),
        ("frame variable", &["i = 41", "j = 42"]),
    ];
    converse(&build, &module, script).map(drop)
}

/// Left to itself, lldb shows the innermost activation's values in every one of these frames.
#[test]
fn each_activation_of_a_recursive_function_has_its_own_values() -> Result<()> {
    let script: &[(&str, &[&str])] = &[
        ("b bottom", &[]),
        ("continue", &["bottom"]),
        ("bt", &["#1", "depth=0", "#2", "depth=1", "#8", "depth=7", "#21", "depth=20"]),
        ("frame select 1", &[]),
        ("frame variable tag", &["tag = 20"]),
        ("frame select 3", &[]),
        ("frame variable tag", &["tag = 32"]),
        ("frame select 10", &[]),
        ("frame variable", &["depth = 9", "tag = 39"]),
        ("frame select 2", &[]),
        ("finish", &["step out", "walk(depth=2)"]),
        ("frame select 12", &["walk(depth=14)"]),
        ("expression 2 * tag", &["88"]),
        ("finish", &["step out", "walk(depth=15)"]),
    ];
    for version in ["4", "5"] {
        let test = format!("recursion-{version}");
        let (build, module) = module(&test, "recursion.c", &["--dwarf-version", version])?;
        converse(&build, &module, script)?;
    }
    Ok(())
}

/// The second stop needs more stand-ins than the first has loaded.
#[test]
fn so_has_each_of_a_thousand() -> Result<()> {
    let (build, module) = module("deep", "recursion.c", &[])?;
    let script: &[(&str, &[&str])] = &[
        ("expression start = 1000", &[]),
        ("breakpoint set --name walk --one-shot true --condition 'depth == 980'", &[]),
        ("continue", &["walk(depth=980)"]),
        ("frame select 15", &["walk(depth=995)"]),
        ("b bottom", &[]),
        ("continue", &["bottom"]),
        ("frame select 501", &["walk(depth=500)", "recursion.c:13"]),
        ("frame variable tag", &["tag = 530"]),
        ("frame select 1001", &["walk(depth=1000)"]),
        ("up", &["main"]),
    ];
    converse(&build, &module, script).map(drop)
}

#[test]
fn next_steps_over_a_recursive_call() -> Result<()> {
    let (build, module) = module("next", "recursion.c", &[])?;
    let script: &[(&str, &[&str])] = &[
        ("breakpoint set --name walk --one-shot true", &[]),
        ("continue", &["walk(depth=20)"]),
        ("next", &["walk(depth=20)"]),
        ("next", &["walk(depth=20)"]),
        ("next", &["walk(depth=20)"]),
        ("frame variable below", &["below = 190"]),
    ];
    converse(&build, &module, script).map(drop)
}

/// Each of these lines is too short for lldb to run through, and the first starts at a breakpoint.
#[test]
fn next_steps_over_a_bare_call_and_step_enters_it() -> Result<()> {
    let (build, module) = module("bare-calls", "inlined.c", &[])?;
    let script: &[(&str, &[&str])] = &[
        ("b inlined.c:20", &[]),
        ("continue", &["inlined.c:20"]),
        ("next", &["step over", "inlined.c:21"]),
        ("next", &["step over", "inlined.c:22"]),
        ("step", &["step in", "`tick"]),
    ];
    converse(&build, &module, script).map(drop)
}

#[test]
fn the_frames_outside_many_inlined_calls_are_read() -> Result<()> {
    let (build, module) = module("inlined", "inlined.c", &[])?;
    let script: &[(&str, &[&str])] = &[
        ("b inlined.c:8", &[]),
        ("continue", &["[inlined]"]),
        ("frame select 7", &["main"]),
        ("frame variable kept", &["kept = 3"]),
    ];
    converse(&build, &module, script).map(drop)
}

/// wasmtime gives the pc of a call in a `try_table`, where it gives other calls' return addresses.
#[test]
fn a_caller_with_a_handler_is_read_and_returned_to() -> Result<()> {
    let build = Build::new("serve-handler", Target::Wasm32)?;
    let object = build.varloc(&build.clang(&fixture("serve/handler.cpp"), &["-O2"])?, &[])?;
    let module = build.link_cxx(&[object], &[])?;
    let script: &[(&str, &[&str])] = &[
        ("b check", &[]),
        ("continue", &["check(value=2)"]),
        ("finish", &["step out", "main"]),
        ("continue", &["check(value=3)"]),
        ("up", &["handler.cpp:13"]),
        ("frame variable round", &["round = 3"]),
        ("b handler.cpp:15", &[]),
        ("continue", &["handler.cpp:15"]),
        ("frame variable round", &["round = 3"]),
    ];
    converse(&build, &module, script).map(drop)
}

/// llc refers to its DWARF 5 lists by index, which varloc never does.
#[test]
fn callers_are_read_in_llcs_code_too() -> Result<()> {
    let build = Build::new("serve-llc", Target::Wasm32)?;
    let ir = build.clang(&fixture("serve/session.c"), &["-O2", "-gdwarf-5"])?;
    let module = build.link(&[build.llc(&ir, &["-O2"])?], &[])?;
    require_in_order(&build.dwarfdump(&module, &["--name=first"])?, &["indexed"])?;
    let script: &[(&str, &[&str])] = &[
        ("breakpoint set --name add --ignore-count 1", &[]),
        ("continue", &[]),
        ("up", &[]),
        ("frame variable first", &["first = 4"]),
    ];
    converse(&build, &module, script).map(drop)
}

#[test]
fn a_trap_stops_at_its_line() -> Result<()> {
    let (build, module) = module("traps", "traps.c", &[])?;
    for (fault, signal, line) in
        [("divide", "SIGFPE", 15), ("load", "SIGSEGV", 17), ("abort", "SIGILL", 19)]
    {
        let serve = build.serve(&module, &["continue"])?.args(["--", fault]);
        let Output { stdout, stderr, .. } = build.try_step(&serve)?;
        require_in_order(&stdout, &[signal, &format!("traps.c:{line}:")])?;
        require_in_order(&stderr, &["wasm trap"])?;
    }
    Ok(())
}

/// A client of our own, for what lldb can't be made to do in a script.
struct Client(BufReader<UnixStream>);

impl Client {
    fn connect(socket: &Path) -> Result<Client> {
        let stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Client(BufReader::new(stream)))
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.0.get_mut().write_all(bytes)?)
    }

    fn ask(&mut self, packet: &str) -> Result<String> {
        self.send(&framed(packet.as_bytes()))?;
        self.reply()
    }

    fn reply(&mut self) -> Result<String> {
        let mut reply = Vec::new();
        self.0.skip_until(b'$')?;
        self.0.read_until(b'#', &mut reply)?;
        reply.pop().context("the server hung up")?;
        Ok(String::from_utf8(reply)?)
    }
}

fn framed(packet: &[u8]) -> Vec<u8> {
    let sum = packet.iter().copied().fold(0, u8::wrapping_add);
    [b"$", packet, format!("#{sum:02x}").as_bytes()].concat()
}

/// Serves `traps.c` on a Unix socket, with an argument, until it ends.
fn with_server(test: &str, argument: &str, act: impl Fn(&Path) -> Result<()>) -> Result<Output> {
    let (_, module) = module(test, "traps.c", &[])?;
    let dir = tempfile::tempdir()?;
    let socket = dir.path().join("socket");
    let serve = Command::varloc_debug("serve")?.arg(module).timeout(PATIENCE);
    let serve = serve.arg("--listen").arg(&socket).args(["--", argument]);
    let mut server = serve.spawn()?;
    server.wait_until(|| UnixStream::connect(&socket).is_ok())?;
    act(&socket)?;
    let output = server.wait()?;
    ensure!(!output.stderr.contains("panicked"), "{}", output.stderr);
    ensure!(!socket.exists(), "the socket was left behind");
    let connect = format!("-o 'process connect --plugin wasm unix-connect://{}'", socket.display());
    require_in_order(&output.stderr, &["lldb", &connect])?;
    Ok(output)
}

#[test]
fn an_endless_loop_is_interrupted_and_ends_with_its_debugger() -> Result<()> {
    let output = with_server("interrupt", "spin", |socket| {
        let mut client = Client::connect(socket)?;
        for _ in 0..3 {
            client.send(&framed(b"c"))?;
            std::thread::sleep(Duration::from_millis(20));
            client.send(b"\x03")?;
            let stop = client.reply()?;
            ensure!(stop.starts_with("T02"), "{stop}");
        }
        client.send(&framed(b"c"))
    })?;
    assert_eq!(output.status.code(), Some(1));
    require_in_order(&output.stderr, &["error:", "the debugger disconnected"])
}

#[test]
fn a_stack_that_overflows_is_a_trap() -> Result<()> {
    let output = with_server("overflow", "recurse", |socket| {
        let mut client = Client::connect(socket)?;
        // The first stop is for the copies of the module that recursion needs.
        let replies = ["c", "c", "m0,1", "c"].map(|packet| client.ask(packet));
        let replies = replies.into_iter().collect::<Result<Vec<_>>>()?;
        ensure!(replies[1].starts_with("T0b") && replies[2..] == ["00", "X0b"], "{replies:?}");
        Ok(())
    })?;
    require_in_order(&output.stderr, &["call stack exhausted"])
}

#[test]
fn rubbish_leaves_the_program_for_the_next_client() -> Result<()> {
    // None of these lets the program move, nor writes where it will read.
    const STEMS: [&str; 12] = [
        "m",
        "m4000000000000000,",
        "Mffff",
        "p",
        "P",
        "Z0,",
        "z0,40000000000001",
        "qWasmLocal:",
        "qWasmGlobal:",
        "qWasmStackValue:0;",
        "qWasmCallStack:",
        "qXfer:libraries:read::",
    ];
    const TAILS: [&str; 8] = ["0", "1", "4294967296", "ffffffffffffffff", ",", ";", ":", "-"];
    let output = with_server("rubbish", "exit", |socket| {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut messages = vec![b"GET / HTTP/1.1\r\n\r\n".to_vec(), b"$m0,4".to_vec()];
        messages.push([&b"$"[..], &[b'q'; 200_000]].concat());
        messages.push((0..1000).map(|_| rng.u8(..)).collect());
        for stem in STEMS.repeat(40) {
            let tail: String = (0..rng.u8(..5)).map(|_| TAILS[rng.usize(..TAILS.len())]).collect();
            messages.push(framed(format!("{stem}{tail}").as_bytes()));
        }
        for message in messages {
            // The server may hang up at any byte.
            let Client(mut stream) = Client::connect(socket)?;
            stream.get_mut().write_all(&message).ok();
            stream.get_ref().shutdown(Shutdown::Write).ok();
            stream.read_to_end(&mut Vec::new()).ok();
        }
        let reply = Client::connect(socket)?.ask("c")?;
        ensure!(reply == "W07", "{reply}");
        Ok(())
    })?;
    assert_eq!(output.status.code(), Some(7));
    require_in_order(&output.stderr, &["not the GDB remote protocol"])
}
