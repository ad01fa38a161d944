#include "runtime.h"

#include <cstdarg>
#include <cstdio>
#include <exception>

static const unsigned RUNS = 12;

static unsigned dice;
// One call in this many throws.
static unsigned odds;

unsigned cells[8];
unsigned (*risky_pointer)(int, unsigned) = risky;

static unsigned roll(unsigned sides) { return ((dice = dice * 1664525 + 1013904223) >> 12) % sides; }

void note(char kind, int id, unsigned long long value) noexcept { printf(" %c%d=%llx", kind, id, value); }
bool coin() noexcept { return roll(2); }
bool is_unwinding() noexcept { return std::uncaught_exceptions() > 0; }

unsigned risky(int id, unsigned value) {
  note('r', id, value);
  switch (roll(4 * odds)) {
  case 0: throw Small{value};
  case 1: throw Large{{value}, value / 4.0};
  case 2: throw id;
  case 3: throw "text";
  default: return roll(1000);
  }
}

unsigned risky_variadic(int id, ...) {
  va_list arguments;
  va_start(arguments, id);
  unsigned value = va_arg(arguments, unsigned);
  value += va_arg(arguments, unsigned long long) >> 8;
  va_end(arguments);
  return risky(id, value);
}

void risky_fill(int id, unsigned *words, unsigned count) {
  for (unsigned index = 0; index < count; index++)
    words[index] = roll(1000);
  risky(id, count);
}

void run(int seed, unsigned (*program)(unsigned, unsigned)) {
  for (unsigned number = 0; number < RUNS; number++) {
    printf("seed %d, run %u:", seed, number);
    dice = seed * RUNS + number, odds = 2 + number * number / 4;
    for (unsigned &cell : cells)
      cell = roll(1000);
    try {
      note('=', 0, program(number, seed));
    } catch (const Small &thrown) {
      note('c', 0, thrown.value);
    } catch (...) {
      note('c', 0, 0);
    }
    for (unsigned cell : cells)
      printf(" %x", cell);
    puts("");
  }
}
