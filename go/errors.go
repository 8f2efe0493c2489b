package permadiff

import (
	"errors"
	"fmt"

	"github.com/permadiff/permadiff/go/internal/engine"
)

// Errors that any function may wrap. Test for them with [errors.Is].
var (
	// ErrInput means that an object, rule, CRD, path or option cannot be used. Trying again
	// will not help.
	ErrInput = errors.New("invalid input")
	// ErrEngine means that the embedded engine ran out of memory or has a bug. Later calls are
	// not affected.
	ErrEngine = engine.ErrCrashed
)

// Errors that a [SyncError] wraps.
var (
	ErrForbidden          = errors.New("forbidden")
	ErrConflict           = errors.New("the object kept changing")
	ErrInvalid            = errors.New("the server found the object invalid")
	ErrNotFound           = errors.New("the namespace or kind does not exist")
	ErrUnavailable        = errors.New("the server or a webhook is busy, failing or out of reach")
	ErrWebhookDenied      = errors.New("a webhook denied the write")
	ErrTerminating        = errors.New("the object is being deleted")
	ErrReplacementNeeded  = errors.New("an update cannot make the change")
	ErrReplacementRefused = errors.New("a replacement would not be safe")
	ErrDataLoss           = errors.New("the write would delete claims that desired does not ask to delete")
	ErrAlreadyOwned       = errors.New("the object has another controller")
)

var failureKinds = map[string]error{
	"already-owned":       ErrAlreadyOwned,
	"data-loss":           ErrDataLoss,
	"conflict":            ErrConflict,
	"forbidden":           ErrForbidden,
	"input":               ErrInput,
	"invalid":             ErrInvalid,
	"not-found":           ErrNotFound,
	"replacement-needed":  ErrReplacementNeeded,
	"replacement-refused": ErrReplacementRefused,
	"server":              ErrUnavailable,
	"terminating":         ErrTerminating,
	"throttled":           ErrUnavailable,
	"unreachable":         ErrUnavailable,
	"webhook-denied":      ErrWebhookDenied,
	"webhook-unavailable": ErrUnavailable,
}

// A SyncError says why [Comparer.Sync] gave up, and what to do about it. Its message never
// holds a Secret's values.
type SyncError struct {
	// Report holds the changes that were not made. It is nil if the comparison was not reached.
	Report *Report

	message string
	causes  []error
}

func (e *SyncError) Error() string { return "permadiff: " + e.message }

// Unwrap returns one of this package's Err values and, if the last request failed, the
// client's own error.
func (e *SyncError) Unwrap() []error { return e.causes }

func inputError(format string, args ...any) error {
	return fmt.Errorf("permadiff: %w: %w", ErrInput, fmt.Errorf(format, args...))
}

// wrap gives an error of the engine or a context its public form.
func wrap(err error) error {
	var refusal engine.InputError
	if errors.As(err, &refusal) {
		return inputError("%s", refusal)
	}
	return fmt.Errorf("permadiff: %w", err)
}
