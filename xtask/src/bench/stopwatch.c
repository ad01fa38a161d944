// Prints the seconds that a program takes, from its constructors to its end, on standard error.
// That leaves out the engine's start-up, which in wasmtime includes compiling the module.

#include <stdio.h>
#include <time.h>

// WASI has no clock of CPU time.
#ifdef __wasi__
#define CLOCK CLOCK_MONOTONIC
#else
#define CLOCK CLOCK_PROCESS_CPUTIME_ID
#endif

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double started;

__attribute__((constructor)) static void start(void) { started = now(); }

__attribute__((destructor)) static void stop(void) { fprintf(stderr, "%f\n", now() - started); }
