#include "robustness/faults.h"

#include <errno.h>
#include <expat.h>
#include <jansson.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

static _Thread_local bool is_spared;

void *__wrap_malloc(size_t bytes) { return !is_spared && FAILS(MEMORY) ? NULL : note_held(malloc(bytes)); }
void *__wrap_calloc(size_t count, size_t size)
{
    return FAILS(MEMORY) ? NULL : note_held(calloc(count, size));
}
char *__wrap_strdup(const char *text) { return FAILS(MEMORY) ? NULL : note_held(strdup(text)); }

void __wrap_free(void *memory)
{
    note_released(memory);
    free(memory);
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size)
{
    if (FAILS(MEMORY)) return NULL;
    note_released(memory);
    return note_held(reallocarray(memory, count, size));
}

void *__wrap_realloc(void *memory, size_t bytes) { return __wrap_reallocarray(memory, bytes, 1); }

int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    const int result = FAILS(MEMORY) ? ENOMEM : posix_memalign(memory, alignment, bytes);
    if (result == 0) note_held(*memory);
    return result;
}

int __wrap_vasprintf(char **text, const char *format, va_list arguments)
{
    const int length = FAILS(MEMORY) ? -1 : vasprintf(text, format, arguments);
    if (length >= 0) note_held(*text);
    return length;
}

/* The same under _FORTIFY_SOURCE. */
int __wrap___vasprintf_chk(char **text, int level, const char *format, va_list arguments)
{
    (void)level;
    return __wrap_vasprintf(text, format, arguments);
}

FILE *__wrap_open_memstream(char **text, size_t *bytes)
{
    return FAILS(MEMORY) ? NULL : open_memstream(text, bytes);
}

/* C++'s operator new and its exception. The C++ runtime frees some of these, so they are not counted. */
void *_Znwm(size_t bytes);
_Noreturn void _ZSt17__throw_bad_allocv(void);

void *__wrap__Znwm(size_t bytes)
{
    if (FAILS(MEMORY)) _ZSt17__throw_bad_allocv();
    return _Znwm(bytes);
}

void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int descriptor, off_t offset)
{
    void *mapped = FAILS(MEMORY) ? MAP_FAILED : mmap(address, bytes, protection, flags, descriptor, offset);
    return mapped == MAP_FAILED || (flags & MAP_FIXED) ? mapped : note_held(mapped);
}

int __wrap_munmap(void *address, size_t bytes)
{
    note_released(address);
    return munmap(address, bytes);
}

static char any_thread;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *argument)
{
    const int result = FAILS(MEMORY) ? EAGAIN : pthread_create(thread, attributes, start, argument);
    if (result == 0) note_held(&any_thread);
    return result;
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
    note_released(&any_thread);
    return pthread_join(thread, result);
}

/* zlib, Expat and Jansson take an allocator. */

static voidpf allocate_for_zlib(voidpf user, uInt count, uInt size)
{
    (void)user;
    return __wrap_calloc(count, size);
}

static void free_for_zlib(voidpf user, voidpf memory)
{
    (void)user;
    __wrap_free(memory);
}

static z_stream *with_allocator(z_stream *stream)
{
    stream->zalloc = allocate_for_zlib;
    stream->zfree = free_for_zlib;
    return stream;
}

int __wrap_deflateInit2_(z_stream *stream, int level, int method, int window, int memory, int strategy,
                         const char *version, int size)
{
    return deflateInit2_(with_allocator(stream), level, method, window, memory, strategy, version, size);
}

int __wrap_inflateInit2_(z_stream *stream, int window, const char *version, int size)
{
    return inflateInit2_(with_allocator(stream), window, version, size);
}

XML_Parser __wrap_XML_ParserCreate(const XML_Char *encoding)
{
    static const XML_Memory_Handling_Suite allocator = {__wrap_malloc, __wrap_realloc, __wrap_free};
    return XML_ParserCreate_MM(encoding, &allocator, NULL);
}

__attribute__((constructor)) static void give_jansson_an_allocator(void)
{
    json_set_alloc_funcs(__wrap_malloc, __wrap_free);
}

/* Jansson's parser drops the characters that it has no room for, so it fails only as a whole. */
json_t *__wrap_json_loads(const char *text, size_t flags, json_error_t *cause)
{
    if (FAILS(MEMORY)) return NULL;
    is_spared = true;
    json_t *value = json_loads(text, flags, cause);
    is_spared = false;
    return value;
}
