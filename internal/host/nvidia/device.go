package nvidia

import (
	"encoding/binary"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// A device is one GPU's handle.
type device struct {
	nvml.Device
	lib library
	// lost is the code of the call that found the GPU lost. None follows it.
	lost Code
}

// get makes one call on a device, if the driver has the symbol.
func get[T any](d *device, symbol string, call func() (T, nvml.Return)) Reading[T] {
	if d.lost != 0 {
		return Reading[T]{Code: d.lost}
	}
	r := read(d.lib, symbol, call)
	if r.Code.Lost() {
		d.lost = r.Code
	}
	return r
}

func convert[From, To any](r Reading[From], to func(From) To) Reading[To] {
	if r.Code != 0 {
		return Reading[To]{Code: r.Code}
	}
	return Reading[To]{Value: to(r.Value)}
}

func enabled(state nvml.EnableState) bool { return state == nvml.FEATURE_ENABLED }

func (l library) gpu(index int) *GPU {
	handle, code := l.DeviceGetHandleByIndex(index)
	if code != nvml.SUCCESS {
		return &GPU{Code: Code(code)}
	}
	d := &device{Device: handle, lib: l}
	g := &GPU{
		Address:    d.address(),
		UUID:       get(d, "nvmlDeviceGetUUID", d.GetUUID).Value,
		Model:      get(d, "nvmlDeviceGetName", d.GetName).Value,
		Persistent: enabled(get(d, "nvmlDeviceGetPersistenceMode", d.GetPersistenceMode).Value),
		MIG:        d.mig(),
		Recovery:   d.recovery(),

		Corrected:         d.ecc(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.VOLATILE_ECC),
		Uncorrected:       d.ecc(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC),
		Lifetime:          d.ecc(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.AGGREGATE_ECC),
		Rows:              d.rows(),
		RetiredPages:      d.retiredPages(),
		RetirementPending: convert(get(d, "nvmlDeviceGetRetiredPagesPendingStatus", d.GetRetiredPagesPendingStatus), enabled),
		SRAMWorn:          d.sramWorn(),

		Celsius:  d.celsius(),
		Slowdown: d.slowdown(),

		Width:    get(d, "nvmlDeviceGetCurrPcieLinkWidth", d.GetCurrPcieLinkWidth),
		MaxWidth: get(d, "nvmlDeviceGetMaxPcieLinkWidth", d.GetMaxPcieLinkWidth),
		Replays:  get(d, "nvmlDeviceGetPcieReplayCounter", d.GetPcieReplayCounter),

		Links:  d.links(),
		Fabric: d.fabric(),
	}
	g.Code = d.lost
	return g
}

func (d *device) address() string {
	// go-nvml calls the newest of these that there is.
	for _, symbol := range []string{"nvmlDeviceGetPciInfo_v3", "nvmlDeviceGetPciInfo_v2", "nvmlDeviceGetPciInfo"} {
		if pci := get(d, symbol, d.GetPciInfo); pci.Code == 0 {
			return fmt.Sprintf("%04x:%02x:%02x.0", pci.Value.Domain, pci.Value.Bus, pci.Value.Device)
		}
	}
	return ""
}

func (d *device) mig() bool {
	return get(d, "nvmlDeviceGetMigMode", func() (bool, nvml.Return) {
		current, _, code := d.GetMigMode()
		return current == nvml.DEVICE_MIG_ENABLE, code
	}).Value
}

func (d *device) recovery() Reading[Action] {
	return get(d, "nvmlDeviceGetFieldValues", func() (Action, nvml.Return) {
		fields := []nvml.FieldValue{{FieldId: nvml.FI_DEV_GET_GPU_RECOVERY_ACTION}}
		code := d.GetFieldValues(fields)
		if code == nvml.SUCCESS {
			code = nvml.Return(fields[0].NvmlReturn)
		}
		if code == nvml.ERROR_INVALID_ARGUMENT { // a driver before R565 has no such field
			code = nvml.ERROR_NOT_SUPPORTED
		}
		return Action(binary.NativeEndian.Uint32(fields[0].Value[:])), code
	})
}

func (d *device) ecc(kind nvml.MemoryErrorType, counter nvml.EccCounterType) Reading[uint64] {
	return get(d, "nvmlDeviceGetTotalEccErrors", func() (uint64, nvml.Return) { return d.GetTotalEccErrors(kind, counter) })
}

func (d *device) rows() Reading[Rows] {
	return get(d, "nvmlDeviceGetRemappedRows", func() (rows Rows, code nvml.Return) {
		rows.Corrected, rows.Uncorrected, rows.Pending, rows.Failed, code = d.GetRemappedRows()
		return rows, code
	})
}

func (d *device) retiredPages() Reading[int] {
	return get(d, "nvmlDeviceGetRetiredPages", func() (int, nvml.Return) {
		single, code := d.GetRetiredPages(nvml.PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS)
		if code != nvml.SUCCESS {
			return 0, code
		}
		double, code := d.GetRetiredPages(nvml.PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR)
		return len(single) + len(double), code
	})
}

func (d *device) sramWorn() Reading[bool] {
	return get(d, "nvmlDeviceGetSramEccErrorStatus", func() (bool, nvml.Return) {
		status, code := d.GetSramEccErrorStatus()
		if code == nvml.ERROR_NO_PERMISSION { // only this call needs root, and must not blind the others
			code = nvml.ERROR_NOT_SUPPORTED
		}
		return status.BThresholdExceeded != 0, code
	})
}

func (d *device) celsius() Reading[int] {
	r := get(d, "nvmlDeviceGetTemperature", func() (int, nvml.Return) {
		degrees, code := d.GetTemperature(nvml.TEMPERATURE_GPU)
		return int(degrees), code
	})
	if r.Code == 0 {
		return r
	}
	return convert(get(d, "nvmlDeviceGetTemperatureV", d.GetTemperatureV().V1), func(t nvml.Temperature) int { return int(t.Temperature) })
}

func (d *device) slowdown() Reading[Slowdown] {
	reasons := get(d, "nvmlDeviceGetCurrentClocksEventReasons", d.GetCurrentClocksEventReasons)
	if reasons.Code == noFunction {
		reasons = get(d, "nvmlDeviceGetCurrentClocksThrottleReasons", d.GetCurrentClocksThrottleReasons)
	}
	return convert(reasons, func(bits uint64) Slowdown {
		heat, brake := bits&nvml.ClocksThrottleReasonHwThermalSlowdown != 0, bits&nvml.ClocksThrottleReasonHwPowerBrakeSlowdown != 0
		return Slowdown{Any: heat || brake || bits&nvml.ClocksThrottleReasonHwSlowdown != 0, Heat: heat, PowerBrake: brake}
	})
}

func (d *device) links() Reading[Links] {
	return get(d, "nvmlDeviceGetNvLinkState", func() (links Links, _ nvml.Return) {
		for link := range nvml.NVLINK_MAX_LINKS {
			switch state, code := d.GetNvLinkState(link); {
			case code == nvml.ERROR_NOT_SUPPORTED, code == nvml.ERROR_INVALID_ARGUMENT: // the board has no such link
			case code != nvml.SUCCESS:
				return links, code
			case state == nvml.FEATURE_DISABLED:
				links.Down |= 1 << link
			default:
				links.Up |= 1 << link
			}
		}
		if links == (Links{}) {
			return links, nvml.ERROR_NOT_SUPPORTED
		}
		return links, nvml.SUCCESS
	})
}

// fabric tries the versions of the call from the newest down. Each has the
// fields of the one before it.
func (d *device) fabric() Reading[Fabric] {
	info := get(d, "nvmlDeviceGetGpuFabricInfoV", d.GetGpuFabricInfoV().V3)
	if info.Code == oldStruct || info.Code == Code(nvml.ERROR_INVALID_ARGUMENT) {
		info = convert(get(d, "nvmlDeviceGetGpuFabricInfoV", d.GetGpuFabricInfoV().V2), func(v nvml.GpuFabricInfo_v2) nvml.GpuFabricInfo_v3 {
			return nvml.GpuFabricInfo_v3{State: v.State, Status: v.Status, HealthMask: v.HealthMask}
		})
	}
	if info.Code == oldStruct || info.Code == noFunction {
		info = convert(get(d, "nvmlDeviceGetGpuFabricInfo", d.GetGpuFabricInfo), func(v nvml.GpuFabricInfo) nvml.GpuFabricInfo_v3 {
			return nvml.GpuFabricInfo_v3{State: v.State, Status: v.Status}
		})
	}
	if info.Code == 0 && (info.Value.State == nvml.GPU_FABRIC_STATE_NOT_SUPPORTED || Code(info.Value.Status) == notSupported) {
		info.Code = notSupported
	}
	return convert(info, func(v nvml.GpuFabricInfo_v3) Fabric {
		if v.State != nvml.GPU_FABRIC_STATE_COMPLETED { // the other fields mean nothing yet
			return Fabric{Joining: v.State == nvml.GPU_FABRIC_STATE_IN_PROGRESS}
		}
		route := v.HealthMask >> nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY & nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_ROUTE_UNHEALTHY
		bandwidth := v.HealthMask >> nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW & nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_DEGRADED_BW
		return Fabric{
			Joined: true, Refusal: Code(v.Status),
			Unhealthy: v.HealthSummary == nvml.GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY || route == nvml.GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE,
			Degraded:  v.HealthSummary == nvml.GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY || bandwidth == nvml.GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE,
		}
	})
}
