/* mpitrace doctor: which MPI libraries a program or a link pulls in, and who asks for each. */
#include <fnmatch.h>
#include <stdlib.h>

#include "format/support/command.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "tools/doctor/loading.h"
#include "tools/verbs.h"

static const char help[] = "usage: mpitrace doctor [--json] FILE...\n\n"
                           "Names each MPI library that a program, or the libraries and objects of a link, "
                           "would pull in, and who asks\n"
                           "for it. Runs nothing. Exits with 1 if there is a finding.\n\n"
                           "  --json   print one JSON object\n\n"
                           "example: mpitrace doctor ./xhpl\n";

/* One that is missing can be told only by its name. */
static bool is_mpi(const struct module *module)
{
    return module->binary
               ? module->binary->defines_mpi
               : fnmatch("libmpi?(ch|_abi|_gnu*|_intel*|_cray*).so*", module->name, FNM_EXTMATCH) == 0;
}

static char *chain_to(const struct module *module)
{
    char *chain = text_copy(module->name);
    for (module = module->first_user; module; module = module->first_user) {
        SCOPED char *rest = chain;
        chain = text_format("%s -> %s", module->name, rest);
    }
    return chain;
}

static json_t *library_json(const struct module *module)
{
    json_t *users = json_array();
    array_each (user, &module->users) {
        SCOPED char *chain = chain_to(*user);
        json_array_append_new(users, json_text(chain));
    }
    const struct binary *binary = module->binary;
    return json_pack("{so so ss? so so}", "name", json_text(module->name), "path",
                     binary ? json_text(binary->path) : json_null(), "abi",
                     !binary                         ? NULL
                     : binary->uses_open_mpi_handles ? "Open MPI"
                                                     : "MPICH",
                     "needed_by", users, "displaced_by",
                     module->displaced_by ? json_text(module->displaced_by->binary->path) : json_null());
}

/* Takes over `text`. */
static json_t *add_finding(json_t *findings, const char *kind, char *text)
{
    json_t *finding = json_pack("{ss ss so}", "kind", kind, "blame", "application", "text", json_text(text));
    json_array_append_new(findings, finding);
    free(text);
    return finding;
}

static void check_module(const struct module *module, const struct module *only_mpi, json_t *findings)
{
    SCOPED char *chain = chain_to(module);
    if (!module->binary)
        add_finding(findings, "missing-library", text_format("%s is not found (%s)", module->name, chain));
    else if (binary_recording_obstacle(module->binary))
        add_finding(findings, "static-mpi",
                    text_format("%s %s", module->name, binary_recording_obstacle(module->binary)));
    else if (module->binary->uses_open_mpi_handles && only_mpi && only_mpi->binary &&
             !only_mpi->binary->uses_open_mpi_handles)
        add_finding(findings, "mixed-mpi",
                    text_format("%s was compiled for Open MPI, but the MPI library is %s", chain,
                                only_mpi->binary->path));
}

static json_t *examine(const struct loading *loading)
{
    json_t *libraries = json_array(), *findings = json_array();
    const struct module *mpi = NULL;
    array_each (module, &loading->modules) {
        if (is_mpi(*module)) {
            json_array_append_new(libraries, library_json(*module));
            mpi = *module;
        }
    }
    size_t count = json_array_size(libraries);
    if (count > 1)
        json_object_set(
            add_finding(
                findings, "mixed-mpi",
                text_format(
                    "%zu MPI libraries would share one process; build everything against the same one",
                    count)),
            "libraries", libraries);
    array_each (module, &loading->modules)
        check_module(*module, count == 1 ? mpi : NULL, findings);
    return json_pack("{so so}", "libraries", libraries, "findings", findings);
}

static void print_line(const char *format, const json_t *text)
{
    SCOPED char *printable = json_is_string(text) ? text_copy(json_string_value(text)) : NULL;
    if (printable)
        printf(format, text_make_printable(printable));
}

static void print_text(const json_t *result)
{
    const json_t *libraries = json_object_get(result, "libraries"),
                 *findings = json_object_get(result, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        print_line("%s: ", json_object_get(json_array_get(findings, i), "kind"));
        print_line("%s\n", json_object_get(json_array_get(findings, i), "text"));
    }
    if (!json_array_size(findings))
        puts(json_array_size(libraries) ? "fine: one MPI library"
                                        : "no MPI library is linked; the program may load one as it runs");
    for (size_t i = 0; i < json_array_size(libraries); i++) {
        const json_t *library = json_array_get(libraries, i), *users = json_object_get(library, "needed_by");
        print_line("  %s", json_object_get(library, "name"));
        print_line("  %s", json_object_get(library, "path"));
        print_line("  (%s ABI)", json_object_get(library, "abi"));
        putchar('\n');
        for (size_t j = 0; j < json_array_size(users); j++)
            print_line("    pulled in by %s\n", json_array_get(users, j));
        print_line("    at run time its place is taken by %s\n", json_object_get(library, "displaced_by"));
    }
}

int verb_doctor(int argc, char **argv)
{
    bool as_json;
    int status = verb_read_json_option(argc, argv, help, &as_json);
    if (status >= 0)
        return status;
    struct loading loading = {0};
    bool read = optind < argc || fail("no program given; try --help");
    for (int i = optind; i < argc && read; i++) {
        SCOPED char *on_path = file_exists(argv[i]) ? NULL : file_find_program(argv[i]);
        read = loading_add(&loading, on_path ? on_path : argv[i]);
    }
    if (read) {
        loading_resolve(&loading);
        json_t *result = examine(&loading);
        status = json_array_size(json_object_get(result, "findings")) ? EXIT_FAILED : EXIT_FINE;
        if (as_json)
            json_print(json_incref(result));
        else
            print_text(result);
        json_decref(result);
    }
    loading_release(&loading);
    return read ? status : error_report(EXIT_BAD_INPUT);
}
