//! What a job's flags say of the machine, as IR for the reader to judge.
//!
//! clang writes that into the IR of a source file. Input that is IR already gets nothing added, and
//! LLVM's back end takes it from the flags.

use std::num::NonZeroUsize;

use anyhow::{Result, anyhow};
use varloc::{Machine, Options};

use super::job::Job;
use crate::command::threads;

/// Fails if the reader refuses the job's processor, features, code model or relocation model.
pub fn check(job: &Job, options: &Options) -> Result<()> {
    let ir = ir(job);
    let compiled = threads::run(NonZeroUsize::MIN, || varloc::compile(ir.as_bytes(), options));
    compiled.map(drop).map_err(|error| anyhow!("unsupported: {}", error.message()))
}

/// What the flags say, for the parts of a module whose IR says nothing.
pub fn of(job: &Job) -> Machine {
    let is_position_independent = job.value("-mrelocation-model").is_some_and(|it| it == "pic");
    Machine { cpu: cpu(job), features: features(job), is_position_independent }
}

fn cpu(job: &Job) -> String {
    job.value("-target-cpu").unwrap_or_default().to_string_lossy().into()
}

fn features(job: &Job) -> String {
    let features = job.arguments().windows(2).filter(|pair| pair[0] == "-target-feature");
    features.map(|pair| pair[1].to_string_lossy()).collect::<Vec<_>>().join(",")
}

fn ir(job: &Job) -> String {
    let (cpu, features) = (cpu(job), features(job));
    let code_model = if job.has("-mcmodel=large") { 4 } else { 1 };
    let pic_level = job.value("-pic-level").unwrap_or("0".as_ref()).display();
    format!(
        r#"
        define void @f() "target-cpu"="{cpu}" "target-features"="{features}" {{
          ret void
        }}
        !llvm.module.flags = !{{!0, !1}}
        !0 = !{{i32 1, !"Code Model", i32 {code_model}}}
        !1 = !{{i32 8, !"PIC Level", i32 {pic_level}}}
        "#
    )
}
