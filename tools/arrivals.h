/* What the hashes say about data that has arrived, for `diff` and `dump`. */
#pragma once

#include "format/match/matcher.h"

/* Whether the receive's hash must equal the send's on a correct library. */
bool arrival_is_comparable(const struct transfer *send, const struct transfer *receive);

static inline bool arrival_has_changed(const struct transfer *send, const struct transfer *receive)
{
    return send->sent_hash != receive->received_hash && arrival_is_comparable(send, receive);
}

/* Passes on each read of a window or a file that the call completed, with its hash, or 0 if that is unknown.
 */
typedef void read_taker(void *context, const struct transfer *read, int64_t hash);
void arrivals_take_reads(const struct call *call, const struct match_step *step, read_taker *take,
                         void *context);
