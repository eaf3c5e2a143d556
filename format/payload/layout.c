#include "format/payload/layout.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/payload/keep.h"
#include "format/support/error.h"
#include "format/support/text.h"

enum { SPARED_PART = 4 }; /* for the journals and the application */

char *payload_path(const char *folder, int rank, const char *suffix)
{
    return text_format("%s/" PAYLOAD_FOLDER "/%d%s", folder, rank, suffix);
}

int payload_rank_of_file(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    const char *suffix = name + digits;
    bool is_ours = strcmp(suffix, RAW_SUFFIX) == 0 || strcmp(suffix, COMPRESSED_SUFFIX) == 0 ||
                   strcmp(suffix, DRAFT_SUFFIX) == 0;
    return is_ours && digits > 0 && digits < 10 ? (int)strtol(name, NULL, 10) : -1;
}

void payloads_remove(const char *folder)
{
    SCOPED char *path = text_format("%s/" PAYLOAD_FOLDER, folder);
    DIR *listing = opendir(path);
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));)
        if (payload_rank_of_file(entry->d_name) >= 0)
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(path);
}

bool payload_input_open(struct payload_input *input, const char *path, const char *magic)
{
    char found[MAGIC_BYTES];
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (descriptor < 0)
        return false;
    FILE *file = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? fdopen(descriptor, "r") : NULL;
    if (!file) {
        close(descriptor);
        return false;
    }
    if (fread(found, sizeof found, 1, file) != 1 || memcmp(found, magic, sizeof found) != 0) {
        fclose(file);
        return false;
    }
    *input = (struct payload_input){file, (uint64_t)status.st_size};
    return true;
}

bool payload_input_entry(const struct payload_input *input, uint64_t offset, struct payload_entry *entry)
{
    return fread(entry, sizeof *entry, 1, input->file) == 1 && entry->hash &&
           entry->size <= LARGEST_PAYLOAD && offset + sizeof *entry + entry->size <= input->size;
}

bool payload_output_create(struct payload_output *output, const char *path, const char *magic)
{
    unlink(path);
    *output = (struct payload_output){held_file_create(path)};
    if (!output->file)
        return fail("cannot create %s: %m", path);
    output->growth = growth_begin(output->file, SPARED_PART);
    if (payload_output_append(output, magic, MAGIC_BYTES))
        return true;
    held_file_close(output->file);
    unlink(path);
    return fail("cannot write %s: %s", path, error_message());
}

bool payload_output_append(struct payload_output *output, const void *bytes, size_t size)
{
    if (!growth_allows(&output->growth, output->size, size) ||
        !held_file_write(output->file, bytes, size, output->size))
        return false;
    output->size += size;
    return true;
}
