/* The statements for one step: its data, its call, and the checks on what that completes. */
#include <limits.h>

#include "tools/export/program.h"

static struct open_request *request_of(struct program *program, int64_t handle)
{
    return handle >= H_FIRST_MADE ? array_slot(&program->requests, handle - H_FIRST_MADE) : NULL;
}

static const struct plan_note *note_of(const struct program *program)
{
    return program_at(program, program->step->note);
}

/* Errors on files are not fatal, so those calls say whether they succeeded. */
static void write_statement(struct program *program, const struct plan_transfer *transfer)
{
    const struct call *call = &program->call;
    bool spins = program->step->kind == STEP_SPIN;
    bool must_succeed = call_either(call, F_FILE, F_NEWFILE) && !call->values[F_ERROR] && !spins;
    WRITE(program, "%s", spins ? "for (flag = 0; !flag;)\n    " : must_succeed ? "SUCCEED(" : "");
    write_call(program, transfer);
    WRITE(program, must_succeed ? ");" : ";");
    END(program);
}

/* Whatever was left to chance goes as it went, as in an engine. */
static void aim(struct program *program, const struct plan_transfer *transfer)
{
    struct call *call = &program->call;
    const struct plan_transfer *sender =
        transfer->flags & PLAN_RECEIVES ? program_at(program, transfer->partner) : NULL;
    enum field_id tag = planned_family(transfer) == FAMILY_SENDRECV ? F_RECVTAG : F_TAG;
    if (transfer->flags & PLAN_VARIES)
        program_refuse(program,
                       "a persistent request that has a wildcard, or whose buffer another transfer shares");
    if (sender && call->values[F_SOURCE] == C_ANY_SOURCE)
        call_set(call, F_SOURCE, sender->comm_rank);
    if (sender && transfer->flags & PLAN_PINS_TAG)
        call_set(call, tag, sender->send_tag);
    if (transfer->flags & PLAN_INERT && transfer->flags & PLAN_RECEIVES)
        call_set(call, tag, plan_header(&program->plan)->unused_tag);
    if (transfer->flags & PLAN_INERT && transfer->flags & PLAN_SENDS)
        call_set(call, F_DEST, C_PROC_NULL);
}

static void write_renumbering(struct program *program, int64_t spare, int64_t key)
{
    WRITE(program, "MPI_Comm_split(");
    write_value(program, KIND_COMM, program->call.values[F_COMM]);
    PUT(program, ", 0, " NUMBER ", &", key);
    write_value(program, KIND_COMM, spare);
    WRITE(program, ");");
    END(program);
    call_set(&program->call, F_COMM, spare);
}

static void keep_recorded_members(struct program *program, const struct plan_transfer *transfer)
{
    struct call *call = &program->call;
    const struct plan_collective *collective = program_at(program, transfer->partner);
    const struct plan_details *details = program_at(program, transfer->details);
    if (!collective || collective->mismatched)
        return;
    call_set(call, F_NEWCOMM, details->newcomm);
    if (collective->as_split || (call->function->id == FN_Comm_split_type && collective->members_known)) {
        call->function = &function_table[FN_Comm_split];
        call_set(call, F_COLOR, details->new_leader < 0 ? C_UNDEFINED : details->new_leader);
        call_set(call, F_KEY, details->new_rank);
    } else if (call->function->id == FN_Intercomm_merge && details->new_rank >= 0) {
        call_set(call, F_HIGH, details->new_rank != transfer->comm_rank);
    } else if (call->values[F_REORDER] && collective->members_known) {
        call_set(call, F_REORDER, 0);
        if (collective->reordered)
            write_renumbering(program, H_FIRST_MADE + plan_header(&program->plan)->comms + transfer->number,
                              details->new_rank < 0 ? collective->size : details->new_rank);
    }
}

static void write_transfer(struct program *program, const struct plan_transfer *transfer)
{
    const struct call *call = &program->call;
    unsigned forms = call->function->forms;
    if (!(forms & FORM_PERSISTENT))
        write_filling(program, transfer, note_of(program));
    aim(program, transfer);
    if (family_makes_comm(call->function->family))
        keep_recorded_members(program, transfer);
    write_statement(program, transfer);
    bool is_deferred = family_is_one_sided(call->function->family) || forms & FORM_SPLIT;
    if (is_deferred && note_of(program))
        map_put(&program->deferred, (uint64_t)program->step->transfers[0], (void *)note_of(program));
    if (forms & FORM_NONBLOCKING)
        *request_of(program, transfer->request) =
            (struct open_request){is_deferred ? NULL : transfer, note_of(program)};
    if (is_deferred || forms & (FORM_NONBLOCKING | FORM_PERSISTENT) || call->values[F_ERROR])
        return;
    write_checks(program, transfer, note_of(program));
    if (call->values[F_STATUS])
        write_status_check(program, transfer, note_of(program), 0);
}

