#include "replayer/launch/installation.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/mman.h>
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

static char *version_of(const char *launcher)
{
    int output = memfd_create("version", MFD_CLOEXEC);
    struct command_line line = {0};
    command_line_add(&line, "%s", launcher);
    command_line_add(&line, "--version");
    pid_t process = process_start(&line, PROCESS_NO_INPUT, output);
    command_line_release(&line);
    if (process > 0)
        process_wait(process);
    char *text = NEW_ARRAY(char, 4096);
    if (pread(output, text, 4095, 0) < 0)
        *text = '\0';
    close(output);
    return text;
}

static bool adopt_launcher(struct installation *mpi, char *launcher)
{
    /* Hydra looks for its proxy beside the name that it was called by. */
    SCOPED char *as_named = launcher;
    mpi->launcher = launcher = realpath(as_named, NULL);
    if (!launcher)
        return fail("cannot open %s: %m", as_named);
    SCOPED char *version = version_of(launcher);
    mpi->is_open_mpi = strstr(version, "Open MPI") || strstr(version, "OpenRTE");
    if (!mpi->is_open_mpi && !strstr(version, "HYDRA") && !strstr(version, "Intel"))
        return fail("%s is not the launcher of Open MPI, MPICH or a relative of MPICH", as_named);
    mpi->prefix = folder_above(launcher, 2);
    mpi->library = library_in(mpi->prefix, mpi->is_open_mpi);
    /* Beside a script that runs a launcher there is no library, so the loader must know it. */
    if (!mpi->library)
        mpi->library = text_copy(mpi->is_open_mpi                     ? "libmpi.so.40"
                                 : file_exists("/etc/debian_version") ? "libmpich.so.12"
                                                                      : "libmpi.so.12");
    return true;
}

static bool adopt_library(struct installation *mpi, const char *path, bool under_launcher)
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
    return mpi->launcher || under_launcher || fail("found no mpiexec that belongs to %s", path);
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

static bool adopt_named(struct installation *mpi, const char *named, bool under_launcher)
{
    if (file_is_folder(named)) {
        char *launcher = first_match(named, "{bin/,}{mpiexec,mpiexec.hydra,mpirun}");
        return launcher ? adopt_launcher(mpi, launcher) : fail("%s has no bin/mpiexec", named);
    }
    const char *name = strrchr(named, '/') ? strrchr(named, '/') + 1 : named;
    if (text_starts_with(name, "lib") && strstr(name, ".so"))
        return adopt_library(mpi, named, under_launcher);
    /* Debian's names end in the family's, which is what people say. */
    SCOPED char *by_family = text_format("mpiexec.%s", named);
    char *launcher = name == named ? file_find_program(by_family) : NULL;
    launcher = launcher ? launcher : file_find_program(named);
    return launcher ? adopt_launcher(mpi, launcher)
                    : fail("no MPI launcher: %s; name one with --mpi", error_message());
}

bool installation_find(struct installation *mpi, const char *named, bool under_launcher)
{
    *mpi = (struct installation){0};
    if (named || !under_launcher || !adopt_parent(mpi)) {
        installation_release(mpi);
        if (!adopt_named(mpi, named ? named : "mpiexec", under_launcher))
            return false;
    }
    SCOPED char *intel = first_match(mpi->prefix, "bin/impi_info");
    SCOPED char *mvapich = first_match(mpi->prefix, "bin/{mpiname,mpirun_rsh}");
    mpi->implementation = tuning_implementation(mpi->is_open_mpi ? "Open MPI"
                                                : intel          ? "Intel"
                                                : mvapich        ? "MVAPICH"
                                                                 : "");
    return true;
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
    if (strcmp(mpi->implementation, "Intel MPI") == 0)
        add_unless_set(settings, "I_MPI_WAIT_MODE", "1");
}

void installation_prepare_launch(const struct installation *mpi, int ranks, bool oversubscribed,
                                 struct command_line *line)
{
    command_line_add(line, "%s", mpi->launcher);
    if (mpi->is_open_mpi) {
        /* One machine needs no remote shell and no network but loopback, and may have neither. */
        SCOPED char *ssh = file_find_program("ssh");
        if (!ssh)
            setenv("OMPI_MCA_plm_rsh_agent", "false", 0);
        if (!getenv("OMPI_MCA_oob_tcp_if_exclude"))
            setenv("OMPI_MCA_oob_tcp_if_include", "lo", 0);
        if (!getenv("OMPI_MCA_btl_tcp_if_exclude"))
            setenv("OMPI_MCA_btl_tcp_if_include", "lo", 0);
        command_line_add_words(line, "--allow-run-as-root --oversubscribe --host");
        command_line_add(line, "localhost:%d", ranks);
        if (oversubscribed)
            command_line_add_words(line, "--bind-to none");
    } else {
        if (strcmp(mpi->implementation, "Intel MPI") == 0)
            setenv("I_MPI_ROOT", mpi->prefix, 0);
        setenv("HYDRA_IFACE", "lo", 0);
        command_line_add_words(line, "-launcher fork");
    }
    command_line_add(line, "-n");
    command_line_add(line, "%d", ranks);
}
