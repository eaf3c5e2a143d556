/* Plays all ranks' actions against each other, with every send and collective synchronous. That lines up the
 * collectives, and finds a message for each receive and a wait for each request that the records leave open.
 * Whatever is chosen has been played through, so no choice can make a replay hang. */
#pragma once

#include "format/foreign/import.h"

typedef ARRAY(struct action *) action_list;

struct player {
    struct action *call;    /* the first action of the one that it is in */
    bool has_posted;        /* that call's traffic */
    bool is_listed;         /* among those that can go on */
    struct action *awaited; /* NULL in a wait that has no records */
    int64_t sends;
    action_list open_ended; /* requests, oldest first */

    action_list blind;              /* receives that are posted, and have no envelope */
    int64_t blind_to_come;          /* those not posted yet */
    int64_t blind_to_spare;         /* how many more there are than messages for them */
    int64_t waiting_receives;       /* posted, with an envelope */
    ARRAY(struct channel *) offers; /* with messages that a blind receive might take */
};

struct rehearsal {
    struct import *import;
    struct player *players;
    ARRAY(struct player *) ready;
    struct map channels, gatherings, turns;
};

/* rehearsal.c */
void rehearsal_finish(struct rehearsal *rehearsal, struct action *action);
void rehearsal_omit(struct rehearsal *rehearsal, struct action *action);

/* pairing.c */
void pairing_begin(struct rehearsal *rehearsal);
void pairing_post(struct rehearsal *rehearsal, struct action *action);
void pairing_end(struct rehearsal *rehearsal);

/* Gives the earliest messages to blind receives. False if there was none to give. */
bool pairing_guess(struct rehearsal *rehearsal);

/* Takes the player's blind receives to have had no message, as far as it has too many. */
void pairing_drop_spare(struct rehearsal *rehearsal, struct player *player);
void pairing_withdraw(struct rehearsal *rehearsal, struct action *receive);

/* Whether a receive that waits for another rank would take this send, if it was a wildcard. */
bool pairing_may_have_raced(const struct rehearsal *rehearsal, const struct action *send);
