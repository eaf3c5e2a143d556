/* What a trace reveals, topic by topic, and what is stripped from it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "format/support/map.h"

enum strip {
    STRIP_NAMES = 1 << 0,
    STRIP_PATHS = 1 << 1,
    STRIP_HASHES = 1 << 2,
    STRIP_PAYLOADS = 1 << 3,
    /* A failure may depend on these two, so they go only when asked for by name. */
    STRIP_TUNING = 1 << 4,
    STRIP_BOUNDS = 1 << 5,
};

enum topic {
    TOPIC_HOSTS,
    TOPIC_PROGRAMS,
    TOPIC_LIBRARIES,
    TOPIC_SOURCES,
    TOPIC_FUNCTIONS,
    TOPIC_STACKS,
    TOPIC_ERRORS,
    TOPIC_FILES,
    TOPIC_INFO,
    TOPIC_OBJECTS,
    TOPIC_NOTES,
    TOPIC_HASHES,
    TOPIC_FINDINGS,
    TOPIC_PAYLOADS,
    TOPIC_TUNING,
    TOPIC_BOUNDS,
    TOPIC_COUNT
};

enum { MOST_EXAMPLES = 3 };

struct holdings {
    int64_t revealed;
    bool stripped;
    char *examples[MOST_EXAMPLES];
    struct map seen;
};

/* A zeroed one is empty. */
struct inventory {
    unsigned strip;
    struct holdings topics[TOPIC_COUNT];
};

/* Adds what a list such as "names,paths" stands for to `strip`. */
bool inventory_read_option(struct inventory *inventory, const char *list);

/* These take note of one item, and return whether it stays. Equal texts count once, and an empty one stays.
 */
bool inventory_keeps(struct inventory *inventory, enum topic topic, const char *text);
bool inventory_keeps_many(struct inventory *inventory, enum topic topic, int64_t count);

/* For items that are too many to make a text of each. */
bool inventory_wants_example(const struct inventory *inventory, enum topic topic);
void inventory_add_example(struct inventory *inventory, enum topic topic, const char *text);

void inventory_print(const struct inventory *inventory);
void inventory_add_to_json(const struct inventory *inventory, json_t *object);
void inventory_release(struct inventory *inventory);
