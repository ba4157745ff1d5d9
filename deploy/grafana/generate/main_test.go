package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDashboardIsCurrent(t *testing.T) {
	want, err := render()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile("../dashboard.json")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("dashboard.json is stale; run go generate ./deploy/...\n%s", diff)
	}
}
