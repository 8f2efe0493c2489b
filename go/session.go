package permadiff

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/permadiff/permadiff/go/internal/engine"
)

// A session does what the engine asks, step by step. Every decision is the engine's.
type session struct {
	instance *engine.Instance
	client   Client
	config   config
	comparer *Comparer
	// key finds the object among the memories.
	key  string
	kind typeMeta
	// missingSchema says why a custom resource is compared without its CRD, if it is.
	missingSchema string
	// cause is the client's error for the last request, if it failed.
	cause error
}

func (s *session) run(ctx context.Context, objects objects) (ending, error) {
	step, err := s.start(ctx, objects)
	for err == nil {
		switch name, results := string(step[0]), step[1:]; {
		case name == "done":
			return decodeEnding(results)
		case ctx.Err() != nil:
			err = wrap(ctx.Err())
		case name == "reopen":
			objects.live = nil
			step, err = s.start(ctx, objects)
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
	return ending{}, err
}

// start begins the protocol anew, and returns its first step.
func (s *session) start(ctx context.Context, objects objects) ([][]byte, error) {
	settings := s.config.settings
	opened, err := s.instance.Call(settings, "open", objects.args()...)
	if err != nil {
		return nil, wrap(err)
	}
	r := reader{frames: opened}
	s.key, s.kind = s.config.fieldManager+" "+r.text(), typeMeta{r.text(), r.text()}
	// Without a kind there is nothing to look up, and the engine is about to say so.
	if hasSchema := r.bytes()[0] != 0; !hasSchema && s.kind.apiVersion != "" && s.kind.kind != "" {
		schema, err := s.comparer.schemas.get(ctx, s.client, s.kind, objects.hasLive())
		if err != nil {
			return nil, err
		}
		// An instance keeps each series of settings, so a CRD is parsed once if it comes first.
		settings, s.missingSchema = slices.Concat(schema.settings, settings), schema.missing
	}
	var reporter []byte
	if s.config.publishEvents && !s.config.sync.DryRun {
		reporter = []byte(cmp.Or(s.config.fieldManager, "permadiff"))
	}
	// Booleans and numbers always marshal.
	options, _ := json.Marshal(s.config.sync)
	step, err := s.instance.Call(settings, "start", options, number(max(time.Now().Unix(), 0)), s.comparer.memories.get(s.key), reporter)
	if err != nil {
		return nil, wrap(err)
	}
	return step, nil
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

// failure reads the failure's kind, whether to retry, its message and perhaps a report.
func (s *session) failure(results [][]byte) error {
	var kind FailureKind
	if err := decodeResult(results[0], &kind); err != nil {
		return err
	}
	failure := newSyncError(kind, results[1][0] != 0, string(results[2]), s.cause)
	if len(results) > 3 {
		report, err := decodeReport(results[3:])
		if err != nil {
			return err
		}
		failure.Report = report
	}
	return failure
}

func number(n int64) []byte { return strconv.AppendInt(nil, n, 10) }
