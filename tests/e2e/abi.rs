//! varloc's objects call, and are called by, clang's and GCC's.

use anyhow::Result;
use testkit::Target;
use testkit::abi::{self, Options};
use testkit::differential::Matrix;

#[test]
fn callers_and_callees_agree_on_wasm32() -> Result<()> {
    abi::run(&Options { count: 3, seed: 1, matrix: Matrix::of(Target::Wasm32) })
}

#[test]
fn callers_and_callees_agree_on_aarch64() -> Result<()> {
    abi::run(&Options { count: 3, seed: 1, matrix: Matrix::of(Target::Aarch64) })
}
