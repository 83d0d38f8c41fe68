package credentials

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/taintd/taintd/internal/yamllimit"
)

// A Kubeconfig is a file with a Node's token in it, as it was read.
type Kubeconfig struct {
	// Data is the whole content of the file.
	Data   []byte
	Config *rest.Config
	Token  *Token
}

// Read reads a kubeconfig. It returns ErrNoNodeToken for a file with any other
// content than a kubeconfig with a Node's token in it.
func Read(path string) (*Kubeconfig, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	// A pipe can be read only once, and a device must not be renamed over.
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// A file is empty for a moment while it is copied, so this is not taken for another kind of file.
	if len(data) == 0 {
		return nil, errors.New("it is empty")
	}
	if err := yamllimit.Check(data); err != nil {
		return nil, err
	}
	config, err := parseKubeconfig(data, path)
	if err != nil {
		return nil, err
	}
	token, err := TokenOf(config)
	if err != nil {
		return nil, err
	}
	return &Kubeconfig{Data: data, Config: config, Token: token}, nil
}

// parseKubeconfig parses the content of the file at path. It does not pass on
// the parser's errors, which may quote a secret.
func parseKubeconfig(data []byte, path string) (*rest.Config, error) {
	parsed, err := clientcmd.Load(data)
	if err != nil {
		return nil, ErrNoNodeToken
	}
	// The path of a certificate authority may be relative to the kubeconfig.
	for _, cluster := range parsed.Clusters {
		cluster.LocationOfOrigin = path
	}
	if err := clientcmd.ResolveLocalPaths(parsed); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*parsed, nil).ClientConfig()
	if err != nil {
		return nil, ErrNoNodeToken
	}
	return config, nil
}

// CheckTarget returns an error if writing to path would destroy anything but an
// earlier kubeconfig of this kind.
func CheckTarget(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	isEmptyFile := err == nil && info.Mode().IsRegular() && info.Size() == 0
	if isEmptyFile {
		return nil
	}
	if _, err := Read(path); err != nil {
		return fmt.Errorf("%s is left as it is: %w", path, err)
	}
	return nil
}
