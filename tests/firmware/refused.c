// Prints why a library that lacks a feature refuses "image.h".

#include "image.h"
#include "platform.h"

int main(void) {
  argwall_image image;
  char reason[80];
  EXPECT(argwall_image_load(tools_image, sizeof tools_image, &image, BUFFER(reason)) ==
         ARGWALL_MISSING_FEATURE);
  print(reason), print("\n");
  return 0;
}
