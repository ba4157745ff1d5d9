package durable

import (
	"crypto/rand"
	"errors"
	"path/filepath"
)

// WriteNew gives name the content data, whole or not at all. It fails with
// fs.ErrExist if name is taken.
func WriteNew(fsys FS, name string, data []byte) error {
	return write(fsys, name, data, fsys.Rename)
}

// WriteOver is like [WriteNew], but replaces an existing file.
func WriteOver(fsys FS, name string, data []byte) error {
	return write(fsys, name, data, fsys.Replace)
}

func write(fsys FS, name string, data []byte, move func(from, to string) error) error {
	dir := filepath.Dir(name)
	temp := filepath.Join(dir, "."+rand.Text()+".tmp")
	f, err := fsys.Create(temp)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = move(temp, name)
	}
	if err != nil {
		return errors.Join(err, fsys.Remove(temp))
	}
	return fsys.Sync(dir)
}
