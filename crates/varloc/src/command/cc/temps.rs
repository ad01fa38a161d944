//! `-save-temps`, for which the driver parts a compilation into four jobs: to preprocessed source, to
//! bitcode, to assembly text and to an object. The program must be the same as from one job.

use super::job::{Job, Kind};
use super::{flags, front_end, severity};

/// The one of `jobs` that writes what `job` reads.
fn earlier<'a>(job: &Job, jobs: &'a [Job]) -> Option<&'a Job> {
    let is_clangs = |other: &&Job| other.kind() != Kind::Tool;
    jobs.iter().filter(is_clangs).find(|it| it.value("-o") == Some(job.input().as_os_str()))
}

/// A job that generates code. If it reads the saved bitcode, which is made for LLVM's optimiser, it
/// starts from the source again.
pub fn from_source(job: &Job, jobs: &[Job]) -> Job {
    let saving = earlier(job, jobs).filter(|it| it.has("-emit-llvm-bc") && !it.reads_ir());
    let (Some(saving), Some(output), Kind::Assembly) = (saving, job.value("-o"), job.kind()) else {
        return job.clone();
    };
    let mut whole = saving.with_output(output.as_ref());
    ["-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes"]
        .iter()
        .for_each(|it| whole.remove(it));
    whole.push("-S");
    // Only the first job knows which code comes from libraries.
    for folder in earlier(saving, jobs).into_iter().flat_map(front_end::library_paths) {
        whole.push("-isystem");
        whole.push(folder);
    }
    severity::silence_front_end(&mut whole);
    whole
}

/// A job of clang's. If it assembles the WebAssembly that another has written, it gets that one's
/// features, of which the driver passes on only some. Its check of types refuses valid code, and is off.
pub fn with_features(job: &Job, jobs: &[Job]) -> Job {
    let is_wasm = job.value("-triple").is_some_and(|it| it.as_encoded_bytes().starts_with(b"wasm"));
    let mut completed = job.clone();
    if let Some(source) = earlier(job, jobs).filter(|it| is_wasm && it.kind() == Kind::Assembly) {
        flags::assembler_flags(source).into_iter().for_each(|word| completed.push(word));
        completed.push("-mno-type-check");
    }
    completed
}
