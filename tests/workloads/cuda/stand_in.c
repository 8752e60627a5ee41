// A stand-in for NVIDIA's driver and CUPTI, with which losses.c runs on a machine without a GPU. Its kernels and their
// times are generated. It keeps to what CUPTI 13.0 does on a real GPU:
//
// - There is one subscriber, one clock and one pair of buffer callbacks. The last to register gets the records.
// - A kernel's record is written at its launch, and gets its times in the first flush after it has run.
// - A flush stops at the first kernel that has not run. Unless forced, it keeps the buffer that holds this kernel.
// - A child that was forked after CUPTI's first call gets no records.
//
// A kernel runs only when the program waits for it. STAND_IN_CUDA_VERSION is the driver's, such as 12080.
// With STAND_IN_OLD_CUPTI it is CUPTI 12.1, and aborts where that can deadlock: if a flush overlaps a launch.

#define _GNU_SOURCE
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KERNEL CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
#define DRIVER CUPTI_ACTIVITY_KIND_DRIVER
#define FUNCTIONS CUPTI_DRIVER_TRACE_CBID_SIZE
// Buffers and the times of launches are kept in rings of these sizes.
#define MAX_BUFFERS 4096
#define MAX_CALLS 1000000

static const char *names[FUNCTIONS] = {
    [CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel] = "cuLaunchKernel",
    [CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize] = "cuStreamSynchronize",
    [CUPTI_DRIVER_TRACE_CBID_cuEventSynchronize] = "cuEventSynchronize",
    [CUPTI_DRIVER_TRACE_CBID_cuProfilerStart] = "cuProfilerStart",
    [CUPTI_DRIVER_TRACE_CBID_cuProfilerStop] = "cuProfilerStop",
};

static uint64_t real_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static struct {
    CUpti_BuffersCallbackRequestFunc request;
    CUpti_BuffersCallbackCompleteFunc complete;
    CUpti_TimestampCallbackFunc clock;
    CUpti_CallbackFunc callback;
    void *pointer;
    char kinds[CUPTI_ACTIVITY_KIND_COUNT], callbacks[FUNCTIONS];
} client;

// Those from `oldest` on have not been returned. The last is still being filled if `is_open`.
static struct buffer {
    uint8_t *start;
    size_t size, filled;
} buffers[MAX_BUFFERS];
static int oldest, lent, is_open;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t process;

// Calls are numbered from 1. The kernels up to `finished` have run.
static uint32_t calls, finished, at_event;
static uint64_t launch_times[MAX_CALLS];

static atomic_int launches_and_flushes;

static void refuse_overlap(void) {
    if (getenv("STAND_IN_OLD_CUPTI")) {
        if (launches_and_flushes++ > 0) {
            abort();
        }
        usleep(100);
        launches_and_flushes--;
    }
}

static uint64_t now(void) { return client.clock ? client.clock() : real_time(); }

static size_t size_of(CUpti_ActivityKind kind) {
    return kind == KERNEL ? sizeof(CUpti_ActivityKernel10) : sizeof(CUpti_ActivityAPI);
}

static void write_record(const void *record) {
    CUpti_ActivityKind kind = ((const CUpti_Activity *)record)->kind;
    if (!client.kinds[kind] || !client.request || process != getpid()) {
        return;
    }
    pthread_mutex_lock(&lock);
    struct buffer *buffer = &buffers[(lent + MAX_BUFFERS - 1) % MAX_BUFFERS];
    if (!is_open || buffer->filled + size_of(kind) > buffer->size) {
        size_t max_records;
        buffer = &buffers[lent++ % MAX_BUFFERS];
        buffer->filled = 0;
        client.request(&buffer->start, &buffer->size, &max_records);
        is_open = 1;
    }
    memcpy(buffer->start + buffer->filled, record, size_of(kind));
    buffer->filled += size_of(kind);
    pthread_mutex_unlock(&lock);
}

