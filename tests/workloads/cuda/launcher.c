// Launches kernels on the stand-in for other programs: by name for Python's ctypes, and one for each matrix product of
// a PyTorch that has no CUDA, in which this library is preloaded.

#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stddef.h>

void launch(const char *name) {
    CUfunction kernel;
    cuModuleGetFunction(&kernel, NULL, name);
    cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
}

#define SGEMM_PARAMETERS char *a_form, char *b_form, int *m, int *n, int *k, float *alpha, float *a, int *a_stride, \
                         float *b, int *b_stride, float *beta, float *c, int *c_stride

// The grid follows the size of the product, as a real kernel's does.
void sgemm_(SGEMM_PARAMETERS) {
    static void (*original)(SGEMM_PARAMETERS);
    static CUfunction kernel;
    if (!original) {
        original = dlsym(dlopen("libblas.so.3", RTLD_NOW), "sgemm_");
        cuModuleGetFunction(&kernel, NULL, "sgemm");
    }
    cuLaunchKernel(kernel, *m * *n, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
    original(a_form, b_form, m, n, k, alpha, a, a_stride, b, b_stride, beta, c, c_stride);
}
