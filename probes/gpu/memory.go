package gpu

import (
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

func memory(m *monitor) check.Spec {
	return check.Spec{
		Name: "gpu.memory", Kind: check.Measured, Every: every,
		Thresholds: []check.Threshold{{Key: "retiredPages", Kind: units.Count, Default: "60", Meaning: "this many retired pages are too many; 0 is never"}},
		Values: map[string]string{
			"gpu_ecc_corrected_errors":            "Corrected ECC errors since the GPU was last reset.",
			"gpu_ecc_uncorrected_errors":          "Uncorrected ECC errors since the GPU was last reset.",
			"gpu_ecc_lifetime_uncorrected_errors": "Uncorrected ECC errors in the GPU's life. They are no fault.",
			"gpu_remapped_rows":                   "Memory rows that have been remapped, by the cause: corrected or uncorrected.",
			"gpu_remap_pending":                   "1 while a row or a page waits for a reset to be taken out of use.",
			"gpu_retired_pages":                   "Memory pages that have been retired.",
		},
		Manual: check.Manual{
			Reads: "Each GPU's ECC counts since its last reset, and its remapped rows (from Ampere on) or retired pages (before). " +
				"Lifetime counts and corrected errors are only exported. NVML does not show the rows of a GPU with MIG instances. Skipped on a card with none of these.",
			Reasons: []check.Reason{
				{Name: "RemapFailed", Status: "critical", When: "a row could not be remapped"},
				{Name: "MemoryWornOut", Status: "critical", When: "`retiredPages` pages are retired, or the driver says that the SRAM is past its error threshold"},
				{Name: "UncorrectedECC", Status: "critical", When: "there has been an uncorrected error since the last reset"},
				{Name: "RemapPending", Status: "warning", When: "a row or a page waits for a reset"},
			},
			Clears: "After `clearAfter` of health. A reset zeroes the counts and completes what is pending.",
			Action: "Reset the GPU. For `RemapFailed` and `MemoryWornOut`, replace it.",
		},
		New: func(env check.Env) probes.Probe {
			return m.eachGPU(env, func(_ *view, d device) probes.Finding {
				// A failed remap is for life, and MIG instances hide it. The memo is the UUID of a GPU that had one.
				failed := d.Rows.Value.Failed || (d.Rows.Code != 0 && d.uuid != "" && d.uuid == env.Memo(d.address))
				f := judgeMemory(d, failed, env.Limit("retiredPages").Count)
				if failed {
					f.Memo = d.uuid
				}
				f.Values, f.Samples = memoryMetrics(d)
				return f
			})
		},
	}
}

func remapPending(d device) bool { return d.Rows.Value.Pending || d.RetirementPending.Value }

func judgeMemory(d device, remapFailed bool, maxRetired int64) probes.Finding {
	switch retired := int64(d.RetiredPages.Value); {
	case remapFailed:
		return check.Finding(probes.Critical, "RemapFailed", "a faulty memory row could not be remapped; %s", replace)
	case maxRetired > 0 && retired >= maxRetired:
		return check.Finding(probes.Critical, "MemoryWornOut", "%d memory pages are retired, and the limit is %d; %s", retired, maxRetired, replace)
	case d.SRAMWorn.Value:
		return check.Finding(probes.Critical, "MemoryWornOut", "its SRAM is past the driver's threshold of uncorrected errors; %s", replace)
	case d.Uncorrected.Value > 0:
		return check.Finding(probes.Critical, "UncorrectedECC", "%d uncorrected ECC errors since its last reset; %s", d.Uncorrected.Value, reset)
	case remapPending(d):
		return check.Finding(probes.Warning, "RemapPending", "faulty memory waits to be taken out of use; %s when it is idle", reset)
	}
	if f, ok := unmeasured("ECC", d.Uncorrected.Code, d.Rows.Code, d.RetiredPages.Code, d.RetirementPending.Code, d.SRAMWorn.Code); ok {
		return f
	}
	return check.Healthy("no memory fault")
}

func memoryMetrics(d device) (values, []probes.Sample) {
	v := values{}
	set(v, "gpu_ecc_corrected_errors", d.Corrected.Code, d.Corrected.Value)
	set(v, "gpu_ecc_uncorrected_errors", d.Uncorrected.Code, d.Uncorrected.Value)
	set(v, "gpu_ecc_lifetime_uncorrected_errors", d.Lifetime.Code, d.Lifetime.Value)
	set(v, "gpu_retired_pages", d.RetiredPages.Code, d.RetiredPages.Value)
	set(v, "gpu_remap_pending", min(d.Rows.Code, d.RetirementPending.Code), oneIf(remapPending(d)))
	if d.Rows.Code != 0 {
		return v, nil
	}
	return v, []probes.Sample{
		{Name: "gpu_remapped_rows", Labels: map[string]string{"cause": "corrected"}, Value: float64(d.Rows.Value.Corrected)},
		{Name: "gpu_remapped_rows", Labels: map[string]string{"cause": "uncorrected"}, Value: float64(d.Rows.Value.Uncorrected)},
	}
}
