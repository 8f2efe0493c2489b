package permadiff

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/permadiff/permadiff/go/internal/engine"
)

const (
	crdAPI = "apiextensions.k8s.io/v1"
	// schemaLifetime is how long a CRD is trusted before a write.
	schemaLifetime = 5 * time.Minute
)

// A schema is what the cluster said about a custom kind.
type schema struct {
	// settings adds the CRD to a comparer. Without one, missing says why.
	settings []engine.Setting
	missing  string
	expires  time.Time
}

// schemas holds a schemaSlot for each typeMeta.
type schemas struct{ slots sync.Map }

type schemaSlot struct {
	// turn is held across a lookup, so that concurrent syncs of one kind share it.
	turn  chan struct{}
	known *schema
}

// get looks a kind up, unless it is known. With anyAge, an expired schema will do, so that a
// quiet operator makes no request.
func (s *schemas) get(ctx context.Context, client Client, kind typeMeta, anyAge bool) (*schema, error) {
	reader, canRead := client.(CRDClient)
	if !canRead {
		return &schema{missing: "the client is no CRDClient; give the CRD option"}, nil
	}
	entry, found := s.slots.Load(kind)
	if !found {
		entry, _ = s.slots.LoadOrStore(kind, &schemaSlot{turn: make(chan struct{}, 1)})
	}
	slot := entry.(*schemaSlot)
	select {
	case slot.turn <- struct{}{}:
		defer func() { <-slot.turn }()
	case <-ctx.Done():
		return nil, wrap(ctx.Err())
	}
	if slot.known == nil || !anyAge && time.Now().After(slot.known.expires) {
		fresh, err := readSchema(ctx, reader, kind)
		if err != nil {
			return nil, err
		}
		fresh.expires = time.Now().Add(schemaLifetime)
		slot.known = fresh
	}
	return slot.known, nil
}

func (s *schemas) forget(kind typeMeta) { s.slots.Delete(kind) }

func (s *schemas) forgetAll() {
	s.slots.Range(func(kind, _ any) bool {
		s.slots.Delete(kind)
		return true
	})
}

func readSchema(ctx context.Context, client CRDClient, kind typeMeta) (*schema, error) {
	reply, err := client.GetCRD(ctx, kind.apiVersion, kind.kind)
	if err != nil {
		return nil, unreadCRD(kind, FailureUnreachable, err)
	}
	cause := reply.Cause
	if cause == nil {
		cause = fmt.Errorf("the server answered with %d", reply.Status)
	}
	switch reply.Status {
	case http.StatusOK:
		return parseSchema(ctx, reply.Body)
	case http.StatusForbidden:
		return &schema{missing: "grant `get` on customresourcedefinitions, or give the CRD option"}, nil
	case http.StatusNotFound:
		return &schema{missing: "the cluster has no CRD for it"}, nil
	case http.StatusUnauthorized:
		return nil, unreadCRD(kind, FailureForbidden, cause)
	case http.StatusTooManyRequests:
		return nil, unreadCRD(kind, FailureThrottled, cause)
	default:
		return nil, unreadCRD(kind, FailureServer, cause)
	}
}

func parseSchema(ctx context.Context, definition []byte) (*schema, error) {
	// The metadata may hold another copy of the schema, and changes when the schema does not.
	var crd struct {
		Spec json.RawMessage `json:"spec"`
	}
	if err := json.Unmarshal(definition, &crd); err != nil {
		return &schema{missing: "its CRD is not JSON"}, nil
	}
	// What was just read as JSON marshals.
	definition, _ = json.Marshal(crd)
	settings := []engine.Setting{engine.NewSetting("crd", definition)}
	switch _, err := call(ctx, settings, "check"); {
	case err == nil:
		return &schema{settings: settings}, nil
	case errors.Is(err, ErrInput), errors.Is(err, ErrEngine):
		return &schema{missing: fmt.Sprintf("its CRD cannot be used (%v)", err)}, nil
	default:
		return nil, err
	}
}

func unreadCRD(kind typeMeta, failure FailureKind, cause error) error {
	message := fmt.Sprintf("cannot read the CRD of %s in %s: %v; try again", kind.kind, kind.apiVersion, cause)
	return newSyncError(failure, true, message, cause)
}
