// All that the server needs of a board.

#include <stddef.h>
#include <stdint.h>

// Waits for a byte on the serial port.
char board_receive(void);
void board_send(void *user, const char *bytes, size_t length);
uint64_t board_clock_ms(void *user);
