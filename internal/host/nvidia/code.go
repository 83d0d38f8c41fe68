package nvidia

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Code is one of NVML's return values. 0 is success.
type Code int

// The codes that say something of the hardware or the driver.
const (
	GPULost         = Code(nvml.ERROR_GPU_IS_LOST)
	ResetRequired   = Code(nvml.ERROR_RESET_REQUIRED)
	VersionMismatch = Code(nvml.ERROR_LIB_RM_VERSION_MISMATCH)

	notSupported = Code(nvml.ERROR_NOT_SUPPORTED)
	noFunction   = Code(nvml.ERROR_FUNCTION_NOT_FOUND)
	notLoadable  = Code(nvml.ERROR_LIBRARY_NOT_FOUND)
	// oldStruct answers a version of a struct that is newer than the driver.
	oldStruct = Code(nvml.ERROR_ARGUMENT_VERSION_MISMATCH)
)

// Lost reports whether the code proves that a GPU cannot be used. Most failures
// prove nothing about the hardware.
func (c Code) Lost() bool { return c == GPULost || c == ResetRequired }

// Unsupported reports whether the GPU or the driver lacks what was asked for.
func (c Code) Unsupported() bool { return c == notSupported || c == noFunction || c == oldStruct }

// Failed reports whether something that is supported could not be read.
func (c Code) Failed() bool { return c != 0 && !c.Unsupported() }

func (c Code) String() string {
	meaning, ok := map[Code]string{
		Code(nvml.ERROR_NO_PERMISSION):      "no permission",
		Code(nvml.ERROR_INSUFFICIENT_POWER): "a power cable is not attached",
		Code(nvml.ERROR_DRIVER_NOT_LOADED):  "the driver is not loaded",
		Code(nvml.ERROR_TIMEOUT):            "timed out",
		notLoadable:                         "the library would not load",
		noFunction:                          "the library lacks a function",
		GPULost:                             "the GPU is lost",
		ResetRequired:                       "the GPU needs a reset",
		VersionMismatch:                     "the library and the driver are of different versions",
	}[c]
	if !ok {
		return fmt.Sprintf("NVML error %d", int(c))
	}
	return fmt.Sprintf("%s (NVML error %d)", meaning, int(c))
}
