// What the portable tests need of a machine. hosted.c and ../firmware/board.c each provide it.

#include <argwall.h>

void print(const char *text);
void stop(int status);

// Around a piece of work. Afterwards a board prints its cost, as further members of a JSON object.
void start_measuring(void);
void stop_measuring(void);
void print_measures(void);

#define TEXT_OF(tokens) #tokens
#define LINE_TEXT(line) TEXT_OF(line)
#define EXPECT(condition) \
  ((condition) ? (void)0 : (print(__FILE__ ":" LINE_TEXT(__LINE__) ": " #condition "\n"), stop(1)))
#define OK(call) EXPECT((call) == ARGWALL_OK)
#define BUFFER(array) (&(argwall_buffer){array, sizeof array, 0})
#define JSON(...) argwall_text_of(#__VA_ARGS__)
