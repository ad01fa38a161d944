//! The frames of a stopped wasm program, and what each sees.

use wasmtime::{AsContextMut, FrameHandle, Memory, Module, Val, WasmBacktrace};

use super::host::{BACKTRACE_FRAMES, StoreContext};
use crate::image::Image;
use crate::machine::{Place, Word};

/// The frames that are in a module, innermost first.
///
/// A component has other modules too, which adapt the main one's imports. And WASI calls back into
/// it to allocate, so its frames may lie on both sides of the host's.
pub fn stack(store: &mut StoreContext<'_>, module: &Module) -> Vec<FrameHandle> {
    let mut frames = all(store);
    frames.retain(|frame| is_in(store, frame, module));
    frames
}

/// Like [`stack`], once the stack has overflowed. The frame that didn't fit is only half made, and
/// can't be read.
pub fn overflowed_stack(store: &mut StoreContext<'_>, module: &Module) -> Vec<FrameHandle> {
    all(store).into_iter().skip(1).filter(|frame| is_in(store, frame, module)).collect()
}

fn all(store: &mut StoreContext<'_>) -> Vec<FrameHandle> {
    let mut frames = Vec::new();
    for exit in store.debug_exit_frames().collect::<Vec<_>>() {
        frames.extend(std::iter::successors(Some(exit), |frame| frame.parent(&mut *store).ok()?));
    }
    // A start function's caller is wasmtime's own code. It is listed as some wasm function, and to
    // read it crashes wasmtime. A backtrace leaves it out.
    let real = WasmBacktrace::force_capture(&*store).frames().len();
    if real < BACKTRACE_FRAMES {
        frames.truncate(real);
    }
    frames
}

/// At a breakpoint, the innermost frame, if that is in the module.
pub fn innermost(store: &mut StoreContext<'_>, module: &Module) -> Option<FrameHandle> {
    let frame = store.debug_exit_frames().next()?;
    is_in(store, &frame, module).then_some(frame)
}

fn is_in(store: &mut StoreContext<'_>, frame: &FrameHandle, module: &Module) -> bool {
    matches!(frame.module(store.as_context_mut()), Ok(Some(it)) if Module::same(it, module))
}

/// The frame's pc, as a code address.
pub fn pc(store: impl AsContextMut, image: &Image, frame: &FrameHandle) -> Option<u64> {
    let (_, pc) = frame.wasm_function_index_and_pc(store).ok()??;
    u64::from(pc.raw()).checked_sub(image.code_offset)
}

/// What a place holds, if the frame has that place and it holds a number or a vector.
pub fn read(mut store: impl AsContextMut, frame: &FrameHandle, place: Place) -> Option<Word> {
    let value = match place {
        Place::Local(index) if index < frame.num_locals(&mut store).ok()? => {
            frame.local(store, index).ok()?
        }
        Place::Operand(index) if index < frame.num_stacks(&mut store).ok()? => {
            frame.stack(store, index).ok()?
        }
        Place::Global(index) => {
            frame.instance(&mut store).ok()?.debug_global(&mut store, index)?.get(store)
        }
        _ => return None,
    };
    word(value)
}

/// The bits of a number or a vector.
pub fn word(value: Val) -> Option<Word> {
    let (bits, width) = match value {
        Val::I32(value) => (value.cast_unsigned().into(), 32),
        Val::I64(value) => (value.cast_unsigned().into(), 64),
        Val::F32(bits) => (bits.into(), 32),
        Val::F64(bits) => (bits.into(), 64),
        Val::V128(value) => (value.as_u128(), 128),
        _ => return None,
    };
    Some(Word { bits, width })
}

/// The memory that the frame's addresses refer to.
pub fn memory(mut store: impl AsContextMut, frame: &FrameHandle) -> Option<Memory> {
    frame.instance(&mut store).ok()?.debug_memory(store, 0)
}
