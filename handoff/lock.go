package handoff

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ftpclaim/ftpclaim/internal/child"
	"github.com/ftpclaim/ftpclaim/internal/failpoint"
	"github.com/ftpclaim/ftpclaim/internal/filelock"
	"github.com/ftpclaim/ftpclaim/internal/names"
)

// ErrLocked means that someone else holds a lock, or is writing the same file.
var ErrLocked = filelock.ErrHeld

// Lock is a lock file that this process holds. It excludes, and is excluded by,
// procmail's lockfile and anything else that goes by the file's existence.
//
// If the holder is killed, the lock stays held while a command begun by
// [Lock.Run] lives, and is then free for the next [TryLock].
type Lock struct {
	path   string
	held   *filelock.Lock
	unlock func() error
}

// TryLock takes the lock at path, or fails with [ErrLocked].
func TryLock(path string) (*Lock, error) {
	if info, err := os.Stat(path); path == "" || err == nil && info.IsDir() {
		return nil, invalidf("%q is a directory; name a lock file, such as job.lock", names.Show(path))
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	held, err := filelock.Try(path, "")
	if err != nil {
		return nil, err
	}
	failpoint.Hit("lock-taken")
	stop := make(chan struct{})
	var touching sync.WaitGroup
	touching.Go(func() {
		for tick := time.Tick(time.Second / 2); ; {
			select {
			case <-tick:
				held.Touch()
			case <-stop:
				return
			}
		}
	})
	return &Lock{path: path, held: held, unlock: sync.OnceValue(func() error {
		close(stop)
		touching.Wait()
		failpoint.Hit("lock-releasing")
		return held.Release()
	})}, nil
}

// WaitLock is like [TryLock], but waits for the lock until ctx ends. It then
// returns the last [ErrLocked].
func WaitLock(ctx context.Context, path string) (*Lock, error) {
	for {
		l, err := TryLock(path)
		if !errors.Is(err, ErrLocked) {
			return l, err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// Unlock removes the lock file. It may be called more than once.
func (l *Lock) Unlock() error { return l.unlock() }

// Run runs cmd under the lock, with {} for the lock file.
func (l *Lock) Run(ctx context.Context, cmd Command) error {
	process, err := child.Start(cmd.spec(l.held, fileBlank(l.path)))
	if err != nil {
		return err
	}
	failpoint.Hit("lock-started")
	return process.Wait(ctx)
}
