package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/ftpclaim/ftpclaim/internal/durable"
)

const (
	// writeBehind is how much is written before the disk is asked to start on
	// it, so that the flush overlaps the download.
	writeBehind = 4 << 20
	// syncBehind does the same for the disk's own cache, which only a sync empties.
	syncBehind = 32 << 20
	// parallelSyncs bounds the directories that are synced at once.
	parallelSyncs = 32
)

// Staged is a download in DEST/.ftpclaim/ (rule 2). Its methods are for one
// goroutine at a time.
type Staged struct {
	store   *Store
	name    StagedName
	file    durable.File // nil once it is synced
	written int64
	// syncing runs one sync at a time beside the download. It keeps the first
	// error, since a failed write is reported only once.
	syncing errgroup.Group
}

// Stage creates the file for one attempt, if the disk has room for size bytes.
func (s *Store) Stage(a Attempt, size int64) (*Staged, error) {
	var disk unix.Statfs_t
	if size > writeBehind && unix.Statfs(s.staging, &disk) == nil && disk.Blocks > 0 && uint64(size) > disk.Bavail*uint64(disk.Bsize) {
		return nil, fmt.Errorf("%s has no room for %d bytes: %w", s.dir, size, syscall.ENOSPC)
	}
	name, whole := a.stagedName()
	if !whole {
		if err := s.inOwnDir(func() error { return durable.WriteNew(s.fs, s.stagedPath(name.sidecar()), []byte(a.Path)) }); err != nil {
			return nil, err
		}
	}
	file, err := s.create(s.stagedPath(name))
	if err != nil {
		return nil, err
	}
	st := &Staged{store: s, name: name, file: file}
	st.syncing.SetLimit(1)
	return st, nil
}

func (s *Store) stagedPath(name StagedName) string { return filepath.Join(s.staging, string(name)) }

// Name returns the name to commit.
func (st *Staged) Name() StagedName { return st.name }

// Write implements io.Writer.
func (st *Staged) Write(p []byte) (int, error) {
	n, err := st.file.Write(p)
	before := st.written
	st.written += int64(n)
	if st.written/writeBehind > before/writeBehind {
		st.file.WriteBehind()
	}
	if st.written/syncBehind > before/syncBehind {
		st.syncing.TryGo(st.file.Sync)
	}
	return n, err
}

// Finish ends the writing, and sets the mtime unless it is zero.
func (st *Staged) Finish(mtime time.Time) error {
	return os.Chtimes(st.store.stagedPath(st.name), time.Time{}, mtime)
}

// Flush puts the content on the disk and closes the file. [Store.Secure] does
// that too; a large file is flushed first so that it holds up no batch.
func (st *Staged) Flush() error {
	if st.file == nil {
		return nil
	}
	file := st.file
	st.file = nil
	return errors.Join(st.syncing.Wait(), file.Sync(), file.Close())
}

// Discard deletes the file. That is allowed only before a commit was sent (rule 8).
func (st *Staged) Discard() error {
	if st.file != nil {
		_, _ = st.syncing.Wait(), st.file.Close() // the content is not wanted
		st.file = nil
	}
	return st.store.Sweep(st.name)
}

// Secure makes a batch of finished files durable, content and names. If it
// fails, none of them may be committed: a failed fsync cannot be tried again.
func (s *Store) Secure(batch []*Staged) error {
	var open []durable.File
	var err error
	for _, st := range batch {
		if st.file != nil {
			open, st.file = append(open, st.file), nil
		}
		err = cmp.Or(err, st.syncing.Wait())
	}
	err = cmp.Or(err, s.fs.SyncNew(s.staging, open))
	for _, f := range open {
		err = cmp.Or(err, f.Close())
	}
	if err == nil {
		// The staging directory may be new, and its maker not yet have synced it.
		err = s.fs.Sync(statePath(s.dir, ""))
	}
	if err != nil {
		return err
	}
	return s.Verify()
}

// syncDirs syncs each directory that still exists: a consumer may remove one
// that it has emptied.
func (s *Store) syncDirs(dirs []string) error {
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for _, dir := range dirs {
		group.Go(func() error {
			if err := s.fs.Sync(dir); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
