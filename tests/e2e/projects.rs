//! Real build systems build unchanged projects with varloc, given only the compiler's name.

use std::fs::{self, File, Permissions};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::thread;

use anyhow::{Context, Result};
use testkit::differential::corpus::Library;
use testkit::{
    Build, Command, Debugger, Rust, Target, code_bytes, fixture, project, require_in_order,
};

/// What bzip2 needs of POSIX that WASI lacks. It is part of the compiler's name, for make's shell.
const POSIX_ON_WASI: &str = "-D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_PROCESS_CLOCKS \
    '-Dfchmod(file,mode)=0' '-Dfchown(file,user,group)=0' -Qunused-arguments -lwasi-emulated-signal";

/// The value of `CC` or `CXX`.
fn compiler(command: &str, target: Target) -> Result<String> {
    Ok(format!("{} {command} {}", project::varloc()?.display(), target.clang_args().join(" ")))
}

fn tool(name: impl AsRef<Path>, build: &Build) -> Command {
    Command::new(name.as_ref()).env("VARLOC_CLANG", "clang-22").dir(build.dir())
}

#[test]
fn make_builds_bzip2() -> Result<()> {
    for target in Target::ALL {
        let build = Build::new("project-make", target)?;
        build.copy_in(&Library::Bzip2.dir()?)?;
        let posix = if target == Target::Wasm32 { POSIX_ON_WASI } else { "" };
        let cc = format!("CC={} {posix}", compiler("cc", target)?);
        build.step(&tool("make", &build).args(["bzip2", &cc]))?;

        let file = |name: &str| build.dir().join(name);
        assert_eq!(build.units_by_varloc(&file("bzip2"))?.len(), 8);
        build.verify(&file("bzip2"))?;
        let (plain, packed) = ("sample1.ref", "sample1.bz2");
        for (option, input, expected) in [("-1", plain, packed), ("-d", packed, plain)] {
            let mut bzip2 = build.runner(&file("bzip2"), &[option])?.to_std();
            let output = bzip2.stdin(File::open(file(input))?).output()?;
            assert!(output.status.success(), "{target}: {}", String::from_utf8(output.stderr)?);
            assert!(output.stdout == fs::read(file(expected))?, "{target}: bzip2 {option}");
        }
    }
    Ok(())
}

#[test]
fn cmake_builds_a_cxx_project() -> Result<()> {
    for target in Target::ALL {
        let build = Build::new("project-cmake", target)?;
        // Debian's C++ library for wasm cannot throw.
        let (system, exceptions) = match target {
            Target::Wasm32 => ("Generic", "-fno-exceptions"),
            Target::Aarch64 => ("Linux", ""),
        };
        let configure = (tool("cmake", &build).arg(fixture("projects/cmake")))
            .env("CC", compiler("cc", target)?)
            .env("CXX", format!("{} {exceptions}", compiler("c++", target)?))
            .arg(format!("-DCMAKE_SYSTEM_NAME={system}"))
            .arg("-DCMAKE_BUILD_TYPE=RelWithDebInfo");
        let log = build.step(&configure)?;
        assert!(log.contains("Detecting CXX compiler ABI info - done"), "{log}");
        build.step(&tool("cmake", &build).args(["--build", "."]))?;

        let program = build.dir().join("main");
        assert_eq!(build.run(&program)?, "58\n");
        assert_eq!(build.units_by_varloc(&program)?.len(), 3);
    }
    Ok(())
}

