// The C library as a contender in benches/compare.rs, which loads this as a shared object.

#include <argwall.h>
#include <stdlib.h>

enum { LONGEST_CALL = 1 << 20 };

typedef struct {
  argwall_image image;
  void *workspace;
  size_t size;
} server;

// `bytes` must outlive the server, which is never freed.
server *load(const uint8_t *bytes, size_t length) {
  server *it = calloc(1, sizeof *it);
  if (!it || argwall_image_load(bytes, length, &it->image, NULL) != ARGWALL_OK ||
      argwall_image_workspace_size(&it->image, LONGEST_CALL, &it->size) != ARGWALL_OK ||
      !(it->workspace = malloc(it->size)))
    abort();
  return it;
}

bool yes_or_no(server *it, const char *name, size_t name_length, const char *json, size_t length) {
  argwall_call call = {.name = {name, name_length}, .arguments = {json, length}};
  return argwall_is_valid(&it->image, &call, it->workspace, it->size) == ARGWALL_OK;
}

bool verdict(server *it, const char *name, size_t name_length, const char *json, size_t length) {
  argwall_call call = {.name = {name, name_length}, .arguments = {json, length}};
  argwall_verdict found;
  if (argwall_check(&it->image, &call, it->workspace, it->size, &found) == ARGWALL_OK) return true;
  char message[ARGWALL_MESSAGE_SIZE];
  argwall_buffer out = {.data = message, .size = sizeof message};
  if (argwall_verdict_message(&found, &out) != ARGWALL_OK) abort();
  return false;
}

// The same, and an accepted call's arguments are read, as a handler would.
bool verdict_and_read(server *it, const char *name, size_t name_length, const char *json,
                      size_t length) {
  argwall_call call = {.name = {name, name_length}, .arguments = {json, length}};
  argwall_verdict found;
  argwall_type type;
  return argwall_check(&it->image, &call, it->workspace, it->size, &found) == ARGWALL_OK &&
         argwall_get_type(&found.arguments, "", &type) == ARGWALL_OK;
}
