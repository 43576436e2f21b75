/* A backend that hangs, as does a helper that it starts, where STUCK_IN says: "load" or "allocate".
 * Both keep the pipe STUCK_PIPE open for as long as they live, and write their ids to it. */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "heap_backend.h"

static void hang(void) {
  const char* path = getenv("STUCK_PIPE");
  const int witness = path != NULL ? open(path, O_WRONLY | O_NONBLOCK) : -1;
  if (fork() < 0) abort();
  /* So that a test that fails leaves nothing for good. */
  alarm(240);
  dprintf(witness, "%d\n", (int)getpid());
  for (;;) pause();
}

static od_status* allocate(od_device_handle device, uint64_t bytes, od_memory* memory) {
  (void)device, (void)bytes, (void)memory;
  hang();
  return NULL;
}

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  const char* place = getenv("STUCK_IN");
  od_plugin* table = &heap_backend_open(host)->table;
  if (place != NULL && strcmp(place, "load") == 0) hang();
  table->allocate = allocate;
  return table;
}
