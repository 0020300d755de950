// The part of the API that needs no `std`, on a host and on the board. "image.h" is compiled from
// tools.json and argwall.toml.

#include "image.h"
#include "platform.h"

static argwall_image image;
static argwall_verdict verdict;
static argwall_value caller;
static uint32_t workspace[WORKSPACE_SIZE / 4 + 1];
static char out[ARGWALL_REPLY_SIZE];

static bool out_is(const char *text) { return argwall_text_is(argwall_text_of(out), text); }

static bool out_has(const char *part) {
  size_t length = argwall_text_of(part).length;
  for (const char *at = out; *at; at++) {
    if (argwall_text_is((argwall_text){at, length}, part)) return true;
  }
  return false;
}

static argwall_status check(argwall_call call) {
  return argwall_check(&image, &call, workspace, sizeof workspace, &verdict);
}

static argwall_call order(argwall_text arguments) {
  return (argwall_call){.name = argwall_text_of("order"), .arguments = arguments};
}

static uint32_t find_account(void *user, argwall_text name, const argwall_value *key,
                             argwall_value *record) {
  static uint32_t memory[32];
  argwall_text account;
  (void)user;
  EXPECT(argwall_text_is(name, "account"));
  OK(argwall_get_string(key, "", &account));
  if (argwall_text_is(account, "down")) return 999;
  if (argwall_text_is(account, "unfilled")) return ARGWALL_OK;
  if (!argwall_text_is(account, "mine")) return ARGWALL_ABSENT;
  return argwall_parse(JSON({"owner": "ann"}), memory, sizeof memory, record);
}

static argwall_call pay(argwall_text arguments) {
  return (argwall_call){argwall_text_of("pay"), arguments, &caller, .lookup = find_account};
}

static void bad_images_are_refused(void) {
  static uint8_t copy[1 + sizeof tools_image];
  uint8_t *bytes = copy + 1;
  argwall_image loaded = {{0}};
  EXPECT(argwall_image_load(NULL, 1, &loaded, NULL) == ARGWALL_NULL);
  EXPECT(argwall_image_load(NULL, 0, &loaded, NULL) == ARGWALL_NOT_AN_IMAGE);
  EXPECT(argwall_image_load(tools_image, sizeof tools_image, NULL, NULL) == ARGWALL_NULL);
  for (size_t at = 0; at < sizeof tools_image; at++) bytes[at] = tools_image[at];
  for (size_t at = 0; at < sizeof tools_image; at++) {
    argwall_status cause = at < 4    ? ARGWALL_NOT_AN_IMAGE
                           : at == 4 ? ARGWALL_IMAGE_VERSION
                                     : ARGWALL_IMAGE_DAMAGED;
    EXPECT(argwall_image_load(bytes, at, &loaded, NULL) != ARGWALL_OK);
    bytes[at] ^= 16;
    EXPECT(argwall_image_load(bytes, sizeof tools_image, &loaded, BUFFER(out)) == cause);
    bytes[at] ^= 16;
  }
  EXPECT(out_has("damaged"));
  EXPECT(argwall_image_lists(&loaded, argwall_text_of("order"), NULL) == ARGWALL_BAD_ARGUMENT);
  OK(argwall_image_load(bytes, sizeof tools_image, &loaded, NULL));
  OK(argwall_image_lists(&loaded, argwall_text_of("pay"), &caller));
  EXPECT(argwall_image_lists(&loaded, argwall_text_of("pay"), NULL) == ARGWALL_ABSENT);
}

