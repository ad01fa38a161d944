//! Runs a location description against a stopped machine, and forgives nothing that a debugger
//! would not.

use std::ops::Range;

use super::arithmetic::{Type, Value};
use super::expression::{Expression, Op};
use super::{DebugInfo, EntryId};
use crate::bits;
use crate::image::Target;
use crate::machine::{Place, Stopped};

/// Bounds on an expression that loops, and on a frame base or entry value that names itself.
const MAX_OPERATIONS: usize = 10_000;
const MAX_NESTING: u32 = 32;

/// The start of a variable, as a debugger would show it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shown {
    /// As many bytes as were asked for.
    pub bytes: Vec<u8>,
    /// The bytes that no piece describes, which are zero above.
    pub missing: Vec<Range<usize>>,
    /// The offset and address of each piece that is in memory.
    pub addresses: Vec<(usize, u64)>,
    /// Whether any of it was read from the machine, and so is no constant.
    pub live: bool,
}

/// Why there is no value to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The DWARF rightly says that there is none.
    Unavailable,
    /// The DWARF promises one, but a debugger would report this error.
    Unreadable(String),
}

/// Reads the variables of one frame.
pub struct Evaluator<'a> {
    info: &'a DebugInfo,
    target: Target,
    program: &'a mut dyn Stopped,
    frame: usize,
    pc: u64,
    nesting: u32,
    live: bool,
}

/// Where one piece is.
enum Source<'a> {
    Nowhere,
    Memory(u64),
    Register(u16),
    Value(Value),
    Bytes(&'a [u8]),
}

fn unreadable<T>(reason: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Unreadable(reason.into()))
}

impl Shown {
    /// Whether the bits in this range are all described.
    pub fn has(&self, bits: Range<u64>) -> bool {
        let (start, end) = ((bits.start / 8) as usize, bits.end.div_ceil(8) as usize);
        end <= self.bytes.len()
            && self.missing.iter().all(|gap| gap.end <= start || end <= gap.start)
    }
}

impl<'a> Evaluator<'a> {
    /// `pc` is where the frame's locations are looked up: in a caller, just before the return
    /// address.
    pub fn new(
        info: &'a DebugInfo,
        target: Target,
        program: &'a mut dyn Stopped,
        frame: usize,
        pc: u64,
    ) -> Self {
        Evaluator { info, target, program, frame, pc, nesting: 0, live: false }
    }

    /// Reads the first `size` bytes of the object at `location` into `shown`.
    pub fn read(
        &mut self,
        location: &Expression,
        size: usize,
        shown: &mut Shown,
    ) -> Result<(), Failure> {
        shown.bytes.clear();
        shown.bytes.resize(size, 0);
        shown.missing.clear();
        shown.addresses.clear();
        self.live = false;

        let ops = &location.0;
        let (mut next, mut offset) = (0, 0);
        while next < ops.len() && offset < size {
            // To a debugger, an entry value that one piece lacks is an error of the whole.
            let source = self.run(ops, &mut next)?;
            let rest = &ops[next.min(ops.len())..];
            let piece = rest.iter().enumerate().find_map(|(index, op)| match op {
                Op::Piece(length) => Some((next + index + 1, *length as usize)),
                _ => None,
            });
            let (after, length) = piece.unwrap_or((ops.len(), size));
            let range = offset..offset.saturating_add(length).min(size);
            match source {
                Source::Nowhere => shown.missing.push(range.clone()),
                source => self.fill(source, range.clone(), shown)?,
            }
            (next, offset) = (after, range.end);
        }
        if offset < size {
            shown.missing.push(offset..size);
        }
        shown.live = self.live;
        let missing: usize = shown.missing.iter().map(Range::len).sum();
        if missing == size { Err(Failure::Unavailable) } else { Ok(()) }
    }

