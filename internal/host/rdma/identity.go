package rdma

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/taintd/taintd/internal/host/pcie"
	"github.com/taintd/taintd/internal/host/sysfs"
)

// An Identity tells a port from others, whatever its PCI address. A field that is not known is empty.
type Identity struct {
	// GUID is the adapter's GUID and the port's number, as in "a088:c203:0030:9a0d/1".
	GUID string `json:"guid,omitempty"`
	// Model is the kind of fabric and the adapter's PCI IDs, as in "RoCE 15b3:1021".
	Model string `json:"model,omitempty"`
}

// Identify returns a port's identity. It asks no firmware.
func Identify(root string, port Port) Identity {
	var identity Identity
	dir := filepath.Join(root, classDir, port.Device)
	guid, _ := sysfs.Text(filepath.Join(dir, "node_guid"))
	guid = strings.TrimSpace(guid)
	// Many virtual functions have only zeros, and so has EFA with an older driver.
	if strings.Trim(guid, "0:") != "" {
		identity.GUID = fmt.Sprintf("%s/%d", guid, port.Number)
	}
	if model := pcie.Model(filepath.Join(dir, "device")); model != "" {
		identity.Model = string(port.Kind) + " " + model
	}
	return identity
}
