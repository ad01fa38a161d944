// Takes the place of `main`, through the linker's `--wrap`. For each byte of standard input it runs the
// real one, and prints on standard error the seconds that this took.
// That leaves out the engine's start-up, which in wasmtime includes compiling the module.

#include <stdio.h>
#include <time.h>

#ifdef __wasi__
// WASI has no clock of CPU time.
#define CLOCK CLOCK_MONOTONIC
#define MAIN(prefix) prefix##__main_argc_argv
#else
#define CLOCK CLOCK_PROCESS_CPUTIME_ID
#define MAIN(prefix) prefix##main
#endif

int MAIN(__real_)(int argc, char **argv);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int MAIN(__wrap_)(int argc, char **argv) {
  fputs("ready\n", stderr);
  while (getchar() != EOF) {
    double started = now();
    int status = MAIN(__real_)(argc, argv);
    if (status != 0)
      return status;
    fprintf(stderr, "%f\n", now() - started);
  }
  return 0;
}
