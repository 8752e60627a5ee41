// Launches from two functions, at the same depth of the stack, after sleeping and computing on the CPU.
// A comment names each line that a test looks for.

#include <cuda.h>
#include <stddef.h>
#include <time.h>

static CUfunction kernels[2];

__attribute__((noinline)) static void solve(CUfunction kernel) {
    cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL); // solve
}

__attribute__((noinline)) static void advect(void) { solve(kernels[0]); }
__attribute__((noinline)) static void project(void) { solve(kernels[1]); }

// The underscore makes this pass for a library's function, as C++'s sleep_for is.
__attribute__((noinline)) static int _pause(void) { return nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL) != 0; }

__attribute__((noinline)) static int read_input(void) {
    return _pause() ? 2 : 0; // sleep
}

__attribute__((noinline)) static void prepare(void) {
    for (volatile int cell = 0; cell < 30000000; cell++) {} // spin
}

int main(void) {
    cuInit(0);
    cuModuleGetFunction(&kernels[0], NULL, "advect_kernel");
    cuModuleGetFunction(&kernels[1], NULL, "project_kernel");
    for (int step = 0; step < 6; step++) {
        if (read_input()) return 1;
        prepare();
        advect();
        project();
        cuStreamSynchronize(NULL);
    }
}
