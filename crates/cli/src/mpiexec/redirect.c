/* An LD_AUDIT library: wherever a process looks for an MPI library, the dynamic loader gets Ferry's instead.
 *
 * It is C without a C library, because it runs inside the loader, which would load a second copy of libc for it at
 * every start. The installer defines SONAMES, and mpiexec sets FERRY_REDIRECT_TO. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char sonames[][40] = {SONAMES};
static char **environment;
static const char *folder;

static long system_call(long number, long a, long b, long c, long d) {
#if defined __x86_64__
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
    return number;
#elif defined __aarch64__
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                     x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

/* What follows the prefix, or null if the text does not start with it. */
static const char *after(const char *text, const char *prefix) {
    for (; *prefix; prefix++)
        if (*text++ != *prefix) return NULL;
    return text;
}

/* What follows the last occurrence of the word, or null. */
static const char *after_last(const char *text, const char *word) {
    const char *found = NULL;
    for (; text && *text; text++) found = after(text, word) ?: found;
    return found;
}

/* Adds what fits to the text that ends at `at`, and returns the new end. */
static char *append(char *at, const char *limit, const char *text) {
    while (*text && at + 1 < limit) *at++ = *text++;
    *at = 0;
    return at;
}

static const char *variable(const char *name_and_equals) {
    for (char **entry = environment; *entry; entry++)
        if (after(*entry, name_and_equals)) return after(*entry, name_and_equals);
    return NULL;
}

static bool read_link(const char *path, char target[PATH_MAX]) {
    long length = system_call(SYS_readlinkat, AT_FDCWD, (long)path, (long)target, PATH_MAX - 1);
    if (length > 0) target[length] = 0;
    return length > 0;
}

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

__attribute__((constructor)) static void start(int argc, char **argv, char **envp) {
    (void)argc, (void)argv;
    environment = envp;
    /* The program may overwrite its environment later. */
    static char copy[PATH_MAX];
    const char *given = variable("FERRY_REDIRECT_TO=");
    if (given) append(copy, copy + sizeof copy, given), folder = copy;
}

unsigned la_version(unsigned version) { return folder ? version < LAV_CURRENT ? version : LAV_CURRENT : 0; }

/* Finding libraries */

/* Whether a file has this soname, with further version numbers or with the hash that a Python wheel adds. */
static bool has_soname(const char *file, const char *soname) {
    while (*soname != '.')
        if (*file++ != *soname++) return false;
    if (*file == '-') {
        const char *hash = ++file;
        while (is_digit(*file) || (*file >= 'a' && *file <= 'f')) file++;
        if (file == hash) return false;
    }
    const char *rest = after(file, soname);
    return rest && (*rest == 0 || *rest == '.');
}

static const char *file_name(const char *path) { return after_last(path, "/") ?: path; }

static char *ferrys_own(const char *path) {
    /* The loader calls this with its lock held, and copies the result. */
    static char own[PATH_MAX];
    for (size_t nth = 0; nth < COUNT(sonames); nth++)
        if (has_soname(file_name(path), sonames[nth])) {
            char *limit = own + sizeof own;
            append(append(append(own, limit, folder), limit, "/"), limit, sonames[nth]);
            return own;
        }
    return NULL;
}

static bool read_at(long file, void *into, size_t bytes, size_t offset) {
    return system_call(SYS_pread64, file, (long)into, (long)bytes, (long)offset) == (long)bytes;
}

/* The first segment of this type, or with PT_LOAD the one that holds this address. */
static bool find_segment(long file, const ElfW(Ehdr) *header, unsigned type, size_t address, ElfW(Phdr) *found) {
    for (int nth = 0; nth < header->e_phnum; nth++)
        if (read_at(file, found, sizeof *found, header->e_phoff + nth * sizeof *found) && found->p_type == type &&
            (type != PT_LOAD || address - found->p_vaddr < found->p_filesz))
            return true;
    return false;
}

static bool read_soname(long file, char soname[NAME_MAX + 1]) {
    static ElfW(Ehdr) header;
    static ElfW(Phdr) segment;
    static ElfW(Dyn) entry;
    if (!read_at(file, &header, sizeof header, 0) || !after((char *)header.e_ident, ELFMAG) ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || !find_segment(file, &header, PT_DYNAMIC, 0, &segment))
        return false;
    size_t strings = 0, name = 0;
    for (size_t at = segment.p_offset; read_at(file, &entry, sizeof entry, at) && entry.d_tag; at += sizeof entry) {
        if (entry.d_tag == DT_STRTAB) strings = entry.d_un.d_ptr;
        if (entry.d_tag == DT_SONAME) name = entry.d_un.d_val;
    }
    return name && find_segment(file, &header, PT_LOAD, strings, &segment) &&
           read_at(file, soname, NAME_MAX, segment.p_offset + (strings - segment.p_vaddr) + name);
}

/* What a library calls itself. A name such as libmpi.so tells no ABI, and may be a link to a link, or a copy. */
static const char *true_name(const char *path) {
    static char soname[NAME_MAX + 1];
    const char *name = file_name(path);
    if (name == path || !after(name, "libmpi")) return name;
    long file = system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0);
    if (file < 0) return name;
    bool has_one = read_soname(file, soname);
    system_call(SYS_close, file, 0, 0, 0);
    return has_one ? soname : name;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    (void)cookie, (void)flag;
    return ferrys_own(name) ?: ferrys_own(true_name(name)) ?: (char *)name;
}

