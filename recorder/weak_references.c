/* Programs that serve several MPI versions, such as mpi4py, ask whether the library has a function by a weak
 * reference to it. The loader binds those to our entry points, which exist for every function. So those that
 * the library lacks are made null again, as they would be without us. */
#include <dlfcn.h>
#include <pthread.h>

#include "format/support/memory.h"
#include "format/support/text.h"
#include "recorder/imports.h"
#include "recorder/library.h"

struct search {
    unsigned long long loads; /* the loader's count, at the last search */
    ARRAY(struct import) found;
};

static void take_if_weak(void *context, struct import import)
{
    struct search *search = context;
    if (import.is_weak && text_starts_with(import.name + (*import.name == 'P'), "MPI"))
        *array_push(&search->found) = import;
}

static int search_module(struct dl_phdr_info *module, size_t size, void *search)
{
    (void)size;
    imports_list(module, IMPORTED_ADDRESSES, take_if_weak, search);
    return 0;
}

static int has_loaded_more(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    bool differs = search->loads != module->dlpi_adds;
    search->loads = module->dlpi_adds;
    return differs ? 1 : -1;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void free_lock(void)
{
    pthread_mutex_init(&lock, NULL);
}

/* A child may ask MPI_Initialized too. */
static __attribute__((constructor)) void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, free_lock);
}

void weak_references_mend(void)
{
    static struct search search;
    pthread_mutex_lock(&lock);
    search.found.count = 0;
    if (dl_iterate_phdr(has_loaded_more, &search) > 0)
        dl_iterate_phdr(search_module, &search);
    array_each (reference, &search.found)
        if (*reference->slot && *reference->slot == dlsym(RTLD_DEFAULT, reference->name) &&
            !dlsym(RTLD_NEXT, reference->name) && !library_extension(reference->name))
            import_set(reference, NULL);
    pthread_mutex_unlock(&lock);
}
