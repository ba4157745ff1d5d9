package remote

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/ftpclaim/ftpclaim/internal/remote/listing"
)

var lineReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 4*MaxLine) }}

func lineParser(command string) func(string) (listing.Entry, error) {
	switch command[:4] {
	case "MLSD":
		return listing.ParseMLSD
	case "NLST":
		return func(line string) (listing.Entry, error) {
			if line == "" {
				return listing.Entry{}, listing.ErrNoEntry
			}
			return listing.Entry{Name: strings.TrimSuffix(strings.TrimPrefix(line, "./"), "/"), Size: -1}, nil
		}
	}
	now := time.Now()
	return func(line string) (listing.Entry, error) { return listing.ParseList(line, now) }
}

// readLines collects a listing as it arrives.
//
// Lines end in CR LF, though in a bare LF on a few servers. So where a CR LF
// follows bare ones, those were inside a name, and what was made of the pieces
// is taken back: a name must not be able to invent entries.
func (c *collector) readLines(from io.Reader, parse func(string) (listing.Entry, error)) error {
	in, _ := lineReaders.Get().(*bufio.Reader)
	in.Reset(from)
	defer lineReaders.Put(in)
	defer in.Reset(nil)
	var before collector // as it was ahead of the bare LFs
	var pieces []byte
	for {
		raw, err := in.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull) || len(raw) > MaxLine:
			c.cut = faultf(nil, "the listing has a line of more than %d bytes, and the rest is left out; check what the server sends", MaxLine)
			return nil
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case len(raw) == 0:
			return nil
		case len(c.entries) >= c.limit || c.lines > 2*c.limit:
			c.cut = c.tooMany()
			return nil
		}
		line, crlf := bytes.CutSuffix(raw, []byte("\r\n"))
		if crlf && pieces != nil {
			*c = before
			whole := string(append(pieces, line...))
			if e, err := parse(whole); err == nil {
				whole = e.Name
			}
			c.lines += 1 + bytes.Count(pieces, []byte("\n"))
			c.unsafe(whole)
			pieces = nil
			continue
		}
		if !crlf {
			if pieces == nil {
				before = *c
			}
			if len(pieces) < MaxLine {
				pieces = append(pieces, raw...)
			}
			line = bytes.TrimSuffix(raw, []byte("\n"))
		}
		c.addLine(line, parse)
	}
}

func (c *collector) addLine(line []byte, parse func(string) (listing.Entry, error)) {
	c.lines++
	switch e, err := parse(unsafe.String(unsafe.SliceData(line), len(line))); { //nolint:gosec // parsers keep nothing, and add copies what it keeps
	case err == nil:
		c.add(e)
	case !errors.Is(err, listing.ErrNoEntry):
		if c.unknownCount++; len(c.unknown) < maxProblems {
			c.unknown = append(c.unknown, string(line))
		}
	}
}

// reportUnknown reports the lines that were not understood, unless the names
// found in another way account for them.
func (c *collector) reportUnknown(found []string) {
	if len(found) >= c.unknownCount {
		return
	}
	told := 0
	for _, line := range c.unknown {
		if !slices.ContainsFunc(found, func(name string) bool { return strings.Contains(line, name) }) {
			c.problem(`a line of the listing is not understood: "%s"; set the server to MLSD or Unix-style listings`, excerpt(line))
			told++
		}
	}
	if rest := c.unknownCount - len(found) - told; rest > 0 {
		c.problem("%d lines of the listing are not understood; set the server to MLSD or Unix-style listings", rest)
	}
}
