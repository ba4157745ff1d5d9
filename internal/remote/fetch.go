package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ftpclaim/ftpclaim/internal/names"
)

// Fetch copies a file to w and returns the stamp that it had before the first
// byte. The error is ErrChanged if that differs from want (unless nil) or from
// the stamp after the last byte. A file that is gone after a whole transfer
// passes, since some servers remove what was read.
//
// A broken transfer goes on from its offset on a new connection, as long as
// the stamp holds and tries make progress. Each byte is written once, in
// order. An error from w is wrapped, and ends the call. With an error the
// stamp is still the one from before, or zero if the server gave none.
func (p *Pool) Fetch(ctx context.Context, path string, want *Stamp, w io.Writer) (Stamp, error) {
	d := &download{path: path, to: w, throttle: p.throttle}
	if want != nil {
		d.stamp, d.known = *want, true
	}
	err := checkPath(path)
	if err == nil {
		err = p.fetch(ctx, d)
	}
	if err != nil {
		return d.first, fmt.Errorf("fetch %s: %w", names.Show(path), err)
	}
	return d.stamp, nil
}

func (p *Pool) fetch(ctx context.Context, d *download) error {
	for left := fullPatience; ; d.retry = true {
		from := d.offset
		d.begun = false
		err := p.use(ctx, func(s session) error {
			if d.retry && d.drained && d.offset == d.stamp.Size || d.excess {
				return d.confirm(s)
			}
			return s.read(d)
		})
		// Bytes in hand are worth waiting a moment for a server that restarts.
		hiccup := d.offset > 0 && errors.Is(err, ErrUnavailable) && !isLocal(err) &&
			!errors.Is(err, ErrLogin) && !errors.Is(err, ErrUntrusted)
		if !isBroken(err) && !hiccup {
			return err
		}
		if d.offset > from {
			left = fullPatience
		} else if !left.spend(err) {
			if !d.begun || errors.Is(err, ErrUnavailable) {
				return p.outageIfBroken(err)
			}
			return faultf(nil, "the transfer keeps failing at byte %d of %d (%v); check the file on the server, and --io-timeout", d.offset, d.stamp.Size, err)
		}
		p.log.Debug("trying a transfer again", "path", names.Show(d.path), "offset", d.offset, "cause", err)
		spent := int(fullPatience - left)
		if err := pause(ctx, p.pace.retry*time.Duration((spent-1)*spent)); err != nil {
			return err
		}
	}
}

// A download is one Fetch, across its connections.
type download struct {
	path     string
	to       io.Writer
	throttle *throttle

	stamp   Stamp
	first   Stamp // the first that the server gave
	known   bool  // stamp is set
	seen    bool  // first is set
	offset  int64 // bytes written to the caller
	drained bool  // the data ended, whatever became of the server's last word
	excess  bool  // the server sent more than stamp.Size
	retry   bool  // this is not the first try
	begun   bool  // this try got as far as a stamp
	hurried bool  // a pipelined try was made
}

// begin takes the stat that comes before a try's first byte.
func (d *download) begin(before StatResult) error {
	if before.Err != nil {
		return before.Err
	}
	if !d.seen {
		d.first, d.seen = before.Stamp, true
	}
	if d.known && !before.Stamp.Equal(d.stamp) {
		return changed(d.stamp, before.Stamp)
	}
	d.stamp, d.known, d.begun = before.Stamp, true, true
	return nil
}

// write hands the next bytes to the caller.
func (d *download) write(data []byte) error {
	if int64(len(data)) > d.stamp.Size-d.offset {
		d.excess = true
		return brokenf(nil, "more data came than the file's size")
	}
	n, err := d.to.Write(data)
	if err == nil && n < len(data) {
		err = io.ErrShortWrite
	}
	if err != nil {
		return &localError{err}
	}
	d.offset += int64(n)
	return nil
}

// finish judges a try by the stat that came after its last byte.
func (d *download) finish(after StatResult) error {
	whole := d.offset == d.stamp.Size && !d.excess
	switch {
	case whole && errors.Is(after.Err, ErrNotFound):
		return nil
	case after.Err != nil:
		return after.Err
	case !after.Stamp.Equal(d.stamp):
		return changed(d.stamp, after.Stamp)
	case d.excess:
		return faultf(nil, "the server sent more than the %d bytes that it gives as the size; check that this is an ordinary file, and that the server sends it unconverted", d.stamp.Size)
	case !whole:
		return brokenf(nil, "the data ended early")
	}
	return nil
}

// confirm ends a download that needs no more data, only the stat afterwards.
func (d *download) confirm(s session) error {
	after, err := statOne(s, d.path)
	if err != nil {
		return err
	}
	return d.finish(after)
}

func statOne(s session, path string) (StatResult, error) {
	var out [1]StatResult
	err := s.stat([]string{path}, out[:])
	return out[0], err
}

func changed(was, is Stamp) error {
	return faultf(ErrChanged, "%v, from %d bytes at %s to %d bytes at %s", ErrChanged,
		was.Size, was.ModTime.Format(time.RFC3339), is.Size, is.ModTime.Format(time.RFC3339))
}
