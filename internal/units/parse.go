package units

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	quantity     = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([a-zµ%]*)`)
	decimalComma = regexp.MustCompile(`\d,\d`)

	sizeUnits = map[string]float64{
		"b": 1,
		"k": 1e3, "kb": 1e3, "ki": 1 << 10, "kib": 1 << 10,
		"m": 1e6, "mb": 1e6, "mi": 1 << 20, "mib": 1 << 20,
		"g": 1e9, "gb": 1e9, "gi": 1 << 30, "gib": 1 << 30,
		"t": 1e12, "tb": 1e12, "ti": 1 << 40, "tib": 1 << 40,
		"p": 1e15, "pb": 1e15, "pi": 1 << 50, "pib": 1 << 50,
	}
	timeUnits = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
	}
)

// Parse reads a value of the given kind as people type it: in any case, with
// or without a space before the unit.
func Parse(kind Kind, typed string) (Value, error) {
	s := strings.ToLower(strings.Join(strings.Fields(typed), ""))
	if strings.HasPrefix(s, "-") {
		return Value{}, fmt.Errorf("%q is negative; write %s", typed, kind.Example())
	}
	if decimalComma.MatchString(s) {
		return Value{}, fmt.Errorf("%q has a comma, which could mean thousands or decimals; use a point for decimals and nothing for thousands", typed)
	}
	v := Value{Kind: kind}
	var err error
	switch kind {
	case Count:
		if v.Count, err = strconv.ParseInt(s, 10, 32); err != nil {
			err = errors.New("is not a whole number")
		}
	case Duration:
		v.Duration, err = parseDuration(s)
	case Free:
		for part := range strings.SplitSeq(s, "and") {
			if err = v.parseAmount(part); err != nil {
				break
			}
		}
	case Share, Size:
		err = v.parseAmount(s)
	}
	if err != nil {
		return Value{}, fmt.Errorf("%q %w; write %s", typed, err, kind.Example())
	}
	return v, nil
}

func (v *Value) parseAmount(s string) error {
	m := quantity.FindStringSubmatch(s)
	if m == nil || len(m[0]) != len(s) {
		return errors.New("is not a number with a unit")
	}
	number, _ := strconv.ParseFloat(m[1], 64) // too large is +Inf, refused below
	unit := m[2]
	if unit == "" && number == 0 {
		unit = "%"
		if v.Kind == Size {
			unit = "b"
		}
	}
	factor, isSize := sizeUnits[unit]
	switch {
	case unit == "":
		return errors.New("has no unit")
	case unit == "%" && v.Kind != Size && !v.HasPercent:
		if number > 100 {
			return errors.New("is over 100%")
		}
		v.Percent, v.HasPercent = number, true
	case isSize && v.Kind != Share && !v.HasBytes:
		if number*factor > 1<<53 { // 8Pi, past which a float64 has no single bytes
			return errors.New("is too large")
		}
		v.Bytes, v.HasBytes = uint64(math.Round(number*factor)), true
	default:
		return errors.New("has a unit that does not fit here")
	}
	return nil
}

func parseDuration(s string) (time.Duration, error) {
	if s == "0" {
		return 0, nil
	}
	var total float64
	for {
		m := quantity.FindStringSubmatch(s)
		if m == nil {
			return 0, errors.New("is not a duration")
		}
		if m[2] == "" {
			return 0, errors.New("has no unit")
		}
		unit, ok := timeUnits[m[2]]
		if !ok {
			return 0, errors.New("has an unknown unit")
		}
		number, _ := strconv.ParseFloat(m[1], 64) // too large is +Inf, refused below
		if total += number * float64(unit); total > float64(365*24*time.Hour) {
			return 0, errors.New("is longer than a year")
		}
		if s = s[len(m[0]):]; s == "" {
			return time.Duration(total).Round(time.Millisecond), nil
		}
	}
}
