/* What is sure to happen before what, in any replay: by each rank's own order, by messages, and by
 * collectives that wait for their members. A tick is a point in one rank's time. */
#pragma once

#include "format/match/transfer.h"

#define NEVER INT64_MAX

struct order;
struct order *order_new(const struct trace *trace);
void order_free(struct order *order);

/* The tick of a time in the trace. The one after it is free, for what the engine does next. */
int64_t order_tick(const struct order *order, int64_t time);

void order_add_message(struct order *order, const struct transfer *send, const struct transfer *receive);
void order_add_collective(struct order *order, const struct collective *collective);

/* A tick that questions will be asked about. 0 is no moment, and follows nothing. */
typedef size_t moment;
moment order_mark(struct order *order, int rank, int64_t tick);

/* Comes after all of the above, and before the rest. */
void order_solve(struct order *order);

/* Whether a rank is sure to have reached a tick by then. */
bool order_has_seen(const struct order *order, moment when, int rank, int64_t tick);

/* Rises along every chain of cause and effect. */
int64_t order_depth(const struct order *order, moment when);
