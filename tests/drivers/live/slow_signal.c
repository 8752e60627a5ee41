// Preload this to show a race in llvmpipe, which needs no probe.
//
// A rasteriser thread counts a fence as signalled before it unlocks the fence's mutex. The queue's thread reads that
// count without the lock, and may free the fence meanwhile. The unlock then writes to freed memory. This library holds
// the rasteriser up at that point, as a busy machine's scheduler does now and then, and tells of each such free.
// It keeps that memory, so that the program runs on unharmed.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { DELAY_US = 200, MUTEX_OFFSET_IN_FENCE = 8 };

static __thread void *locked_fence;

void __libc_free(void *block);

void free(void *block) {
    if (block != locked_fence)
        __libc_free(block);
}

int pthread_cond_broadcast(pthread_cond_t *condition) {
    int (*next)(pthread_cond_t *) = dlsym(RTLD_NEXT, "pthread_cond_broadcast");
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    if (strstr(thread, "llvmpipe-"))
        usleep(DELAY_US);
    return next(condition);
}

int pthread_mutex_destroy(pthread_mutex_t *mutex) {
    int (*next)(pthread_mutex_t *) = dlsym(RTLD_NEXT, "pthread_mutex_destroy");
    int result = next(mutex);
    if (result == EBUSY) {
        locked_fence = (char *)mutex - MUTEX_OFFSET_IN_FENCE;
        fputs("A mutex was freed while it was locked.\n", stderr);
    }
    return result;
}
