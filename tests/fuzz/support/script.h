/* A trace as lines of text, which can be changed at random or written by hand. It can say whatever an archive
 * can, sense or not. Lines and words that say nothing are passed over, and %0A is a byte in a text.
 *
 *   ranks 4
 *   comm 0,1/2,3                      the next communicator; an intercommunicator has a slash
 *   node 3 1                          rank 3 is on node 1
 *   property * ending=finalized       * is every rank
 *   claim 1000                        the definitions speak of so many more calls than there are
 *   shape -5                          for the reader of the script; see fuzz_calls.c
 *   0 MPI_Send count=1 datatype=MPI_INT comm=MPI_COMM_WORLD thread=1 depth=1 time=10,20 event=KIND,WORD...
 */
#pragma once

#include "format/archive/trace.h"

enum { SCRIPT_MOST_RANKS = 64, SCRIPT_MOST_THREADS = 70 };

struct scripted_trace {
    struct trace trace; /* first, so that a pointer to it is one to all */
    ARRAY(struct call) calls;
    int64_t shape;
};

/* The trace is closed with script_free. NULL if the text has no ranks. */
struct scripted_trace *script_parse(const char *text);
void script_free(struct scripted_trace *script);

/* To be freed. */
char *script_of_trace(struct trace *trace);
