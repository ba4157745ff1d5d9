package remote

import (
	"context"
	"errors"
	"io"

	"golang.org/x/time/rate"
)

// A throttle shares one rate among a pool's transfers. Nil is no limit.
type throttle struct{ limiter *rate.Limiter }

func newThrottle(bytesPerSecond int64) *throttle {
	if bytesPerSecond == 0 {
		return nil
	}
	// A tenth of a second's worth keeps the rate even and every connection moving.
	burst := int(min(max(bytesPerSecond/10, 1), sftpWindow))
	return &throttle{rate.NewLimiter(rate.Limit(bytesPerSecond), burst)}
}

// clip shortens buf to what may be moved in one step.
func (t *throttle) clip(buf []byte) []byte {
	if t == nil {
		return buf
	}
	return buf[:min(len(buf), t.limiter.Burst())]
}

// wait pays for n bytes, which must fit a clipped buffer.
func (t *throttle) wait(ctx context.Context, n int) error {
	if t == nil {
		return nil
	}
	return t.limiter.WaitN(ctx, n)
}

// An upload is the caller's reader, throttled, with its errors told apart from the server's.
type upload struct {
	from     io.Reader
	throttle *throttle
	life     context.Context
}

func (u *upload) Read(buf []byte) (int, error) {
	n, err := u.from.Read(u.throttle.clip(buf))
	if err == nil || err == io.EOF { // an error that wraps EOF is a failure
		if stop := u.throttle.wait(u.life, n); stop != nil {
			return 0, stop
		}
		return n, err
	}
	return n, &localError{err}
}

// A localError comes from the caller's reader or writer.
type localError struct{ err error }

func (e *localError) Error() string { return e.err.Error() }
func (e *localError) Unwrap() error { return e.err }

func isLocal(err error) bool {
	_, ok := errors.AsType[*localError](err)
	return ok
}
