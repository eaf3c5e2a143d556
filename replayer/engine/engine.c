/* Loading the library and the plan. */
#include "replayer/engine/engine.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "replayer/launch/workplace.h"

enum { MOST_FINDINGS = 100000 };

struct engine engine;
_Thread_local struct worker *worker;
static const char *work_folder;

mpi_function *engine_direct(enum function_id id)
{
    if (!engine.direct[id])
        engine.direct[id] = abi_function(engine.library, &function_table[id]);
    return engine.direct[id];
}

mpi_function *engine_recorded(enum function_id id)
{
    if (!engine.recorded[id])
        engine.recorded[id] = (mpi_function *)dlsym(RTLD_DEFAULT, function_table[id].name);
    return engine.recorded[id];
}

void engine_note(const char *kind, const struct plan_transfer *transfer, int64_t offset, const char *format,
                 ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (++engine.findings > MOST_FINDINGS)
        return;
    struct call note = {0};
    call_set(&note, F_ORIGIN, transfer ? transfer->number : worker->origin->number);
    call_set(&note, F_ORIGIN_SITE, transfer ? transfer->site : worker->origin->site);
    call_set(&note, F_OFFSET, offset);
    call_set_text(&note, F_SUBJECT,
                  function_table[transfer ? transfer->function : worker->step->function].name);
    call_set_text(&note, F_NAME, kind);
    call_set_text(&note, F_TEXT, text);
    engine.link->note(&note);
    call_release(&note);
}

static void leave_word(const char *name, const char *text)
{
    SCOPED char *path = text_format("%s/%s", work_folder, name);
    file_replace(path, text, strlen(text));
}

void engine_give_up(void)
{
    leave_word(WORK_REFUSAL, error_message());
    _exit(EXIT_NOT_TRIED);
}

void engine_confirm_world(void)
{
    int rank = -1, size = -1;
    QUERY(Comm_rank, engine.abi.predefined[H_COMM_WORLD], (word)&rank);
    QUERY(Comm_size, engine.abi.predefined[H_COMM_WORLD], (word)&size);
    if (rank != engine.rank || size != plan_header(&engine.plan)->ranks) {
        error_set("the launcher and the MPI library do not belong together: rank %d became rank %d of %d%s",
                  engine.rank, rank, size,
                  getenv("SLURM_STEP_ID") ? "; srun may need --mpi=pmi2 or --mpi=pmix" : "");
        engine_give_up();
    }
    engine.pulse->initialised = true;
}

static bool has_all_that_is_needed(const char *name)
{
    const struct plan_header *header = plan_header(&engine.plan);
    SCOPED char *missing = NULL;
    for (int id = 0; id < FUNCTION_COUNT; id++)
        if (header->uses_function[id] && !engine_direct((enum function_id)id))
            text_append(&missing, "%s%s", missing ? ", " : "", function_table[id].name);
    for (int id = 0; id < PREDEFINED_END; id++)
        if (header->uses_predefined[id] && !engine.abi.predefined[id])
            text_append(&missing, "%s%s", missing ? ", " : "", predefined_table[id].name);
    return !missing || fail("%s lacks %s, which the trace needs", name, missing);
}

static bool link_to_recorder(void)
{
    engine.link = dlsym(RTLD_DEFAULT, REPLAY_LINK_SYMBOL);
    if (!engine.link)
        return fail(
            "the recorder was not preloaded into the engine; does the --wrap command clear LD_PRELOAD?");
    return engine.link->active = true;
}

static bool load_library(const char *path)
{
    engine.library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!engine.library)
        return fail("cannot load the MPI library: %s", dlerror());
    if (!abi_describe(&engine.abi, engine.library))
        return false;
    if (!engine.abi.predefined[H_ERRORS_ABORT])
        engine.abi.predefined[H_ERRORS_ABORT] = engine.abi.predefined[H_ERRORS_ARE_FATAL];
    SCOPED char *name = abi_library_name(engine.library);
    if (engine.rank == 0)
        leave_word(WORK_LIBRARY, name);
    return has_all_that_is_needed(name);
}

static bool share_pulse(int descriptor)
{
    char own_entry[16] = "";
    engine.pulse = mmap(NULL, sizeof *engine.pulse, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (engine.pulse == MAP_FAILED)
        return fail("the engine cannot reach its supervisor: %m");
    close(descriptor);
    engine.pulse->pid = getpid();
    if (readlink("/proc/self", own_entry, sizeof own_entry - 1) > 0)
        engine.pulse->pid_in_proc = (int32_t)strtol(own_entry, NULL, 10);
    return true;
}

static void give_up_for_memory(void)
{
    error_set("rank %d is out of memory", engine.rank);
    engine_give_up();
}

int engine_main(const char *folder, const char *library, int rank, int pulse_descriptor, bool is_probe)
{
    SCOPED char *plan_path = text_format("%s/" WORK_PLAN, folder);
    work_folder = folder;
    engine.rank = rank;
    memory_on_exhaustion = give_up_for_memory;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!share_pulse(pulse_descriptor) || !plan_open(&engine.plan, plan_path))
        engine_give_up();
    engine.own = &plan_header(&engine.plan)->rank[rank];
    /* The recorded addresses are taken before the library can take any. */
    if ((!is_probe && (!arena_map() || !link_to_recorder())) || !load_library(library))
        engine_give_up();
    (is_probe ? probe_run : threads_run)();
    return engine.findings ? EXIT_ENGINE_FOUND : EXIT_FINE;
}
