/* Lets a program pause of its own accord, so that whoever started it can look at its memory.

   __varloc_pause hands over an address and waits. The answer is a list of words to store. On
   AArch64 a breakpoint instruction pauses too, and hands over the saved registers. */

#ifdef __wasm__
__attribute__((import_module("varloc"), import_name("pause"))) void pause_in_host(void *subject);

void __varloc_pause(void *subject) { pause_in_host(subject); }
#else
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, SPARE_DESCRIPTOR = 200 };

/* An address of 0 ends the list. */
struct Poke {
  uint32_t *address;
  uint64_t word;
};

/* Where the instructions run that breakpoints have replaced. traps.rs knows the size. */
static _Alignas(PAGE) char displaced[16 << 20];
static int channel;
static _Thread_local int is_first_thread;

/* A thread-local symbol's value is its offset, so these two say where the thread's variables start. */
_Thread_local char __varloc_landmark;
char *__varloc_landmark_address;

void __varloc_pause(void *subject) {
  static struct Poke pokes[256];
  const int error = errno;
  /* No subject stands for another thread. */
  subject = is_first_thread ? subject : NULL;
  if (write(channel, &subject, sizeof subject) != sizeof subject)
    _exit(1);
  for (;;) {
    size_t length = 0;
    do {
      const ssize_t got = read(channel, (char *)pokes + length, sizeof pokes - length);
      if (got <= 0)
        _exit(1);
      length += got;
    } while (length % sizeof *pokes);
    for (const struct Poke *poke = pokes; poke < pokes + length / sizeof *pokes; poke++) {
      if (!poke->address) {
        errno = error;
        return;
      }
      *poke->address = poke->word;
    }
  }
}

static void on_trap(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)info;
  __varloc_pause(&((ucontext_t *)context)->uc_mcontext);
}

/* The channel arrives as standard output, and the variable names the file that is to take its place.
   Without the variable, the program runs as any other. */
__attribute__((constructor(101))) static void start(void) {
  extern char __executable_start[], etext[];
  const int anything = PROT_READ | PROT_WRITE | PROT_EXEC;
  const struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
  const char *const output = getenv("VARLOC_AGENT");
  if (!output)
    return;
  is_first_thread = 1;
  __varloc_landmark_address = &__varloc_landmark;
  channel = dup2(STDOUT_FILENO, SPARE_DESCRIPTOR);
  close(STDOUT_FILENO);
  if (open(output, O_WRONLY) != STDOUT_FILENO || unsetenv("VARLOC_AGENT") ||
      sigaction(SIGTRAP, &action, NULL) ||
      mprotect(__executable_start, etext - __executable_start, anything) ||
      mprotect(displaced, sizeof displaced, anything))
    abort();
  __varloc_pause(displaced);
}
#endif
