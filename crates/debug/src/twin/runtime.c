/* The twin's run time: it keeps the twin's stack objects, and logs what happens to variables.

   RUN is 0 or 1. The two runs differ in everything that a program may not rely on: the content
   of uninitialised memory, and the addresses of stack objects. A function is logged until it has
   used QUOTA ticks. FUNCTIONS counts them, and the program is stopped after LIMIT ticks in all. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  JUNK = RUN ? 0xff : 0,
  MAX_FRAMES = 1 << 17,
  MAX_OBJECTS = 1 << 20,
  MAX_HOMES = 1 << 14,
  HOME_BYTES = 512,
  ARENA_BYTES = 64 << 20,
  LOG_BYTES = 1 << 18,
};

/* log.rs reads these. */
enum Kind { ENTER, NOTE, HOME, WRITE, CALL, RESUME, LAND, RETURN, UNWIND, OBJECT };
struct Event {
  uint32_t kind, activation, tick, site, cause, offset, length;
};
static const char CHUNK_MARK[8] = "\0varloc";
static const uint32_t NO_SITE = UINT32_MAX;

struct Object {
  unsigned char *start;
  uintptr_t size;
  uint32_t serial;
};

/* Memory that a variable lives in, and what was last logged of it. */
struct Home {
  const unsigned char *start;
  uint32_t site, size;
  unsigned char logged[HOME_BYTES];
};

struct Frame {
  uint32_t function, activation, tick;
  uint32_t first_object, first_home;
  uint32_t calling;
  int logging;
};

struct Space {
  unsigned char arenas[2][ARENA_BYTES];
  /* Marks the bytes of the arena that were stored to, even if they kept their value. */
  unsigned char stored[ARENA_BYTES];
  struct Frame frames[MAX_FRAMES];
  struct Object objects[MAX_OBJECTS];
  struct Home homes[MAX_HOMES];
};

#include "space.h"

static struct Frame *const frames = SPACE->frames;
static struct Object *const objects = SPACE->objects;
static struct Home *const homes = SPACE->homes;
static unsigned char *const arena = SPACE->arenas[RUN];
static unsigned char *const stored = SPACE->stored;

static uint32_t frame_count, object_count, home_count;
static uint32_t activations, serials;
static uint32_t spent[FUNCTIONS + 1];
static uint64_t ticks;
static unsigned char *next_object = SPACE->arenas[RUN];

static unsigned char log_buffer[LOG_BYTES];
static uint32_t log_length;

/* Instrumented code leaves operands here. */
_Alignas(64) unsigned char __twin_operands[1024];

static void write_all(const void *bytes, size_t length) {
  for (size_t done = 0; done < length;) {
    ssize_t written = write(STDERR_FILENO, (const char *)bytes + done, length - done);
    if (written <= 0)
      abort();
    done += written;
  }
}

static _Noreturn void give_up(const char *message) {
  write_all(message, strlen(message));
  abort();
}

/* The log shares standard error with the program, so each chunk is marked. */
static void flush(void) {
  write_all(CHUNK_MARK, sizeof CHUNK_MARK);
  write_all(&log_length, sizeof log_length);
  write_all(log_buffer, log_length);
  log_length = 0;
}

/* An empty chunk says that the log is whole. */
__attribute__((destructor(101))) static void end_log(void) {
  flush();
  flush();
}

static int in_arena(const void *pointer) { return (uintptr_t)pointer - (uintptr_t)arena < ARENA_BYTES; }

/* The live stack object that `pointer` points into, or just past. */
static const struct Object *object_at(const unsigned char *pointer) {
  if (!in_arena(pointer))
    return NULL;
  uint32_t low = 0, high = object_count;
  while (low < high) {
    uint32_t middle = (low + high) / 2;
    if (objects[middle].start <= pointer)
      low = middle + 1;
    else
      high = middle;
  }
  return low && pointer <= objects[low - 1].start + objects[low - 1].size ? &objects[low - 1] : NULL;
}

static void append(const struct Frame *frame, struct Event event, const void *payload) {
  if (log_length + sizeof event + event.length > LOG_BYTES)
    flush();
  event.activation = frame->activation;
  event.tick = frame->tick;
  memcpy(log_buffer + log_length, &event, sizeof event);
  memcpy(log_buffer + log_length + sizeof event, payload, event.length);
  log_length += sizeof event + event.length;
}

