package gpu

import (
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/probes"
)

func thermalCheck(m *monitor) check.Spec {
	return check.Spec{
		Name:   "gpu.thermal",
		Kind:   check.Measured,
		Every:  probeInterval,
		For:    2 * time.Minute,
		Values: map[string]string{"gpu_temperature_celsius": "The temperature of the GPU's die."},
		Manual: check.Manual{
			Reads: "The reasons for which each GPU's clocks are cut. Only those of the hardware count: " +
				"the driver's own capping of power and heat is normal under load. The temperature is only exported.",
			Reasons: []check.Reason{
				{
					Name:   "HardwareSlowdown",
					Status: "warning",
					Remedy: probes.RemedyNone,
					When:   "heat, a power brake or the power draw cuts the clocks to half or less",
				},
			},
			Clears: "After `clearAfter` at full speed.",
			Action: "Check the fans, the airflow or coolant, and the power supplies.",
		},
		New: func(env check.Env) probes.Probe {
			return m.newPerGPUProbe(env, judgeThermal)
		},
	}
}

// judgeThermal says whether the hardware cuts a GPU's clocks, and adds its temperature.
func judgeThermal(_ *snapshot, d device) probes.Finding {
	f := judgeSlowdown(d.gpu)
	f.Values = map[string]float64{}
	addValue(f.Values, "gpu_temperature_celsius", d.gpu.Celsius)
	return f
}

func judgeSlowdown(gpu *nvidia.GPU) probes.Finding {
	if f, unmeasured := findingIfUnmeasured("slowdowns", gpu.Slowdown.Code); unmeasured {
		return f
	}
	atTemperature := ""
	if gpu.Celsius.OK() {
		atTemperature = fmt.Sprintf(" at %d °C", gpu.Celsius.Value)
	}

	slowdown := gpu.Slowdown.Value
	switch {
	case slowdown.Heat:
		return check.Finding(probes.Warning, "HardwareSlowdown",
			"heat cuts its clocks%s; check its cooling, and %s if that is sound", atTemperature, adviceReplace)
	case slowdown.PowerBrake:
		return check.Finding(probes.Warning, "HardwareSlowdown",
			"the power brake cuts its clocks%s; check the power supplies", atTemperature)
	case slowdown.Any:
		return check.Finding(probes.Warning, "HardwareSlowdown",
			"the hardware cuts its clocks%s; check its cooling and its power", atTemperature)
	default:
		return check.Healthy("no hardware slowdown%s", atTemperature)
	}
}
