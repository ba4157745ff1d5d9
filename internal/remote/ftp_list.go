package remote

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ftpclaim/ftpclaim/internal/remote/listing"
)

var (
	lineReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 4*MaxLine) }}

	// errDeclined is a server's refusal of one way to list; another may work.
	errDeclined = errors.New("the listing command was declined")
)

func (s *ftpSession) useMLSD() bool {
	return (s.control.has("MLST") || s.control.has("MLSD")) && !s.server.noMLSD.Load()
}

func (s *ftpSession) list(dir string, dotFiles bool, c *collector) error {
	f, dashA := s.server, ""
	if dotFiles && !f.noDashA.Load() {
		dashA = " -a"
	}
	command := "LIST" + dashA
	if s.useMLSD() {
		command = "MLSD"
	}
	err := s.listRaw(dir, command, c)
	switch {
	case command == "MLSD" && errors.Is(err, errDeclined):
		f.noMLSD.Store(true)
		return brokenf(nil, "%v", err)
	case command == "LIST -a" && errors.Is(err, errDeclined):
		f.noDashA.Store(true)
		return brokenf(nil, "%v", err)
	case command == "LIST -a" && err == nil && c.lines == 0:
		// Either the directory is empty, or the server looked for a file named -a.
		if s.alive.Err() != nil {
			break
		}
		if err = s.listRaw(dir, "LIST", c); len(c.entries) > 0 {
			f.noDashA.Store(true)
		}
	}
	if err != nil || c.cut != nil && s.alive.Err() != nil {
		c.reportUnknown(nil)
		return err
	}
	if c.unknownCount > 0 {
		if err := s.listByName(dir, dashA, c); err != nil {
			return err
		}
	}
	if s.alive.Err() != nil {
		return nil
	}
	if err := s.askSizes(dir, c); err != nil {
		return err
	}
	return s.checkExact(dir, command == "MLSD", c)
}

// listRaw enters dir and runs a listing command there. With the directory as
// its argument, the command would take it as a glob, and list a missing one as empty.
func (s *ftpSession) listRaw(dir, command string, c *collector) error {
	r, err := s.enter(dir)
	if err != nil {
		return err
	}
	if !r.ok() {
		return readError(r)
	}
	data, r, err := s.open(command, 0)
	switch {
	case err != nil:
		return err
	case data != nil:
	case r.ok(), (r.code == 450 || r.code == 550) && r.mentions("no files", "is empty") && command != "LIST -a":
		return nil
	case r.unsupported() || command == "LIST -a" && (absent(r) || r.code == 450) && !r.mentions("denied") || command == "MLSD" && r.code == 501:
		return faultf(errDeclined, "the server refused %s (%s); allow this user to list directories", command, r)
	default:
		return readError(r)
	}
	err = c.readLines(data, lineParser(command))
	data.close()
	if err != nil || c.cut != nil {
		s.abort()
		return err
	}
	if r, err = s.control.receive(); err != nil {
		return err
	}
	switch {
	case !r.ok():
		return transferError(r)
	case r.mentions("failed to open", "unable to read"): // vsftpd and Pure-FTPd, with a code of success
		return notFound(r.String())
	case r.mentions("truncated"): // Pure-FTPd
		c.cut = faultf(nil, "the server cut the listing short (%s); raise its limit (LimitRecursion in Pure-FTPd), or split the directory", r)
	}
	return nil
}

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
		c.addLine(string(line), parse)
	}
}

func (c *collector) addLine(line string, parse func(string) (listing.Entry, error)) {
	c.lines++
	switch e, err := parse(line); {
	case err == nil:
		c.add(e)
	case !errors.Is(err, listing.ErrNoEntry):
		if c.unknownCount++; len(c.unknown) < maxProblems {
			c.unknown = append(c.unknown, line)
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

// listByName adds the entries that NLST shows and the listing's lines did not yield.
func (s *ftpSession) listByName(dir, dashA string, c *collector) error {
	bare := &collector{limit: c.limit}
	if err := s.listRaw(dir, "NLST"+dashA, bare); isBroken(err) {
		return err
	} else if err != nil || s.alive.Err() != nil {
		c.reportUnknown(nil)
		return nil //nolint:nilerr // what was understood is still worth having
	}
	if c.cut == nil {
		c.cut = bare.cut
	}
	for _, problem := range bare.problems {
		c.problem("%v", problem)
	}
	known := make(map[string]bool, len(c.entries))
	for _, e := range c.entries {
		known[e.Name] = true
	}
	var found, paths []string
	for _, e := range bare.entries {
		if !known[e.Name] && checkPath(path.Join(dir, e.Name)) == nil {
			known[e.Name] = true
			found, paths = append(found, e.Name), append(paths, path.Join(dir, e.Name))
		}
	}
	stats := make([]StatResult, len(paths))
	if err := s.stat(paths, stats); err != nil {
		return err
	}
	for i, r := range stats {
		switch {
		case r.Err == nil:
			c.add(listing.Entry{Name: found[i], Kind: listing.File, Size: r.Stamp.Size, ModTime: r.Stamp.ModTime, Exact: true})
		case errors.Is(r.Err, ErrIsDir):
			c.add(listing.Entry{Name: found[i], Kind: listing.Dir, Size: -1})
		default:
			c.problem(`"%s" is listed, but left out: %v`, excerpt(found[i]), r.Err)
		}
	}
	c.reportUnknown(found)
	return nil
}

// statEntries stats up to most of the files that pick chooses.
func (s *ftpSession) statEntries(dir string, c *collector, most int, pick func(listing.Entry) bool) ([]*listing.Entry, []StatResult, error) {
	var picked []*listing.Entry
	var paths []string
	for i := 0; i < len(c.entries) && len(picked) < most; i++ {
		if e := &c.entries[i]; e.Kind == listing.File && pick(*e) && checkPath(path.Join(dir, e.Name)) == nil {
			picked, paths = append(picked, e), append(paths, path.Join(dir, e.Name))
		}
	}
	stats := make([]StatResult, len(paths))
	return picked, stats, s.stat(paths, stats)
}

// askSizes completes the entries whose lines have no exact size.
func (s *ftpSession) askSizes(dir string, c *collector) error {
	picked, stats, err := s.statEntries(dir, c, len(c.entries), func(e listing.Entry) bool { return e.Size < 0 })
	for i, e := range picked {
		if err == nil && stats[i].Err == nil {
			e.Size, e.ModTime, e.Exact = stats[i].Stamp.Size, stats[i].Stamp.ModTime, true
		}
	}
	return err
}

// checkExact lets MLSD's stamps pass as exact once a sample has matched SIZE
// and MDTM. Some servers give one of the two in local time.
func (s *ftpSession) checkExact(dir string, mlsd bool, c *collector) error {
	if !mlsd || s.server.mlsdExact.Load() {
		return nil
	}
	picked, stats, err := s.statEntries(dir, c, 3, func(e listing.Entry) bool { return e.Exact })
	if err != nil {
		return err
	}
	agree, differ := 0, 0
	for i, e := range picked {
		switch {
		case stats[i].Err != nil:
		case stats[i].Stamp.Equal(stampOf(*e)):
			agree++
		default:
			differ++
		}
	}
	if agree > 0 && differ == 0 {
		s.server.mlsdExact.Store(true)
		return nil
	}
	for i := range c.entries {
		c.entries[i].Exact = false
	}
	return nil
}
