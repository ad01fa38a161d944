//! AArch64's instructions as text.

use object::elf;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use crate::error::Error;

/// The instructions that any assembler takes with no flags, and whose text from the decoder it turns
/// into the same bits. Each is a mask, and what the word has there.
const PLAIN: &[(u32, u32)] = &[
    (0x1f80_0000, 0x1100_0000), // add and subtract a constant
    (0x1f00_0000, 0x1200_0000), // logic with a constant, and wide moves
    (0x1f00_0000, 0x1300_0000), // bit fields
    (0x1e00_0000, 0x0a00_0000), // logic and addition with a shifted or extended register
    (0x1fe0_0000, 0x1a40_0000), // conditional comparisons
    (0x1fe0_0000, 0x1a80_0000), // conditional selections
    (0x7fe0_c000, 0x1ac0_0000), // divisions and shifts
    (0x7fff_e000, 0x5ac0_0000), // reversing and counting bits
    (0x1f00_0000, 0x1b00_0000), // multiplications
    (0x3b00_0000, 0x3900_0000), // accesses with a scaled offset
    (0x3b20_0000, 0x3800_0000), // accesses with an unscaled offset
    (0x3b20_0c00, 0x3820_0800), // accesses with an index
    (0x3a00_0000, 0x2800_0000), // accesses of pairs
    (0x7fa0_0000, 0x1e20_0000), // `float` and `double`
    (0x7f80_0000, 0x1f00_0000), // their fused multiplications
    (0xff9f_fc1f, 0xd61f_0000), // `br`, `blr` and `ret`
    (0xffe0_001f, 0xd420_0000), // `brk`
    (0xffff_ffff, 0xd503_201f), // `nop`
];

/// Those among them whose text is wrong, or is that of another encoding.
const MISREAD: &[(u32, u32)] = &[
    (0x7f80_03e0, 0x3200_03e0), // moves of a bit mask
    (0x1fbf_ffe0, 0x12a0_0000), // moves of a shifted zero
    (0x1fdf_ffe0, 0x12c0_0000),
    (0x1e40_fc00, 0x0a40_0000), // shifts to the right by nothing
    (0x1e80_fc00, 0x0a80_0000),
    (0x1fe0_c000, 0x0b20_4000), // additions with `uxtw` and `uxtx`
    (0xfb20_1c00, 0x3820_1800), // accesses of bytes with an index that is scaled or extended
    (0xfb20_2c00, 0x3820_0800),
    (0xfb20_8c00, 0x3820_8800),
];

const CONDITIONS: [&str; 16] = [
    "eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al", "nv",
];

/// `count` bits of `word`, from bit `low`.
fn field(word: u32, low: u32, count: u32) -> u32 {
    word >> low & ((1 << count) - 1)
}

/// The integer register in the five bits from `low`, where 31 is the zero register.
fn register(view: char, word: u32, low: u32) -> String {
    match field(word, low, 5) {
        31 => format!("{view}zr"),
        number => format!("{view}{number}"),
    }
}

/// An instruction that refers to nothing. Where its text might not give the same bits, it is a number,
/// and the text is a comment.
pub fn readable(word: u32) -> String {
    let Ok(decoded) = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())) else {
        return format!(".inst\t{word:#010x}");
    };
    let text = decoded.to_string();
    let is_among = |kinds: &[(u32, u32)]| kinds.iter().any(|&(mask, bits)| word & mask == bits);
    match is_among(PLAIN) && !is_among(MISREAD) {
        true => text.replacen(' ', "\t", 1),
        false => format!(".inst\t{word:#010x}\t// {text}"),
    }
}

/// If `word` names a place by its distance: the text before that place, and the distance in bytes.
pub fn relative(word: u32) -> Option<(String, i64)> {
    let words =
        |low, count| i64::from((field(word, low, count) << (32 - count)) as i32 >> (32 - count));
    let tested = register(if word >> 31 == 0 { 'w' } else { 'x' }, word, 0);
    let sense = if field(word, 24, 1) == 0 { "z" } else { "nz" };
    let (head, words) = match word {
        _ if word & 0xfc00_0000 == 0x1400_0000 => ("b\t".into(), words(0, 26)),
        _ if word & 0xff00_0010 == 0x5400_0000 => {
            (format!("b.{}\t", CONDITIONS[field(word, 0, 4) as usize]), words(5, 19))
        }
        _ if word & 0x7e00_0000 == 0x3400_0000 => (format!("cb{sense}\t{tested}, "), words(5, 19)),
        _ if word & 0x7e00_0000 == 0x3600_0000 => {
            let bit = field(word, 31, 1) << 5 | field(word, 19, 5);
            (format!("tb{sense}\t{tested}, #{bit}, "), words(5, 14))
        }
        _ if word & 0xff00_0000 == 0x1000_0000 => {
            (format!("adr\t{}, ", register('x', word, 0)), words(5, 19))
        }
        _ if matches!(word >> 24, 0x5c | 0x9c) => {
            let view = if word >> 31 == 0 { 'd' } else { 'q' };
            (format!("ldr\t{view}{}, ", field(word, 0, 5)), words(5, 19))
        }
        _ => return None,
    };
    Some((head, 4 * words))
}

