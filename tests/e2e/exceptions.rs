//! Exceptions reach their handlers, through real linkers, unwinders and engines.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use testkit::{Build, Command, Debugger, Target, WasmEh, fixture};

/// The IR of the C++ and the C that make up the program which every link is tried with.
fn unwinding(build: &Build, level: &str) -> Result<[PathBuf; 2]> {
    // clang has no pads for C on wasm.
    let (cxx, c): (&[&str], &[&str]) = match build.target() {
        Target::Wasm32 => (&[level, "-std=c++14"], &[level]),
        Target::Aarch64 => (&[level, "-std=c++14", "-fPIC"], &[level, "-fexceptions", "-fPIC"]),
    };
    Ok([
        build.clang(&fixture("exceptions/unwinding.cpp"), cxx)?,
        build.clang(&fixture("exceptions/cleanup.c"), c)?,
    ])
}

fn objects(ir: &[PathBuf], compile: impl Fn(&PathBuf) -> Result<PathBuf>) -> Result<Vec<PathBuf>> {
    ir.iter().map(compile).collect()
}

/// What llc's build prints.
fn expected(build: &Build, ir: &[PathBuf]) -> Result<String> {
    let printed = build.run(&build.link_cxx(&objects(ir, |ir| build.llc(ir, &["-O2"]))?, &[])?)?;
    assert!(printed.ends_with("terminated\n"), "{printed}");
    Ok(printed)
}

#[test]
fn aarch64_unwinds_at_each_level() -> Result<()> {
    unwinds_at_every_level(&Build::new("unwinding", Target::Aarch64)?)
}

fn unwinds_at_every_level(build: &Build) -> Result<()> {
    let [plain, optimised] = [unwinding(build, "-O0")?, unwinding(build, "-O2")?];
    let expected = expected(build, &optimised)?;
    for (ir, level) in [
        (&plain, "-O0"),
        (&plain, "-O2"),
        (&optimised, "-O0"),
        (&optimised, "-O2"),
        (&optimised, "-Og"),
    ] {
        let objects = objects(ir, |ir| build.varloc(ir, &[level, "--verify"]))?;
        assert_eq!(build.run(&build.link_cxx(&objects, &[])?)?, expected, "{level}");
    }
    Ok(())
}

#[test]
fn aarch64_tables_survive_every_kind_of_link() -> Result<()> {
    let build = Build::new("unwinding-links", Target::Aarch64)?;
    let ir = unwinding(&build, "-O1")?;
    let expected = expected(&build, &ir)?;
    let objects = objects(&ir, |ir| build.varloc(ir, &[]))?;
    for linker in ["-fuse-ld=lld", "-fuse-ld=bfd"] {
        let library = build.link_cxx(&objects, &[linker, "-shared"])?;
        let programs = [
            build.link_cxx(&objects, &[linker, "-Wl,--gc-sections"])?,
            build.link_cxx(&objects, &[linker, "-pie"])?,
            build.link_cxx(&[library], &[linker, "-pie"])?,
        ];
        for program in programs {
            assert_eq!(build.run(&program)?, expected, "{}", program.display());
        }
    }
    Ok(())
}

/// A build for each encoding.
fn wasm_builds(name: &str) -> Result<Vec<(WasmEh, Build)>> {
    let build = |&encoding: &WasmEh| {
        let build = Build::new(&format!("{name}-{encoding}"), Target::Wasm32)?;
        Ok((encoding, build.with_wasm_eh(encoding)))
    };
    WasmEh::all_for(Target::Wasm32).iter().map(build).collect()
}

#[test]
fn wasm_unwinds_in_both_encodings() -> Result<()> {
    wasm_builds("unwinding")?.iter().try_for_each(|(_, build)| unwinds_at_every_level(build))
}