static void write_start(struct program *program)
{
    for (uint32_t i = 0; i < program->step->transfer_count; i++) {
        const struct plan_transfer *transfer = program_at(program, program->step->transfers[i]);
        write_filling(program, transfer, NULL);
        *request_of(program, transfer->request) = (struct open_request){transfer};
    }
    write_statement(program, NULL);
}

/* A wait for any of its requests is given those that it completed. A send that a test found complete only
 * because it was buffered is let go. */
static void narrow_wait(struct program *program)
{
    struct call *call = &program->call;
    int64_t count = call_completion_count(call), kept = 0;
    bool has_statuses = call_either(call, F_STATUS, F_STATUSES), polls = call->function->forms & FORM_POLL;
    struct call original = {0};
    call_copy(&original, call);
    int64_t *completed = call_set_list(call, F_REQUESTS, count);
    for (int64_t n = 0; n < count; n++) {
        int64_t handle = call_requests(&original).items[call_completion_position(&original, n)];
        struct open_request *request = request_of(program, handle);
        if (request && request->transfer && request->transfer->flags & PLAN_MAY_LINGER) {
            PUT(program, "MPI_Request_free(&request[" NUMBER "]);", handle - H_FIRST_MADE);
            END(program);
            request->transfer = NULL;
            handle = H_NULL;
        }
        completed[kept++] = handle;
    }
    call_release(&original);
    call_set(call, F_N, kept);
    call_set(call, F_REQUEST, call->values[F_REQUEST] ? call_list(call, F_REQUESTS).items[0] : H_NULL);
    if (call->function->family != FAMILY_WAIT_SOME)
        return;
    call->function = &function_table[call->function->forms & FORM_PEEK ? FN_Request_get_status_all
                                     : polls                           ? FN_Testall
                                                                       : FN_Waitall];
    call_set(call, F_STATUSES, has_statuses);
}

/* A call that completed nothing in the recording may do so here, and the requests must then show it. */
static void write_gathering(struct program *program, bool puts_back)
{
    struct list requests = call_requests(&program->call);
    for (int64_t i = 0; i < requests.length; i++) {
        if (puts_back && requests.items[i] < H_FIRST_MADE)
            continue;
        if (!puts_back)
            PUT(program, "gathered[" NUMBER "] = ", i);
        write_value(program, KIND_REQUEST, requests.items[i]);
        if (puts_back)
            PUT(program, " = gathered[" NUMBER "]", i);
        WRITE(program, ";");
        END(program);
    }
}

static void write_wait(struct program *program)
{
    struct call *call = &program->call;
    bool completes = call_completion_count(call) > 0;
    if (completes)
        narrow_wait(program);
    else if (call->function->id == FN_Testsome || call->function->id == FN_Request_get_status_some)
        call->function = &function_table[FN_Testany];
    struct list requests = call_requests(call);
    program->most_statuses = MAX(program->most_statuses, requests.length);
    bool is_gathered = !completes && call->values[F_REQUESTS] && !requests_are_in_a_row(requests);
    if (is_gathered)
        write_gathering(program, false);
    program->requests_are_gathered = is_gathered;
    write_statement(program, NULL);
    program->requests_are_gathered = false;
    if (is_gathered)
        write_gathering(program, true);
    for (int64_t n = 0; !completes && n < requests.length; n++)
        if (request_of(program, requests.items[n]))
            request_of(program, requests.items[n])->may_be_complete = true;
    for (int64_t n = 0; completes && n < requests.length && !call->values[F_ERROR]; n++) {
        struct open_request *request = request_of(program, requests.items[n]);
        if (!request || !request->transfer)
            continue;
        write_checks(program, request->transfer, request->note);
        if (call_either(call, F_STATUS, F_STATUSES) && !request->may_be_complete)
            write_status_check(program, request->transfer, request->note, n);
        request->transfer = NULL;
    }
}

static void write_answer_check(struct program *program, enum field_id id, int64_t expected)
{
    WRITE(program, "EXPECT(%s", id == F_FLAG ? "!!" : "");
    write_result(program, id);
    WRITE(program, ", ");
    write_value(program, field_table[id].kind, expected);
    WRITE(program, ");");
    END(program);
}

/* Libraries pad a type that is laid out in bytes differently, and buffers must keep their shape. */
static void write_bounds(struct program *program)
{
    const struct call *call = &program->call;
    const struct area *area = area_at(program, program->rank, call->values[F_LB]);
    if (call->values[F_NEWTYPE] < H_FIRST_MADE || (area && area->is_absolute) ||
        (function_position(call->function, F_BYTE_STRIDE) < 0 &&
         function_position(call->function, F_BYTE_DISPLACEMENTS) < 0))
        return;
    PUT(program, "keep_bounds(&type[" NUMBER "], " NUMBER ", " NUMBER ");",
        call->values[F_NEWTYPE] - H_FIRST_MADE, call->values[F_LB], call->values[F_EXTENT]);
    END(program);
}

