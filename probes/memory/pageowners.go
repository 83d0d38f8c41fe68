package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// addressBits is more than any processor has in a physical address.
const addressBits = 56

// pageOwners tells the host's pages from its GPUs'.
type pageOwners struct {
	root  string
	nodes layout
	// pagesPerBlock is the size of the blocks in which sysfs lists each node's memory.
	// It is 0 if it lists none.
	pagesPerBlock uint64
	// pageSize is the host's, in bytes.
	pageSize uint64
	// onlyGPUsArePoisoned stands in for the blocks if sysfs lists none.
	onlyGPUsArePoisoned bool
}

func newPageOwners(root string, nodes layout) (pageOwners, error) {
	owners := pageOwners{root: root, nodes: nodes, pageSize: sysfs.PageSize(root)}
	if len(nodes.gpu) == 0 {
		return owners, nil
	}
	path := filepath.Join(root, "sys/devices/system/memory/block_size_bytes")
	digits, err := sysfs.String(path)
	if errors.Is(err, fs.ErrNotExist) {
		onHost, _, hostErr := readPoisonedPages(root, nodes.host)
		onGPUs, _, gpuErr := readPoisonedPages(root, nodes.gpu)
		owners.onlyGPUsArePoisoned = onHost == 0 && onGPUs > 0
		return owners, errors.Join(hostErr, gpuErr)
	}
	if err != nil {
		return pageOwners{}, err
	}
	blockSize, err := strconv.ParseUint(digits, 16, 64)
	if err != nil || blockSize < owners.pageSize {
		return pageOwners{}, fmt.Errorf("%s holds %.40q, which is not a size", path, digits)
	}
	owners.pagesPerBlock = blockSize / owners.pageSize
	return owners, nil
}

// isOnGPU reports whether a page is in a GPU's memory. It looks for the page among the
// host's, since a GPU's blocks go with its driver while its lines stay in the log.
func (o pageOwners) isOnGPU(page uint64) bool {
	// An address that is not known is written with all bits clear, or all set.
	unknown := page == 0 || page >= (1<<addressBits)/o.pageSize
	if unknown || len(o.nodes.gpu) == 0 {
		return false
	}
	if o.pagesPerBlock == 0 {
		return o.onlyGPUsArePoisoned
	}
	block := "memory" + strconv.FormatUint(page/o.pagesPerBlock, 10)
	for _, node := range o.nodes.host {
		if sysfs.Exists(nodePath(o.root, node, block)) {
			return false
		}
	}
	return true
}
