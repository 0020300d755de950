// The part of the API that needs `std`. It runs in a folder of its own.

#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform.h"

static char out[4096], logged[4096];

static void keep_event(void *user, uint32_t level, const char *line, const char *json) {
  EXPECT(level >= ARGWALL_LOG_WARN && *line);
  snprintf(user, sizeof logged, "%s", json);
}

static argwall_setup setup_of(const char *policy) {
  return (argwall_setup){
      .tools = JSON([{"name": "t", "inputSchema": {"properties": {"v": {"type": "string"}}}}]),
      .policy = argwall_text_of(policy)};
}

static argwall_host *host_of(argwall_setup setup) {
  argwall_host *host;
  OK(argwall_host_new(&setup, &host, NULL));
  return host;
}

static argwall_call call_of(argwall_text arguments) {
  return (argwall_call){argwall_text_of("t"), arguments, .is_local = true};
}

static bool reply_has(const argwall_admission *admission, const char *part) {
  argwall_text reply = argwall_admission_reply(admission);
  snprintf(out, sizeof out, "%.*s", (int)reply.length, reply.data);
  return strstr(out, part);
}

static void mistakes_are_named(void) {
  argwall_host *host = NULL;
  argwall_setup setup = setup_of("[tools.t]\nrat = '1/s'");
  EXPECT(argwall_host_new(&setup, &host, BUFFER(out)) == ARGWALL_SETUP_ERROR && !host);
  EXPECT(strstr(out, "`rate`"));
  argwall_buffer small = {out, 8, 0};
  EXPECT(argwall_host_new(&setup, &host, &small) == ARGWALL_SETUP_ERROR);
  EXPECT(strlen(out) == 7 && small.length > 7);
  setup = setup_of("{\"tools\": {\"t\": {\"lookups\": {\"user\": {\"by\": \"v\"}}}}}");
  EXPECT(argwall_host_new(&setup, &host, BUFFER(out)) == ARGWALL_SETUP_ERROR && strstr(out, "user"));
  setup.lookups = (const char *[]){"other", "user", NULL};
  argwall_host_free(host_of(setup));
  setup.policy_file = "argwall.toml";
  EXPECT(argwall_host_new(&setup, &host, NULL) == ARGWALL_BAD_ARGUMENT);
  EXPECT(argwall_host_new(NULL, &host, NULL) == ARGWALL_NULL);
  argwall_admission *admission = (argwall_admission *)out;
  EXPECT(argwall_host_admit(NULL, NULL, &admission) == ARGWALL_NULL && !admission);
  EXPECT(argwall_admission_finish(NULL, NULL) == ARGWALL_NULL);
  EXPECT(!argwall_admission_verdict(NULL) && !argwall_admission_reply(NULL).data);
  argwall_admission_free(NULL);
  argwall_host_free(NULL);
}

static void a_check_resolves_links_and_reads_the_clock(void) {
  argwall_host *host = host_of(setup_of(
      "[tools.t]\nfields.v.path.roots = ['root']\n"
      "rules = [{check = \"now > timestamp('2020-01-01')\", message = 'm'}]"));
  argwall_image image;
  argwall_verdict verdict;
  size_t size;
  EXPECT(mkdir("root", 0700) == 0 && symlink("..", "root/up") == 0);
  OK(argwall_host_image(host, &image));
  OK(argwall_image_workspace_size(&image, 32, &size));
  void *workspace = malloc(size);
  argwall_call inside = call_of(JSON({"v": "a"})), outside = call_of(JSON({"v": "up/a"}));
  OK(argwall_check(&image, &inside, workspace, size, &verdict));
  EXPECT(argwall_check(&image, &outside, workspace, size, &verdict) == ARGWALL_REFUSED);
  OK(argwall_host_list(host, NULL, BUFFER(out)));
  EXPECT(strstr(out, "\"name\"") && strstr(out, "root"));
  free(workspace);
  argwall_host_free(host);
}

static uint32_t find_user(void *memory, argwall_text name, const argwall_value *key,
                          argwall_value *record) {
  (void)name;
  OK(argwall_get_c_string(key, "", BUFFER(out)));
  return strcmp(out, "ann") ? ARGWALL_ABSENT : argwall_parse(JSON({}), memory, 64, record);
}