/* Another MPI may not find the other ranks, and then each would silently be a job of its own. */
static void refuse_unknown_mpi(const char *path) {
    if (ferrys_own(path)) return;
    const char *name = true_name(path);
    const char *version = after(name, "libmpi.so.") ?: after(name, "libmpi_abi.so.") ?: after(name, "libmpich.so.")
                                                    ?: after(name, "libmpi_cray.so.");
    if (!version || !is_digit(*version) || ferrys_own(name)) return;
    char message[PATH_MAX + 200], *limit = message + sizeof message;
    char *end = append(append(message, limit, "Ferry cannot take the place of "), limit, path);
    end = append(end, limit, ": it does not have that ABI. Rebuild the program, or use mpiexec --no-redirect.\n");
    system_call(SYS_write, 2, (long)message, end - message, 0);
    system_call(SYS_exit_group, 127, 0, 0, 0);
}

/* Thread-local storage
 *
 * With an audit library, glibc fixes the size of the static TLS block before it loads the program's libraries, and
 * those that need much of it fail to load. Reserving plenty would take it from every thread's stack. So a process that
 * turns out to need more starts again, before any of its code has run, with as much as it needs. */

#define TUNABLE "glibc.rtld.optional_static_tls="
enum { DEFAULT_RESERVE = 512, SLACK = 2048 };

static bool is_starting = true;
static size_t needed_reserve = DEFAULT_RESERVE;

static size_t tls_bytes(const struct link_map *map) {
    const ElfW(Ehdr) *header = (void *)map->l_addr;
    /* The program's own storage is in the block already, and only a library linked at zero has its header here. */
    if (!map->l_name[0] || map->l_addr < 1 << 20 || system_call(SYS_msync, map->l_addr, 1, 0, 0) != 0) return 0;
    if (!after((const char *)header->e_ident, ELFMAG)) return 0;
    const ElfW(Phdr) *segments = (void *)(map->l_addr + header->e_phoff);
    for (int nth = 0; nth < header->e_phnum; nth++)
        if (segments[nth].p_type == PT_TLS) return segments[nth].p_memsz + segments[nth].p_align;
    return 0;
}

static size_t reserve(void) {
    const char *digit = after_last(variable("GLIBC_TUNABLES="), TUNABLE);
    size_t bytes = digit ? 0 : DEFAULT_RESERVE;
    for (; digit && is_digit(*digit); digit++) bytes = bytes * 10 + (size_t)(*digit - '0');
    return bytes;
}

/* The arguments as the kernel got them: the loader shifts argv if it was itself run as the program. */
static bool read_arguments(char **words, size_t most) {
    static char text[1 << 21];
    long file = system_call(SYS_openat, AT_FDCWD, (long)"/proc/self/cmdline", O_RDONLY | O_CLOEXEC, 0), length = 0, got;
    while ((got = system_call(SYS_read, file, (long)(text + length), (long)sizeof text - length, 0)) > 0) length += got;
    system_call(SYS_close, file, 0, 0, 0);
    size_t count = 0;
    for (long at = 0; at < length && count < most; at++)
        if (at == 0 || !text[at - 1]) words[count++] = text + at;
    return got == 0 && length < (long)sizeof text && count < most;
}

static char *tunables_with_reserve(size_t bytes) {
    static char text[4096], digits[24];
    char *limit = text + sizeof text, *first = digits + sizeof digits - 1;
    for (; bytes; bytes /= 10) *--first = (char)('0' + bytes % 10);
    const char *old = variable("GLIBC_TUNABLES=");
    char *end = append(text, limit, "GLIBC_TUNABLES=");
    if (old && *old) end = append(append(end, limit, old), limit, ":");
    return append(append(end, limit, TUNABLE), limit, first) + 1 < limit ? text : NULL;
}

/* If it cannot, the loader goes on, and says so itself where a library does not fit. */
static void start_again(size_t bytes) {
    static char *arguments[1 << 16], *variables[1 << 14];
    char program[PATH_MAX];
    size_t count = 0;
    variables[count++] = tunables_with_reserve(bytes);
    for (char **entry = environment; *entry && count < COUNT(variables); entry++)
        if (!after(*entry, "GLIBC_TUNABLES=")) variables[count++] = *entry;
    /* Valgrind would not follow. */
    bool is_emulated = after_last(variable("LD_PRELOAD="), "vgpreload");
    if (!is_emulated && variables[0] && count < COUNT(variables) && read_arguments(arguments, COUNT(arguments)) &&
        read_link("/proc/self/exe", program))
        system_call(SYS_execve, (long)program, (long)arguments, (long)variables, 0);
    is_starting = false;
}

unsigned la_objopen(struct link_map *map, Lmid_t namespace, uintptr_t *cookie) {
    (void)cookie;
    refuse_unknown_mpi(map->l_name);
    if (is_starting && namespace == LM_ID_BASE && (needed_reserve += tls_bytes(map)) > reserve())
        start_again(needed_reserve + SLACK);
    return 0;
}

void la_activity(uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    if (flag == LA_ACT_CONSISTENT) is_starting = false;
}
