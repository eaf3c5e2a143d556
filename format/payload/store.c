/* Reading payloads. A rank's file is indexed when it is first asked for, and believed only as far as it goes.
 */
#include "format/payload/store.h"

#include <dirent.h>
#include <stdlib.h>
#include <zstd.h>

#include "format/payload/layout.h"
#include "format/support/files.h"
#include "format/support/map.h"
#include "format/support/text.h"

/* The offset is in a raw file, or else among the bytes of all frames. */
struct place {
    uint64_t offset;
    uint32_t size, check;
};

/* One rank's payloads. */
struct shelf {
    int rank;
    bool is_indexed, is_compressed;
    struct payload_input input;
    struct map by_hash;
    ARRAY(struct place) places;
    ARRAY(struct place) frames;
    uint8_t *frame; /* the one last read */
    size_t frame_number, frame_size;
};

struct payload_store {
    char *folder;
    struct map shelves; /* by rank */
    uint8_t stored[LARGEST_STORED_FRAME];
};

/* Payloads stay beside the recording's own anchor, wherever the rest was sealed to. */
struct payload_store *payload_store_open(const struct trace *trace)
{
    SCOPED char *path = trace->folder ? text_format("%s/" PAYLOAD_FOLDER, trace->folder) : NULL;
    DIR *listing = path ? opendir(path) : NULL;
    if (!listing)
        return NULL;
    struct map shelves = {0};
    for (struct dirent *entry; (entry = readdir(listing));) {
        int rank = payload_rank_of_file(entry->d_name);
        if (rank >= 0 && !map_get(&shelves, (uint64_t)rank))
            map_put(&shelves, (uint64_t)rank, memory_copy(&(struct shelf){rank}, sizeof(struct shelf)));
    }
    closedir(listing);
    if (!shelves.count)
        return NULL;
    files_allow_open(3 * shelves.count + 64);
    struct payload_store *store = NEW(struct payload_store);
    store->folder = text_copy(trace->folder);
    store->shelves = shelves;
    return store;
}

static void free_shelf(void *value)
{
    struct shelf *shelf = value;
    if (shelf->input.file)
        fclose(shelf->input.file);
    map_clear(&shelf->by_hash, NULL);
    free(shelf->places.items);
    free(shelf->frames.items);
    free(shelf->frame);
    free(shelf);
}

void payload_store_close(struct payload_store *store)
{
    if (!store)
        return;
    map_clear(&store->shelves, free_shelf);
    free(store->folder);
    free(store);
}

static bool seek(const struct shelf *shelf, uint64_t offset)
{
    return fseeko(shelf->input.file, (off_t)offset, SEEK_SET) == 0;
}

static bool read_on(const struct shelf *shelf, void *to, size_t size)
{
    return fread(to, 1, size, shelf->input.file) == size;
}

static void add_place(struct shelf *shelf, struct payload_entry entry, uint64_t offset)
{
    if (map_get(&shelf->by_hash, (uint64_t)entry.hash))
        return;
    map_put_index(&shelf->by_hash, (uint64_t)entry.hash, shelf->places.count);
    *array_push(&shelf->places) = (struct place){offset, entry.size, entry.check};
}

static void index_raw(struct shelf *shelf)
{
    struct payload_entry entry;
    for (uint64_t offset = MAGIC_BYTES;
         seek(shelf, offset) && payload_input_entry(&shelf->input, offset, &entry);
         offset += sizeof entry + entry.size)
        add_place(shelf, entry, offset + sizeof entry);
}

static void index_compressed(struct shelf *shelf)
{
    struct frame_header header;
    struct payload_entry entry;
    for (uint64_t offset = MAGIC_BYTES, strung = 0;
         seek(shelf, offset) && read_on(shelf, &header, sizeof header); offset += header.stored_bytes) {
        offset += sizeof header + header.entries * sizeof entry;
        if (!header.stored_bytes || header.stored_bytes > LARGEST_STORED_FRAME ||
            offset + header.stored_bytes > shelf->input.size)
            return;
        for (uint32_t i = 0; i < header.entries; i++, strung += entry.size) {
            if (!read_on(shelf, &entry, sizeof entry) || !entry.hash || entry.size > LARGEST_PAYLOAD)
                return;
            add_place(shelf, entry, strung);
        }
        *array_push(&shelf->frames) = (struct place){offset, header.stored_bytes};
    }
}

