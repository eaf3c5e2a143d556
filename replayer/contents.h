/* The bytes that stand for the numbers in a window or a file; plan/media/space.h explains those.
 *
 * A plain byte is a function of its address, plus the number. An element that is reduced holds the number
 * itself, times a small power of two that follows from its address: no operation minds that, and data in the
 * wrong place shows. */
#pragma once

#include "replayer/plan/plan.h"

enum contents_role { CONTENTS_GIVEN, CONTENTS_FACTOR, CONTENTS_COMPARED };

/* What an access gives, as it is sent, from `offset` on. Zeros if nothing is known of it. */
void contents_produce(const struct plan *plan, const struct plan_note *note, enum contents_role role,
                      int64_t offset, int64_t bytes, uint8_t *to);

/* For some of an interval's bytes. */
void contents_generate(const struct plan_space *space, const struct plan_interval *interval, int64_t number,
                       struct span span, uint8_t *to);

struct contents_verdict {
    int64_t checked, wrong; /* bytes */
    int64_t offset;         /* of the first wrong one: in what was read, or else its address */
    char text[128];         /* what is there, and what should be */
};

/* Adds to the verdict: on what an access has read, from `offset` on; or on some of an interval's bytes. */
void contents_check_read(const struct plan *plan, const struct plan_note *note, int64_t offset, int64_t bytes,
                         const uint8_t *found, struct contents_verdict *verdict);
void contents_check(const struct plan_space *space, const struct plan_interval *interval,
                    const struct plan_value *value, struct span span, const uint8_t *found,
                    struct contents_verdict *verdict);

/* Bytes that follow from a seed and their addresses, as all payloads do. */
void contents_pattern(uint8_t *to, int64_t address, int64_t bytes, uint64_t seed);
