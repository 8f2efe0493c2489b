package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestModuleIsSmall(t *testing.T) {
	if len(wasm) >= 5*mebibyte/2 {
		t.Errorf("permadiff.wasm has %d bytes; the limit is 2.5 MiB", len(wasm))
	}
}

// compare compares an object that holds spec with itself.
func compare(pool *Pool, spec string, settings ...Setting) ([][]byte, error) {
	object := []byte(`{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": ` + spec + `}`)
	return pool.Call(context.Background(), settings, "compare", nil, nil, object, object, nil)
}

func list(items int) string { return "[" + strings.Repeat(`{"a":1},`, items) + "{}]" }

func shared(t *testing.T) *Pool {
	t.Helper()
	pool, err := Shared()
	if err != nil {
		t.Fatal(err)
	}
	return pool
}

func TestACrashIsAnErrorAndSparesOtherCalls(t *testing.T) {
	pool, err := newPool(8 * mebibyte)
	if err != nil {
		t.Fatal(err)
	}
	bystander, err := pool.Borrow()
	if err != nil {
		t.Fatal(err)
	}
	owner := NewSetting("field-manager", []byte("owner"))
	for i := 0; i < 2*maxParallel; i++ {
		if _, err := compare(pool, list(50_000), owner); !errors.Is(err, ErrCrashed) {
			t.Fatalf("out of memory: %v", err)
		}
		if _, err := compare(pool, list(1), owner); err != nil {
			t.Fatalf("the next call: %v", err)
		}
	}
	if _, err := bystander.Call(nil, "check"); err != nil {
		t.Errorf("a borrowed instance: %v", err)
	}
}

func TestOversizedInputIsRefused(t *testing.T) {
	var refusal InputError
	if _, err := compare(shared(t), `"`+strings.Repeat("x", MaxInput/2)+`"`); !errors.As(err, &refusal) {
		t.Errorf("got %v", err)
	}
}

func TestAnInstanceThatGrewLargeIsNotKept(t *testing.T) {
	pool := shared(t)
	if _, err := compare(pool, list(70_000)); err != nil {
		t.Fatal(err)
	}
	if len(pool.idle) != 0 {
		t.Errorf("%d bytes are kept", pool.idleBytes)
	}
}

func TestSettingsSurviveEviction(t *testing.T) {
	pool := shared(t)
	profile := NewSetting("profile", []byte("gke-autopilot"))
	for i := 0; i < 3*maxComparers; i++ {
		name := fmt.Sprint("owner-", i%(2*maxComparers))
		results, err := compare(pool, "{}", profile, NewSetting("field-manager", []byte(name)))
		isOwner := func(result []byte) bool { return string(result) == name }
		if err != nil || !slices.ContainsFunc(results, isOwner) {
			t.Fatalf("%s: %s, %v", name, results, err)
		}
	}
	if kept := len(pool.idle[0].comparers); kept > 2*maxComparers {
		t.Errorf("%d comparers are kept", kept)
	}
}
