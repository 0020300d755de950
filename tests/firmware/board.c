// Start-up, console and measures for QEMU's mps2-an386.

#include "measuring.h"

#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88)
#define TIMER ((volatile uint32_t *)0x40000000)
enum { TIMER_CONTROL, TIMER_VALUE, TIMER_RELOAD };
enum { WRITE_STRING = 4, EXIT = 0x20, APPLICATION_EXIT = 0x20026 };

// The timer runs at 25 MHz, and under `-icount shift=6` an instruction takes 64 ns.
enum { TICK_NS = 40, INSTRUCTION_NS = 64 };

extern char data_source[], data_start[], data_end[], bss_end[], stack_top[];
int main(void);

static void semihost(int operation, const void *argument) {
  register int r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { semihost(WRITE_STRING, text); }
void stop(int status) { semihost(EXIT, (uint32_t[]){APPLICATION_EXIT, (uint32_t)status}); }

static uint32_t started_at;

void start_measuring(void) {
  volatile uint32_t *own_stack;
  __asm__ volatile("mov %0, sp" : "=r"(own_stack));
  paint_stack(own_stack);
  started_at = TIMER[TIMER_VALUE];
}

void stop_measuring(void) {
  instructions = (started_at - TIMER[TIMER_VALUE]) * TICK_NS / INSTRUCTION_NS;
  measure_stack();
}

// The count of instructions is right only if a loop of known length measures as such.
static void calibrate(void) {
  uint32_t rounds = 5000;
  TIMER[TIMER_RELOAD] = TIMER[TIMER_VALUE] = UINT32_MAX;
  TIMER[TIMER_CONTROL] = 1;
  start_measuring();
  __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(rounds) : : "cc");
  stop_measuring();
  EXPECT(instructions >= 10000 && instructions < 10020);
}

static void reset(void) {
  COPROCESSOR_ACCESS |= 0xF << 20;
  __asm__ volatile("dsb\n isb" : : : "memory");
  for (volatile char *byte = data_start; byte < bss_end; byte++) {
    *byte = byte < data_end ? data_source[byte - data_start] : 0;
  }
  calibrate();
  stop(main());
}

static void fault(void) { print("the processor faulted\n"), stop(3); }

__attribute__((section(".vectors"), used)) static const struct {
  void *stack;
  void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} VECTORS = {stack_top, reset, fault, fault};