static void misuse_gives_a_status_and_no_verdict(void) {
  argwall_call call = order(JSON({"confirm": true}));
  size_t size, count;
  OK(argwall_image_workspace_size(&image, call.arguments.length, &size));
  OK(argwall_check(&image, &call, workspace, size, &verdict));
  EXPECT(argwall_check(&image, &call, workspace, 64, &verdict) == ARGWALL_SHORT_BUFFER);
  EXPECT(verdict.kind == ARGWALL_KIND_UNAVAILABLE);
  EXPECT(argwall_get_count(&verdict.arguments, "", &count) == ARGWALL_BAD_ARGUMENT);
  EXPECT(argwall_verdict_reply(&verdict, BUFFER(out)) == ARGWALL_BAD_ARGUMENT);
  EXPECT(argwall_check(&image, &call, (char *)workspace + 1, size, &verdict) == ARGWALL_MISALIGNED);
  EXPECT(argwall_check(&image, &call, workspace, SIZE_MAX, &verdict) == ARGWALL_BAD_ARGUMENT);
  EXPECT(argwall_check(NULL, &call, workspace, size, &verdict) == ARGWALL_NULL);
  EXPECT(argwall_check(&image, NULL, workspace, size, &verdict) == ARGWALL_NULL);
  EXPECT(argwall_check(&image, &call, NULL, size, &verdict) == ARGWALL_NULL);
  EXPECT(argwall_check(&image, &call, workspace, size, NULL) == ARGWALL_NULL);
  EXPECT(check(order((argwall_text){NULL, 2})) == ARGWALL_NULL);
  EXPECT(argwall_image_workspace_size(&image, 0, NULL) == ARGWALL_NULL);
  EXPECT(argwall_verdict_message(NULL, BUFFER(out)) == ARGWALL_NULL);
  EXPECT(argwall_verdict_problem(NULL, 0, NULL, NULL, NULL) == ARGWALL_NULL);
  EXPECT(argwall_get_count(NULL, "", &count) == ARGWALL_NULL);
  EXPECT(argwall_get_count(&caller, NULL, &count) == ARGWALL_NULL);
  EXPECT(argwall_get_count(&caller, "", NULL) == ARGWALL_NULL);
  EXPECT(argwall_value_next(NULL) == ARGWALL_NULL);
  EXPECT(argwall_parse(JSON([1, 2]), workspace, 4, &caller) == ARGWALL_SHORT_BUFFER);
  EXPECT(argwall_parse(JSON([1, ]), workspace, size, &caller) == ARGWALL_MALFORMED);
  EXPECT(argwall_write_string(argwall_text_of("\xff"), BUFFER(out)) == ARGWALL_MALFORMED);
  EXPECT(argwall_write_string(call.name, &(argwall_buffer){NULL, 9, 0}) == ARGWALL_NULL);
  EXPECT(!argwall_text_is(argwall_text_of(NULL), NULL));
  EXPECT(argwall_text_is(argwall_text_of(argwall_status_text(12)), "a buffer is too small"));
}

static void a_refusal_is_written_whole_or_not_at_all(void) {
  argwall_problem problem;
  argwall_buffer buffer = {out, sizeof out, 0};
  EXPECT(check(order(JSON({"count": "\n", "confirm": true}))) == ARGWALL_REFUSED);
  EXPECT(verdict.kind == ARGWALL_KIND_INVALID && !verdict.is_protocol_error);
  EXPECT(argwall_get_json(&verdict.arguments, "", &buffer) == ARGWALL_BAD_ARGUMENT);
  OK(argwall_verdict_problem(&verdict, 0, &problem, &buffer, NULL));
  EXPECT(argwall_text_is(problem.code, "type") && problem.count == 1 && out_is("/count"));
  EXPECT(argwall_verdict_problem(&verdict, 1, &problem, NULL, NULL) == ARGWALL_ABSENT);
  OK(argwall_verdict_reply(&verdict, &buffer));
  size_t length = buffer.length;
  for (buffer.size = 0; buffer.size <= length; buffer.size++) {
    out[buffer.size] = '!';
    EXPECT(argwall_verdict_reply(&verdict, &buffer) == ARGWALL_SHORT_BUFFER);
    EXPECT(buffer.length >= length && out[buffer.size] == '!' && (!buffer.size || !out[0]));
  }
  OK(argwall_verdict_reply(&verdict, &buffer));
  EXPECT(out_has("received \\\"\\\\n\\\".\"}],\"isError\":true"));
  OK(argwall_write_error_result(argwall_text_of("no \"x\""), BUFFER(out)));
  EXPECT(out_has("\"text\":\"no \\\"x\\\"\"}]"));
}

