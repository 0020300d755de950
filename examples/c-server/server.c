// A thermostat as an MCP server on stdio. argwall is its only JSON parser.
//
//   cc server.c $(pkg-config --cflags --libs argwall) -o thermostat

#include <argwall.h>
#include <inttypes.h>
#include <stdio.h>

static const char TOOLS[] =
    "[{\"name\": \"set_schedule\", \"description\": \"Replaces a room's daily schedule.\","
    "  \"inputSchema\": {\"type\": \"object\", \"required\": [\"room\", \"periods\"],"
    "    \"properties\": {"
    "      \"room\": {\"enum\": [\"kitchen\", \"study\"]},"
    "      \"periods\": {\"type\": \"array\", \"minItems\": 1, \"maxItems\": 8, \"items\": {"
    "        \"type\": \"object\", \"required\": [\"from\", \"to\", \"celsius\"], \"properties\": {"
    "          \"from\": {\"type\": \"integer\", \"minimum\": 0, \"maximum\": 23},"
    "          \"to\": {\"type\": \"integer\", \"minimum\": 1, \"maximum\": 24},"
    "          \"celsius\": {\"type\": \"number\", \"minimum\": 5, \"maximum\": 30}}}}}}},"
    " {\"name\": \"boost\", \"description\": \"Heats at full power for an hour.\","
    "  \"inputSchema\": {\"type\": \"object\"}}]";

static const char POLICY[] =
    "store = 'memory'\n"
    "[[tools.set_schedule.rules]]\n"
    "check = 'args.periods.all(p, p.from < p.to)'\n"
    "field = 'periods'\n"
    "message = 'must each end after they start'\n"
    "[tools.boost]\n"
    "rate = '2/h'\n"
    "idempotency = { key = 'requestId' }\n";

static char line[65536], result[4096];

// The schema and the rule have passed, so each read succeeds and each value is in range.
static void set_schedule(const argwall_value *arguments, char *said, size_t size) {
  argwall_text room;
  argwall_value period;
  int64_t hours = 0, from, to;
  double warmest = 0, celsius;
  argwall_get_string(arguments, "/room", &room);
  for (argwall_status more = argwall_get_first(arguments, "/periods", &period); more == ARGWALL_OK;
       more = argwall_value_next(&period)) {
    argwall_get_int64(&period, "/from", &from);
    argwall_get_int64(&period, "/to", &to);
    argwall_get_double(&period, "/celsius", &celsius);
    hours += to - from;
    warmest = celsius > warmest ? celsius : warmest;
  }
  snprintf(said, size, "The %.*s is heated for %" PRId64 " hours, to at most %g degrees.",
           (int)room.length, room.data, hours, warmest);
}

static argwall_text run_tool(argwall_text name, const argwall_value *arguments) {
  static int boosts;
  char said[128], quoted[1024];
  if (argwall_text_is(name, "set_schedule")) {
    set_schedule(arguments, said, sizeof said);
  } else {
    snprintf(said, sizeof said, "Boost %d has started.", ++boosts);
  }
  argwall_write_string(argwall_text_of(said), &(argwall_buffer){quoted, sizeof quoted, 0});
  snprintf(result, sizeof result, "{\"content\":[{\"type\":\"text\",\"text\":%s}]}", quoted);
  return argwall_text_of(result);
}

static void respond(argwall_text id, const char *member, argwall_text json) {
  printf("{\"jsonrpc\":\"2.0\",\"id\":%.*s,\"%s\":%.*s}\n", (int)id.length, id.data, member,
         (int)json.length, json.data);
  fflush(stdout);
}

static void fail(argwall_text id, int code, const char *message) {
  snprintf(result, sizeof result, "{\"code\":%d,\"message\":\"%s\"}", code, message);
  respond(id, "error", argwall_text_of(result));
}

