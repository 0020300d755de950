// Checks each line of a calls file, and prints what `argwall check --json` would.
//
// It is built with "image.h" from `argwall compile`, and with these definitions: CALLS, the file;
// WORKSPACE_SIZE; NOW, the Unix time; and GATE, to admit each call to a new gate instead.

#include "image.h"
#include "platform.h"

__asm__(".pushsection .rodata\ncalls: .incbin \"" CALLS "\"\n.byte 0\n.popsection");
extern const char calls[];

static argwall_image image;
static uint32_t workspace[WORKSPACE_SIZE / 4];
static char output[ARGWALL_REPLY_SIZE];

// What is parsed from one line.
static uint32_t pool[4096];
static size_t pool_used;

static argwall_status parse_member(argwall_text object, const char *name, argwall_value *value) {
  argwall_text text;
  size_t size;
  if (argwall_text_member(object, name, &text) != ARGWALL_OK || argwall_text_is(text, "null")) {
    return ARGWALL_ABSENT;
  }
  OK(argwall_parse_size(text, &size));
  OK(argwall_parse(text, pool + pool_used, sizeof pool - pool_used * 4, value));
  pool_used += size / 4;
  return ARGWALL_OK;
}

static argwall_text string_member(argwall_text object, const char *name) {
  argwall_value value;
  argwall_text text = {0};
  if (parse_member(object, name, &value) == ARGWALL_OK) OK(argwall_get_string(&value, "", &text));
  return text;
}

// Every case that has a record calls it `customer`. It is parsed ahead, outside the measures.
static uint32_t look_up(void *found, argwall_text name, const argwall_value *key,
                        argwall_value *record) {
  (void)key;
  EXPECT(argwall_text_is(name, "customer"));
  return found ? argwall_get_value(found, "", record) : ARGWALL_ABSENT;
}

static int64_t now_ms(argwall_text line) {
  argwall_text now = string_member(line, "now");
  EXPECT(!now.data || argwall_text_is(now, "2027-01-01T00:00:00Z"));
  return (now.data ? 1798761600 : NOW) * INT64_C(1000);
}

static void print_string(argwall_text text) {
  static char quoted[ARGWALL_REPLY_SIZE];
  OK(argwall_write_string(text, BUFFER(quoted)));
  print(quoted);
}

static void print_refusal(const argwall_verdict *verdict) {
  static char path[ARGWALL_PATH_SIZE], message[ARGWALL_MESSAGE_SIZE];
  argwall_problem problem;
  print("{\"ok\":false,\"reply\":"), print(output);
  print(",\"kind\":"), print_string(verdict->kind_name);
  OK(argwall_verdict_message(verdict, BUFFER(message)));
  print(",\"message\":"), print_string(argwall_text_of(message));
  print(",\"problems\":[");
  for (size_t index = 0; argwall_verdict_problem(verdict, index, &problem, BUFFER(path),
                                                 BUFFER(message)) == ARGWALL_OK;
       index++) {
    print(index ? ",{\"path\":" : "{\"path\":"), print_string(argwall_text_of(path));
    print(",\"code\":"), print_string(problem.code);
    print(",\"message\":"), print_string(argwall_text_of(message)), print("}");
  }
  print("]");
}

// Leaves a refusal's reply in `output`.
static argwall_status decide(const argwall_call *call, argwall_verdict *verdict) {
  argwall_status status;
#ifdef GATE
  static uint32_t memory[2048];
  static argwall_permit permit;
  static argwall_gate gate;
  static const argwall_capacity capacity = {4, 4, 0};
  OK(argwall_gate_init(&image, &capacity, (const uint8_t *)output, memory, sizeof memory, &gate));
  start_measuring();
  status =
      argwall_gate_admit(&gate, call, workspace, sizeof workspace, verdict, &permit, BUFFER(output));
#else
  start_measuring();
  status = argwall_check(&image, call, workspace, sizeof workspace, verdict);
  if (status == ARGWALL_REFUSED) OK(argwall_verdict_reply(verdict, BUFFER(output)));
#endif
  stop_measuring();
  return status;
}

static void answer(argwall_text line) {
  argwall_value caller, record;
  argwall_text found = {0};
  argwall_verdict verdict;
  pool_used = 0;
  argwall_text_member(line, "found", &found);
  argwall_call call = {
      .name = string_member(line, "name"),
      .arguments = string_member(line, "arguments_text"),
      .caller = parse_member(line, "caller", &caller) == ARGWALL_OK ? &caller : NULL,
      .now_ms = now_ms(line),
      .lookup = look_up,
      .user = parse_member(found, "customer", &record) == ARGWALL_OK ? &record : NULL,
      .is_local = true,
  };
  if (!call.arguments.data) argwall_text_member(line, "arguments", &call.arguments);
  argwall_status status = decide(&call, &verdict);
#if __STDC_HOSTED__
  static uint32_t spare[WORKSPACE_SIZE / 4];
  call.lookup = NULL;
  argwall_verdict unasked;
  EXPECT(argwall_is_valid(&image, &call, spare, sizeof spare) ==
         argwall_check(&image, &call, spare, sizeof spare, &unasked));
#endif
  if (status == ARGWALL_OK) {
    OK(argwall_get_json(&verdict.arguments, "", BUFFER(output)));
    print("{\"ok\":true,\"arguments\":"), print(output);
  } else {
    EXPECT(status == ARGWALL_REFUSED);
    print_refusal(&verdict);
  }
  print_measures();
  print("}\n");
}

int main(void) {
  size_t needed;
  OK(argwall_image_load(tools_image, sizeof tools_image, &image, NULL));
  OK(argwall_image_workspace_size(&image, SIZE_MAX, &needed));
  EXPECT(needed <= sizeof workspace);
  for (const char *start = calls, *end = calls; *end; end++) {
    if (*end != '\n') continue;
    answer((argwall_text){start, (size_t)(end - start)});
    start = end + 1;
  }
  return 0;
}