static void records_outlive_a_host(void) {
  FILE *file = fopen("argwall.toml", "w");
  fputs("[tools.t]\nidempotency = {key = 'key'}\nlookups.user.by = 'v'\n", file);
  fclose(file);
  argwall_setup setup = setup_of(NULL);
  setup.policy_file = "argwall.toml", setup.lookups = (const char *[]){"user", NULL};
  setup.log = keep_event, setup.log_level = ARGWALL_LOG_WARN, setup.user = logged;
  argwall_host *host = host_of(setup);
  argwall_admission *admission;
  argwall_problem problem;
  uint32_t memory[16];
  argwall_call call = call_of(JSON({"key": "1", "v": "bob"}));
  call.lookup = find_user, call.user = memory;

  EXPECT(argwall_host_admit(host, &call, &admission) == ARGWALL_REFUSED);
  OK(argwall_verdict_problem(argwall_admission_verdict(admission), 0, &problem, NULL, NULL));
  EXPECT(argwall_text_is(problem.code, "notFound") && strstr(logged, "not_found"));
  argwall_ending failure = {.how = ARGWALL_ENDED_WITH_FAILURE, .text = JSON(disk on fire)};
  EXPECT(argwall_admission_finish(admission, &failure) == ARGWALL_BAD_ARGUMENT);
  argwall_admission_free(admission);

  call.arguments = JSON({"key": "1", "v": "ann"});
  OK(argwall_host_admit(host, &call, &admission));
  EXPECT(argwall_admission_finish(admission, &failure) == ARGWALL_REPLACED);
  EXPECT(reply_has(admission, "Internal error") && !reply_has(admission, "fire"));
  EXPECT(strstr(logged, "disk on fire"));
  argwall_admission_free(admission);

  call.arguments = JSON({"key": "2", "v": "ann"});
  OK(argwall_host_admit(host, &call, &admission));
  argwall_ending done = {.how = ARGWALL_ENDED_WITH_RESULT, .text = JSON({"content": [], "n": 7})};
  OK(argwall_admission_finish(admission, &done));
  OK(argwall_get_json(&argwall_admission_verdict(admission)->arguments, "", BUFFER(out)));
  EXPECT(!strcmp(out, "{\"v\":\"ann\"}"));
  argwall_admission_free(admission);
  argwall_host_free(host);

  host = host_of(setup);
  EXPECT(argwall_host_admit(host, &call, &admission) == ARGWALL_REPLAYED);
  EXPECT(reply_has(admission, "\"n\":7"));
  argwall_admission_free(admission);
  argwall_host_free(host);
}

static void *count_admitted(void *host) {
  uintptr_t admitted = 0;
  for (int round = 0; round < 20; round++) {
    argwall_call call = call_of(JSON({}));
    argwall_admission *admission;
    admitted += argwall_host_admit(host, &call, &admission) == ARGWALL_OK;
    argwall_admission_free(admission);
  }
  return (void *)admitted;
}

static void threads_share_a_rate(void) {
  argwall_host *host = host_of(setup_of("tools.t.rate = '30/d'"));
  pthread_t threads[4];
  uintptr_t total = 0;
  for (int each = 0; each < 4; each++) {
    EXPECT(pthread_create(&threads[each], NULL, count_admitted, host) == 0);
  }
  for (int each = 0; each < 4; each++) {
    void *admitted;
    EXPECT(pthread_join(threads[each], &admitted) == 0);
    total += (uintptr_t)admitted;
  }
  EXPECT(total == 30);
  argwall_host_free(host);
}

// Reads a copy of the arguments, which no thread may have had parsed yet.
static void *read_arguments(void *verdict) {
  argwall_value copy = ((const argwall_verdict *)verdict)->arguments;
  argwall_text text;
  OK(argwall_get_string(&copy, "/v", &text));
  EXPECT(argwall_text_is(text, "a\nb"));
  EXPECT(argwall_value_next(&copy) == ARGWALL_ABSENT);
  return NULL;
}

static void threads_share_arguments_that_were_accepted_as_sent(void) {
  argwall_host *host = host_of(setup_of(""));
  argwall_call call = call_of(argwall_text_of("{\"\\u0076\": \"a\\nb\"}"));
  argwall_image image;
  argwall_verdict verdict;
  size_t size;
  OK(argwall_host_image(host, &image));
  OK(argwall_image_workspace_size(&image, call.arguments.length, &size));
  char *memory = malloc(size + 4);
  for (int round = 0; round < 8; round++) {
    pthread_t threads[4];
    OK(argwall_check(&image, &call, memory + round % 2 * 4, size, &verdict));
    EXPECT(verdict.kind == ARGWALL_KIND_NONE && verdict.kind_name.length == 0);
    EXPECT(argwall_verdict_reply(&verdict, BUFFER(out)) == ARGWALL_ABSENT);
    EXPECT(argwall_verdict_problem(&verdict, 0, NULL, NULL, NULL) == ARGWALL_ABSENT);
    for (int each = 0; each < 4; each++) {
      EXPECT(pthread_create(&threads[each], NULL, read_arguments, &verdict) == 0);
    }
    for (int each = 0; each < 4; each++) EXPECT(pthread_join(threads[each], NULL) == 0);
  }
  EXPECT(argwall_check(&image, &call, memory, 64, &verdict) == ARGWALL_SHORT_BUFFER);
  EXPECT(argwall_get_count(&verdict.arguments, "", &(size_t){0}) == ARGWALL_BAD_ARGUMENT);
  call.arguments = JSON({"v": 1});
  EXPECT(argwall_check(&image, &call, memory, size, &verdict) == ARGWALL_REFUSED);
  OK(argwall_verdict_message(&verdict, BUFFER(out)));
  EXPECT(strstr(out, "v: must be a string; received 1."));
  EXPECT(argwall_get_count(&verdict.arguments, "", &(size_t){0}) == ARGWALL_BAD_ARGUMENT);
  free(memory);
  argwall_host_free(host);
}

int main(void) {
  mistakes_are_named();
  a_check_resolves_links_and_reads_the_clock();
  records_outlive_a_host();
  threads_share_a_rate();
  threads_share_arguments_that_were_accepted_as_sent();
  return 0;
}
