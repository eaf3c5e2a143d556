#include "recorder/stack.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

#include "format/support/hash.h"

#define QUOTED(name) #name
#define SYMBOL_NAME(name) QUOTED(name)

static struct {
    __typeof__(unw_backtrace) *backtrace;
    __typeof__(unw_init_local) *begin;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
} unwinder;

#ifdef __x86_64__
enum { FRAME_POINTER = UNW_X86_64_RBP };
#else
enum { FRAME_POINTER = UNW_REG_SP }; /* never asked for */
#endif

static char program[PATH_MAX], first_folder[PATH_MAX];

void stack_start(bool rehearse)
{
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0 ||
        !getcwd(first_folder, sizeof first_folder))
        *first_folder = '\0';
    /* Linked in, libunwind would replace libgcc's unwinder and break thread cancellation. */
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
    unwinder.backtrace = dlsym(library, "unw_backtrace");
    unwinder.begin = dlsym(library, SYMBOL_NAME(unw_init_local));
    unwinder.step = dlsym(library, SYMBOL_NAME(unw_step));
    unwinder.get_register = dlsym(library, SYMBOL_NAME(unw_get_reg));
    struct module module;
    if (module_find((uintptr_t)unwinder.backtrace, &module))
        unwinder_pipe_protect(module);
    if (rehearse)
        stack_take(&(struct stack){0}, 1);
}

const char *module_program_path(void)
{
    return program;
}

void stack_take(struct stack *stack, int depth)
{
    stack->depth = unwinder.backtrace ? unwinder.backtrace(stack->frames, depth) : 0;
}

/* Elsewhere than on x86-64, a frame does not give the caller's stack pointer. */
static bool begin_above(unw_cursor_t *cursor, unw_context_t *caller, void *const *entry_frame)
{
#ifdef __x86_64__
    *caller = (unw_context_t){0};
    caller->uc_mcontext.gregs[REG_RBP] = (greg_t)entry_frame[0];
    caller->uc_mcontext.gregs[REG_RIP] = (greg_t)entry_frame[1];
    caller->uc_mcontext.gregs[REG_RSP] = (greg_t)(entry_frame + 2);
    return unwinder.begin && unwinder.begin(cursor, caller) == 0;
#else
    (void)cursor, (void)caller, (void)entry_frame;
    return false;
#endif
}

void stack_take_from(struct stack *stack, void *const *entry_frame)
{
    unw_context_t caller;
    unw_cursor_t cursor;
    unw_word_t address;
    stack->depth = 0;
    if (!begin_above(&cursor, &caller, entry_frame))
        return;
    while (stack->depth < STACK_DEPTH && unwinder.get_register(&cursor, UNW_REG_IP, &address) == 0) {
        stack->frames[stack->depth++] = (void *)address;
        if (unwinder.step(&cursor) <= 0)
            return;
    }
}

ptrdiff_t stack_frame_words(void *const *entry_frame, int level)
{
    unw_context_t caller;
    unw_cursor_t cursor;
    unw_word_t bottom, top, frame_pointer, return_address;
    if (!begin_above(&cursor, &caller, entry_frame))
        return -1;
    while (level--)
        if (unwinder.step(&cursor) <= 0)
            return -1;
    if (unwinder.get_register(&cursor, UNW_REG_SP, &bottom) ||
        unwinder.get_register(&cursor, FRAME_POINTER, &frame_pointer) || unwinder.step(&cursor) <= 0 ||
        unwinder.get_register(&cursor, UNW_REG_SP, &top) ||
        unwinder.get_register(&cursor, UNW_REG_IP, &return_address))
        return -1;
    /* A frame whose size may vary needs a frame pointer. */
    bool is_fixed = top > bottom && (frame_pointer < bottom || frame_pointer >= top);
    return is_fixed && ((const unw_word_t *)top)[-1] == return_address
               ? (ptrdiff_t)((top - bottom) / sizeof top)
               : -1;
}

static uint64_t hash_build_id(const char *note, const char *end, size_t alignment)
{
    while (note + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *header = (const ElfW(Nhdr) *)note;
        const char *id = note + ((sizeof *header + header->n_namesz + alignment - 1) & -alignment);
        if (header->n_type == NT_GNU_BUILD_ID && header->n_namesz == 4 && memcmp(header + 1, "GNU", 4) == 0)
            return hash_bytes(id, header->n_descsz);
        note = id + ((header->n_descsz + alignment - 1) & -alignment);
    }
    return 0;
}

static bool holds(const struct dl_phdr_info *info, uintptr_t address)
{
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && address - info->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    return false;
}

/* `module->base` comes in as the address that is sought. */
static int try_module(struct dl_phdr_info *info, size_t size, void *context)
{
    struct module *module = context;
    (void)size;
    if (!holds(info, module->base))
        return 0;
    *module = (struct module){*info->dlpi_name ? info->dlpi_name : program, info->dlpi_addr, 0,
                              holds(info, (uintptr_t)try_module)};
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        const char *notes = (const char *)(info->dlpi_addr + part->p_vaddr);
        if (part->p_type == PT_NOTE && !module->build)
            module->build = hash_build_id(notes, notes + part->p_memsz, part->p_align == 8 ? 8 : 4);
    }
    return 1;
}

bool module_find(uintptr_t address, struct module *module)
{
    *module = (struct module){"", address, 0, false};
    if (dl_iterate_phdr(try_module, module))
        return true;
    module->base = 0;
    return false;
}

void module_describe_place(struct call *record, const struct module *module, uintptr_t address)
{
    char path[900];
    bool relative = *module->path != '/' && strchr(module->path, '/');
    int length = snprintf(path, sizeof path, "%s%s%s", relative ? first_folder : "", relative ? "/" : "",
                          module->path);
    call_set_bytes(record, F_NAME, path, MIN((size_t)length, sizeof path - 1));
    call_set(record, F_IDENTITY, (int64_t)module->build);
    call_set(record, F_OFFSET, (int64_t)(address - module->base));
}
