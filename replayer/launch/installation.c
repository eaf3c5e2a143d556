#include "replayer/launch/installation.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/memory.h"
#include "format/support/text.h"
#include "format/tuning.h"
#include "replayer/launch/workplace.h"

/* The folder `levels` above a file, once links are followed. */
static char *folder_above(const char *path, int levels)
{
    char *real = realpath(path, NULL);
    for (int i = 0; real && i < levels; i++)
        *(strrchr(real, '/') ? strrchr(real, '/') : real) = '\0';
    return real ? real : text_copy("");
}

/* `patterns` are relative to the prefix, whose own name is taken as it is. */
static char *first_match(const char *prefix, const char *patterns)
{
    SCOPED char *full = NULL;
    for (const char *letter = prefix; *letter; letter++)
        text_append(&full, "%s%c", *letter == '/' ? "" : "\\", *letter);
    text_append(&full, "/%s", patterns);
    glob_t found;
    char *path = glob(full, GLOB_BRACE, NULL, &found) == 0 ? text_copy(found.gl_pathv[0]) : NULL;
    globfree(&found);
    return path;
}

/* Debian has both families in one prefix, so the names are particular. */
static char *library_in(const char *prefix, bool is_open_mpi)
{
    return first_match(
        prefix, is_open_mpi
                    ? "{lib,lib64,lib/*-linux-gnu*}/libmpi.so.{40,20}"
                    : "{lib,lib64,lib/release,lib/*-linux-gnu*}/{libmpich.so.12,libmpi.so.12,libmpi.so.0}");
}

static char *launcher_in(const char *prefix, bool is_open_mpi)
{
    return first_match(prefix, is_open_mpi ? "bin/{mpiexec.openmpi,mpiexec,mpirun}"
                                           : "bin/{mpiexec.mpich,mpiexec.hydra,mpiexec}");
}

/* Fails unless it is the launcher of a library that we know. */
static bool ask_launcher(struct installation *mpi)
{
    struct command_line line = {0};
    SCOPED char *version = NULL, *errors = NULL;
    command_line_add(&line, "%s", mpi->launcher);
    command_line_add(&line, "--version");
    process_capture(&line, &version, &errors);
    command_line_release(&line);
    text_append(&version, "%s", errors);
    const char *device = strstr(version, "with-device="), *number = strstr(version, ") ");
    mpi->has_ofi = device && memmem(device, strcspn(device, " \n"), "ofi", strlen("ofi"));
    mpi->is_open_mpi = strstr(version, "Open MPI") || strstr(version, "OpenRTE");
    mpi->major_version = mpi->is_open_mpi && number ? (int)strtol(number + 1, NULL, 10) : 0;
    return mpi->is_open_mpi || strstr(version, "HYDRA") || strstr(version, "Intel") ||
           fail("%s is not the launcher of Open MPI, MPICH or a relative of MPICH", mpi->launcher);
}

static bool adopt_launcher(struct installation *mpi, char *launcher)
{
    /* Hydra looks for its proxy beside the name that it was called by. */
    SCOPED char *as_named = launcher;
    mpi->launcher = launcher = realpath(as_named, NULL);
    if (!launcher)
        return fail("cannot open %s: %m", as_named);
    if (!ask_launcher(mpi))
        return false;
    mpi->prefix = folder_above(launcher, 2);
    mpi->library = library_in(mpi->prefix, mpi->is_open_mpi);
    /* Beside a script that runs a launcher there is no library, so the loader must know it. */
    if (!mpi->library)
        mpi->library = text_copy(mpi->is_open_mpi                     ? "libmpi.so.40"
                                 : file_exists("/etc/debian_version") ? "libmpich.so.12"
                                                                      : "libmpi.so.12");
    return true;
}

static bool adopt_library(struct installation *mpi, const char *path, bool needs_launcher)
{
    mpi->library = realpath(path, NULL);
    if (!mpi->library)
        return fail("cannot open %s: %m", path);
    mpi->is_open_mpi = strstr(mpi->library, "/libmpi.so.40") || strstr(mpi->library, "/libmpi.so.20");
    for (int levels = 2; levels <= 5 && !mpi->launcher; levels++) {
        free(mpi->prefix);
        mpi->prefix = folder_above(mpi->library, levels);
        mpi->launcher = launcher_in(mpi->prefix, mpi->is_open_mpi);
    }
    return !needs_launcher ||
           (mpi->launcher
                ? ask_launcher(mpi)
                : fail("found no mpiexec that belongs to %s; name a launcher with --launcher", path));
}

/* The daemon that started us is installed beside its library. */
static bool adopt_parent(struct installation *mpi)
{
    mpi->is_open_mpi = getenv("OMPI_COMM_WORLD_RANK") != NULL;
    const char *library_folder = mpi->is_open_mpi ? getenv("OMPI_LIBDIR_LOC") : NULL;
    if (library_folder && (mpi->library = first_match(library_folder, "libmpi.so.40")))
        return (mpi->prefix = folder_above(mpi->library, 2));
    SCOPED char *process = text_copy("self");
    for (int generation = 0; generation < 8; generation++) {
        SCOPED char *status_path = text_format("/proc/%s/stat", process),
                    *status = file_read(status_path, NULL);
        const char *fields = status ? strrchr(status, ')') : NULL;
        if (!fields)
            break;
        free(process);
        process = text_format("%ld", strtol(fields + 3, NULL, 10));
        SCOPED char *link = text_format("/proc/%s/exe", process), *program = realpath(link, NULL);
        const char *name = program ? basename(program) : "";
        if (text_starts_with(name, "orte") || text_starts_with(name, "prte") ||
            text_starts_with(name, "hydra_")) {
            mpi->prefix = folder_above(link, 2);
            mpi->library = library_in(mpi->prefix, mpi->is_open_mpi);
            break;
        }
    }
    return mpi->library != NULL;
}

