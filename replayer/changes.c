/* A clean replay proves nothing about the ranks and nodes that it did not have, so the report lists them. */
#include <stdlib.h>

#include "format/describe.h"
#include "format/support/text.h"
#include "replayer/replay.h"

/* The recorded ranks that some processes stand for. To be freed. */
static char *ranks_of(const struct replay *replay, int first, int last)
{
    range_list ranks = {0};
    for (int process = first; process <= last; process++)
        replay_ranks_of(replay, process, &ranks);
    SCOPED char *list = ranges_format(&ranks);
    char *text = text_format("rank%s %s", text_plural(ranges_count(&ranks)), list);
    free(ranks.items);
    return text;
}

static void list_losses(const struct reshaping *reshaping, struct command_line *lines)
{
    int64_t messages = reshaping->dropped_messages, collectives = reshaping->dropped_collectives,
            topologies = reshaping->plain_topologies;
    const char *others =
        reshaping->kind == RESHAPE_SELECT ? "the other ranks" : "ranks that the last copy lacks";
    if (messages)
        command_line_add(lines, "left out %s transfer%s with %s", text_number(messages).text,
                         text_plural(messages), others);
    if (collectives)
        command_line_add(lines, "left out %s collective call%s rooted at %s", text_number(collectives).text,
                         text_plural(collectives), others);
    if (topologies)
        command_line_add(lines, "%s %s", text_number(topologies).text,
                         topologies == 1 ? "topology became a plain communicator"
                                         : "topologies became plain communicators");
}

static void list_selection(const struct replay *replay, struct command_line *lines)
{
    SCOPED char *kept = ranks_of(replay, 0, replay->trace->ranks - 1);
    command_line_add(lines, "replayed only %s of %d, renumbered from 0", kept, replay->recording->ranks);
    list_losses(replay->selection, lines);
}

static void list_resizing(const struct replay *replay, struct command_line *lines)
{
    int ranks = replay->resizing->source->ranks, processes = replay->trace->ranks;
    if (replay->resizing->kind == RESHAPE_FOLD)
        command_line_add(lines,
                         "folded %d ranks onto %d process%s: messages are nonblocking and in one order, and "
                         "collectives have one member for each process",
                         ranks, processes, processes == 1 ? "" : "es");
    else
        command_line_add(
            lines,
            "repeated %d rank%s over %d processes: messages stay within each copy, and collectives "
            "span all copies",
            ranks, text_plural(ranks), processes);
    list_losses(replay->resizing, lines);
}

static void list_nodes(const struct replay *replay, struct command_line *lines)
{
    const struct layout *obtained = &replay->obtained;
    bool is_emulated = placement_is_emulated(&replay->placement);
    struct layout recorded;
    layout_of_trace(&recorded, replay->recording);
    SCOPED char *name = layout_brief_name(obtained), *before = layout_brief_name(&recorded);
    SCOPED char *comparison = layout_equals(obtained, &recorded) ? text_copy(", as recorded")
                                                                 : text_format("; recorded as %s", before);
    if (is_emulated)
        command_line_add(lines, "ran as %s, on %d emulated nodes with %s between them%s", name,
                         obtained->nodes, replay->placement.shares_memory ? "shared memory" : "TCP",
                         comparison);
    else if (obtained->nodes > 1 || recorded.nodes > 1)
        command_line_add(lines, "ran as %s, on %d node%s%s", name, obtained->nodes,
                         text_plural(obtained->nodes), comparison);
    layout_release(&recorded);
}

void replay_list_changes(const struct replay *replay, struct command_line *lines)
{
    const struct diagnosis *diagnosis = &replay->outcome.diagnosis;
    int failing = diagnosis->failures.count ? diagnosis->failures.items[0].place.rank : -1;
    SCOPED char *cut = describe_cut(replay->recording);
    if (cut)
        command_line_add(lines, "replayed %s", cut);
    if (replay->selection)
        list_selection(replay, lines);
    if (replay->resizing)
        list_resizing(replay, lines);
    if (replay->trace != replay->recording && failing >= 0) {
        SCOPED char *played = ranks_of(replay, failing, failing);
        command_line_add(lines, "rank %d above stands for the recorded %s", failing, played);
    }
    list_nodes(replay, lines);
}
