package main

import (
	"strings"
	"testing"
)

func TestWrongUsageExits2AndHidesPasswords(t *testing.T) {
	for line, want := range map[string]string{
		"rnu":                                 "did you mean: run",
		"ftp://u:hunter2@host/dir":            "unknown command",
		"run":                                 "SOURCE is missing",
		"run a b c":                           "at most 2",
		"run --setle 5s":                      "did you mean --settle?",
		"run -once":                           "two dashes",
		"run --password=hunter2":              "use --password-file",
		"run --settle 5":                      "needs a unit",
		"run --settle ftp://u:hunter2@host/d": "ftp://u:***@host/d",
		"run --config ftp://u:hunter2/x@host": "cannot read",
		"version --log-level loud":            "want debug",
		"completion tcsh":                     "invalid argument",
	} {
		var stdout, stderr strings.Builder
		status := newApp(&stdout, &stderr).execute(strings.Fields(line))
		got := stderr.String()
		if status != exitUsage || stdout.Len() > 0 || strings.Count(got, "\n") != 1 || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: exit status %d, stdout %q, stderr %q; want %q", line, status, &stdout, got, want)
		}
	}
}

func TestVersionCompletionAndHelp(t *testing.T) {
	for line, want := range map[string]string{
		"version --json":  `{"version":"`,
		"completion bash": "__start_ftpclaim",
		"completion zsh":  "#compdef ftpclaim",
		"completion fish": "complete -c ftpclaim",
		"run --help":      "{stem}.%Y%m%d%H{ext}",
	} {
		var stdout, stderr strings.Builder
		if status := newApp(&stdout, &stderr).execute(strings.Fields(line)); status != exitDone || !strings.Contains(stdout.String(), want) {
			t.Errorf("%s: exit status %d, stderr %q, and no %q", line, status, &stderr, want)
		}
	}
}
