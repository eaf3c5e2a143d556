/* The sizes of a collective's blocks. A record has two totals. EZTrace's are those of the arguments: a count
 * times its type's size, or the sum of a list. Score-P's count a block once for each rank that it goes to or
 * comes from, less the rank's own with MPI_IN_PLACE. */
#include <stdlib.h>

#include "format/foreign/import.h"
#include "format/support/text.h"

/* Nothing says whether the call was in place, so a block of whole words decides where both would fit. */
static int64_t block_of_total(int64_t total, int size)
{
    bool fits_in_place = size > 1 && total % (size - 1) == 0;
    bool is_in_place =
        fits_in_place && (total % size != 0 || (total / size % 4 != 0 && total / (size - 1) % 4 == 0));
    return total / (size - is_in_place);
}

/* The root's counts depend on MPI_IN_PLACE, and nobody else's do. */
static int64_t regular_block(const struct import *import, struct action **members, int size,
                             enum family family)
{
    const struct action *first = members[0], *witness = members[(first->peer + 1) % size];
    if (family == FAMILY_BARRIER)
        return 0;
    if (family_has_root(family))
        return family == FAMILY_BCAST || family == FAMILY_SCATTER ? witness->received : witness->bytes;
    if (import->is_eztrace)
        return first->received;
    if (family == FAMILY_SCAN || family == FAMILY_EXSCAN)
        return first->received ? first->received : first->bytes / MAX(1, size - 1);
    return block_of_total(first->received, size);
}

static void share_evenly(struct import *import, struct action **members, int size, int64_t total)
{
    for (int i = 0; i < size; i++)
        members[i]->bytes = total / size + (i < total % size);
    import->guessed_shares = true;
}

static void settle_varying(struct import *import, struct action **members, int size, enum family family)
{
    int64_t sent = 0, received = 0;
    for (int i = 0; i < size; i++) {
        sent += members[i]->bytes;
        received += members[i]->received;
    }
    const struct action *root = members[members[0]->peer];
    bool gathers = family == FAMILY_ALLGATHER;
    if (import->is_eztrace && (family == FAMILY_REDUCE_SCATTER || (gathers && sent != root->received))) {
        share_evenly(import, members, size, root->received);
        return;
    }
    bool is_in_place = gathers ? sent != size * root->received : received != size * root->bytes;
    int copies = import->is_eztrace || family_has_root(family) ? 1 : MAX(1, size - is_in_place);
    bool by_received = family == FAMILY_SCATTER || family == FAMILY_REDUCE_SCATTER;
    int64_t at_root = by_received ? root->bytes : root->received;
    for (int i = 0; i < size; i++)
        members[i]->bytes = (by_received ? members[i]->received : members[i]->bytes) / copies;
    /* In place, the root's own count is whatever the application left there. */
    if (family_has_root(family))
        members[root->position]->bytes = MIN(root->bytes, at_root);
}

/* What all receive must have been sent. Where it was not, the call was in place. */
static void settle_pairs(struct import *import, struct action **members, int size)
{
    int64_t surplus = 0;
    for (int i = 0; i < size; i++)
        surplus += members[i]->bytes - members[i]->received;
    for (int i = 0; i < size && surplus; i++)
        members[i]->bytes = members[i]->received;
    import->guessed_shares |= size > 1;
}

bool shares_settle(struct import *import, struct action **members, int size)
{
    const struct function *function = foreign_function_of(import, members[0]);
    for (int i = 0; i < size; i++)
        members[i]->next = members[(i + 1) % size];
    if (!(function->forms & (FORM_V | FORM_W))) {
        int64_t block = regular_block(import, members, size, function->family);
        for (int i = 0; i < size; i++)
            members[i]->bytes = block;
        bool has_one_block = function->family == FAMILY_BCAST ||
                             (family_reduces(function->family) && function->family != FAMILY_REDUCE_SCATTER);
        return has_one_block || block * size <= MOST_BYTES;
    }
    if (function->family == FAMILY_ALLTOALL) {
        settle_pairs(import, members, size);
        return true;
    }
    settle_varying(import, members, size, function->family);
    int64_t total = 0;
    for (int i = 0; i < size; i++)
        total += members[i]->bytes;
    return total <= MOST_BYTES;
}

/* How much the first senders, who send `sent` in all, give to the first receivers. */
static int64_t corner(int64_t sent, int64_t received, int64_t total)
{
    return total ? (int64_t)((__int128)sent * received / total) : 0;
}

/* In an all-to-all, each pair gets its share in proportion to the totals of both. Rounding running sums keeps
 * those totals, except where a share is less than two bytes. */
int64_t *shares_list(const struct action *own, int size, bool sending)
{
    int64_t *shares = NEW_ARRAY(int64_t, size);
    SCOPED int64_t *sent = NEW_ARRAY(int64_t, size + 1), *received = NEW_ARRAY(int64_t, size + 1);
    const struct action *member = own;
    for (int i = 0; i < size; i++, member = member->next) {
        shares[member->position] = sent[member->position + 1] = member->bytes;
        received[member->position + 1] = member->received;
    }
    if (own->operation != OTF2_COLLECTIVE_OP_ALLTOALLV && own->operation != OTF2_COLLECTIVE_OP_ALLTOALLW)
        return shares;
    for (int i = 0; i < size; i++) {
        sent[i + 1] += sent[i];
        received[i + 1] += received[i];
    }
    for (int i = 0; i < size; i++) {
        const int64_t *from = sent + (sending ? own->position : i),
                      *to = received + (sending ? i : own->position);
        int64_t total = sent[size];
        shares[i] = MAX(0, corner(from[1], to[1], total) - corner(from[0], to[1], total) -
                               corner(from[1], to[0], total) + corner(from[0], to[0], total));
    }
    return shares;
}
