package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/ftpclaim/ftpclaim/zklock"
)

// missing stands for the version of a note that does not exist.
const missing zklock.Version = -2

// readNote returns the zero value if there is no such note.
func readNote[T stored](ctx context.Context, l *Ledger, name zklock.Name) (T, zklock.Note, error) {
	var value T
	note, err := l.zk.ReadNote(ctx, name)
	if errors.Is(err, zklock.ErrNotFound) {
		return value, zklock.Note{Version: missing}, nil
	}
	if err == nil {
		value, err = decode[T](note.Data)
	}
	if err != nil {
		err = fmt.Errorf("reading %s/.ftpclaim/%s: %w", l.zk.Root(), name, err)
	}
	return value, note, err
}

// changeNote reads a note, lets change edit it, and writes it back if change
// says so. It starts again if another writer was first or the reply was lost,
// so change must be safe to apply twice.
func changeNote[T stored](ctx context.Context, l *Ledger, name zklock.Name, change func(*T) (bool, error)) (T, error) {
	for {
		value, note, err := readNote[T](ctx, l, name)
		if err != nil {
			return value, err
		}
		if changed, err := change(&value); err != nil || !changed {
			return value, err
		}
		if note.Version == missing {
			err = l.zk.CreateNote(ctx, name, encode(value), zklock.Persistent)
		} else {
			err = l.zk.UpdateNote(ctx, name, encode(value), note.Version)
		}
		if ctx.Err() != nil || !Outrun(err) && !errors.Is(err, zklock.ErrUnknownOutcome) {
			return value, err
		}
	}
}

// occupy makes an ephemeral note and reports whether this session has it, also
// after a lost reply.
func (l *Ledger) occupy(ctx context.Context, name zklock.Name, data []byte) (bool, error) {
	for {
		err := l.zk.CreateNote(ctx, name, data, zklock.Ephemeral)
		if errors.Is(err, zklock.ErrUnknownOutcome) && ctx.Err() == nil {
			continue
		}
		if !errors.Is(err, zklock.ErrTaken) {
			return err == nil, err
		}
		if note, err := l.zk.ReadNote(ctx, name); !errors.Is(err, zklock.ErrNotFound) {
			return note.Mine, err
		}
	}
}

// vacate deletes an ephemeral note if this session has it. After a lost reply
// it looks again, since by then the note can be another's.
func (l *Ledger) vacate(ctx context.Context, name zklock.Name) error {
	for {
		note, err := l.zk.ReadNote(ctx, name)
		if errors.Is(err, zklock.ErrNotFound) {
			return nil
		}
		if err != nil || !note.Mine {
			return err
		}
		if err := l.zk.DeleteNote(ctx, name); !errors.Is(err, zklock.ErrUnknownOutcome) || ctx.Err() != nil {
			return err
		}
	}
}
