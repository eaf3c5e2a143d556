/* What a trace shows: its verdict, whose fault that is, and what else is wrong. The same code reads an
 * application's trace and a replay's. */
#pragma once

#include <jansson.h>

#include "format/match/matcher.h"
#include "format/support/ranges.h"

enum verdict { VERDICT_CLEAN, VERDICT_CRASH, VERDICT_HANG, VERDICT_WRONG_ANSWER, VERDICT_STOPPED };
enum blame { BLAME_UNKNOWN, BLAME_APPLICATION, BLAME_LIBRARY };

const char *verdict_name(enum verdict verdict);

/* All instances of one kind of problem at one place in the program. The text describes the first. */
struct finding {
    const char *kind;
    enum blame blame;
    struct call_place place, other;
    char *text;
    int64_t count;
    range_list ranks;
    json_t *facts; /* more keys for JSON, or NULL */
};

struct failure {
    enum verdict verdict;
    enum blame blame;
    struct call_place place; /* has no function outside MPI, and rank -1 if it is nobody's in particular */
    char *headline;
    char *details;                   /* whole lines, or NULL */
    ARRAY(struct call_place) places; /* of all the ranks that it involves */
    const struct finding *finding;   /* that the headline repeats, if any */
};

struct diagnosis {
    const struct trace *trace;
    const struct trace *sites;      /* the trace that defines the sites: the application's, for a replay */
    ARRAY(struct failure) failures; /* the one that decides the verdict first */
    ARRAY(struct finding *) findings;
    bool running;
};

/* Follows a matcher from before its first call. Conclude when the matcher has ended, before adding more. */
struct checker;
struct checker *checker_new(struct matcher *matcher, const struct trace *sites);
void checker_conclude(struct checker *checker, struct diagnosis *diagnosis);
void checker_free(struct checker *checker);

/* All of that, for one trace. */
bool diagnose(struct trace *trace, const struct trace *sites, struct diagnosis *diagnosis);
void diagnosis_release(struct diagnosis *diagnosis);

static inline enum verdict diagnosis_verdict(const struct diagnosis *diagnosis)
{
    return diagnosis->failures.count ? diagnosis->failures.items[0].verdict : VERDICT_CLEAN;
}

/* Whether the first failure of `recorded` happened again, at the same call. */
bool diagnosis_reproduces(const struct diagnosis *replayed, const struct diagnosis *recorded);

void diagnosis_print_failures(const struct diagnosis *diagnosis);
void diagnosis_print_findings(const struct diagnosis *diagnosis);

/* The keys that `check` and mpireplay share. The counts are those of `run`. */
json_t *diagnosis_json(const struct diagnosis *diagnosis, const struct trace *run);
