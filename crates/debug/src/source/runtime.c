/* The run time of the source's twin. It keeps the frames and the stack objects, and pauses at the
   places that are watched. runs.rs reads these structures.

   RUN is 0 or 1. The two runs differ in everything that a program may not rely on: the content
   of uninitialised memory, and the addresses of stack objects. KEYS counts what can be watched,
   and the program is stopped after LIMIT moments. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  JUNK = RUN ? 0xff : 0,
  FRAME_BYTES = 32 << 20,
  MAX_OBJECTS = 1 << 21,
  ARENA_BYTES = 64 << 20,
};

/* Each field has the same offset on both targets. */
#define WORD _Alignas(8)

struct Object {
  WORD unsigned char *start;
  WORD uint32_t size;
  uint32_t is_live;
};

struct Frame {
  WORD struct Frame *caller;
  /* The last moment that it has reached. */
  WORD uint32_t site;
  uint32_t first_object;
  WORD struct Frame *end;
  /* The addresses of its variables, which the function stores itself. */
  WORD uint64_t homes[];
};

struct Space {
  WORD uint64_t clock;
  WORD struct Frame *current;
  WORD uint32_t object_count;
  /* Sorted by address. */
  WORD struct Object objects[MAX_OBJECTS];
  uint32_t watched[KEYS + 1];
  WORD unsigned char frames[FRAME_BYTES];
  unsigned char arenas[2][ARENA_BYTES];
};

#include "space.h"

static unsigned char *const arena = SPACE->arenas[RUN];
static unsigned char *next_object;
static uint32_t serial;

void __varloc_pause(void *subject);

static _Noreturn void give_up(const char *message) {
  (void)!write(STDERR_FILENO, message, strlen(message));
  abort();
}

/* The frames above this one have returned, or were left by an exception or by longjmp. */
static void pop_to(struct Frame *frame) {
  for (; SPACE->current > frame; SPACE->current = SPACE->current->caller)
    SPACE->object_count = SPACE->current->first_object;
}

/* Most objects are small, and a call of memset would take longer than all the rest. There is a gap
   after each object, which may be filled too. */
static void spoil(unsigned char *start, uintptr_t size) {
  if (size <= 16)
    __builtin_memset_inline(start, JUNK, 16);
  else
    memset(start, JUNK, size);
}

struct Frame *__twin_enter(uint32_t homes) {
  if (!next_object) {
    map_space();
    next_object = arena;
    __varloc_pause(SPACE);
  }
  struct Frame *frame = SPACE->current ? SPACE->current->end : (struct Frame *)SPACE->frames;
  unsigned char *end = (unsigned char *)(frame->homes + homes);
  if (end > SPACE->frames + FRAME_BYTES)
    give_up("the program's calls are nested too deeply\n");
  *frame = (struct Frame){SPACE->current, UINT32_MAX, SPACE->object_count, (struct Frame *)end};
  for (volatile uint64_t *home = frame->homes; home < frame->homes + homes; home++)
    *home = 0;
  return SPACE->current = frame;
}

void __twin_leave(struct Frame *frame) { pop_to(frame->caller); }

void __twin_at(struct Frame *frame, uint32_t site, uint32_t key) {
  pop_to(frame);
  frame->site = site;
  if (++SPACE->clock > LIMIT)
    give_up("the program runs for too long; raise --limit if it does end\n");
  if (SPACE->watched[key])
    __varloc_pause(SPACE);
}

/* Objects are far apart, and the space of a dead one is not reused soon, so that a stray pointer
   doesn't point into the same object in both runs. */
void *__twin_alloca(struct Frame *frame, uintptr_t size, uint32_t align) {
  pop_to(frame);
  struct Object *object = SPACE->objects + SPACE->object_count++;
  unsigned char *floor = object > SPACE->objects ? object[-1].start + object[-1].size : arena;
  if (next_object - floor > (arena + ARENA_BYTES - floor) / (RUN ? 701 : 997))
    next_object = floor;
  uintptr_t gap = 16 + (++serial * (RUN ? 2654435761u : 2246822519u) >> 26);
  unsigned char *start = __builtin_align_up(next_object + gap, align);
  if (SPACE->object_count == MAX_OBJECTS || size >= ARENA_BYTES || start + size + 16 > arena + ARENA_BYTES)
    give_up("the program's stack objects are too large\n");
  *object = (struct Object){start, size, 1};
  next_object = start + size;
  spoil(start, size);
  return start;
}

/* At the start and at the end of an object's lifetime. */
void __twin_lifetime(struct Frame *frame, unsigned char *start, uint32_t is_live) {
  uint32_t low = frame->first_object, high = SPACE->object_count;
  while (low < high) {
    struct Object *middle = &SPACE->objects[(low + high) / 2];
    if (middle->start == start) {
      middle->is_live = is_live;
      spoil(start, middle->size);
      return;
    }
    *(middle->start < start ? &low : &high) = (low + high) / 2 + (middle->start < start);
  }
}

/* These stand for llvm.stacksave and llvm.stackrestore. */
void *__twin_save(void) { return SPACE->objects + SPACE->object_count; }

void __twin_restore(void *saved) { SPACE->object_count = (struct Object *)saved - SPACE->objects; }
