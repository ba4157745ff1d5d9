package config

import (
	"fmt"
	"regexp"
)

// pasted is what a web page or a word processor leaves in text, and is hard to see.
var pasted = []struct {
	pattern *regexp.Regexp
	fix     string
}{
	{regexp.MustCompile(`(?m)^[^#\n]*[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`), "a no-break or other special space: type a plain one"},
	{regexp.MustCompile(`(?m)^[^#\n]*[“”„‘’]`), curlyQuotes},
	{regexp.MustCompile("(?m)^```"), "a Markdown fence: remove it"},
}

const curlyQuotes = "curly quotes: type straight ones"

// inCurlyQuotes matches a value that YAML would take with its quotes as part of it.
var inCurlyQuotes = regexp.MustCompile(`^[“”„‘’].*[“”‘’]$`)

// pasteHint names a likely cause, if there is one, for a file that did not parse.
func pasteHint(data []byte) string {
	for _, p := range pasted {
		if at := p.pattern.FindIndex(data); at != nil {
			return fmt.Sprintf(" (line %d has %s)", lineAt(data, int64(at[0])), p.fix)
		}
	}
	return ""
}