static bool adopt_named(struct installation *mpi, const char *named, bool needs_launcher)
{
    if (file_is_folder(named)) {
        char *launcher = first_match(named, "{bin/,}{mpiexec,mpiexec.hydra,mpirun}");
        return launcher ? adopt_launcher(mpi, launcher) : fail("%s has no bin/mpiexec", named);
    }
    const char *name = strrchr(named, '/') ? strrchr(named, '/') + 1 : named;
    if (text_starts_with(name, "lib") && strstr(name, ".so"))
        return adopt_library(mpi, named, needs_launcher);
    /* Debian's names end in the family's, which is what people say. */
    SCOPED char *by_family = text_format("mpiexec.%s", named);
    char *launcher = name == named ? file_find_program(by_family) : NULL;
    launcher = launcher ? launcher : file_find_program(named);
    return launcher ? adopt_launcher(mpi, launcher)
                    : fail("no MPI launcher: %s; name one with --mpi", error_message());
}

/* MVAPICH 4 has only the programs of MPICH, and the library version of a build from MPICH's repository. */
static bool is_mvapich(const char *prefix)
{
    size_t size;
    SCOPED char *path = first_match(prefix, "{bin/mpiname,lib/libmpi.so.0,lib64/libmpi.so.0}");
    SCOPED char *contents = path ? file_read(path, &size) : NULL;
    return contents && memmem(contents, size, "MVAPICH", strlen("MVAPICH"));
}

static bool name_implementation(struct installation *mpi)
{
    SCOPED char *intel = first_match(mpi->prefix, "bin/impi_info");
    mpi->implementation = tuning_implementation(mpi->is_open_mpi          ? "Open MPI"
                                                : intel                   ? "Intel"
                                                : is_mvapich(mpi->prefix) ? "MVAPICH"
                                                                          : "");
    return true;
}

bool installation_find(struct installation *mpi, const char *named)
{
    return adopt_named(mpi, named ? named : "mpiexec", true) && name_implementation(mpi);
}

static bool find_library(struct installation *mpi, const char *named)
{
    installation_release(mpi);
    if (adopt_named(mpi, named ? named : "mpiexec", false))
        return name_implementation(mpi);
    return !named && fail("cannot tell which MPI library to use; name its libmpi with --mpi");
}

bool installation_find_from_within(struct installation *mpi, const char *named)
{
    return !named && adopt_parent(mpi) ? name_implementation(mpi) : find_library(mpi, named);
}

bool installation_find_for_command(struct installation *mpi, const char *named, const char *launcher)
{
    SCOPED char *program = file_find_program(launcher);
    if (!program)
        return false;
    bool is_librarys =
        text_starts_with(basename(program), "mpiexec") || text_starts_with(basename(program), "mpirun");
    return (!named && is_librarys && find_library(mpi, program)) || find_library(mpi, named);
}

bool installation_is_intel(const struct installation *mpi)
{
    return strcmp(mpi->implementation, "Intel MPI") == 0;
}

void installation_release(struct installation *mpi)
{
    free(mpi->launcher);
    free(mpi->library);
    free(mpi->prefix);
    mpi->launcher = mpi->library = mpi->prefix = NULL;
}

static void add_unless_set(struct command_line *settings, const char *name, const char *value)
{
    if (!getenv(name))
        command_line_add(settings, "%s=%s", name, value);
}

void installation_add_yielding(const struct installation *mpi, struct command_line *settings)
{
    if (mpi->is_open_mpi) {
        add_unless_set(settings, "OMPI_MCA_mpi_yield_when_idle", "1");
        return;
    }
    add_unless_set(settings, SETTING_YIELD, "1");
    add_unless_set(settings, "MPIR_CVAR_POLLS_BEFORE_YIELD", "20");
    if (installation_is_intel(mpi))
        add_unless_set(settings, "I_MPI_WAIT_MODE", "1");
}

void installation_add_tcp(const struct installation *mpi, bool are_apart, struct command_line *settings)
{
    if (mpi->is_open_mpi) {
        add_unless_set(settings, "OMPI_MCA_pml", "ob1");
        add_unless_set(settings, "OMPI_MCA_btl", mpi->major_version >= 5 ? "self,sm,tcp" : "self,vader,tcp");
        return;
    }
    add_unless_set(settings, "FI_PROVIDER", "tcp");
    add_unless_set(settings, "UCX_TLS", are_apart ? "self,sm,tcp" : "self,tcp");
    command_line_add(settings, "UCX_NET_DEVICES=lo");
    command_line_add(settings, "FI_TCP_IFACE=lo");
    /* Over UCX, MVAPICH 4 does not find its way to another node on this machine. */
    if (mpi->has_ofi && strcmp(mpi->implementation, "MVAPICH") == 0)
        add_unless_set(settings, "MPIR_CVAR_CH4_NETMOD", "ofi");
}
