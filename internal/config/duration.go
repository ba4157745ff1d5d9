package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

const day = 24 * time.Hour

// Duration is a flag value that takes Go's units and also d and w.
type Duration time.Duration

// DurationVar defines a flag of type Duration that is stored in to.
func DurationVar(flags *pflag.FlagSet, to *time.Duration, name string, initial time.Duration, usage string) {
	*to = initial
	flags.Var((*Duration)(to), name, usage)
}

// Set implements pflag.Value.
func (d *Duration) Set(s string) error {
	v, err := ParseDuration(s)
	if err == nil {
		*d = Duration(v)
	}
	return err
}

// Type implements pflag.Value.
func (Duration) Type() string { return string(kindDuration) }

// String returns a short form that ParseDuration reads back, such as 30d or 1h30m.
func (d Duration) String() string {
	v := time.Duration(d)
	switch {
	case v == 0:
		return "0"
	case v%day == 0:
		return fmt.Sprintf("%dd", v/day)
	case v%time.Hour == 0:
		return fmt.Sprintf("%dh", v/time.Hour)
	case v%time.Minute == 0:
		return strings.TrimSuffix(v.String(), "0s")
	}
	return v.String()
}

var durationPart = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *(ns|us|µs|ms|s|m|h|d|w) *`)

// ParseDuration reads a duration such as 90s, 1h30m or 2w. A day is 24 hours.
// It refuses a negative one, and a number with no unit other than 0.
func ParseDuration(s string) (time.Duration, error) {
	s = strings.TrimSpace(s)
	if strings.HasPrefix(s, "-") {
		return 0, errors.New("a duration cannot be negative")
	}
	if n, err := strconv.ParseFloat(s, 64); err == nil && strings.Trim(s, "0123456789.") == "" {
		if n == 0 {
			return 0, nil
		}
		return 0, fmt.Errorf("a duration needs a unit, such as %[1]ss, %[1]sm, %[1]sh or %[1]sd", s)
	}
	var total time.Duration
	for first := true; first || s != ""; first = false {
		m := durationPart.FindStringSubmatch(s)
		if m == nil {
			return 0, errors.New("want a duration such as 30s or 1h30m; the units are ms, s, m, h, d and w")
		}
		s = s[len(m[0]):]
		unit, scale := m[2], int64(1)
		switch unit {
		case "d":
			unit, scale = "h", 24
		case "w":
			unit, scale = "h", 7*24
		}
		part, err := time.ParseDuration(m[1] + unit)
		if err != nil || int64(part) > int64(math.MaxInt64-total)/scale {
			return 0, errors.New("the duration is too long")
		}
		total += time.Duration(int64(part) * scale)
	}
	return total, nil
}

// ParseTime reads a time, which is in UTC unless it names its offset, or a
// duration, which counts back from now.
func ParseTime(s string, now time.Time) (time.Time, error) {
	s = strings.TrimSpace(s)
	stamp := strings.Replace(s, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, stamp); err == nil {
			return t.UTC(), nil
		}
	}
	// Other forms of a date are taken only if day and month cannot be confused.
	for _, layout := range []string{"2006/1/2", "2 Jan 2006", "2 January 2006"} {
		if t, err := time.Parse(layout, s); err == nil {
			return t, nil
		}
	}
	if d, err := ParseDuration(s); err == nil {
		return now.Add(-d).UTC(), nil
	}
	return time.Time{}, errors.New("want a time such as 2026-01-31 or 2026-01-31T08:00:00+01:00, or a duration such as 7d")
}
