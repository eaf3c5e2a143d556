/* The texts, hashes and bounds in a call. */
#include <inttypes.h>

#include "format/support/text.h"
#include "tools/pack/public.h"
#include "tools/pack/screening.h"

static void replace_text(struct call *call, enum field_id id, const char *text)
{
    if (text != call_text(call, id))
        call_set_text(call, id, text);
}

static const char *pass_info_string(struct screening *screening, const char *stem, const char *text)
{
    bool goes_as_path = strchr(text, '/') && screening->inventory->strip & STRIP_PATHS;
    return goes_as_path ? screening_alias(screening, stem, text)
                        : screening_pass(screening, TOPIC_INFO, stem, text);
}

/* A hint that libraries understand is tuning. */
static void screen_info(struct screening *screening, struct call *call)
{
    const char *key = call_text(call, F_NAME), *value = call_text(call, F_VALUE);
    bool is_known = is_public_key(key), is_tuning = is_known && *value && is_public_value(value);
    SCOPED char *hint = is_tuning ? text_format("%s=%s", key, value) : NULL;
    bool keeps_value = is_tuning && inventory_keeps(screening->inventory, TOPIC_TUNING, hint);
    if (!is_known)
        replace_text(call, F_NAME, pass_info_string(screening, "key", key));
    else if (screening->inventory->strip & STRIP_TUNING)
        replace_text(call, F_NAME, screening_alias(screening, "key", key));
    value = call_text(call, F_VALUE);
    if (!keeps_value)
        replace_text(call, F_VALUE,
                     is_tuning ? screening_alias(screening, "value", value)
                               : pass_info_string(screening, "value", value));
}

static void screen_texts(struct screening *screening, struct call *call)
{
    enum function_id function = function_id(call->function);
    enum family family = call->function->family;
    if (family == FAMILY_INFO) {
        screen_info(screening, call);
    } else if (family == FAMILY_FINDING) {
        /* It quotes the data that was wrong. */
        if (!inventory_keeps(screening->inventory, TOPIC_FINDINGS, call_text(call, F_TEXT)))
            call_set_text(call, F_TEXT, "a replay found a wrong answer " STRIPPED_TEXT);
    } else if (function == FN_File_open || function == FN_File_delete) {
        replace_text(call, F_NAME, screening_pass(screening, TOPIC_FILES, "file", call_text(call, F_NAME)));
    } else {
        for (const uint8_t *id = call->present; id < call->present + call->present_count; id++)
            if (field_table[*id].kind == KIND_TEXT && !is_standard_name(call_text(call, *id)))
                replace_text(call, *id,
                             screening_pass(screening, TOPIC_OBJECTS, "name", call_text(call, *id)));
    }
}

static bool keeps_hash(struct inventory *inventory, int64_t hash)
{
    if (hash && inventory_wants_example(inventory, TOPIC_HASHES)) {
        SCOPED char *text = text_format("%016" PRIx64, (uint64_t)hash);
        inventory_add_example(inventory, TOPIC_HASHES, text);
    }
    return !hash || inventory_keeps_many(inventory, TOPIC_HASHES, 1);
}

static void screen_event(struct inventory *inventory, const struct call *call, struct event *event)
{
    /* In a call that failed, having a hash tells the receives that succeeded. */
    if (!keeps_hash(inventory, event->hash))
        event->hash =
            call->values[F_ERROR] && (event->kind == EVENT_RECEIVE || event->kind == EVENT_COLLECTIVE_END);
    if (!event->low && !event->high)
        return;
    if (inventory_wants_example(inventory, TOPIC_BOUNDS)) {
        SCOPED char *text = text_format("[%" PRId64 ", %" PRId64 "]", event->low, event->high);
        inventory_add_example(inventory, TOPIC_BOUNDS, text);
    }
    if (!inventory_keeps_many(inventory, TOPIC_BOUNDS, 1))
        event->low = event->high = 0;
}

void screen_call(struct screening *screening, struct call *call)
{
    if (call->pool.count)
        screen_texts(screening, call);
    array_each (event, &call->events)
        screen_event(screening->inventory, call, event);
    for (size_t i = call->present_count; i-- > 0;) {
        enum field_id id = call->present[i];
        struct list hashes = field_table[id].kind == KIND_HASH ? call_items(call, id) : (struct list){0};
        bool keeps = true;
        for (int64_t j = 0; j < hashes.length; j++)
            keeps &= keeps_hash(screening->inventory, hashes.items[j]);
        if (!keeps)
            call_unset(call, id);
    }
}
