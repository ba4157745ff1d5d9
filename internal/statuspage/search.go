package statuspage

import (
	"context"
	"errors"
	"time"

	"github.com/ftpclaim/ftpclaim/internal/ledger"
	"github.com/ftpclaim/ftpclaim/internal/names"
	"github.com/ftpclaim/ftpclaim/internal/ops"
	"github.com/ftpclaim/ftpclaim/zklock"
)

const searchTimeout = 10 * time.Second

// search is a question from the search box, and its answer.
type search struct {
	// Query is the path as it is shown.
	Query string
	ops.Answer
	Err error
}

// search answers from the ledger alone. Asking the source as well would let any
// viewer spend the feed's connections, and logins that may lock its account.
func (f *Feed) search(ctx context.Context, typed string) *search {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	path := names.Parse(typed)
	s := &search{Query: names.Show(path)}
	s.Err = f.inTurn(ctx, func(session *zklock.Session) (err error) {
		s.Answer, err = ops.Why(ctx, ops.Feed{Session: session, Flags: f.flags}, ledger.Path(path), nil)
		return err
	})
	if errors.Is(s.Err, context.DeadlineExceeded) {
		s.Err = errSlow
	}
	return s
}
