//! Archives in GNU's format, which is the one that rustc writes for both targets.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_BYTES: usize = 60;
const NAME: Range<usize> = 0..16;
const SIZE: Range<usize> = 48..58;

struct Member<'a> {
    /// Where its header is.
    start: usize,
    /// The header's field: `NAME/`, `/OFFSET` into the long names, or a special member's name.
    name: &'a str,
    data: &'a [u8],
}

impl Member<'_> {
    fn end(&self) -> usize {
        self.start + HEADER_BYTES + self.data.len().next_multiple_of(2)
    }
}

/// An archive of one object, which a linker takes only if it needs `symbol`.
pub fn of_member(name: &str, data: &[u8], symbol: &str) -> Vec<u8> {
    let member = |name: &str, data: &[u8]| {
        let header = format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, data.len());
        [header.as_bytes(), data, &b"\n"[..data.len() % 2]].concat()
    };
    let index = |start: usize| {
        let numbers = [1, start as u32].map(u32::to_be_bytes);
        member("/", &[numbers.as_flattened(), symbol.as_bytes(), b"\0"].concat())
    };
    [MAGIC, &index(MAGIC.len() + index(0).len()), &member(&format!("{name}/"), data)].concat()
}

/// The archive, with `data` in the member whose name ends in `suffix`. That must define the symbols
/// that the old member did, so the index needs only new offsets.
pub fn with_member(archive: &[u8], suffix: &str, data: &[u8]) -> Result<Vec<u8>> {
    let members = members(archive).context("it is not an archive in GNU's format")?;
    let long_names = members.iter().find(|member| member.name == "//");
    let full_name = |member: &Member<'_>| {
        let offset: usize = member.name.strip_prefix('/')?.parse().ok()?;
        long_names?.data.get(offset..)?.split(|&byte| byte == b'/').next()
    };
    let old = (members.iter())
        .find(|member| full_name(member).is_some_and(|name| name.ends_with(suffix.as_bytes())))
        .with_context(|| format!("it has no member *{suffix}"))?;

    let mut new = archive[..old.start + HEADER_BYTES].to_vec();
    new[old.start..][SIZE].copy_from_slice(format!("{:<10}", data.len()).as_bytes());
    new.extend(data);
    new.resize(new.len().next_multiple_of(2), b'\n');
    let new_end = new.len();
    new.extend(archive.get(old.end()..).unwrap_or_default());
    ensure!(u32::try_from(new.len().max(archive.len())).is_ok(), "it is larger than 4 GiB");

    // The index has a count, then for each symbol the start of its member, then the symbols' names.
    if let Some(index) = members.first().filter(|member| member.name == "/") {
        let table = &mut new[index.start + HEADER_BYTES..][..index.data.len()];
        let (count, offsets) =
            table.as_chunks_mut().0.split_first_mut().context("it has no index")?;
        for offset in offsets.iter_mut().take(u32::from_be_bytes(*count) as usize) {
            if let Some(beyond) = (u32::from_be_bytes(*offset) as usize).checked_sub(old.end()) {
                *offset = ((new_end + beyond) as u32).to_be_bytes();
            }
        }
    }
    Ok(new)
}

fn members(archive: &[u8]) -> Option<Vec<Member<'_>>> {
    let mut members = Vec::new();
    let mut start = archive.starts_with(MAGIC).then_some(MAGIC.len())?;
    while start < archive.len() {
        let (header, rest) = archive[start..].split_at_checked(HEADER_BYTES)?;
        let field = |range: Range<usize>| str::from_utf8(&header[range]).ok().map(str::trim_end);
        let data = rest.get(..field(SIZE)?.parse().ok()?)?;
        let member = Member { start, name: field(NAME)?, data };
        start = member.end();
        members.push(member);
    }
    Some(members)
}
