package ftpscan

import (
	"encoding/hex"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestChecksumFormats(t *testing.T) {
	const ours, other = "00112233445566778899aabbccddeeff", "ffffffffffffffffffffffffffffffff"
	fill := strings.NewReplacer("OURS", ours, "UPPER", strings.ToUpper(ours), "OTHER", other).Replace
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(ours + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	sum := checksumFor("/a b.csv.MD5")
	for _, content := range []string{
		"OURS", "UPPER\r\n", "\ufeffOURS  a b.csv\r\n", utf16, "OURS  -\n", "OURS  renamed.csv",
		"# OTHER\n\nOURS\n",
		"OTHER  x.csv\nOURS  a b.csv\nOTHER  data b.csv\n",
		"OTHER *x.csv\nOURS *./out/a b.csv\n",
		"OTHER x.csv\nOURS\ta b.csv\n",
		"OTHER  x.csv\n\\OURS  c:\\\\out\\\\a b.csv\n",
		"MD5 (x.csv) = OTHER\nMD5 (a b.csv) = OURS\n",
		"MD5(x.csv)= OTHER\nMD5(a b.csv)= OURS\n",
		"x.csv: OTHER\na b.csv: OURS\n",
		"md5:OURS",
		"MD5 hash of a b.csv:\r\n00 11 22 33 44 55 66 77 88 99 aa bb cc dd ee ff\r\nDone.\r\n",
		"Algorithm Hash Path\r\n--------- ---- ----\r\nMD5  OTHER  C:\\x.csv\r\nMD5  UPPER  C:\\a b.csv  \r\n",
	} {
		if got, err := sum.find([]byte(fill(content)), "a b.csv"); err != nil || hex.EncodeToString(got) != ours {
			t.Errorf("%q: got %x, %v", content, got, err)
		}
	}
	for _, content := range []string{"", "done\n", ours[:30], "OURSOURS", "OURS  x.csv\nOTHER  y.csv\n", "OURS  a b.csv\nOTHER  a b.csv\n"} {
		if got, err := sum.find([]byte(fill(content)), "a b.csv"); err == nil {
			t.Errorf("%q: got %x, want an error", content, got)
		}
	}
}

func TestWhichMarkersAreChecksums(t *testing.T) {
	for marker, want := range map[Path]string{
		"/a.sha256": "sha256", "/a.csv.md5sum": "md5", "/a.SHA1": "sha1", "/a.sha512": "sha512",
		"": "", "/a.done": "", "/a.md5.done": "", "/d.md5/a_ok": "",
	} {
		got := ""
		if sum := checksumFor(marker); sum != nil {
			got = sum.name
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", marker, got, want)
		}
	}
}
