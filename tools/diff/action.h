/* What a rank did, in terms that mean the same in any run: a message, a part in a collective, an access to a
 * window or a file, a query, or a call that the library refused. */
#pragma once

#include "format/match/transfer.h"

enum action_kind { ACTION_MESSAGE, ACTION_COLLECTIVE, ACTION_ACCESS, ACTION_QUERY, ACTION_REFUSAL };

/* The inputs of a reduction, by position. */
struct operands {
    int holders, count;
    struct operand {
        int rank;
        int64_t hash;
    } items[];
};

/* A hash is 0 where it is unknown, or where a fault of the application's makes it mean nothing. */
struct action {
    struct action *next;
    struct action
        *counterpart; /* its own copy of the twin that it differs from, while it looks for another */
    uint64_t key;     /* the n-th with this key in one run is the twin of the n-th in the other */
    int run;
    enum action_kind kind;

    struct call_place place; /* where it began */
    struct call_place taker; /* the call that asked for the output: for a message, the receive */
    int64_t taken_at;        /* the number of the call that completed that */

    /* The arguments. */
    int64_t comm; /* by the run's own number, so not to be compared */
    uint64_t members, details;
    int64_t peer; /* destination, root or target, in MPI_COMM_WORLD; negative if there is none */
    int64_t tag, op, offset, bytes_in, bytes_out;
    enum handle scalar; /* the first of its datatype */

    int64_t input, output;
    uint64_t causes;  /* of all that decides the output, on all ranks */
    uint64_t results; /* of the outputs on all ranks */
    bool may_round;
    bool follows_race; /* a rank that takes part has been in one */
    char *text;        /* a query and its answer */

    /* Only where the run has payloads. */
    struct transfer *giving, *taking;
    struct operands *operands;
};

struct action *action_copy(const struct action *action);
void action_free(void *value);
void operands_release(struct operands *operands);

/* Equal for two actions that were asked for alike, whatever their data. */
uint64_t action_shape(const struct action *action);

/* "1 KiB to rank 2, tag 7, on world". To be freed. */
char *action_describe(const struct action *action, const struct trace *trace);
