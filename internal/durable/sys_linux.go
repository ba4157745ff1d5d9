package durable

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func renameExclusive(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}

func (f osFile) StartSync() {
	// A failed write is reported again by Sync.
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}

func (f osFile) WriteBehind() { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }

const (
	// manyFiles is from how many files on one syncfs is cheaper than their fsyncs.
	manyFiles = 8
	// syncfs also waits for what other programs have written. It is worth it with
	// up to quietKiB of that, and fsyncKiB more for each fsync that it saves.
	quietKiB = 32 << 10
	fsyncKiB = 256
)

// syncFileSystem syncs files by one syncfs, and reports whether it did. On
// other than these local file systems, syncfs may promise less than fsync.
func syncFileSystem(files []File) (bool, error) {
	if len(files) < manyFiles || slices.ContainsFunc(files, func(f File) bool { _, real := f.(osFile); return !real }) {
		return false, nil
	}
	first := files[0].(osFile)
	var disk unix.Statfs_t
	if unix.Fstatfs(int(first.Fd()), &disk) != nil || disk.Type != unix.EXT4_SUPER_MAGIC && disk.Type != unix.XFS_SUPER_MAGIC {
		return false, nil
	}
	if meminfo, err := os.ReadFile("/proc/meminfo"); err != nil || !quiet(string(meminfo), len(files)) {
		return false, nil
	}
	switch err := unix.Syncfs(int(first.Fd())); {
	case errors.Is(err, unix.ENOSYS), errors.Is(err, unix.EPERM):
		return false, nil // a sandbox forbids it
	case err != nil:
		return false, &fs.PathError{Op: "syncfs", Path: first.Name(), Err: err}
	}
	// Before Linux 5.8 it reports no failed write, so each file is asked for its own.
	for _, f := range files {
		file := f.(osFile)
		if err := unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE); err != nil {
			return false, &fs.PathError{Op: "sync", Path: file.Name(), Err: err}
		}
	}
	return true, nil
}

// quiet reports whether /proc/meminfo shows little enough data that waits for
// a disk, for a batch of so many files.
func quiet(meminfo string, files int) bool {
	waiting, found := 0, 0
	for line := range strings.Lines(meminfo) {
		if name, rest, _ := strings.Cut(line, ":"); name == "Dirty" || name == "Writeback" {
			if kib, err := strconv.Atoi(strings.Trim(rest, " kB\n")); err == nil {
				waiting, found = waiting+kib, found+1
			}
		}
	}
	return found == 2 && waiting <= quietKiB+files*fsyncKiB
}
