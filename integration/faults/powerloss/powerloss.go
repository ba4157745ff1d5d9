// Package powerloss checks, from the trace of a build with failpoints, that no
// record is sent to ZooKeeper while a power loss could still make it untrue.
package powerloss

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ftpclaim/ftpclaim/internal/ledger"
	"github.com/ftpclaim/ftpclaim/internal/names"
)

// Checked counts the records that were checked, so that a test can tell a good
// trace from an empty one.
type Checked struct{ Committed, Delivered, Adopted int }

// version is one content of one source file.
type version struct{ path, sum string }

type checker struct {
	Checked
	dest string
	disk *disk
	// held is where each source path was last claimed.
	held map[string]line
	// staged is the file of each committed version, and published where it went.
	staged    map[version]string
	published map[string]string
	delivered map[version]bool
}

// Check reads the trace of all workers of the destination dest, and returns the
// first record that came too early.
func Check(trace, dest string) (Checked, error) {
	c := checker{
		dest: dest, disk: newDisk(), held: map[string]line{},
		staged: map[version]string{}, published: map[string]string{}, delivered: map[version]bool{},
	}
	var at line
	for text := range strings.Lines(trace) {
		at++
		op, args, err := parse(strings.TrimSuffix(text, "\n"))
		if err == nil {
			err = c.step(at, op, args)
		}
		if err != nil {
			return c.Checked, fmt.Errorf("line %d: %w", at, err)
		}
	}
	return c.Checked, nil
}

var arity = map[string]int{"create": 1, "write": 1, "mkdir": 1, "remove": 1, "syncing": 1, "synced": 1, "rename": 2, "record": 2}

func parse(text string) (op string, args []string, err error) {
	op, rest, _ := strings.Cut(text, " ")
	for rest != "" {
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return "", nil, fmt.Errorf("cannot read %q", text)
		}
		arg, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		args, rest = append(args, arg), strings.TrimPrefix(rest[len(quoted):], " ")
	}
	if want, known := arity[op]; !known || len(args) != want {
		return "", nil, fmt.Errorf("cannot read %q", text)
	}
	return op, args, nil
}

func (c *checker) step(at line, op string, args []string) error {
	switch path := args[0]; op {
	case "create":
		c.disk.linked[path], c.disk.written[path] = at, at
	case "write":
		c.disk.written[path] = at
	case "mkdir", "remove":
		c.disk.linked[path] = at
	case "rename":
		c.disk.rename(at, path, args[1])
		c.published[path] = args[1]
	case "syncing":
		c.disk.syncing[path] = append(c.disk.syncing[path], at)
	case "synced":
		return c.disk.synced(path)
	case "record":
		r, err := ledger.Decode([]byte(args[1]))
		if err == nil {
			err = c.record(at, path, r)
		}
		if err != nil {
			return fmt.Errorf("%s is recorded as %s, but %w", path, r.State, err)
		}
	}
	return nil
}

func (c *checker) record(at line, path string, r ledger.Record) error {
	switch r.State {
	case ledger.Held:
		c.held[path] = at
	case ledger.Committed:
		return c.commit(version{path, r.Next.SHA256}, string(r.Next.Staged))
	case ledger.Delivered:
		v := version{path, r.Last.SHA256}
		known := c.delivered[v]
		c.delivered[v] = true
		if staged := c.staged[v]; staged != "" {
			return c.deliver(staged)
		}
		if !known {
			return c.adopt(c.held[path], filepath.Join(c.dest, string(r.Last.Name)))
		}
	}
	return nil
}

// commit needs the staged file to survive, since its absence would count as
// published. So must what leads from that file back to its record and store.
func (c *checker) commit(v version, name string) error {
	state := filepath.Join(c.dest, names.StateDir)
	staged := filepath.Join(state, "staging", name)
	c.Committed++
	c.staged[v] = staged
	switch {
	case c.disk.written[staged] == 0:
		return fmt.Errorf("%s was never created", staged)
	case c.published[staged] != "":
		return errors.New("it is published already")
	}
	return errors.Join(
		c.disk.safe(staged), c.disk.safe(strings.TrimSuffix(staged, ".copying")+".path"),
		c.disk.safe(filepath.Join(state, "store.json")), c.disk.safe(filepath.Join(state, "ledger.json")),
	)
}

// deliver needs both halves of the rename to survive.
func (c *checker) deliver(staged string) error {
	c.Delivered++
	if c.published[staged] == "" {
		return fmt.Errorf("%s was never renamed", staged)
	}
	return errors.Join(c.disk.safe(c.published[staged]), c.disk.entrySafe(staged))
}

// adopt takes a file that was found in the destination to have been written,
// with its directories, just as its source was claimed.
func (c *checker) adopt(claimed line, file string) error {
	c.Adopted++
	claimed = max(claimed, 1)
	c.disk.written[file] = max(c.disk.written[file], claimed)
	for path := file; len(path) > len(c.dest); path = filepath.Dir(path) {
		if c.disk.linked[path] == 0 {
			c.disk.linked[path] = claimed
		}
	}
	return c.disk.safe(file)
}
