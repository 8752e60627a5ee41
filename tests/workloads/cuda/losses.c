// The ways in which a CUDA program can hide its work from a profiler. It uses only the driver, CUPTI and NVTX, so it
// runs on a GPU and on stand_in.c alike.
//
// Usage: losses worker rarely|often exit|_exit|SIGTERM|SIGKILL
//        losses range-before-fork | domains | unfinished | profiler | profiler-first

#define _GNU_SOURCE
#include <cupti.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) check(call, #call)

static void check(int code, const char *call) {
    if (code != 0) {
        fprintf(stderr, "%s failed with %d\n", call, code);
        exit(1);
    }
}

static CUfunction kernel;
static CUstream stream;

static void start_cuda(void) {
    const char *ptx = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry nothing() { ret; }";
    CUcontext context;
    CUmodule module;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&kernel, module, "nothing"));
    CHECK(cuStreamCreate(&stream, 0));
}

static void launch(int count) {
    for (int done = 0; done < count; done++) {
        CHECK(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
    }
}

static void run(int count) {
    launch(count);
    CHECK(cuStreamSynchronize(stream));
}

// A forked worker runs 1,000 kernels, and ends at once. The parent prints how it ended.
static void worker(const char *waits, const char *ending) {
    int status;
    if (fork() != 0) {
        wait(&status);
        printf("%d\n", WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status));
        return;
    }
    start_cuda();
    int per_wait = strcmp(waits, "often") == 0 ? 1 : 500;
    for (int done = 0; done < 1000; done += per_wait) {
        run(per_wait);
    }
    if (strcmp(ending, "exit") == 0) {
        exit(7);
    } else if (strcmp(ending, "_exit") == 0) {
        _exit(7);
    }
    raise(strcmp(ending, "SIGTERM") == 0 ? SIGTERM : SIGKILL);
}

// It waits for 30 kernels, and is killed while 12 more are queued behind them. This is for the stand-in only.
static void unfinished(void) {
    CUevent event;
    start_cuda();
    CHECK(cuEventCreate(&event, 0));
    launch(30);
    CHECK(cuEventRecord(event, stream));
    launch(12);
    CHECK(cuEventSynchronize(event));
    raise(SIGKILL);
}

static void range_before_fork(void) {
    nvtxRangePushA("Loading");
    nvtxRangePop();
    if (fork() == 0) {
        nvtxRangePushA("Worker");
        start_cuda();
        run(100);
        nvtxRangePop();
        exit(0);
    }
    wait(NULL);
}

// A library has a range named like a frame in its own domain, first of all and then across the end of each step.
static void domains(void) {
    nvtxDomainHandle_t library = nvtxDomainCreateA("solver");
    nvtxEventAttributes_t iteration = {.version = NVTX_VERSION, .size = sizeof iteration};
    iteration.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    iteration.message.registered = nvtxDomainRegisterStringA(library, "iteration");
    start_cuda();
    nvtxNameCuStreamA(stream, "Physics");
    nvtxDomainRangePushEx(library, &iteration);
    nvtxDomainRangePop(library);
    for (int step = 0; step < 3; step++) {
        nvtxRangePushW(L"step");
        run(1);
        nvtxDomainRangePushEx(library, &iteration);
        run(1);
        nvtxRangePop();
        run(1);
        nvtxDomainRangePop(library);
    }
}

// The program's own profiler. It counts the kernels whose times lie between its start and its end, on its own clock.
static struct {
    uint64_t start;
    int kernels, others, callbacks;
} seen;
static uint64_t (*profiler_clock)(void);

static uint64_t real_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

// Like the processor's cycle counter, which PyTorch uses, it does not count nanoseconds.
static uint64_t cycles(void) { return real_time() % (1ull << 50) * 3; }

static void request(uint8_t **buffer, size_t *size, size_t *max_records) {
    *size = 8192;
    *buffer = calloc(*size, 1);
    *max_records = 0;
}

static void complete(CUcontext context, uint32_t id, uint8_t *buffer, size_t size, size_t filled) {
    CUpti_Activity *record = NULL;
    while (filled > 0 && cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
        CUpti_ActivityKernel9 *work = (CUpti_ActivityKernel9 *)record;
        int is_right = record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && strcmp(work->name, "nothing") == 0 &&
                       seen.start <= work->start && work->start <= work->end && work->end <= profiler_clock();
        seen.kernels += is_right;
        seen.others += !is_right;
    }
    free(buffer);
}

static void on_call(void *pointer, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    seen.callbacks += pointer == &seen && ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_EXIT;
}

static CUpti_SubscriberHandle subscriber;

static void start_profiler(uint64_t (*clock)(void)) {
    // JAX finds CUPTI's functions in this way, and PyTorch links them.
    void *cupti = dlopen("libcupti.so.13", RTLD_LAZY);
    __typeof__(cuptiActivityRegisterCallbacks) *register_callbacks = dlsym(cupti, "cuptiActivityRegisterCallbacks");
    memset(&seen, 0, sizeof seen);
    profiler_clock = clock;
    seen.start = clock();
    if (clock != real_time) {
        CHECK(cuptiActivityRegisterTimestampCallback(clock));
    }
    CHECK(cuptiSubscribe(&subscriber, on_call, &seen));
    CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
    CHECK(register_callbacks(request, complete));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

static void stop_profiler(void) {
    CHECK(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    CHECK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    CHECK(cuptiUnsubscribe(subscriber));
    CHECK(cuptiFinalize());
    printf("%d kernels, %d other records, %d callbacks\n", seen.kernels, seen.others, seen.callbacks);
}

// Of 600 kernels, the profiler sees 200 and then 100.
static void profiler(void) {
    start_cuda();
    run(100);
    start_profiler(real_time);
    run(200);
    stop_profiler();
    run(100);
    start_profiler(cycles);
    run(100);
    stop_profiler();
    run(100);
}

static void profiler_first(void) {
    start_profiler(real_time);
    start_cuda();
    run(100);
    stop_profiler();
}

int main(int count, char **args) {
    const char *mode = count > 1 ? args[1] : "";
    if (strcmp(mode, "worker") == 0 && count == 4) {
        worker(args[2], args[3]);
    } else if (strcmp(mode, "unfinished") == 0) {
        unfinished();
    } else if (strcmp(mode, "range-before-fork") == 0) {
        range_before_fork();
    } else if (strcmp(mode, "domains") == 0) {
        domains();
    } else if (strcmp(mode, "profiler") == 0) {
        profiler();
    } else if (strcmp(mode, "profiler-first") == 0) {
        profiler_first();
    } else {
        fprintf(stderr, "unknown arguments; the top of losses.c lists them\n");
        return 2;
    }
}
