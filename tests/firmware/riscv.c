// Start-up, console and measures for RV32, as a program that QEMU runs in user mode. It has no libc,
// and counts no instructions.

#include "measuring.h"

enum { READ = 63, WRITE = 64, EXIT = 93, MAP = 222 };
enum { READ_AND_WRITE = 3, FIXED_AND_ANONYMOUS = 0x32 };
// Where server.c finds its calls, and after them room for a reply.
enum { CALLS = 0x21000000, CALL_BYTES = 1 << 23 };

int main(void);

static long linux_call(long number, long first, long second, long third, long fourth) {
  register long a0 __asm__("a0") = first, a1 __asm__("a1") = second, a2 __asm__("a2") = third;
  register long a3 __asm__("a3") = fourth, a4 __asm__("a4") = -1, a5 __asm__("a5") = 0;
  register long a7 __asm__("a7") = number;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a7) : "memory");
  return a0;
}

void print(const char *text) {
  for (; *text; text++) linux_call(WRITE, 1, (long)text, 1, 0);
}

void stop(int status) { linux_call(EXIT, status, 0, 0, 0); }

void start_measuring(void) {
  volatile uint32_t *own_stack;
  __asm__ volatile("mv %0, sp" : "=r"(own_stack));
  paint_stack(own_stack);
}

void stop_measuring(void) { measure_stack(); }

__attribute__((used)) static void reset(void) {
  EXPECT(linux_call(MAP, CALLS, 2 * CALL_BYTES, READ_AND_WRITE, FIXED_AND_ANONYMOUS) == CALLS);
  for (long length = 0, more = 1; more > 0; length += more) {
    more = linux_call(READ, 0, CALLS + length, CALL_BYTES - length, 0);
  }
  stop(main());
}

__asm__(".globl _start\n_start:\n.option push\n.option norelax\nla gp, __global_pointer$\n.option pop\nj reset");
