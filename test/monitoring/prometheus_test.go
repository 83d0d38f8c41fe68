//go:build e2e

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

// A prometheus is a real one with the shipped rules.
type prometheus struct{ address string }

func startPrometheus(t *testing.T, scrapeConfigs string) prometheus {
	dir := t.TempDir()
	rules, err := filepath.Abs(rulesFile)
	rig.Must(t, err)
	config := fmt.Sprintf("global: {scrape_interval: 2s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs:\n%s", rules, scrapeConfigs)
	rig.Must(t, os.WriteFile(dir+"/prometheus.yaml", []byte(config), 0o600))
	p := prometheus{rig.ReserveAddress(t)}

	var log strings.Builder
	cmd := loopback.Command(t.Context(), "prometheus", "--config.file", dir+"/prometheus.yaml", "--storage.tsdb.path", dir+"/data", "--web.listen-address", p.address, "--log.level=warn")
	cmd.Stderr, cmd.SysProcAttr = &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	rig.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = bounded.Wait(cmd) // It is killed.
		if t.Failed() {
			t.Logf("Prometheus's log:\n%s", &log)
		}
	})
	rig.Await(t, "Prometheus is ready", true, func() bool {
		response, err := rig.HTTPClient.Get("http://" + p.address + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return p
}

// ask calls the API, and ends the test if Prometheus refuses.
func ask[Data any](t *testing.T, p prometheus, route string, query url.Values) Data {
	t.Helper()
	response, err := rig.HTTPClient.Get("http://" + p.address + "/api/v1/" + route + "?" + query.Encode())
	rig.Must(t, err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  Data
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s %v: %s %s %v", route, query, response.Status, answer.Error, err)
	}
	return answer.Data
}

type series struct {
	Metric map[string]string
	// Value is a time, and a number in quotes.
	Value [2]json.RawMessage
}

func (p prometheus) query(t *testing.T, expr string) []series {
	t.Helper()
	return ask[struct{ Result []series }](t, p, "query", url.Values{"query": {expr}}).Result
}

// instances returns those that a query gives. For a series of the whole fleet it has the value.
func (p prometheus) instances(t *testing.T, expr string) string {
	t.Helper()
	var all []string
	for _, s := range p.query(t, expr) {
		if instance, ok := s.Metric["instance"]; ok {
			all = append(all, instance)
		} else {
			all = append(all, strings.Trim(string(s.Value[1]), `"`))
		}
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), " ")
}

// firing returns the description of an alert about an instance, or "".
func (p prometheus) firing(t *testing.T, name, instance string) string {
	t.Helper()
	type alert struct {
		State               string
		Labels, Annotations map[string]string
	}
	for _, a := range ask[struct{ Alerts []alert }](t, p, "alerts", nil).Alerts {
		if a.State == "firing" && a.Labels["alertname"] == name && a.Labels["instance"] == instance {
			return a.Annotations["description"]
		}
	}
	return ""
}
