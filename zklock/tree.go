package zklock

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/go-zookeeper/zk"
)

// Children returns the sorted names of the keys directly below key, in one
// request. A name does not prove a claim: it may only have keys below it, or
// nothing. A key with no znode has no children.
func (s *Session) Children(ctx context.Context, key Key) ([]string, error) {
	path, err := s.treePath(key)
	if err != nil {
		return nil, wrap("list", key, err)
	}
	l := s.list(ctx, path)
	if l.err != nil && !errors.Is(l.err, zk.ErrNoNode) {
		return nil, wrap("list", key, l.err)
	}
	return keyNames(l.value), nil
}

// keyNames returns the sorted, unescaped names of the children that are keys.
func keyNames(children []string) []string {
	found := make([]string, 0, len(children))
	for _, child := range children {
		if isKeyNode(child) {
			found = append(found, unescape(child))
		}
	}
	slices.Sort(found)
	return found
}

func (p place) below(child string) place {
	return place{key: p.key.child(unescape(child)), path: p.path + "/" + child}
}

// Walk yields the winning claim of key and of every key below it, in no fixed
// order. It is no snapshot: a claim made or deleted meanwhile may be missed. A
// key that cannot be read comes with its error, and the walk goes on; after
// ErrUnavailable it ends.
func (s *Session) Walk(ctx context.Context, key Key) iter.Seq2[Claim, error] {
	return func(yield func(Claim, error) bool) {
		path, err := s.treePath(key)
		if err != nil {
			yield(Claim{Key: key}, wrap("walk", key, err))
			return
		}
		// Taking from the top of a stack keeps few directories open at a time.
		for stack := []place{{key: key, path: path}}; len(stack) > 0; {
			rest := max(0, len(stack)-readChunk)
			chunk := slices.Clone(stack[rest:])
			stack = stack[:rest]
			listings := s.listAll(ctx, each(chunk, placePath))
			for i, l := range listings {
				chunk[i].index = i
				for _, child := range l.value {
					if isKeyNode(child) {
						stack = append(stack, chunk[i].below(child))
					}
				}
			}
			results := make([]Result, len(chunk))
			s.readWinners(ctx, chunk, listings, results)
			for _, r := range results {
				if errors.Is(r.Err, ErrNotFound) {
					continue
				}
				if !yield(r.Claim, r.Err) || errors.Is(r.Err, ErrUnavailable) {
					return
				}
			}
		}
	}
}

// RemoveEmpty deletes the znodes below key that lead to no claim, from the
// bottom up, and returns how many. It is safe while others claim.
//
// If skip is not nil, it spares requests: a key for which it returns true is
// kept, and neither it nor anything below it is looked at.
func (s *Session) RemoveEmpty(ctx context.Context, key Key, skip func(Key) bool) (int, error) {
	path, err := s.treePath(key)
	if err != nil {
		return 0, wrap("tidy", key, err)
	}
	t := tidier{session: s, skip: skip}
	t.emptied(ctx, []place{{key: key, path: path}})
	return t.removed, t.err
}

type tidier struct {
	session *Session
	skip    func(Key) bool
	removed int
	err     error // the first one
}

// emptied removes what is empty below the places, and returns those of them
// that have nothing left.
func (t *tidier) emptied(ctx context.Context, places []place) (empty []place) {
	left := make([]int, len(places))
	var below []place
	for i, l := range t.session.listAll(ctx, each(places, placePath)) {
		if left[i] = len(l.value); l.err != nil {
			left[i] = -1
			t.note(places[i], l.err)
		}
		for _, child := range l.value {
			if !isKeyNode(child) {
				continue
			}
			if p := places[i].below(child); t.skip == nil || !t.skip(p.key) {
				p.index = i
				below = append(below, p)
			}
		}
	}
	for chunk := range slices.Chunk(below, readChunk) {
		if errors.Is(t.err, ErrUnavailable) {
			return nil
		}
		doomed := t.emptied(ctx, chunk)
		changes := each(doomed, func(p place) *change { return new(change).delete(p.path, AnyVersion) })
		t.session.apply(ctx, changes)
		for i, c := range changes {
			if t.note(doomed[i], c.err); c.err == nil {
				t.removed++
				left[doomed[i].index]--
			}
		}
	}
	for i, p := range places {
		if left[i] == 0 {
			empty = append(empty, p)
		}
	}
	return empty
}

// note keeps the first error that is not just another client's work.
func (t *tidier) note(p place, err error) {
	if t.err == nil && !isAny(err, zk.ErrNoNode, zk.ErrNotEmpty) {
		t.err = wrap("tidy", p.key, err)
	}
}
