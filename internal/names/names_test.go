package names_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/ftpclaim/ftpclaim/internal/names"
)

func TestShowIsSafeAndReversible(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	piece := rapid.SampledFrom([]string{`\`, "x", "4", "1", "\x1b", "\xff", "\u009b", "\u202e", "한", "\n", " ", `\x41`})
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		shown := names.Show(name)
		if !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) || strings.Contains(shown, "\u202e") {
			t.Fatalf("Show(%q) = %q is not safe", name, shown)
		}
		if back := names.Parse(shown); back != name {
			t.Fatalf("Parse(Show(%q)) = %q", name, back)
		}
	})
}

func TestNumbered(t *testing.T) {
	for base, want := range map[string]string{
		"a.csv":                         "a~2.csv",
		"a.tar.gz":                      "a~2.tar.gz",
		"a.gz":                          "a~2.gz",
		"README":                        "README~2",
		".profile":                      ".profile~2",
		"url_count.2004week10":          "url_count.2004week10~2",
		strings.Repeat("한", 84) + ".gz": strings.Repeat("한", 83) + "~2.gz",
	} {
		if got := names.Numbered(base, 2); got != want {
			t.Errorf("Numbered(%q, 2) = %q, want %q", base, got, want)
		}
	}
}

func ExampleShow() {
	fmt.Println(names.Show("red\x1b[31m.csv"))
	// Output: red\x1b[31m.csv
}
