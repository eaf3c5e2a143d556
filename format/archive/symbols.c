#include "format/archive/symbols.h"

#include <dirent.h>
#include <dlfcn.h>
#include <dwarf.h>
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

/* libdwfl finds a unit only through .debug_aranges, which Clang leaves out. */
static Dwarf_Die *find_unit(Dwfl_Module *module, uint64_t offset, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, offset, bias);
    if (unit && dwarf_haspc(unit, offset - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, offset - *bias) > 0)
            break;
    return unit;
}

static struct symbol caller_of(Dwarf_Die *unit, Dwarf_Die *inlined, const char *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0, line = 0;
    Dwarf_Files *files;
    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file);
    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line);
    const char *name =
        dwarf_getsrcfiles(unit, &files, NULL) == 0 ? dwarf_filesrc(files, file, NULL, NULL) : NULL;
    return (struct symbol){function, name, name ? (int)line : 0};
}

/* The first symbol has the outer function's name and the innermost line. Returns how many there then are. */
static int separate_inlined(Dwarf_Die *unit, Dwarf_Addr address, struct symbol symbols[MOST_INLINED])
{
    Dwarf_Die *innermost = NULL, *scopes = NULL;
    int count = 1,
        depth = dwarf_getscopes(unit, address, &innermost) > 0 ? dwarf_getscopes_die(innermost, &scopes) : 0;
    for (int i = 0; i < depth && count < MOST_INLINED && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
        if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine) {
            symbols[count] = caller_of(unit, &scopes[i], symbols[count - 1].function);
            symbols[count++ - 1].function = dwarf_diename(&scopes[i]);
        }
    }
    free(innermost);
    free(scopes);
    return count;
}

/* The C++ run-time library is loaded only for a program that has C++ names, and so has it too. */
static char *demangle(const char *name)
{
    void *library = text_starts_with(name, "_Z") ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    char *(*convert)(const char *, char *, size_t *, int *) =
        library ? dlsym(library, "__cxa_demangle") : NULL;
    return convert ? convert(name, NULL, NULL, NULL) : NULL;
}

struct saved {
    struct symbol symbols[MOST_INLINED];
    int count;
};

uint64_t symbolizer_key(const struct call *place)
{
    return hash_words((int64_t)hash_text(call_text(place, F_NAME)), place->values[F_IDENTITY],
                      place->values[F_OFFSET]);
}

int symbolizer_find(struct symbolizer *symbolizer, const struct call *place,
                    struct symbol symbols[MOST_INLINED])
{
    const struct saved *saved = map_get(&symbolizer->saved, symbolizer_key(place));
    if (saved) {
        memcpy(symbols, saved->symbols, sizeof saved->symbols);
        return saved->count;
    }
    const char *module = call_text(place, F_NAME);
    uint64_t build = (uint64_t)place->values[F_IDENTITY], offset = (uint64_t)place->values[F_OFFSET];
    uint64_t key = hash_text(module) ^ build;
    struct module *opened = map_get(&symbolizer->modules, key);
    if (!opened)
        map_put(&symbolizer->modules, key, opened = open_module(module, build));
    *symbols = (struct symbol){0};
    if (!opened->module)
        return 1;
    GElf_Off within;
    GElf_Sym entry;
    const char *name = dwfl_module_addrinfo(opened->module, offset, &within, &entry, NULL, NULL, NULL);
    symbols->function = name && within < entry.st_size ? name : NULL;
    char *readable = symbols->function ? demangle(symbols->function) : NULL;
    if (readable)
        symbols->function = *array_push(&opened->demangled) = readable;
    Dwarf_Addr bias;
    Dwarf_Die *unit = find_unit(opened->module, offset, &bias);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, offset - bias) : NULL;
    if (!line || dwarf_lineno(line, &symbols->line) != 0)
        return 1;
    symbols->file = dwarf_linesrc(line, NULL, NULL);
    return separate_inlined(unit, offset - bias, symbols);
}

void symbolizer_save(struct symbolizer *symbolizer, const struct call *place, record_list *records)
{
    struct symbol symbols[MOST_INLINED];
    struct call record = {0};
    for (int i = 0, count = symbolizer_find(symbolizer, place, symbols);
         i < count && (symbols->function || symbols->file); i++) {
        call_reset(&record, NULL);
        call_set(&record, F_IDENTITY, (int64_t)symbolizer_key(place));
        call_set(&record, F_ID, i);
        call_set_text(&record, F_NAME, symbols[i].function ? symbols[i].function : "");
        call_set_text(&record, F_TEXT, symbols[i].file ? symbols[i].file : "");
        call_set(&record, F_COUNT, symbols[i].line);
        record_list_add(records, RECORD_SYMBOL, &record);
    }
    call_release(&record);
}

static bool take_saved(void *symbolizer, const struct record *record)
{
    struct map *all = &((struct symbolizer *)symbolizer)->saved;
    const struct call *fields = &record->call;
    struct saved *saved = map_get(all, (uint64_t)fields->values[F_IDENTITY]);
    if (record->kind != RECORD_SYMBOL || fields->values[F_ID] != (saved ? saved->count : 0) ||
        fields->values[F_ID] == MOST_INLINED)
        return true;
    if (!saved)
        map_put(all, (uint64_t)fields->values[F_IDENTITY], saved = NEW(struct saved));
    saved->symbols[saved->count++] =
        (struct symbol){text_copy(call_text(fields, F_NAME)), text_copy(call_text(fields, F_TEXT)),
                        (int)fields->values[F_COUNT]};
    return true;
}

void symbolizer_load(struct symbolizer *symbolizer, const char *journals, int version)
{
    DIR *listing = opendir(journals);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        SCOPED char *path = text_format("%s/%s", journals, entry->d_name);
        if (text_ends_with(path, SYMBOLS_SUFFIX))
            side_file_read(path, version, take_saved, symbolizer);
    }
    if (listing)
        closedir(listing);
}

static void free_saved(void *value)
{
    struct saved *saved = value;
    for (int i = 0; i < saved->count; i++) {
        free((char *)saved->symbols[i].function);
        free((char *)saved->symbols[i].file);
    }
    free(saved);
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
    map_clear(&symbolizer->saved, free_saved);
}
