/* A difference in words, as the text and the JSON both give it. */
#pragma once

#include "tools/diff/comparison.h"
#include "tools/elements.h"

struct account {
    const char *kind;
    char *what;
    const char *meaning; /* a sentence, or NULL */
    int run;             /* that it is told from: the one that went wrong or has the call, else A */
    bool is_one_sided;   /* nothing is amiss in the other run */
    struct account_side {
        struct call_place place; /* has no function if the run has no such call */
        char *site, *detail;
    } sides[2];
    struct element_changes changes; /* none without payloads */
    const char *labels[2];          /* of their two values */
};

struct account account_of(const struct comparison *comparison, const struct difference *difference);
void account_release(struct account *account);

const char *difference_name(enum difference_kind kind);
