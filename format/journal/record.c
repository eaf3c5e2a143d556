#include "format/journal/record.h"

#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/text.h"

bool record_get(struct decoder *from, struct record *record)
{
    if (from->at == from->end || from->broken)
        return false;
    unsigned kind = *from->at++;
    from->broken = kind == RECORD_NONE || kind == RECORD_AGAIN || kind >= RECORD_KINDS;
    record->kind = (enum record_kind)kind;
    record->function = codec_get_number(from);
    call_reset(&record->call, NULL);
    codec_get_call(from, &record->call);
    record->time = codec_get_number(from);
    if (kind == RECORD_IDLE) {
        from->broken |= (size_t)(from->end - from->at) < sizeof record->idle;
        if (!from->broken) {
            memcpy(&record->idle, from->at, sizeof record->idle);
            from->at += sizeof record->idle;
        }
    }
    return !from->broken;
}

void record_list_add(record_list *list, enum record_kind kind, const struct call *call)
{
    array_reserve(list, list->count + record_room_needed(call, (struct call_part){0}));
    uint8_t *end = record_put_body(list->items + list->count, kind, call, (struct call_part){0});
    list->count = (size_t)(codec_put_number(end, 0) - list->items);
}

void record_list_add_property(record_list *list, const char *name, const char *text)
{
    struct call property = {0};
    call_set_text(&property, F_NAME, name);
    call_set_text(&property, F_TEXT, text);
    record_list_add(list, RECORD_PROPERTY, &property);
    call_release(&property);
}

void record_list_add_check(record_list *list)
{
    struct call check = {0};
    call_set(&check, F_IDENTITY, (int64_t)hash_bytes(list->items, list->count));
    record_list_add(list, RECORD_CHECK, &check);
}

static const uint8_t *end_of_checked(struct decoder from)
{
    struct record record = {0};
    const uint8_t *checked = from.at;
    for (const uint8_t *start = from.at; record_get(&from, &record); start = from.at) {
        if (record.kind != RECORD_CHECK)
            continue;
        if ((uint64_t)record.call.values[F_IDENTITY] != hash_bytes(checked, (size_t)(start - checked)))
            break;
        checked = from.at;
    }
    call_release(&record.call);
    return checked;
}

static bool read_file(const char *path, bool has_checks, record_taker *take, void *context)
{
    size_t size;
    SCOPED char *contents = file_read(path, &size);
    if (!contents)
        return false;
    const uint8_t *end = (const uint8_t *)contents + size;
    struct decoder from = {(const uint8_t *)contents, end, false};
    if (has_checks)
        from.end = end_of_checked(from);
    struct record record = {0};
    while (record_get(&from, &record))
        from.broken = record.kind != RECORD_CHECK && !take(context, &record);
    call_release(&record.call);
    return (!from.broken && from.end == end && (size || !has_checks)) || fail("%s is damaged", path);
}

bool record_file_read(const char *path, record_taker *take, void *context)
{
    return read_file(path, false, take, context);
}

bool side_file_read(const char *path, int version, record_taker *take, void *context)
{
    return read_file(path, version >= 3, take, context);
}
