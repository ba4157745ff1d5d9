package ftpscan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxAlternatives bounds what the braces of one pattern expand to.
const maxAlternatives = 4096

// A glob is a pattern with no braces, so that it can be read a segment at a time.
type glob struct {
	pattern  string
	segments []string
	anchored bool // it matches the path below the source directory, not a base name
}

func compileGlobs(setting string, patterns []string) ([]glob, error) {
	var globs []glob
	for _, pattern := range patterns {
		alternatives, err := expandBraces(pattern)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", setting, pattern, err)
		}
		for _, p := range alternatives {
			anchored := strings.Contains(p, "/")
			if strings.HasSuffix(p, "/") {
				p += "**"
			}
			p = strings.TrimPrefix(strings.TrimPrefix(p, "./"), "/")
			segments := strings.Split(p, "/")
			if slices.ContainsFunc(segments, func(s string) bool { return !isSafe(s) || !doublestar.ValidatePattern(s) }) {
				return nil, fmt.Errorf("%s %q can match nothing: give a name such as *.csv, or a path below the source directory such as 2024/**", setting, pattern)
			}
			globs = append(globs, glob{pattern: p, segments: segments, anchored: anchored})
		}
	}
	return globs, nil
}

// expandBraces turns a{b,c} into ab and ac.
func expandBraces(pattern string) ([]string, error) {
	if !doublestar.ValidatePattern(pattern) {
		return nil, errors.New(`this is no valid glob: close each [ and {, or put a \ before it`)
	}
	var done []string
	for todo := []string{pattern}; len(todo) > 0; todo = todo[1:] {
		p := todo[0]
		cuts := firstBraces(p)
		if cuts == nil {
			done = append(done, p)
		}
		for i := 1; i < len(cuts); i++ {
			todo = append(todo, p[:cuts[0]]+p[cuts[i-1]+1:cuts[i]]+p[cuts[len(cuts)-1]+1:])
		}
		if len(done)+len(todo) > maxAlternatives {
			return nil, fmt.Errorf("its braces make more than %d patterns: use * or [0-9] instead", maxAlternatives)
		}
	}
	return done, nil
}

// firstBraces returns the offsets of the first {, of its own commas and of its }.
func firstBraces(p string) []int {
	var cuts []int
	depth, inClass := 0, false
	for i := 0; i < len(p); i++ {
		switch c := p[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			if depth++; depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return append(cuts, i)
			}
		}
	}
	return nil
}

// matches takes a name and the path of its directory, which is empty or ends
// in a slash.
func (g glob) matches(dir, name string) bool {
	if !g.anchored {
		return doublestar.MatchUnvalidated(g.pattern, name)
	}
	return doublestar.MatchUnvalidated(g.pattern, dir+name)
}

// matchesFile differs from matches in that a/** is not the file a.
func (g glob) matchesFile(dir, name string) bool {
	if g.anchored && g.last() == "**" {
		return doublestar.MatchUnvalidated(g.pattern+"/*", dir+name)
	}
	return g.matches(dir, name)
}

// reachesInto reports whether the glob can match a file below a directory.
func (g glob) reachesInto(dir, name string) bool {
	if !g.anchored {
		return true
	}
	for i, part := range strings.Split(dir+name, "/") {
		if g.segments[i] == "**" {
			return true
		}
		if i == len(g.segments)-1 || !doublestar.MatchUnvalidated(g.segments[i], part) {
			return false
		}
	}
	return true
}

func (g glob) last() string { return g.segments[len(g.segments)-1] }
