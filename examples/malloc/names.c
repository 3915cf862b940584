/* Turns a return address into a function's name. The loader knows only the names that a file
   exports, so the others are read from the file's own table, unless it was stripped. */
#define _GNU_SOURCE /* for dladdr1 */
#include "growth.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef ElfW(Ehdr) FileHead;
typedef ElfW(Shdr) Section;
typedef ElfW(Sym) Symbol;

/* Whether so many bytes at an offset lie inside a file. It may have changed since it was loaded. */
static int inside(size_t file_size, size_t offset, size_t bytes)
{
    return offset <= file_size && bytes <= file_size - offset;
}

/* A copy of the name of the function at an offset, or NULL. */
static char *find_symbol(const char *file, size_t size, size_t offset)
{
    const FileHead *head = (const FileHead *)file;
    if (size < sizeof *head || !inside(size, head->e_shoff, head->e_shnum * sizeof(Section)))
        return NULL;
    const Section *sections = (const Section *)(file + head->e_shoff);
    for (const Section *table = sections; table < sections + head->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB || table->sh_link >= head->e_shnum) continue;
        const Section *names = &sections[table->sh_link];
        if (!inside(size, table->sh_offset, table->sh_size) ||
            !inside(size, names->sh_offset, names->sh_size))
            continue;
        const Symbol *symbol = (const Symbol *)(file + table->sh_offset);
        for (size_t left = table->sh_size / sizeof *symbol; left > 0; left--, symbol++)
            if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                offset - symbol->st_value < symbol->st_size && symbol->st_name < names->sh_size)
                return strndup(file + names->sh_offset + symbol->st_name,
                               names->sh_size - symbol->st_name);
    }
    return NULL;
}

static char *name_in_file(const char *path, size_t offset)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return NULL;
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED) return NULL;
    char *name = find_symbol(bytes, size, offset);
    munmap(bytes, size);
    return name;
}

/* The C++ library's, if the program has one. */
char *demangle(const char *, char *, size_t *, int *) __asm__("__cxa_demangle")
    __attribute__((weak));

void print_frame(FILE *out, const void *address)
{
    const char *call = (const char *)address - 1; /* it may return to just past its function */
    struct link_map *module;
    Dl_info info;
    if (!dladdr1(call, &info, (void **)&module, RTLD_DL_LINKMAP)) {
        fprintf(out, "    ? (%p)\n", (const void *)call);
        return;
    }
    size_t offset = (size_t)call - module->l_addr;
    const char *path = *module->l_name ? module->l_name : "/proc/self/exe";
    char *name = info.dli_sname ? strdup(info.dli_sname) : name_in_file(path, offset);
    char *plain = name && demangle && name[0] == '_' ? demangle(name, NULL, NULL, NULL) : NULL;
    fprintf(out, "    %s (%s+0x%zx)\n", plain ? plain : name ? name : "?", info.dli_fname, offset);
    free(plain);
    free(name);
}
