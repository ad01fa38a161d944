//! What a cursor needs to know of raw bytes. Numbers and runs of spaces, which are half of the text,
//! are taken eight bytes at a time.

use memchr::memchr2;

/// Whether a byte may be part of a keyword, a number or a bare name.
#[inline(always)]
pub fn is_word(byte: u8) -> bool {
    static IS_WORD: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte < 128 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
            byte += 1;
        }
        table
    };
    IS_WORD[usize::from(byte)]
}

/// The bytes from `at` on, with zeros beyond the end.
#[inline(always)]
pub fn window<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    #[cold]
    #[inline(never)]
    fn padded<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
        std::array::from_fn(|index| text.get(at + index).copied().unwrap_or(0))
    }
    match text.get(at..at + N).and_then(<[u8]>::first_chunk) {
        Some(bytes) => *bytes,
        None => padded(text, at),
    }
}

const fn repeated(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// The value and the count of the one to seven digits that `bytes` start with, and the byte after.
#[inline(always)]
pub fn short_number(bytes: [u8; 8]) -> Option<(u32, usize, u8)> {
    let bytes = u64::from_le_bytes(bytes);
    let digits = bytes ^ repeated(b'0');
    let over_nine = (digits.wrapping_add(repeated(0x80 - 10)) | digits) & repeated(0x80);
    let bits = over_nine.trailing_zeros() & !7;
    if !(8..64).contains(&bits) {
        return None;
    }
    // Each multiplication joins neighbours, of which the lower in memory is the more significant.
    let ones = digits << (64 - bits);
    let twos = ones.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    let value = fours.wrapping_mul(10_000 << 32 | 1) >> 32;
    Some((value as u32, bits as usize / 8, (bytes >> bits) as u8))
}

/// The offset and the first byte of the next token, after any space and comments. Most often it
/// starts the next line.
#[inline(never)]
pub fn next_token(text: &[u8], at: usize) -> (usize, u8) {
    let bytes = u64::from_le_bytes(window(text, at));
    let indent = leading_spaces(bytes >> 8).min(6);
    match (bytes as u8, (bytes >> 8 >> (8 * indent)) as u8) {
        (b'\n', next @ b'!'..) if next != b';' => (at + 1 + indent, next),
        _ => distant_token(text, at),
    }
}

#[inline(never)]
fn distant_token(text: &[u8], mut at: usize) -> (usize, u8) {
    loop {
        match text.get(at) {
            Some(b' ' | b'\n' | b'\r' | b'\t') => {
                at += 1 + leading_spaces(u64::from_le_bytes(window(text, at + 1)));
            }
            Some(b';') => at += line(&text[at..]).len(),
            byte => return (at, byte.copied().unwrap_or(0)),
        }
    }
}

fn leading_spaces(bytes: u64) -> usize {
    (bytes ^ repeated(b' ')).trailing_zeros() as usize / 8
}

/// The first line, without its end.
pub fn line(text: &[u8]) -> &[u8] {
    &text[..memchr2(b'\n', b'\r', text).unwrap_or(text.len())]
}