/// What follows `; KEY: ` in a fixture.
fn comment<'a>(text: &'a str, key: &str) -> Result<&'a str> {
    let found = text.lines().find_map(|line| line.strip_prefix(&format!("; {key}: ")));
    found.with_context(|| format!("no `{key}` in\n{text}"))
}

#[test]
fn every_fixture_of_wasm_structure_runs() -> Result<()> {
    let mut inputs = Vec::new();
    for entry in fs::read_dir(fixture("wasm/unwinding"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        inputs.extend((!name.contains(".expected.") && name != "harness.cpp").then_some(name));
    }
    assert!(inputs.len() > 10, "{inputs:?}");
    for (encoding, build) in wasm_builds("structure")? {
        let harness = build.clang(&fixture("wasm/unwinding/harness.cpp"), &["-O1"])?;
        let harness = build.llc(&harness, &["-O2"])?;
        for name in &inputs {
            let mut text = fs::read_to_string(fixture("wasm/unwinding").join(name))?;
            // By the later stages, a legacy `catch` has no result.
            if encoding == WasmEh::Legacy && text.contains("\nstage ") {
                text = text.replace("%e: exnref = catch", "catch");
            }
            let input = build.write(name, &text)?;
            let object = build.varloc(&input, &["--verify"])?;
            let printed = build.run(&build.link_cxx(&[&object, &harness], &[])?)?;
            assert_eq!(printed.trim(), comment(&text, "prints")?, "{name}, {encoding}");
            check_counts(&build, &input, encoding, comment(&text, "counts")?)?;
        }
    }
    Ok(())
}

/// `expected` lists rows of `--stats`, such as `1 unwind mismatches`.
fn check_counts(build: &Build, input: &Path, encoding: WasmEh, expected: &str) -> Result<()> {
    let compile = Command::varloc("compile")?.arg(input);
    let compile = compile.args(["--stats", "--wasm-eh", &encoding.to_string(), "-o"]);
    let statistics = build.try_step(&compile.arg(build.dir().join("counted.o")))?.stderr;
    for (count, name) in expected.split(", ").filter_map(|row| row.split_once(' ')) {
        let found = statistics.lines().find_map(|line| line.strip_suffix(name));
        assert_eq!(
            found.map_or("0", str::trim),
            count,
            "{name} of {}, {encoding}",
            input.display()
        );
    }
    Ok(())
}

/// Runs `script` in node, with the module's bytes compiled as `code`.
fn node(build: &Build, module: &Path, script: &str) -> Result<String> {
    let load = "const code = new WebAssembly.Module(require('fs').readFileSync(process.argv[1]));";
    build.step(&Command::new("node").args(["-e", &format!("{load} {script}")]).arg(module))
}

#[test]
fn a_finished_module_tells_its_tags_apart() -> Result<()> {
    for (encoding, build) in wasm_builds("two-tags")? {
        let module = build.varloc(&fixture("exceptions/two-tags.mir"), &["--emit", "module"])?;
        for (thrown, expected) in [("42", "1042\n"), ("-42", "1000\n")] {
            let printed = if encoding == WasmEh::Legacy {
                let run =
                    format!("console.log(new WebAssembly.Instance(code).exports.run({thrown}))");
                node(&build, &module, &run)?
            } else {
                let run = Command::varloc_debug("run")?.arg(&module);
                build.step(&run.args(["--invoke", "run", "--", thrown]))?
            };
            assert_eq!(printed, expected, "{encoding}");
        }
    }
    Ok(())
}

#[test]
fn a_javascript_exception_runs_destructors_and_comes_out_again() -> Result<()> {
    const SCRIPT: &str = "const error = new Error(), env = new Proxy(
          { note: console.log, host() { throw error } }, { get: (own, name) => own[name] ?? process.abort });
        try { new WebAssembly.Instance(code, { env }).exports.run() }
        catch (caught) { console.log(caught === error) }";
    let build = Build::new("foreign", Target::Wasm32)?.with_wasm_eh(WasmEh::Legacy);
    let ir = build.clang(&fixture("exceptions/foreign.cpp"), &["-O2"])?;
    let module = build.varloc(&ir, &["--emit", "module"])?;
    assert_eq!(node(&build, &module, SCRIPT)?, "1\n2\ntrue\n");
    Ok(())
}

