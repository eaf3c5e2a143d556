/* A cut must pair MPI_Win_post with MPI_Win_start, and snapshots do not know the members of groups. */
#include <stdlib.h>

#include "format/support/text.h"
#include "recorder/frame.h"

void epochs_note_peers(struct frame *frame)
{
    if (frame->call.values[F_GROUP] < H_FIRST_MADE || frame->call.values[F_WIN] < H_FIRST_MADE)
        return;
    word group = abi_widen(frame_argument(frame, F_GROUP), abi.handle_sizes[KIND_GROUP]), all = 0;
    int size = 0;
    ASK(Group_size, group, (word)&size);
    SCOPED int *ranks = NEW_ARRAY(int, 2 * size);
    for (int i = 0; i < size; i++)
        ranks[i] = i;
    ASK(Win_get_group, abi_widen(frame_argument(frame, F_WIN), abi.handle_sizes[KIND_WIN]), (word)&all);
    ASK(Group_translate_ranks, group, (word)size, (word)ranks, abi_load_handle(&abi, KIND_GROUP, &all),
        (word)(ranks + size));
    ASK(Group_free, (word)&all);
    for (int i = 0; i < size; i++)
        call_append(&frame->call, F_EPOCH_PEERS, ranks[size + i]);
}
