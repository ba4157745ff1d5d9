package durable

import "testing"

func TestQuiet(t *testing.T) {
	for meminfo, want := range map[string]bool{
		"MemFree: 999999 kB\nDirty:    120 kB\nWriteback:   0 kB\nWritebackTmp: 999999 kB\n": true,
		"Dirty:  20000 kB\nWriteback:  20000 kB\n":                                           false,
		"MemFree: 1 kB\n": false,
	} {
		if got := quiet(meminfo, manyFiles); got != want {
			t.Errorf("quiet(%q) = %v", meminfo, got)
		}
	}
	if !quiet("Dirty: 90000 kB\nWriteback: 0 kB\n", 256) || quiet("Dirty: 100000 kB\nWriteback: 0 kB\n", 256) {
		t.Error("a batch of 256 files should wait for up to 96 MiB")
	}
}
