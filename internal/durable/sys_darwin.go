package durable

import "golang.org/x/sys/unix"

func renameExclusive(from, to string) error {
	return unix.RenamexNp(from, to, unix.RENAME_EXCL)
}

func (osFile) StartSync() {}

func (osFile) WriteBehind() {}

func syncFileSystem([]File) (bool, error) { return false, nil }
