package nvidia

import "github.com/NVIDIA/go-nvml/pkg/nvml"

// A Stage is how far a query has come.
type Stage int

// The stages, in order.
const (
	// Searching waits for the host's filesystems, and not for the driver.
	Searching Stage = iota
	// Opening waits for NVML to start and count the GPUs.
	Opening
	// Opened is past that, with or without success.
	Opened
)

// An Answer is what NVML has said so far.
type Answer struct {
	Stage Stage
	// Library is "" if there is none.
	Library string
	Code    Code
	// Driver is its version, or "".
	Driver string
	// GPUs are by NVML's index. One that has not answered is nil.
	GPUs []*GPU
}

// A Reading has a Value only if its Code is 0.
type Reading[T any] struct {
	Value T    `json:"v,omitzero"`
	Code  Code `json:"c,omitzero"`
}

// A GPU is one physical device that NVML counts, whatever its MIG instances.
type GPU struct {
	// Code says why there are no readings, or that one of them found the GPU lost.
	Code Code
	// Address is as sysfs writes it. It, UUID and Model are "" if NVML would not say.
	Address, UUID, Model string
	// Persistent is true in persistence mode, which makes a query cheap.
	Persistent, MIG bool

	Recovery Reading[Action]

	// The volatile counts start again at a reset. Lifetime is of uncorrected errors.
	Corrected, Uncorrected, Lifetime Reading[uint64]
	Rows                             Reading[Rows]
	RetiredPages                     Reading[int]
	RetirementPending, SRAMWorn      Reading[bool]

	Celsius  Reading[int]
	Slowdown Reading[Slowdown]

	Width, MaxWidth, Replays Reading[int]

	Links  Reading[Links]
	Fabric Reading[Fabric]
}

// An Action is what a driver from R565 on says that a GPU needs.
type Action int

// The actions that nvml.h has.
const (
	NoAction      = Action(nvml.GPU_RECOVERY_ACTION_NONE)
	Reset         = Action(nvml.GPU_RECOVERY_ACTION_GPU_RESET)
	RebootNode    = Action(nvml.GPU_RECOVERY_ACTION_NODE_REBOOT)
	DrainP2P      = Action(nvml.GPU_RECOVERY_ACTION_DRAIN_P2P)
	DrainAndReset = Action(nvml.GPU_RECOVERY_ACTION_DRAIN_AND_RESET)
	RecoverIMEX   = Action(nvml.GPU_RECOVERY_ACTION_RECOVER_IMEX_DOMAIN)
	ResetBus      = Action(nvml.GPU_RECOVERY_ACTION_BUS_RESET)
	RebootSystem  = Action(nvml.GPU_RECOVERY_ACTION_SYSTEM_REBOOT)
)

// NeedsReset reports whether the action is one of the resets.
func (a Action) NeedsReset() bool { return a == Reset || a == DrainAndReset || a == ResetBus }

// NeedsReboot reports whether the action is one of the reboots.
func (a Action) NeedsReboot() bool { return a == RebootNode || a == RebootSystem }

// Rows is the state of row remapping, which replaced page retirement with Ampere.
type Rows struct {
	Corrected, Uncorrected int
	Pending, Failed        bool
}

// Slowdown has the reasons for which the hardware cuts the clocks. The driver's
// own capping of power and heat is normal under load, and is not among them.
type Slowdown struct{ Any, Heat, PowerBrake bool }

// Links has a bit for each NVLink.
type Links struct{ Up, Down uint64 }

// Fabric is a GPU's standing with the fabric manager, from Hopper on.
type Fabric struct {
	// Joining and Joined are both false before the GPU has begun to register.
	Joining, Joined bool
	// Refusal is why the registration failed.
	Refusal             Code
	Unhealthy, Degraded bool
}
