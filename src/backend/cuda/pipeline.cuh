/* Streams tiles through a ring of slots in shared memory, ahead of the warps that use them. */
#pragma once

#include <cuda_pipeline_primitives.h>
#include <stdint.h>

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define TL_BULK_COPIES 1
#else
#define TL_BULK_COPIES 0
#endif

/* A bulk copy, such as ".tensor.3d", into this block's shared memory. For one that may go to another block of
 * the cluster, sm_120 calls into the driver. Only PTX 8.6, in CUDA 12.8, can rule that out. */
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define TL_BULK_COPY(kind) "cp.async.bulk" kind ".shared::cta.global.mbarrier::complete_tx::bytes "
#else
#define TL_BULK_COPY(kind) "cp.async.bulk" kind ".shared::cluster.global.mbarrier::complete_tx::bytes "
#endif

__host__ __device__ constexpr int ring_slots(bool bulk) { return bulk ? 4 : 2; }

__device__ inline unsigned shared_address(const void *pointer)
{
    return (unsigned)__cvta_generic_to_shared(pointer);
}

/* Hides how an address was made, so that the compiler keeps it in a register and does not remake it at each
 * use. */
__device__ inline unsigned settled(unsigned address)
{
    asm volatile("" : "+r"(address));
    return address;
}

/* Announces `bytes` of bulk copies, which complete the barrier's phase as they land. */
__device__ inline void expect_bytes(unsigned barrier, int bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

__device__ inline void await_phase(unsigned barrier, int parity)
{
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }" ::
            "r"(barrier),
        "r"(parity)
        : "memory");
}

/* With the copy engine, the warps take turns to call `load(step, slot, barrier)` on one lane. No warp waits
 * for the whole block, so they drift apart and keep the schedulers busy. */
template <int WARPS, int SLOTS = ring_slots(true), class Load, class Use>
__device__ inline void stream_in_bulk(int steps, Load load, Use use)
{
    constexpr int AHEAD = SLOTS - 2;
    __shared__ uint64_t barriers[2 * SLOTS];
    const unsigned full = settled(shared_address(barriers)), empty = full + 8 * SLOTS;
    if (threadIdx.x < 2 * SLOTS)
        asm volatile(
            "mbarrier.init.shared.b64 [%0], %1; fence.proxy.async.shared::cta;" ::"r"(full + 8 * threadIdx.x),
            "r"(threadIdx.x < SLOTS ? 1 : 32 * WARPS)
            : "memory");
    __syncthreads();
    if (threadIdx.x == 0)
        for (int step = 0; step < min(AHEAD, steps); step++) load(step, step, full + 8 * step);
#pragma unroll 1
    for (unsigned step = 0; step < steps; step++) {
        unsigned next = step + AHEAD, slot = step % SLOTS;
        if (threadIdx.x == step % WARPS * 32 && next < steps) {
            if (next >= SLOTS) await_phase(empty + 8 * (next % SLOTS), (next / SLOTS - 1) & 1);
            load(next, next % SLOTS, full + 8 * (next % SLOTS));
        }
        __syncwarp();
        await_phase(full + 8 * slot, step / SLOTS & 1);
        use(step, slot);
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(empty + 8 * slot) : "memory");
    }
    __syncthreads();
    if (threadIdx.x < 2 * SLOTS)
        asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(full + 8 * threadIdx.x) : "memory");
}

/* Without it, every thread calls `load(step, slot)` to copy its part. */
template <class Load, class Use> __device__ inline void stream_by_threads(int steps, Load load, Use use)
{
    __syncthreads();
    load(0, 0);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncthreads();
        if (step + 1 < steps) load(step + 1, (step + 1) % 2);
        use(step, step % 2);
    }
}