    /// The value of another variable of this function, such as an array's length.
    pub(super) fn integer_variable(&mut self, id: EntryId) -> Option<u64> {
        let scopes = self.info.function_at(self.pc)?.scope.descendants();
        let variable = scopes.flat_map(|scope| &scope.variables).find(|v| v.id == id)?;
        let size = self.info.types.size(variable.ty?)?.min(8) as usize;
        let mut shown = Shown::default();
        self.read(variable.location.at(self.pc)?, size, &mut shown).ok()?;
        Some(bits::from_bytes(&shown.bytes) as u64)
    }

    /// A value that is narrower than its piece is padded with zeros, whatever its sign.
    fn fill(
        &mut self,
        source: Source<'_>,
        range: Range<usize>,
        shown: &mut Shown,
    ) -> Result<(), Failure> {
        let piece = &mut shown.bytes[range.clone()];
        let bytes = match source {
            Source::Memory(address) => {
                shown.addresses.push((range.start, address));
                return self.memory(address, piece);
            }
            Source::Register(number) => {
                &self.content(Place::Register(number))?.bits.to_le_bytes()[..]
            }
            Source::Value(value) => &value.bits.to_le_bytes()[..],
            Source::Bytes(bytes) => bytes,
            Source::Nowhere => &[],
        };
        let length = bytes.len().min(piece.len());
        piece[..length].copy_from_slice(&bytes[..length]);
        Ok(())
    }

