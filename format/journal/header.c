/* The checks in a journal's header. */
#include "format/journal/layout.h"

uint64_t journal_header_check(const struct journal_header *header)
{
    return hash_words(header->version, header->rank, header->ranks, header->thread, header->clock.base_tick,
                      header->clock.base_nanoseconds, (int64_t)header->machine,
                      (int64_t)header->preamble_size, header->started, (int64_t)header->run,
                      (int64_t)header->preamble_check);
}

static uint64_t check_of(const struct settlement *settlement)
{
    return hash_bytes(settlement, sizeof *settlement);
}

const struct settlement *journal_header_settlement(const struct journal_header *header)
{
    for (size_t i = 0; i < LENGTH_OF(header->settlements); i++)
        if (check_of(&header->settlements[i]) == header->settlement_check)
            return &header->settlements[i];
    return NULL;
}

void journal_header_settle(struct journal_header *header, const uint8_t *window, uint64_t end,
                           struct company company)
{
    uint64_t start = header->spilled, committed = header->committed;
    end = MIN(end, committed);
    struct settlement next = {header->heartbeat, header->clock.rate, company, start, start};
    if (end > start && end - start <= JOURNAL_WINDOW_SIZE) {
        next.window_check = hash_bytes(window, end - start);
        /* If it has been spilled meanwhile, the thread was writing over what we hashed. */
        atomic_thread_fence(memory_order_acquire);
        next.end = header->spilled == start ? end : start;
    }
    header->settlements[journal_header_settlement(header) == header->settlements] = next;
    header->settlement_check = check_of(&next);
}
