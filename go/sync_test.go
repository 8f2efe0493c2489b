package permadiff_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	permadiff "github.com/permadiff/permadiff/go"
)

// These tests script a server to check how steps are carried out. What the protocol achieves is
// tested on a real one, in the adapters module.

// emptyServer has no objects, and accepts any new one.
func emptyServer(_ context.Context, request permadiff.Request) (permadiff.Reply, error) {
	if request.Verb == permadiff.VerbCreate {
		return permadiff.Reply{Status: http.StatusCreated, Body: request.Body}, nil
	}
	return permadiff.Reply{Status: http.StatusNotFound}, nil
}

func answering(reply permadiff.Reply, err error) permadiff.ClientFunc {
	return func(context.Context, permadiff.Request) (permadiff.Reply, error) { return reply, err }
}

func TestTheHookRunsBetweenTheDryRunAndTheWrite(t *testing.T) {
	failure := errors.New("no replica to switch over to")
	for _, answer := range []error{nil, fmt.Errorf("a backup is running: %w", permadiff.ErrSkip), failure} {
		var events []string
		client := permadiff.ClientFunc(func(ctx context.Context, request permadiff.Request) (permadiff.Reply, error) {
			events = append(events, string(request.Verb)+request.Query.Get("dryRun"))
			return emptyServer(ctx, request)
		})
		outcome, err := newComparer(t).Sync(ctx, client, sized(1), permadiff.BeforeWrite(func(context.Context, *permadiff.Report) error {
			events = append(events, "hook")
			return answer
		}))

		want := []string{"get", "createAll", "hook"}
		var right bool
		switch answer {
		case nil:
			want, right = append(want, "create"), err == nil && outcome.Action == permadiff.ActionCreated
		case failure:
			right = errors.Is(err, failure)
		default:
			right = err == nil && outcome.Action == permadiff.ActionRefused
		}
		if !right || !slices.Equal(events, want) {
			t.Errorf("the hook answered %v: %v, %v, after %v", answer, outcome, err, events)
		}
	}
}

func TestBlockedSyncsHoldNoOtherCallUp(t *testing.T) {
	const syncs = 12
	comparer := newComparer(t)
	var inHook, done sync.WaitGroup
	inHook.Add(syncs)
	hook := permadiff.BeforeWrite(func(ctx context.Context, _ *permadiff.Report) error {
		inHook.Done()
		inHook.Wait()
		_, err := comparer.Compare(ctx, sized(1), sized(2))
		return err
	})
	for i := 0; i < syncs; i++ {
		done.Add(1)
		go func(size float64) {
			defer done.Done()
			var stored Widget
			outcome, err := comparer.Sync(ctx, permadiff.ClientFunc(emptyServer), sized(size), hook)
			if err != nil || outcome.Object(&stored) != nil || stored.Spec["size"] != size {
				t.Errorf("size %v: %v, %v", size, stored, err)
			}
		}(float64(i))
	}
	done.Wait()
}

func TestFailuresWrapTheirKindAndCause(t *testing.T) {
	cause := errors.New("the client's own error")
	for _, test := range []struct {
		kind   error
		client permadiff.ClientFunc
	}{
		{permadiff.ErrForbidden, answering(permadiff.Reply{Status: http.StatusForbidden, Cause: cause}, nil)},
		{permadiff.ErrUnavailable, answering(permadiff.Reply{}, cause)},
		{permadiff.ErrUnavailable, answering(permadiff.Reply{Status: http.StatusTooManyRequests, Cause: cause}, nil)},
		{permadiff.ErrUnavailable, answering(permadiff.Reply{Status: http.StatusBadGateway, Body: []byte("<html>"), Cause: cause}, nil)},
	} {
		_, err := newComparer(t).Sync(ctx, test.client, sized(1), permadiff.MaxAttempts(1))
		var failure *permadiff.SyncError
		if !errors.Is(err, test.kind) || !errors.Is(err, cause) || !errors.As(err, &failure) {
			t.Errorf("want %v, got %v", test.kind, err)
		}
	}
}

