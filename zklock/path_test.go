package zklock

import (
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"pgregory.net/rapid"
)

// seeded makes a property test repeatable, unless -rapid.seed says otherwise.
func seeded(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		check(t, flag.Set("rapid.seed", "20141201"))
	}
}

// anyName favours what is hard: reserved names, escapes and the edges of the
// ranges that ZooKeeper refuses.
func anyName() *rapid.Generator[string] {
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{
			".", "..", ".ftpclaim", "x-", "-", "1", "-0000000001", "x-1-0000000001", "x--5-0000000000", "\u241b", "\u241b2E", "2e", "%", " ",
			"\x00", "\x1f", "\x7f", "\u009f", "\u00a0", "\ud7ff", "\ue000", "\uf8ff", "\uf900", "\uffef", "\ufff0", "\ufffd", "\uffff",
			"\U0001f4e6", "\xed\xa0\x80", "\xe2\x90", "\x9b",
		}),
		rapid.StringN(1, 4, -1),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 4), func(b []byte) string { return string(b) }),
	)
	return rapid.Map(rapid.SliceOfN(piece, 1, 4), func(pieces []string) string {
		return strings.ReplaceAll(strings.Join(pieces, ""), "/", "_")
	})
}

func TestAnyNameIsEscapedReversibly(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(t *rapid.T) {
		for _, name := range rapid.SliceOfN(anyName(), 50, 50).Draw(t, "names") {
			if node := escape(name); unescape(node) != name || !isKeyNode(node) {
				t.Fatalf("%q became %q, and then %q", name, node, unescape(node))
			}
		}
	})
}

func TestAnyNameWorksOnTheServer(t *testing.T) {
	seeded(t)
	s := open(t, at(shared.Addr))
	ctx := t.Context()
	rapid.Check(t, func(rt *rapid.T) {
		dir := Key("/" + anyName().Draw(rt, "dir"))
		want := rapid.SliceOfNDistinct(anyName(), 1, 10, rapid.ID).Draw(rt, "names")
		slices.Sort(want)
		results := s.ClaimAll(ctx, each(want, func(name string) Request { return Request{dir.child(name), []byte(name)} }))
		listed, err := s.Children(ctx, dir)
		if err != nil || !slices.Equal(listed, want) {
			rt.Fatalf("listed %q (%v) after %v", listed, err, results)
		}
		var claims []Claim
		for c, err := range s.Walk(ctx, "/") {
			if err != nil || c.Key != dir.child(string(c.Data)) {
				rt.Fatalf("walked to %+v (%v)", c, err)
			}
			claims = append(claims, c)
		}
		if err := errors.Join(s.Delete(ctx, claims)...); err != nil || len(claims) != len(want) {
			rt.Fatalf("deleted %d of %d: %v", len(claims), len(want), err)
		}
	})
}

// Plain-recipe clients escape nothing, so every name that they can use must stay as it is.
func TestOnlyWhatTheServerRefusesIsEscaped(t *testing.T) {
	s, p := open(t, at(shared.Addr)), plain(t, shared.Addr)
	check(t, p.mkdirs(s.Root()))
	for _, r := range []rune{
		0, 1, 0x1f, ' ', '%', '\\', '~', 0x7f, 0x9f, 0xa0, '한', '箱', 0xd7ff, 0xe000, 0xefff, 0xf000, 0xf8ff, 0xf900,
		0xffef, 0xfff0, 0xfffe, 0xffff, 0x10000, 0x1f4e6,
	} {
		name := "a" + string(r) + "z"
		// A multi skips the library's own check.
		_, err := p.Multi(&zk.CreateRequest{Path: s.Root() + "/" + name, Acl: zk.WorldACL(zk.PermAll)})
		if taken, kept := err == nil, escape(name) == name; taken != kept {
			t.Errorf("%U: the server says %v, and it is written %q", r, err, escape(name))
		}
	}
}

func TestStoredFormOfNames(t *testing.T) {
	for name, want := range map[string]string{
		"50% 보고서.csv": "50% 보고서.csv", "...": "...", "x-1-2": "x-1-2", "x-a-0000000001": "x-a-0000000001", ".ftpclaim2": ".ftpclaim2",
		".": "␛2E", "..": "␛2E.", ".ftpclaim": "␛2Eftpclaim", "x--1-0000000001": "␛78--1-0000000001",
		"a\nb": "a␛0Ab", "\xff": "␛FF", "␛": "␛E2␛90␛9B", "📦": "␛F0␛9F␛93␛A6",
	} {
		if got := escape(name); got != want {
			t.Errorf("escape(%q) = %q, want %q", name, got, want)
		}
	}
	for _, foreign := range []string{"␛", "a␛4", "␛zz", "␛41", "␛0a"} {
		if got := unescape(foreign); got != foreign {
			t.Errorf("unescape(%q) = %q", foreign, got)
		}
	}
}