/* Logs an event, after the stack objects that its payload may point to. */
static void log_event(const struct Frame *frame, struct Event event, const void *payload) {
  for (uint32_t offset = 0; offset + sizeof(void *) <= event.length; offset++) {
    const unsigned char *pointer;
    memcpy(&pointer, (const char *)payload + offset, sizeof pointer);
    const struct Object *object = object_at(pointer);
    if (object) {
      uint64_t extent[2] = {(uintptr_t)object->start, object->size};
      append(frame, (struct Event){OBJECT, .site = object->serial, .length = sizeof extent}, extent);
    }
  }
  append(frame, event, payload);
}

static void pop_to(uint32_t count) {
  if (frame_count > count) {
    object_count = frames[count].first_object;
    home_count = frames[count].first_home;
    frame_count = count;
  }
}

/* Advances a frame's clock, and returns the frame if it is being logged. */
static struct Frame *tick(uint32_t number) {
  struct Frame *frame = &frames[number];
  pop_to(number + 1);
  if (++ticks > LIMIT)
    give_up("the program runs for too long; raise --limit if it does end\n");
  /* A frame that is still calling was reached by longjmp. */
  if (!frame->logging || frame->calling != NO_SITE || spent[frame->function] >= QUOTA) {
    frame->logging = 0;
    return NULL;
  }
  spent[frame->function]++;
  frame->tick++;
  return frame;
}

/* Logs the bytes of a home that were written since it was last logged. */
static void scan_home(const struct Frame *frame, struct Home *home, uint32_t cause) {
  static const unsigned char none[HOME_BYTES];
  const unsigned char *marks = in_arena(home->start) ? stored + (home->start - arena) : none;
  for (uint32_t start = 0, end; start < home->size; start = end + 1) {
    for (end = start; end < home->size && (marks[end] || home->start[end] != home->logged[end]);)
      end++;
    if (end > start) {
      struct Event event = {WRITE, .site = home->site, .cause = cause, .offset = start, .length = end - start};
      log_event(frame, event, home->start + start);
      memcpy(home->logged + start, home->start + start, end - start);
    }
  }
}

/* Scans a frame's homes that overlap a range of addresses. Two variables may share a home, so
   the marks are cleared only afterwards, and only by the frame that owns the memory. */
static void scan_homes(const struct Frame *frame, uint32_t cause, uintptr_t start, uintptr_t end) {
  const unsigned char *own = frame->first_object < object_count ? objects[frame->first_object].start : NULL;
  for (int clearing = 0; clearing < 2; clearing++)
    for (struct Home *home = homes + frame->first_home; home < homes + home_count; home++) {
      if ((uintptr_t)home->start >= end || (uintptr_t)home->start + home->size <= start)
        continue;
      if (!clearing)
        scan_home(frame, home, cause);
      else if (own && home->start >= own && in_arena(home->start))
        memset(stored + (home->start - arena), 0, home->size);
    }
}

uint32_t __twin_enter(uint32_t function) {
  if (ticks == 0)
    map_space();
  if (frame_count == MAX_FRAMES)
    give_up("the program's calls are nested too deeply\n");
  frames[frame_count] = (struct Frame){function, activations, 0, object_count, home_count, NO_SITE, 1};
  struct Frame *frame = tick(frame_count++);
  if (frame) {
    activations++;
    append(frame, (struct Event){ENTER, .site = function}, "");
  }
  return frame_count - 1;
}

void __twin_leave(uint32_t number) {
  struct Frame *frame = tick(number);
  if (frame)
    append(frame, (struct Event){RETURN, .site = NO_SITE}, "");
  pop_to(number);
}

void __twin_note(uint32_t number, uint32_t site, uint32_t length) {
  struct Frame *frame = tick(number);
  if (frame)
    log_event(frame, (struct Event){NOTE, .site = site, .length = length}, __twin_operands);
}

void __twin_call(uint32_t number, uint32_t site) {
  struct Frame *frame = tick(number);
  if (frame) {
    append(frame, (struct Event){CALL, .site = site}, "");
    frame->calling = site;
  }
}

