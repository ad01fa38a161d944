//! What the fuzz targets do. Any error is a good answer; a panic, a hang or a huge allocation is not.
//!
//! The tests use its mutators too. This crate is internal: it offers outsiders no API.

use fastrand::Rng;
use varloc::{Debugger, DwarfVersion, Language, Level, Options, Target, WasmEh};
use varloc_inspect::report::Report;

/// The numbers at which sizes and counts go wrong.
const NUMBERS: [&str; 14] = [
    "0",
    "1",
    "-1",
    "3",
    "7",
    "64",
    "65",
    "128",
    "255",
    "4096",
    "65536",
    "2147483647",
    "4294967295",
    "18446744073709551615",
];

/// Compiles `input` for each target that it allows. Its length picks the options, so that an input
/// stays a plain file that `varloc compile` reads.
pub fn compile(input: &[u8], language: Language) {
    // Bitcode comes in words.
    let unit = if input.starts_with(b"BC") { 4 } else { 1 };
    let mut options = Options::default();
    options.language = Some(language);
    options.level = [Level::Fast, Level::Optimised, Level::Debuggable][input.len() / unit % 3];
    if input.len() / unit % 2 == 1 {
        (options.dwarf_version, options.debugger) = (DwarfVersion::V5, Debugger::Gdb);
        options.wasm_eh = WasmEh::Legacy;
    }
    for target in [Target::Wasm32, Target::Aarch64] {
        options.target = Some(target);
        let _ = varloc::compile(input, &options).map_err(|error| error.to_string());
    }
}

/// Reports on `file` in every form, beside itself.
pub fn report(file: &[u8]) {
    if let (Ok(mut report), Ok(baseline)) = (Report::new("", file), Report::new("", file)) {
        report.compare_with(baseline);
        let _ = (report.text(10), report.json(), report.html());
    }
}

/// Changes one word or line of the first `size` bytes of `buffer`, and gives their new size. That gets
/// past the syntax far more often than a change of bytes, to which it leaves a quarter of the turns.
pub fn mutate_text(buffer: &mut [u8], size: usize, seed: u32) -> Option<usize> {
    let mut rng = Rng::with_seed(seed.into());
    let text = buffer.get(..size).filter(|text| !text.is_empty())?;
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@!._-".contains(byte);
    let by_line = rng.u8(..4) == 0;
    let mut parts: Vec<&[u8]> = match by_line {
        true => text.split_inclusive(|&byte| byte == b'\n').collect(),
        false => text.chunk_by(|a, b| is_word(a) == is_word(b)).collect(),
    };
    let (at, other) = (rng.usize(..parts.len()), rng.usize(..parts.len()));
    let sort = |word: &[u8]| if word[0].is_ascii_digit() { b'0' } else { word[0].min(b'j') };
    match rng.u8(..4) {
        0 => return None,
        1 if by_line => drop(parts.remove(at)),
        2 if by_line => parts.swap(at, other),
        _ if by_line => parts.insert(at, parts[other]),
        1 => {
            let number = parts[at..].iter_mut().find(|word| sort(word) == b'0')?;
            *number = rng.choice(NUMBERS)?.as_bytes();
        }
        _ => {
            let at = at + parts[at..].iter().position(|word| is_word(&word[0]))?;
            let is_alike = |word: &&&[u8]| sort(word) == sort(parts[at]) && **word != parts[at];
            parts[at] = parts[other..].iter().chain(&parts[..other]).find(is_alike)?;
        }
    }
    let mutant = parts.concat();
    buffer.get_mut(..mutant.len())?.copy_from_slice(&mutant);
    Some(mutant.len())
}

/// Flips a few bits of some bitcode, after its magic. Most bits are inside an operand, so that
/// usually leaves the stream sound and changes what one record says.
pub fn flip_bits(bitcode: &mut [u8], seed: u32) {
    let mut rng = Rng::with_seed(seed.into());
    let Some(stream) = bitcode.get_mut(4..).filter(|stream| !stream.is_empty()) else { return };
    let first = rng.usize(..8 * stream.len());
    let distances = std::iter::repeat_with(|| rng.usize(1..24)).take(seed as usize / 8 % 3);
    for bit in std::iter::once(first).chain(distances.map(|distance| first + distance)) {
        if let Some(byte) = stream.get_mut(bit / 8) {
            *byte ^= 1 << (bit % 8);
        }
    }
}
