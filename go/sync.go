package permadiff

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/permadiff/permadiff/go/internal/engine"
)

// Sync makes the smallest write that brings the live object in line with desired, or none.
//
// Every write is dry-run first and carries the record. Conflicts and passing failures are
// retried. When the server or a rule stands in the way, the error is a [*SyncError].
//
// The CRD of a custom resource is read once, and again before a write if that was over five
// minutes ago. Where it cannot be had, each write's report says so.
//
// If ctx ends between the two halves of a replacement, the pods keep running, and the next
// sync creates the StatefulSet.
func (c *Comparer) Sync(ctx context.Context, client Client, desired any, options ...Option) (*Outcome, error) {
	config, err := c.config.with(options)
	switch {
	case err != nil:
		return nil, err
	case client == nil:
		return nil, inputError("the client is nil")
	case ctx.Err() != nil:
		return nil, wrap(ctx.Err())
	}
	// A steady sync needs no more of live than its version.
	objects, err := encodeObjects(desired, optional{object: config.live.object}, config.previous)
	if err != nil {
		return nil, err
	}
	version, hasVersion := versionOf(config.live.object)
	asked := question{version, objects.goType, objects.desired, objects.previous, config.settings, config.sync}
	if hasVersion {
		if outcome := c.steady.answer(&asked, time.Now()); outcome != nil {
			return outcome, nil
		}
	}
	if objects.live, err = config.live.encode("live"); err != nil {
		return nil, err
	}

	end, err := c.converse(ctx, client, config, objects)
	if err != nil {
		return nil, err
	}
	outcome := end.outcome
	c.steady.forget(end.uid)
	if outcome.object == nil {
		outcome.object, outcome.isAsGiven = bytes.Clone(objects.live), true
	}
	if outcome.isAsGiven && hasVersion {
		var recheckAt time.Time
		if end.recheckAt != nil {
			recheckAt = time.Unix(*end.recheckAt, 0)
		}
		c.steady.remember(asked, outcome, time.Now(), recheckAt)
	}
	if end.event != nil {
		if err := publish(ctx, client, end.event); err != nil {
			outcome.Report.addNote(fmt.Sprintf("no Event was published: %v", err))
		}
	}
	return outcome, nil
}

// converse runs the engine's protocol to its end, and keeps what that teaches about the cluster.
func (c *Comparer) converse(ctx context.Context, client Client, config config, objects objects) (ending, error) {
	pool, err := engine.Shared()
	if err != nil {
		return ending{}, wrap(err)
	}
	// A session has an instance to itself, so that no other call's failure can cut it short.
	instance, err := pool.Borrow()
	if err != nil {
		return ending{}, wrap(err)
	}
	defer pool.Return(instance)

	session := session{instance: instance, client: client, config: config, comparer: c}
	end, err := session.run(ctx, objects)
	if KindOf(err) == FailureNotFound {
		// Its CRD may be installed at any moment.
		c.schemas.forget(session.kind)
	}
	if err != nil {
		return end, err
	}
	report := end.outcome.Report
	if session.missingSchema != "" && len(report.Changes) > 0 {
		report.addNote("compared without the schema of its kind, so order counts in every list: " + session.missingSchema)
	}
	if !config.sync.DryRun {
		c.memories.set(session.key, end.memory)
		if session.kind == (typeMeta{crdAPI, "CustomResourceDefinition"}) && end.outcome.Action != ActionUnchanged {
			c.schemas.forgetAll()
		}
	}
	return end, nil
}

// publish gives an Event its time, and creates it.
func publish(ctx context.Context, client Client, draft []byte) error {
	var event map[string]any
	if err := decodeResult(draft, &event); err != nil {
		return err
	}
	event["eventTime"] = time.Now().UTC().Format("2006-01-02T15:04:05.000000Z07:00")
	metadata, _ := event["metadata"].(map[string]any)
	namespace, _ := metadata["namespace"].(string)
	// What was just read as JSON marshals.
	body, _ := json.Marshal(event)
	reply, err := client.Send(ctx, Request{Verb: VerbCreate, APIVersion: "events.k8s.io/v1", Resource: "events", Namespace: namespace, Body: body})
	switch {
	case err != nil:
		return err
	case reply.Status == http.StatusForbidden:
		return fmt.Errorf("grant `create` on events in events.k8s.io, in namespace %s", namespace)
	case reply.Status >= http.StatusMultipleChoices:
		return fmt.Errorf("the server answered with %d", reply.Status)
	}
	return nil
}