/* After an `invoke`, whose destination others may share, `site` is NO_SITE. */
void __twin_resume(uint32_t number, uint32_t site) {
  if (frames[number].calling == NO_SITE) {
    /* Either no call was logged, or setjmp has returned again from a call that wasn't. */
    frames[number].logging &= site == NO_SITE;
    pop_to(number + 1);
    return;
  }
  if (site == NO_SITE || site == frames[number].calling)
    frames[number].calling = NO_SITE;
  struct Frame *frame = tick(number);
  if (frame) {
    append(frame, (struct Event){RESUME, .site = site}, "");
    scan_homes(frame, site, 0, UINTPTR_MAX);
  }
}

/* At a landing pad. On wasm one pad may lead to the next, with no call between them. */
void __twin_land(uint32_t number, uint32_t site) {
  int was_calling = frames[number].calling != NO_SITE;
  frames[number].calling = NO_SITE;
  struct Frame *frame = tick(number);
  if (frame && was_calling)
    append(frame, (struct Event){LAND, .site = site}, "");
  if (frame)
    scan_homes(frame, site, 0, UINTPTR_MAX);
}

/* Before a function passes an exception on to its caller. */
void __twin_unwind(uint32_t number) {
  struct Frame *frame = tick(number);
  if (frame)
    append(frame, (struct Event){UNWIND, .site = NO_SITE}, "");
}

/* After an instruction that may have written anywhere. */
void __twin_rescan(uint32_t number, uint32_t site) {
  struct Frame *frame = tick(number);
  if (frame)
    scan_homes(frame, site, 0, UINTPTR_MAX);
}

void __twin_store(uint32_t number, uint32_t site, unsigned char *start, uintptr_t size) {
  if (in_arena(start) && in_arena(start + size))
    memset(stored + (start - arena), 1, size);
  struct Frame *frame = tick(number);
  if (frame)
    scan_homes(frame, site, (uintptr_t)start, (uintptr_t)start + size);
}

/* At the start and at the end of an object's lifetime. */
void __twin_forget(uint32_t number, uint32_t site, unsigned char *start) {
  const struct Object *object = object_at(start);
  if (object)
    memset(object->start, JUNK, object->size);
  __twin_store(number, site, object ? object->start : NULL, object ? object->size : 0);
}

/* Only a declared variable's address is sure to be readable outside the arena. */
void __twin_home(uint32_t number, uint32_t site, const unsigned char *start, uint32_t size, int declared) {
  struct Frame *frame = tick(number);
  if (!frame)
    return;
  struct Home *home = homes + frame->first_home;
  while (home < homes + home_count && home->site != site)
    home++;
  if (home == homes + MAX_HOMES) {
    frame->logging = 0;
    return;
  }
  home_count += home == homes + home_count;

  const struct Object *object = object_at(start);
  uintptr_t room = object ? (uintptr_t)(object->start + object->size - start) : declared ? size : 0;
  size = size < room ? size : room;
  size = size < HOME_BYTES ? size : HOME_BYTES;
  home->start = start;
  home->site = site;
  home->size = size;
  memcpy(home->logged, start, size);
  log_event(frame, (struct Event){HOME, .site = site, .length = sizeof start}, &start);
  log_event(frame, (struct Event){WRITE, .site = site, .cause = NO_SITE, .length = size}, start);
}

/* Objects are far apart, and the space of a dead one is not reused soon, so that a stray pointer
   doesn't point into the same object in both runs. Live objects stay sorted by address. */
void *__twin_alloca(uint32_t number, uintptr_t size, uint32_t align) {
  pop_to(number + 1);
  const struct Object *top = object_count ? &objects[object_count - 1] : NULL;
  unsigned char *floor = top ? top->start + top->size : arena;
  if (next_object - floor > (arena + ARENA_BYTES - floor) / (RUN ? 701 : 997))
    next_object = floor;
  uintptr_t gap = 16 + (++serials * (RUN ? 2654435761u : 2246822519u) >> 25);
  unsigned char *start = __builtin_align_up(next_object + gap, align);
  if (object_count == MAX_OBJECTS || size >= ARENA_BYTES || !in_arena(start + size))
    give_up("the program's stack objects are too large\n");
  objects[object_count++] = (struct Object){start, size, serials};
  next_object = start + size;
  memset(stored + (start - arena), 0, size);
  return memset(start, JUNK, size);
}

/* These stand for llvm.stacksave and llvm.stackrestore. */
void *__twin_save(void) { return objects + object_count; }

void __twin_restore(void *saved) { object_count = (struct Object *)saved - objects; }