#[test]
fn a_javascript_exception_stays_itself_through_a_pad_that_enters_a_cycle() -> Result<()> {
    // In a plan, `r` is a call that returns, `c` one that throws C++'s exception and `j` JavaScript's.
    const SCRIPT: &str = "const error = new Error(); let plan, notes;
        const call = () => ({ r() { return 0 }, c: exports.raise, j() { throw error } })[plan.shift()]();
        const own = { first: call, later: call, note: it => notes.push(it), __cxa_begin_catch() {}, __cxa_end_catch() {} };
        const env = new Proxy(own, { get: (own, name) => own[name] ?? process.abort });
        const { exports } = new WebAssembly.Instance(code, { env });
        for (const name of ['handler', 'cleanup']) for (const each of ['j', 'rj', 'cj', 'crcj']) {
            [plan, notes] = [[...each], []];
            try { exports[name]() } catch (caught) { console.log(...notes, caught === error) }
        }";
    const HANDLER: &str = "2 true\n2 true\n-1 2 true\n-1 -1 2 true\n";
    const CLEANUP: &str = "1 2 true\n1 1 2 true\n1 -1 1 2 true\n1 -1 1 1 -1 1 2 true\n";
    let build = Build::new("foreign-in-cycle", Target::Wasm32)?.with_wasm_eh(WasmEh::Legacy);
    let ir = build.clang(&fixture("exceptions/foreign-in-cycle.cpp"), &["-O2"])?;
    check_counts(&build, &ir, WasmEh::Legacy, "3 pads that enter cycles")?;
    for level in ["-O0", "-O2", "-Og"] {
        let module = build.varloc(&ir, &[level, "--verify", "--emit", "module"])?;
        assert_eq!(node(&build, &module, SCRIPT)?, [HANDLER, CLEANUP].concat(), "{level}");
    }
    Ok(())
}

/// The values of `name` that a transcript shows, in order.
fn shown<'a>(transcript: &'a str, name: &str) -> Vec<&'a str> {
    let assigned = |line: &'a str| line.split_once(&format!("{name} = ")).map(|(_, value)| value);
    // lldb also lists the source.
    transcript.lines().filter(|line| !line.ends_with(';')).filter_map(assigned).collect()
}

#[test]
fn variables_are_right_in_a_handler() -> Result<()> {
    for target in Target::ALL {
        for (ir_level, level) in [("-O0", "-O0"), ("-O2", "-O0"), ("-O2", "-O2"), ("-O2", "-Og")] {
            let build = Build::new(&format!("handler{ir_level}{level}"), target)?;
            let ir = build.clang(&fixture("exceptions/handler.cpp"), &[ir_level])?;
            let program = build.link_cxx(&[build.varloc(&ir, &[level, "--verify"])?], &[])?;
            let watch = Command::varloc_debug("watch")?.arg("--all").arg(&program);
            let mut transcripts = vec![build.step(&watch.args(["--break", "stop"]))?];
            if target == Target::Aarch64 && level == "-O2" {
                let stops = ["continue", "up", "frame variable before inside"].repeat(3);
                transcripts.push(build.debug(
                    Debugger::Lldb,
                    &program,
                    &[&["b stop"], &stops[..]].concat(),
                )?);
            }
            // The third call throws, then the second, and then the first.
            for transcript in transcripts {
                assert_eq!(shown(&transcript, "before"), ["49", "56", "63"], "{transcript}");
                assert_eq!(shown(&transcript, "inside"), ["45", "24", "0"], "{transcript}");
            }
        }
    }
    Ok(())
}
