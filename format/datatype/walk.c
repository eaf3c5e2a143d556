/* Walking the bytes of a type map in the order in which they are sent. */
#include "format/datatype/datatype.h"

struct walk {
    int64_t skip, left; /* bytes to pass over, and then to visit */
    run_visitor *visit;
    void *context;
    int64_t effort;               /* that may still be spent */
    entry_visitor *visit_entries; /* may be NULL */
};

static void visit_part_of_run(struct walk *walk, int64_t address, int64_t length)
{
    length = MIN(length - walk->skip, walk->left);
    walk->visit(walk->context, (struct runs){address + walk->skip, length, 1, 0});
    walk->skip = 0;
    walk->left -= length;
}

/* Less than one run remains to be skipped. */
static void visit_runs(struct walk *walk, struct runs runs)
{
    if (runs.count == 1 || runs.stride == runs.length) {
        visit_part_of_run(walk, runs.address, runs.length * runs.count);
        return;
    }
    if (walk->skip) {
        visit_part_of_run(walk, runs.address, runs.length);
        runs.address += runs.stride;
        runs.count--;
    }
    int64_t whole = MIN(runs.count, walk->left / runs.length);
    if (whole) {
        walk->visit(walk->context, (struct runs){runs.address, runs.length, whole, runs.stride});
        walk->left -= whole * runs.length;
    }
    if (whole < runs.count && walk->left)
        visit_part_of_run(walk, runs.address + whole * runs.stride, runs.length);
}

/* The entry that holds the byte at `offset`. */
static const struct datatype_entry *entry_at(const struct datatype *type, int64_t offset)
{
    const struct datatype_entry *entries = datatype_entries(type);
    int64_t low = 0, high = type->count - 1;
    while (low < high) {
        int64_t middle = high - (high - low) / 2;
        if (entries[middle].bytes_before <= offset)
            low = middle;
        else
            high = middle - 1;
    }
    return &entries[low];
}

static void walk_item(struct walk *walk, const struct datatype *type, int64_t address);

/* Walks `count` blocks like `block`, `stride` apart. Less than all of them remain to be skipped. */
static void walk_blocks(struct walk *walk, struct block block, int64_t count, int64_t stride)
{
    const struct datatype *type = block.type;
    int64_t bytes = block_bytes(block);
    if (--walk->effort < 0)
        walk->left = 0;
    if (!bytes || !walk->left)
        return;
    if (walk->skip >= bytes) {
        block.address += walk->skip / bytes * stride;
        count -= walk->skip / bytes;
        walk->skip %= bytes;
    }
    if (block_is_dense(block)) {
        visit_runs(walk, (struct runs){block.address + type->true_lb, bytes, count, stride});
        return;
    }
    for (int64_t i = 0; i < count && walk->left; i++) {
        int64_t address = block.address + i * stride;
        if (block.count == 1)
            walk_item(walk, type, address);
        else
            walk_blocks(walk, (struct block){address, 1, type}, block.count, type->extent);
    }
}

static void walk_item(struct walk *walk, const struct datatype *type, int64_t address)
{
    if (type->shape == SHAPE_STRIDED) {
        walk_blocks(walk, (struct block){address, type->blocklength, type + 1}, type->count, type->stride);
        return;
    }
    const struct datatype_entry *entry = walk->skip ? entry_at(type, walk->skip) : datatype_entries(type);
    walk->skip -= entry->bytes_before;
    for (const struct datatype_entry *end = datatype_entries(type) + type->count; entry < end && walk->left;
         entry++) {
        if (walk->visit_entries && !walk->skip &&
            (entry = walk->visit_entries(walk->context, type, entry, address, &walk->left)) == end)
            return;
        struct block block = {address + entry->displacement, entry->blocklength,
                              datatype_child(type, entry->child)};
        walk_blocks(walk, block, 1, 0);
    }
}

void block_walk(struct block block, int64_t offset, int64_t bytes, run_visitor *visit, void *context)
{
    bytes = MIN(bytes, block_bytes(block) - offset);
    if (bytes > 0 && block_is_dense(block))
        visit(context, (struct runs){block.address + block.type->true_lb + offset, bytes, 1, 0});
    else
        block_walk_in_bulk(block, offset, bytes, visit, NULL, context);
}

void block_walk_in_bulk(struct block block, int64_t offset, int64_t bytes, run_visitor *visit,
                        entry_visitor *visit_entries, void *context)
{
    struct walk walk = {offset,       MIN(bytes, block_bytes(block) - offset), visit, context, INT64_MAX,
                        visit_entries};
    if (walk.left > 0)
        walk_blocks(&walk, block, 1, 0);
}

bool block_survey(struct block block, int64_t offset, int64_t bytes, int64_t *effort, run_visitor *visit,
                  void *context)
{
    struct walk walk = {offset, MIN(bytes, block_bytes(block) - offset), visit, context, *effort};
    if (walk.left > 0)
        walk_blocks(&walk, block, 1, 0);
    return (*effort = walk.effort) >= 0;
}

enum handle datatype_scalar_at(const struct datatype *type, int64_t offset, int64_t *within)
{
    for (offset %= type->size; type->shape != SHAPE_SCALAR; offset %= type->size) {
        if (type->shape == SHAPE_STRIDED) {
            type++;
        } else {
            const struct datatype_entry *entry = entry_at(type, offset);
            offset -= entry->bytes_before;
            type = datatype_child(type, entry->child);
        }
    }
    *within = offset;
    return type->element;
}
