package ftpscan

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ftpclaim/ftpclaim/internal/names"
)

const (
	gbkReport  = "\xb1\xa8\xb1\xed" // 报表
	gbkCatalog = "\xc4\xbf\xc2\xbc" // 目录, and by chance also UTF-8
	krQuotes   = "\xbd\xc3\xbc\xbc" // 시세
)

// offline opens a source that is never connected to.
func offline(t *testing.T, dir, encoding string) *Source {
	t.Helper()
	s, err := Open(Config{URL: "ftp://127.0.0.1" + dir, Encoding: encoding})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestName(t *testing.T) {
	for _, c := range []struct {
		encoding string
		path     Path
		want     string
	}{
		{"", "/in/a/ b .csv", "a/ b .csv"},
		{"UTF8", "/in/\xff\xfe", "\xff\xfe"},
		{"gbk", "/in/" + gbkCatalog + "/" + gbkReport + ".csv", "目录/报表.csv"},
		{"cp949", "/in/" + krQuotes, "시세"},
		{"gbk", "/in/" + gbkReport + "/cut\xb1", "报表/cut\xb1"},
		{"gbk", "/in/中.csv", "\ufffd中.csv"}, // UTF-8 that the GBK name 中.csv also maps to
		{"shift_jis", "/in/\x95\x5c", "表"},
	} {
		if got, err := offline(t, "/in", c.encoding).Name(c.path); err != nil || got != c.want {
			t.Errorf("%s in %q: got %q, %v; want %q", c.path, c.encoding, got, err, c.want)
		}
	}
}

func TestNameRefusesWhatCouldEscape(t *testing.T) {
	s := offline(t, "/in", "")
	for _, p := range []Path{"/in", "/in/", "/inside/a", "/other", "in/a", "/in/../a", "/in/a//b", "/in/./a", "/in/a\nb", "/in/a\x00",
		"/in/.ftpclaim/id", "/in/a/.FTPclaim/id"} {
		if got, err := s.Name(p); err == nil {
			t.Errorf("%s: got %q, want an error", p, got)
		}
	}
	if got, err := offline(t, "", "").Name("/a"); err != nil || got != "a" {
		t.Errorf("below the server's root: got %q, %v", got, err)
	}
}

func TestNameThatGrowsTooLongIsCut(t *testing.T) {
	s, stem := offline(t, "/", "gbk"), Path("/"+strings.Repeat(gbkReport, 60))
	a, errA := s.Name(stem + "1.csv")
	b, errB := s.Name(stem + "2.csv")
	if errA != nil || errB != nil || a == b || len(a) > names.MaxLen || !strings.HasPrefix(a, "报表") || !strings.HasSuffix(a, ".csv") {
		t.Errorf("got %q, %v and %q, %v", a, errA, b, errB)
	}
}

func TestNamesAreDistinctAndReadBack(t *testing.T) {
	pieces := []string{"a", "中", "\xd6\xd0", "\xf1\xe9", "\ufffd", "\x80", "\xa2\xe3", "€", "\xff", "\x81", "é", "\xa8\xa6", "\xe9", "😀", "\t", `\x41`}
	random := rand.New(rand.NewPCG(1, 2))
	for _, encoding := range []string{"utf-8", "gbk", "gb18030", "euc-kr", "shift_jis", "big5", "windows-1252", "cp437"} {
		s, from := offline(t, "/", encoding), map[string]Path{}
		for range 4000 {
			p := Path("/")
			for range 1 + random.IntN(3) {
				p += Path(pieces[random.IntN(len(pieces))])
			}
			name, err := s.Name(p)
			if other, taken := from[name]; err != nil || taken && other != p {
				t.Fatalf("%s: %q and %q are both %q (%v)", encoding, string(p), string(other), name, err)
			}
			from[name] = p
			if back, err := s.Encode(s.Show(p)); err != nil || back != p {
				t.Fatalf("%s: %q is shown as %q, and read back as %q (%v)", encoding, string(p), s.Show(p), string(back), err)
			}
		}
	}
}

func TestEncode(t *testing.T) {
	s := offline(t, "/目录/", "gbk")
	if s.Dir() != "/"+gbkCatalog {
		t.Errorf("the URL's directory is %q", string(s.Dir()))
	}
	want := s.Dir().child(gbkReport)
	for _, text := range []string{"/目录/报表", "/目录//x/../报表/", want.String(), string(want)} {
		if got, err := s.Encode(text); err != nil || got != want {
			t.Errorf("%q: got %q, %v", text, string(got), err)
		}
	}
	if got, err := s.Encode("../报表"); err != nil || got != "../"+gbkReport {
		t.Errorf("a relative path: got %q, %v", string(got), err)
	}
	for _, text := range []string{"/시세표", "/a\r\nb", `/a\x0ab`} {
		if got, err := s.Encode(text); err == nil {
			t.Errorf("%q: got %q, want an error", text, string(got))
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	for want, c := range map[string]Config{
		"must start with":   {URL: "http://u:hunter2@host/"},
		"is unknown":        {URL: "ftp://u:hunter2@host/", Encoding: "klingon"},
		"leaves ASCII":      {URL: "ftp://u:hunter2@host/", Encoding: "utf-16le"},
		"cannot be used":    {URL: "ftp://u:hunter2@host/", Encoding: "iso-2022-jp"},
		"cannot be written": {URL: "ftp://u:hunter2@host/시세표", Encoding: "gbk"},
		"negative":          {URL: "ftp://u:hunter2@host/", Connections: -1},
	} {
		if _, err := Open(c); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSourceNamesItsServer(t *testing.T) {
	s, err := Open(Config{URL: "ftp://Ops:hunter2@Files.Example/out/"})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if s.Server() != "Ops@files.example:21" || s.String() != "ftp://Ops@files.example/out" || s.Connections() != 4 {
		t.Errorf("got %s, %s, %d connections", s.Server(), s, s.Connections())
	}
}
