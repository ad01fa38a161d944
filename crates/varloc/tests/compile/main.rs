//! Tests of the library and the command that need no other program than `llvm-as`.

mod bitcode;
mod command;
mod exchange;
mod hostile;
mod mutation;
mod rejection;
mod text;
mod unsupported;

use varloc::{Emit, Error, Options, Passes, Target};

/// LLVM IR that suits either target.
const SAMPLE: &str = include_str!("../../../../fixtures/text/sample.ll");
const EVERY_CONSTRUCT: &str = include_str!("../../../../fixtures/text/every-construct.mir");

const TARGETS: [Target; 2] = [Target::Wasm32, Target::Aarch64];

fn options_for(target: Target) -> Options {
    let mut options = Options::default();
    options.target = Some(target);
    options.verify = true;
    options
}

/// The MIR of `input` at `stage`.
fn mir_at(input: &str, stage: &str, options: &Options) -> Result<String, Error> {
    let mut options = options.clone();
    options.emit = Emit::Mir(Passes::Through(stage.into()));
    varloc::compile(input.as_bytes(), &options).map(|mir| String::from_utf8(mir).unwrap())
}