func TestErrorsTellTheirKindAndWhetherToRetry(t *testing.T) {
	failing := func(status int) error {
		_, err := newComparer(t).Sync(ctx, answering(permadiff.Reply{Status: status}, nil), sized(1), permadiff.MaxAttempts(1))
		return fmt.Errorf("reconciling: %w", err)
	}
	_, malformed := newComparer(t).Compare(ctx, "[", nil)
	for _, test := range []struct {
		err       error
		kind      permadiff.FailureKind
		retryable bool
	}{
		{failing(http.StatusConflict), permadiff.FailureConflict, true},
		{failing(http.StatusTooManyRequests), permadiff.FailureThrottled, true},
		{failing(http.StatusForbidden), permadiff.FailureForbidden, true},
		{failing(http.StatusUnprocessableEntity), permadiff.FailureInvalid, false},
		{malformed, permadiff.FailureInput, false},
		{context.DeadlineExceeded, "", true},
		{nil, "", false},
	} {
		if kind, retryable := permadiff.KindOf(test.err), permadiff.IsRetryable(test.err); kind != test.kind || retryable != test.retryable {
			t.Errorf("%v: kind %q, retryable %t", test.err, kind, retryable)
		}
	}
}

func TestAnUnreadableObjectIsNotTakenForAnAbsentOne(t *testing.T) {
	for _, body := range []string{"", "<html>", "null", `{"apiVersion": "exam`} {
		client := permadiff.ClientFunc(func(_ context.Context, request permadiff.Request) (permadiff.Reply, error) {
			if request.Verb != permadiff.VerbGet {
				t.Errorf("%q led to a %s", body, request.Verb)
			}
			return permadiff.Reply{Status: http.StatusOK, Body: []byte(body)}, nil
		})
		if outcome, err := newComparer(t).Sync(ctx, client, sized(1), permadiff.MaxAttempts(1)); err == nil {
			t.Errorf("%q: %s", body, outcome)
		}
	}
}

func TestADeadlineEndsAWait(t *testing.T) {
	comparer := newComparer(t)
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	client := answering(permadiff.Reply{Status: http.StatusTooManyRequests, RetryAfter: 5 * time.Second}, nil)
	if _, err := comparer.Sync(brief, client, sized(1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	_, err := comparer.Sync(ctx, permadiff.ClientFunc(emptyServer), sized(1))
	check(t, err)
}

func TestHTTPClient(t *testing.T) {
	var paths []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paths = append(paths, r.URL.RequestURI())
		if r.URL.Path == "/proxy/apis/example.com/v1" {
			fmt.Fprint(w, `{"resources": [{"name": "widgets/status", "kind": "Widget"}, {"name": "widgets", "kind": "Widget", "namespaced": true}]}`)
			return
		}
		w.Header().Set("Retry-After", "3")
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	client := permadiff.NewHTTPClient(server.URL+"/proxy/", nil)
	get := func(name string) permadiff.Reply {
		reply, err := client.Send(ctx, permadiff.Request{
			Verb: permadiff.VerbGet, APIVersion: "example.com/v1", Kind: "Widget", Namespace: "shop", Name: name,
		})
		check(t, err)
		return reply
	}

	if reply := get("w?x"); reply.Status != http.StatusTemporaryRedirect || reply.RetryAfter != 3*time.Second {
		t.Errorf("got %+v", reply)
	}
	for _, name := range []string{"..", "w/scale", "%2e"} {
		if reply := get(name); reply.Status != http.StatusBadRequest {
			t.Errorf("%q: got %+v", name, reply)
		}
	}
	if want := []string{"/proxy/apis/example.com/v1", "/proxy/apis/example.com/v1/namespaces/shop/widgets/w%3Fx"}; !slices.Equal(paths, want) {
		t.Errorf("requested %q, want %q", paths, want)
	}
}
