package main

import (
	"testing"
	"time"
)

func TestAtCountsDaysByTheCalendarAndHoursByTheClock(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2004, 3, 29, 0, 30, 0, 0, berlin) // the day before had 23 hours
	for at, want := range map[string]string{
		"":           "2004-03-29 00:30:00",
		"-1d":        "2004-03-28 00:30:00",
		"-24h":       "2004-03-27 23:30:00",
		"+1w2h":      "2004-04-05 02:30:00",
		"2004W10":    "2004-03-01 00:00:00",
		"2004033007": "2004-03-30 07:00:00",
	} {
		if got, err := parseAt(at, now); err != nil || got.Format(time.DateTime) != want {
			t.Errorf("--at %q is %v, %v; want %s", at, got, err, want)
		}
	}
}
