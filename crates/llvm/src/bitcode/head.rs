//! What can be told of a record in a function's block before its operands are known as values.

use super::codes::function as code;
use super::operations::fast_math;
use super::stream::Record;
use crate::error::Result;
use crate::model::{CallKind, Flags};

/// What a record does to the numbers of instructions and of values.
#[derive(PartialEq, Eq)]
pub enum Role {
    NoInstruction,
    WithoutResult,
    WithResult,
    /// It has a result unless its [`CallHead::signature`] returns `void`.
    Call,
}

impl Role {
    #[inline]
    pub fn of(code: u64) -> Role {
        match code {
            code::BLOCK_COUNT
            | code::LOCATION
            | code::SAME_LOCATION
            | code::BUNDLE
            | code::BLOCK_ADDRESS_USERS
            | code::DEBUG_VALUE..=code::DEBUG_DECLARE_VALUE => Role::NoInstruction,
            code::RETURN
            | code::BRANCH
            | code::SWITCH
            | code::INDIRECT_BRANCH
            | code::UNREACHABLE
            | code::STORE
            | code::ATOMIC_STORE
            | code::FENCE
            | code::RESUME
            | code::CLEANUP_RETURN
            | code::CATCH_RETURN => Role::WithoutResult,
            code::CALL | code::INVOKE | code::CALL_BRANCH => Role::Call,
            _ => Role::WithResult,
        }
    }
}

/// What a `call` or an `invoke` has before its callee.
pub struct CallHead {
    pub kind: CallKind,
    pub attributes: u64,
    pub convention: u64,
    pub flags: Flags,
    /// The block where an `invoke` or a `callbr` goes on, and then its others.
    pub targets: Vec<u64>,
    pub signature: u64,
}

impl CallHead {
    #[inline]
    pub fn take(record: &mut Record) -> Result<Self> {
        const TAIL: u64 = 1 << 0;
        const MUST_TAIL: u64 = 1 << 14;
        const NO_TAIL: u64 = 1 << 16;
        const HAS_FLAGS: u64 = 1 << 17;
        const CONVENTIONS: u64 = 0x3ff;
        let [attributes, bits] = record.take_array()?;
        let (kind, convention, targets) = match record.code {
            code::INVOKE => (CallKind::Invoke, bits, record.take_many(2)?.to_vec()),
            code::CALL_BRANCH => {
                let [next, count] = record.take_array()?;
                let targets = [&[next], record.take_many(count)?].concat();
                (CallKind::Branch(targets.len() as u32), bits >> 1, targets)
            }
            _ if bits & NO_TAIL != 0 => (CallKind::NoTail, bits >> 1, Vec::new()),
            _ if bits & MUST_TAIL != 0 => (CallKind::MustTail, bits >> 1, Vec::new()),
            _ if bits & TAIL != 0 => (CallKind::Tail, bits >> 1, Vec::new()),
            _ => (CallKind::Plain, bits >> 1, Vec::new()),
        };
        let flags = if bits & HAS_FLAGS != 0 { fast_math(record.take()?) } else { Flags::empty() };
        let (convention, signature) = (convention & CONVENTIONS, record.take()?);
        Ok(CallHead { kind, attributes, convention, flags, targets, signature })
    }
}
