package network

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/netdev"
	"github.com/taintd/taintd/internal/host/rdma"
	"github.com/taintd/taintd/internal/host/sysfs"
)

// A counterPoller reads the error counters of the host's InfiniBand and Ethernet ports.
// Those of a RoCE port are its interface's. EFA has none that tell of its link.
type counterPoller struct {
	root  string
	rdma  *rdma.Reader
	links *netdev.Reader

	// adapters has those that showed a port in the last poll. It is false for a virtual one.
	adapters map[string]bool
	ports    map[countedPortKey]*countedPort
	// listed has the ports that the current poll has found.
	listed map[countedPortKey]bool
}

// A countedPortKey names a port by what outlasts a rename.
type countedPortKey struct {
	address      string
	number       int
	isInfiniBand bool
}

func newCounterPoller(env check.Env) *counterPoller {
	return &counterPoller{
		root:  env.Root,
		rdma:  rdma.NewReader(env.Root, env.ReadFile),
		links: netdev.NewReader(env.Root, nil),
		ports: map[countedPortKey]*countedPort{},
	}
}

// poll takes a reading of every port. It returns an error if ports could not be listed.
func (c *counterPoller) poll(ctx context.Context, now time.Duration) error {
	c.adapters = map[string]bool{}
	c.listed = map[countedPortKey]bool{}
	err := errors.Join(c.pollInfiniBand(ctx, now), c.pollEthernet(ctx, now))
	maps.DeleteFunc(c.ports, func(key countedPortKey, _ *countedPort) bool { return !c.listed[key] })
	return err
}

// portsOf returns an adapter's ports, in order.
func (c *counterPoller) portsOf(address string) []*countedPort {
	var ports []*countedPort
	for key, port := range c.ports {
		if key.address == address {
			ports = append(ports, port)
		}
	}
	slices.SortFunc(ports, func(a, b *countedPort) int {
		return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.name, b.name))
	})
	return ports
}

// list notes that a port is there, and returns what is known of it.
func (c *counterPoller) list(key countedPortKey, name string, counters []linkCounter) *countedPort {
	c.listed[key] = true
	if c.ports[key] == nil {
		c.ports[key] = &countedPort{number: key.number, counters: counters}
	}
	c.ports[key].name = name
	return c.ports[key]
}

func (c *counterPoller) pollInfiniBand(ctx context.Context, now time.Duration) error {
	all, err := rdma.List(c.root)
	var ports []rdma.Port
	for _, port := range all {
		if port.Address == "" {
			continue
		}
		c.adapters[port.Address] = c.adapters[port.Address] || !port.Virtual
		if port.Kind == rdma.InfiniBand && !port.Virtual {
			ports = append(ports, port)
		}
	}
	var files []string
	for _, counter := range infiniBandCounters {
		files = append(files, counter.file)
	}

	for i, counters := range c.rdma.Counters(ctx, ports, files) {
		port := ports[i]
		key := countedPortKey{address: port.Address, number: port.Number, isInfiniBand: true}
		counted := c.list(key, port.String(), infiniBandCounters)
		reading := counterReading{
			err:        counters.Err,
			restricted: counters.Restricted,
			values:     counters.Values,
			up:         counted.isStillUp(counters.Values),
			downs:      counters.Values[fileLinkDowned],
		}
		// The state costs more calls to the firmware, so it is read only if it may have changed.
		if !reading.up && len(reading.values) > 0 {
			status := c.rdma.Statuses(ctx, []rdma.Port{port})[0]
			reading.err = status.Err
			reading.up = status.Active()
		}
		counted.record(reading, now)
	}
	return err
}

func (c *counterPoller) pollEthernet(ctx context.Context, now time.Duration) error {
	links, err := c.links.Links(ctx)
	for _, link := range links {
		address := cmp.Or(link.PCI, filepath.Base(link.DeviceDir))
		c.adapters[address] = true
		key := countedPortKey{address: address, number: int(link.Port) + 1}
		if !link.InfiniBand && !c.listed[key] {
			c.list(key, link.Name, ethernetCounters).record(readEthernet(link), now)
		}
	}
	return err
}

// readEthernet needs no child process. The kernel does not let a driver sleep while
// it gives these counters to sysfs, so the driver cannot wait for its firmware.
func readEthernet(link netdev.Link) counterReading {
	if link.Err != nil {
		return counterReading{err: link.Err}
	}
	reading := counterReading{
		values:   map[string]uint64{},
		up:       link.Carrier,
		downs:    link.Downs,
		instance: link.Index,
	}
	// The interface is in the directory "net" of its device, such as virtio3.
	device := filepath.Dir(filepath.Dir(link.Dir))
	isVirtio := strings.HasPrefix(filepath.Base(device), "virtio")
	for _, counter := range ethernetCounters {
		// virtio counts a packet with a bad header as a frame error, and any sender can make one.
		if counter.file == fileFrameErrors && isVirtio {
			continue
		}
		value, err := sysfs.Uint(filepath.Join(link.Dir, counter.file))
		// An interface that is being removed gives EINVAL.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EINVAL) {
			continue
		}
		if err != nil {
			return counterReading{err: err}
		}
		reading.values[counter.file] = value
	}
	return reading
}
