/* A context owns a device and threads. Use each from one thread at a time; contexts are independent. */
#ifndef TOMOLITH_CONTEXT_H
#define TOMOLITH_CONTEXT_H

#include "array.h"

typedef struct tl_context tl_context;

typedef struct tl_context_options {
    size_t size;
    /* "auto" or NULL: the first GPU if there is one, or else the CPU. "cpu", "cuda" or "cuda:N".
     * "cpu:baseline", "cpu:avx2" and "cpu:avx512" fix the instruction set.
     * "reference" is slow, and computes in double.
     * A list, such as "cuda:0,1", shares the slabs of FBP and of projecting files. Others use its first. */
    const char *device;
    int64_t threads; /* 0: one for each core that the process may use */
    int64_t memory;  /* bytes for a call's own work, on the host and on each GPU; 0: a safe share of what is
                        free */
} tl_context_options;

static inline tl_context_options tl_context_defaults(void)
{
    tl_context_options options = {sizeof options, NULL, 0, 0};
    return options;
}

TL_API tl_status tl_context_create(const tl_context_options *options, tl_context **context, tl_error *error);
TL_API void tl_context_free(tl_context *context);

/* The oldest warning that is not yet taken, or NULL. A call that succeeds leaves one for what no setting can
 * mend. The sentence lasts until the next call on the context. */
TL_API const char *tl_context_take_warning(tl_context *context);

/* The bytes that a call may take now, beside the caller's arrays. For a CPU, the two are one and the same
 * memory. */
TL_API int64_t tl_context_host_budget(const tl_context *context);
TL_API int64_t tl_context_device_budget(tl_context *context);

/* Returns when all the work that was queued on the context's GPU is done. */
TL_API tl_status tl_context_wait(tl_context *context, tl_error *error);

/* Later calls queue their work on `stream`, a cudaStream_t, behind the context's earlier work. NULL returns
 * to the context's own, which keeps in order with CUDA's default stream. Leave a stream before destroying it.
 * A CPU context ignores this. */
TL_API tl_status tl_context_use_stream(tl_context *context, void *stream, tl_error *error);

/* Contiguous memory on the context's device, not zeroed. Give the array's type, axes and shape. */
TL_API tl_status tl_context_allocate(tl_context *context, tl_array *array, tl_error *error);
TL_API void tl_context_release(tl_context *context, tl_array *array);

/* Between arrays of one shape, after the context's queued work, and complete on return. On the host, the type
 * is converted: integers round and saturate. An array on the GPU is contiguous, and has the other's type. */
TL_API tl_status tl_context_copy(tl_context *context, const tl_array *to, const tl_array *from,
                                 tl_error *error);

typedef struct tl_device_info {
    size_t size;
    char name[32];         /* as tl_context_options takes it: "cpu:avx2", "cuda:0" */
    char description[256]; /* for people; after "auto" found no GPU, it says why */
    int64_t memory;        /* bytes */
    int64_t threads;       /* on the host */
} tl_device_info;

static inline tl_device_info tl_device_info_defaults(void)
{
    tl_device_info info = {sizeof info, "", "", 0, 0};
    return info;
}

TL_API void tl_context_describe(const tl_context *context, tl_device_info *info);

/* CUDA devices that the driver offers: 0 without a driver, or in a build without CUDA. */
TL_API int32_t tl_gpu_count(void);

#endif
