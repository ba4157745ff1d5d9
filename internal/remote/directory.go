package remote

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ftpclaim/ftpclaim/internal/remote/listing"
)

// Limits on what a server may send. A listing stops where it passes one.
const (
	// MaxEntries is the most entries read from one directory.
	MaxEntries = 2_000_000
	// MaxLine is the longest line of a listing or a reply, in bytes.
	MaxLine = 16 << 10

	maxProblems = 100
)

// Directory is a listing. With any Problems it is incomplete, and a name's
// absence from it proves nothing.
type Directory struct {
	Entries  []listing.Entry
	Problems []error
}

// A collector builds a Directory, screening names and bounding its size.
type collector struct {
	limit    int
	entries  []listing.Entry
	problems []error
	untold   int   // problems beyond maxProblems
	cut      error // why the listing stops short

	lines        int
	unknown      []string // the first lines that were not understood
	unknownCount int
}

func (c *collector) add(e listing.Entry) {
	switch {
	case e.Name == "." || e.Name == "..":
	case e.Name == "" || strings.ContainsAny(e.Name, "/\r\n\x00"):
		c.unsafe(e.Name)
	default:
		// These point into a line, whose bytes are about to be overwritten.
		e.Name, e.Unique = strings.Clone(e.Name), strings.Clone(e.Unique)
		if len(c.entries) == cap(c.entries) {
			// Doubling leaves a fraction of the garbage that append's small steps do.
			c.entries = slices.Grow(c.entries, len(c.entries)+16)
		}
		e.Exact = e.Exact && e.Kind == listing.File && e.Size >= 0
		c.entries = append(c.entries, e)
	}
}

func (c *collector) unsafe(name string) {
	c.problem(`"%s" is left out, because its name is empty or has a slash, a line break or a NUL; rename it on the server`, excerpt(name))
}

func (c *collector) problem(format string, args ...any) {
	if len(c.problems) == maxProblems {
		c.untold++
		return
	}
	c.problems = append(c.problems, faultf(nil, format, args...))
}

func (c *collector) tooMany() error {
	return faultf(nil, "the directory has more than %d entries, and the rest are left out; split it into subdirectories", c.limit)
}

func (c *collector) directory() Directory {
	d := Directory{Entries: c.entries}
	if c.cut != nil {
		d.Problems = append(d.Problems, c.cut)
	}
	d.Problems = append(d.Problems, c.problems...)
	if c.untold > 0 {
		d.Problems = append(d.Problems, fmt.Errorf("%d more entries are left out for such reasons", c.untold))
	}
	return d
}
