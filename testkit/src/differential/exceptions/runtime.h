// What generated programs call. It is in another unit, so the optimiser can't tell what throws.

struct Small {
  unsigned value;
};

struct Large : Small {
  double more;
};

// Adds an event to the trace.
void note(char kind, int id, unsigned long long value) noexcept;
// Adds an event, and returns a number or, as the dice decide, throws.
unsigned risky(int id, unsigned value);
unsigned risky_variadic(int id, ...);
extern unsigned (*risky_pointer)(int id, unsigned value);
// The same for a call that is given the memory of a frame.
void risky_fill(int id, unsigned *words, unsigned count);
bool coin() noexcept;
bool is_unwinding() noexcept;

extern unsigned cells[8];

// Prints the traces of a program under several throws of the dice.
void run(int seed, unsigned (*program)(unsigned, unsigned));

struct Guard {
  int id;
  const unsigned &watched;
  ~Guard() { note('~', id, watched); }
};

struct CatchingGuard {
  int id;
  ~CatchingGuard() {
    try {
      risky(id, 1);
    } catch (...) {
      note('!', id, 0);
    }
  }
};

struct ThrowingGuard {
  int id;
  ~ThrowingGuard() noexcept(false) { is_unwinding() ? note('~', id, 0) : void(risky(id, 2)); }
};
