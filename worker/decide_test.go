package worker

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ftpclaim/ftpclaim/ftpscan"
	"github.com/ftpclaim/ftpclaim/internal/ledger"
)

func TestDecide(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	one, two := ftpscan.Stamp{Size: 1, ModTime: time.Unix(100, 0)}, ftpscan.Stamp{Size: 1, ModTime: time.Unix(200, 0)}
	plain := viewpoint{me: "me", store: "here", now: now, onChange: ChangeDeliver, fleet: ledger.Fleet{{Token: "me", Store: "here"}, {Token: "live", Store: "there"}}}
	cleaning, ignoring := plain, plain
	cleaning.cleans, ignoring.onChange = true, ChangeIgnore
	both := cleaning
	both.onChange = ChangeIgnore
	held := func(by ledger.Token) ledger.Record { return ledger.New().Hold(ledger.Actor{Token: by}, now) }
	committed := func(by ledger.Token, in ledger.StoreID) ledger.Record {
		return held(by).Commit(ledger.Delivery{Store: in}, now)
	}
	delivered := func(by ledger.Token) ledger.Record {
		return held(by).Deliver(ledger.Delivery{Stamp: stampOf(one)}, ledger.Actor{Token: by}, now)
	}
	failed := func(attempts int, at time.Time) ledger.Record {
		return held("live").Fail(stampOf(one), "", ledger.Retries{MaxAttempts: attempts, FirstDelay: time.Minute}, at)
	}
	same, other, missing := &ftpscan.StatResult{Stamp: one}, &ftpscan.StatResult{Stamp: two}, &ftpscan.StatResult{Err: errors.New("550")}

	for name, c := range map[string]struct {
		from   *viewpoint
		record ledger.Record
		listed ftpscan.Entry
		fresh  *ftpscan.StatResult
		action action
		view   view
	}{
		"no record":                        {action: fetch},
		"plain recipe":                     {from: &cleaning, record: ledger.Record{State: ledger.Delivered, Plain: true}, view: viewDelivered},
		"held by the living":               {record: held("live"), view: viewHeld},
		"held by the dead":                 {record: held("dead"), action: fetch},
		"held by myself, idle":             {record: held("me"), action: fetch},
		"released":                         {record: held("live").Release(now), action: fetch},
		"committed by the living":          {record: committed("live", "here"), view: viewCommitted},
		"committed here by the dead":       {record: committed("dead", "here"), action: finish},
		"committed by myself":              {record: committed("me", "here"), action: finish},
		"committed where another lives":    {record: committed("dead", "there"), view: viewCommitted},
		"committed where nobody lives":     {record: committed("dead", "gone"), view: viewStranded},
		"failed and due":                   {record: failed(5, now.Add(-time.Hour)), action: fetch},
		"failed by a clock that is fast":   {record: failed(5, now.Add(48*time.Hour)), action: fetch},
		"failed and not due":               {record: failed(5, now), fresh: same, view: viewFailed},
		"parked":                           {record: failed(1, now), fresh: same, view: viewParked},
		"parked and not found":             {record: failed(1, now), fresh: missing, view: viewParked},
		"parked and corrected":             {record: failed(1, now), fresh: other, action: fetch},
		"skipped by an operator":           {record: held("").Skip(nil, "", ledger.Actor{}, now), fresh: other, view: viewSkipped},
		"delivered, listed alike":          {record: delivered("live"), listed: ftpscan.Entry{Stamp: one, Exact: true}, view: viewDelivered},
		"delivered, listed roughly":        {record: delivered("live"), listed: ftpscan.Entry{Stamp: one}, action: stat},
		"delivered, listed otherwise":      {record: delivered("live"), listed: ftpscan.Entry{Stamp: two, Exact: true}, action: stat},
		"delivered, listing was old":       {record: delivered("live"), listed: ftpscan.Entry{Stamp: two, Exact: true}, fresh: same, view: viewDelivered},
		"delivered and changed":            {record: delivered("live"), fresh: other, action: fetch},
		"delivered and not found":          {record: delivered("live"), fresh: missing, action: doubt},
		"changes are ignored":              {from: &ignoring, record: delivered("live"), fresh: other, view: viewDelivered},
		"ignored, and never to be removed": {from: &both, record: delivered("dead"), fresh: other, action: refuse},
		"its owner is about to clean":      {from: &cleaning, record: delivered("live"), fresh: same, view: viewDelivered},
		"its owner cannot clean":           {from: &cleaning, record: delivered("dead"), fresh: same, action: clean},
		"changed before it was cleaned":    {from: &cleaning, record: delivered("dead"), fresh: other, action: fetch},
		"removed, listing may be old":      {record: delivered("me").Remove(ledger.Actor{}, now), listed: ftpscan.Entry{Stamp: one, Exact: true}, action: stat},
		"removed and there again":          {record: delivered("me").Remove(ledger.Actor{}, now), fresh: same, action: fetch},
	} {
		if c.from == nil {
			c.from = &plain
		}
		if got := c.from.decide(ledger.Entry{Record: c.record}, c.listed, c.fresh); got.action != c.action || got.outcome.view != c.view {
			t.Errorf("%s: got action %d and view %d, want %d and %d", name, got.action, got.outcome.view, c.action, c.view)
		}
	}
}

