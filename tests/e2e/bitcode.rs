//! Bitcode gives the same bytes as the text of its module, whichever front end wrote it.

use anyhow::Result;
use testkit::differential::corpus::Library;
use testkit::differential::encodings::{compare, compare_everything, compare_library};
use testkit::{Build, Command, Level, Rust, Target, fixture, zig};

/// Compares the objects, and the MIR, which also shows what no object depends on yet.
fn compare_outputs(
    build: &Build,
    front_end: impl Fn(&str) -> Result<std::path::PathBuf>,
) -> Result<()> {
    let (text, bitcode) = (front_end("ll")?, front_end("bc")?);
    compare(build, &text, &bitcode, &["-O2"])?;
    compare(build, &text, &bitcode, &["--emit", "mir", "--stop-after", "input"])
}

fn from_clang(version: u32, target: Target, sources: &[&str]) -> Result<()> {
    let build = Build::new(&format!("bitcode-clang-{version}"), target)?;
    for source in sources.iter().map(fixture) {
        compare_outputs(&build, |extension| {
            let clang = Command::new(format!("clang-{version}")).args(target.clang_args());
            let action = if extension == "ll" { "-S" } else { "-c" };
            let clang = clang.args([action, "-emit-llvm", "-g", "-O2"]).arg(&source);
            let clang =
                clang.args(source.extension().filter(|&it| it == "cpp").map(|_| "-std=c++20"));
            build.make(clang, &source, extension)
        })?;
    }
    Ok(())
}

#[test]
fn from_clang_14() -> Result<()> {
    let sources = ["programs/computed-goto.c", "programs/initialisers.c", "programs/varargs.c"];
    from_clang(14, Target::Wasm32, &sources)
}

#[test]
fn from_clang_22() -> Result<()> {
    let sources = ["cxx/declarations.cpp", "programs/linkage.c", "programs/assembly.c"];
    from_clang(22, Target::Aarch64, &sources)
}

/// It has wasm's instructions for exceptions, and their operand bundles.
#[test]
fn of_cxx_for_wasm() -> Result<()> {
    compare_library(Library::Cxx, Target::Wasm32, Level::O2, &[Level::O0])
}

#[test]
fn from_rustc() -> Result<()> {
    let (build, source) =
        (Build::new("bitcode-rust", Target::Aarch64)?, fixture("languages/values.rs"));
    // With this LTO, the bitcode has a summary too.
    let rustc = (Rust::get()?.rustc().args(["--target", Target::Aarch64.rust_triple()]))
        .args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir,llvm-bc", "-g", "-O"])
        .args(["-Ccodegen-units=1", "-Clinker-plugin-lto"]);
    build.step(&rustc.arg("--out-dir").arg(build.dir()).arg(source))?;
    compare_outputs(&build, |extension| Ok(build.dir().join("values").with_extension(extension)))
}

/// Zig has a writer of its own, whose bitcode it hands to LLVM.
#[test]
fn from_zig() -> Result<()> {
    let build = Build::new("bitcode-zig", Target::Aarch64)?;
    let source = build.write("shapes.zig", ZIG)?;
    let bitcode = build.dir().join("shapes.bc");
    let zig = (zig::command()?.args(["build-obj", "-target", Target::Aarch64.zig_triple()]))
        .args(["-O", "ReleaseFast", "-fno-strip", "-fno-emit-bin", "-femit-llvm-ir=/dev/null"])
        .arg(format!("--verbose-llvm-bc={}", bitcode.display()));
    build.step(&zig.arg(source))?;
    let text = build.make(Command::new("llvm-dis-22").arg(&bitcode), &bitcode, "ll")?;
    compare(&build, &text, &bitcode, &["-O2"])
}

const ZIG: &str = "
    const Shape = union(enum) { circle: f32, box: [2]i65, none };
    threadlocal var seen: u32 = 7;
    const names = [_][]const u8{ \"circle\", \"box\", \"none\" };
    inline fn size(shape: Shape) ?f32 {
        return switch (shape) {
            .circle => |radius| radius * radius * 3.14,
            .box => |sides| @floatFromInt(@as(i32, @truncate(sides[0] -% sides[1]))),
            .none => null,
        };
    }
    export fn total(count: u32) f32 {
        var sum: f32 = 0;
        for (0..count) |index| {
            const shape: Shape = if (index % 2 == 0) .{ .circle = sum } else .{ .box = .{ -3, index } };
            sum += size(shape) orelse continue;
            _ = @atomicRmw(u32, &seen, .Add, names[index % 3][0], .acq_rel);
        }
        return sum;
    }";

#[test]
#[ignore = "takes minutes"]
fn of_every_program() -> Result<()> {
    compare_everything()
}
