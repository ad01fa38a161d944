//! Little-endian integers of up to 128 bits.

/// The low `width` bits.
pub fn mask(width: u32) -> u128 {
    if width >= 128 { u128::MAX } else { (1 << width) - 1 }
}

/// The low `width` bits of `bits`, read as a signed number.
pub fn signed(bits: u128, width: u32) -> i128 {
    let spare = 128 - width.clamp(1, 128);
    (bits << spare).cast_signed() >> spare
}

/// The integer in the first 16 of `bytes`.
pub fn from_bytes(bytes: &[u8]) -> u128 {
    let mut all = [0; 16];
    let length = bytes.len().min(16);
    all[..length].copy_from_slice(&bytes[..length]);
    u128::from_le_bytes(all)
}

/// The `width` bits of `bytes` from bit `offset` on. Bits past the end read as zero.
pub fn extract(bytes: &[u8], offset: u64, width: u32) -> u128 {
    let rest = bytes.get((offset / 8) as usize..).unwrap_or_default();
    from_bytes(rest) >> (offset % 8) & mask(width)
}
