/* Calls are nodes, and bonds tie them into units or say what they need. */
#pragma once

#include "tools/reduce/units.h"

struct node {
    int32_t parent; /* itself, for the one that stands for its unit */
    bool is_fixed;  /* its counts cannot change */
    uint64_t kind;
    int64_t divisor, bytes;
};

struct need {
    int32_t from, to;
};

struct bonds {
    struct units *units;
    struct matcher *matcher;
    ARRAY(struct node) nodes;
    ARRAY(struct need) needs;
    struct map roles; /* what a node is to later calls, such as the maker of a handle -> the node */
};

/* The matcher's observer that fills them in. */
struct observer bonds_observer(struct bonds *bonds);

int32_t bonds_root(struct bonds *bonds, int32_t node);
int64_t greatest_common_divisor(int64_t one, int64_t other);
