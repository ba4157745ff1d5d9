package zklock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
)

// readChunk is how many keys are read at a time, which bounds the memory used.
const readChunk = 2048

// A place is a key with its znode, and its index in the caller's batch.
type place struct {
	key   Key
	path  string
	index int
}

func placePath(p place) string { return p.path }

// Read returns the winning claim of each key, or ErrNotFound if it has none.
func (s *Session) Read(ctx context.Context, keys []Key) []Result {
	results := make([]Result, len(keys))
	places := make([]place, 0, len(keys))
	for i, key := range keys {
		if path, err := s.keyPath(key); err != nil {
			results[i] = failure("read", key, err)
		} else {
			places = append(places, place{key, path, i})
		}
	}
	for chunk := range slices.Chunk(places, readChunk) {
		s.readWinners(ctx, chunk, s.listAll(ctx, each(chunk, placePath)), results)
	}
	return results
}

// readWinners reads the lowest claim of each listing into results. If one has
// gone since, it lists that key again.
func (s *Session) readWinners(ctx context.Context, places []place, listings []listing, results []Result) {
	for range maxTries {
		var claimed, vanished []place
		var winners []string
		for i, p := range places {
			switch l, node := listings[i], lowest(listings[i].value); {
			case l.err != nil && !errors.Is(l.err, zk.ErrNoNode):
				results[p.index] = failure("read", p.key, l.err)
			case node == "":
				results[p.index] = failure("read", p.key, ErrNotFound)
			default:
				claimed, winners = append(claimed, p), append(winners, p.path+"/"+node)
			}
		}
		for i, c := range s.getAll(ctx, winners) {
			switch p := claimed[i]; {
			case errors.Is(c.err, zk.ErrNoNode):
				results[p.index] = failure("read", p.key, errContended)
				vanished = append(vanished, p)
			case c.err != nil:
				results[p.index] = failure("read", p.key, c.err)
			default:
				results[p.index] = Result{Claim: Claim{
					Key: p.key, Node: baseOf(winners[i]), Version: Version(c.value.stat.Version),
					Data: c.value.data, Created: time.UnixMilli(c.value.stat.Ctime),
				}}
			}
		}
		if len(vanished) == 0 {
			return
		}
		places, listings = vanished, s.listAll(ctx, each(vanished, placePath))
	}
}

// claimDir returns the znode of a claim's key, once it has checked the claim.
func (s *Session) claimDir(c Claim) (string, error) {
	if _, ok := sequenceOf(c.Node); !ok || len(c.Node) > maxPath {
		return "", fmt.Errorf("%w claim: take it from Claim, Read or Walk", ErrInvalid)
	}
	return s.keyPath(c.Key)
}

// Update stores each claim's Data if the claim is still at its Version, and
// returns the claim with its new Version. Any session may update any claim.
// ErrStale means that the update was certainly not applied. After
// ErrUnknownOutcome, Read tells whether it was; sending it again does not,
// since that gives ErrStale if the first one succeeded.
func (s *Session) Update(ctx context.Context, claims []Claim) []Result {
	results := make([]Result, len(claims))
	var changes []*change
	var indexes []int
	for i, c := range claims {
		dir, err := s.claimDir(c)
		if err == nil {
			err = checkData(c.Data)
		}
		if err != nil {
			results[i] = failure("update", c.Key, err)
			continue
		}
		changes, indexes = append(changes, new(change).set(dir+"/"+c.Node, c.Data, c.Version)), append(indexes, i)
	}
	s.apply(ctx, changes)
	for n, i := range indexes {
		if err := changes[n].err; err != nil {
			results[i] = failure("update", claims[i].Key, staleIfRefused(err))
			continue
		}
		results[i].Claim = claims[i]
		results[i].Claim.Version = Version(changes[n].replies[0].Stat.Version)
	}
	return results
}

// Delete frees keys to be claimed again. For each claim, one multi deletes the
// claim, if it still wins and is at its Version (else ErrStale), the claims that
// lost to it, and the key's znode unless there are keys below it.
//
// A claim's name and version can recur once its key's znode was deleted, so
// only one client at a time should delete: guard it with a Lock.
func (s *Session) Delete(ctx context.Context, claims []Claim) []error {
	errs := make([]error, len(claims))
	var places []place
	for i, c := range claims {
		if dir, err := s.claimDir(c); err != nil {
			errs[i] = err
		} else {
			places = append(places, place{c.Key, dir, i})
		}
	}
	for chunk := range slices.Chunk(places, readChunk) {
		for try := 0; len(chunk) > 0 && try < maxTries; try++ {
			chunk = s.deleteListed(ctx, chunk, claims, errs)
		}
	}
	for i, err := range errs {
		errs[i] = wrap("delete", claims[i].Key, err)
	}
	return errs
}

// deleteListed lists the places and deletes what it saw. It returns those whose
// children changed in between.
func (s *Session) deleteListed(ctx context.Context, places []place, claims []Claim, errs []error) (again []place) {
	var changes []*change
	var sent []place
	partial := map[int]bool{}
	for i, l := range s.listAll(ctx, each(places, placePath)) {
		p := places[i]
		if l.err != nil {
			errs[p.index] = staleIfRefused(l.err)
		} else if lowest(l.value) != claims[p.index].Node {
			errs[p.index] = ErrStale
		} else {
			c, whole := deletion(p.path, claims[p.index], l.value)
			changes, sent, partial[p.index] = append(changes, c), append(sent, p), !whole
		}
	}
	s.apply(ctx, changes)
	for i, p := range sent {
		switch err := changes[i].err; {
		case isAny(err, zk.ErrNoNode, zk.ErrNotEmpty), partial[p.index] && (err == nil || errors.Is(err, ErrUnknownOutcome)):
			errs[p.index] = errContended
			again = append(again, p)
		default:
			errs[p.index] = staleIfRefused(err)
		}
	}
	return again
}

// deletion builds the change that deletes a winner. If its losers are too many
// for one request, the change deletes only some of those, and whole is false.
func deletion(dir string, winner Claim, children []string) (c *change, whole bool) {
	const mostBytes = 4 * batchBytes
	c = new(change).check(dir+"/"+winner.Node, winner.Version)
	keysBelow := false
	for _, child := range children {
		if _, ok := sequenceOf(child); !ok {
			keysBelow = true
		} else if child != winner.Node {
			if c.delete(dir+"/"+child, AnyVersion); c.size > mostBytes {
				return c, false
			}
		}
	}
	c.delete(dir+"/"+winner.Node, winner.Version)
	if !keysBelow {
		c.delete(dir, AnyVersion)
	}
	return c, true
}