static void values_are_read_exactly(void) {
  const argwall_value *arguments = &verdict.arguments;
  int64_t whole;
  uint64_t large;
  double real;
  bool truth;
  argwall_text text;
  argwall_type type;
  OK(check(order(JSON({"confirm": true, "extra": {"a/b": [-9223372036854775808,
      18446744073709551615, -0.1, 1e999, false, null, "a\u0000b", "\u00e9"]}}))));
  argwall_value list;
  OK(argwall_get_value(arguments, "/extra/a~1b", &list));
  EXPECT(argwall_get_int64(&list, "/0", &whole) == ARGWALL_OK && whole == INT64_MIN);
  EXPECT(argwall_get_uint64(&list, "/1", &large) == ARGWALL_OK && large == UINT64_MAX);
  EXPECT(argwall_get_double(&list, "/2", &real) == ARGWALL_OK && real == -0.1);
  EXPECT(argwall_get_bool(&list, "/4", &truth) == ARGWALL_OK && !truth);
  EXPECT(argwall_get_type(&list, "/5", &type) == ARGWALL_OK && type == ARGWALL_TYPE_NULL);
  EXPECT(argwall_get_string(&list, "/6", &text) == ARGWALL_OK && text.length == 3);
  EXPECT(argwall_get_c_string(&list, "/7", BUFFER(out)) == ARGWALL_OK && out_is("\xc3\xa9"));
  EXPECT(argwall_get_uint64(&list, "/0", &large) == ARGWALL_OUT_OF_RANGE);
  EXPECT(argwall_get_int64(&list, "/1", &whole) == ARGWALL_OUT_OF_RANGE);
  EXPECT(argwall_get_int64(&list, "/2", &whole) == ARGWALL_OUT_OF_RANGE);
  EXPECT(argwall_get_int64(&list, "/3", &whole) == ARGWALL_OUT_OF_RANGE);
  EXPECT(argwall_get_double(&list, "/3", &real) == ARGWALL_OUT_OF_RANGE);
  EXPECT(argwall_get_c_string(&list, "/6", BUFFER(out)) == ARGWALL_OUT_OF_RANGE);
  EXPECT(argwall_get_c_string(&list, "/7", &(argwall_buffer){out, 2, 0}) == ARGWALL_SHORT_BUFFER);
  EXPECT(argwall_get_int64(&list, "/5", &whole) == ARGWALL_WRONG_TYPE);
  EXPECT(argwall_get_int64(&list, "/8", &whole) == ARGWALL_ABSENT);
  EXPECT(argwall_get_int64(&list, "0", &whole) == ARGWALL_BAD_ARGUMENT && whole == INT64_MIN);
}

static void a_handler_sees_only_what_is_forwarded(void) {
  argwall_value member;
  argwall_text key;
  size_t count;
  OK(check(order(JSON({"confirm": true, "count": 8.0, "tags": "[]"}))));
  EXPECT(argwall_verdict_reply(&verdict, BUFFER(out)) == ARGWALL_ABSENT);
  OK(argwall_get_json(&verdict.arguments, "", BUFFER(out)));
  EXPECT(out_is("{\"count\":8,\"tags\":[]}"));
  EXPECT(argwall_get_count(&verdict.arguments, "", &count) == ARGWALL_OK && count == 2);
  EXPECT(argwall_get_value(&verdict.arguments, "/confirm", &member) == ARGWALL_ABSENT);
  EXPECT(argwall_get_value(&verdict.arguments, "/unit", &member) == ARGWALL_ABSENT);
  OK(argwall_get_first(&verdict.arguments, "", &member));
  OK(argwall_value_next(&member));
  EXPECT(argwall_value_next(&member) == ARGWALL_ABSENT);
  EXPECT(argwall_value_key(&member, &key) == ARGWALL_OK && argwall_text_is(key, "tags"));
  EXPECT(argwall_get_first(&member, "", &member) == ARGWALL_ABSENT);
}

