#include "tools/diff/run.h"

#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/process.h"

enum { TURN_NANOSECONDS = 1000000 };

bool run_open(struct run *run, int index, const char *path)
{
    *run = (struct run){index, path, trace_open(path)};
    if (!run->trace)
        return false;
    run->sites.sites = run->trace->sites;
    run->payloads = payload_store_open(run->trace);
    run->ranks = NEW_ARRAY(struct run_rank, run->trace->ranks);
    run->matcher = matcher_new(run->trace);
    run->checker = checker_new(run->matcher, &run->sites);
    matcher_observe(run->matcher, (struct observer){run, actions_follow_call, .message = actions_end_message,
                                                    .collective = actions_end_collective});
    return true;
}

void run_end(struct run *run)
{
    matcher_end(run->matcher);
    actions_end_all(run);
    run->has_ended = true;
    checker_conclude(run->checker, &run->diagnosis);
}

void run_close(struct run *run)
{
    if (!run->trace)
        return;
    for (int rank = 0; rank < run->trace->ranks; rank++)
        action_free(run->ranks[rank].corrupted);
    free(run->ranks);
    map_clear(&run->open, action_free);
    map_clear(&run->scopes, free);
    map_clear(&run->asked, NULL);
    diagnosis_release(&run->diagnosis);
    checker_free(run->checker);
    matcher_free(run->matcher);
    if (run->payloads)
        payload_store_close(run->payloads);
    trace_close(run->trace);
}

/* A is read in the order of time, and each rank of B keeps up with its twin. So it does not matter how the
 * ranks' speeds differed between the runs. */
struct follower {
    struct run *runs;
    struct cursor {
        struct rank_reader *reader; /* NULL at the end */
        struct call *call;
    } * cursors;
    int unfinished;
};

static bool read_ahead(struct follower *follower, struct cursor *cursor)
{
    if ((cursor->call = rank_reader_next(cursor->reader)))
        return true;
    bool whole = rank_reader_close(cursor->reader);
    cursor->reader = NULL;
    if (whole && !--follower->unfinished)
        run_end(&follower->runs[1]);
    return whole;
}

static bool advance(struct follower *follower, struct cursor *cursor)
{
    return matcher_add(follower->runs[1].matcher, cursor->call) && read_ahead(follower, cursor);
}

static bool lead(void *context, struct call *call)
{
    struct follower *follower = context;
    struct run *runs = follower->runs;
    struct cursor *cursor = &follower->cursors[call->rank];
    bool fine = matcher_add(runs[0].matcher, call);
    while (fine && cursor->call && runs[1].ranks[call->rank].transfers <= runs[0].ranks[call->rank].transfers)
        fine = advance(follower, cursor);
    return fine;
}

static bool read_rest(struct follower *follower, int ranks)
{
    struct cursor *cursors = follower->cursors;
    while (follower->unfinished) {
        int64_t earliest = INT64_MAX;
        for (int rank = 0; rank < ranks; rank++)
            earliest = cursors[rank].call ? MIN(earliest, cursors[rank].call->entered) : earliest;
        for (int rank = 0; rank < ranks; rank++)
            while (cursors[rank].call && cursors[rank].call->entered - earliest <= TURN_NANOSECONDS)
                if (!advance(follower, &cursors[rank]))
                    return false;
        if (process_interruption())
            return fail("interrupted");
    }
    return true;
}

bool runs_read(struct run runs[2])
{
    int ranks = runs[0].trace->ranks;
    struct follower follower = {runs, NEW_ARRAY(struct cursor, ranks), ranks};
    bool fine = true;
    for (int rank = 0; rank < ranks && fine; rank++) {
        follower.cursors[rank].reader = rank_reader_open(runs[1].trace, rank);
        fine = read_ahead(&follower, &follower.cursors[rank]);
    }
    fine = fine && trace_read_calls(runs[0].trace, lead, &follower);
    if (fine)
        run_end(&runs[0]);
    fine = fine && read_rest(&follower, ranks);
    for (int rank = 0; rank < ranks; rank++)
        if (follower.cursors[rank].reader)
            rank_reader_close(follower.cursors[rank].reader);
    free(follower.cursors);
    return fine;
}
