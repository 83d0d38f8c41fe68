package config

import (
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
)

const (
	// defaultVerifyTimeout is long, because a time-out quarantines the Node.
	defaultVerifyTimeout = time.Hour
	maxVerifyTimeout     = 24 * time.Hour
)

// verificationKeys returns the keys of one item of the "verify" list.
func (c *Config) verificationKeys(verification *repair.Verification) keySpecs {
	return keySpecs{
		"name":    {"Names the verification.", c.intoVerificationName(&verification.Name)},
		"groups":  {"The groups that must have been measured first. By default, all.", intoList(c.intoGroups(&verification.Groups))},
		"exec":    {"The program, as a list of arguments.", refusingTags(intoCommand(&verification.Exec))},
		"timeout": {"A program that takes longer has failed. At most 24h.", intoDurationBetween(&verification.Timeout, MinCustomTimeout, maxVerifyTimeout)},
	}
}

func (c *Config) verificationSchema() *schema {
	return sectionSchema(c.verificationKeys(&repair.Verification{})).requiring("name", "exec")
}

// decodeVerification decodes one item of the "verify" list, and adds it to c.
func (c *Config) decodeVerification(f field) {
	verification := repair.Verification{Timeout: defaultVerifyTimeout}
	mistakesBefore := len(f.mistakes)
	f.decodeSection(c.verificationKeys(&verification))
	if len(f.mistakes) > mistakesBefore {
		return
	}

	switch {
	case verification.Name == "":
		f.fail("no name; add one, such as name: dcgm")
	case len(verification.Exec) == 0:
		f.fail("no program; add one, such as exec: [dcgmi, diag, -r, \"2\"]")
	case len(c.Repair.Verify) == repair.MaxVerifications:
		f.fail("more than %d verifications; one program can verify several things", repair.MaxVerifications)
	default:
		c.Repair.Verify = append(c.Repair.Verify, verification)
	}
}

// intoVerificationName takes a name that is not in use. The Node's state stores it.
func (c *Config) intoVerificationName(target *string) valueType {
	decode := func(f field) {
		name, ok := f.decodeName()
		if !ok {
			return
		}
		*target = name
		for _, other := range c.Repair.Verify {
			if strings.EqualFold(other.Name, name) {
				f.fail("there is a verification named %q already; give each its own name", name)
			}
		}
	}
	return valueType{decode, labelValueSchema}
}

// intoGroups takes the name of a built-in group or of a custom one, and appends it to target.
func (c *Config) intoGroups(target *[]string) valueType {
	known := slices.Concat(groups.Names(), groupsOf(c.Custom))
	decode := func(f field) {
		name, ok := f.decodeString()
		if !ok {
			return
		}
		custom := c.findCustom(name)
		switch {
		case slices.Contains(*target, name):
			f.fail("%s is listed twice", name)
		case slices.Contains(known, name):
			*target = append(*target, name)
		case custom.Event:
			f.fail("%q has status: event, so it is no group and is never verified", name)
		case custom.Name != "":
			f.fail("%q is a check; name its group, %s", name, policy.GroupOf(custom.Name))
		case c.Checks[name] != nil:
			f.fail("%q is a check; name its group, %s", name, policy.GroupOf(name))
		default:
			f.fail("%q is not a group; %s", name, suggestChoice(name, known))
		}
	}
	return valueType{decode, customNameSchema}
}