static void rules_see_records_and_the_time(void) {
  OK(check(pay(JSON({"key": "k", "account": "mine"}))));
  EXPECT(check(pay(JSON({"key": "k", "account": "none"}))) == ARGWALL_REFUSED);
  EXPECT(verdict.kind == ARGWALL_KIND_NOT_FOUND);
  argwall_call failing[] = {pay(JSON({"key": "k", "account": "down"})),
                            pay(JSON({"key": "k", "account": "unfilled"})),
                            pay(JSON({"key": "k", "account": "mine"}))};
  failing[2].lookup = NULL;
  for (size_t index = 0; index < 3; index++) {
    EXPECT(check(failing[index]) == ARGWALL_REFUSED && verdict.kind == ARGWALL_KIND_UNAVAILABLE);
    EXPECT(argwall_verdict_message(&verdict, BUFFER(out)) == ARGWALL_OK && out_has("look up"));
  }
  OK(check((argwall_call){argwall_text_of("wake"), .now_ms = -1001}));
  EXPECT(check((argwall_call){argwall_text_of("wake"), .now_ms = 0}) == ARGWALL_REFUSED);
}

static void requests_are_split(void) {
  argwall_request request;
  argwall_text message = JSON({"params": {"arguments": [1,, "name": "x"], "name": "\u00e9",
      "requestState": ""}, "method": "a\/b", "id": 1.0});
  OK(argwall_request_read(message, out, 10, &request));
  EXPECT(argwall_text_is(request.id, "1.0") && argwall_text_is(request.method, "a/b"));
  EXPECT(argwall_text_is(request.name, "\xc3\xa9") && request.is_continuation);
  EXPECT(argwall_text_is(request.arguments, "[1,, \"name\": \"x\"]"));
  EXPECT(argwall_request_read(message, out, 9, &request) == ARGWALL_SHORT_BUFFER);
  OK(argwall_request_read(JSON({"method": "m", "params": []}), NULL, 0, &request));
  EXPECT(!request.id.data && !request.name.data && !request.is_continuation);
  argwall_text bad[] = {JSON([]), JSON({"id": x}), JSON({"method": 1}), JSON({} {}),
                        JSON({"params": {"name": "a", "name": "b"}})};
  for (size_t index = 0; index < sizeof bad / sizeof *bad; index++) {
    EXPECT(argwall_request_read(bad[index], NULL, 0, &request) == ARGWALL_MALFORMED);
  }
}

static argwall_gate gate;
static argwall_permit permit;

static argwall_status admit(argwall_text arguments, uint64_t clock_ms) {
  argwall_call call = pay(arguments);
  call.clock_ms = clock_ms;
  return argwall_gate_admit(&gate, &call, workspace, sizeof workspace, &verdict, &permit,
                            BUFFER(out));
}

static argwall_status finish(uint32_t how, argwall_text text) {
  return argwall_permit_finish(&permit, &(argwall_ending){.how = how, .text = text}, 0, BUFFER(out));
}

