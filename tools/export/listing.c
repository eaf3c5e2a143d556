#include "tools/export/listing.h"

#include <stdarg.h>
#include <stdlib.h>

#include "format/support/hash.h"
#include "format/support/text.h"

void listing_init(struct listing *listing, int ranks)
{
    *listing = (struct listing){ranks, NEW_ARRAY(struct script, ranks)};
}

void statements_release(statement_list *statements)
{
    array_each (statement, statements) {
        free(statement->terms);
        statements_release(&statement->body);
    }
    free(statements->items);
    *statements = (statement_list){0};
}

void listing_release(struct listing *listing)
{
    for (int rank = 0; rank < listing->ranks; rank++) {
        free(listing->scripts[rank].drafts.items);
        free(listing->scripts[rank].numbers.items);
    }
    free(listing->scripts);
    free(listing->text);
    statements_release(&listing->statements);
    map_clear(&listing->interned, free);
}

const void *listing_intern(struct listing *listing, const void *bytes, size_t size)
{
    uint64_t key = hash_bytes(bytes, size);
    if (!map_get(&listing->interned, key))
        map_put(&listing->interned, key, memory_copy(bytes, size));
    return map_get(&listing->interned, key);
}

void listing_turn_to(struct listing *listing, int rank)
{
    listing->script = &listing->scripts[rank];
    array_reserve(&listing->script->numbers, 1); /* a draft without numbers still points there */
    listing->first_number = listing->script->numbers.count;
}

void listing_write(struct listing *listing, const char *format, ...)
{
    SCOPED char *more = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&more, format, arguments) < 0)
        memory_on_exhaustion();
    va_end(arguments);
    text_append(&listing->text, "%s", more);
}

void listing_add_numbers(struct listing *listing, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *array_push(&listing->script->numbers) = numbers[i];
}

void listing_end(struct listing *listing)
{
    struct script *script = listing->script;
    *array_push(&script->drafts) =
        (struct draft){listing_intern(listing, listing->text, strlen(listing->text) + 1),
                       listing->first_number, script->numbers.count - listing->first_number};
    listing->first_number = script->numbers.count;
    *listing->text = '\0';
}
