// A generated server that answers a list of calls, each measured by itself. With CHECK_ONLY it has
// no JSON-RPC, and only checks them. The list and the replies lie outside the firmware's memory.

#include "platform.h"
#include "tools.h"

#ifdef __linux__
#include <stdio.h>
static char calls[1 << 24], reply[1 << 20];
#else
#define calls ((const char *)0x21000000)
#define reply ((char *)0x21800000)
#endif

static tools_memory memory;
static char *reply_end;
static uint64_t clock_now;

static void send(void *user, const char *bytes, size_t length) {
  char *end = reply_end;
  (void)user;
  while (length--) *end++ = *bytes++;
  reply_end = end;
}

static uint64_t clock_ms(void *user) { return (void)user, clock_now; }
static int64_t unix_seconds(void *user) { return (void)user, NOW; }

// The next text, which follows its length in four bytes.
static argwall_text next(const char **list) {
  argwall_text text = {*list + 4, 0};
  for (int at = 3; at >= 0; at--) text.length = text.length << 8 | (unsigned char)(*list)[at];
  *list = text.data + text.length;
  return text;
}

static void set_caller(argwall_text json) {
#if READS_CALLER
  static uint32_t tokens[256];
  static argwall_value caller;
  EXPECT(!json.length || argwall_parse(json, tokens, sizeof tokens, &caller) == ARGWALL_OK);
  EXPECT(argwall_server_set_caller(&memory.server, json.length ? &caller : NULL) == ARGWALL_OK);
#endif
  (void)json;
}

int main(void) {
  static const argwall_server_setup setup = {"measured", "1", send, clock_ms, unix_seconds, NULL, 0};
#ifdef __linux__
  EXPECT(fread(calls, 1, sizeof calls, stdin) < sizeof calls);
#endif
  EXPECT(tools_start(&memory, &setup) == ARGWALL_OK);
  for (const char *list = calls;;) {
    argwall_text caller = next(&list), name = next(&list), arguments = next(&list), request = next(&list);
    if (!request.length) return 0;
    set_caller(caller);
    // A file of calls keeps no state, so each comes after every rate has forgotten the last.
    clock_now += (uint64_t)1 << 40;
    reply_end = reply;
    start_measuring();
#if CHECK_ONLY
    argwall_checked checked;
    argwall_buffer message = {reply, ARGWALL_MESSAGE_SIZE, 0};
    argwall_status status = argwall_server_check(&memory.server, name, arguments, &checked, &message);
#else
    argwall_status status = argwall_server_receive(&memory.server, request.data, request.length);
    (void)name, (void)arguments;
#endif
    stop_measuring();
    EXPECT(status == ARGWALL_OK || (CHECK_ONLY && status == ARGWALL_REFUSED));
    *reply_end = 0;
    print(reply), print("{\"\":0"), print_measures(), print("}\n");
  }
}
