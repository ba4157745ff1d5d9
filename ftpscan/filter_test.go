package ftpscan

import (
	"strings"
	"testing"
	"time"
)

func include(globs ...string) Rules { return Rules{Include: globs} }
func exclude(globs ...string) Rules { return Rules{Exclude: globs} }

func TestExplain(t *testing.T) {
	type verdicts = map[Path]Reason
	for _, c := range []struct {
		rules Rules
		want  verdicts
	}{
		{Rules{}, verdicts{
			"a.csv": "", "tmp": "", "a.tmp.csv": "", ".a": Hidden, ".git/config": Hidden, "a.tmp": Temporary, "d/a.filepart": Temporary,
			"batch.part/a.csv": Temporary, ".ftpclaim/id": Reserved, "../a": Outside,
		}},
		{include("*"), verdicts{"d/a": "", ".a": Hidden, "a.tmp": Temporary}},
		{include("*.tmp"), verdicts{"d/a.tmp": "", ".a.tmp": Hidden, "a.part": Temporary, "a.csv": NotIncluded}},
		{include("*.{csv,part}"), verdicts{"a.part": "", "a.csv": "", "a.tmp": Temporary}},
		{include(".*"), verdicts{"d/.a": "", ".d/.a": "", ".d/a": NotIncluded, ".a.tmp": Temporary, ".ftpclaim/.a": Reserved, ".ftpclaim": Reserved}},
		{include(".sync/**"), verdicts{".sync/d/a": "", ".sync/.a": Hidden, ".other/a": Hidden}},
		{include("2024/*/x?.csv"), verdicts{"2024/01/x1.csv": "", "2024/x1.csv": NotIncluded, "2024/01/02/x1.csv": NotIncluded, "2023/01/x1.csv": NotIncluded}},
		{include("{a/b,c{1,2}}/**/*.gz"), verdicts{"a/b/z.gz": "", "c2/d/e/z.gz": "", "a/z.gz": NotIncluded, "c3/z.gz": NotIncluded}},
		{include("/top.csv", "./logs/"), verdicts{"top.csv": "", "d/top.csv": NotIncluded, "logs/d/a": "", "logs": NotIncluded}},
		{include(`\[1\]*`, "[{]x"), verdicts{"[1] a": "", "1": NotIncluded, "{x": ""}},
		{exclude("old"), verdicts{"old": Excluded, "d/old/a": Excluded, "older/a": ""}},
		{exclude("old/**"), verdicts{"old/d/a": Excluded, "old": "", "d/old/a": ""}},
		{Rules{Include: []string{"*.csv"}, Exclude: []string{"test*"}}, verdicts{"a.csv": "", "test.csv": Excluded}},
		{Rules{Marker: ".ok", Include: []string{"*.ok"}}, verdicts{"a.ok": IsMarker}},
		{Rules{SkipDirs: []Path{"/in/archive/"}}, verdicts{"archive/a": SkippedDir, "archive2/a": "", "d/archive/a": ""}},
		{
			Rules{Include: []string{"*.csv"}, Always: func(base string) bool { return strings.HasSuffix(base, ".tmp") }},
			verdicts{"a.tmp": "", "a.xml": NotIncluded},
		},
		{include("目录/报?.csv"), verdicts{gbkCatalog + "/" + gbkReport + ".csv": "", gbkReport + "/a.csv": NotIncluded}},
	} {
		sc, err := NewScanner(offline(t, "/in", "gbk"), c.rules)
		if err != nil {
			t.Fatal(err)
		}
		for p, want := range c.want {
			if got := sc.Explain("/in/" + p); got != want {
				t.Errorf("include %q, exclude %q: %s is %q, want %q", c.rules.Include, c.rules.Exclude, p, got, want)
			}
		}
	}
}

// Pruning is only a short cut: it must never hide a file that a glob matches.
func TestPruningHidesNoMatch(t *testing.T) {
	sequences := func(parts ...string) []string {
		all := append([]string(nil), parts...)
		for i := 0; strings.Count(all[i], "/") < 3; i++ {
			for _, part := range parts {
				all = append(all, all[i]+"/"+part)
			}
		}
		return all
	}
	src, pruned := offline(t, "/", ""), 0
	for _, pattern := range sequences("a", "*", "**", "{b,a/b}") {
		sc, err := NewScanner(src, include(pattern))
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range sequences("a", "b") {
			cut := strings.LastIndexByte(p, '/') + 1
			if direct, walked := sc.filter.file(p[:cut], p[cut:]), sc.Explain(Path("/"+p)); direct != walked {
				t.Fatalf("%s against %s: %q as a file, but %q on the way to it", pattern, p, direct, walked)
			}
			if sc.filter.directory(p[:cut], Path("/"+p)) != "" {
				pruned++
			}
		}
	}
	if pruned == 0 {
		t.Error("no directory was pruned")
	}
}

func TestBadRules(t *testing.T) {
	for want, rules := range map[string]Rules{
		"no valid glob":     include("[a"),
		`exclude "{a"`:      exclude("{a"),
		"can match nothing": include("../a"),
		`include ""`:        include(""),
		"more than 4096":    include(strings.Repeat("{a,b}", 40)),
		"plain suffix":      {Marker: "*.done"},
		"negative":          {Settle: -time.Second},
	} {
		if _, err := NewScanner(offline(t, "/", ""), rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