static void write_plain_call(struct program *program)
{
    const struct call *call = &program->call;
    const struct plan_note *note = note_of(program);
    write_statement(program, NULL);
    for (const uint8_t *id = call->function->parameters; call->function->family == FAMILY_QUERY && *id;
         id++) {
        if (field_table[*id].passing != PASS_OUT || field_table[*id].kind == KIND_OPAQUE)
            continue;
        if (program->step->flags & STEP_CHECKED)
            write_answer_check(program, *id, call->values[*id]);
        else if (call->values[F_FILE] && note && note->expected >= 0)
            write_answer_check(program, *id, note->expected);
    }
    write_bounds(program);
    if (function_frees(call->function))
        forget_comm(program, call->values[F_COMM]);
}

/* Returns whether the step is to be made. */
static bool prepare(struct program *program)
{
    struct call *call = &program->call;
    enum family family = call->function->family;
    const struct plan_transfer *first =
        program->step->transfer_count ? program_at(program, program->step->transfers[0]) : NULL;
    if (call->function->id == FN_Init_thread)
        program->thread_level = MIN(program->thread_level, call->values[F_REQUIRED]);
    if (call->function->id == FN_Init || call->function->id == FN_Init_thread ||
        call->function->id == FN_Finalize || program->step->flags & STEP_REFUSED ||
        (first && first->flags & PLAN_DROPPED) ||
        (call->function->id == FN_Win_test && program->step->kind != STEP_SPIN))
        return false;
    if (call->function->id == FN_Win_create_dynamic)
        program_refuse(program, "a dynamic window");
    if (family == FAMILY_ATTACH)
        call_set(call, F_CAPACITY,
                 MAX(call->values[F_CAPACITY],
                     MIN(plan_header(&program->plan)->rank[program->rank].buffered_bytes, INT_MAX)));
    /* Only a receive that met no message is cancelled, since libraries differ on the rest. */
    const struct open_request *request = request_of(program, call->values[F_REQUEST]);
    return family != FAMILY_CANCEL ||
           (request && request->transfer &&
            (request->transfer->flags & (PLAN_INERT | PLAN_RECEIVES | PLAN_SENDS)) ==
                (PLAN_INERT | PLAN_RECEIVES));
}

static void begin_on_medium(struct program *program, const struct plan_note *note)
{
    struct call *call = &program->call;
    int64_t window = call_either(call, F_WIN, F_NEWWIN) - H_FIRST_MADE;
    if (call->function->family == FAMILY_NEW_WINDOW && function_position(call->function, F_BASE) >= 0) {
        PUT(program, "memory[" NUMBER "] = calloc(1, " NUMBER ");", window, MAX(1, call->values[F_WIN_SIZE]));
        END(program);
        write_first_contents(program, note->space, IN_WINDOW, window);
    } else if (window >= 0 && note->inspects_first) {
        write_inspection(program, note, IN_WINDOW, window);
    } else if (note->pointer >= 0 && call->function->id == FN_File_seek) {
        call_set(call, F_FILE_OFFSET, note->pointer);
        call_set(call, F_WHENCE, C_SEEK_SET);
    } else if (note->pointer >= 0) {
        PUT(program, "MPI_File_seek(file[" NUMBER "], " NUMBER ", MPI_SEEK_SET);",
            call->values[F_FILE] - H_FIRST_MADE, note->pointer);
        END(program);
    }
}

static void end_on_medium(struct program *program, const struct plan_note *note)
{
    const struct call *call = &program->call;
    enum family family = call->function->family;
    int64_t window = call_either(call, F_WIN, F_NEWWIN) - H_FIRST_MADE;
    const plan_ref *finishes = program_at(program, note->finishes);
    for (int64_t i = 0; i < note->finish_count; i++) {
        const struct plan_note *access = map_remove(&program->deferred, (uint64_t)finishes[i]);
        if (access)
            write_checks(program, program_at(program, finishes[i]), access);
    }
    if (family == FAMILY_NEW_WINDOW && function_position(call->function, F_ADDRESS) >= 0)
        write_first_contents(program, note->space, IN_WINDOW, window);
    else if (window >= 0 && !note->inspects_first && (family == FAMILY_EPOCH || family == FAMILY_AGREE))
        write_inspection(program, note, IN_WINDOW, window);
    else if (call->function->id == FN_File_close)
        write_inspection(program, note, IN_FILE, note->number);
}

/* The buffer of the call that ends a split collective is that of the one that began it. */
static void write_split_end(struct program *program, const struct plan_note *note)
{
    write_statement(program, note && note->finish_count
                                 ? program_at(program, *(const plan_ref *)program_at(program, note->finishes))
                                 : NULL);
}

void write_step(struct program *program)
{
    enum family family = program->call.function->family;
    const struct plan_note *note = note_of(program);
    if (!prepare(program))
        return;
    if (note)
        begin_on_medium(program, note);
    if (family == FAMILY_START)
        write_start(program);
    else if (program->step->transfer_count)
        write_transfer(program, program_at(program, program->step->transfers[0]));
    else if (family_waits(family))
        write_wait(program);
    else if (family == FAMILY_SPLIT_END)
        write_split_end(program, note);
    else
        write_plain_call(program);
    if (note)
        end_on_medium(program, note);
}
