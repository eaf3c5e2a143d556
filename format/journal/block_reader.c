#include "format/journal/block_reader.h"

#include <stdlib.h>

#include "format/support/map.h"

/* Most records of a long run are AGAINs, of a few others. */
struct decoded_model {
    uint64_t block;
    size_t offset;
    bool has_new_request, has_request, has_hash;
    struct record record;
};

void block_reader_begin(struct block_reader *reader, const uint8_t *bytes, size_t size)
{
    reader->from = (struct decoder){bytes, bytes + size, false};
    reader->start = bytes;
    reader->blocks++;
}

void block_reader_release(struct block_reader *reader)
{
    for (size_t i = 0; i < 1 << MODEL_SLOT_BITS; i++) {
        if (reader->models[i])
            call_release(&reader->models[i]->record.call);
        free(reader->models[i]);
    }
    call_release(&reader->own.call);
}

static uint64_t get_fixed(struct decoder *from, size_t size)
{
    uint64_t value = 0;
    from->broken |= (size_t)(from->end - from->at) < size;
    if (from->broken)
        return 0;
    memcpy(&value, from->at, size);
    from->at += size;
    return le64toh(value);
}

static OUT_OF_LINE bool decode_model(struct block_reader *reader, struct decoded_model *model, size_t offset,
                                     size_t before)
{
    struct decoder from = {reader->start + offset, reader->start + MIN(before, offset + LONGEST_MODEL),
                           false};
    const struct call *call = &model->record.call;
    model->block = 0;
    if (!record_get(&from, &model->record) || model->record.kind > RECORD_LEAVE || call->events.count > 1)
        return false;
    model->block = reader->blocks;
    model->offset = offset;
    model->has_new_request = call->values[F_NEWREQUEST];
    model->has_request = call->events.count && call->events.items->request;
    model->has_hash = call->events.count && call->events.items->hash;
    return true;
}

static struct decoded_model *find_model(struct block_reader *reader, size_t offset, size_t before)
{
    struct decoded_model **slot = &reader->models[map_scatter(offset) >> (64 - MODEL_SLOT_BITS)];
    struct decoded_model *model = *slot ? *slot : (*slot = NEW(struct decoded_model));
    bool is_decoded = model->block == reader->blocks && model->offset == offset;
    return is_decoded || (offset < before && decode_model(reader, model, offset, before)) ? model : NULL;
}

static struct record *get_again(struct block_reader *reader)
{
    struct decoder *from = &reader->from;
    size_t own_offset = (size_t)(from->at - reader->start);
    uint64_t head = get_fixed(from, AGAIN_HEAD_SIZE), both = head >> 8 << 7 | (head & 0x7f);
    struct decoded_model *model =
        find_model(reader, head & AGAIN_SOON ? both >> SOON_TIME_BITS : head >> 8, own_offset);
    from->broken |= !model;
    if (!model)
        return NULL;
    struct record *record = &model->record;
    if (model->has_new_request)
        call_set(&record->call, F_NEWREQUEST, codec_get_number(from));
    if (model->has_request)
        record->call.events.items->request = codec_get_number(from);
    if (model->has_hash)
        record->call.events.items->hash = (int64_t)get_fixed(from, sizeof(int64_t));
    record->time = head & AGAIN_SOON ? (int64_t)(both & ((1 << SOON_TIME_BITS) - 1)) : codec_get_number(from);
    return from->broken ? NULL : record;
}

struct record *block_reader_next(struct block_reader *reader)
{
    struct decoder *from = &reader->from;
    if (from->at != from->end && !from->broken && (*from->at == RECORD_AGAIN || *from->at & AGAIN_SOON))
        return get_again(reader);
    return record_get(from, &reader->own) ? &reader->own : NULL;
}
