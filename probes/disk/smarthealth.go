package disk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/intercept"
	"github.com/taintd/taintd/internal/host/smartctl"
	"github.com/taintd/taintd/probes"
)

// These are bits of smartctl's exit status.
const (
	smartctlBadArguments = 1 << 0
	smartctlOpenFailed   = 1 << 1
)

// asleepMessage matches what smartctl says when it leaves a sleeping disk alone:
//
//	Device is in STANDBY mode, exit(2)
var asleepMessage = regexp.MustCompile(`Device is in .* mode, exit\(`)

// smartHealth is the part of smartctl's JSON that the check uses. A pointer is nil
// when smartctl has left the field out.
type smartHealth struct {
	// Smartctl says how the run itself went.
	Smartctl struct {
		Messages []struct {
			String string `json:"string"`
		} `json:"messages"`
		ExitStatus *int `json:"exit_status"`
		// Version is such as [7, 4].
		Version []int `json:"version"`
	} `json:"smartctl"`
	// Status is the drive's own verdict on its health.
	Status struct {
		Passed *bool `json:"passed"`
		// SCSI says why a SCSI disk has not passed.
		SCSI scsiException `json:"scsi"`
	} `json:"smart_status"`
	// Support says whether the drive has SMART, and has it turned on.
	Support struct {
		Available *bool `json:"available"`
		Enabled   *bool `json:"enabled"`
	} `json:"smart_support"`
	// NVMe is set for an NVMe drive only.
	NVMe *struct {
		CriticalWarning uint8   `json:"critical_warning"`
		SparePercent    float64 `json:"available_spare"`
		SpareThreshold  float64 `json:"available_spare_threshold"`
		UsedPercent     float64 `json:"percentage_used"`
		MediaErrors     float64 `json:"media_errors"`
	} `json:"nvme_smart_health_information_log"`
	// RotationRate is in turns a minute, and 0 for an SSD.
	RotationRate *int `json:"rotation_rate"`
	// EnduranceUsed is smartctl's own reading of the wear, from version 7.5 on.
	EnduranceUsed struct {
		Percent *float64 `json:"current_percent"`
	} `json:"endurance_used"`

	ataHealth
	scsiHealth

	// asleep is true if the disk was not asked, because that would have woken it.
	asleep bool
}

func runSmartctl(ctx context.Context, devicePath, deviceType string) (smartHealth, error) {
	output, err := smartctl.Health(ctx, devicePath, deviceType)
	if err != nil {
		return smartHealth{}, err
	}
	health, err := parseHealth(output)
	if err != nil {
		return smartHealth{}, err
	}
	if health.canListPendingDefects() {
		health.PendingDefects.Count, err = countPendingDefects(ctx, devicePath, deviceType)
	}
	if errors.Is(err, intercept.ErrNoAnswer) {
		return smartHealth{}, err
	}
	// A disk that does not give its error logs takes nothing from its first report.
	return health, nil
}

// countPendingDefects runs smartctl again, for a SCSI disk's error logs.
func countPendingDefects(ctx context.Context, devicePath, deviceType string) (*int64, error) {
	output, err := smartctl.HealthAndErrors(ctx, devicePath, deviceType)
	if err != nil {
		return nil, err
	}
	health, err := parseHealth(output)
	if err != nil {
		return nil, err
	}
	return health.PendingDefects.Count, nil
}

// parseHealth reads smartctl's JSON, such as:
//
//	{"smartctl": {"exit_status": 0}, "smart_status": {"passed": true}}
//
// It fails if there is no verdict, unless the disk is asleep or has no SMART.
func parseHealth(output []byte) (smartHealth, error) {
	var health smartHealth
	if err := json.Unmarshal(output, &health); err != nil {
		return smartHealth{}, fmt.Errorf("smartctl's output is not the JSON of version 7 or later: %w", err)
	}

	var messages []string
	for _, message := range health.Smartctl.Messages {
		messages = append(messages, message.String)
		if asleepMessage.MatchString(message.String) {
			health.asleep = true
		}
	}

	hasVerdict := health.Status.Passed != nil || health.NVMe != nil
	if hasVerdict || health.asleep || health.lacksSMART() {
		return health, nil
	}
	cause := strings.Join(messages, "; ")
	if cause == "" {
		cause = "the device did not identify itself; run smartctl --health on it"
	}
	return smartHealth{}, fmt.Errorf("smartctl gave no verdict: %s", cause)
}

// lacksSMART reports whether a missing verdict is the disk's doing, and no failure
// of smartctl. Either the disk says that it has no SMART, or smartctl opened it
// and had nothing to complain of.
func (h smartHealth) lacksSMART() bool {
	if isFalse(h.Support.Available) || isFalse(h.Support.Enabled) {
		return true
	}
	if h.Smartctl.ExitStatus == nil {
		return false
	}
	opened := *h.Smartctl.ExitStatus&(smartctlBadArguments|smartctlOpenFailed) == 0
	return opened && len(h.Smartctl.Messages) == 0
}

// isFalse reports whether an optional field is present and false.
func isFalse(field *bool) bool {
	return field != nil && !*field
}

// versionBefore reports whether smartctl says that it is older than 7.minor.
func (h smartHealth) versionBefore(minor int) bool {
	version := h.Smartctl.Version
	return len(version) >= 2 && version[0] == 7 && version[1] < minor
}

// isSSD reports whether an ATA or SCSI disk says that it does not rotate.
func (h smartHealth) isSSD() bool {
	return h.RotationRate != nil && *h.RotationRate == 0
}

// smartLimits are the check's thresholds. Each is 0 for never.
type smartLimits struct {
	wearPercent float64
	unreadable  int64
	reallocated int64
}

// finding judges the report.
func (h smartHealth) finding(limits smartLimits) probes.Finding {
	switch {
	case h.asleep:
		return check.Finding(probes.Unknown, "Asleep", "the disk is asleep, and is not woken to be asked")
	case h.NVMe != nil:
		finding := h.nvmeFinding(limits.wearPercent)
		finding.Values = map[string]float64{
			"disk_wear_ratio":  h.NVMe.UsedPercent / 100,
			"disk_spare_ratio": h.NVMe.SparePercent / 100,
		}
		return finding
	case h.Status.Passed == nil:
		return check.Finding(probes.Skipped, "NoSMART", "the disk reports no health")
	default:
		media := h.media()
		finding := h.mediaFinding(media, limits)
		finding.Values = media.values()
		return finding
	}
}
