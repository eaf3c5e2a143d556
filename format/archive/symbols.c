#include "format/archive/symbols.h"

#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "format/support/hash.h"
#include "format/support/memory.h"
#include "format/support/text.h"

struct module {
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file is gone or is another build */
    ARRAY(char *) demangled;
};

static struct module *open_module(const char *path, uint64_t build)
{
    /* The standard search for debug files would also ask debuginfod servers. */
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};
    struct module *opened = NEW(struct module);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !(opened->session = dwfl_begin(&callbacks)))
        return opened;
    Dwfl_Module *module = dwfl_report_elf(opened->session, path, path, -1, 0, true);
    dwfl_report_end(opened->session, NULL, NULL);
    const unsigned char *id;
    GElf_Addr place;
    int length = module ? dwfl_module_build_id(module, &id, &place) : 0;
    if ((length > 0 ? hash_bytes(id, (size_t)length) : 0) == build)
        opened->module = module;
    return opened;
}

/* libdwfl finds a line only through .debug_aranges, which Clang leaves out. */
static Dwarf_Line *find_line(Dwfl_Module *module, uint64_t offset)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = dwfl_module_addrdie(module, offset, &bias);
    if (unit && dwarf_haspc(unit, offset - bias) > 0)
        return dwarf_getsrc_die(unit, offset - bias);
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias));)
        if (dwarf_haspc(unit, offset - bias) > 0)
            return dwarf_getsrc_die(unit, offset - bias);
    return NULL;
}

/* The C++ run-time library is loaded only for a program that has C++ names, and so has it too. */
static char *demangle(const char *name)
{
    void *library = text_starts_with(name, "_Z") ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    char *(*convert)(const char *, char *, size_t *, int *) =
        library ? dlsym(library, "__cxa_demangle") : NULL;
    return convert ? convert(name, NULL, NULL, NULL) : NULL;
}

struct symbol symbolizer_find(struct symbolizer *symbolizer, const char *module, uint64_t build,
                              uint64_t offset)
{
    uint64_t key = hash_text(module) ^ build;
    struct module *opened = map_get(&symbolizer->modules, key);
    if (!opened)
        map_put(&symbolizer->modules, key, opened = open_module(module, build));
    struct symbol symbol = {0};
    if (!opened->module)
        return symbol;
    GElf_Off within;
    GElf_Sym entry;
    const char *name = dwfl_module_addrinfo(opened->module, offset, &within, &entry, NULL, NULL, NULL);
    symbol.function = name && within < entry.st_size ? name : NULL;
    char *readable = symbol.function ? demangle(symbol.function) : NULL;
    if (readable)
        symbol.function = *array_push(&opened->demangled) = readable;
    Dwarf_Line *line = find_line(opened->module, offset);
    if (line && dwarf_lineno(line, &symbol.line) == 0)
        symbol.file = dwarf_linesrc(line, NULL, NULL);
    return symbol;
}

static void close_module(void *value)
{
    struct module *module = value;
    array_each (name, &module->demangled)
        free(*name);
    free(module->demangled.items);
    dwfl_end(module->session);
    free(module);
}

void symbolizer_release(struct symbolizer *symbolizer)
{
    map_clear(&symbolizer->modules, close_module);
}