static void call_tool(const argwall_host *host, const argwall_request *request) {
  argwall_call call = {.name = request->name, .arguments = request->arguments, .is_local = true};
  argwall_admission *admission;
  argwall_status status = argwall_host_admit(host, &call, &admission);
  const argwall_verdict *verdict = argwall_admission_verdict(admission);
  if (status == ARGWALL_OK) {
    argwall_ending ending = {.how = ARGWALL_ENDED_WITH_RESULT,
                             .text = run_tool(call.name, &verdict->arguments)};
    status = argwall_admission_finish(admission, &ending);
    if (status == ARGWALL_OK) respond(request->id, "result", ending.text);
  }
  if (status == ARGWALL_REFUSED || status == ARGWALL_REPLAYED || status == ARGWALL_REPLACED) {
    respond(request->id, verdict->is_protocol_error ? "error" : "result",
            argwall_admission_reply(admission));
  } else if (status != ARGWALL_OK) {
    fail(request->id, -32603, argwall_status_text(status));
  }
  argwall_admission_free(admission);
}

static void list_tools(const argwall_host *host, argwall_text id) {
  char tools[sizeof result - 16];
  argwall_status status = argwall_host_list(host, NULL, &(argwall_buffer){tools, sizeof tools, 0});
  if (status != ARGWALL_OK) {
    fail(id, -32603, argwall_status_text(status));
    return;
  }
  snprintf(result, sizeof result, "{\"tools\":%s}", tools);
  respond(id, "result", argwall_text_of(result));
}

static void initialize(const argwall_request *request) {
  argwall_text asked = {0};
  argwall_text_member(request->params, "protocolVersion", &asked);
  snprintf(result, sizeof result,
           "{\"protocolVersion\":\"%s\",\"capabilities\":{\"tools\":{}},"
           "\"serverInfo\":{\"name\":\"thermostat\",\"version\":\"1.0.0\"}}",
           argwall_text_is(asked, "\"2025-06-18\"") ? "2025-06-18" : "2025-11-25");
  respond(request->id, "result", argwall_text_of(result));
}

static void serve(const argwall_host *host, argwall_text message) {
  static char room[sizeof line];
  argwall_request request;
  if (argwall_request_read(message, room, sizeof room, &request) != ARGWALL_OK) {
    fail(argwall_text_of("null"), -32700, "Parse error");
  } else if (!request.id.data || !request.method.data) {
    // Notifications and responses get no answer.
  } else if (argwall_text_is(request.method, "initialize")) {
    initialize(&request);
  } else if (argwall_text_is(request.method, "ping")) {
    respond(request.id, "result", argwall_text_of("{}"));
  } else if (argwall_text_is(request.method, "tools/list")) {
    list_tools(host, request.id);
  } else if (argwall_text_is(request.method, "tools/call")) {
    call_tool(host, &request);
  } else {
    fail(request.id, -32601, "Method not found");
  }
}

static void log_event(void *user, uint32_t level, const char *text, const char *json) {
  (void)level, (void)json;
  fprintf(user, "%s\n", text);
}

int main(void) {
  argwall_setup setup = {.tools = argwall_text_of(TOOLS),
                         .policy = argwall_text_of(POLICY),
                         .log = log_event,
                         .log_level = ARGWALL_LOG_WARN,
                         .user = stderr};
  argwall_host *host;
  argwall_status status = argwall_host_new(&setup, &host, &(argwall_buffer){line, sizeof line, 0});
  if (status != ARGWALL_OK) {
    fprintf(stderr, "%s\n%s\n", argwall_status_text(status), line);
    return 2;
  }
  for (int byte = 0; byte != EOF;) {
    size_t length = 0;
    for (; (byte = getchar()) != EOF && byte != '\n'; length++) {
      if (length < sizeof line) line[length] = (char)byte;
    }
    if (length > sizeof line) {
      fail(argwall_text_of("null"), -32600, "The message is too long");
    } else if (length > 1) {
      serve(host, (argwall_text){line, length});
    }
  }
  argwall_host_free(host);
  return 0;
}