// Returns whether the buffer is done with.
static int fill_in_times(struct buffer *buffer, int is_forced) {
    for (size_t offset = 0; offset < buffer->filled;) {
        CUpti_ActivityKernel10 *record = (CUpti_ActivityKernel10 *)(buffer->start + offset);
        if (record->kind == KERNEL && record->reserved0) {
            if (record->correlationId <= finished) {
                record->start = launch_times[record->correlationId % MAX_CALLS];
                record->end = record->start + 10;
            } else if (!is_forced) {
                return 0;
            }
            record->reserved0 = NULL;
        }
        offset += size_of(record->kind);
    }
    return 1;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    refuse_overlap();
    pthread_mutex_lock(&lock);
    is_open = 0;
    for (; oldest < lent; oldest++) {
        struct buffer *buffer = &buffers[oldest % MAX_BUFFERS];
        if (!fill_in_times(buffer, flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)) {
            break;
        }
        client.complete(NULL, 0, buffer->start, buffer->size, buffer->filled);
    }
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t filled, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + size_of((*record)->kind) : buffer;
    CUpti_ActivityKernel10 *kernel = (CUpti_ActivityKernel10 *)next;
    if (next >= buffer + filled || !kernel->kind || (kernel->kind == KERNEL && kernel->reserved0)) {
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    }
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    process = process ? process : getpid();
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    client.request = request;
    client.complete = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    client.clock = clock;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL && client.kinds[KERNEL]) {
        return CUPTI_ERROR_NOT_COMPATIBLE;
    }
    client.kinds[kind] = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    client.kinds[kind] = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *pointer) {
    if (client.callback) {
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    client.callback = callback;
    client.pointer = pointer;
    *handle = (CUpti_SubscriberHandle)&client;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t is_on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
    client.callbacks[id] = is_on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableAllDomains(uint32_t is_on, CUpti_SubscriberHandle handle) {
    memset(client.callbacks, is_on, sizeof client.callbacks);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    client.callback = NULL;
    return cuptiEnableAllDomains(0, handle);
}

CUptiResult cuptiFinalize(void) {
    memset(&client, 0, sizeof client);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    *name = domain == CUPTI_CB_DOMAIN_DRIVER_API && id < FUNCTIONS ? names[id] : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = getenv("STAND_IN_OLD_CUPTI") ? 18 : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) {
    *dropped = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) { return CUPTI_SUCCESS; }

static cuLaunchKernel_params launch_arguments;

static void call_back(CUpti_CallbackId id, CUpti_ApiCallbackSite site) {
    CUresult result = CUDA_SUCCESS;
    CUpti_CallbackData data = {.callbackSite = site, .functionReturnValue = &result, .correlationId = calls};
    data.functionParams = &launch_arguments;
    if (client.callback && client.callbacks[id]) {
        client.callback(client.pointer, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    }
}

static CUresult end_call(CUpti_CallbackId id) {
    CUpti_ActivityAPI record = {.kind = DRIVER, .cbid = id, .threadId = gettid(), .correlationId = calls};
    record.start = record.end = now();
    write_record(&record);
    call_back(id, CUPTI_API_EXIT);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **args, void **extra) {
    const char *name = (const char *)function;
    CUpti_ActivityKernel10 record = {.kind = KERNEL, .name = name, .correlationId = ++calls, .reserved0 = &client};
    launch_arguments = (cuLaunchKernel_params){.f = function, .gridDimX = grid_x};
    call_back(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_API_ENTER);
    refuse_overlap();
    launch_times[calls % MAX_CALLS] = now();
    write_record(&record);
    return end_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
}

CUresult cuStreamSynchronize(CUstream stream) {
    finished = ++calls;
    return end_call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    at_event = ++calls;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    calls++;
    finished = at_event;
    return end_call(CUPTI_DRIVER_TRACE_CBID_cuEventSynchronize);
}

static CUresult call_without_record(CUpti_CallbackId id) {
    calls++;
    call_back(id, CUPTI_API_ENTER);
    call_back(id, CUPTI_API_EXIT);
    return CUDA_SUCCESS;
}

CUresult cuProfilerStart(void) { return call_without_record(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart); }
CUresult cuProfilerStop(void) { return call_without_record(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop); }

CUresult cuInit(unsigned flags) {
    const char *injection = getenv("CUDA_INJECTION64_PATH");
    if (injection) {
        int (*initialize)(void) = dlsym(dlopen(injection, RTLD_NOW), "InitializeInjection");
        initialize();
    }
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    const char *text = getenv("STAND_IN_CUDA_VERSION");
    *version = text ? atoi(text) : CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *module, const void *image) { return CUDA_SUCCESS; }

// A function is its name.
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    *function = (CUfunction)strdup(name);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { return CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent *event, unsigned flags) { return CUDA_SUCCESS; }