/// One folder serves both targets, so that the build script's crates are compiled once.
#[test]
fn cargo_builds_a_project_with_dependencies() -> Result<()> {
    let project = Build::new("project-cargo", Target::Wasm32)?;
    project.copy_in(&fixture("projects/cargo"))?;
    let environment = |command: Command| {
        let command = command.env("CC", format!("{} cc", project::varloc()?.display()));
        // Cargo's default, which CI turns off.
        let command = command.env("CARGO_PROFILE_DEV_INCREMENTAL", "true");
        Rust::get()?
            .provide(command.env("CARGO_TARGET_DIR", "out").env("CARGO_TERM_COLOR", "never"))
    };
    // The crates from the registry are among the workspace's own, so they are on this machine.
    let cargo = environment(tool(project::varloc()?, &project))?;
    let cargo = cargo.args(["cargo", "build", "--offline"]);
    let build_for = |target: Target, args: &[&str]| {
        project.try_step(&cargo.clone().args(["--target", target.rust_triple()]).args(args))
    };
    let output = |target: Target, path: &str| {
        project.dir().join("out/varloc").join(target.rust_triple()).join(path)
    };
    let check_units = |program: &Path| {
        let units = project.units_by_varloc(program)?.join("\n");
        for name in ["src/main.rs", "shapes/src/lib.rs", "/itoa.", "product.c"] {
            assert!(units.contains(name), "{name} is not among\n{units}");
        }
        anyhow::Ok(())
    };

    build_for(Target::Wasm32, &[])?.success()?;
    let module = output(Target::Wasm32, "debug/survey.wasm");
    let run = Command::varloc_debug("run")?.arg(&module);
    assert_eq!(project.step(&run.args(["--invoke", "survey", "--", "12"]))?, "12\n");
    check_units(&module)?;

    let release = build_for(Target::Aarch64, &["--release"])?;
    assert!(release.stderr.contains("-C lto is not followed"), "{}", release.stderr);
    release.success()?;
    let program = output(Target::Aarch64, "release/survey");
    assert_eq!(Build::new("project-cargo", Target::Aarch64)?.run(&program)?, "12\n");
    check_units(&program)?;
    assert!(!project.dir().join("out/debug").exists());

    // A crate is built again only if its sources or varloc's settings change.
    assert!(!build_for(Target::Wasm32, &[])?.stderr.contains("Compiling"));
    let earlier = code_bytes(&module)?;
    assert!(build_for(Target::Wasm32, &["--varloc-level=g"])?.stderr.contains("Compiling itoa"));
    assert!(code_bytes(&module)? != earlier);

    let earlier = fs::read(&program)?;
    let aligned = "#[repr(align(33554432))] struct Page(u8); static mut PAGE: Page = Page(0);
        fn main() { std::hint::black_box(&raw const PAGE); }";
    for (source, message) in [
        ("fn main() { missing() }", "error[E0425]"),
        (aligned, "error: crate `survey`: too large: "),
    ] {
        project.write("src/main.rs", source)?;
        let failure = build_for(Target::Aarch64, &["--release"])?;
        assert_eq!(failure.status.code(), Some(101));
        assert!(failure.stderr.contains(message), "{}", failure.stderr);
        assert!(fs::read(&program)? == earlier);
    }
    let fallback = build_for(Target::Aarch64, &["--release", "--varloc-fallback"])?;
    assert!(fallback.stderr.contains("rustc compiles it instead"), "{}", fallback.stderr);
    fallback.success()?;
    assert!(fs::read(&program)? != earlier);
    Ok(())
}

/// At its level 2, rustc gives `first` and `second` one place.
#[test]
fn a_release_build_by_cargo_shows_the_sources_values() -> Result<()> {
    let project = Build::new("project-truth", Target::Aarch64)?;
    let manifest = "[workspace]\n[package]\nname = 'x'\nedition = '2024'\n\
        [lib]\npath = 'x.rs'\ncrate-type = ['staticlib']\n[profile.release]\ndebug = true";
    project.write("Cargo.toml", manifest)?;
    let source = "unsafe extern \"C\" { safe fn stop(n: &u64); }
        #[unsafe(no_mangle)] pub extern \"C\" fn work(n: u64) -> u64 {
            let first = n + 1;
            let mut second = first;
            second += 5;
            stop(&n);
            debug_assert!(false);
            vec![second; n as usize].iter().sum::<u64>() + n
        }";
    project.write("x.rs", source)?;
    let triple = Target::Aarch64.rust_triple();
    let cargo = Rust::get()?.provide(tool(project::varloc()?, &project))?;
    let cargo = cargo.env("CARGO_TARGET_DIR", "out").args(["cargo", "build", "--release"]);
    project.step(&cargo.args(["--target", triple, "--varloc-level=g"]))?;

    // GNU's linker would refuse a member that is still bitcode, as the allocator's shims start out.
    let main = "long work(long); void stop(long *n) {} int main(void) { return work(2) != 18; }";
    project.write("main.c", main)?;
    let library = format!("out/varloc/{triple}/release/libx.a");
    let gcc = tool("aarch64-linux-gnu-gcc", &project).args(["-static", "-Wl,--gc-sections"]);
    project.step(&gcc.args(["main.c", &library]))?;
    let program = project.dir().join("a.out");
    assert_eq!(project.run(&program)?, "");
    let commands = ["b x.rs:6", "continue", "info locals"];
    let transcript = project.debug(Debugger::Gdb, &program, &commands)?;
    require_in_order(&transcript, &["second = 8", "first = 3"])
}

