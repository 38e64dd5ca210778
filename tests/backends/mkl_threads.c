/* For sgemm and then each 16-bit gemm: how many threads remain after 30 callers have ended. */
#include <dirent.h>
#include <mkl.h>
#include <pthread.h>
#include <stdio.h>

#define SQUARE CblasColMajor, CblasNoTrans, CblasNoTrans, 4, 4, 4

static int routine;

static void *call(void *unused) {
    unsigned short half[16] = {0}, half_c[16] = {0}, one = 0x3c00;
    float single[16] = {0}, c[16] = {0};
    if (routine == 0) cblas_sgemm(SQUARE, 1, single, 4, single, 4, 1, c, 4);
    if (routine == 1) cblas_hgemm(SQUARE, one, half, 4, half, 4, one, half_c, 4);
    if (routine == 2) cblas_gemm_f16f16f32(SQUARE, 1, half, 4, half, 4, 1, c, 4);
    if (routine == 3) cblas_gemm_bf16bf16f32(SQUARE, 1, half, 4, half, 4, 1, c, 4);
    return unused;
}

static int threads(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (readdir(tasks)) count++;
    closedir(tasks);
    return count;
}

int main(void) {
    mkl_set_num_threads(1);
    for (; routine < 4; routine++) {
        int before = threads();
        for (int i = 0; i < 30; i++) {
            pthread_t caller;
            pthread_create(&caller, NULL, call, NULL);
            pthread_join(caller, NULL);
        }
        printf("%d\n", threads() - before);
    }
}
