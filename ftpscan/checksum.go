package ftpscan

import (
	"bytes"
	"crypto/md5"  //nolint:gosec // the producer chooses the algorithm
	"crypto/sha1" //nolint:gosec // the producer chooses the algorithm
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A checksum is an algorithm that a marker's suffix can name.
type checksum struct {
	name string
	size int
	new  func() hash.Hash
}

var checksums = []checksum{
	{"md5", md5.Size, md5.New},
	{"sha1", sha1.Size, sha1.New},
	{"sha256", sha256.Size, sha256.New},
	{"sha512", sha512.Size, sha512.New},
}

// checksumFor returns the algorithm of a marker such as a.md5, a.SHA256 or
// a.sha256sum, and nil for any other.
func checksumFor(marker Path) *checksum {
	dot := strings.LastIndexByte(string(marker), '.')
	ext := strings.TrimSuffix(strings.ToLower(string(marker[dot+1:])), "sum")
	for i := range checksums {
		if checksums[i].name == ext {
			return &checksums[i]
		}
	}
	return nil
}

// find returns the digest that a checksum file gives for the file with one of
// these base names. A lone digest counts whatever name it has, since files are
// often renamed after they are summed.
func (c *checksum) find(content []byte, bases ...string) ([]byte, error) {
	// PowerShell writes UTF-16, or UTF-8 with a byte order mark.
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, fmt.Errorf("it is not text: %w", err)
	}
	var all, named [][]byte
	for line := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return r == '\r' || r == '\n' }) {
		digest, name := c.parseLine(line)
		if digest == nil {
			continue
		}
		all = append(all, digest)
		if slices.ContainsFunc(bases, func(base string) bool {
			return name == base || strings.HasSuffix(name, "/"+base) || strings.HasSuffix(name, `\`+base)
		}) {
			named = append(named, digest)
		}
	}
	named = slices.CompactFunc(named, bytes.Equal)
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("it holds no %s digest: the producer must write it as %[1]ssum does", c.name)
	case len(all) == 1:
		return all[0], nil
	case len(named) != 1:
		return nil, fmt.Errorf("it holds %d digests, and %d of them are for this file: it must hold one", len(all), len(named))
	}
	return named[0], nil
}

// parseLine reads the forms of the GNU and BSD tools, OpenSSL, certutil and
// PowerShell. The digest is nil for any other line.
func (c *checksum) parseLine(line string) (digest []byte, name string) {
	// GNU marks a line with a backslash if it has doubled those in the name.
	if rest, escaped := strings.CutPrefix(line, `\`); escaped {
		line = strings.ReplaceAll(rest, `\\`, `\`)
	}
	words := strings.Fields(line)
	if len(words) == 0 || strings.HasPrefix(line, "#") {
		return nil, ""
	}
	if digest := c.decode(words[0]); digest != nil { // digest  name, digest *name
		_, name, _ = strings.Cut(line, words[0])
		if name != "" {
			name = name[1:]
		}
		if strings.HasPrefix(name, " ") || strings.HasPrefix(name, "*") {
			name = name[1:]
		}
		return digest, name
	}
	for _, word := range slices.Backward(words) {
		digest := c.decode(word[strings.LastIndexAny(word, "=:")+1:])
		if digest == nil {
			continue
		}
		end := strings.LastIndex(line, word) + len(word)
		before, after := strings.TrimRight(line[:end-2*c.size], " \t=:"), strings.TrimSpace(line[end:])
		if _, inside, ok := strings.Cut(before, "("); ok && strings.HasSuffix(inside, ")") { // MD5 (name) = digest
			return digest, strings.TrimSuffix(inside, ")")
		}
		if after != "" { // MD5 digest name
			return digest, after
		}
		return digest, before // name: digest
	}
	return c.decode(strings.Join(words, "")), "" // d4 1d 8c ...
}

func (c *checksum) decode(word string) []byte {
	digest, err := hex.DecodeString(word)
	if err != nil || len(digest) != c.size {
		return nil
	}
	return digest
}