#[test]
fn cargo_drops_none_of_rustcs_options_in_silence() -> Result<()> {
    let project = Build::new("project-options", Target::Aarch64)?;
    let manifest = "[workspace]\n[package]\nname = 'x'\nedition = '2024'\n\
        [[bin]]\nname = 'x'\npath = 'x.rs'";
    project.write("Cargo.toml", manifest)?;
    project.write("x.rs", "fn main() {}")?;
    let triple = Target::Aarch64.rust_triple();
    let cargo = Rust::get()?.provide(tool(project::varloc()?, &project))?;
    let cargo = cargo.env("CARGO_TARGET_DIR", "out").args(["cargo", "rustc", "--target", triple]);
    let build = |args: &str| project.try_step(&cargo.clone().args(args.split(' ')));

    for option in [
        "--emit=asm",
        "-C relocation-model=ropi",
        "-C split-debuginfo=packed",
        "-C llvm-args=-aarch64-mark-bti-property",
    ] {
        let output = build(&format!("-- {option}"))?;
        let message = format!("error: crate `x`: {option} is unsupported");
        assert!(!output.status.success() && output.stderr.contains(&message), "{}", output.stderr);
    }

    let harmless = build("-- -Cllvm-args=--inline-threshold=5 -Csplit-debuginfo=unpacked")?;
    let warnings: Vec<_> = harmless.stderr.lines().filter(|it| it.contains("warning")).collect();
    assert!(matches!(warnings[..], [only] if only.contains("unpacked is not")), "{warnings:?}");
    harmless.success()?;

    let packed = "--config=profile.dev.split-debuginfo='packed'";
    let linker = "-Clinker=aarch64-linux-gnu-gcc";
    build(&format!("--varloc-fallback {packed} -- {linker}"))?.success()?;
    assert!(project.dir().join("out/varloc").join(triple).join("debug/x.dwp").exists());
    Ok(())
}

const SOURCE: &str =
    "#include <stdlib.h>\nint twice(const char *text) { return 2 * atoi(text); }\n";
const COMPILE: [&str; 4] = ["-O2", "-g", "-c", "-o"];

#[test]
fn ccache_keeps_and_reuses_objects() -> Result<()> {
    for (target, name, source) in
        [(Target::Wasm32, "varloc-cc", "x.c"), (Target::Aarch64, "varloc-c++", "x.cpp")]
    {
        let build = Build::new("project-ccache", target)?;
        build.write(source, SOURCE)?;
        let compiler = build.dir().join(name);
        symlink(project::varloc()?, &compiler)?;
        let ccache = tool("ccache", &build).env("CCACHE_DIR", build.dir().join("cache"));
        let compile = |object: &str, own: &[&str]| {
            let command = ccache.clone().arg(&compiler).args(target.clang_args()).args(own);
            build.step(&command.args(COMPILE).args([object, source]))?;
            anyhow::Ok(fs::read(build.dir().join(object))?)
        };
        let first = compile("first.o", &[])?;
        assert!(compile("second.o", &[])? == first);
        // varloc's own options are part of the key, so this one must not count as a hit.
        compile("third.o", &["--varloc-level=0"])?;
        assert_eq!(build.units_by_varloc(&build.dir().join("second.o"))?, [source]);

        let statistics = build.step(&ccache.arg("--print-stats"))?;
        let count = |name: &str| -> u32 {
            let pairs = statistics.lines().filter_map(|line| line.split_once('\t'));
            pairs.filter(|it| it.0.ends_with(name)).filter_map(|it| it.1.parse::<u32>().ok()).sum()
        };
        assert_eq!(count("_cache_hit"), 1, "{statistics}");
    }
    Ok(())
}

/// The test owns the port, on loopback, and starts a daemon for each connection as inetd would.
#[test]
fn distcc_compiles_in_its_daemon() -> Result<()> {
    // Started by root, the daemon becomes a user who may be unable to reach the checkout.
    let public = tempfile::tempdir()?;
    fs::set_permissions(public.path(), Permissions::from_mode(0o755))?;
    Command::new("install").arg(project::varloc()?).arg(public.path().join("varloc")).run()?;
    let allowed = public.path().join("allowed");

    for (target, name, source) in
        [(Target::Aarch64, "varloc-cc", "x.c"), (Target::Wasm32, "varloc-c++", "x.cpp")]
    {
        let build = Build::new("project-distcc", target)?;
        build.write(source, SOURCE)?;
        let compiler = public.path().join(name);
        symlink("varloc", &compiler)?;
        fs::write(&allowed, format!("{}\n", compiler.display()))?;
        fs::set_permissions(&allowed, Permissions::from_mode(0o644))?;

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let daemon = tool("distccd", &build).dir(public.path()).env("DISTCC_CMDLIST", &allowed);
        let daemon = daemon.args(["--inetd", "--log-stderr", "--log-level=info"]);
        let server = thread::spawn(move || {
            let socket = OwnedFd::from(listener.accept()?.0);
            daemon.to_std().stdin(socket.try_clone()?).stdout(socket).output()
        });

        let direct = tool(&compiler, &build).args(target.clang_args()).args(COMPILE);
        let remote = (direct.clone().under(["distcc"]).args(["remote.o", source]))
            .env("DISTCC_HOSTS", address.to_string())
            .env("DISTCC_FALLBACK", "0")
            .env("DISTCC_DIR", build.dir());
        build.step(&remote)?;
        let log = String::from_utf8(server.join().ok().context("no daemon ran")??.stderr)?;
        assert!(log.contains("COMPILE_OK"), "{log}");

        build.step(&direct.args(["local.o", source]))?;
        let file = |name: &str| build.dir().join(name);
        assert!(code_bytes(&file("remote.o"))? == code_bytes(&file("local.o"))?);
        assert_eq!(build.units_by_varloc(&file("remote.o"))?.len(), 1);
    }
    Ok(())
}
