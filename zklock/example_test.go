package zklock_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/ftpclaim/ftpclaim/zklock"
)

// Two hosts both want to send the same invoice, and only one may.
func Example() {
	ctx := context.Background()
	config := zklock.Config{Servers: []string{os.Getenv("ZOOKEEPER")}, Root: "/billing-" + rand.Text()}

	send := func(host string) error {
		session, err := zklock.Connect(ctx, config)
		if err != nil {
			return err
		}
		defer session.Close()

		claim, err := session.Claim(ctx, "/invoices/2026-03/1042", []byte("sending from "+host))
		if errors.Is(err, zklock.ErrTaken) {
			winner := session.Read(ctx, []zklock.Key{"/invoices/2026-03/1042"})[0]
			fmt.Printf("%s leaves it: %s\n", host, winner.Claim.Data)
			return winner.Err
		} else if err != nil {
			return err
		}
		fmt.Println(host, "sends the invoice")

		// This fails with ErrStale if another host has taken the claim over.
		claim.Data = []byte("sent from " + host)
		return session.Update(ctx, []zklock.Claim{claim})[0].Err
	}
	if err := errors.Join(send("east"), send("west")); err != nil {
		fmt.Println(err)
	}
	// Output:
	// east sends the invoice
	// west leaves it: sent from east
}

func ExampleSession_TryLock() {
	ctx := context.Background()
	session, err := zklock.Connect(ctx, zklock.Config{Servers: []string{os.Getenv("ZOOKEEPER")}, Root: "/reports"})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer session.Close()

	lock, err := session.TryLock(ctx, "nightly")
	if err != nil {
		fmt.Println(err)
		return
	}
	// Do the work under lock.Context(), which ends if the lock may be lost.
	_, err = session.TryLock(ctx, "nightly")
	fmt.Println(err)
	fmt.Println(lock.Unlock(ctx))
	// Output:
	// lock nightly: already taken
	// <nil>
}
