// Package faults tests the promise with real processes, one chosen fault at a
// time. The random fault run is in the package soak. docs/testing.md describes both.
package faults
