package handoff

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/ftpclaim/ftpclaim/internal/logicaltime"
	"github.com/ftpclaim/ftpclaim/internal/names"
)

// ErrInvalid means that an option or argument cannot work as given.
var ErrInvalid = errors.New("invalid argument")

// invalidError matches [ErrInvalid] and keeps its own message.
type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == ErrInvalid }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// State is what a file's name says about it.
type State string

// The states. Each but Ready is also a suffix, after a dot.
const (
	Ready      State = "ready"
	Copying    State = "copying"
	Generating State = "generating"
	Processing State = "processing"
	Done       State = "done"
	Failed     State = "failed"
)

func (s State) suffix() string {
	if s == Ready {
		return ""
	}
	return "." + string(s)
}

// SplitState returns the name that a file has when it is ready, and its state.
func SplitState(name string) (string, State) {
	for _, s := range []State{Done, Failed, Processing, Copying, Generating} {
		if ready, ok := strings.CutSuffix(name, "."+string(s)); ok {
			return ready, s
		}
	}
	return name, Ready
}

// longestName is that of a ready file that still has room for its suffixes.
const longestName = names.MaxLen - len(".") - len(Processing)

// file is a name, taken apart.
type file struct {
	dir   string // relative to the tree; "." at its top
	name  string // with no state suffix
	state State
	// plain is name without the number of a second file of that name.
	plain  string
	number int
	time   logicaltime.Reading
}

var numberTag = regexp.MustCompile(`^(.+)~([2-9]|[1-9]\d{1,5})$`)

func newFile(dir, name string, state State) file {
	f := file{dir: dir, name: name, state: state, plain: name, number: 1}
	if strings.Contains(name, "~") {
		stem, ext := names.Split(name)
		if match := numberTag.FindStringSubmatch(stem); match != nil {
			f.plain = match[1] + ext
			f.number, _ = strconv.Atoi(match[2]) // at most six digits
		}
	}
	f.time = logicaltime.Read(f.plain)
	return f
}

// as returns the path, relative to the tree, that f has in the given state.
func (f file) as(s State) string { return path.Join(f.dir, f.name+s.suffix()) }

func (f file) path() string { return f.as(f.state) }

func (f file) series() string { return path.Join(f.dir, f.time.Series) }

// compare gives the order of work: oldest first, and then files with no time, by name.
func (f file) compare(g file) int {
	return cmp.Or(
		f.time.First.Compare(g.time.First),
		cmp.Compare(f.dir, g.dir),
		cmp.Compare(f.plain, g.plain),
		cmp.Compare(f.number, g.number),
		cmp.Compare(f.state, g.state), // an unfinished file before a ready one of its name
	)
}

func (f file) checkLength() error {
	if len(f.name) > longestName {
		return fmt.Errorf("its name of %d bytes leaves no room for %s; rename it to at most %d", len(f.name), Processing.suffix(), longestName)
	}
	return nil
}
