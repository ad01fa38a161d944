/* Linked into the program and into its twin, to take away what would differ between them.

   The heap is at a fixed address, so a pointer into it has the same bits in both. The clocks and
   the sources of seeds are fixed. A program's own definitions take precedence. */

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define WEAK __attribute__((weak))

#ifdef __wasm__
static const uintptr_t HEAP_START = 0x20000000;
static const uintptr_t HEAP_BYTES = 0x50000000;

static int map_heap(uintptr_t end) {
  size_t pages = (end >> 16) + 2, present = __builtin_wasm_memory_size(0);
  return pages <= present || __builtin_wasm_memory_grow(0, pages - present) != SIZE_MAX;
}

/* Rust and Zig have allocators that grow the memory, which must then end at one place in both. */
__attribute__((constructor(101))) static void map_whole_heap(void) {
  map_heap(HEAP_START + HEAP_BYTES);
}
#else
#include <sys/mman.h>

/* Above 4 GiB, so that a pointer which has lost its upper half is seen to be wrong. */
static const uintptr_t HEAP_START = 0x7000000000;
static const uintptr_t HEAP_BYTES = 0x100000000;

static int map_heap(uintptr_t end) {
  static uintptr_t mapped;
  const uintptr_t wanted = __builtin_align_up(end - HEAP_START + 4096, 16 << 20);
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  if (wanted > mapped) {
    void *start = (void *)(HEAP_START + mapped);
    if (mmap(start, wanted - mapped, PROT_READ | PROT_WRITE, flags, -1, 0) != start)
      return 0;
    mapped = wanted;
  }
  return 1;
}
#endif

/* A block is 16 << size_class bytes long, and its header lies just before what the caller gets. */
struct Header {
  struct Header *next_free;
  unsigned char *block;
  size_t size, size_class;
};

static struct Header *free_blocks[64];
/* The heap's first word is a hash of the blocks that were handed out. A compiler may remove an
   allocation, and this tells whether two builds have still put everything in the same place. */
static uintptr_t heap_used = 16;
/* Each run of the twin has its own. */
WEAK int __varloc_heap_junk;

static struct Header *header_of(void *pointer) { return (struct Header *)pointer - 1; }

static void *allocate(size_t align, size_t size) {
  if (size > HEAP_BYTES / 2 || align > HEAP_BYTES / 4) {
    errno = ENOMEM;
    return NULL;
  }
  size_t size_class = 0;
  while ((size_t)16 << size_class < sizeof(struct Header) + size + (align > 16 ? align : 0))
    size_class++;
  unsigned char *block;
  if (free_blocks[size_class]) {
    block = free_blocks[size_class]->block;
    free_blocks[size_class] = free_blocks[size_class]->next_free;
  } else {
    uintptr_t used = heap_used + ((size_t)16 << size_class);
    if (used > HEAP_BYTES || !map_heap(HEAP_START + used)) {
      errno = ENOMEM;
      return NULL;
    }
    block = (unsigned char *)(HEAP_START + heap_used);
    heap_used = used;
  }
  void *pointer = __builtin_align_up(block + sizeof(struct Header), align > 16 ? align : 16);
  *(uint32_t *)HEAP_START = *(uint32_t *)HEAP_START * 31 + (uint32_t)(uintptr_t)pointer;
  *header_of(pointer) = (struct Header){NULL, block, size, size_class};
  return memset(pointer, __varloc_heap_junk, size);
}

WEAK void *malloc(size_t size) { return allocate(16, size); }

WEAK void free(void *pointer) {
  if (pointer) {
    struct Header *header = header_of(pointer);
    memset(pointer, __varloc_heap_junk, header->size);
    header->next_free = free_blocks[header->size_class];
    free_blocks[header->size_class] = header;
  }
}

WEAK void *calloc(size_t count, size_t each) {
  size_t size;
  void *pointer = allocate(16, __builtin_mul_overflow(count, each, &size) ? SIZE_MAX : size);
  return pointer ? memset(pointer, 0, size) : NULL;
}

WEAK void *realloc(void *old, size_t size) {
  void *pointer = allocate(16, size);
  if (pointer && old) {
    memcpy(pointer, old, size < header_of(old)->size ? size : header_of(old)->size);
    free(old);
  }
  return pointer;
}

WEAK void *aligned_alloc(size_t align, size_t size) { return allocate(align, size); }
WEAK void *memalign(size_t align, size_t size) { return allocate(align, size); }
WEAK size_t malloc_usable_size(void *pointer) { return pointer ? header_of(pointer)->size : 0; }

WEAK int posix_memalign(void **result, size_t align, size_t size) {
  *result = allocate(align, size);
  return *result ? 0 : ENOMEM;
}

#ifdef __wasm__
/* wasi-libc's names for its own use. */
WEAK void *__libc_malloc(size_t size) { return malloc(size); }
WEAK void *__libc_calloc(size_t count, size_t each) { return calloc(count, each); }
WEAK void __libc_free(void *pointer) { free(pointer); }
#endif

/* Time passes by a millisecond whenever it is looked at. */
static struct timespec now(void) {
  static long milliseconds;
  milliseconds++;
  return (struct timespec){1000000000 + milliseconds / 1000, milliseconds % 1000 * 1000000};
}

WEAK int clock_gettime(clockid_t clock, struct timespec *result) {
  (void)clock;
  *result = now();
  return 0;
}

WEAK int gettimeofday(struct timeval *restrict result, void *restrict zone) {
  (void)zone;
  struct timespec time = now();
  *result = (struct timeval){time.tv_sec, time.tv_nsec / 1000};
  return 0;
}

WEAK time_t time(time_t *result) {
  time_t seconds = now().tv_sec;
  if (result)
    *result = seconds;
  return seconds;
}

WEAK clock_t clock(void) {
  struct timespec time = now();
  return (time.tv_sec - 1000000000) * CLOCKS_PER_SEC + time.tv_nsec / 1000000 * (CLOCKS_PER_SEC / 1000);
}

WEAK int getentropy(void *buffer, size_t length) {
  static uint32_t state = 1;
  for (size_t i = 0; i < length; i++)
    ((unsigned char *)buffer)[i] = (state = state * 1664525 + 1013904223) >> 24;
  return 0;
}

#ifndef __wasm__
WEAK ssize_t getrandom(void *buffer, size_t length, unsigned flags) {
  (void)flags;
  getentropy(buffer, length);
  return length;
}

/* The unwinder would sort the registered frames on the heap, and the twin has more of them. It
   finds them by their index too. */
void __wrap___register_frame_info(void) {}
void __wrap___deregister_frame_info(void) {}

WEAK pid_t getpid(void) { return 1000; }
#endif
