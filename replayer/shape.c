/* From the recording to the ranks, processes and nodes that the options ask for. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/support/text.h"
#include "format/version.h"
#include "replayer/replay.h"

/* Fills in the ranks that --ranks names. */
static bool resolve_ranks(const struct replay *replay, range_list *ranks)
{
    int last = replay->recording->ranks - 1;
    array_each (range, &replay->options->ranks) {
        bool is_open = range->last == MAX_RANKS && range->first <= last;
        if (range->last > last && !is_open)
            return fail("--ranks goes past the trace's last rank, which is %d", last);
        ranges_add_range(ranks, (struct range){range->first, MIN(range->last, last)});
    }
    return true;
}

static bool select_ranks(struct replay *replay)
{
    range_list ranks = {0};
    bool fine = resolve_ranks(replay, &ranks);
    if (fine && ranks.count && ranges_count(&ranks) < replay->recording->ranks) {
        replay->selection = reshaping_select(replay->recording, &ranks);
        fine = replay->selection != NULL;
    }
    free(ranks.items);
    return fine;
}

void replay_ranks_of(const struct replay *replay, int process, range_list *ranks)
{
    range_list selected = {0};
    if (replay->resizing)
        reshaping_ranks_of(replay->resizing, process, &selected);
    else
        ranges_add(&selected, process);
    for (int64_t rank = selected.items->first; rank <= selected.items->last; rank++) {
        if (replay->selection)
            reshaping_ranks_of(replay->selection, (int)rank, ranks);
        else
            ranges_add(ranks, rank);
    }
    free(selected.items);
}

/* With --ranks, a layout of the whole recording says where those ranks would have been. */
static void narrow_layout(const struct replay *replay, struct layout *layout)
{
    SCOPED uint64_t *labels = NEW_ARRAY(uint64_t, replay->trace->ranks);
    for (int process = 0; process < replay->trace->ranks; process++) {
        int rank = replay->resizing ? replay->resizing->first_rank_of[process] : process;
        labels[process] = (uint64_t)layout->node_of[replay->selection->first_rank_of[rank]];
    }
    layout_release(layout);
    layout_from_labels(layout, labels, replay->trace->ranks);
    for (int node = 0; node < layout->nodes; node++)
        layout->labels[node] = node;
}

/* Without TCP, the library's network module can reach an emulated node only through memory. */
static bool keeps_ucx_from_tcp(const struct replay_options *options)
{
    bool keeps = false;
    array_each (setting, &options->settings)
        if (text_starts_with(*setting, "UCX_TLS="))
            keeps = !strstr(*setting, "all") &&
                    (strchr(*setting, '^') ? strstr(*setting, "tcp") != NULL : !strstr(*setting, "tcp"));
    return keeps;
}

static bool choose_layout(struct replay *replay)
{
    const char *text = replay->options->layout;
    struct placement *placement = &replay->placement;
    int processes = replay->trace->ranks;
    placement->shares_memory = keeps_ucx_from_tcp(replay->options);
    /* A launcher of the user's places the ranks as it likes, unless a layout was asked for. */
    if (!text && placement->kind >= PLACED_BY_COMMAND)
        return true;
    if (layout_text_is_recorded(text))
        layout_of_trace(&placement->layout, replay->trace);
    else if (!layout_parse(&placement->layout, text, processes))
        return false;
    if (replay->selection && placement->layout.processes == replay->recording->ranks &&
        placement->layout.processes != processes)
        narrow_layout(replay, &placement->layout);
    int places = placement->layout.processes;
    if (places != processes && replay->options->processes + (placement->kind == PLACED_OUTSIDE))
        return fail("the layout %s is for %d rank%s, not %d", text, places, text_plural(places), processes);
    if (places != processes)
        return fail("the layout %s is for %d rank%s, not %d; add -n %d to change their number too", text,
                    places, text_plural(places), processes, places);
    return placement_has_enough_hosts(placement);
}

enum exit_status replay_shape(struct replay *replay, int64_t processes)
{
    if (!select_ranks(replay))
        return EXIT_BAD_INPUT;
    replay->trace = replay->selection ? &replay->selection->trace : replay->recording;
    if (processes && processes != replay->trace->ranks) {
        replay->resizing = reshaping_resize(replay->trace, (int)processes, &replay->summary.calls);
        if (!replay->resizing)
            return replay->selection ? EXIT_NOT_TRIED : EXIT_BAD_INPUT;
        replay->trace = &replay->resizing->trace;
    }
    const struct reshaping *first = replay->selection ? replay->selection : replay->resizing;
    replay->recorded = first ? &first->recorded : &replay->summary.recorded;
    return choose_layout(replay) ? EXIT_FINE : EXIT_BAD_INPUT;
}