// queueUp lists files as one scan would, and makes those that are new ready.
func queueUp(t *table, listed []ftpscan.Entry) {
	t.merge(t.beginScan(), func(yield func(ftpscan.Entry) bool) {
		for _, e := range listed {
			yield(e)
		}
	}, nil, nil)
	items, _, _ := t.takeStirred()
	t.triage(items, nil)
	for jobs := t.take(urgent); len(jobs) > 0; jobs = t.take(urgent) {
		t.enqueue(jobs)
	}
}

func TestWorkersStartOnDifferentPartsAndTakeArrivalsFirst(t *testing.T) {
	const workers, each = 4, 100
	var listed []ftpscan.Entry
	for i := range workers * each {
		listed = append(listed, ftpscan.Entry{Path: ftpscan.Path(fmt.Sprintf("/%04d.log", i)), Rev: 1})
	}
	takenBy := map[ftpscan.Path]int{}
	for rank := range workers {
		table := newTable(OrderName)
		table.split(rank, workers)
		queueUp(table, listed)
		queueUp(table, append(listed[:len(listed):len(listed)], ftpscan.Entry{Path: "/z-arrival", Rev: 1}))
		jobs := table.dequeue(func(int, int64) bool { return true })
		if len(jobs) != len(listed)+1 || jobs[0].path() != "/z-arrival" {
			t.Fatalf("worker %d has %d files, and begins with %s", rank, len(jobs), jobs[0].path())
		}
		for _, j := range jobs[1 : each*3/4] {
			if other, taken := takenBy[j.path()]; taken {
				t.Fatalf("workers %d and %d both start on %s", other, rank, j.path())
			}
			takenBy[j.path()] = rank
		}
	}
}

func TestWindowClaimsAheadOnlyFilesLikeTheQuickOnes(t *testing.T) {
	w := newWindow(2)
	if admit := w.admission(); !admit(1, 1<<40) || admit(2, 1) {
		t.Fatal("a new worker should claim one file a connection")
	}
	w.add()
	w.done(lookAhead/10, 1000)
	if admit := w.admission(); !admit(21, 1000) || admit(22, 1000) || admit(2, 1<<30) {
		t.Fatal("after a quick download, 20 small files and no large one should be claimed ahead")
	}
}

func TestOnceGivesUpOnALastingFaultButNotOnSeparateOnes(t *testing.T) {
	for name, c := range map[string]struct {
		seconds []int
		paused  bool
		want    bool
	}{
		"two blips":          {seconds: []int{0, 11}},
		"one outage":         {seconds: []int{0, 11}, paused: true, want: true},
		"a fault that flaps": {seconds: []int{0, 4, 8, 12}, want: true},
		"slow time-outs":     {seconds: []int{0, 60, 120, 180, 240}, want: true},
	} {
		var s stall
		for i, at := range c.seconds {
			if got, want := s.note(time.Unix(int64(at), 0), c.paused), c.want && i == len(c.seconds)-1; got != want {
				t.Errorf("%s, at %d s: gives up = %v", name, at, got)
			}
		}
	}
}

func TestOnlyALongBacklogPutsOffScansAndByAMinuteAtMost(t *testing.T) {
	for _, c := range []struct {
		queued         int
		interval, want time.Duration
	}{
		{24_999, 5 * time.Second, 0},
		{25_000, 5 * time.Second, 5 * time.Second},
		{200_000, 5 * time.Second, 40 * time.Second},
		{2_000_000, 5 * time.Second, time.Minute},
		{2_000_000, 5 * time.Minute, 0},
	} {
		var delay time.Duration
		for putsOffScan(c.queued, delay+time.Millisecond, c.interval) {
			delay += c.interval
		}
		if delay != c.want {
			t.Errorf("%d files at an interval of %v: %v; want %v", c.queued, c.interval, delay, c.want)
		}
	}
}
