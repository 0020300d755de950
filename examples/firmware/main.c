// A lamp that is an MCP server on its serial port. Each handler gets arguments that have passed the
// schema and the policy, in a struct that `argwall generate` wrote.

#include <string.h>

#include "board.h"
#include "tools.h"

static struct {
  char name[sizeof((tools_rename_arguments *)0)->name];
  tools_set_light_arguments light;
  tools_set_timers_timers timers;
} lamp;

void tools_handle_get_status(const tools_get_status_arguments *arguments, argwall_result *result) {
  (void)arguments;
  argwall_result_add_text(result, "name", lamp.name);
  argwall_result_add_number(result, "brightness", lamp.light.brightness, 0);
  argwall_result_add_text(result, "color", lamp.light.has_color ? lamp.light.color : "#ffffff");
  argwall_result_add_bool(result, "steady", lamp.light.effect == TOOLS_SET_LIGHT_EFFECT_SOLID);
  argwall_result_begin_array(result, "timers");
  for (size_t at = 0; at < lamp.timers.count; at++) {
    argwall_result_begin_object(result, NULL);
    argwall_result_add_number(result, "start", lamp.timers.items[at].start, 0);
    argwall_result_add_number(result, "end", lamp.timers.items[at].end, 0);
    argwall_result_end(result);
  }
}

void tools_handle_set_light(const tools_set_light_arguments *arguments, argwall_result *result) {
  lamp.light = *arguments;
  argwall_result_text(result, "The lamp is at ");
  argwall_result_number(result, arguments->brightness, 0);
  argwall_result_text(result, "%.");
}

void tools_handle_set_timers(const tools_set_timers_arguments *arguments, argwall_result *result) {
  if (lamp.light.effect == TOOLS_SET_LIGHT_EFFECT_BLINK) {
    argwall_result_error(result, "Timers cannot run while the lamp blinks. Call set_light first.");
    return;
  }
  lamp.timers = arguments->timers;
}

void tools_handle_rename(const tools_rename_arguments *arguments, argwall_result *result) {
  (void)result;
  strcpy(lamp.name, arguments->name);
}

void tools_handle_factory_reset(const tools_factory_reset_arguments *arguments, argwall_result *result) {
  (void)arguments, (void)result;
  memset(&lamp, 0, sizeof lamp);
}

int main(void) {
  static const argwall_server_setup setup = {
      .name = "lamp", .version = "1.0.0", .send = board_send, .clock_ms = board_clock_ms};
  static tools_memory memory;
  if (tools_start(&memory, &setup) != ARGWALL_OK) return 1;
  for (;;) {
    char byte = board_receive();
    argwall_server_receive(&memory.server, &byte, 1);
  }
}
