// What both boards measure a piece of work by, and how they print it.

#include "platform.h"

enum { PAINTED_WORDS = 4096, PAINT = 0x5AC3E10F };

static volatile uint32_t *caller_stack;
static uint32_t instructions, stack_bytes;

// Paints the stack below the caller of the function that this is inlined into, but for that
// function's own frame, which ends at `own_stack`.
__attribute__((always_inline)) static inline void paint_stack(volatile uint32_t *own_stack) {
  caller_stack = __builtin_dwarf_cfa();
  for (volatile uint32_t *word = caller_stack - PAINTED_WORDS; word < own_stack;) *word++ = PAINT;
}

__attribute__((always_inline)) static inline void measure_stack(void) {
  volatile uint32_t *word = caller_stack - PAINTED_WORDS;
  while (*word == PAINT) word++;
  stack_bytes = (uint32_t)(caller_stack - word) * 4;
}

static void print_number(uint32_t number) {
  char digits[11] = {0}, *first = digits + 10;
  do *--first = (char)('0' + number % 10);
  while (number /= 10);
  print(first);
}

void print_measures(void) {
  print(",\"instructions\":"), print_number(instructions);
  print(",\"stack\":"), print_number(stack_bytes);
}
