package network_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/testing/hosttest"
)

const linkErrors = sickAdapter + " warning LinkErrors"

func TestInfiniBandCountersWarnAtTheirThresholds(t *testing.T) {
	for counter, threshold := range map[string]uint64{
		"symbol_error":                120,
		"port_rcv_errors":             120,
		"link_error_recovery":         10,
		"local_link_integrity_errors": 1,
		"link_downed":                 3,
	} {
		t.Run(counter, func(t *testing.T) {
			const old = 7
			a := newErrorsAgent(t, "")
			port := a.InfiniBand(sickAdapter, "mlx5_0")
			port.SetCounter("counters/"+counter, old)
			a.start()
			port.SetCounter("counters/"+counter, old+threshold-1)
			a.pass(5)
			a.want("")
			port.SetCounter("counters/"+counter, old+threshold)
			a.pass(2)
			a.want(linkErrors)
			if got := a.sample("network_link_errors_total", "counter", counter); got != float64(old+threshold) {
				t.Errorf("the metric is %v", got)
			}

			a.start()
			a.pass(30)
			a.want(linkErrors)
			a.pass(30)
			a.want("")
		})
	}
}

func TestWhichRisesOfAnInfiniBandCounterCount(t *testing.T) {
	// Each word is one reading: the symbol errors, the losses of the link, and "down" if it is.
	for name, test := range map[string]struct{ keys, readings, want string }{
		"a large lifetime value":      {"", "60000/9 60000/9", ""},
		"one loss, with its burst":    {"", "0/0 0/0 900/0 5000/1 9000/1 9000/1", ""},
		"a long loss":                 {"", "0/0 900/1/down 900/1/down 900/1/down 5000/1 6000/1", ""},
		"a port with no cable":        {"", "0/0/down 500/0/down 900/0/down 2000/0/down", ""},
		"a loss that is not counted":  {"", "0/255 900/255/down 5000/255", ""},
		"errors that outlast a loss":  {"", "0/0 900/1 1800/1 2700/1", linkErrors},
		"a reset":                     {"", "5000/2 0/0 100/0 119/0", ""},
		"errors after a reset":        {"", "5000/2 0/0 0/0 120/0", linkErrors},
		"a jump to the limit":         {"", "0/0 65535/0", linkErrors},
		"a threshold of the operator": {"symbolErrors: 5", "0/0 5/0", linkErrors},
		"a threshold that is off":     {"symbolErrors: 0", "0/0 5000/0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			a := newErrorsAgent(t, test.keys)
			port := a.InfiniBand(sickAdapter, "mlx5_0")
			for i, reading := range strings.Fields(test.readings) {
				var symbols, downs uint64
				if _, err := fmt.Sscanf(reading, "%d/%d", &symbols, &downs); err != nil {
					t.Fatal(err)
				}
				port.SetCounter("counters/symbol_error", symbols)
				port.SetCounter("counters/link_downed", downs)
				port.SetState("4: ACTIVE", "5: LinkUp")
				if strings.HasSuffix(reading, "down") {
					port.Unplug()
				}
				if i == 0 {
					a.start()
				} else {
					a.pass(1)
				}
			}
			a.pass(3)
			a.want(test.want)
		})
	}
}

func TestCountersThatApplicationsRaiseNeverCount(t *testing.T) {
	a := newErrorsAgent(t, "")
	port := a.InfiniBand(sickAdapter, "mlx5_0")
	virtual := a.InfiniBand("0000:40:00.2", "mlx5_2")
	virtual.MakeVirtual(port)
	nic := a.AddNIC("eth0", "0000:01:00.0")
	virtio := a.AddNICOn("eth1", "virtio", "pci0000:00/0000:00:04.0/virtio1")
	for minute := range uint64(5) {
		value := 1000 * minute
		for _, counter := range []string{"hw_counters/rnr_nak_retry_err", "hw_counters/out_of_buffer", "counters/port_xmit_discards"} {
			port.SetCounter(counter, value)
		}
		virtual.SetCounter("counters/symbol_error", value)
		for _, counter := range []string{"rx_dropped", "rx_errors", "rx_missed_errors", "rx_length_errors"} {
			a.Write(nic.Dir+"/statistics/"+counter, fmt.Sprintln(value))
		}
		a.Write(virtio.Dir+"/statistics/rx_frame_errors", fmt.Sprintln(value))
		if minute == 0 {
			a.start()
		}
		a.pass(1)
	}
	a.want("")
}

func TestEthernetErrors(t *testing.T) {
	for name, test := range map[string]struct {
		counter   string
		meanwhile func(*hosttest.NIC)
		want      string
	}{
		"CRC":                  {"rx_crc_errors", func(*hosttest.NIC) {}, linkErrors},
		"frame, with a rename": {"rx_frame_errors", func(nic *hosttest.NIC) { nic.Rename("uplink") }, linkErrors},
		"a flap": {"rx_crc_errors", func(nic *hosttest.NIC) {
			nic.SetCarrier(false)
			nic.SetCarrier(true)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			a := newErrorsAgent(t, "")
			nic := a.AddNIC("eth0", sickAdapter)
			a.Write(nic.Dir+"/statistics/"+test.counter, "5000000000\n")
			a.start()
			a.pass(3)
			a.want("")
			a.Write(nic.Dir+"/statistics/"+test.counter, "5000000120\n")
			test.meanwhile(nic)
			a.pass(3)
			a.want(test.want)
		})
	}
}

func TestAPortThatRefusesItsCountersAtTheStartIsTriedAgain(t *testing.T) {
	a := newErrorsAgent(t, "")
	port := a.InfiniBand(sickAdapter, "mlx5_0")
	reads := 0
	a.readFile = func(string) (string, error) {
		reads++
		return "", syscall.EINVAL
	}
	a.start()
	a.pass(10)
	a.want("")
	if reads != 1 {
		t.Errorf("the port was read %d times", reads)
	}

	a.readFile = sysfs.Text
	a.pass(3)
	port.SetCounter("counters/symbol_error", 120)
	a.pass(2)
	a.want(linkErrors)
}

func TestAnAdapterThatHangsIsUnknownUntilItsDriverSpeaks(t *testing.T) {
	t.Parallel()
	a := newErrorsAgent(t, "")
	a.InfiniBand(sickAdapter, "mlx5_0")
	a.InfiniBand("0000:41:00.0", "mlx5_1")
	a.readFile = func(path string) (string, error) {
		if strings.Contains(path, "/mlx5_0/") {
			<-t.Context().Done()
		}
		return sysfs.Text(path)
	}
	a.start()
	a.want(sickAdapter + " unknown NoAnswer")
	a.say(mlx5Fatal)
	a.want(adapterFailed)
}
