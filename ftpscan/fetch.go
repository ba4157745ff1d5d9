package ftpscan

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
)

// Fetched describes the bytes that [Source.Fetch] wrote.
type Fetched struct {
	// Stamp is from before the transfer. With an error it says which version
	// failed, if that is known.
	Stamp  Stamp
	SHA256 [sha256.Size]byte
}

// Fetch writes a file to w, each byte once and in order, resuming a broken
// transfer if it can. It fails with [ErrChanged] if the file is not the one in
// f or changes meanwhile, and with [ErrChecksum] if f.Marker is a checksum file
// that does not match. After any error, discard what w has got.
func (s *Source) Fetch(ctx context.Context, f File, w io.Writer) (Fetched, error) {
	own := sha256.New()
	sinks := []io.Writer{w, own}

	var theirs hash.Hash
	var want []byte
	sum := checksumFor(f.Marker)
	if sum != nil {
		var err error
		if want, err = s.readChecksum(ctx, f, sum); err != nil {
			if !errors.Is(err, ErrChecksum) {
				return Fetched{}, err
			}
			return Fetched{Stamp: s.Stat(ctx, []Path{f.Path})[0].Stamp}, err
		}
		if theirs = own; sum.size != sha256.Size {
			theirs = sum.new()
			sinks = append(sinks, theirs)
		}
	}

	var expect *Stamp
	if f.Exact {
		expect = &f.Stamp
	}
	stamp, err := s.pool.Fetch(ctx, string(f.Path), expect, io.MultiWriter(sinks...))
	if err != nil {
		return Fetched{Stamp: stamp}, err
	}
	if sum != nil {
		if got := theirs.Sum(nil); !bytes.Equal(got, want) {
			return Fetched{Stamp: stamp}, fmt.Errorf("%w: the %s of %s is %x, but %s says %x: the producer must upload both again",
				ErrChecksum, sum.name, f.Path, got, f.Marker, want)
		}
	}
	return Fetched{Stamp: stamp, SHA256: [sha256.Size]byte(own.Sum(nil))}, nil
}

// readChecksum returns the digest that a file's marker gives for it.
func (s *Source) readChecksum(ctx context.Context, f File, sum *checksum) ([]byte, error) {
	var text boundedBuffer
	_, err := s.pool.Fetch(ctx, string(f.Marker), nil, &text)
	if err != nil && (isOutage(ctx, err) || errors.Is(err, ErrChanged)) {
		return nil, err
	}
	var digest []byte
	if err == nil {
		digest, err = sum.find(text.data, f.Path.base(), s.codec.decode(f.Path.base()))
	}
	if err != nil {
		// Not wrapped: a missing marker must not pass for a missing file.
		return nil, fmt.Errorf("%w: %s: %s", ErrChecksum, f.Marker, err.Error())
	}
	return digest, nil
}

// maxChecksumFile is the most bytes that a checksum file may have.
const maxChecksumFile = 1 << 20

type boundedBuffer struct{ data []byte }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxChecksumFile {
		return 0, errors.New("it is over 1 MiB, so it is no checksum file")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
