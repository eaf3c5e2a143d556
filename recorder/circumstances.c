/* The recorder's settings, and what it notes about the process. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/archive/properties.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "format/tuning.h"
#include "recorder/library.h"
#include "recorder/session.h"

enum { SMALLEST_CAP = 1 << 20 };

static char *tuning;
static bool keep_only_failures, keep_payloads;
static int64_t wanted_cap;

void circumstances_read_environment(void)
{
    const char *keep = getenv("MPIRECORD_KEEP"), *payload = getenv("MPIRECORD_PAYLOAD");
    keep_only_failures = keep && strcmp(keep, "failed") == 0;
    keep_payloads = payload && strcmp(payload, "full") == 0;
    const char *cap = getenv("MPIRECORD_MAX_SIZE");
    if (!cap || !text_to_bytes(cap, &wanted_cap))
        wanted_cap = 0;
    for (char **setting = environ; setting && *setting; setting++)
        if (tuning_is_pure(*setting))
            text_append(&tuning, "%s\n", *setting);
}

bool circumstances_keep_only_failures(void)
{
    return keep_only_failures;
}

bool circumstances_keep_payloads(void)
{
    return keep_payloads;
}

uint64_t circumstances_cap(void)
{
    return wanted_cap ? (uint64_t)MAX(wanted_cap, keep_payloads ? 2 * SMALLEST_CAP : SMALLEST_CAP) : 0;
}

static void check_cap(const char *setting)
{
    const char *value = strchr(setting, '=') + 1;
    if (*value && !text_to_bytes(value, &(int64_t){0}))
        error_print("ignoring %s, and keeping everything: the value is a size, such as 64M or 1.5G", setting);
    else if ((uint64_t)wanted_cap < circumstances_cap())
        error_print("%s is too small for a rank's journal; keeping %s", setting,
                    text_bytes((int64_t)circumstances_cap()).text);
}

static void check_setting(const char *setting)
{
    if (text_starts_with(setting, "MPIRECORD_DIR=") || strcmp(setting, "MPIRECORD_PAYLOAD=hash") == 0 ||
        strcmp(setting, "MPIRECORD_PAYLOAD=full") == 0 || strcmp(setting, "MPIRECORD_KEEP=all") == 0 ||
        strcmp(setting, "MPIRECORD_KEEP=failed") == 0)
        return;
    if (text_starts_with(setting, "MPIRECORD_MAX_SIZE="))
        check_cap(setting);
    else if (text_starts_with(setting, "MPIRECORD_KEEP="))
        error_print("ignoring %s: the values are all and failed", setting);
    else if (text_starts_with(setting, "MPIRECORD_PAYLOAD="))
        error_print("ignoring %s: the values are hash and full", setting);
    else
        error_print("ignoring %.*s: the settings are MPIRECORD_DIR, MPIRECORD_KEEP, MPIRECORD_MAX_SIZE and "
                    "MPIRECORD_PAYLOAD",
                    (int)strcspn(setting, "="), setting);
}

void circumstances_warn_of_bad_settings(void)
{
    for (char **setting = environ; setting && *setting; setting++)
        if (text_starts_with(*setting, "MPIRECORD_"))
            check_setting(*setting);
}

static void list_function_names(record_list *list)
{
    ARRAY(char) names = {0};
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        for (const char *letter = function_table[i].name; *letter; letter++)
            *array_push(&names) = *letter;
        *array_push(&names) = i + 1 < FUNCTION_COUNT ? ' ' : '\0';
    }
    record_list_add_property(list, JOURNAL_FUNCTIONS, names.items);
    free(names.items);
}

record_list circumstances_list(void)
{
    record_list list = {0};
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    SCOPED char *library = abi_library_name(library_handle()), *modules = NULL, *mpi_libraries = NULL;
    library_list_modules(&modules, &mpi_libraries);
    if (session.rank == 0 && strchr(mpi_libraries, '\n') != strrchr(mpi_libraries, '\n'))
        error_print("mixed-mpi: this process has more than one MPI library; see mpitrace doctor %s",
                    module_program_path());
    list_function_names(&list);
    record_list_add_property(&list, PROPERTY_HOST, host);
    record_list_add_property(&list, PROPERTY_PROGRAM, module_program_path());
    record_list_add_property(&list, PROPERTY_LIBRARY, library);
    record_list_add_property(&list, PROPERTY_ABI, abi.name);
    record_list_add_property(&list, PROPERTY_LIBRARY_PATH, mpi_libraries);
    record_list_add_property(&list, PROPERTY_MODULES, modules);
    if (tuning)
        record_list_add_property(&list, PROPERTY_TUNING, tuning);
    return list;
}