static void a_gate_replays_masks_and_limits(void) {
  static uint32_t memory[2048];
  static const uint8_t secret[16] = {1};
  argwall_capacity capacity = {.rates = 2, .records = 8};
  argwall_text paid = argwall_text_of("{\"content\": [\r\n], \"structuredContent\": {\"paid\": 1}}");
  argwall_text first = JSON({"key": "1", "account": "mine"});
  size_t size;
  OK(argwall_gate_size(&capacity, &size));
  EXPECT(size < sizeof memory && admit(first, 0) == ARGWALL_BAD_ARGUMENT);
  EXPECT(argwall_gate_init(&image, &capacity, NULL, memory, size, &gate) == ARGWALL_NULL);
  EXPECT(argwall_gate_init(&image, &capacity, secret, memory, size - 1, &gate) ==
         ARGWALL_SHORT_BUFFER);
  OK(argwall_gate_init(&image, &capacity, secret, memory + 1, size, &gate));

  OK(admit(first, 0));
  OK(argwall_get_json(&verdict.arguments, "", BUFFER(out)));
  EXPECT(out_is("{\"account\":\"mine\"}") && finish(0, paid) == ARGWALL_BAD_ARGUMENT);
  OK(finish(ARGWALL_ENDED_WITH_RESULT, paid));
  EXPECT(finish(ARGWALL_ENDED_WITH_RESULT, paid) == ARGWALL_BAD_ARGUMENT);
  EXPECT(admit(first, 0) == ARGWALL_REPLAYED && out_has("{\"paid\": 1}") && out_has("Replayed"));
  EXPECT(!out_has("\n"));
  EXPECT(argwall_get_json(&verdict.arguments, "", BUFFER(out)) == ARGWALL_BAD_ARGUMENT);
  EXPECT(admit(JSON({"key": "1", "account": "other"}), 0) == ARGWALL_REFUSED);
  EXPECT(verdict.kind == ARGWALL_KIND_CONFLICT && out_has("other arguments"));
  EXPECT(admit(JSON({"key": "2", "account": "down"}), 0) == ARGWALL_REFUSED && out_has("look up"));

  OK(admit(JSON({"key": "2", "account": "mine"}), 0));
  EXPECT(finish(ARGWALL_ENDED_WITH_FAILURE, JSON(hunter2)) == ARGWALL_REPLACED);
  EXPECT(out_has("Internal error") && !out_has("hunter2"));
  OK(admit(JSON({"key": "3", "account": "mine"}), 0));
  EXPECT(finish(ARGWALL_ENDED_WITH_RESULT, JSON({"structuredContent": {}})) == ARGWALL_REPLACED);
  EXPECT(out_has("did run") && out_has("paid: required"));
  OK(admit(JSON({"key": "4", "account": "mine"}), 0));
  argwall_ending declined = {.how = ARGWALL_ENDED_WITH_TOOL_ERROR, .text = JSON(No funds.)};
  argwall_buffer reply = {out, 16, 0};
  EXPECT(argwall_permit_finish(&permit, &declined, 0, &reply) == ARGWALL_SHORT_BUFFER);
  reply.size = reply.length;
  EXPECT(argwall_permit_finish(&permit, &declined, 0, &reply) == ARGWALL_SHORT_BUFFER);
  reply.size = reply.length + 1;
  EXPECT(argwall_permit_finish(&permit, &declined, 0, &reply) == ARGWALL_REPLACED);
  EXPECT(out_has("No funds."));
  OK(admit(JSON({"key": "5", "account": "mine"}), 0));
  OK(finish(ARGWALL_ENDED_UNSTARTED, paid));
  EXPECT(admit(JSON({"key": "5", "account": "mine"}), 0) == ARGWALL_REFUSED);
  EXPECT(verdict.kind == ARGWALL_KIND_RATE_LIMITED);
  OK(admit(JSON({"key": "5", "account": "mine"}), 120000));
}

int main(void) {
  static uint32_t memory[64];
  OK(argwall_image_load(tools_image, sizeof tools_image, &image, NULL));
  OK(argwall_parse(JSON({"id": "ann", "scopes": ["pay"]}), memory, sizeof memory, &caller));
  bad_images_are_refused();
  misuse_gives_a_status_and_no_verdict();
  a_refusal_is_written_whole_or_not_at_all();
  values_are_read_exactly();
  a_handler_sees_only_what_is_forwarded();
  rules_see_records_and_the_time();
  requests_are_split();
  a_gate_replays_masks_and_limits();
  return 0;
}
