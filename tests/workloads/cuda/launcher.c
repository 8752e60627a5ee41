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

#define SGEMM_PARAMETERS void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i, void *j, \
                         void *k, void *l, void *m

void sgemm_(SGEMM_PARAMETERS) {
    void (*original)(SGEMM_PARAMETERS) = dlsym(dlopen("libblas.so.3", RTLD_NOW), "sgemm_");
    launch("sgemm");
    original(a, b, c, d, e, f, g, h, i, j, k, l, m);
}
