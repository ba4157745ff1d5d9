package durable

import "testing"

func TestQuiet(t *testing.T) {
	for meminfo, want := range map[string]bool{
		"MemFree: 999999 kB\nDirty:    120 kB\nWriteback:   0 kB\nWritebackTmp: 999999 kB\n": true,
		"Dirty:  20000 kB\nWriteback:  20000 kB\n":                                           false,
		"MemFree: 1 kB\n": false,
	} {
		if got := quiet(meminfo); got != want {
			t.Errorf("quiet(%q) = %v", meminfo, got)
		}
	}
}
