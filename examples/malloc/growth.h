/* What the heap's debugging needs from the system: call stacks, a signal, and function names. */
#ifndef GROWTH_H
#define GROWTH_H

#include <stddef.h>
#include <stdio.h>

#pragma GCC visibility push(hidden)

/* Notes the calling thread's stack, from the frame that returns to `caller` outwards. */
void growth_note_stack(const void *caller);

/* The heap's hooks. The first gives the stack that was noted last. */
size_t growth_stack(void *user, void **addresses, size_t max);
void growth_log(void *user, const char *line);

/* From now on, each SIGUSR2 calls `report`, and prints what that logs with names for addresses. */
void growth_listen(size_t (*report)(void));

/* Prints a line for a return address: its function if that is known, and its file and offset. */
void print_frame(FILE *out, const void *address);

#pragma GCC visibility pop

#endif
