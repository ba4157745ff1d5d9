package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ftpclaim/ftpclaim/internal/failpoint"
)

// Move is a committed file and the name that it was committed to.
type Move struct {
	Staged  StagedName
	Name    Name
	Replace bool
}

// Moved is the outcome of a [Move]. With no error, the file is published and
// durable, under Name.
type Moved struct {
	// Name differs from the committed one if that was taken in the meantime.
	Name Name
	// Renamed is false if the file had been published before (rule 7).
	Renamed bool
	Err     error
}

// Publish renames committed files to their final names and syncs the
// directories (rule 4). It is safe to repeat, and for several workers to do at
// once: a staged file can be renamed only once.
func (s *Store) Publish(moves []Move) []Moved {
	moved := make([]Moved, len(moves))
	var done []Name
	for i, m := range moves {
		if moved[i] = s.move(m); moved[i].Err == nil {
			done = append(done, m.Name)
		}
	}
	if len(done) == 0 {
		return moved
	}
	failpoint.Hit("after-rename")
	err := s.syncDirs(append(s.dirsOf(done), s.staging))
	if err == nil {
		// An absent staged file proves nothing if this is another store by now.
		err = s.Verify()
	}
	for i, m := range moves {
		if moved[i].Err == nil {
			moved[i].Err = err
		}
		if moved[i].Err == nil {
			_ = s.dropSidecar(m.Staged) // the next sweep tries again
		}
	}
	return moved
}

func (s *Store) move(m Move) Moved {
	// A record is input like any other: it must not name a file elsewhere.
	if strings.Contains(string(m.Staged), "/") || !strings.HasSuffix(string(m.Staged), stagedSuffix) {
		return Moved{Err: &NameError{m.Name, fmt.Errorf("%q is no staged file's name", m.Staged)}}
	}
	if err := m.Name.Check(); err != nil {
		return Moved{Err: err}
	}
	rename := s.fs.Rename
	if m.Replace {
		rename = s.fs.Replace
	}
	// A consumer that removes empty directories can win this race a few times.
	const mkdirTries = 10
	for number, tries := 1, 0; ; {
		name := m.Name.numbered(number)
		err := rename(s.stagedPath(m.Staged), s.target(name))
		switch {
		case err == nil:
			return Moved{Name: name, Renamed: true}
		case errors.Is(err, fs.ErrExist) && !m.Replace:
			number++
			continue
		}
		// Whatever the error, only the staged file can tell whether work is left.
		if there, statErr := s.Has(m.Staged); !there {
			return Moved{Name: m.Name, Err: statErr}
		}
		if tries++; errors.Is(err, fs.ErrNotExist) && tries <= mkdirTries {
			if err = s.mkdirs(filepath.Dir(s.target(name))); err == nil || errors.Is(err, fs.ErrNotExist) {
				continue
			}
		}
		return Moved{Err: s.blame(m.Name, err)}
	}
}

// mkdirs leaves the syncing to [Store.Publish], which does it once for a batch.
func (s *Store) mkdirs(dir string) error {
	if _, err := os.Lstat(dir); dir == s.dir || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.mkdirs(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := s.fs.Mkdir(dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// dirsOf returns every directory on the way to the names. All of them need a
// sync, since another worker may have made one and died.
func (s *Store) dirsOf(published []Name) []string {
	dirs := map[string]bool{s.dir: true}
	for _, n := range published {
		for dir := filepath.Dir(s.target(n)); !dirs[dir]; dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	return slices.Collect(maps.Keys(dirs))
}
