//! Where a call goes on if it throws, from its function's table in `.gcc_except_table`.

use gimli::{DwEhPe, EndianSlice, LittleEndian, Reader};

/// The landing pad for the call at `offset` in a function, as an offset too.
pub(super) fn pad(table: &[u8], offset: u64) -> Option<u64> {
    let mut table = EndianSlice::new(table, LittleEndian);
    let encoding = |table: &mut EndianSlice<'_, _>| table.read_u8().ok().map(DwEhPe);
    // Only code that is split into sections counts its pads from anywhere but its start.
    encoding(&mut table).filter(|base| base.is_absent())?;
    if !encoding(&mut table)?.is_absent() {
        table.skip_leb128().ok()?;
    }
    let format = encoding(&mut table)?;
    let length = table.read_uleb128().ok()?;
    let mut calls = table.split(length.try_into().ok()?).ok()?;
    loop {
        let mut number = || match format {
            gimli::DW_EH_PE_uleb128 => calls.read_uleb128().ok(),
            gimli::DW_EH_PE_udata4 => calls.read_u32().ok().map(u64::from),
            _ => None,
        };
        let (start, length, pad) = (number()?, number()?, number()?);
        if offset.checked_sub(start)? < length {
            return (pad != 0).then_some(pad);
        }
        calls.skip_leb128().ok()?;
    }
}
