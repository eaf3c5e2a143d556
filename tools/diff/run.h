/* One of the two runs: reads its calls through the matcher and the checker, and makes actions of them. */
#pragma once

#include "format/check/diagnosis.h"
#include "format/payload/store.h"
#include "tools/diff/action.h"

struct run_rank {
    int64_t transfers;        /* begun so far */
    bool has_raced;           /* it has left it to timing what it gets next */
    uint64_t outcomes;        /* of those races, in order */
    struct action *corrupted; /* the first message to it that changed in transit */
};

/* A communicator, a window or a file, as one rank knows it. */
struct scope {
    uint64_t name;    /* from its place in the order of making */
    uint64_t members; /* their hash */
    uint64_t making;  /* the hash of all arguments that went into it */
    int64_t collectives;
};

struct run {
    int index; /* 0 for A and 1 for B */
    const char *path;
    struct trace *trace;
    struct trace sites; /* has none for a replay, whose sites are in the application's trace */
    struct payload_store *payloads;
    bool is_replay, has_threads, has_ended;
    bool has_dynamic_window;
    bool packs_loosely; /* its library wants more room for packed data than the bytes take */

    struct matcher *matcher;
    struct checker *checker;
    struct diagnosis diagnosis; /* once it has ended */
    struct run_rank *ranks;
    struct map scopes;
    struct map open;  /* transfer -> its action, until all about it is known */
    struct map asked; /* the queries that have been passed on */

    void (*take)(void *context, struct action *action); /* takes it over */
    void *context;
};

/* Close it even if this fails. */
bool run_open(struct run *run, int index, const char *path);
void run_end(struct run *run);
void run_close(struct run *run);

static inline const char *run_name(int index)
{
    return index ? "B" : "A";
}

/* Gives all calls of both runs to their matchers, keeping the two in step, and ends them. */
bool runs_read(struct run runs[2]);

/* scopes.c. The first two make an entry where there is none. */
struct scope *scope_of_comm(struct run *run, int rank, int64_t comm);
struct scope *scope_of_transfer(struct run *run, const struct transfer *transfer);
void scopes_add_made(struct run *run, const struct transfer *maker, const struct action *action);
void scopes_forget_freed(struct run *run, const struct call *call, const struct match_step *step);

/* The hash of a call's arguments or of its results, less what belongs to one process or library. */
uint64_t scopes_hash_fields(struct run *run, const struct call *call, bool of_results);

/* beginning.c: what a call says. */
void actions_follow_call(void *context, struct call *call, const struct match_step *step);

/* ending.c: what the matcher learns later. */
void actions_end_message(void *context, const struct transfer *send, const struct transfer *receive);
void actions_end_collective(void *context, struct collective *collective);
void actions_end_read(void *context, const struct transfer *read, int64_t hash);
void actions_end_all(struct run *run);
