package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestRenameRefusesATakenName(t *testing.T) {
	for name, rename := range map[string]func(from, to string) error{"by the kernel": OS{}.Rename, "as on NFS": lookThenRename} {
		dir := filepath.Join(t.TempDir(), "x/y")
		a, b, c := filepath.Join(dir, "a"), filepath.Join(dir, "b"), filepath.Join(dir, "c")
		if err := errors.Join(MkdirAll(OS{}, dir), WriteNew(OS{}, a, []byte("a")), os.Symlink("nowhere", b)); err != nil {
			t.Fatal(err)
		}
		if err := rename(a, b); !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s, onto a taken name: %v", name, err)
		}
		if err := rename(a, c); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if err := rename(a, c+"2"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s, a second time: %v", name, err)
		}
	}
}

func TestWriteNewKeepsTheFirstAndLeavesNoTemporaryFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "id")
	first, second := WriteNew(OS{}, name, []byte("1")), WriteNew(OS{}, name, []byte("2"))
	data, _ := os.ReadFile(name)
	entries, _ := os.ReadDir(filepath.Dir(name))
	if first != nil || !errors.Is(second, fs.ErrExist) || string(data) != "1" || len(entries) != 1 {
		t.Fatalf("%v, %v, %q, %v", first, second, data, entries)
	}
}

func TestSyncNewReportsAFileThatCannotBeSynced(t *testing.T) {
	for _, count := range []int{2, 20} { // by fsync and, on a quiet disk, by syncfs
		dir := t.TempDir()
		var files []File
		for i := range count {
			f, err := OS{}.Create(filepath.Join(dir, strconv.Itoa(i)))
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			files = append(files, f)
		}
		if err := errors.Join(OS{}.SyncNew(dir, files), files[count-1].Close()); err != nil {
			t.Fatal(err)
		}
		if (OS{}).SyncNew(dir, files) == nil {
			t.Errorf("a closed file among %d went unnoticed", count)
		}
	}
}