/* The raw file goes only once the other is there, so in this order one is found even while it is sealed. */
static void index_shelf(const struct payload_store *store, struct shelf *shelf)
{
    SCOPED char *raw = payload_path(store->folder, shelf->rank, RAW_SUFFIX),
                *compressed = payload_path(store->folder, shelf->rank, COMPRESSED_SUFFIX);
    shelf->is_indexed = true;
    shelf->is_compressed = !payload_input_open(&shelf->input, raw, RAW_MAGIC);
    if (!shelf->is_compressed)
        index_raw(shelf);
    else if (payload_input_open(&shelf->input, compressed, COMPRESSED_MAGIC))
        index_compressed(shelf);
}

static const struct place *find_place(const struct payload_store *store, struct shelf *shelf, int64_t hash)
{
    if (!shelf)
        return NULL;
    if (!shelf->is_indexed)
        index_shelf(store, shelf);
    int64_t index = map_get_index(&shelf->by_hash, (uint64_t)hash);
    const struct place *place = index < 0 ? NULL : &shelf->places.items[index];
    bool is_cut_off =
        place && shelf->is_compressed && place->offset + place->size > shelf->frames.count * FRAME_BYTES;
    return is_cut_off ? NULL : place;
}

static bool load_frame(struct payload_store *store, struct shelf *shelf, size_t number)
{
    if (shelf->frame_size && shelf->frame_number == number)
        return true;
    struct place frame = shelf->frames.items[number];
    if (!seek(shelf, frame.offset) || !read_on(shelf, store->stored, frame.size))
        return false;
    if (!shelf->frame)
        shelf->frame = NEW_ARRAY(uint8_t, FRAME_BYTES);
    size_t size = ZSTD_decompress(shelf->frame, FRAME_BYTES, store->stored, frame.size);
    shelf->frame_number = number;
    shelf->frame_size = ZSTD_isError(size) ? 0 : size;
    return shelf->frame_size > 0;
}

static bool read_place(struct payload_store *store, struct shelf *shelf, const struct place *place,
                       uint8_t *to)
{
    if (!shelf->is_compressed)
        return seek(shelf, place->offset) && read_on(shelf, to, place->size);
    for (uint64_t offset = place->offset, end = offset + place->size; offset < end;) {
        size_t within = offset % FRAME_BYTES, length = MIN(end - offset, FRAME_BYTES - within);
        if (!load_frame(store, shelf, offset / FRAME_BYTES) || within + length > shelf->frame_size)
            return false;
        to = mempcpy(to, shelf->frame + within, length);
        offset += length;
    }
    return true;
}

void *payload_store_get(struct payload_store *store, int rank, int64_t hash, size_t *size)
{
    struct shelf *shelf = store ? map_get(&store->shelves, (uint64_t)rank) : NULL;
    const struct place *place = find_place(store, shelf, hash);
    if (!shelf || !place)
        return NULL;
    uint8_t *bytes = malloc(MAX(place->size, 1));
    if (!bytes || !read_place(store, shelf, place, bytes) ||
        payload_check(hash, place->size, hash_bytes(bytes, place->size)) != place->check) {
        free(bytes);
        return NULL;
    }
    *size = place->size;
    return bytes;
}

int64_t payload_store_size(struct payload_store *store, int rank, int64_t hash)
{
    const struct place *place = find_place(store, map_get(&store->shelves, (uint64_t)rank), hash);
    return place ? (int64_t)place->size : -1;
}

int payload_store_holder(struct payload_store *store, int64_t hash)
{
    map_each (entry, &store->shelves)
        if (find_place(store, entry->value, hash))
            return (int)entry->key;
    return -1;
}
