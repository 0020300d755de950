#include <stdio.h>
#include <stdlib.h>

#include "platform.h"

void print(const char *text) { fputs(text, stdout); }
void stop(int status) { exit(status); }
void start_measuring(void) {}
void stop_measuring(void) {}
void print_measures(void) {}
