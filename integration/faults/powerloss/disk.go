package powerloss

import (
	"fmt"
	"path/filepath"
)

// line is a place in a trace, from 1. Zero is before the trace.
type line int

// disk knows which changes a power loss could still undo. It assumes the least
// that POSIX gives: a sync of a file covers its content, a sync of a directory
// covers its entries, and either covers only what was done before it began.
type disk struct {
	// written and linked are the last change to a path's content, and to its entry.
	written, linked map[string]line
	// covered is when the latest finished sync of a path began.
	covered map[string]line
	syncing map[string][]line
}

func newDisk() *disk {
	return &disk{written: map[string]line{}, linked: map[string]line{}, covered: map[string]line{}, syncing: map[string][]line{}}
}

func (d *disk) rename(at line, from, to string) {
	d.written[to], d.covered[to] = d.written[from], d.covered[from]
	d.linked[from], d.linked[to] = at, at
}

// synced credits the oldest sync under way, since the trace does not say which one ended.
func (d *disk) synced(path string) error {
	begun := d.syncing[path]
	if len(begun) == 0 {
		return fmt.Errorf("a sync of %s ends that never began", path)
	}
	d.covered[path], d.syncing[path] = max(d.covered[path], begun[0]), begun[1:]
	return nil
}

// safe returns nil if the file would survive, with its content and every
// directory on the way to it.
func (d *disk) safe(path string) error {
	if d.written[path] > d.covered[path] {
		return fmt.Errorf("the content of %s, written in line %d, is not synced", path, d.written[path])
	}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if err := d.entrySafe(path); err != nil {
			return err
		}
	}
	return nil
}

func (d *disk) entrySafe(path string) error {
	if d.linked[path] > d.covered[filepath.Dir(path)] {
		return fmt.Errorf("the entry of %s, changed in line %d, is not synced", path, d.linked[path])
	}
	return nil
}
