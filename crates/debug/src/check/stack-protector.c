// Debian builds compiler-rt for wasm with a stack protector, whose symbols its wasi-libc lacks.
// Without these, a program that takes a 128-bit remainder doesn't link, whichever back end made it.

__attribute__((weak)) unsigned long __stack_chk_guard = 0xff0a0d00;
__attribute__((weak)) void __stack_chk_fail(void) { __builtin_trap(); }
