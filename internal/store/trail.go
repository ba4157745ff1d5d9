package store

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const trailDir = "publishing"

// Trail names the source paths of a batch that is being published. Between the
// rename and the record, nothing else in the destination leads to those
// records, and the source may no longer list the files. A trail is only a
// hint: it is not synced, and losing it only delays a record until the next pruning.
type Trail struct {
	file  string
	Paths []string
}

// LeaveTrail notes paths until [Store.DropTrail].
func (s *Store) LeaveTrail(paths []string) Trail {
	t := Trail{file: filepath.Join(statePath(s.dir, trailDir), rand.Text()), Paths: paths}
	_ = s.inOwnDir(func() error { return os.WriteFile(t.file, []byte(strings.Join(paths, "\x00")+"\x00"), 0o666) }) // only a hint
	return t
}

// DropTrail deletes a trail.
func (s *Store) DropTrail(t Trail) { _ = os.Remove(t.file) } // the next sweep tries again

// Trails returns every trail, those of batches in progress included.
func (s *Store) Trails() ([]Trail, error) {
	dir := statePath(s.dir, trailDir)
	entries, err := readOwnDir(dir)
	if err != nil {
		return nil, err
	}
	var trails []Trail
	for _, entry := range entries {
		t := Trail{file: filepath.Join(dir, entry.Name())}
		data, err := os.ReadFile(t.file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		for p := range strings.SplitSeq(string(data), "\x00") {
			if strings.HasPrefix(p, "/") {
				t.Paths = append(t.Paths, p)
			}
		}
		trails = append(trails, t)
	}
	return trails, nil
}

// Stale reports whether the trail was left more than a minute ago.
func (t Trail) Stale() bool {
	info, err := os.Stat(t.file)
	return err == nil && time.Since(info.ModTime()) > time.Minute
}
