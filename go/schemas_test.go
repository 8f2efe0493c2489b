package permadiff_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
)

const widgetCRD = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {
	"group": "example.com", "names": {"kind": "Widget"}, "versions": [{"name": "v1", "schema": {"openAPIV3Schema": {"type": "object"}}}]}}`

// A crdServer has no objects, and counts how often it is asked for a CRD.
type crdServer struct {
	permadiff.ClientFunc
	crd   permadiff.Reply
	reads atomic.Int32
}

func serving(status int, crd string) *crdServer {
	return &crdServer{ClientFunc: emptyServer, crd: permadiff.Reply{Status: status, Body: []byte(crd)}}
}

func (s *crdServer) GetCRD(context.Context, string, string) (permadiff.Reply, error) {
	s.reads.Add(1)
	return s.crd, nil
}

func TestConcurrentSyncsReadACRDOnce(t *testing.T) {
	for _, server := range []*crdServer{serving(200, widgetCRD), serving(200, "<html>"), serving(200, "{}"), serving(403, ""), serving(404, "")} {
		comparer := newComparer(t)
		var syncs sync.WaitGroup
		for range 4 {
			syncs.Add(1)
			go func() {
				defer syncs.Done()
				if _, err := comparer.Sync(ctx, server, sized(1)); err != nil {
					t.Error(err)
				}
			}()
		}
		if syncs.Wait(); server.reads.Load() != 1 {
			t.Errorf("%d %s: %d reads", server.crd.Status, server.crd.Body, server.reads.Load())
		}
	}
}

func TestNoCRDIsReadForAKnownKind(t *testing.T) {
	server := serving(http.StatusInternalServerError, "")
	_, builtInErr := newComparer(t).Sync(ctx, server, desired)
	_, givenErr := newComparer(t, permadiff.CRD(widgetCRD)).Sync(ctx, server, sized(1))
	check(t, errors.Join(builtInErr, givenErr))
}

func TestAFailureToReadACRDIsNotKept(t *testing.T) {
	comparer, server := newComparer(t), serving(http.StatusServiceUnavailable, "")
	_, err := comparer.Sync(ctx, server, sized(1))
	if permadiff.KindOf(err) != permadiff.FailureServer || !permadiff.IsRetryable(err) || !strings.Contains(err.Error(), "CRD of Widget") {
		t.Errorf("got %v", err)
	}
	_, err = comparer.Sync(ctx, serving(http.StatusOK, widgetCRD), sized(1))
	check(t, err)
}

func TestACRDIsReadAgainOnceItMayHaveBeenInstalled(t *testing.T) {
	comparer, server := newComparer(t), serving(http.StatusNotFound, "")
	server.ClientFunc = answering(permadiff.Reply{Status: http.StatusNotFound}, nil)
	if _, err := comparer.Sync(ctx, server, sized(1)); !errors.Is(err, permadiff.ErrNotFound) {
		t.Fatalf("got %v", err)
	}
	server.ClientFunc = emptyServer
	crd := strings.Replace(widgetCRD, `"spec"`, `"metadata": {"name": "widgets.example.com"}, "spec"`, 1)
	for _, object := range []any{sized(1), sized(1), crd, sized(1)} {
		_, err := comparer.Sync(ctx, server, object)
		check(t, err)
	}
	if reads := server.reads.Load(); reads != 3 {
		t.Errorf("%d reads, want one at first, one after the failure and one after the CRD's write", reads)
	}
}
