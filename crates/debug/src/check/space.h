/* What the run times of both kinds of twin share. Each first defines JUNK and `struct Space`, which
   holds all its large tables. RUN is 0 or 1. */

#include <stdint.h>
#include <stdlib.h>

#ifdef __wasm__
/* A wasm object would spell out all these zeros, so they go just below support.c's heap. */
#define SPACE ((struct Space *)0x10000000)
_Static_assert(sizeof(struct Space) <= 0x10000000, "the space ends before the heap");

static void map_space(void) {
  size_t pages = ((uintptr_t)(SPACE + 1) >> 16) + 1, present = __builtin_wasm_memory_size(0);
  if (pages > present && __builtin_wasm_memory_grow(0, pages - present) == SIZE_MAX)
    abort();
}
#else
static struct Space space;
#define SPACE (&space)

static void map_space(void) {}
#endif

/* These are linked first, so that the second bytes of addresses differ between the runs too. */
#define PADDING __attribute__((used, retain)) static
PADDING const char constant_padding[16 + 0x140 * RUN] = {1};
PADDING char data_padding[16 + 0x140 * RUN] = {1};
PADDING char zero_padding[16 + 0x140 * RUN];

/* Instrumented code loads `undef` from this. */
_Alignas(64) unsigned char __twin_junk[256] = {[0 ... 255] = JUNK};
/* What support.c's allocator fills memory with. */
int __varloc_heap_junk = JUNK;
