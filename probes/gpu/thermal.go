package gpu

import (
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

func thermal(m *monitor) check.Spec {
	return check.Spec{
		Name: "gpu.thermal", Kind: check.Measured, Every: every, For: 2 * time.Minute,
		Values: map[string]string{"gpu_temperature_celsius": "The temperature of the GPU's die."},
		Manual: check.Manual{
			Reads: "The reasons for which each GPU's clocks are cut. Only those of the hardware count: " +
				"the driver's own capping of power and heat is normal under load. The temperature is only exported.",
			Reasons: []check.Reason{{Name: "HardwareSlowdown", Status: "warning", When: "heat, a power brake or the power draw cuts the clocks to half or less"}},
			Clears:  "After `clearAfter` at full speed.",
			Action:  "Check the fans, the airflow or coolant, and the power supplies.",
		},
		New: func(env check.Env) probes.Probe { return m.eachGPU(env, judgeThermal) },
	}
}

func judgeThermal(_ *view, d device) probes.Finding {
	at := ""
	if d.Celsius.Code == 0 {
		at = fmt.Sprintf(" at %d °C", d.Celsius.Value)
	}
	f, blind := unmeasured("slowdowns", d.Slowdown.Code)
	switch slowdown := d.Slowdown.Value; {
	case blind:
	case slowdown.Heat:
		f = check.Finding(probes.Warning, "HardwareSlowdown", "heat cuts its clocks%s; check its cooling, and %s if that is sound", at, replace)
	case slowdown.PowerBrake:
		f = check.Finding(probes.Warning, "HardwareSlowdown", "the power brake cuts its clocks%s; check the power supplies", at)
	case slowdown.Any:
		f = check.Finding(probes.Warning, "HardwareSlowdown", "the hardware cuts its clocks%s; check its cooling and its power", at)
	default:
		f = check.Healthy("no hardware slowdown%s", at)
	}
	f.Values = values{}
	set(f.Values, "gpu_temperature_celsius", d.Celsius.Code, d.Celsius.Value)
	return f
}
