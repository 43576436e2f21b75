/* The test is that this links, and that the system's loader then finds every function. */
#include <stdio.h>

#include "public_headers.inc"

int main(void) {
  void (*volatile used)(void) = NULL;
  int count = 0;
#define USE(function)                \
  used = (void (*)(void))(function); \
  count += used != NULL;
#include "public_functions.inc"
  printf("%d functions of opdock %s\n", count, od_version());
  return 0;
}
