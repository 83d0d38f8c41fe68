package runner

import (
	"slices"

	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/probes"
)

const (
	// maxMessageLength is the length to which a finding's messages are cut.
	maxMessageLength = 400
	// maxPartFieldLength is the same for each field of a part.
	maxPartFieldLength = 100
)

// sanitize puts the check's name in each finding, and makes text from the host
// safe to show anywhere. It changes the findings in place, and returns them.
func (w *worker) sanitize(findings []probes.Finding) []probes.Finding {
	for i := range findings {
		finding := &findings[i]
		finding.Check = w.spec.Name
		finding.Subject = text.Plain(finding.Subject)
		finding.Message = sanitizeMessage(finding.Message)
		finding.Parts = sanitizeParts(finding.Parts)
		if finding.Notice != nil {
			finding.Notice.Message = sanitizeMessage(finding.Notice.Message)
		}
		for j := range finding.Evidence {
			evidence := &finding.Evidence[j]
			evidence.Message = sanitizeMessage(evidence.Message)
			evidence.Parts = sanitizeParts(evidence.Parts)
		}
	}
	return findings
}

func sanitizeMessage(message string) string {
	return text.Cut(text.Plain(message), maxMessageLength)
}

// sanitizeParts returns a copy, since a probe may keep the parts for its next call.
func sanitizeParts(parts []probes.Part) []probes.Part {
	parts = slices.Clone(parts)
	for i := range parts {
		part := &parts[i]
		part.Place = text.Cut(text.Plain(part.Place), maxPartFieldLength)
		part.UUID = text.Cut(text.Plain(part.UUID), maxPartFieldLength)
		part.Serial = text.Cut(text.Plain(part.Serial), maxPartFieldLength)
	}
	return parts
}
