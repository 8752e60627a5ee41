// CUDA kernels with known stall reasons, and one use of each feature that the probe records.
//
// Usage: known stalls [STEPS] | known features

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

// A full cycle over the indices below a power of two, in an order that defeats the caches.
__global__ void link_nodes(unsigned *next, unsigned mask) {
    unsigned node = blockIdx.x * blockDim.x + threadIdx.x;
    next[node] = (node * 1664525u + 1013904223u) & mask;
}

// Each load needs the one before: long scoreboard.
__global__ void pointer_chase(const unsigned *next, unsigned mask, int steps, unsigned *out) {
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned node = (thread * 2654435761u) & mask;
    for (int step = 0; step < steps; step++) {
        node = next[node];
    }
    out[thread] = node;
}

// Every warp is always ready, and a scheduler can choose only one: not selected.
__global__ void fma_chains(int steps, float scale, float *out) {
    float a = threadIdx.x, b = a + 1, c = a + 2, d = a + 3;
    for (int step = 0; step < steps; step++) {
        a = fmaf(a, scale, 0.5f);
        b = fmaf(b, scale, 0.5f);
        c = fmaf(c, scale, 0.5f);
        d = fmaf(d, scale, 0.5f);
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = a + b + c + d;
}

// One warp works while seven wait: barrier.
__global__ void one_warp_works(int rounds, float scale, float *out) {
    float value = threadIdx.x;
    for (int round = 0; round < rounds; round++) {
        if (threadIdx.x < 32) {
            for (int step = 0; step < 2000; step++) {
                value = fmaf(value, scale, 0.5f);
            }
        }
        __syncthreads();
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

namespace features {
template <typename T> __global__ void reverse(T *values) {
    __shared__ T tile[128];
    tile[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = tile[127 - threadIdx.x];
}
}

struct Range {
    explicit Range(const char *name) { nvtxRangePushA(name); }
    ~Range() { nvtxRangePop(); }
};

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static void stalls(int steps) {
    const unsigned nodes = 1u << 27;
    int units;
    check(cudaDeviceGetAttribute(&units, cudaDevAttrMultiProcessorCount, 0));
    const int blocks = units * 8;
    unsigned *next;
    float *out;
    check(cudaMalloc(&next, nodes * sizeof *next));
    check(cudaMalloc(&out, blocks * 256 * sizeof *out));
    link_nodes<<<nodes / 256, 256>>>(next, nodes - 1);
    for (int step = 0; step < steps; step++) {
        Range frame("step");
        {
            Range range("Memory");
            pointer_chase<<<blocks, 256>>>(next, nodes - 1, 300, reinterpret_cast<unsigned *>(out));
        }
        {
            Range range("Arithmetic");
            fma_chains<<<blocks, 256>>>(20000, 0.999f, out);
            one_warp_works<<<blocks, 256>>>(200, 0.999f, out);
        }
        check(cudaDeviceSynchronize());
    }
}

// Three steps, each with a memset, two copies and a kernel on two streams, and a graph of two kernels.
static void use_features() {
    float host[128] = {}, *first, *second;
    cudaStream_t streams[2];
    cudaGraph_t graph;
    cudaGraphExec_t launchable;
    check(cudaMalloc(&first, sizeof host));
    check(cudaMalloc(&second, sizeof host));
    for (cudaStream_t &stream : streams) {
        check(cudaStreamCreate(&stream));
    }
    check(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    fma_chains<<<1, 128, 0, streams[0]>>>(100000, 0.5f, first);
    features::reverse<<<1, 128, 0, streams[0]>>>(first);
    check(cudaStreamEndCapture(streams[0], &graph));
    check(cudaGraphInstantiate(&launchable, graph, 0));
    for (int step = 0; step < 3; step++) {
        char name[16];
        snprintf(name, sizeof name, "step %d", step);
        Range frame(name);
        {
            Range range("Upload");
            check(cudaMemsetAsync(second, 0, sizeof host, streams[1]));
            check(cudaMemcpyAsync(first, host, sizeof host, cudaMemcpyHostToDevice, streams[0]));
        }
        Range range("Compute");
        features::reverse<<<dim3(1, 2, 3), 128, 64, streams[1]>>>(reinterpret_cast<int *>(second));
        check(cudaGraphLaunch(launchable, streams[0]));
        check(cudaMemcpyAsync(host, first, sizeof host, cudaMemcpyDeviceToHost, streams[0]));
        check(cudaDeviceSynchronize());
    }
}

int main(int count, char **args) {
    if (count > 1 && strcmp(args[1], "features") == 0) {
        use_features();
    } else {
        stalls(count > 2 ? atoi(args[2]) : 5);
    }
    check(cudaDeviceSynchronize());
}
