package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ftpclaim/ftpclaim/zklock"
)

const identityNote zklock.Name = "ledger"

// Identity tells a ledger from every other, and says whose files it records.
type Identity struct {
	Format  int  `json:"ftpclaim"`
	ID      ID   `json:"id"`
	Created Unix `json:"created"`
	// Sources are the names of one server, each as user@host:port.
	Sources []string `json:"sources"`
}

// ErrOtherSource means that a ledger records the files of another server.
var ErrOtherSource = errors.New("two servers' files of the same name would count as one")

// Admits returns nil if source is this ledger's server. sameAs may name the
// server as the ledger knows it, to say that source is another name for it.
func (id Identity) Admits(source, sameAs string) error {
	if len(id.Sources) == 0 || slices.Contains(id.Sources, source) || slices.Contains(id.Sources, sameAs) {
		return nil
	}
	return fmt.Errorf("this ledger records the files of %s, not of %s, and %w: give this source a --feed of its own or, if they are one server, run once with --same-source-as %s",
		id.Sources[0], source, ErrOtherSource, id.Sources[0])
}

// Identity reads the ledger's identity. Its ID is empty if no worker has used this root.
func (l *Ledger) Identity(ctx context.Context) (Identity, error) {
	id, _, err := readNote[Identity](ctx, l, identityNote)
	return id, err
}

// Establish gives an empty ledger the identity want, or adds the sources of
// want to the one that it has if accept, which sees that identity, agrees.
func (l *Ledger) Establish(ctx context.Context, want Identity, accept func(Identity) error) (Identity, error) {
	return changeNote(ctx, l, identityNote, func(id *Identity) (bool, error) {
		if err := accept(*id); err != nil {
			return false, err
		}
		if id.ID == "" {
			*id = want
			id.Format = Format
			return true, nil
		}
		known := len(id.Sources)
		for _, source := range want.Sources {
			if !slices.Contains(id.Sources, source) {
				id.Sources = append(id.Sources, source)
			}
		}
		return len(id.Sources) > known, nil
	})
}

// NewIdentity returns the identity for a new ledger of one source.
func NewIdentity(source string, now time.Time) Identity {
	return Identity{ID: NewID[ID](), Created: At(now), Sources: []string{source}}
}
