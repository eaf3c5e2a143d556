#include "recorder/imports.h"

#include <sys/mman.h>
#include <unistd.h>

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

void imports_list(const struct dl_phdr_info *module, enum import_table table,
                  void (*take)(void *context, struct import import), void *context)
{
    bool of_calls = table == IMPORTED_CALLS;
    const Elf64_Rela *relocations = dynamic_table(module, of_calls ? DT_JMPREL : DT_RELA);
    const Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    size_t count = dynamic_value(module, of_calls ? DT_PLTRELSZ : DT_RELASZ) / sizeof *relocations;
    for (size_t i = of_calls ? 0 : dynamic_value(module, DT_RELACOUNT); i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        Elf64_Addr offset = relocations[i].r_offset;
        if (symbol->st_shndx == SHN_UNDEF)
            take(context,
                 (struct import){names + symbol->st_name, (void **)(module->dlpi_addr + offset),
                                 is_read_only(module, offset), ELF64_ST_BIND(symbol->st_info) == STB_WEAK});
    }
}

void import_set(const struct import *import, void *address)
{
    void *page = (void *)((uintptr_t)import->slot & -(uintptr_t)getpagesize());
    if (import->is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)
        return;
    *import->slot = address;
    if (import->is_read_only)
        mprotect(page, 1, PROT_READ);
}
