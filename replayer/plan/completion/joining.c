/* The calls with which ranks join a collective that only others have begun. */
#include "replayer/plan/completion/completion.h"

static bool makes_handle(const struct collective *collective)
{
    enum family family = transfer_family(collective->first);
    return family_makes_comm(family) || family == FAMILY_NEW_WINDOW || family == FAMILY_NEW_FILE;
}

/* Begins a copy of the first member's call, without what was that rank's own. */
static struct call *begin_like_first(struct completion *completion, const struct collective *collective,
                                     int rank)
{
    static const enum field_id own_fields[] = {
        F_SITE,    F_ORIGIN,       F_UNFINISHED,  F_UNREADABLE,    F_NEWREQUEST,    F_INFO,
        F_BASE,    F_WIN_SIZE,     F_NEWWIN,      F_NEWFILE,       F_EXISTED,       F_SIZE_BEFORE,
        F_POINTER, F_WRITTEN_HASH, F_READ_HASHES, F_IN_NEIGHBOURS, F_OUT_NEIGHBOURS};
    struct call *call = &completion->call;
    call_copy(call, collective->first_call);
    call->rank = rank;
    call->events.count = 0;
    for (size_t i = 0; i < LENGTH_OF(own_fields); i++)
        call_unset(call, own_fields[i]);
    return call;
}

static void set_edges(struct call *call, const struct collective *collective, int member)
{
    if (function_id(call->function) == FN_Dist_graph_create) {
        for (const uint8_t *id = (const uint8_t[]){F_N, F_RANKS, F_DEGREES, F_EDGES, F_WEIGHTS, F_NONE}; *id;
             id++)
            call_unset(call, *id);
        graph_list_neighbours(collective, member, call, F_IN_NEIGHBOURS, F_OUT_NEIGHBOURS);
        return;
    }
    graph_list_neighbours(collective, member, call, F_SOURCES, F_DESTINATIONS);
    for (int outgoing = 0; outgoing < 2; outgoing++) {
        int64_t degree = call_list(call, outgoing ? F_DESTINATIONS : F_SOURCES).length;
        call_set(call, outgoing ? F_OUTDEGREE : F_INDEGREE, degree);
        call_unset(call, outgoing ? F_DEST_WEIGHTS : F_SOURCE_WEIGHTS);
        for (int64_t i = 0; i < degree && !call->values[F_UNWEIGHTED]; i++)
            call_append(call, outgoing ? F_DEST_WEIGHTS : F_SOURCE_WEIGHTS, 1);
    }
}

/* What colour or group the rank would have given is unknown, so those calls become splits on all members. */
static void begin_making_comm(struct completion *completion, struct collective *collective, int member)
{
    int rank = collective->group.members[member];
    const struct function *function = collective->first_call->function;
    enum function_id id = function_id(function);
    int64_t group = function->family == FAMILY_NEW_COMM_OF_GROUP
                        ? completion_group(completion, rank, &collective->group)
                    : id == FN_Comm_create ? H_GROUP_EMPTY
                                           : H_NULL;
    struct call *call = begin_like_first(completion, collective, rank);
    call_set(call, F_GROUP, group);
    call_set(call, F_NEWCOMM, collective_comm_made_for(completion->matcher, collective, rank));
    if (call->values[F_ERRHANDLER] >= H_FIRST_MADE)
        call_set(call, F_ERRHANDLER, H_ERRORS_RETURN);
    if (id == FN_Dist_graph_create || id == FN_Dist_graph_create_adjacent)
        set_edges(call, collective, member);
    if (id == FN_Intercomm_merge) {
        const struct vantage *own = &matcher_membership(completion->matcher, rank, collective->comm)->vantage;
        int64_t high = !call->values[F_HIGH];
        for (int i = own->first; i < own->first + own->size; i++)
            high = collective->members[i] ? collective->members[i]->is_high : high;
        call_set(call, F_HIGH, high);
    }
    collective->as_split = id == FN_Comm_split || id == FN_Comm_split_type || id == FN_Comm_create;
}

static void begin_making_medium(struct completion *completion, const struct collective *collective, int rank)
{
    struct call *call = begin_like_first(completion, collective, rank);
    bool is_file = call->function->family == FAMILY_NEW_FILE;
    if (!call->values[F_ERROR])
        call_set(call, is_file ? F_NEWFILE : F_NEWWIN,
                 H_FIRST_MADE + (int64_t)completion->matcher->ranks[rank].holdings[is_file].count);
}

/* The rank moves no data of its own, and its view is as plain as it can be. */
static void begin_on_medium(struct completion *completion, const struct collective *collective, int rank)
{
    const struct medium *medium = collective->first->medium;
    const struct datatype *etype =
        type_table_get(&completion->matcher->ranks[collective->first_call->rank].types,
                       collective->first_call->values[F_ETYPE]);
    completion_end_split(completion, rank, medium);
    int64_t type = etype ? completion_like_type(completion, rank, etype) : H_BYTE;
    struct call *call = begin_like_first(completion, collective, rank);
    call_set(call, medium->is_file ? F_FILE : F_WIN, completion_handle_of(completion, rank, medium));
    call_set(call, F_ASSERT, call->values[F_ASSERT] & (MODE_NOPRECEDE | MODE_NOSUCCEED));
    if (family_accesses(call->function->family)) {
        call_set(call, F_BUF, completion_buffer(completion, 1));
        call_set(call, F_COUNT, 0);
        call_set(call, F_DATATYPE, H_BYTE);
        call_unset(call, F_STATUS);
    } else if (function_id(call->function) == FN_File_set_view) {
        call_set(call, F_ETYPE, type);
        call_set(call, F_FILETYPE, type);
    }
}

