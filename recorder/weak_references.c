/* Programs that serve several MPI versions, such as mpi4py, ask whether the library has a function by a weak
 * reference to it. The loader binds those to our entry points, which exist for every function. So those that
 * the library lacks are made null again, as they would be without us. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/support/memory.h"
#include "format/support/text.h"
#include "recorder/library.h"

struct reference {
    const char *name;
    void **slot;
    bool is_read_only;
};

struct search {
    unsigned long long loads; /* the loader's count, at the last search */
    ARRAY(struct reference) found;
};

static const Elf64_Phdr *segment_of(const struct dl_phdr_info *module, Elf64_Word type)
{
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == type)
            return &module->dlpi_phdr[i];
    return NULL;
}

static Elf64_Xword dynamic_value(const struct dl_phdr_info *module, Elf64_Sxword tag)
{
    const Elf64_Phdr *dynamic = segment_of(module, PT_DYNAMIC);
    for (const Elf64_Dyn *entry = dynamic ? (const void *)(module->dlpi_addr + dynamic->p_vaddr) : NULL;
         entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has made these absolute, unless the section is read-only. */
static const void *dynamic_table(const struct dl_phdr_info *module, Elf64_Sxword tag)
{
    Elf64_Addr address = dynamic_value(module, tag);
    return (const void *)(address < module->dlpi_addr ? module->dlpi_addr + address : address);
}

/* The loader protects only the whole pages of that segment. */
static bool is_read_only(const struct dl_phdr_info *module, Elf64_Addr offset)
{
    const Elf64_Phdr *relro = segment_of(module, PT_GNU_RELRO);
    Elf64_Addr page = -(Elf64_Addr)getpagesize();
    return relro && offset >= (relro->p_vaddr & page) && offset < ((relro->p_vaddr + relro->p_memsz) & page);
}

static int search_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    const Elf64_Rela *relocations = dynamic_table(module, DT_RELA);
    const Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    size_t count = dynamic_value(module, DT_RELASZ) / sizeof *relocations;
    for (size_t i = dynamic_value(module, DT_RELACOUNT); i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        const char *name = names + symbol->st_name;
        if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF &&
            text_starts_with(name + (*name == 'P'), "MPI"))
            *array_push(&search->found) =
                (struct reference){name, (void **)(module->dlpi_addr + relocations[i].r_offset),
                                   is_read_only(module, relocations[i].r_offset)};
    }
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

static void clear(const struct reference *reference)
{
    void *page = (void *)((uintptr_t)reference->slot & -(uintptr_t)getpagesize());
    if (reference->is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)
        return;
    *reference->slot = NULL;
    if (reference->is_read_only)
        mprotect(page, 1, PROT_READ);
}

void weak_references_mend(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct search search;
    pthread_mutex_lock(&lock);
    search.found.count = 0;
    if (dl_iterate_phdr(has_loaded_more, &search) > 0)
        dl_iterate_phdr(search_module, &search);
    array_each (reference, &search.found)
        if (*reference->slot && *reference->slot == dlsym(RTLD_DEFAULT, reference->name) &&
            !dlsym(RTLD_NEXT, reference->name) && !library_extension(reference->name))
            clear(reference);
    pthread_mutex_unlock(&lock);
}