    /// Runs from the operation at `next` to the end of its piece.
    fn run<'e>(&mut self, ops: &'e [Op], next: &mut usize) -> Result<Source<'e>, Failure> {
        let generic = Type::generic(self.target.pointer_bits());
        let mut stack = Stack(Vec::new());
        for _ in 0..MAX_OPERATIONS {
            let Some(op) = ops.get(*next).filter(|op| !matches!(op, Op::Piece(_))) else {
                return Ok(stack
                    .0
                    .pop()
                    .map_or(Source::Nowhere, |top| Source::Memory(top.bits as u64)));
            };
            *next += 1;
            let last = |source| match ops.get(*next) {
                None | Some(Op::Piece(_)) => Ok(source),
                Some(other) => unreadable(format!("`{other}` follows `{op}`")),
            };
            let pushed = match *op {
                Op::Register(number) => return last(Source::Register(number)),
                Op::StackValue => return last(Source::Value(stack.pop()?)),
                Op::Implicit(ref bytes) => return last(Source::Bytes(bytes)),
                Op::Constant(value) => generic.value(value.cast_unsigned()),
                Op::Content(place) => self.content(place)?,
                Op::RegisterOffset(number, offset) => {
                    let base = self.content(Place::Register(number))?.bits;
                    generic.value(base.wrapping_add_signed(offset.into()))
                }
                Op::FrameOffset(offset) => {
                    generic.value(self.frame_base()?.wrapping_add_signed(offset.into()))
                }
                Op::CallFrameAddress => match self.program.canonical_frame_address(self.frame) {
                    Some(address) => generic.value(address.into()),
                    None => return unreadable("the frame has no canonical address"),
                },
                Op::EntryValue(ref location) => self.entry_value(location)?,
                Op::Deref(size) if usize::from(size) <= self.target.pointer_bytes() => {
                    let mut bytes = [0; 8];
                    self.memory(stack.pop()?.bits as u64, &mut bytes[..size.into()])?;
                    generic.value(bits::from_bytes(&bytes))
                }
                Op::ThreadLocal => match self.program.thread_variables() {
                    Some(start) => generic.value(stack.pop()?.bits.wrapping_add(start.into())),
                    None => return unreadable("the thread's variables cannot be found"),
                },
                Op::Pick(index) => stack.top(usize::from(index) + 1)?[0],
                Op::PlusConstant(addend) => {
                    let value = stack.pop()?;
                    value.ty.value(value.bits.wrapping_add(addend.into()))
                }
                Op::Unary(code) => stack.pop()?.unary(code),
                Op::Binary(code) => {
                    let (right, left) = (stack.pop()?, stack.pop()?);
                    // Only lldb reads wasm, and it lets types mix.
                    if self.target == Target::Aarch64 && !left.ty.mixes_with(right.ty) {
                        return unreadable(format!("`{op}` mixes {} and {}", left.ty, right.ty));
                    }
                    left.binary(code, right, generic).ok_or(Failure::Unavailable)?
                }
                Op::Convert(ty) => stack.pop()?.convert(ty),
                Op::Drop => {
                    stack.pop()?;
                    continue;
                }
                Op::Swap | Op::Rotate => {
                    stack.top(if *op == Op::Swap { 2 } else { 3 })?.rotate_right(1);
                    continue;
                }
                Op::Jump { to, conditional } => {
                    if !conditional || stack.pop()?.bits != 0 {
                        *next = to;
                    }
                    continue;
                }
                Op::Deref(_) | Op::Piece(_) | Op::Unsupported(_) => {
                    return unreadable(format!("not every debugger evaluates `{op}`"));
                }
            };
            stack.0.push(pushed);
        }
        unreadable("the expression never ends")
    }

    /// The number that an expression computes, or that the register which it names holds.
    pub(super) fn number(&mut self, expression: &Expression) -> Result<u128, Failure> {
        if self.nesting == MAX_NESTING {
            return Err(Failure::Unavailable);
        }
        self.nesting += 1;
        let source = self.run(&expression.0, &mut 0);
        self.nesting -= 1;
        match source? {
            Source::Nowhere => Err(Failure::Unavailable),
            Source::Memory(address) => Ok(address.into()),
            Source::Register(number) => Ok(self.content(Place::Register(number))?.bits),
            Source::Value(value) => Ok(value.bits),
            Source::Bytes(bytes) => Ok(bits::from_bytes(bytes)),
        }
    }

    fn content(&mut self, place: Place) -> Result<Value, Failure> {
        self.live = true;
        match self.program.read(self.frame, place) {
            Some(word) => Ok(Type::generic(word.width).value(word.bits)),
            None => unreadable(format!("there is no {place}")),
        }
    }

    fn memory(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), Failure> {
        self.live = true;
        let read = self.program.memory(address, buffer);
        read.or_else(|_| unreadable(format!("there is no memory at {address:#x}")))
    }

    fn frame_base(&mut self) -> Result<u128, Failure> {
        match self.info.function_at(self.pc).and_then(|function| function.frame_base.at(self.pc)) {
            Some(expression) => self.number(expression),
            None => unreadable("the function has no frame base"),
        }
    }

    /// Asks the caller what it passed. If it called some other function, that one left by a tail
    /// call, and the answer would be about its arguments.
    fn entry_value(&mut self, location: &Expression) -> Result<Value, Failure> {
        self.live = true;
        let (info, frame) = (self.info, self.frame + 1);
        let back = self.program.frame(frame).ok_or(Failure::Unavailable)?.pc;
        let site = info.function_at(back - 1).and_then(|caller| caller.call_sites.get(&back));
        let (site, callee) = site.zip(info.function_at(self.pc)).ok_or(Failure::Unavailable)?;

        let mut caller = Evaluator::new(info, self.target, self.program, frame, back - 1);
        caller.nesting = self.nesting;
        let calls_us = match (&site.callee, &site.target) {
            (Some(name), _) => callee.symbols.contains(name),
            (None, Some(target)) => caller.number(target)? == callee.range.start.into(),
            (None, None) => false,
        };
        let passed = site.parameters.iter().find(|(place, _)| calls_us && place == location);
        let (_, value) = passed.ok_or(Failure::Unavailable)?;
        Ok(Type::generic(self.target.pointer_bits()).value(caller.number(value)?))
    }
}

struct Stack(Vec<Value>);

impl Stack {
    fn pop(&mut self) -> Result<Value, Failure> {
        let top = self.top(1)?[0];
        self.0.pop();
        Ok(top)
    }

    fn top(&mut self, count: usize) -> Result<&mut [Value], Failure> {
        match self.0.len().checked_sub(count) {
            Some(start) => Ok(&mut self.0[start..]),
            None => unreadable("the DWARF stack runs out"),
        }
    }
}
