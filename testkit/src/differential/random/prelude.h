// What every random program starts with. It includes no header, which would double its cost.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;

#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define memcpy __builtin_memcpy
#define memmove __builtin_memmove
#define memset __builtin_memset

static u64 hash;

NOINLINE static void mix(u64 value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15u + 1;
  hash ^= hash >> 29;
}

NOINLINE static void mix_bytes(const void *bytes, u32 size) {
  for (u32 index = 0; index < size; index++)
    mix(((const u8 *)bytes)[index]);
}

// The value, hidden from the optimiser.
static ALWAYS_INLINE u32 hide(u32 value) {
  volatile u32 hidden = value;
  return hidden;
}

static void show(int test) {
  __builtin_printf("test%d: %016llx\n", test, hash);
  hash = 0;
}

