/* What a back end is: a name, a way to open it, and tables of kernels. reference/ defines what each must
 * compute.
 *
 * "Device memory" is the host's own for the CPU and the reference. Kernels run in order, and may still
 * be running when their call returns. */
#pragma once

#include "backend/backprojection.h"
#include "backend/filtering.h"
#include "backend/projection.h"
#include "core/array.h"
#include <tomolith/context.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tl_backend tl_backend;
struct tl_comparing;
struct tl_gridding;
struct tl_masking;
struct tl_remapping;

typedef struct tl_memory_table {
    /* Not zeroed, and on a 64-byte boundary. */
    tl_status (*allocate)(tl_context *context, int64_t bytes, void **memory, tl_error *error);
    void (*release)(tl_context *context, void *memory);
    /* Between arrays of one type and shape, of which one is on the host and the other is contiguous.
     * It is complete on return, and runs beside the kernels without waiting for them. */
    tl_status (*copy)(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error);
    /* Returns when every kernel is done. */
    tl_status (*wait)(tl_context *context, tl_error *error);
    /* Bytes taken on the whole GPU, or resident in this process. */
    int64_t (*in_use)(tl_context *context);
    /* Gives back what `release` kept for later. May be NULL. */
    void (*trim)(tl_context *context);
} tl_memory_table;

/* Only `name` and `open` are needed. A table, or a function in one, that is NULL falls to the reference if
 * the device works in the host's memory, and is refused if it has memory of its own. Functions that share a
 * state or a layout come together or not at all. */
struct tl_backend {
    const char *name; /* before the colon in a device's name */
    /* Sets the context's `state`, `device` and `info`, which start as the host's, or fails and leaves them.
     * `variant` is what follows the colon, or NULL. */
    tl_status (*open)(tl_context *context, const char *variant, tl_error *error);
    void (*close)(tl_context *context); /* frees `state` */
    int32_t (*count_gpus)(void);
    bool (*has_hardware)(void); /* even if it cannot be opened, which is then worth a warning */
    void (*enter)(tl_context *context), (*leave)(tl_context *context); /* as tl_context_enter */
    tl_status (*use_stream)(tl_context *context, void *stream, tl_error *error);

    bool textures;       /* it offers TL_PRECISION_TEXTURE */
    bool shares_weights; /* its projector is faster on many items in one call than on each in turn */

    const tl_memory_table *memory; /* a device with memory of its own must fill this one */
    const struct tl_pinned_table *pinned;
    const tl_filter_table *filter;
    const struct tl_matched_filter_table *matched_filter;
    const tl_backprojector_table *backprojector;
    const tl_projector_table *projector;
    const struct tl_sampler_table *sampler;
    const struct tl_vector_table *vector;
    const struct tl_correction_table *correction;
    const struct tl_rebin_table *rebin;
    const struct tl_gradient_table *gradient;
    const struct tl_adjoint_table *adjoint;
    tl_status (*compare)(tl_context *context, const struct tl_comparing *job, tl_error *error);
    tl_status (*gridding)(tl_context *context, const struct tl_gridding *job, tl_error *error);
    tl_status (*mask)(tl_context *context, const struct tl_masking *job, tl_error *error);
    tl_status (*remap)(tl_context *context, const struct tl_remapping *job, tl_error *error);
};

/* A ring of the warnings that the caller has not taken. */
typedef struct tl_warnings {
    tl_error sentences[8];
    int first, count;
} tl_warnings;

struct tl_context {
    const tl_backend *backend; /* with every slot filled */
    void *state;               /* the back end's own */
    int32_t device;            /* as in tl_array */
    tl_pool *pool;
    tl_device_info info;
    int64_t memory;   /* as in tl_context_options */
    tl_context *next; /* the rest of a list of devices, which this one owns; or NULL */
    tl_warnings warnings;
};

/* Leaves a sentence for tl_context_take_warning, unless it is waiting already. Only the caller's thread may
 * warn, and only on the context that the caller holds. */
__attribute__((format(printf, 2, 3))) void tl_context_warn(tl_context *context, const char *format, ...);

extern const tl_memory_table tl_host_memory;

extern const tl_backend tl_reference_backend, tl_cpu_backend, tl_cuda_backend;

/* As tl_context_create, among `backends`, which end with NULL. "auto" takes the first that opens. */
tl_status tl_context_create_among(const tl_backend *const *backends, const tl_context_options *options,
                                  tl_context **context, tl_error *error);

/* As tl_array_import, for an array that must be on the host or on the context's device. */
tl_status tl_import_array(const tl_context *context, const tl_array *theirs, int new_axis, const char *name,
                          tl_array *ours, tl_error *error);

/* Bracket each public call that uses the back end. They make the context's GPU the thread's current one,
 * and then give the caller's back. */
void tl_context_enter(tl_context *context);
void tl_context_leave(tl_context *context);

#ifdef __cplusplus
}
#endif
