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

static char *tuning;
static bool keep_only_failures, keep_payloads;

void circumstances_read_environment(void)
{
    const char *keep = getenv("MPIRECORD_KEEP"), *payload = getenv("MPIRECORD_PAYLOAD");
    keep_only_failures = keep && strcmp(keep, "failed") == 0;
    keep_payloads = payload && strcmp(payload, "full") == 0;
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

static void check_setting(const char *setting)
{
    if (text_starts_with(setting, "MPIRECORD_DIR=") || strcmp(setting, "MPIRECORD_PAYLOAD=hash") == 0 ||
        strcmp(setting, "MPIRECORD_PAYLOAD=full") == 0 || strcmp(setting, "MPIRECORD_KEEP=all") == 0 ||
        strcmp(setting, "MPIRECORD_KEEP=failed") == 0)
        return;
    if (text_starts_with(setting, "MPIRECORD_KEEP="))
        error_print("ignoring %s: the values are all and failed", setting);
    else if (text_starts_with(setting, "MPIRECORD_PAYLOAD="))
        error_print("ignoring %s: the values are hash and full", setting);
    else
        error_print("ignoring %.*s: the settings are MPIRECORD_DIR, MPIRECORD_KEEP and MPIRECORD_PAYLOAD",
                    (int)strcspn(setting, "="), setting);
}

void circumstances_warn_of_bad_settings(void)
{
    for (char **setting = environ; setting && *setting; setting++)
        if (text_starts_with(*setting, "MPIRECORD_"))
            check_setting(*setting);
}

static void write_property(struct journal_writer *journal, const char *name, const char *text)
{
    struct call property = {0};
    call_set_text(&property, F_NAME, name);
    call_set_text(&property, F_TEXT, text);
    journal_write(journal, RECORD_PROPERTY, &property, (struct call_part){0}, 0);
    call_release(&property);
}

static void write_function_names(struct journal_writer *journal)
{
    ARRAY(char) names = {0};
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        for (const char *letter = function_table[i].name; *letter; letter++)
            *array_push(&names) = *letter;
        *array_push(&names) = i + 1 < FUNCTION_COUNT ? ' ' : '\0';
    }
    write_property(journal, JOURNAL_FUNCTIONS, names.items);
    free(names.items);
}

void circumstances_write(struct journal_writer *journal)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    SCOPED char *library = abi_library_name(library_handle()), *modules = NULL, *mpi_libraries = NULL;
    library_list_modules(&modules, &mpi_libraries);
    if (session.rank == 0 && strchr(mpi_libraries, '\n') != strrchr(mpi_libraries, '\n'))
        error_print("mixed-mpi: this process has more than one MPI library; see mpitrace doctor %s",
                    module_program_path());
    write_function_names(journal);
    write_property(journal, PROPERTY_HOST, host);
    write_property(journal, PROPERTY_PROGRAM, module_program_path());
    write_property(journal, PROPERTY_LIBRARY, library);
    write_property(journal, PROPERTY_ABI, abi.name);
    write_property(journal, PROPERTY_LIBRARY_PATH, mpi_libraries);
    write_property(journal, PROPERTY_MODULES, modules);
    if (tuning)
        write_property(journal, PROPERTY_TUNING, tuning);
}
