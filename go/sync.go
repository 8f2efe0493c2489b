package permadiff

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/permadiff/permadiff/go/internal/engine"
)

// Sync makes the smallest write that brings the live object in line with desired, or none.
//
// Every write is dry-run first and carries the record. Conflicts and passing failures are
// retried. When the server or a rule stands in the way, the error is a [*SyncError].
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
	objects, err := encodeObjects(desired, config.live, config.previous)
	if err != nil {
		return nil, err
	}
	pool, err := engine.Shared()
	if err != nil {
		return nil, wrap(err)
	}
	// A session has an instance to itself, so that no other call's failure can cut it short.
	instance, err := pool.Borrow()
	if err != nil {
		return nil, wrap(err)
	}
	defer pool.Return(instance)

	session := session{instance: instance, client: client, config: config, memories: &c.memories}
	step, err := session.start(objects)
	// A Go type or a cache may have added or dropped fields. That is enough to find an object in
	// sync, but beside a dry run's answer it would look like a changed pod template.
	if err == nil && string(step[0]) != "done" && objects.hasLive() {
		objects.live = nil
		step, err = session.start(objects)
	}
	if err != nil {
		return nil, err
	}
	results, err := session.run(ctx, step)
	if err != nil {
		return nil, err
	}
	if !config.sync.DryRun {
		c.memories.set(session.key, results[0])
	}
	return decodeOutcome(results[1:])
}

// A session does what the engine asks, step by step. Every decision is the engine's.
type session struct {
	instance *engine.Instance
	client   Client
	config   config
	memories *memories
	// key finds the object among the memories.
	key string
	// cause is the client's error for the last request, if it failed.
	cause error
}

// start begins the protocol anew, and returns its first step.
func (s *session) start(objects objects) ([][]byte, error) {
	// Booleans and numbers always marshal.
	options, _ := json.Marshal(s.config.sync)
	opened, err := s.instance.Call(s.config.settings, "open", append(objects.args(), options, number(max(time.Now().Unix(), 0)))...)
	if err != nil {
		return nil, wrap(err)
	}
	s.key = s.config.fieldManager + " " + string(opened[0])
	return s.advance("start", s.memories.get(s.key))
}

// run returns the results of the last step.
func (s *session) run(ctx context.Context, step [][]byte) (_ [][]byte, err error) {
	for err == nil {
		switch name, results := string(step[0]), step[1:]; {
		case name == "done":
			return results, nil
		case ctx.Err() != nil:
			err = wrap(ctx.Err())
		case name == "send":
			step, err = s.send(ctx, results)
		case name == "approve":
			step, err = s.approve(ctx, results)
		case name == "wait":
			step, err = s.wait(ctx, results)
		default:
			err = s.failure(results)
		}
	}
	return nil, err
}

func (s *session) advance(op string, args ...[]byte) ([][]byte, error) {
	step, err := s.instance.Call(nil, op, args...)
	if err != nil {
		return nil, wrap(err)
	}
	return step, nil
}

func (s *session) send(ctx context.Context, results [][]byte) ([][]byte, error) {
	var request Request
	if err := decodeResult(results[0], &request); err != nil {
		return nil, err
	}
	if body := results[1]; len(body) > 0 {
		request.Body = body
	}
	reply, err := s.client.Send(ctx, request)
	if err != nil {
		s.cause = err
		return s.advance("unreachable", []byte(err.Error()))
	}
	s.cause = reply.Cause
	return s.advance("reply", number(int64(reply.Status)), number(max(reply.RetryAfter.Milliseconds(), 0)), reply.Body)
}

func (s *session) approve(ctx context.Context, results [][]byte) ([][]byte, error) {
	if s.config.beforeWrite == nil {
		return s.advance("proceed")
	}
	report, err := decodeReport(results)
	if err != nil {
		return nil, err
	}
	switch err := s.config.beforeWrite(ctx, report); {
	case err == nil:
		return s.advance("proceed")
	case errors.Is(err, ErrSkip):
		return s.advance("refuse", []byte(err.Error()))
	default:
		return nil, fmt.Errorf("permadiff: before writing %s %s: %w", report.Kind, report.Name, err)
	}
}

func (s *session) wait(ctx context.Context, results [][]byte) ([][]byte, error) {
	var milliseconds int64
	if err := decodeResult(results[0], &milliseconds); err != nil {
		return nil, err
	}
	timer := time.NewTimer(time.Duration(milliseconds) * time.Millisecond)
	defer timer.Stop()
	select {
	case <-timer.C:
		return s.advance("resume")
	case <-ctx.Done():
		return nil, wrap(ctx.Err())
	}
}

// failure reads the failure's kind, its message and perhaps a report.
func (s *session) failure(results [][]byte) error {
	var kind string
	if err := decodeResult(results[0], &kind); err != nil {
		return err
	}
	failure := &SyncError{message: string(results[1])}
	for _, cause := range []error{failureKinds[kind], s.cause} {
		if cause != nil {
			failure.causes = append(failure.causes, cause)
		}
	}
	if len(results) > 2 {
		report, err := decodeReport(results[2:])
		if err != nil {
			return err
		}
		failure.Report = report
	}
	return failure
}

func number(n int64) []byte { return strconv.AppendInt(nil, n, 10) }
