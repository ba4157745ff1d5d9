// Package listing parses the lines of FTP directory listings: MLSD, and the
// Unix and Windows forms of LIST.
//
// A line is either read exactly or refused with [ErrUnknown], so that the
// caller can fall back on NLST. The parsers never guess at a name. They do not
// screen names either: a name may hold a slash or a control code.
package listing

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Kind says what a directory entry is.
type Kind uint8

// The kinds of entry. Other is a device, a socket, a pipe or the like.
const (
	File Kind = iota
	Dir
	Link
	Other
)

// Entry is one line of a listing. Its strings share memory with the line.
type Entry struct {
	Name    string    // raw bytes
	Size    int64     // -1 if unknown
	ModTime time.Time // UTC, whole seconds; zero if unknown
	Kind    Kind
	// Exact says that Size and ModTime are what a stat would say. LIST times
	// never are: they have no seconds, no zone and often no year.
	Exact bool
	// Unique tells a directory or a link from others of the same name, if the
	// server says: it is MLSD's unique id, or the target that LIST shows.
	Unique string
}

var (
	// ErrNoEntry marks a line that names nothing inside the directory: a
	// total, a blank line, the directory itself or its parent.
	ErrNoEntry = errors.New("the line is no entry")
	// ErrUnknown marks a line of another family, or one with two readings.
	ErrUnknown = errors.New("the line is not understood")
)

// ParseList reads a line of a LIST reply, without its line ending. A date with
// no year is placed in the year up to now.
func ParseList(line string, now time.Time) (Entry, error) {
	if isBlank(line) || isTotal(line) {
		return Entry{}, ErrNoEntry
	}
	if isDigit(line[0]) {
		return finish(parseWindows(line))
	}
	return finish(parseUnix(line, now))
}

func finish(e Entry, understood bool) (Entry, error) {
	switch {
	case !understood || e.Name == "":
		return Entry{}, ErrUnknown
	case e.Name == "." || e.Name == "..":
		return Entry{}, ErrNoEntry
	}
	return e, nil
}

func isBlank(line string) bool { return strings.TrimLeft(line, " \t") == "" }

// isTotal recognises the block count that ls prints first.
func isTotal(line string) bool {
	word, rest := nextWord(line)
	count, rest := nextWord(rest)
	return strings.EqualFold(word, "total") && count != "" && isDigit(count[0]) && isBlank(rest)
}

// nextWord skips spaces and returns what comes before the next one. The rest
// begins with that space.
func nextWord(s string) (word, rest string) {
	s = s[indent(s):]
	if i := strings.IndexByte(s, ' '); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

// indent counts the spaces that s begins with.
func indent(s string) int {
	n := 0
	for n < len(s) && s[n] == ' ' {
		n++
	}
	return n
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// number reads decimal digits, with no sign.
func number(s string) (int64, bool) {
	if s == "" || !isDigit(s[0]) {
		return 0, false
	}
	n, err := strconv.ParseInt(s, 10, 64)
	return n, err == nil
}

// within reads a number from low to high.
func within(s string, low, high int) (int, bool) {
	n, ok := number(s)
	return int(n), ok && int64(low) <= n && n <= int64(high)
}
