//! The lists of attributes that functions, calls and variables share.
//!
//! A group holds the attributes of one parameter, result or function, and a list names its groups.

use rustc_hash::FxHashMap;

use super::codes::block;
use super::outline::Outline;
use super::stream::{Record, signed, string, undefined, unknown};
use super::types::TypeTable;
use crate::error::{Pos, Result};
use crate::model::{
    Argument, Attribute, AttributeSet, Attributes, Captures, MemoryEffects, ModRef,
};

/// The keyword of each code, from 1.
const KEYWORDS: &str = "align alwaysinline byval inlinehint inreg minsize naked nest noalias \
    nobuiltin nocapture noduplicate noimplicitfloat noinline nonlazybind noredzone noreturn nounwind \
    optsize readnone readonly returned returns_twice signext alignstack ssp sspreq sspstrong sret \
    sanitize_address sanitize_thread sanitize_memory uwtable zeroext builtin cold optnone inalloca \
    nonnull jumptable dereferenceable dereferenceable_or_null convergent safestack argmemonly \
    swiftself swifterror norecurse inaccessiblememonly inaccessiblemem_or_argmemonly allocsize \
    writeonly speculatable strictfp sanitize_hwaddress nocf_check optforfuzzing shadowcallstack \
    speculative_load_hardening immarg willreturn nofree nosync sanitize_memtag preallocated nomerge \
    null_pointer_is_valid noundef byref mustprogress nocallback hot noprofile vscale_range swiftasync \
    nosanitize_coverage elementtype disable_sanitizer_instrumentation nosanitize_bounds allocalign \
    allocptr allockind presplitcoroutine fn_ret_thunk_extern skipprofile memory nofpclass optdebug \
    writable coro_only_destroy_when_complete dead_on_unwind range sanitize_numerical_stability \
    initializes hybrid_patchable sanitize_realtime sanitize_realtime_blocking coro_elide_safe noext \
    nodivergencesource sanitize_type captures dead_on_return sanitize_alloc_token \
    nocreateundeforpoison";

/// The codes of the only records of the two blocks.
const LIST: u64 = 2;
const GROUP: u64 = 3;

/// What a group applies to. Parameters are numbered from 1.
const RESULT: u32 = 0;
const FUNCTION: u32 = u32::MAX;

#[derive(Default)]
pub struct List {
    pub function: AttributeSet,
    pub result: AttributeSet,
    /// Sorted by their numbers.
    parameters: Vec<(u32, AttributeSet)>,
}

impl List {
    /// The set of each parameter in turn, without end.
    pub fn parameters(&self) -> impl Iterator<Item = AttributeSet> {
        let mut listed = self.parameters.iter().peekable();
        let set = move |number| listed.next_if(|(own, _)| *own == number).map(|&(_, set)| set);
        (1..).map(set).map(Option::unwrap_or_default)
    }
}

/// A module's lists, by number. The first is empty. A faulty one is an error only where it is used.
pub struct Lists(Vec<Result<List>>);

impl Lists {
    pub fn read<'a>(
        outline: &Outline,
        types: &TypeTable,
        attributes: &mut Attributes<'a>,
    ) -> Result<Self> {
        let keywords: Vec<_> = KEYWORDS.split(' ').map(str::as_bytes).collect();
        let mut groups = FxHashMap::default();
        outline.for_each_record(block::ATTRIBUTE_GROUPS, |mut record| {
            if record.code != GROUP {
                return Err(record.unknown("attribute"));
            }
            let ([id, subject], mut read) = (record.take_array()?, Ok(()));
            while read.is_ok() && !record.is_empty() {
                read = attribute(&mut record, &keywords, types).map(|it| attributes.push(it));
            }
            let set = read.and(attributes.finish_set(record.pos));
            groups.insert(id, set.map(|set| (subject as u32, set)));
            Ok(())
        })?;
        let mut lists = vec![Ok(List::default())];
        outline.for_each_record(block::ATTRIBUTE_LISTS, |record| {
            if record.code != LIST {
                return Err(record.unknown("attribute"));
            }
            lists.push(list(&record, &groups));
            Ok(())
        })?;
        Ok(Lists(lists))
    }

    #[inline]
    pub fn get(&self, number: u64, user: &Record) -> Result<&List> {
        user.entry(&self.0, number, "attribute list")?.as_ref().map_err(Clone::clone)
    }
}

fn list(record: &Record, groups: &FxHashMap<u64, Result<(u32, AttributeSet)>>) -> Result<List> {
    let group = |id: &u64| {
        groups
            .get(id)
            .cloned()
            .unwrap_or_else(|| Err(undefined(record.pos, "attribute group", *id)))
    };
    let mut sets = record.operands.iter().map(group).collect::<Result<Vec<_>>>()?;
    sets.sort_unstable_by_key(|&(subject, _)| subject);
    if sets.windows(2).any(|two| two[0].0 == two[1].0) {
        return Err(record.invalid("two groups of attributes for one subject"));
    }
    let mut take = |wanted| {
        let index = sets.iter().position(|&(subject, _)| subject == wanted);
        index.map_or(AttributeSet::EMPTY, |index| sets.remove(index).1)
    };
    Ok(List { function: take(FUNCTION), result: take(RESULT), parameters: sets })
}

