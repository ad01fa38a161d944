//! The intrinsics in clang's headers give what they give in clang's own build.

use std::fs;

use anyhow::Result;

use testkit::intrinsics::{self, Header, Options};
use testkit::{Build, Command, Level, Llvm, Rust, STRICT, Target, fixture};

#[test]
fn a_sample_of_arm_neon() -> Result<()> {
    let (levels, optimisers) = (Level::TESTED.into(), vec!["varloc".into()]);
    intrinsics::run(&Options { one_in: 11, levels, optimisers, ..Options::all(Header::Neon) })
}

#[test]
#[ignore = "takes minutes"]
fn all_of_arm_neon() -> Result<()> {
    intrinsics::run(&Options::all(Header::Neon))
}

#[test]
fn all_of_wasm_simd128() -> Result<()> {
    intrinsics::run(&Options::all(Header::Simd128))
}

#[test]
fn all_of_arm_acle() -> Result<()> {
    intrinsics::run(&Options::all(Header::Acle))
}

#[test]
fn their_twins_in_rust() -> Result<()> {
    let build = Build::new("intrinsics-rust", Target::Aarch64)?.on_newest_processor();
    let (source, triple) = (fixture("intrinsics/twins.rs"), Target::Aarch64.rust_triple());
    let rustc = Rust::get()?.rustc().args(["--edition=2024", "--target", triple, "-Dwarnings"]);
    let rustc = rustc.arg("-Clinker=aarch64-linux-gnu-gcc").arg(&source);
    let expected = build.run(&build.make(rustc, &source, "elf")?)?;

    let manifest = "[workspace]\n[package]\nname = 'x'\nedition = '2024'\n\
        [[bin]]\nname = 'x'\npath = 'x.rs'";
    build.write("Cargo.toml", manifest)?;
    build.write("x.rs", fs::read(source)?)?;
    let cargo = Rust::get()?.provide(Command::varloc("cargo")?.dir(build.dir()))?;
    let cargo = cargo.env("CARGO_TARGET_DIR", "out").args(["build", "--target", triple]);
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        build.step(&cargo.clone().args(["--profile", profile]))?;
        let program = build.dir().join(format!("out/varloc/{triple}/{folder}/x"));
        assert_eq!(build.run(&program)?, expected);
    }
    Ok(())
}

#[test]
fn vectorised_sums_use_dot_products() -> Result<()> {
    let build = Build::new("intrinsics-dot-products", Target::Aarch64)?.on_newest_processor();
    let flags = [STRICT, &["-O2", "-march=armv8.6-a"]].concat();
    let ir = build.clang(&fixture("intrinsics/dot-products.c"), &flags)?;
    let (ours, peer) = (build.varloc(&ir, &["-O2", "--verify"])?, build.llc(&ir, &["-O2"])?);
    let code = build.step(&Llvm::V22.tool("llvm-objdump").arg("-d").arg(&ours))?;
    for mnemonic in ["\tudot", "\tsdot", "\tusdot"] {
        assert!(code.contains(mnemonic), "{code}");
    }
    assert_eq!(build.run(&build.link(&[ours], &[])?)?, build.run(&build.link(&[peer], &[])?)?);
    Ok(())
}

#[test]
fn conversions_to_bfloat_as_clang_14_writes_them() -> Result<()> {
    let build = Build::new("intrinsics-bfloat", Target::Aarch64)?.on_newest_processor();
    let source = "#include <arm_neon.h>
        float32x4_t low = {1, 2, 3, 4}, high = {5, 6, 7, 1.005f};
        int printf(const char *, ...);
        int main(void) {
            bfloat16x8_t all = vcvtq_high_bf16_f32(vcvtq_low_bf16_f32(low), high);
            all = vsetq_lane_bf16(vcvth_bf16_f32(high[0]), all, 1);
            uint64x2_t bits = vreinterpretq_u64_bf16(all);
            printf(\"%lx %lx\", bits[1], bits[0]);
        }";
    let source = build.write("x.c", source)?;
    let clang = Llvm::V14.clang_to_bitcode(Target::Aarch64).arg("-march=armv8.6-a").arg(&source);
    let object = build.varloc(&build.make(clang, &source, "bc")?, &["-O2", "--verify"])?;
    assert_eq!(build.run(&build.link(&[object], &[])?)?, "3f8140e040c040a0 4080404040a03f80");
    Ok(())
}
