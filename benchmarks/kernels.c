/* Loaded through CUDA_INJECTION64_PATH. It appends the name of each kernel that the process
   launches to $LAUNCH_LOG, once, after "ran" or, if its stream was being captured, "captured". */
#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *log_file;
static void *logged;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUresult (*is_capturing)(CUstream, CUstreamCaptureStatus *);

static int compare(const void *one, const void *other) { return strcmp(one, other); }

static void on_launch(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                      const void *data) {
    const CUpti_CallbackData *call = data;
    if (call->callbackSite != CUPTI_API_ENTER || !call->symbolName)
        return;
    CUstream stream = id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx
                          ? ((const cuLaunchKernelEx_params *)call->functionParams)->config->hStream
                          : ((const cuLaunchKernel_params *)call->functionParams)->hStream;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    is_capturing(stream, &status);
    char line[4096];
    snprintf(line, sizeof line, "%s %s\n", status ? "captured" : "ran", call->symbolName);
    pthread_mutex_lock(&lock);
    if (!tfind(line, &logged, compare)) {
        tsearch(strdup(line), &logged, compare);
        fputs(line, log_file);
        fflush(log_file);
    }
    pthread_mutex_unlock(&lock);
}

int InitializeInjection(void) {
    CUpti_SubscriberHandle subscriber;
    log_file = fopen(getenv("LAUNCH_LOG"), "a");
    is_capturing = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamIsCapturing");
    cuptiSubscribe(&subscriber, on_launch, NULL);
    CUpti_CallbackId launches[] = {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                                   CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
                                   CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel};
    for (int i = 0; i < 3; i++)
        cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, launches[i]);
    return 1;
}