/// An instruction that a relocation completes with `target`.
pub fn relocated(word: u32, ty: elf::RelocationType, target: &str) -> Result<String, Error> {
    let (result, base) = (register('x', word, 0), register('x', word, 5));
    let page = |specifier| format!("adrp\t{result}, {specifier}{target}");
    let add = |specifier| format!("add\t{result}, {base}, {specifier}{target}");
    let access = |specifier| format!("{}, [{base}, {specifier}{target}]", access(word));
    Ok(match ty {
        elf::R_AARCH64_CALL26 => format!("bl\t{target}"),
        elf::R_AARCH64_JUMP26 => format!("b\t{target}"),
        elf::R_AARCH64_ADR_PREL_PG_HI21 => page(""),
        elf::R_AARCH64_ADD_ABS_LO12_NC => add(":lo12:"),
        elf::R_AARCH64_LDST8_ABS_LO12_NC
        | elf::R_AARCH64_LDST16_ABS_LO12_NC
        | elf::R_AARCH64_LDST32_ABS_LO12_NC
        | elf::R_AARCH64_LDST64_ABS_LO12_NC
        | elf::R_AARCH64_LDST128_ABS_LO12_NC => access(":lo12:"),
        elf::R_AARCH64_ADR_GOT_PAGE => page(":got:"),
        elf::R_AARCH64_LD64_GOT_LO12_NC => access(":got_lo12:"),
        elf::R_AARCH64_TLSLE_ADD_TPREL_HI12 => add(":tprel_hi12:"),
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC => add(":tprel_lo12_nc:"),
        elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => page(":gottprel:"),
        elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => access(":gottprel_lo12:"),
        elf::R_AARCH64_TLSDESC_ADR_PAGE21 => page(":tlsdesc:"),
        elf::R_AARCH64_TLSDESC_LD64_LO12 => access(":tlsdesc_lo12:"),
        elf::R_AARCH64_TLSDESC_ADD_LO12 => add(":tlsdesc_lo12:"),
        elf::R_AARCH64_TLSDESC_CALL => format!(".tlsdesccall {target}\n\tblr\t{base}"),
        _ => return Err(Error::Unprintable(format!("the relocation {}", ty.0))),
    })
}

/// The name and the first operand of a load or a store with a scaled offset.
fn access(word: u32) -> String {
    let (size, operation) = (field(word, 30, 2) as usize, field(word, 22, 2));
    let name = if operation & 1 == 0 { "str" } else { "ldr" };
    if field(word, 26, 1) == 1 {
        let view = if operation >= 2 { 'q' } else { ['b', 'h', 's', 'd'][size] };
        return format!("{name}\t{view}{}", field(word, 0, 5));
    }
    let view = if size == 3 || operation == 2 { 'x' } else { 'w' };
    match operation {
        0 | 1 => format!("{name}{}\t{}", ["b", "h", "", ""][size], register(view, word, 0)),
        _ => format!("ldrs{}\t{}", ["b", "h", "w", ""][size], register(view, word, 0)),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::{PLAIN, readable, relative};

    const SAMPLES: u32 = 1000;

    /// Each instruction that `llvm-mc` accepts in `input`, as text and as bits.
    fn llvm_mc(action: &str, input: impl Iterator<Item = String>) -> Vec<(String, u32)> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, input.map(|line| line + "\n").collect::<String>()).unwrap();
        let mut command = Command::new("llvm-mc-22");
        let output = command.args(["--triple=aarch64", "--show-encoding", action]).arg(file.path());
        let output = String::from_utf8(output.output().unwrap().stdout).unwrap();
        let instruction = |line: &str| {
            let (text, bytes) = line.split_once("// encoding: [")?;
            let digits: String =
                bytes.trim_end_matches(']').rsplit(',').map(|it| &it[2..]).collect();
            Some((text.into(), u32::from_str_radix(&digits, 16).ok()?))
        };
        output.lines().filter_map(instruction).collect()
    }

    /// Seeded instructions of one kind, but for those with no text of their own.
    fn samples(mask: u32, bits: u32) -> Vec<u32> {
        let mut random = fastrand::Rng::with_seed(bits.into());
        let word = |index: u32| {
            // Registers 0 and 31, and small fields, have the most aliases.
            let sparse = random.u32(..) & random.u32(..);
            [random.u32(..), sparse, sparse | 0x1f << 5, sparse | 0x1f][index as usize % 4] & !mask
                | bits
        };
        let bytes = |word: u32| word.to_le_bytes().map(|byte| format!("{byte:#x}")).join(" ");
        let decoded = llvm_mc("--disassemble", (0..SAMPLES).map(word).map(bytes));
        let encoded = llvm_mc("--assemble", decoded.into_iter().map(|(text, _)| text));
        encoded.into_iter().map(|(_, word)| word).collect()
    }

    #[track_caller]
    fn check(words: &[u32], text: impl Fn(u32) -> String) {
        assert!(!words.is_empty());
        let words = || words.iter().copied().filter(|&word| !text(word).starts_with(".inst"));
        let assembled = llvm_mc("--assemble", words().map(&text));
        let assembled: std::collections::HashSet<u32> = assembled.iter().map(|it| it.1).collect();
        let wrong = words().filter(|word| !assembled.contains(word));
        let wrong: Vec<_> = wrong.map(|word| format!("{word:08x} {}", text(word))).collect();
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    #[test]
    fn a_plain_instruction_assembles_to_its_own_bits() {
        check(
            &Vec::from_iter(PLAIN.iter().flat_map(|&(mask, bits)| samples(mask, bits))),
            readable,
        );
    }

    #[test]
    fn so_does_one_that_has_a_distance() {
        let mut words = samples(0xfc00_0000, 0x1400_0000);
        words.extend(samples(0xff00_0010, 0x5400_0000));
        words.extend(samples(0x7c00_0000, 0x3400_0000));
        words.extend([0x10, 0x5c, 0x9c].into_iter().flat_map(|it| samples(0xff << 24, it << 24)));
        check(&words, |word| relative(word).map(|(head, by)| format!("{head}#{by}")).unwrap());
    }
}
