#include "tools/doctor/loading.h"

#include <glob.h>
#include <libgen.h>
#include <stdlib.h>

#include "format/support/files.h"
#include "format/support/text.h"

static void read_configuration(char **search_path, const char *pattern, int depth)
{
    glob_t files = {0};
    for (size_t i = 0, count = depth < 4 && glob(pattern, 0, NULL, &files) == 0 ? files.gl_pathc : 0;
         i < count; i++) {
        SCOPED char *contents = file_read(files.gl_pathv[i], NULL);
        for (char *rest = contents, *line; (line = strsep(&rest, "\n"));) {
            line[strcspn(line, "#")] = '\0';
            char *included, *first = strtok_r(line, " \t", &included);
            if (first && *first == '/')
                text_append(search_path, "%s:", first);
            SCOPED char *more = first && strcmp(first, "include") == 0
                                    ? text_format("%s%s", *included == '/' ? "" : "/etc/", included)
                                    : NULL;
            if (more)
                read_configuration(search_path, more, depth + 1);
        }
    }
    globfree(&files);
}

static char *expand_origin(const char *folder, const struct module *owner)
{
    size_t length = text_starts_with(folder, "$ORIGIN") ? 7 : text_starts_with(folder, "${ORIGIN}") ? 9 : 0;
    if (!length)
        return text_copy(*folder ? folder : ".");
    SCOPED char *path = text_copy(owner->real_path);
    return text_format("%s%s", dirname(path), folder + length);
}

static struct binary *try_path(const char *path, const struct module *user)
{
    struct binary *binary = binary_read(path);
    if (binary && binary->machine == user->binary->machine)
        return binary;
    binary_free(binary);
    return NULL;
}

static struct binary *search(const char *folders, const struct module *owner, const struct module *user,
                             const char *name)
{
    SCOPED char *list = folders && *folders ? text_copy(folders) : NULL;
    struct binary *found = NULL;
    for (char *rest = list, *entry; !found && (entry = strsep(&rest, ":"));) {
        SCOPED char *folder = expand_origin(entry, owner), *path = text_format("%s/%s", folder, name);
        found = try_path(path, user);
    }
    return found;
}

static struct binary *find(const struct loading *loading, const struct module *user, const char *name)
{
    if (strchr(name, '/'))
        return try_path(name, user);
    struct binary *found = NULL;
    for (const struct module *owner = user; owner && !found && !user->binary->runpath;
         owner = owner->first_user)
        found = owner->binary->runpath ? NULL : search(owner->binary->rpath, owner, user, name);
    found = found ? found : search(getenv("LD_LIBRARY_PATH"), user, user, name);
    found = found ? found : search(user->binary->runpath, user, user, name);
    return found ? found : search(loading->system_path, user, user, name);
}

/* Takes over `binary`, which may be NULL. One file under two names is one module. */
static struct module *module_for(struct loading *loading, const char *name, struct binary *binary,
                                 const struct module *user)
{
    char *real_path = binary ? realpath(binary->path, NULL) : NULL;
    array_each (known, &loading->modules) {
        if (real_path && (*known)->real_path && strcmp(real_path, (*known)->real_path) == 0) {
            free(real_path);
            binary_free(binary);
            return *known;
        }
    }
    struct module *module = *array_push(&loading->modules) = NEW(struct module);
    *module = (struct module){text_copy(name), real_path, binary, user};
    return module;
}

bool loading_add(struct loading *loading, const char *path)
{
    struct binary *binary = binary_read(path);
    return binary && module_for(loading, path, binary, NULL);
}

static struct module *loaded_as(const struct loading *loading, const char *name)
{
    array_each (module, &loading->modules) {
        const char *soname = (*module)->binary ? (*module)->binary->soname : NULL;
        if (strcmp((*module)->name, name) == 0 || (soname && strcmp(soname, name) == 0))
            return *module;
    }
    return NULL;
}

/* The loader takes a name once. But a user whose own path leads to another MPI library was built for that. */
static void resolve_need(struct loading *loading, const struct module *user, const char *name)
{
    struct module *loaded = loaded_as(loading, name), *module = loaded;
    const char *own_path = user->binary->runpath ? user->binary->runpath : user->binary->rpath;
    struct binary *own =
        loaded && loaded->binary && loaded->binary->defines_mpi ? search(own_path, user, user, name) : NULL;
    if (!loaded || own)
        module = module_for(loading, name, own ? own : find(loading, user, name), user);
    if (loaded && module != loaded)
        module->displaced_by = loaded;
    *array_push(&module->users) = user;
}

void loading_resolve(struct loading *loading)
{
    read_configuration(&loading->system_path, "/etc/ld.so.conf", 0);
    text_append(&loading->system_path, "/lib64:/usr/lib64:/lib:/usr/lib");
    for (size_t i = 0; i < loading->modules.count; i++) {
        const struct module *user = loading->modules.items[i];
        for (size_t j = 0; user->binary && !user->displaced_by && j < user->binary->needed.count; j++)
            resolve_need(loading, user, user->binary->needed.items[j]);
    }
}

void loading_release(struct loading *loading)
{
    array_each (module, &loading->modules) {
        binary_free((*module)->binary);
        free((*module)->name);
        free((*module)->real_path);
        free((*module)->users.items);
        free(*module);
    }
    free(loading->modules.items);
    free(loading->system_path);
}