static void start_persistent(struct completion *completion, const struct transfer *model, int rank)
{
    const struct rank_state *state = &completion->matcher->ranks[rank];
    for (size_t slot = 0; slot < state->requests.count; slot++) {
        const struct transfer *pattern = state->requests.items[slot].pattern;
        if (!pattern || pattern->pattern_key != model->pattern_key)
            continue;
        if (state->requests.items[slot].active)
            completion_add_call(completion, rank, FN_Wait, F_REQUEST, pattern->request);
        completion_add_call(completion, rank, FN_Start, F_REQUEST, pattern->request);
    }
}

static bool is_start(const struct transfer *model)
{
    return transfer_has_form(model, FORM_PERSISTENT) && !model->is_pattern;
}

static void join_as(struct completion *completion, struct collective *collective, int member)
{
    const struct transfer *model = collective->first;
    const struct function *function = model->place.function;
    int rank = collective->group.members[member];
    if (is_start(model)) {
        start_persistent(completion, model, rank);
        return;
    }
    if (function->forms & FORM_TOGETHER)
        begin_on_medium(completion, collective, rank);
    else if (family_makes_comm(function->family))
        begin_making_comm(completion, collective, member);
    else if (makes_handle(collective))
        begin_making_medium(completion, collective, rank);
    else if (function->family == FAMILY_BARRIER)
        completion_begin(completion, rank, function_id(function));
    else
        completion_begin_moving_data(completion, collective, member);
    if (!(function->forms & FORM_TOGETHER))
        call_set(&completion->call, F_COMM, collective->comm);
    completion_add(completion);
    if (function->forms & FORM_SPLIT)
        completion_end_split(completion, rank, model->medium);
    if (family_makes_comm(function->family))
        completion_post_missing_halves(completion, rank);
}

static bool can_join(struct completion *completion, const struct collective *collective, int rank)
{
    const struct transfer *model = collective->first;
    const struct rank_state *state = &completion->matcher->ranks[rank];
    enum family family = transfer_family(model);
    if (is_start(model))
        return true;
    /* The members of a file must all give the same hints, and what another's were is not followed. */
    if (model->medium && model->medium->is_file && collective->first_call->values[F_INFO])
        return false;
    if (transfer_has_form(model, FORM_TOGETHER))
        return completion_handle_of(completion, rank, model->medium) != H_NULL;
    if (family == FAMILY_NEW_COMM_OF_GROUP && !state->has_world && state->open_models <= 0)
        return false;
    const struct membership *comm =
        collective->comm ? matcher_membership(completion->matcher, rank, collective->comm) : NULL;
    if (collective->comm &&
        (!comm || !comm->held || (transfer_has_form(model, FORM_NEIGHBOURS) && !comm->vantage.topology)))
        return false;
    return makes_handle(collective) || family == FAMILY_BARRIER || completion_can_move_data(collective);
}

/* Those that have begun it leave it out, unless they went on to use what it made. */
static void drop(struct completion *completion, const struct collective *collective)
{
    const struct function *function = collective->first->place.function;
    for (int i = 0; i < collective->group.size; i++) {
        struct transfer *member = collective->members[i];
        int rank = collective->group.members[i];
        if (member && completion->endgame->standings[rank] == STANDING_DEADLOCKED)
            return;
    }
    for (int i = 0; i < collective->group.size; i++) {
        struct transfer *member = collective->members[i];
        struct rank_state *state = &completion->matcher->ranks[collective->group.members[i]];
        if (member && (member->is_pattern ||
                       (member->done && (makes_handle(collective) || function->family == FAMILY_AGREE))))
            completion_refuse(completion, "it was cut short in %s, whose missing calls cannot be made up",
                              function->name);
        if (member) {
            member->dropped = true;
            MATCHER_TELL(completion->matcher, changed, member);
            completion->tally->skipped[function->id]++;
        }
        array_each (
            holding,
            &state->holdings[function->family != FAMILY_NEW_WINDOW && function->parameters[0] != F_WIN]) {
            if (holding->medium && holding->medium == collective->medium)
                holding_clear(holding);
            else if (!member && holding->medium && holding->medium == collective->first->medium)
                holding->collectives++;
        }
        struct membership *comm =
            member || function->forms & FORM_TOGETHER || function->family == FAMILY_NEW_COMM_OF_GROUP
                ? NULL
                : matcher_membership(completion->matcher, collective->group.members[i], collective->comm);
        if (comm)
            comm->collectives++;
    }
}

void completion_join(struct completion *completion, struct collective *collective)
{
    bool is_possible = !collective->awaits_bridge;
    if (collective->first->invalid)
        return; /* the library will refuse the others' call before it needs any more */
    for (int member = 0; member < collective->group.size && is_possible; member++)
        is_possible = collective->numbers[member] ||
                      can_join(completion, collective, collective->group.members[member]);
    if (!is_possible)
        drop(completion, collective);
    for (int member = 0; member < collective->group.size && is_possible; member++)
        if (!collective->numbers[member])
            join_as(completion, collective, member);
}
