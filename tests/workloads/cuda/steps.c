// A loop whose steps can be told apart in a capture. Step N is the NVTX range "step N", which holds the range "work N",
// which holds 1 + N % 3 kernels. The program waits only after every fourth step, so most work is reported late.
//
// With no-ranges, no range is a step, and each step has a kernel of its own, so that nothing repeats.
//
// Usage: steps COUNT [SLOW_STEP | no-ranges]. It ends early once there is a file called image.end.

#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) check(call, #call)

enum { STEP_US = 20000, SLOW_STEP_US = 1600000, STEPS_PER_WAIT = 4 };

static void check(int code, const char *call) {
    if (code != 0) {
        fprintf(stderr, "%s failed with %d\n", call, code);
        exit(1);
    }
}

static void push_range(const char *name, int number) {
    char text[32];
    snprintf(text, sizeof text, "%s %d", name, number);
    nvtxRangePushA(text);
}

int main(int arg_count, char **args) {
    int step_count = arg_count > 1 ? atoi(args[1]) : 0;
    int has_ranges = arg_count < 3 || strcmp(args[2], "no-ranges") != 0;
    int slow_step = arg_count > 2 && has_ranges ? atoi(args[2]) : -1;

    const char *ptx = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry nothing() { ret; }";
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUstream stream;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&kernel, module, "nothing"));
    CHECK(cuStreamCreate(&stream, 0));

    for (int step = 0; step < step_count && access("image.end", F_OK) != 0; step++) {
        if (has_ranges) {
            push_range("step", step);
        } else {
            char name[32];
            snprintf(name, sizeof name, "kernel_%d", step);
            CHECK(cuModuleGetFunction(&kernel, module, name));
        }
        push_range("work", step);
        for (int launched = 0; launched < 1 + step % 3; launched++) {
            CHECK(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
        }
        nvtxRangePop();
        if (step % STEPS_PER_WAIT == STEPS_PER_WAIT - 1) {
            CHECK(cuStreamSynchronize(stream));
        }
        usleep(step == slow_step ? SLOW_STEP_US : STEP_US);
        if (has_ranges) {
            nvtxRangePop();
        }
    }
    CHECK(cuStreamSynchronize(stream));
}
