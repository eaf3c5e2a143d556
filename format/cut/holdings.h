/* The inside of a carryover: the objects that a rank holds, each with the calls that made it what it is. */
#pragma once

#include "format/cut/carryover.h"

enum { KIND_PROCESS = HANDLE_KINDS }; /* what belongs to no handle */

/* An object has at most one call for each key. Keys that come from arguments are hashes. */
enum call_key {
    KEY_MAKING = 1,
    KEY_FREEING,
    KEY_COMMIT,
    KEY_HANDLER,
    KEY_BUFFER,
    KEY_FENCE,
    KEY_LOCK_ALL,
    KEY_POST,
    KEY_ACCESS,
    KEY_HINTS,
    KEY_VIEW,
    KEY_ATOMICITY,
    KEY_SPLIT,
    KEY_START,
    KEY_CANCEL,
};

struct kept_call {
    struct kept_call *earlier, *later; /* among all of the rank's */
    struct kept_call *sibling;         /* among its object's */
    struct held_object *owner;
    uint64_t key;
    const struct function *function;
    int64_t order, turn; /* the turn is from 1, and 0 if it is no collective */
    struct series *series;
    ARRAY(int64_t) words;
    ARRAY(struct held_object *) uses;
};

struct held_object {
    int kind;
    int64_t handle;
    int holders; /* the application, and the calls that use it */
    struct kept_call *calls;
    struct map calls_by_key; /* only those whose key is a hash, which are not in the list above */
    struct series series;    /* has a key if the object has traffic */

    /* Of a request or a message. */
    struct part parts[2], patterns[2];
    bool is_persistent, is_cancelling;
    struct held_object *next_spare;
};

struct carryover {
    struct carryover_observer observer;
    struct map objects; /* those that the application holds */
    struct kept_call *first, *last;
    bool is_restoring;
    struct call scratch;

    /* Both are used again with their arrays, so the usual path allocates nothing. */
    struct kept_call *spare_calls;
    struct held_object *spare_objects;
    ARRAY(struct held_object *) dying;
};

/* holdings.c. The first gives NULL for a handle that is not held. */
struct held_object *holdings_find(struct carryover *carryover, int kind, int64_t handle);
struct held_object *holdings_add(struct carryover *carryover, int kind, int64_t handle);
void holdings_give_up(struct carryover *carryover, struct held_object *object);
void holdings_open_series(struct carryover *carryover, struct held_object *object, uint64_t key, int64_t comm,
                          const struct call *making);

/* Takes the place of the call with the same key, and holds the other objects that it names. The second is for
 * those who have the call's function at hand. */
struct kept_call *holdings_keep(struct carryover *carryover, struct held_object *owner, uint64_t key,
                                const struct call *call);
struct kept_call *holdings_keep_of(const struct function *function, struct carryover *carryover,
                                   struct held_object *owner, uint64_t key, const struct call *call);
struct kept_call *holdings_kept(const struct held_object *owner, uint64_t key);
void holdings_drop(struct carryover *carryover, struct held_object *owner, uint64_t key);
void holdings_drop_all_but_making(struct carryover *carryover, struct held_object *owner);

/* Into the scratch call, with the number of the call in hand. */
struct call *holdings_decode(struct carryover *carryover, const struct kept_call *kept, int64_t number);

/* parts.c. The first fills in what a call begins: a send or a collective, and a receive. The second counts
 * those, which the call has ended. */
void parts_begin(struct carryover *carryover, const struct function *function, const struct call *call,
                 struct part parts[2]);
void parts_end(struct carryover *carryover, const struct call *call, struct part parts[2]);
void parts_follow_requests(struct carryover *carryover, const struct call *call);
void parts_follow_epoch(struct carryover *carryover, const struct call *call, struct held_object *window);
void parts_read_events(struct part parts[2], const struct call *call);

/* makings.c and settings.c. `own` is the call's part in a collective, if it has one. */
void makings_follow(struct carryover *carryover, const struct function *function, const struct call *call,
                    struct part own[2]);
void settings_follow(struct carryover *carryover, const struct call *call, const struct part *own);

static inline void kept_call_set_turn(struct kept_call *kept, const struct part *part)
{
    kept->series = part->kind == PART_COLLECTIVE ? part->series : NULL;
    kept->turn = kept->series ? part->turn + 1 : 0;
}