fn attribute(
    record: &mut Record,
    keywords: &[&'static [u8]],
    types: &TypeTable,
) -> Result<Attribute<'static>> {
    const PLAIN: u64 = 0;
    const WITH_NUMBER: u64 = 1;
    const KEY: u64 = 3;
    const KEY_AND_VALUE: u64 = 4;
    const WITHOUT_TYPE: u64 = 5;
    const WITH_TYPE: u64 = 6;
    const WITH_RANGE: u64 = 7;
    const WITH_RANGES: u64 = 8;
    let (form, pos) = (record.take()?, record.pos);
    if let KEY | KEY_AND_VALUE = form {
        let key = terminated(record)?.into();
        let value = if form == KEY { Vec::new() } else { terminated(record)? };
        return Ok(Attribute::String { key, value: value.into() });
    }
    let code = record.take()?;
    let name = keyword(keywords, code, pos)?;
    let argument = match form {
        PLAIN | WITHOUT_TYPE => Argument::None,
        WITH_NUMBER => numeric(name, record.take()?),
        // The type that an intrinsic or assembly points to may be any, even a function's.
        WITH_TYPE => match types.get(record.take()?, pos) {
            Err(_) if name == b"elementtype" => Argument::None,
            ty => Argument::Type(ty?),
        },
        WITH_RANGE => ranges(record, 1)?,
        WITH_RANGES => record.take().and_then(|count| ranges(record, count))?,
        _ => return Err(unknown(pos, "form of attribute", form)),
    };
    Ok(Attribute::Keyword { name, argument, pos })
}

fn keyword(keywords: &[&'static [u8]], code: u64, pos: Pos) -> Result<&'static [u8]> {
    let name = usize::try_from(code).ok().and_then(|code| keywords.get(code.checked_sub(1)?));
    name.copied().ok_or_else(|| unknown(pos, "attribute", code))
}

/// Takes a string and the zero that ends it.
fn terminated(record: &mut Record) -> Result<Vec<u8>> {
    let length = record.operands.iter().take_while(|&&byte| byte != 0).count();
    let bytes = string(record.take_many(length as u64)?);
    record.take().map(|_zero| bytes)
}

fn numeric(name: &[u8], number: u64) -> Argument {
    match name {
        b"align" | b"alignstack" | b"dereferenceable" | b"dereferenceable_or_null" => {
            Argument::Number(number)
        }
        b"allocsize" => {
            let count = Some(number as u32).filter(|&count| count != u32::MAX);
            Argument::AllocationSize { size: (number >> 32) as u32, count }
        }
        b"memory" => Argument::Memory(memory_effects(number)),
        b"captures" => {
            let of = |bits: u64| Captures { address: bits & 3 != 0, provenance: bits & 12 != 0 };
            Argument::Captures { other: of(number >> 4), result: of(number) }
        }
        _ => Argument::None,
    }
}

/// There are two bits for each kind of memory. The top byte is 0 if `errno` is not among the kinds.
fn memory_effects(number: u64) -> MemoryEffects {
    let kind = |index: u32| {
        let bits = number >> (2 * index);
        ModRef { reads: bits & 1 != 0, writes: bits & 2 != 0 }
    };
    let other = kind(if number >> 56 == 0 { 2 } else { 3 });
    MemoryEffects { arguments: kind(0), inaccessible: kind(1), errno: kind(2), other }
}

/// Takes a width and `count` ranges. Those of over 64 bits are of no use.
fn ranges(record: &mut Record, count: u64) -> Result<Argument> {
    let bits = record.take()?;
    let ranges = (0..count).map(|_| range(record, bits)).collect::<Result<Vec<_>>>()?;
    Ok(ranges.into_iter().collect::<Option<_>>().map_or(Argument::None, Argument::Ranges))
}

/// Takes the bounds of a range of integers that have this many `bits`. None if those are over 64.
pub fn range(record: &mut Record, bits: u64) -> Result<Option<(i64, i64)>> {
    if bits <= 64 {
        return record.take_array().map(|[start, end]| Some((signed(start), signed(end))));
    }
    let lengths = record.take()?;
    record.take_many((lengths >> 32) + u64::from(lengths as u32)).map(|_| None)
}

#[cfg(test)]
mod tests {
    use super::KEYWORDS;
    use crate::tables::KEYWORD_ATTRIBUTES;

    #[test]
    fn each_code_has_a_keyword_that_the_table_decides() {
        assert_eq!(KEYWORDS.split(' ').count(), 105);
        for keyword in KEYWORDS.split(' ') {
            assert!(KEYWORD_ATTRIBUTES.decision(keyword.as_bytes()).is_some(), "{keyword}");
        }
    }
}
