package permadifftest

import (
	"context"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// mostRounds is how many reconciles in a row may write or fail.
	mostRounds = 20
	// A map of two keys comes out in its rarer order once in eight times, so this many rounds miss
	// that in fewer than one test in a thousand.
	quietRounds = 60
)

// Converges reconciles until that writes nothing, and then checks that it [StaysQuiet].
// It returns a line for each write on the way.
//
// The test fails if the writes or errors do not end. It also fails if there is no write at all,
// as happens when the request names no object or the reconciler has another client.
func Converges(t testing.TB, c *Client, reconciler reconcile.Reconciler, request reconcile.Request) []string {
	t.Helper()
	var all []string
	for round := 1; ; round++ {
		writes, err := reconcileOnce(t, c, reconciler, request)
		if all = append(all, writes...); err == nil && len(writes) == 0 {
			break
		}
		if round < mostRounds {
			continue
		}
		if err != nil {
			t.Fatalf("reconcile %d of %s still fails: %v", round, request, err)
		}
		t.Fatalf("reconcile %d of %s still writes:%s", round, request, listed(writes))
	}
	if len(all) == 0 {
		t.Fatalf("reconciling %s wrote nothing through this client; if that is right, use StaysQuiet", request)
	}
	StaysQuiet(t, c, reconciler, request)
	return all
}

// StaysQuiet fails the test if any of 60 reconciles writes or fails. That many bring out the order
// of maps, and they span two seconds of the clock, which brings out timestamps.
// Pass a new reconciler to show that a restart of the operator writes nothing.
func StaysQuiet(t testing.TB, c *Client, reconciler reconcile.Reconciler, request reconcile.Request) {
	t.Helper()
	nextSecond := time.Now().Truncate(time.Second).Add(time.Second)
	for round := 1; round <= quietRounds; round++ {
		if round == quietRounds {
			time.Sleep(time.Until(nextSecond))
		}
		writes, err := reconcileOnce(t, c, reconciler, request)
		if err != nil {
			t.Fatalf("reconciling %s fails although nothing changed: %v", request, err)
		}
		if len(writes) > 0 {
			t.Fatalf("reconciling %s writes although nothing changed:%s", request, listed(writes))
		}
	}
}

// reconcileOnce returns the reconciler's own error.
func reconcileOnce(t testing.TB, c *Client, reconciler reconcile.Reconciler, request reconcile.Request) (_ []string, failure error) {
	t.Helper()
	ctx := context.Background()
	writes, err := c.observe(ctx, func() { _, failure = reconciler.Reconcile(ctx, request) })
	if err != nil {
		t.Fatalf("cannot tell what was written: %v", err)
	}
	return writes, failure
}

func listed(writes []string) string { return "\n\t" + strings.Join(writes, "\n\t") }
