#include "replayer/contents.h"

#include <endian.h>
#include <stdio.h>

#include "replayer/engine/arithmetic.h"

enum { PIECE_BYTES = 4096 };

#define STEP UINT64_C(0x9e3779b97f4a7c15)

#ifdef __x86_64__
#define WITH_WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WITH_WIDEST_VECTORS
#endif

static inline uint64_t word_from(uint64_t counter)
{
    return htole64(counter ^ counter >> 29);
}

/* Much of the time that a replay adds to a large message is spent here. */
static WITH_WIDEST_VECTORS void fill_words(uint8_t *to, int64_t words, uint64_t counter)
{
    for (int64_t i = 0; i < words; i++, counter += STEP) {
        uint64_t word = word_from(counter);
        memcpy(to + 8 * i, &word, 8);
    }
}

void contents_pattern(uint8_t *to, int64_t address, int64_t bytes, uint64_t seed)
{
    uint64_t counter = seed + (uint64_t)(address >> 3) * STEP, value = word_from(counter);
    int64_t done = MIN(bytes, -address & 7);
    for (int64_t i = 0; i < done; i++)
        to[i] = ((const uint8_t *)&value)[(address & 7) + i];
    int64_t words = (bytes - done) / 8;
    counter += done ? STEP : 0;
    fill_words(to + done, words, counter);
    done += 8 * words;
    value = word_from(counter + (uint64_t)words * STEP);
    for (int64_t i = 0; done + i < bytes; i++)
        to[done + i] = ((const uint8_t *)&value)[i];
}

static struct number number_at(const struct plan_interval *interval, int64_t number, int64_t address,
                               bool is_factor)
{
    int64_t scaled = interval->is_scaled && !is_factor ? number << ((uint64_t)address * STEP >> 62) : number;
    enum arithmetic arithmetic = element_table[interval->element].arithmetic;
    if (arithmetic < ARITHMETIC_REAL)
        return (struct number){.integer = scaled};
    return (struct number){0, (double)scaled,
                           arithmetic == ARITHMETIC_COMPLEX && !is_factor ? (double)-scaled : 0};
}

static void generate(const struct plan_space *space, const struct plan_interval *interval, int64_t number,
                     bool is_factor, struct span span, uint8_t *to)
{
    int64_t bytes = span.high - span.low, size = element_table[interval->element].bytes;
    if (interval->is_opaque) {
        memset(to, 0, (size_t)bytes);
    } else if (!interval->element) {
        contents_pattern(to, span.low, bytes, space->seed);
        for (int64_t i = 0; i < bytes; i++)
            to[i] += (uint8_t)number; /* NOLINT(clang-analyzer-core.uninitialized.Assign): filled above */
    } else {
        for (int64_t at = span.low - (span.low - interval->low) % size; at < span.high; at += size) {
            uint8_t element[LARGEST_ELEMENT];
            int64_t from = MAX(at, span.low);
            arithmetic_store(interval->element, number_at(interval, number, at, is_factor), element);
            memcpy(to + (from - span.low), element + (from - at), (size_t)(MIN(at + size, span.high) - from));
        }
    }
}

void contents_generate(const struct plan_space *space, const struct plan_interval *interval, int64_t number,
                       struct span span, uint8_t *to)
{
    generate(space, interval, number, false, span, to);
}

static void check_plain(const struct plan_value *value, int64_t address, int64_t bytes, const uint8_t *least,
                        const uint8_t *found, struct contents_verdict *verdict)
{
    for (int64_t i = 0; i < bytes; i++) {
        if ((uint8_t)(found[i] - least[i]) <= value->most - value->least || verdict->wrong++)
            continue;
        verdict->offset = address + i;
        snprintf(verdict->text, sizeof verdict->text,
                 value->most == value->least ? "0x%02x, not 0x%02x" : "0x%02x, not from 0x%02x to 0x%02x",
                 found[i], least[i], (uint8_t)(least[i] + value->most - value->least));
    }
}

static bool is_between(const struct plan_interval *interval, struct number found, struct number least,
                       struct number most)
{
    switch (element_table[interval->element].arithmetic) {
    case ARITHMETIC_LOGICAL:
        return (found.integer != 0) >= least.integer && (found.integer != 0) <= most.integer;
    case ARITHMETIC_COMPLEX:
    case ARITHMETIC_REAL:
        return found.real >= least.real && found.real <= most.real && found.imaginary <= least.imaginary &&
               found.imaginary >= most.imaginary;
    default:
        return found.integer >= least.integer && found.integer <= most.integer;
    }
}

