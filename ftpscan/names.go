package ftpscan

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/ftpclaim/ftpclaim/internal/names"
)

// Name returns the local name of a file: relative to [Source.Dir], separated
// by slashes, decoded into UTF-8. It fails for a path that is outside the
// source, or that could leave a destination or reach its state directory.
//
// Distinct paths get distinct names. So a name that does not decode keeps its
// bytes, with U+FFFD in front if it could pass for a decoded one, and a name
// that is too long for a file system is cut and tagged with a hash.
func (s *Source) Name(p Path) (string, error) {
	rel, ok := s.relative(p)
	if !ok {
		return "", fmt.Errorf("%s is not a path below the source directory %s", p, s.dir)
	}
	parts := strings.Split(rel, "/")
	for i, raw := range parts {
		if isReserved(raw) {
			return "", fmt.Errorf("%s cannot be delivered: the name %s is reserved", p, names.StateDir)
		}
		parts[i] = s.codec.decode(raw)
		if len(parts[i]) > names.MaxLen {
			sum := sha256.Sum256([]byte(raw))
			parts[i] = names.Tagged(parts[i], fmt.Sprintf("~%x", sum[:8]))
		}
	}
	return strings.Join(parts, "/"), nil
}

// Encode turns a path as a person types it, in UTF-8 or as [Path.String] prints
// it, into the server's bytes. The result is clean. A relative path stays
// relative, for the caller to join to a directory.
func (s *Source) Encode(text string) (Path, error) {
	parts := strings.Split(text, "/")
	for i, part := range parts {
		var err error
		if raw := names.Parse(part); raw != part {
			parts[i] = raw
		} else if parts[i], err = s.codec.encode(part); err != nil {
			return "", err
		}
	}
	raw := strings.Join(parts, "/")
	if strings.ContainsAny(raw, unsendable) {
		return "", fmt.Errorf("the path %s has a line break or a NUL in it, which no server takes", names.Show(raw))
	}
	return Path(path.Clean(raw)), nil
}

// Show is like [Path.String], but decodes each name that it can. [Source.Encode]
// reads the result back.
func (s *Source) Show(p Path) string {
	if s.codec.enc == nil {
		return p.String()
	}
	parts := strings.Split(string(p), "/")
	for i, raw := range parts {
		text, ok := s.codec.decodeExactly(raw)
		switch {
		case ok && names.Show(text) == text:
			parts[i] = text
		case names.Show(raw) != raw:
			parts[i] = names.Show(raw)
		default: // UTF-8, which without an escape would be encoded on its way back
			parts[i] = `\x` + strings.ReplaceAll(fmt.Sprintf("% x", raw), " ", `\x`)
		}
	}
	return strings.Join(parts, "/")
}

// relative returns what follows the source directory in p, if that is a
// sequence of safe names.
func (s *Source) relative(p Path) (string, bool) {
	rel, ok := strings.CutPrefix(string(p), strings.TrimSuffix(string(s.dir), "/"))
	if !ok || !strings.HasPrefix(rel, "/") {
		return "", false
	}
	for name := range strings.SplitSeq(rel[1:], "/") {
		if !isSafe(name) {
			return "", false
		}
	}
	return rel[1:], true
}

// unsendable holds the bytes that would end a command early.
const unsendable = "\x00\r\n"

// isSafe reports whether a name stays inside its directory and its command.
func isSafe(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/"+unsendable)
}

// isReserved ignores case because a destination's file system may.
func isReserved(name string) bool { return strings.EqualFold(name, names.StateDir) }

// A codec converts single names between the server's encoding and UTF-8.
type codec struct {
	name string
	enc  encoding.Encoding // nil for UTF-8
}

func newCodec(name string) (codec, error) {
	label := strings.ToLower(name)
	switch label {
	case "":
		label = "utf-8"
	case "cp932":
		label = "shift_jis"
	case "cp949":
		label = "euc-kr"
	case "cp950":
		label = "big5"
	}
	enc, err := htmlindex.Get(label)
	if err != nil {
		enc, err = ianaindex.IANA.Encoding(label)
	}
	if err != nil || enc == nil {
		return codec{}, fmt.Errorf("the encoding %q is unknown: give one such as utf-8, gbk, euc-kr, shift_jis, big5 or windows-1252", name)
	}
	if enc == unicode.UTF8 {
		return codec{name: "utf-8"}, nil
	}
	// The probe has the shift sequences of ISO-2022 and HZ, in which a slash
	// can be half of a character.
	const probe = "/.-_09AZaz\x1b$B~{"
	if text, err := enc.NewDecoder().String(probe); err != nil || text != probe {
		return codec{}, fmt.Errorf("the encoding %q cannot be used for paths: give one that leaves ASCII as it is", name)
	}
	return codec{name: name, enc: enc}, nil
}

// undecoded is in no decoded name.
const undecoded = string(utf8.RuneError)

// decode is one-to-one.
func (c codec) decode(raw string) string {
	if text, ok := c.decodeExactly(raw); ok {
		return text
	}
	if utf8.ValidString(raw) {
		if _, err := c.enc.NewEncoder().String(raw); err == nil || strings.Contains(raw, undecoded) {
			return undecoded + raw
		}
	}
	return raw
}

// decodeExactly fails unless encoding the result gives raw again.
func (c codec) decodeExactly(raw string) (string, bool) {
	if c.enc == nil || isASCII(raw) {
		return raw, true
	}
	text, err := c.enc.NewDecoder().String(raw)
	if err != nil || strings.Contains(text, undecoded) {
		return "", false
	}
	back, err := c.enc.NewEncoder().String(text)
	return text, err == nil && back == raw
}

// encode passes on what is in the server's encoding already.
func (c codec) encode(text string) (string, error) {
	if c.enc == nil || !utf8.ValidString(text) {
		return text, nil
	}
	if raw, err := c.enc.NewEncoder().String(text); err == nil {
		return raw, nil
	}
	if _, ok := c.decodeExactly(text); ok {
		return text, nil
	}
	return "", fmt.Errorf("%s cannot be written in %s: check the name and --encoding", names.Show(text), c.name)
}

func (c codec) encodePath(text string) (string, error) {
	parts := strings.Split(text, "/")
	for i, part := range parts {
		var err error
		if parts[i], err = c.encode(part); err != nil {
			return "", err
		}
	}
	return strings.Join(parts, "/"), nil
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
