package agent

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/runner"
	"github.com/taintd/taintd/internal/serve/metrics"
	"github.com/taintd/taintd/probes"
)

// One check records noticeBurst Events in a row, and then one in each noticeInterval.
const (
	noticeBurst    = 10
	noticeInterval = 5 * time.Minute
)

// NoticeWriter records the Events of checks that never taint. It is a *node.NoticeWriter.
type NoticeWriter interface {
	Record(n *corev1.Node, notice node.Notice)
}

// A noticeLog is what has been counted and recorded for one check with the status "event".
type noticeLog struct {
	// latest is the last notice that had a count.
	latest probes.Notice
	// total counts the occurrences, across all the probes that the check has had.
	total int64
	// isDue is true if an Event is to be recorded, and unrecorded is how many
	// counted occurrences it stands for.
	isDue      bool
	unrecorded int64
	limiter    *rate.Limiter
	// hasMeasured is true once a notice of a measurement has been taken in.
	hasMeasured bool
	// skippedFor is the reason that was last logged for why the check cannot measure, or "".
	skippedFor string
}

// recordNotices counts what the event checks have seen, and records the Events that are due.
func (a *Agent) recordNotices(now moment) {
	logs := map[string]*noticeLog{}
	for _, finding := range a.verdict.Findings {
		if finding.Notice == nil {
			continue
		}
		log := a.noticeLogs[finding.Check]
		if log == nil {
			log = &noticeLog{limiter: rate.NewLimiter(rate.Every(noticeInterval), noticeBurst)}
		}
		logs[finding.Check] = log
		a.logIfSkipped(finding, log)

		awaitsNode := a.Notices != nil && a.node == nil
		if awaitsNode && !log.hasMeasured && isLasting(finding) {
			// Only the Node can say whether this fault is new.
			continue
		}
		if !log.hasMeasured && isLasting(finding) && a.wasLasting(finding.Check) {
			log.latest = *finding.Notice
		}
		log.takeIn(*finding.Notice)
		log.hasMeasured = log.hasMeasured || finding.Status != probes.Skipped
		if log.isDue && !awaitsNode && log.limiter.AllowN(now.wall, 1) {
			a.recordNotice(finding.Check, log)
		}
	}
	a.noticeLogs = logs
}

// isLasting reports whether an event check measures a fault now. Kernel lines do not last.
func isLasting(finding probes.Finding) bool {
	notice := finding.Notice
	return notice != nil && notice.Active && notice.Count > 0 && notice.Position == 0
}

// wasLasting reports whether the Node says that an event check has a lasting fault in this boot.
func (a *Agent) wasLasting(check string) bool {
	stored := a.stored.state
	return stored.Boot == a.BootID && stored.Summary != nil && slices.Contains(stored.Summary.LastingEvents, check)
}

// lastingEvents returns the event checks whose fault lasts. One that cannot measure stays as it is stored.
func (a *Agent) lastingEvents() []string {
	var checks []string
	for _, finding := range a.verdict.Findings {
		isUnmeasured := finding.Notice != nil && finding.Status == probes.Skipped
		if isLasting(finding) || (isUnmeasured && a.wasLasting(finding.Check)) {
			checks = append(checks, finding.Check)
		}
	}
	return checks
}

// logIfSkipped tells of an event check that cannot measure. Its finding is never
// unknown, so the log of changes passes over it.
func (a *Agent) logIfSkipped(finding probes.Finding, log *noticeLog) {
	if finding.Status != probes.Skipped {
		log.skippedFor = ""
		return
	}
	if finding.Reason != log.skippedFor && !runner.IsStarting(finding) {
		log.skippedFor = finding.Reason
		a.Log.Warn("an event check cannot measure", "check", finding.Check, "reason", finding.Reason, "detail", finding.Message)
	}
}

// takeIn counts the occurrences that a notice has and the one before it had not.
func (l *noticeLog) takeIn(notice probes.Notice) {
	if notice.Started == 0 {
		return
	}
	fresh := notice.Count
	if notice.Started == l.latest.Started {
		fresh -= l.latest.Count
	} else {
		// The check has been changed, and the words for what it saw before are gone.
		l.isDue = false
		l.unrecorded = 0
	}
	if fresh > 0 || notice.Position > l.latest.Position {
		l.isDue = true
	}
	l.total += fresh
	l.unrecorded += fresh
	l.latest = notice
}

// recordNotice logs a check's latest occurrence, and hands it to the writer.
func (a *Agent) recordNotice(check string, log *noticeLog) {
	notice := node.Notice{Reason: log.latest.Reason, Message: check + ": " + log.latest.Message}
	if log.unrecorded > 1 {
		notice.Message += fmt.Sprintf(" (the last of %d)", log.unrecorded)
	}
	if log.latest.Position != 0 {
		notice.ID = fmt.Sprintf("%s %s %d", a.BootID, check, log.latest.Position)
	}
	// A line from before the start is not counted, and may be in an earlier agent's log.
	if log.unrecorded > 0 {
		a.Log.Warn("event", "check", check, "reason", notice.Reason, "count", log.unrecorded, "detail", log.latest.Message)
	}
	if a.Notices != nil && a.writes() {
		a.Notices.Record(a.node, notice)
	}
	log.isDue = false
	log.unrecorded = 0
}

// eventChecks returns the figures of each check with the status "event".
func (a *Agent) eventChecks() []metrics.EventCheck {
	var checks []metrics.EventCheck
	for _, finding := range a.verdict.Findings {
		if log := a.noticeLogs[finding.Check]; log != nil {
			checks = append(checks, metrics.EventCheck{Check: finding.Check, Total: log.total, Active: finding.Notice.Active})
		}
	}
	return checks
}