static void check_elements(const struct plan_interval *interval, const struct plan_value *value,
                           struct span span, const uint8_t *bytes, struct contents_verdict *verdict)
{
    int64_t size = element_table[interval->element].bytes;
    for (int64_t at = span.high - size - (span.high - interval->low) % size, first = verdict->wrong;
         at >= span.low; at -= size) {
        struct number found = arithmetic_load(interval->element, bytes + (at - span.low)),
                      least = number_at(interval, value->least, at, false),
                      most = number_at(interval, value->most, at, false);
        if (is_between(interval, found, least, most))
            continue;
        verdict->wrong += size;
        if (first)
            continue;
        char texts[3][32];
        arithmetic_format(interval->element, found, texts[0], sizeof texts[0]);
        arithmetic_format(interval->element, least, texts[1], sizeof texts[1]);
        arithmetic_format(interval->element, most, texts[2], sizeof texts[2]);
        verdict->offset = at;
        snprintf(verdict->text, sizeof verdict->text,
                 value->most == value->least ? "%s, not %s" : "%s, not from %s to %s", texts[0], texts[1],
                 texts[2]);
    }
}

void contents_check(const struct plan_space *space, const struct plan_interval *interval,
                    const struct plan_value *value, struct span span, const uint8_t *found,
                    struct contents_verdict *verdict)
{
    if (value->least < 0 || interval->is_opaque)
        return;
    verdict->checked += span.high - span.low;
    for (int64_t at = span.low; at < span.high; at += PIECE_BYTES, found += PIECE_BYTES) {
        uint8_t least[PIECE_BYTES];
        struct span piece = {at, MIN(at + PIECE_BYTES, span.high)};
        generate(space, interval, value->least, false, piece, least);
        if (memcmp(least, found, (size_t)(piece.high - at)) == 0)
            continue;
        if (interval->element)
            check_elements(interval, value, piece, found, verdict);
        else
            check_plain(value, at, piece.high - at, least, found, verdict);
    }
}

/* A walk over an access, interval by interval. It either produces or checks. */
struct passage {
    const struct plan_space *space;
    const struct plan_value *values;
    int64_t value_count;
    const struct plan_interval *interval;
    enum contents_role role;
    uint8_t *to;
    const uint8_t *found;
    struct contents_verdict *verdict;
    int64_t first_offset, done;
};

static const struct plan_interval *interval_at(const struct passage *passage, int64_t address)
{
    const struct plan_interval *intervals = passage->space->intervals;
    if (address >= passage->interval->low && address < passage->interval->high)
        return passage->interval;
    int64_t low = 0;
    for (int64_t high = passage->space->count - 1; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (intervals[middle].high <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return &intervals[low];
}

static const struct plan_value *value_for(const struct passage *passage, int32_t class)
{
    int64_t low = 0;
    for (int64_t high = passage->value_count - 1; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (passage->values[middle].class < class)
            low = middle + 1;
        else
            high = middle;
    }
    return &passage->values[low];
}

static void pass_span(struct passage *passage, struct span span)
{
    const struct plan_value *value = value_for(passage, passage->interval->class);
    if (passage->to) {
        generate(passage->space, passage->interval,
                 passage->role == CONTENTS_COMPARED ? value->compared : value->given,
                 passage->role == CONTENTS_FACTOR, span, passage->to + passage->done);
        return;
    }
    bool was_right = !passage->verdict->wrong;
    contents_check(passage->space, passage->interval, value, span, passage->found + passage->done,
                   passage->verdict);
    if (was_right && passage->verdict->wrong)
        passage->verdict->offset += passage->first_offset + passage->done - span.low;
}

static void pass_runs(void *context, struct runs runs)
{
    struct passage *passage = context;
    for (int64_t i = 0; i < runs.count; i++, runs.address += runs.stride) {
        for (int64_t at = runs.address, end = at + runs.length; at < end;) {
            passage->interval = interval_at(passage, at);
            struct span span = {at, passage->interval->high > at ? MIN(end, passage->interval->high) : end};
            pass_span(passage, span);
            passage->done += span.high - at;
            at = span.high;
        }
    }
}

static void pass(const struct plan *plan, const struct plan_note *note, int64_t bytes,
                 struct passage *passage)
{
    if (!note->value_count)
        return;
    passage->space = plan_at(plan, note->space);
    passage->values = plan_at(plan, note->values);
    passage->value_count = note->value_count;
    passage->interval = passage->space->intervals;
    plan_walk(plan, &note->stretch, passage->first_offset, bytes, pass_runs, passage);
}

void contents_produce(const struct plan *plan, const struct plan_note *note, enum contents_role role,
                      int64_t offset, int64_t bytes, uint8_t *to)
{
    struct passage passage = {.role = role, .to = to, .first_offset = offset};
    pass(plan, note, bytes, &passage);
    memset(to + passage.done, 0, (size_t)(bytes - passage.done));
}

void contents_check_read(const struct plan *plan, const struct plan_note *note, int64_t offset, int64_t bytes,
                         const uint8_t *found, struct contents_verdict *verdict)
{
    pass(plan, note, bytes, &(struct passage){.found = found, .verdict = verdict, .first_offset = offset});
}
