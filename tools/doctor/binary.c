#include "tools/doctor/binary.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/memory.h"
#include "format/support/text.h"

static void read_dynamic(struct binary *binary, Elf *elf, Elf_Data *data, size_t strings)
{
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry); i++) {
        char **field = entry.d_tag == DT_SONAME    ? &binary->soname
                       : entry.d_tag == DT_RPATH   ? &binary->rpath
                       : entry.d_tag == DT_RUNPATH ? &binary->runpath
                                                   : NULL;
        const char *text =
            field || entry.d_tag == DT_NEEDED ? elf_strptr(elf, strings, entry.d_un.d_val) : NULL;
        if (text && !field)
            command_line_add(&binary->needed, "%s", text);
        else if (text && !*field)
            *field = text_copy(text);
        binary->is_program |= entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE;
    }
}

static void read_symbols(struct binary *binary, Elf *elf, Elf_Data *data, size_t strings)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        if (!name)
            continue;
        bool is_defined = symbol.st_shndx != SHN_UNDEF;
        /* Tools define MPI_ names too, and a static link takes only the functions that it uses. */
        binary->defines_mpi |= is_defined && (strcmp(name, "PMPI_Wtick") == 0 ||
                                              (binary->is_program && strcmp(name, "PMPI_Init") == 0));
        binary->calls_mpi |=
            !is_defined && (text_starts_with(name, "MPI_") || strcmp(name, "mpi_init_") == 0);
        binary->uses_open_mpi_handles |= text_starts_with(name, "ompi_mpi_");
    }
}

/* A stripped program still has the library's texts. They are put together here, or this program would too. */
static bool has_texts_of_mpi(Elf *elf)
{
    size_t size;
    const char *bytes = elf_rawfile(elf, &size);
    SCOPED char *of_mpich = text_format("**mpi_%s", "comm_rank"),
                *of_open_mpi = text_format("help-mpi-%s", "errors");
    return bytes && (memmem(bytes, size, of_mpich, strlen(of_mpich)) ||
                     memmem(bytes, size, of_open_mpi, strlen(of_open_mpi)));
}

static void read_sections(struct binary *binary, Elf *elf)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return;
    binary->machine = header.e_machine << 8 | header.e_ident[EI_CLASS];
    binary->is_program = header.e_type == ET_EXEC;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr about;
        if (!gelf_getshdr(section, &about))
            continue;
        if (about.sh_type == SHT_DYNAMIC)
            read_dynamic(binary, elf, elf_getdata(section, NULL), about.sh_link);
        else if (about.sh_type == SHT_DYNSYM || about.sh_type == SHT_SYMTAB)
            read_symbols(binary, elf, elf_getdata(section, NULL), about.sh_link);
        binary->has_symbols |= about.sh_type == SHT_SYMTAB;
    }
    if (binary->is_program && !binary->has_symbols && !binary->calls_mpi)
        binary->defines_mpi |= has_texts_of_mpi(elf);
}

struct binary *binary_read(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail_null("cannot open %s: %m", path);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    struct binary *binary = elf_kind(elf) == ELF_K_NONE ? NULL : NEW(struct binary);
    if (!binary) {
        error_set("%s is not a program, a library or an object file; for a script, give what it runs", path);
    } else if (elf_kind(elf) == ELF_K_AR) {
        Elf *member;
        for (Elf_Cmd next = ELF_C_READ_MMAP; (member = elf_begin(descriptor, next, elf)); elf_end(member)) {
            read_sections(binary, member);
            next = elf_next(member);
        }
    } else {
        read_sections(binary, elf);
    }
    if (binary)
        binary->path = text_copy(path);
    elf_end(elf);
    close(descriptor);
    return binary;
}

const char *binary_recording_obstacle(const struct binary *binary)
{
    if (binary->is_program && binary->defines_mpi)
        return "has MPI linked statically, so the recorder cannot get between them";
    if (binary->is_program && !binary->needed.count)
        return "is linked statically, so the recorder cannot be loaded into it";
    return NULL;
}

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    command_line_release(&binary->needed);
    free(binary->path);
    free(binary->soname);
    free(binary->rpath);
    free(binary->runpath);
    free(binary);
}
