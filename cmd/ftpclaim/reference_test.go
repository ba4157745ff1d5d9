package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFlagReferenceIsCurrent(t *testing.T) {
	var generated strings.Builder
	if status := newApp(&generated, os.Stderr).execute([]string{"reference"}); status != exitDone {
		t.Fatalf("exit status %d", status)
	}
	stored, err := os.ReadFile("../../docs/flags.md")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(stored), generated.String()); diff != "" {
		t.Errorf("docs/flags.md is stale: run `make docs`\n%s", diff)
	}
}

func TestManualHasEveryCommandAndKeepsSigns(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "man1")
	a := newApp(io.Discard, os.Stderr)
	if status := a.execute([]string{"reference", "--man", dir}); status != exitDone {
		t.Fatalf("exit status %d", status)
	}
	for _, cmd := range newRootCommand(a).Commands() {
		if _, err := os.Stat(filepath.Join(dir, "ftpclaim-"+cmd.Name()+".1")); (err != nil) != cmd.Hidden {
			t.Errorf("%s (hidden: %t): %v", cmd.Name(), cmd.Hidden, err)
		}
	}
	page, err := os.ReadFile(filepath.Join(dir, "ftpclaim-run.1"))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"** crosses directories", "/ftpclaim/<feed>", "{stem}.%Y%m%d%H{ext}", "[user[:password]@]host", "FTPCLAIM_ZK_AUTH"} {
		if !strings.Contains(string(page), want) {
			t.Errorf("the page of run lacks %q", want)
		}
	}
}
