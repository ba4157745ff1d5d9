package cluster_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// files is what was uploaded and what was consumed: each path's checksums, one
// for each copy.
type files struct{ uploaded, consumed map[string][]string }

// files reads the source last, so that it has all that was consumed.
func (c *cluster) files() files {
	c.t.Helper()
	consumed, uploaded, _ := strings.Cut(c.shell(c.consumer, `
		sums() { mkdir -p "$1"; cd "$1"; find . -ignore_readdir_race ! -name '*.part' -type f -exec sha256sum {} +; }
		sums /data/.consumed; echo ==; sums /outbox`), "==")
	return files{uploaded: parseSums(uploaded), consumed: parseSums(consumed)}
}

func parseSums(text string) map[string][]string {
	sums := map[string][]string{}
	for line := range strings.Lines(text) {
		if sum, numbered, ok := strings.Cut(strings.TrimSpace(line), "  ./"); ok {
			path, _, _ := strings.Cut(numbered, "#")
			sums[path] = append(sums[path], sum)
		}
	}
	return sums
}

// wrong reports what no waiting can mend.
func (f files) wrong() error {
	var errs []error
	for _, path := range slices.Sorted(maps.Keys(f.consumed)) {
		switch copies := f.consumed[path]; {
		case f.uploaded[path] == nil:
			errs = append(errs, fmt.Errorf("%s was never uploaded", path))
		case len(copies) > 1:
			errs = append(errs, fmt.Errorf("%s arrived %d times", path, len(copies)))
		case copies[0] != f.uploaded[path][0]:
			errs = append(errs, fmt.Errorf("%s arrived damaged", path))
		}
	}
	return errors.Join(errs...)
}

// missing reports those of the uploads that have not arrived.
func (f files) missing(uploads map[string][]string) error {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(uploads)), func(path string) bool { return f.consumed[path] != nil })
	if len(paths) > 0 {
		return fmt.Errorf("%d have not arrived, the first being %s", len(paths), paths[0])
	}
	return nil
}

// awaitFlow waits for all that is uploaded by now, and for some newer files. A
// fault that lasts through it has therefore happened while files arrived.
func (c *cluster) awaitFlow(when string) {
	c.t.Helper()
	const enough = 3
	before := c.files().uploaded
	c.await("files arrive "+when, func() error {
		now := c.files()
		if err := now.wrong(); err != nil {
			c.t.Fatal(err)
		}
		if newer := len(now.consumed) - len(before); newer < enough {
			return errors.Join(now.missing(before), fmt.Errorf("fewer than %d newer files have arrived", enough))
		}
		return now.missing(before)
	})
}

func TestJudgeFindsEachKindOfError(t *testing.T) {
	uploaded := parseSums("aa  ./d/a\nbb  ./d/b\n")
	for consumed, want := range map[string]string{
		"aa  ./d/a#1\nbb  ./d/b#2":                "<nil>",
		"aa  ./d/a#1":                             "1 have not arrived, the first being d/b",
		"aa  ./d/a#1\nbb  ./d/b#2\naa  ./d/a#3":   "d/a arrived 2 times",
		"aa  ./d/a#1\nbb  ./d/b#2\nbb  ./d/b.2#3": "d/b.2 was never uploaded",
		"aa  ./d/a#1\nb0  ./d/b#2":                "d/b arrived damaged",
	} {
		f := files{uploaded: uploaded, consumed: parseSums(consumed)}
		if got := fmt.Sprint(errors.Join(f.wrong(), f.missing(uploaded))); got != want {
			t.Errorf("for %q: got %q, want %q", consumed, got, want)
		}
	}
}
