// Start-up, a serial port and a clock for QEMU's mps2-an386, a Cortex-M4.

#include "board.h"

#define UART ((volatile uint32_t *)0x40004000)
enum { UART_DATA, UART_STATE, UART_CONTROL, UART_DIVIDER = 4 };
enum { SEND_IS_FULL = 1, RECEIVE_IS_FULL = 2, SEND_AND_RECEIVE = 3 };
#define SYSTICK ((volatile uint32_t *)0xE000E010)
enum { SYSTICK_CONTROL, SYSTICK_RELOAD, TICKS_PER_MS = 25000 };
#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88)

extern char data_source[], data_start[], data_end[], bss_end[], stack_top[];
int main(void);

static volatile uint64_t milliseconds;

char board_receive(void) {
  while (!(UART[UART_STATE] & RECEIVE_IS_FULL)) {}
  return (char)UART[UART_DATA];
}

void board_send(void *user, const char *bytes, size_t length) {
  (void)user;
  while (length--) {
    while (UART[UART_STATE] & SEND_IS_FULL) {}
    UART[UART_DATA] = (unsigned char)*bytes++;
  }
}

uint64_t board_clock_ms(void *user) {
  (void)user;
  __asm__ volatile("cpsid i" : : : "memory");
  uint64_t now = milliseconds;
  __asm__ volatile("cpsie i" : : : "memory");
  return now;
}

static void tick(void) { milliseconds = milliseconds + 1; }

static void halt(void) {
  for (;;) {}
}

static void reset(void) {
  COPROCESSOR_ACCESS |= 0xF << 20;
  __asm__ volatile("dsb\n isb" : : : "memory");
  for (volatile char *byte = data_start; byte < bss_end; byte++) {
    *byte = byte < data_end ? data_source[byte - data_start] : 0;
  }
  UART[UART_DIVIDER] = 217, UART[UART_CONTROL] = SEND_AND_RECEIVE;
  // QEMU holds input back until the data register has been read once.
  (void)UART[UART_DATA];
  SYSTICK[SYSTICK_RELOAD] = TICKS_PER_MS - 1, SYSTICK[SYSTICK_CONTROL] = 7;
  main();
  halt();
}

__attribute__((section(".vectors"), used)) static const struct {
  void *stack;
  void (*handlers[15])(void);
} VECTORS = {stack_top, {reset, halt, halt, [14] = tick}};
