/* A stand-in for libnvidia-ml.so.1. The file STATE holds its answers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int count, last_handle, devices[64];

typedef struct {
	char legacy_id[16];
	unsigned domain, bus, device, device_id, subsystem_id;
	char id[32];
} pci_info;

int nvmlInit_v2(void) {
	int result = 999;
	FILE *state = fopen(STATE, "r");
	if (state && fscanf(state, "%d %d %d", &result, &count, &last_handle) != 3)
		result = 999;
	puts("the real library also prints to standard output");
	fflush(stdout);
	while (result == -1)
		pause();
	if (result == -2)
		_exit(127);
	return result;
}

int nvmlShutdown(void) { return 0; }

#ifndef NO_COUNT
int nvmlDeviceGetCount_v2(unsigned *n) {
	*n = count;
	return 0;
}
#endif

int nvmlDeviceGetHandleByIndex_v2(unsigned i, int **handle) {
	*handle = &devices[i];
	return (int)i == count - 1 ? last_handle : 0;
}

#ifndef OLD_DRIVER
int nvmlDeviceGetPciInfo_v3(int *handle, pci_info *pci) {
	memset(pci, 0, sizeof *pci);
	pci->bus = 0x10 + (handle - devices);
	return 0;
}

int nvmlDeviceGetPersistenceMode(int *handle, int *mode) {
	*mode = 1;
	return 0;
}
#endif
